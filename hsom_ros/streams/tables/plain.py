"""The columns of a table that is no export of messages: which are signals, and in what form."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from hsom_ros.common.errors import InputError, suggest
from hsom_ros.streams.adapters.any_type import BOOKKEEPING, numeric_parts, orientation
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import Field, Inspector, Part, Role, name_order
from hsom_ros.streams.meanings import MessageAdapter
from hsom_ros.streams.tables.cells import read_number
from hsom_ros.streams.tables.outline import Column

ANNOTATION = re.compile(
    r"id|index|labels?|class|(is.?)?anomaly|change.?point|unnamed: \d+|__index_level_\d+__",
    re.IGNORECASE,
)
# An axis at the end of a name, or of a quaternion's that goes by number, before any unit.
AXIS = re.compile(
    r"(.*?)[ _./]?([xyzw]|(?<=q)[0-3]|(?<=quat)[0-3]|\[[0-3]\])( ?\[\])?", re.IGNORECASE
)


def named_columns(path: Path, columns: list[Column], names: Sequence[str]) -> list[Column]:
    by_name = {column.name.lower(): column for column in columns}
    by_name |= {column.name: column for column in columns}
    found = {}
    for name in names:
        if not (column := by_name.get(name) or by_name.get(name.lower())):
            hint = suggest(name, [column.name for column in columns])
            raise InputError(f"{path} has no column {name!r}. {hint}")
        found[column.place] = column
    return list(found.values())


def signal_columns(
    path: Path, columns: list[Column], learned: Collection[str], left_out: dict[str, str]
) -> list[Column]:
    """Return the columns to use, and enter the others in `left_out`."""
    needed, chosen = {name.lower() for name in learned}, []
    for column in columns:
        last_word = re.split(r"[./]", column.name)[-1]
        if column.name.lower() in needed:
            chosen.append(column)
        elif column.kind not in ("number", "numbers", "empty"):
            left_out[column.name] = "not numbers"
        elif ANNOTATION.fullmatch(column.name) or BOOKKEEPING.fullmatch(last_word):
            left_out[column.name] = "not a signal"
        elif column.kind != "empty" or column.name != f"column {column.place + 1}":
            chosen.append(column)
    if not chosen:
        raise InputError(
            f"{path} has no column of numbers besides its time and labels. "
            "Name the ones to learn with --topic."
        )
    # By name, so that moving a column in a spreadsheet does not change the answers.
    return sorted(chosen, key=lambda column: name_order(column.name))


def path_of(column: Column) -> str:
    return f"c{column.place}"


def adapter(columns: list[Column], learned: Collection[str], asked: bool) -> MessageAdapter:
    """Return the adapter for rows that have these columns, each at its `path_of`."""
    role: Role = "plain" if asked else "unknown"
    exact = {column.name for column in columns} & {*learned}
    spelt = {name.lower(): name for name in learned}
    names = {
        c.place: c.name if c.name in exact else spelt.get(c.name.lower(), c.name) for c in columns
    }
    raw = [column for column in columns if not asked and names[column.place] not in learned]
    quaternions = _quaternions(raw)
    turned = {column.place for four in quaternions.values() for column in four}

    def parts(message: Inspector, config: SamplerConfig) -> list[Part]:
        found: list[Part] = []
        for column in columns:
            path, name = path_of(column), names[column.place]
            if column.kind == "numbers":
                found += numeric_parts(message, path, name, role)
            elif column.place not in turned:
                found.append(Part((path,), (Field(name, column.unit, role),)))
        return found + [orientation([*map(path_of, four)], n) for n, four in quaternions.items()]

    return parts


def _quaternions(columns: list[Column]) -> dict[str, list[Column]]:
    """Return the sets of four columns that are named as a quaternion and have length 1."""
    by_stem: defaultdict[str, dict[str, Column]] = defaultdict(dict)
    for column in columns:
        if column.kind == "number" and (name := AXIS.fullmatch(column.name)):
            axis = name[2].strip("[]").lower()
            if not axis.isdigit() or re.search(r"(^|[\W_])(q|quat|quaternion)$", name[1].lower()):
                by_stem[name[1]]["wxyz"[int(axis)] if axis.isdigit() else axis] = column
    found = {}
    for stem, by_axis in by_stem.items():
        if len(by_axis) == 4:
            four = [by_axis[axis] for axis in "xyzw"]
            values = np.array([[read_number(x, c.point) for x in c.cells] for c in four], float)
            norms = np.hypot.reduce(values)
            if (norms > 0).any() and (abs(norms[norms > 0] - 1) < 0.01).all():
                found[stem or "orientation"] = four
    return found
