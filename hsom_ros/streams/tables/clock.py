"""Which column of a table is time, and how to read it."""

import re
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from hsom_ros.common.errors import InputError, suggest
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.diagnostics import WarningLog
from hsom_ros.streams.layout import SECOND
from hsom_ros.streams.limits import LATEST
from hsom_ros.streams.tables.cells import kind_of, read_number
from hsom_ros.streams.tables.outline import TIME_NAME, Column

NO_TIME = np.iinfo(np.int64).min  # As NumPy stores NaT.
EVEN_SHARE = 0.95  # Of the steps of a clock that has no name. The others are gaps.
UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": SECOND}
UNITS |= {"min": 60 * SECOND, "h": 3600 * SECOND, "days": 86_400 * SECOND}
SPELLINGS = {
    "ns": "ns|nsecs?|nano(secs?|s|seconds)",
    "us": "[uµμ]s|usecs?|micros(econds)?",
    "ms": "ms|msecs?|millis(econds)?",
    "s": "s|secs?|seconds",
    "min": "mins?|minutes",
    "h": "h|hrs?|hours",
    "days": "days",
}


class Clock(NamedTuple):
    """The columns that tell the time: one, a date and a time of day, or sec and nanosec."""

    columns: list[Column]
    unit: str = ""  # For numbers.
    spelling: str = ""  # For dates, as pandas takes it. Neither is set for a time of day.

    def read(self, frame: pd.DataFrame, numbers: Callable[[Column], np.ndarray]) -> np.ndarray:
        """Return each row's time in ns, or NO_TIME."""
        cells = frame[self.columns[0].place]
        if len(self.columns) == 1 and pd.api.types.is_datetime64_any_dtype(cells):
            return _nanoseconds(pd.to_datetime(cells, utc=True))
        if not self.unit:
            return _read_moments(_joined(frame, self.columns), self.spelling)
        values = numbers(self.columns[0])
        known = np.abs(values) < LATEST / UNITS[self.unit]
        values = np.where(known, values, 0)
        # A spreadsheet's days and an epoch's seconds are not exact to the nanosecond.
        grain = 10**6 if self.unit == "days" else min(1000, UNITS[self.unit])
        whole = np.floor(values)
        exact = np.where(known, cells, 0) if cells.dtype == np.int64 else whole.astype(np.int64)
        part = np.rint((values - whole) * UNITS[self.unit] / grain).astype(np.int64) * grain
        for nanoseconds in self.columns[1:]:
            part += np.nan_to_num(numbers(nanoseconds)).clip(0, SECOND).astype(np.int64)
        return np.where(known, exact * UNITS[self.unit] + part, NO_TIME)


def find_clock(
    columns: list[Column],
    config: SamplerConfig,
    frames: Callable[[], Iterator[pd.DataFrame]],
    warning_log: WarningLog,
    known_unit: str = "",
    learned_rate: float | None = None,
) -> Clock | None:
    """Return the table's clock, if it has one. `frames` reads the whole table.

    If the column itself does not tell its unit, a saved model's rate or the kind of export may.
    """
    if config.time_column:
        by_name = {column.name.lower(): column for column in columns}
        if config.time_column.lower() not in (*by_name, "none"):
            hint = suggest(config.time_column, [column.name for column in columns])
            raise InputError(f"There is no column {config.time_column!r} for the time. {hint}")
        found = [c for name, c in by_name.items() if name == config.time_column.lower()]
    else:
        found = _likely_clocks(columns) or _unnamed_clock(columns, frames)
    if not found:
        return None
    if found[0].kind == "number":
        if rest := _nanoseconds_of(found[0], columns):
            return Clock([found[0], rest], "s")
        return Clock(
            found[:1], config.time_unit or _unit(found[0], known_unit, learned_rate, warning_log)
        )
    dates = [c for c in found if c.kind == "moment" and ":" not in "".join(c.cells)]
    hours = [c for c in found if re.match(r"\s*\d+:", _first_moment(c))]
    parts = [dates[0], hours[0]] if dates and hours else found[:1]
    return Clock(parts, "", _spelling(parts, frames, warning_log))


def _nanoseconds_of(column: Column, columns: list[Column]) -> Column | None:
    """Return the other half of a stamp, if `column` holds its seconds."""
    stem = re.fullmatch(r"(.*)secs?", column.name.lower())
    names = [stem[1] + ending for ending in ("nanosec", "nsec", "nsecs")] if stem else []
    return next((c for c in columns if c.name.lower() in names and c.kind == "number"), None)


def _numbers(column: Column) -> np.ndarray:
    values = np.array([read_number(cell, column.point) for cell in column.cells], float)
    return values[np.abs(values) < 2 * LATEST]  # No larger number is a time, in any unit.


def _likely_clocks(columns: list[Column]) -> list[Column]:
    def rises(column: Column) -> bool:
        steps = np.diff(_numbers(column))
        # A fast topic's first rows may all lie within one second.
        if not steps.any() and (rest := _nanoseconds_of(column, columns)):
            return rises(rest)
        one_way = max((steps > 0).sum(), (steps < 0).sum()) >= 0.75 * np.count_nonzero(steps)
        if column.name == "T":  # As often a temperature.
            return bool((steps > 0).all())
        return bool(one_way and (steps.any() or not len(steps)))

    numeric = [column for column in columns if column.kind == "number"]
    named = [c for c in numeric if TIME_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", c.name))]
    rising = sorted(filter(rises, named), key=lambda c: not TIME_NAME.match(c.name))
    moments = [column for column in columns if column.kind == "moment"]
    if any(":" in _first_moment(column) for column in moments) and not rising:
        return moments
    return rising or moments


def _unnamed_clock(
    columns: list[Column], frames: Callable[[], Iterator[pd.DataFrame]]
) -> list[Column]:
    """A first column of fractions is time, whatever its name, if it keeps its step to the end."""
    first = columns[0]
    values = _numbers(first) if first.kind == "number" and len(columns) > 1 else np.empty(0)
    steps = np.diff(values)
    if len(steps) < 3 or not (values % 1).any() or not np.ptp(steps) < 0.2 * steps.min():
        return []
    even = total = 0
    for frame in frames():
        cells = frame[first.place]
        if not pd.api.types.is_numeric_dtype(cells):
            cells = cells.map(lambda cell: read_number(str(cell), first.point))
        later = np.diff(cells.to_numpy(float))
        even, total = (
            even + (abs(later - steps.mean()) < 0.2 * steps.mean()).sum(),
            total + len(later),
        )
    return [first] if even > EVEN_SHARE * total else []


def _unit(column: Column, known: str, learned_rate: float | None, warning_log: WarningLog) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", f"{column.name} {column.unit}").lower()
    for unit, spelling in SPELLINGS.items():
        if re.search(rf"\b({spelling})\b", words):
            return unit
    if not len(values := _numbers(column)):
        return "s"
    size, steps = np.median(values), np.diff(values)
    for unit in ("ns", "us", "ms", "s"):
        if 3e17 < size * UNITS[unit] < 5e18:  # A date between 1980 and 2128.
            return unit
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 0.0
    is_odd_fraction = step and abs(float(f"{step:.2g}") / step - 1) > 1e-3
    in_round_seconds = step and abs(float(f"{step * 86_400:.2g}") / (step * 86_400) - 1) < 1e-3
    if 30_000 < size < 70_000 and ("date" in words or (is_odd_fraction and in_round_seconds)):
        warning_log.warn(f"{column.name!r} is read as a spreadsheet's dates, which count days.")
        return "days"
    for unit in ("s", "ms", "us", "ns") if learned_rate else ():
        if 0.5 < step * UNITS[unit] / SECOND * (learned_rate or 0) < 2:
            return unit
    if step >= 2 and not known:
        raise InputError(
            f"The column {column.name!r} rises by {step:g} a row, and does not say in what unit. "
            "Give --time-unit s, ms, us or ns."
        )
    return known or "s"


def _first_moment(column: Column) -> str:
    return next((cell.strip() for cell in column.cells if kind_of(cell) == "moment"), "")


def _joined(frame: pd.DataFrame, columns: list[Column]) -> pd.Series:
    texts = [frame[column.place].astype("string").str.strip() for column in columns]
    joined = texts[0] if len(texts) == 1 else texts[0] + " " + texts[1]
    return joined.str.replace(r"(?<=:\d\d),(?=\d)", ".", regex=True)


def _spelling(
    columns: list[Column], frames: Callable[[], Iterator[pd.DataFrame]], warning_log: WarningLog
) -> str:
    example = " ".join(map(_first_moment, columns))
    if not example:
        raise InputError(f"The column {columns[0].name!r} holds neither numbers nor dates.")
    if re.fullmatch(r"[\d:.,]*:[\d.,]*", example):
        return ""
    if re.match(r"\d{4}-\d\d-\d\d", example) and not example.upper().endswith(("M", "UTC")):
        return "ISO8601"
    if not re.match(r"\d\d?[-/.]\d\d?[-/.]", example):
        return "mixed"
    # Day or month first? Read wrongly, the dates leap by a month at each midnight, or fail.
    costs = {}
    for day_first in (False, True):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # It warns when only the other order fits.
            spelling = guess_datetime_format(example.replace(",", "."), dayfirst=day_first)
        spelling = spelling or ("mixed day first" if day_first else "mixed")
        failures, earliest, latest = 0, np.inf, -np.inf
        for frame in frames():
            times = _read_moments(_joined(frame, columns), spelling)
            read = times[times != NO_TIME].astype(float)
            failures += len(times) - len(read)
            earliest, latest = read.min(initial=earliest), read.max(initial=latest)
        costs[spelling] = failures, latest - earliest
    best, *others = sorted(costs, key=costs.__getitem__)
    if others and costs[best][0] == costs[others[0]][0] and costs[best][1] < costs[others[0]][1]:
        order = "day" if best.startswith(("%d", "mixed day")) else "month"
        warning_log.warn(
            f"Dates such as {example} are read {order} first, as that keeps them closest."
        )
    return best


def _read_moments(texts: pd.Series, spelling: str) -> np.ndarray:
    if not spelling:
        full = texts.str.replace(r"^(\d+:\d\d\.\d+)$", r"00:\1", regex=True)  # Minutes, seconds.
        full = full.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
        spans = pd.to_timedelta(full.where(full.str.contains(":")), errors="coerce")
        return spans.to_numpy("timedelta64[ns]").astype(np.int64)
    day_first = spelling.startswith(("%d", "mixed day"))
    form = spelling.removesuffix(" day first")
    dates = pd.to_datetime(texts, format=form, dayfirst=day_first, errors="coerce", utc=True)
    if "%" in form and (odd := dates.isna() & texts.notna()).any():  # Such as a bare midnight.
        loose = pd.to_datetime(
            texts[odd], format="mixed", dayfirst=day_first, errors="coerce", utc=True
        )
        first = texts[odd].str.extract(r"(\d+)")[0].astype(float)
        dates = dates.fillna(loose[(loose.dt.day if day_first else loose.dt.month) == first])
    return _nanoseconds(dates)


def _nanoseconds(dates: pd.Series) -> np.ndarray:
    dates = dates.where((dates.dt.year > 1824) & (dates.dt.year < 2116))
    return dates.dt.tz_localize(None).to_numpy("datetime64[ns]").astype(np.int64)
