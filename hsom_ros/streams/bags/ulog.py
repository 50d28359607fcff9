"""PX4's ULog files, through pyulog. It reads a whole file into memory, so it gets slices."""

import io
import re
import struct
from collections.abc import Collection, Iterator
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from hsom_ros.common.errors import InputError, import_extra
from hsom_ros.streams.adapters.px4 import type_of
from hsom_ros.streams.bags.records import NO_RECORDS, TIME, Records, joined
from hsom_ros.streams.bags.storage import Chunk, Connection, Storage
from hsom_ros.streams.limits import DEEPEST, LATEST, MIB, MOST_FIELDS, MOST_LOG_TOPICS

MAGIC = b"ULog\x01\x12\x35"
FILE_HEADER = 16
SLICE = 4 * MIB
RECORD_HEADER = struct.Struct("<HB")
# A format, and a topic's subscription. Every later slice needs those that came before it.
DEFINITIONS = {ord("F"): re.compile(rb"\w+:[\w\[\] ;]+"), ord("A"): re.compile(rb"(?s)...\w+")}
NUMBER_TYPES = {"float": "float32", "double": "float64", "bool": "bool"}
NUMBER_TYPES |= {f"{u}int{n}_t": f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)}


class _Slice(io.BytesIO):
    """Never goes back from its end. pyulog does, by a damaged record's size, and so loops."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._size = len(content)

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        at_end = whence == io.SEEK_CUR and self.tell() >= self._size
        return super().seek(0 if at_end else offset, whence)


class UlogFile(Storage):
    """Gives each message as ROS 1 would serialise it, without its padding and its texts."""

    format = "PX4 ULog"

    def _index(self) -> None:
        self._pyulog = import_extra("pyulog", "ulog", f"{self.name} is a PX4 log")
        self._definitions = bytearray()
        self._names: dict[int, str] = {}
        for place in self._slices():
            records = self._parse(place, None)
            if len(times := records.table[:, TIME]):
                self._add_chunk(int(times.min()), int(times.max()), records.counts(), place)

    def read(self, chunk: Chunk, wanted: Collection[int]) -> Records:
        return self._parse(chunk.place, wanted)

    def _slices(self) -> Iterator[tuple[int, int, int]]:
        """Yield each slice's offset and size, and the size of the definitions before it."""
        with self.path.open("rb") as file:
            self._header, offset, topics = file.read(FILE_HEADER), FILE_HEADER, 0
            while data := file.read(SLICE + 2**17):
                known, at = len(self._definitions), 0
                while at < SLICE and at + RECORD_HEADER.size <= len(data):
                    size, kind = RECORD_HEADER.unpack_from(data, at)
                    start, at = at, at + RECORD_HEADER.size + size
                    if kind in DEFINITIONS and DEFINITIONS[kind].fullmatch(data, start + 3, at):
                        self._definitions += data[start:at]
                        topics += 1
                if topics > MOST_LOG_TOPICS:
                    raise InputError(
                        f"{self.name} has over {MOST_LOG_TOPICS:,} formats and topics, the limit."
                    )
                yield offset, at or len(data), known
                offset = file.seek(offset + (at or len(data)))

    def _parse(self, place: tuple[int, int, int], wanted: Collection[int] | None) -> Records:
        offset, size, known = place
        with self.path.open("rb") as file:
            file.seek(offset)
            content = self._header + self._definitions[:known] + file.read(size)
        names = [self._names[number] for number in wanted] if wanted else None
        try:
            with redirect_stdout(io.StringIO()):  # It prints what it finds wrong.
                header = self._pyulog.ULog(_Slice(content), parse_header_only=True)
                self._check_sizes(header.message_formats)
                log = self._pyulog.ULog(_Slice(content), names)
        except InputError:
            raise
        except Exception as error:  # Damage raises many kinds, and some versions a plain one.
            self._report(f"is damaged near byte {offset:,}: {error!s:.100}.")
            return NO_RECORDS
        if log.file_corruption:
            self._report("is damaged, and some of its messages are lost.")
        timed = [topic for topic in log.data_list if "timestamp" in topic.data]
        records = joined([NO_RECORDS, *(self._records(topic, log) for topic in timed)])
        return records.take(np.argsort(records.table[:, TIME], kind="stable"))

    def _records(self, topic: Any, log: Any) -> Records:
        if topic.msg_id not in self.connections:
            name = f"/{topic.name}_{topic.multi_id}" if topic.multi_id else f"/{topic.name}"
            self._names[topic.msg_id] = topic.name
            definition = _definition(topic.name, log.message_formats)
            self.connections[topic.msg_id] = Connection(
                name, type_of(topic.name), "ros1", definition
            )
        kept = [f.field_name for f in topic.field_data if _is_kept(f.type_str, f.field_name)]
        rows = np.rec.fromarrays([topic.data[name] for name in kept])
        # A value from before the log began was received when it did.
        times = np.clip(np.nan_to_num(topic.data["timestamp"]), log.start_timestamp, None)
        times = np.minimum(times.astype(float), LATEST // 2000).astype(np.int64) * 1000
        same = np.ones(len(rows), np.int64)
        return Records.of(rows.tobytes(), times, same * topic.msg_id, same * rows.itemsize)

    def _check_sizes(self, formats: dict[str, Any]) -> None:
        """Refuse a format that pyulog would unfold without end."""
        sizes: dict[str, int] = {}

        def size_of(name: str, depth: int) -> int:
            if name in formats and name not in sizes and depth <= DEEPEST:
                fields = formats[name].fields
                sizes[name] = sum(max(n, 1) * size_of(kind, depth + 1) for kind, n, _ in fields) + 1
            if depth > DEEPEST or sizes.get(name, 1) > MOST_FIELDS:
                raise InputError(
                    f"{self.name} has a format of over {MOST_FIELDS:,} fields or {DEEPEST} levels, "
                    "which is the limit."
                )
            return sizes.get(name, 1)

        for name in formats:
            size_of(name, 0)


def _is_kept(kind: str, name: str) -> bool:
    return kind != "char" and not re.search(r"(^|\.)_padding", name)


def _definition(name: str, formats: dict[str, Any]) -> str:
    """Return a format, and those within it, as the text of .msg files."""
    texts, names = list[str](), [name]
    for outer in names:
        lines = [f"{'=' * 80}\nMSG: {type_of(outer)}"] if texts else []
        for kind, length, field in formats[outer].fields:
            if _is_kept(kind, field):
                names += [kind] if kind not in NUMBER_TYPES and kind not in names else []
                array = f"[{length}]" if length > 0 else ""
                lines.append(f"{NUMBER_TYPES.get(kind) or type_of(kind)}{array} {field}")
        texts.append("\n".join(lines))
    return "\n".join(texts)
