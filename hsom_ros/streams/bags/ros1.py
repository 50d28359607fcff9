"""ROS 1 bag files, format 2.0."""

import struct
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from hsom_ros._jit.bytes import uint32_at
from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.streams.bags.storage import (
    BROKEN,
    DAMAGE,
    DEFINITION,
    FINISHED,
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
# The same as numbers, for the kernel.
_MESSAGE_OP, _CONNECTION_OP = ord(MESSAGE), ord(CONNECTION)
_OP, _CONN, _TIME = (int.from_bytes(name, "little") for name in (b"op=", b"conn", b"time"))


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
                entries = np.frombuffer(read_record(file, size), "<u4").reshape(-1, 3)
                counts[length_at(header[b"conn"])[0]] = len(entries)
                stamps = entries[:, 0].astype(np.int64) * 10**9 + entries[:, 1]
                times += [int(stamps.min()), int(stamps.max())]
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

    def _define_at(self, content: bytes, at: int) -> int:
        body = at + 8 + length_at(content, at)[0]
        after = body + length_at(content, body - 4)[0]
        self._define(_fields(content[at + 4 : body - 4]), content[body:after])
        return after

    def _find_messages(self, buffer: Array, at: int, table: Array) -> tuple[int, int, int]:
        return _list_messages(buffer, at, table)


@kernel(nogil=True)
def _list_messages(buffer: Array, at: int, table: Array) -> tuple[int, int, int]:
    count = 0
    while at + 4 <= len(buffer):
        body = at + 8 + uint32_at(buffer, at)
        if body > len(buffer) or not 8 < body - at < LONGEST_HEADER:
            break
        after = body + uint32_at(buffer, body - 4)
        if after > len(buffer):
            break
        op, connection, time, field = -1, -1, -1, at + 4
        while field + 8 <= body - 4:  # Writers put the header's fields in any order.
            size, name = uint32_at(buffer, field), uint32_at(buffer, field + 4)
            if field + 4 + size > body - 4:
                return count, at, BROKEN
            if size == 4 and name & 0xFFFFFF == _OP:
                op = buffer[field + 7]
            elif size == 9 and name == _CONN:
                connection = uint32_at(buffer, field + 9)
            elif size == 13 and name == _TIME:
                time = uint32_at(buffer, field + 9) * 10**9 + uint32_at(buffer, field + 13)
            field += 4 + size
        if op == _CONNECTION_OP:
            return count, at, DEFINITION
        if op < 0 or (op == _MESSAGE_OP and min(connection, time) < 0):
            return count, at, BROKEN
        if op == _MESSAGE_OP:
            row = table[count]
            row[0], row[1], row[2], row[3] = time, connection, body, after
            count += 1
        at = after
    return count, at, FINISHED


def _fields(header: bytes) -> dict[bytes, bytes]:
    fields, position = {}, 0
    while position < len(header):
        end = position + 4 + length_at(header, position)[0]
        name, value = header[position + 4 : end].split(b"=", 1)  # Else a ValueError: damage.
        fields[name], position = value, end
    return fields
