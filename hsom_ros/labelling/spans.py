"""A CSV file of labelled spans of time."""

import csv
import math
import re
import unicodedata
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import pandas as pd

from hsom_ros.common.errors import InputError, brief
from hsom_ros.streams.limits import MIB
from hsom_ros.streams.tables.cells import MOMENT, decimal_mark, read_number
from hsom_ros.streams.tables.outline import ENCODINGS

MAX_BYTES = 2 * MIB
MOST_SPANS = 20_000
LONGEST_LINE = 2000
# A time past this many seconds, over three years, is a date and not an offset.
EPOCH_FROM = 1e8

_SEPARATORS = "\t;, "
_HEADINGS = {
    "start": r"start|begin|from|onset|t0",
    "end": r"end|stop|to|until|finish|offset|t1",
    "duration": r"duration|length",
    "label": r"label|class|name|activity|state|terrain|action|gesture|tag",
}
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?/]|N/A)|```")  # Not a spreadsheet's #DIV/0!.
_UNITS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0}
_UNIT = re.compile(r"[(\[]?(-|s|sec|seconds|ms|us|ns|min)[)\]]?", re.IGNORECASE)
_FORM = "Each row is start,end,label, such as 12.5,20,grass."


class LabelledSpan(NamedTuple):
    """Times are seconds from the recording's start or, from `EPOCH_FROM` up, since 1970."""

    start: float
    end: float
    label: str
    line: int


def read_spans(path: Path) -> list[LabelledSpan]:
    """Return the file's spans in order of time. Labels may differ in case and a full stop."""
    lines = _lines(path)
    head = [line for line in lines if line.strip() and not _COMMENT.match(line)][:200]
    separator = max(_SEPARATORS, key=lambda s: sum(map(_is_span, _split(head, s))))
    rows = _split(lines, separator)
    first = next((line for line, row in enumerate(rows) if _is_span(row)), None)
    if first is None:
        raise InputError(f"{path} holds no labelled span. {_FORM}")
    first, columns, units = _find_columns(rows, first)
    point = decimal_mark(cell for row in rows[first:] for cell in row)
    spans, spellings = [], {"unknown": "unknown"}
    for line, row in enumerate(rows[first:], first + 1):
        if not any(row) or _COMMENT.match(row[0]):
            continue
        cells = {role: row[place] if place < len(row) else "" for role, place in columns.items()}
        start, end = (_seconds(cells[role], unit, point) for role, unit in units.items())
        label = cells["label"]
        if separator == " " and columns["label"] == max(columns.values()):
            label = " ".join(row[columns["label"] :])
        if start is None or end is None or not label:
            raise InputError(f"Line {line} of {path} is {brief(lines[line - 1])}. {_FORM}")
        end += start if "duration" in units else 0
        if end <= start:
            raise InputError(f"Line {line} of {path} ends no later than it starts. {_FORM}")
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        spans.append(LabelledSpan(start, end, spellings.setdefault(plain, label), line))
    return _merged(sorted(spans), path)


def _lines(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    matches = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=0.9)
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None or len(content) > MAX_BYTES:
        raise InputError(f"{path} is not a CSV file of spans, of at most 2 MiB. {_FORM}")
    lines = re.split(r"\r\n?|\n", str(match))
    if sum(map(bool, lines)) > MOST_SPANS or max(map(len, lines), default=0) > LONGEST_LINE:
        raise InputError(
            f"{path} passes the limit of {MOST_SPANS:,} lines, of {LONGEST_LINE:,} characters each."
        )
    return lines


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Return a row for each line. One whose quoted cell runs on is followed by empty ones."""
    rows: list[list[str]] = []
    texts = (line.strip(" ") + "\n" for line in lines)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    while (line := len(rows)) < len(lines):
        try:
            rows.append([" ".join(cell.split()) for cell in next(reader)])
        except csv.Error:
            rows.append([lines[line]])
        rows += [[]] * (reader.line_num - len(rows))
    return rows


def _is_span(row: list[str]) -> bool:
    timed = sum(_seconds(cell) is not None for cell in row)
    return timed >= 2 and sum(map(bool, row)) >= 3 and not _COMMENT.match(row[0])


def _find_columns(
    rows: list[list[str]], first: int
) -> tuple[int, dict[str, int], dict[str, float]]:
    """Return the first row of data, each role's column, and the unit of the two that are times."""
    for line in reversed(range(first)):
        words = [re.findall(r"[a-z0-9]+", cell.lower()) for cell in _split_camel_case(rows[line])]
        named = {
            role: place
            for role, pattern in _HEADINGS.items()
            for place in reversed(range(len(words)))
            if any(re.fullmatch(pattern, word) for word in words[place])
        }
        timed = [role for role in _HEADINGS if role in named and role != "label"]
        times = {role: named[role] for role in timed[:2]}
        rest = [place for place in range(len(rows[first])) if place not in times.values()]
        if "start" in times and len(set(times.values())) == 2:
            label = named["label"] if named.get("label") in rest else _text_at(rows[first], rest)
            below = rows[line + 1] + [""] * len(words)
            if has_units := all(_UNIT.fullmatch(below[place]) for place in times.values()):
                for place in times.values():
                    words[place] += re.findall(r"[a-z]+", below[place].lower())
            units = {role: _UNITS.get(words[place][-1], 1.0) for role, place in times.items()}
            return line + 1 + has_units, {**times, "label": label}, units
    places = list(range(len(rows[first])))
    start, end = [place for place in places if _seconds(rows[first][place]) is not None][:2]
    label = _text_at(rows[first], [place for place in places if place not in (start, end)])
    return first, {"start": start, "end": end, "label": label}, {"start": 1.0, "end": 1.0}


def _split_camel_case(row: list[str]) -> list[str]:
    """Split words such as startTime."""
    return [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell) for cell in row]


def _text_at(row: list[str], places: list[int]) -> int:
    """Return the first of `places` that holds a word, or else the last: labels may be numbers."""
    return next(
        (place for place in places if row[place] and _seconds(row[place]) is None), places[-1]
    )


def _seconds(cell: str, unit: float = 1.0, point: str | None = None) -> float | None:
    """Read 75.5, 75.5 s, 1:15.5, a stamp in any unit down to ns, or a year-first date and time."""
    if re.fullmatch(r"\d+(:\d\d?){1,2}([.,]\d+)?", cell):
        parts = cell.replace(",", ".").split(":")
        seconds = sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
        return seconds if seconds < EPOCH_FROM else None
    if MOMENT.fullmatch(cell) and re.match(r"\d{4}[-/]", cell):
        try:
            return pd.Timestamp(cell).timestamp()
        except ValueError:
            return None
    value = read_number(re.sub(r"(?<=\d) ?(s|sec)$", "", cell), point or ".,"["," in cell])
    if value is None or not math.isfinite(value) or cell.isalpha():
        return None
    value *= unit
    while value > 1000 * EPOCH_FROM:
        value /= 1000
    return value


def _merged(spans: list[LabelledSpan], path: Path) -> list[LabelledSpan]:
    """Join spans of one label that overlap, and refuse those that contradict each other."""
    merged = spans[:1]
    for span in spans[1:]:
        last = merged[-1]
        if span.start < last.end and span.label == last.label:
            merged[-1] = last._replace(end=max(last.end, span.end))
        else:
            merged.append(span)
    for last, span in pairwise(merged):
        if span.start < last.end - 1e-6:
            raise InputError(
                f"Lines {last.line} and {span.line} of {path} overlap, with different labels. "
                "A moment can have only one."
            )
    return merged
