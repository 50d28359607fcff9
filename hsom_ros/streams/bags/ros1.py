"""ROS 1 bag files, format 2.0."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from hsom_ros.core.errors import InputError
from hsom_ros.streams.bags.storage import DAMAGE, Connection, RecordFile, Span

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
            # An index follows each chunk, and tells its contents without unpacking it.
            chunks: list[tuple[Span, dict[int, int], list[int]]] = []
            whole = self._walk(file, chunks)
            for span, counts, times in chunks:
                trusted = whole or span is not chunks[-1][0]
                if trusted and counts and counts.keys() <= self.connections.keys():
                    self._add_chunk(times[0], times[1], counts, span)
                else:
                    self._add_by_reading(file, span)
        if not whole:
            self._report_cut()

    def _walk(self, file: BinaryIO, chunks: list[tuple[Span, dict[int, int], list[int]]]) -> bool:
        """List the chunks, and say whether the file was closed properly."""
        end, closed = self._written_size(file), False
        file.seek(len(MAGIC) + 4)
        try:
            while file.tell() < end:
                header = _fields(file.read(min(length_at(file.read(4))[0], LONGEST_HEADER)))
                size, offset = length_at(file.read(4))[0], file.tell()
                if header[b"op"] == CHUNK:
                    size = size or end - offset  # The size is filled in when the chunk is full.
                    span = Span(offset, min(size, end - offset), header[b"compression"].decode())
                    chunks.append((span, {}, []))
                if offset + size > end:
                    return False
                if header[b"op"] == BAG_HEADER:
                    if header.get(b"encryptor", b"") not in (b"", b"rosbag/NoEncryptor"):
                        raise InputError(f"{self.name} is encrypted. Run 'rosbag decrypt' first.")
                    closed = 0 < int.from_bytes(header[b"index_pos"], "little") <= end
                elif header[b"op"] == CONNECTION:
                    self._define(header, file.read(size))
                elif header[b"op"] == INDEX and chunks and size:
                    _, counts, times = chunks[-1]
                    entries = list(INDEX_ENTRY.iter_unpack(file.read(size)))
                    counts[length_at(header[b"conn"])[0]] = len(entries)
                    times += [e[0] * 10**9 + e[1] for e in (min(entries), max(entries))]
                    times[:] = min(times), max(times)
                file.seek(offset + size)
        except InputError:
            raise
        except DAMAGE:
            return False
        return closed

    def _define(self, header: dict[bytes, bytes], data: bytes) -> None:
        fields = _fields(data)
        topic, kind, definition = (
            text.decode(errors="replace")
            for text in (header[b"topic"], fields[b"type"], fields.get(b"message_definition", b""))
        )
        connection = Connection(topic, kind.replace("/", "/msg/"), "ros1", definition)
        self.connections.setdefault(length_at(header[b"conn"])[0], connection)

    def _messages(self, records: bytes, span: Span) -> Iterator[tuple[int, int, bytes]]:
        position, end = 0, len(records)
        op = id = time = 0  # Where a message's header keeps these. It varies with the writer.
        while position + 4 <= end:
            body = position + 8 + length_at(records, position)[0]
            if body > end or body == position + 8:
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
        name, _, value = header[position + 4 : end].partition(b"=")
        fields[name], position = value, end
    return fields
