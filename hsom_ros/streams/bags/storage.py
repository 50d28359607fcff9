"""What the kinds of bag file have in common."""

import struct
import zlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import zstandard
from mcap.exceptions import McapError

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.common.text import printable
from hsom_ros.streams.bags.records import NO_RECORDS, TIME, Records
from hsom_ros.streams.bags.unpacking import OPENERS, Unpacker, too_large
from hsom_ros.streams.limits import LARGEST_CHUNK, LATEST, MIB

MOST_PROBLEMS = 20
LARGEST_RECORD = 128 * MIB  # Of a definition or an index.
# What bytes that are not what they claim to be raise, here or in a decompressor.
DAMAGE = (
    *(struct.error, ValueError, KeyError, RuntimeError, OSError, EOFError),
    *(zstandard.ZstdError, McapError),
)
FINISHED, DEFINITION, BROKEN = range(3)  # Why a kernel has stopped walking a chunk.
SMALLEST_MESSAGE = 31  # Bytes of a record, in MCAP. ROS 1's are larger.


@dataclass(eq=False)
class Connection:
    """One publisher's topic in one file."""

    topic: str
    type: str
    encoding: str  # Of its messages: "cdr", "ros1", "json", "protobuf", or one that cannot be read.
    definition: str = ""
    descriptors: bytes = b""  # The definition, for protobuf.
    messages: int = 0

    def __post_init__(self) -> None:
        if self.type.count("/") == 1:  # As ROS 1 and the first ROS 2 bags spell it.
            self.type = self.type.replace("/", "/msg/")


class Chunk(NamedTuple):
    """A run of messages. `place` is whatever its file needs to find it again."""

    start: int
    end: int
    ids: tuple[int, ...]
    messages: int
    place: Any


class Storage:
    """One file of a bag. Making one lists its connections and chunks, and keeps nothing open."""

    format = ""

    def __init__(self, path: Path, name: str, problems: list[str]) -> None:
        self.path = path
        self.name = name
        self.connections: dict[int, Connection] = {}
        self.chunks: list[Chunk] = []
        self.unpacker = Unpacker(name, path.stat().st_size)
        self._problems = problems
        self._counts: Counter[int] = Counter()
        self._index()
        for number, connection in self.connections.items():
            connection.messages = self._counts[number]

    def read(self, chunk: Chunk, wanted: Collection[int]) -> Records:
        """Return the chunk's whole messages: at least those of the `wanted` connections."""
        raise NotImplementedError

    def _index(self) -> None:
        raise NotImplementedError

    def _add_chunk(self, start: int, end: int, counts: Mapping[int, int], place: Any) -> None:
        if any(counts.values()):
            self.chunks.append(Chunk(start, end, tuple(counts), sum(counts.values()), place))
            self._counts.update(counts)

    def _report(self, problem: str) -> None:
        sentence = printable(f"{self.name} {problem}")
        if len(self._problems) < MOST_PROBLEMS and sentence not in self._problems:
            self._problems.append(sentence)

    def _report_cut(self) -> None:
        kept = f"{sum(self._counts.values()):,} whole messages were recovered"
        if self.chunks:
            span = max(c.end for c in self.chunks) - min(c.start for c in self.chunks)
            kept += f", covering {span / 1e9:.1f} s"
        self._report(f"was cut short, as by a power loss. {kept}; whatever came later is lost.")


class ByteRange(NamedTuple):
    """Where a chunk's records lie in its file."""

    offset: int
    size: int
    compression: str
    checksum: int = 0


class Listed(NamedTuple):
    """A chunk, with its first and last times and each connection's count if an index gives them."""

    span: ByteRange
    times: list[int]
    counts: dict[int, int]


def read_record(file: BinaryIO, size: int) -> bytes:
    if size > LARGEST_RECORD:
        raise ValueError("No such record is so large.")
    return file.read(size)


class RecordFile(Storage):
    """A file of length-prefixed records, with messages in chunks that may be compressed."""

    def __init__(self, path: Path, name: str, problems: list[str]) -> None:
        self._unpacked: set[int] = set()  # The offsets of the chunks that have been.
        super().__init__(path, name, problems)

    def read(self, chunk: Chunk, wanted: Collection[int]) -> Records:
        with self.path.open("rb") as file:
            messages = self._whole_messages(file, chunk.place)
        if len(messages.table) < chunk.messages:
            self._report_damage(chunk.place)
        return messages

    def _add_listed(self, file: BinaryIO, listing: list[Listed], closed: bool) -> None:
        """Add the chunks. Those that no index describes, or that define a connection, are read."""
        for i, (listed, later) in enumerate(pairwise(listing)):  # A damaged size may overreach.
            size = max(0, min(listed.span.size, later.span.offset - listed.span.offset))
            listing[i] = listed._replace(span=listed.span._replace(size=size))
        for listed in listing:
            span, times, counts = listed
            indexed = counts and times and times[0] <= times[1] <= LATEST
            trusted = closed or listed is not listing[-1]
            if indexed and trusted and counts.keys() <= self.connections.keys():
                self._add_chunk(times[0], times[1], counts, span)
            elif len((found := self._whole_messages(file, span)).table):
                first, last = found.table[:, TIME].min(), found.table[:, TIME].max()
                self._add_chunk(int(first), int(last), found.counts(), span)
        for listed in listing:  # A definition may lie in a chunk that has none of its messages.
            if self._undefined():
                self._whole_messages(file, listed.span)
        if lost := self._undefined():
            self._report(f"is damaged: the topic of {lost:,} messages is lost, and so are they.")

    def _undefined(self) -> int:
        return sum(self._counts[id] for id in self._counts.keys() - self.connections.keys())

    def _written_size(self, file: BinaryIO) -> int:
        """Return the file's size, less the run of zeros that a power loss can leave at its end."""
        size = end = self.path.stat().st_size
        while end:
            start = file.seek(max(0, end - 2**16))
            end = start + len(file.read(end - start).rstrip(b"\0"))
            if end > start:
                break
        return end if size - end > 64 else size

    def _find_messages(self, buffer: Array, at: int, table: Array) -> tuple[int, int, int]:
        """List messages from `at` on. Return how many, and where and why that stopped."""
        raise NotImplementedError

    def _define_at(self, content: bytes, at: int) -> int:
        """Note the definition whose record is `at`, and return where that ends."""
        raise NotImplementedError

    def _whole_messages(self, file: BinaryIO, span: ByteRange) -> Records:
        if span.compression not in ("", "none", *OPENERS):
            self._report(
                f"has chunks compressed with {span.compression!r:.20}, which is not known."
            )
            return NO_RECORDS
        if span.size > LARGEST_CHUNK:
            raise too_large(self.name)
        file.seek(span.offset)
        data, again = file.read(span.size), span.offset in self._unpacked
        messages, count = NO_RECORDS, 0
        try:
            if span.compression in OPENERS:
                self._unpacked.add(span.offset)
                data = self.unpacker.whole(span.compression, data, again)
            if span.checksum and zlib.crc32(data) != span.checksum:
                raise ValueError("The chunk's checksum is wrong.")
            table = np.empty((len(data) // SMALLEST_MESSAGE, 4), np.int64)
            messages, at, outcome = Records(np.frombuffer(data, np.uint8), table), 0, DEFINITION
            while outcome == DEFINITION:
                found, at, outcome = self._find_messages(messages.buffer, at, table[count:])
                count += found
                at = self._define_at(data, at) if outcome == DEFINITION else at
            if outcome == BROKEN:
                self._report_damage(span)
        except InputError:
            raise
        except DAMAGE:
            self._report_damage(span)
        return Records(messages.buffer, messages.table[:count].copy())

    def _report_damage(self, span: ByteRange) -> None:
        self._report(f"is damaged near byte {span.offset:,}. Messages there are lost.")
