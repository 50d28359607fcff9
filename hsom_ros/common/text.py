"""Sentences and tables that show users' names safely. Whoever recorded a bag chose its names."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

# Controls, format marks (bidi among them), lone surrogates, and line and paragraph separators.
_UNSEEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_JOINERS = "\u200c\u200d"  # Ordinary spelling in Persian and in Indic scripts.
# Where the decimal mark is a comma, a spreadsheet also starts a cell after each semicolon.
_FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')
_LONGEST_NAME = 200  # Characters of one name in a sentence.


def printable(text: str) -> str:
    r"""Return `text` for one line of a terminal or a log. An escape character becomes `\x1b`."""
    return text if text.isprintable() else "".join(map(_visible, text))


def printable_lines(lines: Iterable[str]) -> str:
    """Return `lines` as one text, in which only the breaks between them are not spelled out."""
    return "\n".join(map(printable, lines))


def spreadsheet_text(text: str) -> str:
    """Return `text` for a CSV writer, so that a spreadsheet will not take it for a formula."""
    return _FORMULA_START.sub(r"\1'", printable(text))


def listed(names: list[str], most: int = 6) -> str:
    """Join names for a sentence, giving only the number of those past `most`."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(printable(name[:_LONGEST_NAME]) for name in names[:most]) + rest


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return the lines of a table."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write a CSV file. The keys of the first row are the columns. None is an empty cell."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for cells in [list(rows[0]), *(list(row.values()) for row in rows)]:
            writer.writerow(spreadsheet_text(c) if isinstance(c, str) else c for c in cells)


def _visible(letter: str) -> str:
    if unicodedata.category(letter) in _UNSEEN and letter not in _JOINERS:
        return letter.encode("unicode_escape").decode()
    return letter
