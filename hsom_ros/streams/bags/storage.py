"""What the three kinds of bag file have in common."""

import bz2
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
import zstandard

from hsom_ros.core.errors import InputError

DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "bz2": bz2.BZ2Decompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "zstd": lambda: zstandard.ZstdDecompressor().decompressobj(),
}
# What bytes that are not what they claim to be raise, here or in a decompressor.
DAMAGE = (struct.error, ValueError, KeyError, RuntimeError, OSError, EOFError, zstandard.ZstdError)


@dataclass(eq=False)
class Connection:
    """One publisher's topic in one file."""

    topic: str
    type: str
    encoding: str  # Of its messages: "cdr", "ros1", or one that cannot be read.
    definition: str = ""
    messages: int = 0


Record = tuple[int, Connection, bytes]  # Receive time in ns, source and serialised message.


class Chunk(NamedTuple):
    """A run of messages. `place` is whatever its file needs to find it again."""

    start: int
    end: int
    ids: tuple[int, ...]
    place: Any


class Storage:
    """One file of a bag. Making one lists its connections and chunks, and keeps nothing open."""

    format = ""

    def __init__(self, path: Path, name: str, problems: list[str]) -> None:
        self.path = path
        self.name = name
        self.connections: dict[int, Connection] = {}
        self.chunks: list[Chunk] = []
        self._problems = problems
        self._counts: Counter[int] = Counter()
        self._index()
        for number, connection in self.connections.items():
            connection.messages = self._counts[number]

    def read(self, chunk: Chunk, wanted: Mapping[int, Connection]) -> list[Record]:
        """Return the chunk's whole messages on the `wanted` connections."""
        raise NotImplementedError

    def _index(self) -> None:
        raise NotImplementedError

    def _add_chunk(self, start: int, end: int, counts: Mapping[int, int], place: Any) -> None:
        if any(counts.values()):
            self.chunks.append(Chunk(start, end, tuple(counts), place))
            self._counts.update(counts)

    def _report(self, problem: str) -> None:
        if (sentence := f"{self.name} {problem}") not in self._problems:
            self._problems.append(sentence)

    def _report_cut(self) -> None:
        kept = f"{sum(self._counts.values()):,} whole messages were recovered"
        if self.chunks:
            span = max(c.end for c in self.chunks) - min(c.start for c in self.chunks)
            kept += f", covering {span / 1e9:.1f} s"
        self._report(f"was cut short, as by a power loss. {kept}; whatever came later is lost.")


class Span(NamedTuple):
    """Where a chunk's records lie in its file."""

    offset: int
    size: int
    compression: str
    checksum: int = 0


class RecordFile(Storage):
    """A file of length-prefixed records, with messages in chunks that may be compressed."""

    def read(self, chunk: Chunk, wanted: Mapping[int, Connection]) -> list[Record]:
        with self.path.open("rb") as file:
            messages = self._whole_messages(file, chunk.place)
            return [(time, wanted[id], data) for time, id, data in messages if id in wanted]

    def _written_size(self, file: BinaryIO) -> int:
        """Return the file's size, less the run of zeros that a power loss can leave at its end."""
        size = end = self.path.stat().st_size
        while end:
            start = file.seek(max(0, end - 2**16))
            end = start + len(file.read(end - start).rstrip(b"\0"))
            if end > start:
                break
        return end if size - end > 64 else size

    def _messages(self, records: bytes, span: Span) -> Iterator[tuple[int, int, bytes]]:
        """Yield (time, connection id, message), and note the connections that are defined."""
        raise NotImplementedError

    def _whole_messages(self, file: BinaryIO, span: Span) -> Iterator[tuple[int, int, bytes]]:
        if span.compression not in ("", "none", *DECOMPRESSORS):
            raise InputError(f"{self.name} is compressed with {span.compression!r:.20}, not known.")
        file.seek(span.offset)
        try:
            data = file.read(span.size)
            if span.compression in DECOMPRESSORS:  # As a stream, so that a cut one gives its start.
                data = DECOMPRESSORS[span.compression]().decompress(data)
            yield from self._messages(data, span)
        except DAMAGE:
            self._report(f"is damaged near byte {span.offset:,}. Messages there are lost.")

    def _add_by_reading(self, file: BinaryIO, span: Span) -> None:
        """Add a chunk that no index describes, or that defines a new connection."""
        found = [(time, id) for time, id, _ in self._whole_messages(file, span)]
        if found:
            self._add_chunk(min(found)[0], max(found)[0], Counter(id for _, id in found), span)
