"""ROS 1 bag files, format 2.0."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from hsom_ros.common.errors import InputError
from hsom_ros.streams.bags.storage import (
    DAMAGE,
    ByteRange,
    Connection,
    Listed,
    RecordFile,
    read_record,
)

MAGIC = b"#ROSBAG V"
MESSAGE, BAG_HEADER, INDEX, CHUNK, CHUNK_INFO, CONNECTION = (bytes([op]) for op in range(2, 8))
LONGEST_HEADER = 2**20
length_at = struct.Struct("<I").unpack_from
time_at = struct.Struct("<II").unpack_from
INDEX_ENTRY = struct.Struct("<III")


class Ros1File(RecordFile):
    format = "ROS 1 bag"

    def _index(self) -> None:
        with self.path.open("rb") as file:
            if (version := file.readline(20)) != MAGIC + b"2.0\n":
                raise InputError(
                    f"{self.name} has bag format {version[9:12].decode('latin-1')}, and only 2.0 "
                    "can be read. Convert it with 'rosbag fix'."
                )
            self._end = self._written_size(file)
            self._promised = -1  # The number of chunks, which is written when the bag is closed.
            # By offset. An index follows each chunk, and tells its contents without unpacking it.
            self._found: dict[int, Listed] = {}
            self._encrypted = False
            self._tried: set[int] = set()
            self._starts = [file.seek(len(MAGIC) + 4)]
            while self._starts:
                if file.seek(self._starts.pop()) not in self._found:
                    with suppress(*DAMAGE):
                        self._walk(file)
            if self._encrypted:
                raise InputError(f"{self.name} is encrypted. Run 'rosbag decrypt' first.")
            whole = len(self._found) == self._promised
            self._add_listed(file, [self._found[start] for start in sorted(self._found)], whole)
        if self._promised < 0:
            self._report_cut()
        elif not whole:
            self._report(f"is damaged: {len(self._found)} of its {self._promised} chunks remain.")

    def _walk(self, file: BinaryIO) -> None:
        """Read records until one is broken or known. Pointers to others go in `_starts`."""
        counts: dict[int, int] = {}
        times: list[int] = []
        while (start := file.tell()) < self._end and start not in self._found:
            header = _fields(file.read(min(length_at(file.read(4))[0], LONGEST_HEADER)))
            size, offset = length_at(file.read(4))[0], file.tell()
            if header[b"op"] == CHUNK:
                size = size or self._end - offset  # It is filled in when the chunk is full.
                span = ByteRange(
                    offset, min(size, self._end - offset), header[b"compression"].decode()
                )
                counts, times = {}, []
                self._found[start] = Listed(span, times, counts)
            if offset + size > self._end:
                return
            if header[b"op"] == BAG_HEADER and start < 20:
                self._encrypted = header.get(b"encryptor", b"") not in (b"", b"rosbag/NoEncryptor")
                if start < (index := int.from_bytes(header[b"index_pos"], "little")) <= self._end:
                    self._promised = length_at(header[b"chunk_count"])[0]
                    self._starts.append(index)
            elif header[b"op"] == CHUNK_INFO:
                place = int.from_bytes(header[b"chunk_pos"], "little")
                if 20 < place < start and place not in self._tried:
                    self._tried.add(place)
                    self._starts.append(place)
            elif header[b"op"] == CONNECTION:
                self._define(header, read_record(file, size))
            elif header[b"op"] == INDEX and size:
                entries = list(INDEX_ENTRY.iter_unpack(read_record(file, size)))
                counts[length_at(header[b"conn"])[0]] = len(entries)
                times += [entry[0] * 10**9 + entry[1] for entry in (min(entries), max(entries))]
                times[:] = min(times), max(times)
            file.seek(offset + size)

    def _define(self, header: dict[bytes, bytes], data: bytes) -> None:
        fields = _fields(data)
        topic, kind, definition = (
            text.decode(errors="replace")
            for text in (header[b"topic"], fields[b"type"], fields.get(b"message_definition", b""))
        )
        connection = Connection(topic, kind, "ros1", definition)
        self.connections.setdefault(length_at(header[b"conn"])[0], connection)

    def _messages(self, records: bytes, span: ByteRange) -> Iterator[tuple[int, int, bytes]]:
        position, end = 0, len(records)
        op = id = time = 0  # Where a message's header keeps these. It varies with the writer.
        while position + 4 <= end:
            body = position + 8 + length_at(records, position)[0]
            if body > end or not 8 < body - position < LONGEST_HEADER:
                return
            after = body + length_at(records, body - 4)[0]
            if after > end:
                return
            if not records.startswith(b"op=\x02", position + op):
                raw = records[position : body - 4]
                header = _fields(raw[4:])
                if header[b"op"] != MESSAGE:
                    if header[b"op"] == CONNECTION:
                        self._define(header, records[body:after])
                    position = after
                    continue
                op, id, time = (
                    raw.index(b"op=\x02"),
                    raw.index(b"conn=") + 5,
                    raw.index(b"time=") + 5,
                )
            seconds, nanoseconds = time_at(records, position + time)
            yield (
                seconds * 10**9 + nanoseconds,
                length_at(records, position + id)[0],
                records[body:after],
            )
            position = after


def _fields(header: bytes) -> dict[bytes, bytes]:
    fields, position = {}, 0
    while position < len(header):
        end = position + 4 + length_at(header, position)[0]
        name, value = header[position + 4 : end].split(b"=", 1)  # Else a ValueError: damage.
        fields[name], position = value, end
    return fields
