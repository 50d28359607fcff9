"""What one cell of a table holds."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

LONGEST_VALUE = 400  # Characters. It is enough for 1e300 written out.
EMPTY_WORDS = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "-nan", "null", "none"}
WORDS = {"true": 1.0, "false": 0.0}
MOMENT = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}([ T,].*)?|\d+:\d\d(:\d\d)?([.,]\d+)?( ?[AP]M)?"
    r"|(\w{3},? )?(\d{1,2}[ -][a-z]{3,9}[ -]|[a-z]{3,9} \d{1,2},? )\d{2,4}([ T,].*)?",
    re.IGNORECASE,
)
GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d\{mark}]\d*)?") for mark in ".,"
}
PLAIN = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")
SPACED = re.compile(r"[-+]?\d{1,3}([ '\u2019]\d{3})+([.,]\d*)?")

# As Python, NumPy and JSON write one.
ARRAY = re.compile(r"\s*(?:array\((?:'\w',? ?)?)?[\[(]([^\[\]()]*)[\])]\)?\s*|array\('\w'\)")
QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")

# The last three are kinds of a column only: arrays of numbers, arrays of texts, and what else
# Parquet may hold.
Kind = Literal["empty", "number", "moment", "text", "numbers", "texts", "other"]


@lru_cache(4096)
def kind_of(cell: str) -> Kind:
    if len(cell.strip()) > LONGEST_VALUE:
        return "text"
    if cell.strip().lower() in EMPTY_WORDS:
        return "empty"
    if read_number(cell, ".") is not None:
        return "number"
    return "moment" if MOMENT.fullmatch(cell.strip()) else "text"


def read_number(cell: str, point: str) -> float | None:
    """Return the cell's value, NaN if it is empty, or None if it is no number.

    `point` is the decimal mark, and decides only what could be read both ways, such as 1,234.
    """
    if point == "." and PLAIN.fullmatch(cell):
        return float(cell)
    text = unicodedata.normalize("NFKC", cell).strip().lower().replace("\u2212", "-")
    if text in EMPTY_WORDS or text in WORDS:
        return WORDS.get(text, math.nan)
    text = re.sub(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", text).removesuffix("%").strip()
    if SPACED.fullmatch(text):
        text = re.sub(r"[ '\u2019]", "", text)
    for mark, other in (".,", ",."):
        if (mark != point or other in text or text.count(mark) > 1) and GROUPED[mark].fullmatch(
            text
        ):
            text = text.replace(mark, "")
    try:
        return None if "_" in text else float(text.replace(",", "."))
    except ValueError:
        return None


def items_of(cell: str) -> list[str] | None:
    """Return the items of an array that is written in one cell, or None if it is not one."""
    if not (array := ARRAY.fullmatch(cell)):
        return None
    inside = array[1] or ""
    if "'" in inside or '"' in inside:
        return ["".join(text) for text in QUOTED.findall(inside)]
    return inside.replace(",", " ").replace(";", " ").split()


def array_kind(cells: Iterable[str]) -> Kind | None:
    """Say what a column's arrays hold, if it is of arrays. One number in brackets is negative."""
    filled = [cell for cell in cells if cell.strip()]
    arrays = [items_of(cell) for cell in filled]
    if not filled or None in arrays or all(kind_of(cell) == "number" for cell in filled):
        return None
    first = [items[0] for items in arrays if items]
    return "texts" if any(read_number(item, ".") is None for item in first) else "numbers"


def without(unit: str, cell: str) -> str:
    """Return the cell without a `unit` that follows its number."""
    return re.sub(rf"(?<=\d)\s*{re.escape(unit)}\s*$", "", cell) if unit else cell


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark, if any of the cells can be read in only one way."""
    for cell in cells:
        marks = re.findall(r"[.,]", cell)
        value = read_number(cell, ".") if marks and cell.count(marks[-1]) == 1 else None
        if value is not None and value == read_number(cell, ","):
            return marks[-1]
    return None
