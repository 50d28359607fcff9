"""MCAP files."""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from hsom_ros.streams.bags.storage import DAMAGE, Connection, RecordFile, Span

MAGIC = b"\x89MCAP0\r\n"
FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK, MESSAGE_INDEX = 2, 3, 4, 5, 6, 7
LATEST = 2**62
LOOSE_RUN = 2**20  # Bytes of messages outside chunks that are read as one.
record_at = struct.Struct("<BQ").unpack_from
message_at = struct.Struct("<H4xQ").unpack_from
CHUNK_HEADER = struct.Struct("<QQ8xII")

Listing = list[tuple[Span, int, int, dict[int, int]]]


class McapFile(RecordFile):
    format = "MCAP"

    def _index(self) -> None:
        self._schemas: dict[int, tuple[str, str]] = {}
        chunks: Listing = []
        with self.path.open("rb") as file:
            whole = self._walk(file, chunks)
            for span, start, end, counts in chunks:
                trusted = whole or span is not chunks[-1][0]
                if trusted and counts and counts.keys() <= self.connections.keys():
                    self._add_chunk(start, end, counts, span)
                else:
                    self._add_by_reading(file, span)
        if not whole:
            self._report_cut()

    def _walk(self, file: BinaryIO, chunks: Listing) -> bool:
        """List the chunks, and say whether the file was closed properly."""
        end, position = self._written_size(file), len(MAGIC)
        loose = None  # Where the current run of messages outside chunks began.
        try:
            while True:
                file.seek(position)
                op, size = record_at(file.read(9))
                if loose and (op > MESSAGE or position - loose > LOOSE_RUN):
                    chunks.append((Span(loose, position - loose, ""), 0, 0, {}))
                    loose = None
                after = position + 9 + size
                if op == CHUNK:
                    start, last, checksum, length = CHUNK_HEADER.unpack(
                        file.read(CHUNK_HEADER.size)
                    )
                    compression = file.read(min(length, 64)).decode()
                    offset = file.tell() + 8
                    span = Span(offset, max(0, min(after, end) - offset), compression, checksum)
                    chunks.append(
                        (span if after <= end else span._replace(checksum=0), start, last, {})
                    )
                if after > end or op in (0, FOOTER):
                    return op == FOOTER
                if op == MESSAGE:
                    loose = loose or position
                elif op == MESSAGE_INDEX and chunks and size > 6:
                    chunks[-1][3][int.from_bytes(file.read(2), "little")] = (size - 6) // 16
                elif op in (SCHEMA, CHANNEL):
                    self._define(op, file.read(size))
                position = after
        except DAMAGE:
            return False
        finally:
            if loose:
                chunks.append((Span(loose, position - loose, ""), 0, 0, {}))

    def _define(self, op: int, record: bytes) -> None:
        number = int.from_bytes(record[:2], "little")
        if op == SCHEMA:
            name, language, definition = _texts(record, 2, 3)
            known = language in ("ros1msg", "ros2msg", "ros2idl", "omgidl")
            name = name.replace("::", "/")
            name = name if "/msg/" in name or name.count("/") != 1 else name.replace("/", "/msg/")
            self._schemas[number] = name, definition if known else ""
        elif number not in self.connections:
            schema = int.from_bytes(record[2:4], "little")
            if not schema or schema in self._schemas:
                topic, encoding = _texts(record, 4, 2)
                name, definition = self._schemas.get(schema, ("unknown", ""))
                self.connections[number] = Connection(topic, name, encoding, definition)

    def _messages(self, records: bytes, span: Span) -> Iterator[tuple[int, int, bytes]]:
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
                if time > LATEST:
                    raise ValueError("No clock gives that time.")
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
