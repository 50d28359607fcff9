"""A bag as one stream of messages, however many files it has and whatever state they are in."""

import os
import tempfile
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any

import zstandard

from hsom_ros.common.errors import InputError
from hsom_ros.streams.bags.decoding import Decoder, Undecodable
from hsom_ros.streams.bags.parts import find_parts, open_part
from hsom_ros.streams.bags.storage import Connection, Record
from hsom_ros.streams.bags.unpacking import ZSTD_MAGIC
from hsom_ros.streams.disk_cache import BATCH
from hsom_ros.streams.remapping import learned_name, parse_rules, rules_for
from hsom_ros.streams.topics import topic_name

MOST_OVERLAPPING = 512  # Chunks that wait to be merged. Past this, order gives way to memory.
time_of = itemgetter(0)


@dataclass
class Topic:
    """A topic of a bag. `name` is spelt as the bag spells it."""

    name: str
    type: str
    messages: int = 0
    connections: list[Connection] = field(default_factory=list)


class Bag:
    """Reads a ROS 1 or ROS 2 bag: a folder or one file. It never writes to it.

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
        self._decoders: dict[tuple[str, str, str], Decoder] = {}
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

    def decoder(self, connection: Connection) -> Decoder:
        key = connection.type, connection.encoding, connection.definition
        if key not in self._decoders:
            self._decoders[key] = Decoder(connection, self._msg_folders)
        return self._decoders[key]

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, str, Any, int]]:
        """Yield (topic, type, message, receive time), as `Sampler.push` takes them.

        A message that cannot be decoded is skipped, and noted in `problems`.
        """
        for batch in self.batches(topics):
            for received, connection, raw in batch:
                try:
                    message = self.decoder(connection)(raw)
                except Undecodable as error:
                    problem = f"Skipping messages of {connection.topic}: {error}."
                    self.problems += [] if problem in self.problems else [problem]
                    continue
                yield topic_name(connection.topic), connection.type, message, received

    def batches(self, topics: Collection[str]) -> Iterator[Iterable[Record]]:
        """Yield the serialised messages of `topics` in order of receive time, in batches."""
        names = {topic_name(topic) for topic in topics}
        chunks = []
        for part in self._parts:
            wanted = {id: c for id, c in part.connections.items() if topic_name(c.topic) in names}
            chunks += [(c.start, c, part, wanted) for c in part.chunks if wanted.keys() & c.ids]
        chunks.sort(key=time_of)
        waiting: list[Record] = []
        ends: list[int] = []  # Of the chunks that `waiting` came from.
        for start, chunk, part, wanted in chunks:
            ends = [end for end in ends if end >= start]
            ready = bisect_left(waiting, start, key=time_of)
            if len(ends) >= MOST_OVERLAPPING:
                ready, ends = len(waiting), []
            yield from self._in_batches(waiting[:ready])
            del waiting[:ready]
            waiting += part.read(chunk, wanted)
            waiting.sort(key=time_of)
            ends.append(chunk.end)
        yield from self._in_batches(waiting)

    def _undo_remaps(self) -> None:
        found = {topic_name(c.topic) for part in self._parts for c in part.connections.values()}
        self.rules = rules_for(found, self.rules)
        for part in self._parts:
            for number, connection in list(part.connections.items()):
                if name := learned_name(topic_name(connection.topic), self.rules):
                    connection.topic = name
                else:  # The other robot's, in a bag of both.
                    del part.connections[number]

    def _in_batches(self, records: list[Record]) -> Iterator[Iterable[Record]]:
        for first in range(0, len(records), BATCH):
            batch = records[first : first + BATCH]
            # One at a time, as they may be far larger unpacked.
            yield map(self._unpacked, batch) if any(map(_is_packed, batch[:3])) else batch

    def _unpacked(self, record: Record) -> Record:
        time, connection, raw = record
        try:
            return time, connection, self._unpackers[connection].whole("zstd", raw)
        except zstandard.ZstdError:
            return record  # It fails to decode, and is counted there.

    def _scratch_folder(self) -> Path:
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="hsom-")
        return Path(self._scratch.name)


def _is_packed(record: Record) -> bool:
    """Say whether a message is compressed by itself. No CDR message begins like zstd's."""
    return record[1].encoding == "cdr" and record[2].startswith(ZSTD_MAGIC)
