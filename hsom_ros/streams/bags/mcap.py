"""MCAP files."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from hsom_ros.streams.bags.storage import (
    DAMAGE,
    ByteRange,
    Connection,
    Listed,
    RecordFile,
    read_record,
)
from hsom_ros.streams.limits import LATEST

MAGIC = b"\x89MCAP0\r\n"
FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK, MESSAGE_INDEX, CHUNK_INDEX = range(2, 9)
LOOSE_RUN = 2**20  # Bytes of messages outside chunks that are read as one.
record_at = struct.Struct("<BQ").unpack_from
message_at = struct.Struct("<H4xQ8x").unpack_from
CHUNK_HEADER = struct.Struct("<QQ8xII")
ENDING = struct.Struct("<BQQ12x8s")  # The footer, which tells where the summary is, and the magic.


class McapFile(RecordFile):
    format = "MCAP"

    def _index(self) -> None:
        self._schemas: dict[int, tuple[str, str]] = {}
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
        number = int.from_bytes(record[:2], "little")
        if op == SCHEMA and number:
            name, language, definition = _texts(record, 2, 3)
            known = language in ("ros1msg", "ros2msg", "ros2idl", "omgidl")
            self._schemas[number] = name.replace("::", "/"), definition if known else ""
        elif op == CHANNEL and number not in self.connections:
            schema = int.from_bytes(record[2:4], "little")
            if not schema or schema in self._schemas:
                topic, encoding = _texts(record, 4, 2)
                name, definition = self._schemas.get(schema, ("unknown", ""))
                self.connections[number] = Connection(topic, name, encoding, definition)

    def _messages(self, records: bytes, span: ByteRange) -> Iterator[tuple[int, int, bytes]]:
        if span.checksum and zlib.crc32(records) != span.checksum:
            raise ValueError("The chunk's checksum is wrong.")
        position, end = 0, len(records)
        while position + 9 <= end:
            op, size = record_at(records, position)
            body, position = position + 9, position + 9 + size
            if position > end or not op:
                return
            if op == MESSAGE:
                id, time = message_at(records, body)
                if time > LATEST or size < 22:
                    raise ValueError("No message has that time or size.")
                yield time, id, records[body + 22 : position]
            elif op in (SCHEMA, CHANNEL):
                self._define(op, records[body:position])


def _texts(record: bytes, position: int, count: int) -> list[str]:
    texts = []
    for _ in range(count):
        end = position + 4 + struct.unpack_from("<I", record, position)[0]
        texts.append(record[position + 4 : end].decode(errors="replace"))
        position = end
    return texts
