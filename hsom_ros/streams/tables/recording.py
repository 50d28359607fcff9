"""A CSV file as a `Recording`."""

import dataclasses
import re
import tempfile
from collections.abc import Iterator, Sequence

import numpy as np

from hsom_ros.common.errors import InputError, suggest
from hsom_ros.streams.disk_cache import DiskCache
from hsom_ros.streams.fields import NO_STAMP, TABLE, Field, Role, Schema, name_order
from hsom_ros.streams.layout import SAME_RATE, SECOND
from hsom_ros.streams.limits import LARGEST
from hsom_ros.streams.meanings import BOOKKEEPING
from hsom_ros.streams.recording_base import OnProgress, Recording
from hsom_ros.streams.resampler import Block
from hsom_ros.streams.statistics import InputStatistics
from hsom_ros.streams.tables.outline import Column
from hsom_ros.streams.tables.table import Table

ANNOTATION = re.compile(r"id|index|labels?|class|(is.?)?anomaly|change.?point", re.IGNORECASE)
MOST_PATTERNS = 256  # Of filled cells. With more, the holes are faults, not slower sources.


class TableRecording(Recording):
    """Each row is one tick, unless the rate is changed or the columns come at different rates."""

    format = "CSV"

    def read_through(self, specs: Sequence[str], on_progress: OnProgress) -> None:
        table = Table(self.path, self._config, self.notices)
        columns = self._choose_columns(table, specs)
        spelt = {c.field.lower(): c.field for c in self._saved.channels} if self._saved else {}
        exact = {column.name for column in columns} & set(spelt.values())
        names = [c.name if c.name in exact else spelt.get(c.name.lower(), c.name) for c in columns]
        role: Role = "plain" if specs else "unknown"
        fields = (Field(name, c.unit, role) for name, c in zip(names, columns, strict=True))
        self._schema = Schema(TABLE, tuple(fields))
        self._file = self._resources.enter_context(tempfile.TemporaryFile(prefix="hsom-"))  # noqa: SIM115
        self._block_count = 0
        self.timed = table.clock is not None
        stats = self._read(table, columns, on_progress)

        filled = [field_stats.samples for _, field_stats, _ in stats.fields().values()]
        self._cache: DiskCache | None = None
        if table.clock and any(2 < count < self.samples / 2 for count in filled):
            self._cache = self._cached(by_pattern=True)
        self._fix_layout(self._cache.stats if self._cache else stats, specs)
        if table.clock:
            self.format += f", timed by {' and '.join(repr(c.name) for c in table.clock.columns)}"
        elif not self._saved:
            self.layout = dataclasses.replace(self.layout, rate=self._config.rate)
            if not self._config.rate:
                self.notices.warn("No column is time, so times count rows. --rate gives them one.")
        rate, period = self.layout.rate, self.layout.timings[0].period
        resampled = rate and period and abs(rate * period / SECOND - 1) > SAME_RATE
        derived = any(c.form != "value" or c.spread for c in self.layout.channels)
        if not self._cache and (resampled or derived):
            self._cache = self._cached(by_pattern=False)

    def blocks(self) -> Iterator[Block]:
        return self._resampled(self._cache) if self._cache else self._row_by_row()

    def _choose_columns(self, table: Table, specs: Sequence[str]) -> list[Column]:
        by_name = {column.name.lower(): column for column in table.columns}
        by_name |= {column.name: column for column in table.columns}
        if specs:
            for spec in specs:
                if spec not in by_name and spec.lower() not in by_name:
                    hint = suggest(spec, [column.name for column in table.columns])
                    raise InputError(f"{self.path} has no column {spec!r}. {hint}")
            places = [(by_name.get(spec) or by_name[spec.lower()]).place for spec in specs]
            return [table.columns[place] for place in dict.fromkeys(places)]
        needed = {c.field.lower() for c in self._saved.channels} if self._saved else set()
        columns = []
        for column in table.columns:
            last_word = re.split(r"[./]", column.name)[-1]
            if table.clock and column.place in [c.place for c in table.clock.columns]:
                continue
            if column.name.lower() in needed:
                columns.append(column)
            elif column.kind in ("text", "moment"):
                self.left_out[column.name] = "not numbers"
            elif ANNOTATION.fullmatch(column.name) or BOOKKEEPING.fullmatch(last_word):
                self.left_out[column.name] = "not a signal"
            elif column.kind == "number" or column.name != f"column {column.place + 1}":
                columns.append(column)
        if not columns:
            raise InputError(
                f"{self.path} has no column of numbers besides its time and labels. "
                "Name the ones to learn with --topic."
            )
        # By name, so that moving a column in a spreadsheet does not change the answers.
        return sorted(columns, key=lambda column: name_order(column.name))

    def _read(
        self, table: Table, columns: list[Column], on_progress: OnProgress
    ) -> InputStatistics:
        stats, size = InputStatistics(whole=True), self.path.stat().st_size
        rate = self._config.rate or (self._saved and self._saved.rate) or 1
        rises = falls = 0
        for times, values in table.rows(columns):
            if times is None:
                times = np.rint((self.samples + np.arange(len(values))) * (SECOND / rate))
            times = times.astype(np.int64)
            values = np.where(np.isfinite(values), np.clip(values, -LARGEST, LARGEST), np.nan)
            rises, falls = rises + (np.diff(times) > 0).sum(), falls + (np.diff(times) < 0).sum()
            stats.add(self._schema, np.full(len(times), NO_STAMP), times, values)
            np.save(self._file, times)
            np.save(self._file, values)
            self.start = self.start if self.samples else int(times[0])
            self.samples += len(times)
            self._block_count += 1
            on_progress(table.bytes_read, size)
        if not self.samples:
            raise InputError(f"{self.path} has no row with a readable time. Try --time-column.")
        if falls > max(1, rises / 2):
            raise InputError(f"The times in {self.path} are not in order. Sort it, oldest first.")
        self.counts[TABLE].type, self.counts[TABLE].messages = "CSV", self.samples
        return stats

    def _stored(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        self._file.seek(0)
        for _ in range(self._block_count):
            yield np.load(self._file), np.load(self._file)

    def _cached(self, by_pattern: bool) -> DiskCache | None:
        """Return the rows as samples. `by_pattern`, each set of filled cells is its own source."""
        cache = self._new_cache()
        schemas: dict[bytes, Schema] = {}
        for times, values in self._stored():
            samples = []
            for time, row in zip(times.tolist(), values, strict=True):
                schema = self._schema
                if by_pattern:
                    filled = row == row
                    if (pattern := filled.tobytes()) not in schemas:
                        if len(schemas) == MOST_PATTERNS:
                            return None
                        fields = tuple(schema.fields[i] for i in np.flatnonzero(filled))
                        schemas[pattern] = Schema(TABLE, fields)
                    schema, row = schemas[pattern], row[filled]
                samples.append((schema, row.tolist(), NO_STAMP, time))
            cache.add(samples)
        return cache

    def _row_by_row(self) -> Iterator[Block]:
        timing = self.layout.timings[0]
        period = timing.period or SECOND
        longest = max(self._config.stale * SECOND, 4.5 * period) + timing.delay
        places = {field.name: i for i, field in enumerate(self._schema.fields)}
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
