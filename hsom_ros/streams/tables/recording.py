"""A CSV or Parquet file as a `Recording`."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hsom_ros.common.errors import InputError, suggest
from hsom_ros.streams.disk_cache import DiskCache
from hsom_ros.streams.fields import TABLE, Schema
from hsom_ros.streams.layout import SAME_RATE, SECOND
from hsom_ros.streams.limits import LARGEST, LONGEST_ARRAY
from hsom_ros.streams.meanings import is_sensor_type
from hsom_ros.streams.recording_base import OnProgress, Recording
from hsom_ros.streams.resampler import Block, block_rows
from hsom_ros.streams.samples import Samples
from hsom_ros.streams.tables import parquet, plain
from hsom_ros.streams.tables.clock import find_clock
from hsom_ros.streams.tables.csv_file import CsvFile
from hsom_ros.streams.tables.echo import named_as_echoed
from hsom_ros.streams.tables.exports import Export, find_exports, px4_topic
from hsom_ros.streams.tables.outline import Column
from hsom_ros.streams.tables.reading import as_messages, filled_rows
from hsom_ros.streams.tables.table import Table, TableFile
from hsom_ros.streams.topic_specs import parse_specs
from hsom_ros.streams.topics import TopicReader

MOST_PATTERNS = 256  # Of filled cells. With more, the holes are faults, not slower sources.

Source = tuple[Export, TopicReader]


class TableRecording(Recording):
    """An export of messages is read as its bag would be. In any other table each row is one tick,
    unless the rate is changed or the columns come at different rates."""

    def read_through(self, specs: Sequence[str], on_progress: OnProgress) -> None:
        table, columns = self._open(specs)
        self.timed = table.clock is not None
        timing = table.clock.columns if table.clock else []
        exports = self._find_exports(columns, timing, specs) if table.clock else []
        sources = self._export_sources(exports, specs) or [
            self._plain_source(columns, timing, specs)
        ]
        self._cache = self._read(table, sources, bool(exports), on_progress)
        self._by_row = not exports and len(self._cache.stats.schemas) == 1
        filled = [field_stats.samples for _, field_stats, _ in self._cache.stats.fields().values()]
        sparse = self._by_row and table.clock and any(2 < n < self.samples / 2 for n in filled)
        if sparse and (by_pattern := self._by_pattern()):
            self._cache, self._by_row = by_pattern, False
        self._fix_layout(self._cache.stats, specs, asked=bool(specs))

        self.format = table.file.format
        if table.clock:
            self.format += f", timed by {' and '.join(repr(c.name) for c in timing)}"
        elif not self._saved:
            self.layout = dataclasses.replace(self.layout, rate=self._config.rate)
            if not self._config.rate:
                self.notices.warn("No column is time, so times count rows. --rate gives them one.")
        rate, period = self.layout.rate, self.layout.timings[0].period
        resampled = rate and period and abs(rate * period / SECOND - 1) > SAME_RATE
        derived = any(c.form != "value" or c.spread for c in self.layout.channels)
        self._by_row = self._by_row and not (resampled or derived)

    def blocks(self) -> Iterator[Block]:
        return self._row_by_row() if self._by_row else self._resampled(self._cache)

    def _open(self, specs: Sequence[str]) -> tuple[Table, list[Column]]:
        with self.path.open("rb") as content:
            is_parquet = content.read(len(parquet.MAGIC)) == parquet.MAGIC
        file: TableFile = (
            parquet.ParquetFile(self.path) if is_parquet else CsvFile(self.path, self.notices)
        )
        columns, saved = file.columns, self._saved
        # Columns that were named, or that a model learned as they are, are taken as they are.
        names = {column.name.lower() for column in columns}
        is_plain = saved and not any(timing.type for timing in saved.timings)
        wanted = specs or (self._learned_fields if is_plain else ())
        self._as_they_are = bool(wanted) and all(name.lower() in names for name in wanted)
        echoed = named_as_echoed(columns)
        if not self._as_they_are:
            columns = echoed
        elif not {column.name for column in columns[:2]} & {*wanted} and (not saved or saved.rate):
            columns = echoed[:2] + columns[2:]  # Only the stamp gets its name.
        is_rostopic = any(re.match(r"(?i)field(\.|$)", column.name) for column in columns)
        unit = "us" if px4_topic(self.path, columns) is not None else "ns" * is_rostopic
        period = saved.timings[0].period if saved and saved.timings else 0
        rate = SECOND / period if period else saved.rate if saved else None
        clock = find_clock(columns, self._config, file.frames, self.notices, unit, rate)
        return Table(file, clock, self.notices), columns

    def _find_exports(
        self, columns: list[Column], timing: list[Column], specs: Sequence[str]
    ) -> list[Export]:
        if self._as_they_are:
            return []
        labels = [column for column in columns if plain.ANNOTATION.fullmatch(column.name)]
        types = {t.topic: t.type for t in self._saved.timings if t.type} if self._saved else {}
        exports = find_exports(self.path, columns, timing + labels, types)
        self.left_out |= {column.name: "not a signal" for column in labels if exports}
        return exports

    def _export_sources(self, exports: list[Export], specs: Sequence[str]) -> list[Source]:
        topics = [export.topic for export in exports]
        if not specs or not exports:
            sensors = [export.topic for export in exports if is_sensor_type(export.type)]
            learned = [topic for topic in topics if self._saved and topic in self._saved.topics]
            picks = {topic: [""] for topic in learned or sensors or topics}
        elif topics == [TABLE] or not specs[0].startswith("/"):
            picks = {topics[0]: list(specs)}
        else:
            picks = parse_specs(specs)
        for topic in picks.keys() - topics:
            raise InputError(
                f"{self.path} has no topic or column {topic}. {suggest(topic, topics)}"
            )
        reason = "not asked for" if specs or self._saved else "not a sensor type"
        self.left_out |= {topic: reason for topic in topics if topic not in picks}
        return [(e, self._reader(e.topic, picks[e.topic])) for e in exports if e.topic in picks]

    def _plain_source(
        self, columns: list[Column], timing: list[Column], specs: Sequence[str]
    ) -> Source:
        learned = self._learned_fields
        if specs:
            chosen = plain.named_columns(self.path, columns, specs)
        else:
            rest = [column for column in columns if column not in timing]
            chosen = plain.signal_columns(self.path, rest, learned, self.left_out)
        chosen = [c if c.kind == "numbers" else c._replace(kind="number") for c in chosen]
        reader = self._reader(TABLE, [""], adapter=plain.adapter(chosen, learned, bool(specs)))
        return Export(TABLE, "", {plain.path_of(column): column for column in chosen}), reader

    def _reader(self, topic: str, picks: list[str], **options: Any) -> TopicReader:
        config = self._saved.config if self._saved else self._config
        counts, learned = self.counts[topic], self._learned_fields
        return TopicReader(topic, picks, config, self.notices, counts, learned=learned, **options)

    def _read(
        self, table: Table, sources: list[Source], exported: bool, on_progress: OnProgress
    ) -> DiskCache:
        cache = self._new_cache()
        rate = self._config.rate or (self._saved and self._saved.rate) or 1
        rises = falls = 0
        for times, frame in table.rows():
            if times is None:
                times = np.rint((self.samples + np.arange(len(frame))) * (SECOND / rate))
            times = times.astype(np.int64)
            rises, falls = rises + (np.diff(times) > 0).sum(), falls + (np.diff(times) < 0).sum()
            batch = []
            for export, reader in sources:
                rows = filled_rows(export, frame) if exported else np.arange(len(frame))
                batch += reader.read(as_messages(table, export, frame, times), rows)
                reader.counts.type = export.type or table.file.format
            cache.add(batch)
            self.start = self.start if self.samples else int(times[0])
            self.samples += len(times)
            on_progress(*table.file.progress)
        if not self.samples:
            raise InputError(f"{self.path} has no row with a readable time. Try --time-column.")
        if falls > max(1, rises / 2):
            raise InputError(f"The times in {self.path} are not in order. Sort it, oldest first.")
        for _, reader in sources:
            reader.report_unmet_picks()
        if not any(field.stats.span for field in cache.stats.fields().values()) and any(
            f"more than {LONGEST_ARRAY} values" in notice for notice in self.notices.history
        ):
            raise InputError(
                " ".join([f"Only long arrays move in {self.path}.", *self.notices.history[:3]])
            )
        return cache

    def _by_pattern(self) -> DiskCache | None:
        """Return the rows again, with each set of filled cells as a source of its own."""
        cache = self._new_cache()
        schemas: dict[bytes, Schema] = {}
        for (samples,) in filter(None, self._cache.batches()):
            filled, batch = np.isfinite(samples.values), []
            _, firsts, patterns = np.unique(np.packbits(filled, axis=1), True, True, axis=0)
            if len(firsts) > MOST_PATTERNS:
                return None
            for first in np.sort(firsts):
                rows, kept = patterns.ravel() == patterns.flat[first], np.flatnonzero(filled[first])
                fields = tuple(samples.schema.fields[i] for i in kept)
                schema = schemas.setdefault(kept.tobytes(), Schema(TABLE, fields))
                values = samples.values[np.ix_(rows, kept)]
                batch.append(Samples(schema, values, *(column[rows] for column in samples[2:])))
            if len(schemas) > MOST_PATTERNS:
                return None
            cache.add(batch)
        return cache

    def _stored(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for (samples,) in filter(None, self._cache.batches()):
            values = samples.values
            if not (np.abs(values) <= LARGEST).all():
                values = np.where(np.isfinite(values), np.clip(values, -LARGEST, LARGEST), np.nan)
            for first in range(0, len(values), step := block_rows(max(1, values.shape[1]))):
                yield samples.received[first : first + step], values[first : first + step]

    def _row_by_row(self) -> Iterator[Block]:
        timing = self.layout.timings[0]
        period = timing.period or SECOND
        longest = max(self._config.stale * SECOND, 4.5 * period) + timing.delay
        places = {
            field.name: i for i, field in enumerate(next(iter(self._cache.stats.schemas)).fields)
        }
        order = [places.get(channel.field, -1) for channel in self.layout.channels]
        last_stamp, last_line, last_time = self.start, 0, -period
        for stamps, values in self._stored():
            steps = np.diff(stamps, prepend=last_stamp)
            back = steps < -2 * (period + timing.jitter) if timing.period else steps < 0
            line = last_line + np.cumsum(np.where(back, period, steps))
            # Rows that share a stamp, as when a spreadsheet drops the seconds, are spaced out.
            least = period if np.count_nonzero(steps[1:] == 0) > 0.3 * len(steps) else 0
            ramp = np.arange(1, len(line) + 1) * (least or max(1, period // 100))
            times = ramp + np.maximum(np.maximum.accumulate(line - ramp), last_time)
            seams = back | (steps > longest)
            if seams.any():
                self.notices.warn(
                    f"The time jumps at {times[seams][0] / SECOND:.6g} s. Short-term memory is "
                    "cleared at each jump or gap; what was learned is kept.",
                    "jump",
                )
            last_stamp, last_line, last_time = stamps[-1], line[-1], times[-1]
            self.samples_done += len(stamps)
            self.seams += int(seams.sum())
            rows = np.column_stack([values, np.full(len(values), np.nan)]).take(order, 1)
            yield Block(stamps, rows, seams, times, stamps)
