"""A bag as one stream of messages, however many files it has and whatever state they are in."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import zstandard

from hsom_ros.common.errors import InputError
from hsom_ros.streams.bags.decoding import Decoder
from hsom_ros.streams.bags.ordering import BATCH_BYTES, in_true_order
from hsom_ros.streams.bags.parts import find_parts, open_part
from hsom_ros.streams.bags.records import CONNECTION, TIME, Records
from hsom_ros.streams.bags.self_describing import ENCODINGS, ObjectDecoder
from hsom_ros.streams.bags.storage import Connection
from hsom_ros.streams.bags.unpacking import ZSTD_MAGIC, Unpacker
from hsom_ros.streams.remapping import learned_name, parse_rules, rules_for
from hsom_ros.streams.topic_specs import topic_name


@dataclass
class Topic:
    """A topic of a bag. `name` is spelt as the bag spells it."""

    name: str
    type: str
    messages: int = 0
    connections: list[Connection] = field(default_factory=list)


class Bag:
    """Reads a ROS 1 or ROS 2 bag, as a folder or one file, or a PX4 log. It never writes to it.

    Attributes:
        topics: By name, with one leading slash, and as a model knows it if a rule leads to it.
        rules: Those of `remap` that lead to a topic here.
        problems: Sentences on what was damaged or lost. Reading may add more.
        start, end: The first and last receive times, in ns.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        msg_folders: Sequence[str] = (),
        remap: Sequence[str] = (),
    ) -> None:
        self.path = Path(path)
        self.problems: list[str] = []
        self._msg_folders = [Path(folder) for folder in msg_folders]
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._decoders: dict[tuple[object, ...], Decoder | ObjectDecoder] = {}
        for folder in self._msg_folders:
            if not folder.is_dir():
                raise InputError(f"{folder} is not a folder, so it cannot hold .msg files.")
        self.files = find_parts(self.path, self.problems)
        opened = (open_part(file, self._scratch_folder, self.problems) for file in self.files)
        try:
            self._parts = [part for part in opened if part]
        except BaseException:
            self.close()
            raise
        self.rules = parse_rules(remap)
        if self.rules:
            self._undo_remaps()
        self._unpackers = {c: p.unpacker for p in self._parts for c in p.connections.values()}
        self.topics: dict[str, Topic] = {}
        for connection in (c for part in self._parts for c in part.connections.values()):
            name = topic_name(connection.topic)
            topic = self.topics.setdefault(name, Topic(connection.topic, connection.type))
            topic.type = topic.type if topic.messages else connection.type
            topic.messages += connection.messages
            topic.connections += [connection] if connection.messages else []
        self.topics = dict(sorted(self.topics.items()))
        if self.problems and not self.topics:
            self.close()
            raise InputError(" ".join(self.problems[:3]))
        chunks = [chunk for part in self._parts for chunk in part.chunks]
        self.start = min((chunk.start for chunk in chunks), default=0)
        self.end = max((chunk.end for chunk in chunks), default=0)
        self.format = self._parts[0].format

    def __enter__(self) -> "Bag":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def decoder(self, connection: Connection) -> Decoder | ObjectDecoder:
        key = connection.type, connection.encoding, connection.definition, connection.descriptors
        if key not in self._decoders and connection.encoding in ENCODINGS:
            self._decoders[key] = ObjectDecoder(connection)
        elif key not in self._decoders:
            self._decoders[key] = Decoder(connection, self._msg_folders)
        return self._decoders[key]

    def batches(self, numbers: Mapping[Connection, int]) -> Iterator[Records]:
        """Yield the messages of these connections in true order, under the `numbers` given."""
        chunks, places = [], []
        for part in self._parts:
            wanted = {id: numbers[c] for id, c in sorted(part.connections.items()) if c in numbers}
            own = [chunk for chunk in part.chunks if not wanted.keys().isdisjoint(chunk.ids)]
            chunks += own
            places += [(part, wanted, np.array([*wanted.items()], np.int64).T)] * len(own)

        def read(index: int) -> Records:
            part, wanted, (ids, renumbered) = places[index]
            buffer, table = part.read(chunks[index], wanted)
            found = np.searchsorted(ids, table[:, CONNECTION]) % len(ids)
            known = ids[found] == table[:, CONNECTION]
            table[:, CONNECTION] = renumbered[found]
            return Records(buffer, table if known.all() else table[known])

        packable = {n: self._unpackers[c] for c, n in numbers.items() if c.encoding == "cdr"}
        for batch in in_true_order(chunks, read):
            yield from _unpacked(batch, packable) if packable else [batch]

    def _undo_remaps(self) -> None:
        found = {topic_name(c.topic) for part in self._parts for c in part.connections.values()}
        self.rules = rules_for(found, self.rules)
        for part in self._parts:
            for number, connection in list(part.connections.items()):
                if name := learned_name(topic_name(connection.topic), self.rules):
                    connection.topic = name
                else:  # The other robot's, in a bag of both.
                    del part.connections[number]

    def _scratch_folder(self) -> Path:
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="hsom-")
        return Path(self._scratch.name)


def _unpacked(batch: Records, unpackers: Mapping[int, Unpacker]) -> Iterator[Records]:
    """Unpack messages that are compressed one by one, a few at a time as they may grow much."""
    times, numbers = batch.table[:, TIME], batch.table[:, CONNECTION]
    # No CDR message begins as zstd's do.
    if not any(batch.raw(row).startswith(ZSTD_MAGIC) for row in range(min(3, len(times)))):
        yield batch
        return
    messages, size = [], 0
    for row, number in enumerate(numbers.tolist()):
        raw = batch.raw(row)
        if number in unpackers and raw.startswith(ZSTD_MAGIC):
            with suppress(zstandard.ZstdError):  # It then fails to decode, and is counted there.
                raw = unpackers[number].whole("zstd", raw)
        messages.append(raw)
        size += len(raw)
        if size >= BATCH_BYTES or row + 1 == len(numbers):
            rows = slice(row + 1 - len(messages), row + 1)
            yield Records.of(b"".join(messages), times[rows], numbers[rows], [*map(len, messages)])
            messages, size = [], 0
