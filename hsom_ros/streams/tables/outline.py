"""Where a table's numbers begin, what parts them, and what the columns are called."""

import csv
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from hsom_ros.common.errors import InputError
from hsom_ros.streams.limits import LONGEST_LINE, MOST_COLUMNS
from hsom_ros.streams.tables.cells import Kind, array_kind, decimal_mark, kind_of, without

HEAD_BYTES = 4 * LONGEST_LINE + 8  # So that one whole line fits, in any encoding.
HEAD_LINES = 300
# In order of preference, as a comma may be a decimal mark. The last never occurs: one column.
SEPARATORS = ("\t", ";", ",", "|", " ", "\x1f")
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "gb18030", "latin_1"]  # Likeliest first.
TIME_NAME = re.compile(
    r"(^|[\W_])(t|time|timestamp|stamp|date|datetime|elapsed|secs?|seconds|millis|micros)($|[\W_])",
    re.IGNORECASE,
)
WITH_UNIT = re.compile(r"[-+]?[\d.,]+\s*((?![eE][-+\d])[^\d\s.,:/%-][^\s.,:]{0,7})")
VALUES = ("number", "moment")


class Column(NamedTuple):
    place: int
    name: str
    unit: str
    kind: Kind
    point: str  # Its decimal mark.
    suffix: str  # A unit that is typed after each number.
    cells: list[str]  # The first few.


class Outline(NamedTuple):
    encoding: str
    separator: str
    point: str
    first_line: int  # Of the numbers, from 0.
    line_length: int  # The longest so far.
    columns: list[Column]


def read_outline(path: Path) -> Outline:
    encoding, lines = _head(path)
    bare = [re.sub(r"^\s*(#+|%|//)\s*(?![A-Z/0]+[!?/])", "", line) for line in lines]
    if max(line.count(mark) for line in lines for mark in SEPARATORS[:4]) > MOST_COLUMNS:
        raise too_wide(path)
    splits = {separator: [_split(line, separator) for line in bare] for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda s: _rows_with_values(splits[s][-40:], s))
    if separator == "," and _is_one_column_with_decimal_commas(lines):
        separator = SEPARATORS[-1]
    if max(map(len, splits[separator])) > MOST_COLUMNS + 1:
        raise too_wide(path)
    suffixes = _suffixes(splits[separator])
    rows = [[without(suffixes.get(i, ""), c) for i, c in enumerate(r)] for r in splits[separator]]
    kinds = [[kind_of(cell) for cell in row] for row in rows]
    for row, cells_of_row in zip(kinds, rows, strict=True):  # An array of numbers is a value too.
        arrays = [i for i, cell in enumerate(cells_of_row) if cell[-1:] in ("]", ")")]
        for i in arrays:
            row[i] = "number" if array_kind([cells_of_row[i]]) == "numbers" else row[i]
    filled = [row for row in kinds if any(kind in VALUES for kind in row)]
    if not any("number" in row for row in filled):
        raise InputError(
            f"{path} holds no rows of numbers. A bag or a CSV file with one sample a row is needed."
        )
    body = filled[len(filled) // 3 :]
    width = Counter(map(len, body)).most_common(1)[0][0]
    typed = [i for i in range(width) if main_kind([r[i] for r in body if i < len(r)]) in VALUES]
    labels, first = _find_start(rows, kinds, typed)
    width = max([width, *(len(rows[line]) for line in labels)])
    names, units = _names_and_units([_padded(rows[line], width) for line in labels], width)
    cells = list(zip(*(_padded(row, width) for row in rows[first:]), strict=True))
    point = decimal_mark(cell for column in cells for cell in column)
    if point is None:
        point = _guess_point(path, separator, cells)
    columns = []
    for i, name in enumerate(names):
        kind = main_kind([row[i] for row in kinds[first:] if i < len(row)])
        kind = (array_kind(cells[i]) if kind != "empty" else None) or kind
        suffix, mark = suffixes.get(i, ""), decimal_mark(cells[i]) or point
        columns.append(Column(i, name, units[i] or suffix, kind, mark, suffix, list(cells[i])))
    return Outline(encoding, separator, point, first, max(map(len, lines)), columns)


def too_long(path: Path) -> InputError:
    return InputError(
        f"{path} has a line of more than {LONGEST_LINE:,} characters, which is the limit. "
        "A CSV file with one sample a row is needed."
    )


def too_wide(path: Path) -> InputError:
    return InputError(
        f"{path} has more than {MOST_COLUMNS:,} columns, which is the limit. "
        "Each row must be one sample, and each column one signal."
    )


def _head(path: Path) -> tuple[str, list[str]]:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if not head.strip():
        raise InputError(f"{path} is empty.")
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(f"{path} is a workbook or an archive. Save it as CSV, or unpack it.")
    matches = charset_normalizer.from_bytes(head, cp_isolation=ENCODINGS, threshold=0.9)
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise InputError(f"{path} is neither a bag nor a text file such as CSV.")
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    lines = re.split(r"\r\n|\r|\n", head.decode(encoding, "replace"))
    # NumPy breaks a long array into lines, within its cell.
    lines = re.sub(r'"\[[^"\]]*\]"', lambda m: m[0].replace("\n", ""), "\n".join(lines)).split("\n")
    if lines[0].startswith("__time,"):  # An old PlotJuggler does not quote `covariance[0,1]`.
        lines[0] = re.sub(r"(?<=\[\d),(?=\d\])", ";", lines[0])
    if re.match(r"\s*(\{|\[\s*([\[{]|$)|<[?!\w])", lines[0]):
        raise InputError(f"{path} looks like JSON or XML. A bag or a CSV file is needed.")
    if max(map(len, lines)) >= LONGEST_LINE:
        raise too_long(path)
    return encoding, (lines[:-1] if len(head) == HEAD_BYTES else lines)[:HEAD_LINES]


def _split(line: str, separator: str) -> list[str]:
    try:
        text = " ".join(line.split()) if separator == " " else line
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _rows_with_values(rows: list[list[str]], separator: str) -> int:
    least = 1 if separator == SEPARATORS[-1] else 2
    return sum(len(row) >= least and "number" in map(kind_of, row) for row in rows)


def _suffixes(rows: list[list[str]]) -> dict[int, str]:
    """Return, for each column whose numbers are all followed by one unit, that unit."""
    filled = [row for row in rows if any(row)]
    body = filled[len(filled) // 2 :]
    found = {}
    for i in range(max(map(len, body), default=0)):
        matches = [WITH_UNIT.fullmatch(row[i].strip()) for row in body if i < len(row) and row[i]]
        if len(units := {match[1] if match else "" for match in matches}) == 1:
            found[i] = units.pop()
    return found


def _is_one_column_with_decimal_commas(lines: list[str]) -> bool:
    title, *rest = [line.strip() for line in lines if line.strip()] or [""]
    plain = all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in rest)
    return plain and "," not in title and kind_of(title) == "text"


def main_kind(kinds: list[Kind]) -> Kind:
    counts: Counter[Kind] = Counter(kind for kind in kinds if kind != "empty")
    ranked: list[Kind] = ["number", "moment", "text"]
    return max(ranked, key=counts.__getitem__) if counts else "empty"


def _find_start(
    rows: list[list[str]], kinds: list[list[Kind]], typed: list[int]
) -> tuple[list[int], int]:
    """Return the lines of labels just above the numbers, and the line where those begin."""
    labels: list[int] = []
    first, clean_run = None, 0
    for line, row in enumerate(rows):
        texts = [row[i] for i in typed if i < len(row) and kinds[line][i] == "text"]
        values = sum(kinds[line][i] in VALUES for i in typed if i < len(row))
        numbered = len(row) > 1 and row in (
            [*map(str, range(len(row)))],
            ["", *map(str, range(len(row) - 1))],
        )
        named = len(texts) + values == len(typed) and any(map(TIME_NAME.fullmatch, texts))
        if len(texts) > values or named or (numbered and not line and len(row) > 2):
            later = any(kind in VALUES for below in kinds[line + 1 :] for kind in below)
            repeated = any(row == rows[label] for label in labels)
            if (
                later
                and not repeated
                and (first is None or not labels or 2 * len(texts) > len(typed))
            ):
                labels = [*labels, line] if labels and labels[-1] == line - 1 else [line]
                first, clean_run = None, 0
        elif values:
            first = line if first is None else first
            clean_run += not texts and values > len(typed) / 2
            if clean_run == 3:
                break
    # A title or a note above a table with no header fills too few cells to name the columns.
    labels = [line for line in labels if 2 * sum(map(bool, rows[line])) > len(typed)]
    return labels, first or 0


def _names_and_units(labels: list[list[str]], width: int) -> tuple[list[str], list[str]]:
    def naming(row: list[str]) -> tuple[bool, bool, bool]:
        unit_like = sum(bool(re.search(r"^[\[(]|/|°|^(s|ms|m|N|V|A|rad|deg|g|-)$", c)) for c in row)
        timed = any(TIME_NAME.search(cell) and not re.fullmatch("sec.*", cell) for cell in row)
        return timed, 2 * unit_like < width, not any(re.search(r"\d[.,]\d", cell) for cell in row)

    labels = [[" ".join(cell.split()) for cell in row] for row in labels] or [[""] * width]
    best = max(reversed(range(len(labels))), key=lambda i: naming(labels[i]))
    units = labels[best + 1] if best + 1 < len(labels) else [""] * width
    names = [name or f"column {i + 1}" for i, name in enumerate(labels[best])]
    unique: dict[str, None] = {}
    for i, name in enumerate(names):
        while name in unique:
            name += f" ({i + 1})"
        unique[name] = None
    return list(unique), [unit.strip("[]()-") for unit in units]


def _guess_point(path: Path, separator: str, cells: list[tuple[str, ...]]) -> str:
    """Choose the decimal mark when each cell that has a comma is like 1,234."""
    numbers = [[cell for cell in column if kind_of(cell) == "number"] for column in cells]
    with_commas = [column for column in numbers if any("," in cell for cell in column)]
    if not with_commas:
        return "."
    if separator == ";" or all("," in cell for column in with_commas for cell in column):
        return "." if separator == "," else ","
    example = next(cell for cell in with_commas[0] if "," in cell)
    if separator == ",":
        return "."
    raise InputError(
        f"In {path}, the comma of {example} could mark decimals or thousands. "
        "Save the file without thousands marks, or with decimal points."
    )


def _padded(row: list[str], width: int) -> list[str]:
    return (row + [""] * width)[:width]
