"""MCAP files."""

import io
import struct
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from mcap.data_stream import ReadDataStream
from mcap.records import Channel, Schema

from hsom_ros._jit.bytes import uint16_at, uint64_at
from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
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
from hsom_ros.streams.fields import UNKNOWN_TYPE
from hsom_ros.streams.limits import LATEST

MAGIC = b"\x89MCAP0\r\n"
FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK, MESSAGE_INDEX, CHUNK_INDEX = range(2, 9)
LOOSE_RUN = 2**20  # Bytes of messages outside chunks that are read as one.
record_at = struct.Struct("<BQ").unpack_from
NO_SCHEMA = Schema(id=0, name=UNKNOWN_TYPE, encoding="", data=b"")
CHUNK_HEADER = struct.Struct("<QQ8xII")
ENDING = struct.Struct("<BQQ12x8s")  # The footer, which tells where the summary is, and the magic.


class McapFile(RecordFile):
    format = "MCAP"

    def _index(self) -> None:
        self._schemas: dict[int, Schema] = {0: NO_SCHEMA}
        self._found: dict[int, Listed] = {}  # By offset.
        self._walked: set[int] = set()
        self._starts: list[int] = []
        with self.path.open("rb") as file:
            self._end = self._written_size(file)
            whole = self._walk(file, len(MAGIC))
            closed = whole or self._walk_from_summary(file)
            self._add_listed(file, [self._found[start] for start in sorted(self._found)], closed)
        if not closed:
            self._report_cut()
        elif not whole:
            self._report("is damaged, and the messages at that place are lost.")

    def _walk_from_summary(self, file: BinaryIO) -> bool:
        """Find the chunks that lie past a broken record. Say whether the file has its ending."""
        file.seek(max(0, self._end - ENDING.size))
        op, _, summary, magic = ENDING.unpack(file.read(ENDING.size).ljust(ENDING.size))
        if (op, magic) != (FOOTER, MAGIC):
            return False
        self._starts.append(summary)
        while self._starts:
            self._walk(file, self._starts.pop())
        return True

    def _walk(self, file: BinaryIO, position: int) -> bool:
        """Read records until one is broken or known. Say whether that was the footer."""
        loose = None  # Where the current run of messages outside chunks began.
        counts: dict[int, int] = {}
        op = 0
        with suppress(*DAMAGE):
            while 0 < position < self._end and position not in self._walked:
                file.seek(position)
                op, size = record_at(file.read(9))
                if loose and (op > MESSAGE or position - loose > LOOSE_RUN):
                    self._found[loose] = Listed(ByteRange(loose, position - loose, ""), [], {})
                    loose = None
                if not loose:
                    self._walked.add(position)
                after = position + 9 + size
                if op == CHUNK:
                    counts = self._list_chunk(file, position, after)
                if after > self._end or op in (0, FOOTER):
                    break
                if op == MESSAGE:
                    loose = loose or position
                elif op == MESSAGE_INDEX:
                    channel, length = struct.unpack("<HI", file.read(6))
                    counts[channel] = min(length, size) // 16
                elif op == CHUNK_INDEX:
                    self._starts += struct.unpack("<16xQ", file.read(24))
                elif op in (SCHEMA, CHANNEL):
                    self._define(op, read_record(file, size))
                position = after
        if loose:
            self._found[loose] = Listed(ByteRange(loose, position - loose, ""), [], {})
        return op == FOOTER and position + ENDING.size >= self._end

    def _list_chunk(self, file: BinaryIO, position: int, after: int) -> dict[int, int]:
        """Note the chunk whose header comes next. Return its counts, for its indexes to fill."""
        start, end, checksum, length = CHUNK_HEADER.unpack(file.read(CHUNK_HEADER.size))
        compression = file.read(min(length, 64)).decode()
        # Later versions of the format may add fields after the records.
        (size,), offset = struct.unpack("<Q", file.read(8)), file.tell()
        room = max(0, min(after, self._end) - offset)
        span = ByteRange(offset, min(size, room), compression, checksum if size <= room else 0)
        self._found[position] = Listed(span, [start, end], {})
        return self._found[position].counts

    def _define(self, op: int, record: bytes) -> None:
        stream = ReadDataStream(io.BytesIO(record))
        if op == SCHEMA and (schema := Schema.read(stream)).id:
            self._schemas[schema.id] = schema
        elif op == CHANNEL:
            channel = Channel.read(stream)
            if channel.id not in self.connections and channel.schema_id in self._schemas:
                schema = self._schemas[channel.schema_id]
                is_ros = schema.encoding in ("ros1msg", "ros2msg", "ros2idl", "omgidl")
                self.connections[channel.id] = Connection(
                    channel.topic,
                    schema.name.replace("::", "/"),
                    channel.message_encoding,
                    schema.data.decode(errors="replace") if is_ros else "",
                    schema.data if schema.encoding == "protobuf" else b"",
                )

    def _define_at(self, content: bytes, at: int) -> int:
        op, size = record_at(content, at)
        self._define(op, content[at + 9 : at + 9 + size])
        return at + 9 + size

    def _find_messages(self, buffer: Array, at: int, table: Array) -> tuple[int, int, int]:
        return _list_messages(buffer, at, table)


@kernel(nogil=True)
def _list_messages(buffer: Array, at: Any, table: Array) -> tuple[int, int, int]:
    count = 0
    while at + 9 <= len(buffer):
        op, size = buffer[at], np.int64(uint64_at(buffer, at + 1))
        if not op or not 0 <= size <= len(buffer) - at - 9:
            break
        if op in (SCHEMA, CHANNEL):
            return count, at, DEFINITION
        if op == MESSAGE:
            time = np.int64(uint64_at(buffer, at + 15)) if size >= 22 else -1
            if not 0 <= time <= LATEST:
                return count, at, BROKEN
            row = table[count]
            row[0], row[1], row[2], row[3] = time, uint16_at(buffer, at + 9), at + 31, at + 9 + size
            count += 1
        at += 9 + size
    return count, at, FINISHED
