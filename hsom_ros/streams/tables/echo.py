"""Names for the columns of `ros2 topic echo --csv`, which writes no header."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from hsom_ros.common.errors import InputError
from hsom_ros.streams.fields import below
from hsom_ros.streams.layout import SECOND
from hsom_ros.streams.tables.cells import kind_of, read_number
from hsom_ros.streams.tables.outline import Column
from hsom_ros.streams.tables.standard_types import fields_of

# The types that a row can be told to be by its shape and its values. Six plain numbers cannot.
TYPES = (
    *("sensor_msgs/Imu", "sensor_msgs/JointState", "sensor_msgs/NavSatFix", "nav_msgs/Odometry"),
    *("geometry_msgs/PoseStamped", "geometry_msgs/PoseWithCovarianceStamped"),
    *("geometry_msgs/TwistWithCovarianceStamped", "sensor_msgs/MagneticField"),
    "sensor_msgs/LaserScan",
)
STAMP = "header.stamp.sec", "header.stamp.nanosec"


def named_as_echoed(columns: list[Column]) -> list[Column]:
    """Name the columns as a message's fields if they are, or else only its stamp if it has one."""
    if len(columns) < 3 or columns[0].name != "column 1" or not _is_stamp(*columns[:2]):
        return columns
    if any(column.cells[0] == "..." for column in columns):
        raise InputError("The arrays are cut short with '...'. Echo the topic with --full-length.")
    # The first row is filled in from later ones, and may end in a spare separator.
    cells = [next(filter(None, map(str.strip, column.cells)), "") for column in columns]
    for row, type_name in product([cells, cells[:-1]] if not cells[-1] else [cells], TYPES):
        for lengths in _possible_lengths(type_name, row):
            layout = list(_flattened(type_name, "", iter(lengths)))
            if len(layout) == len(row) and all(map(_can_be, row, (kind for _, kind in layout))):
                named = {path: c for (path, _), c in zip(layout, columns, strict=False) if path}
                if _is_plausible(named):
                    return [column._replace(name=path) for path, column in named.items()]
    return [c._replace(name=name) for c, name in zip(columns, STAMP, strict=False)] + columns[2:]


def _numbers(*columns: Column) -> np.ndarray:
    """Return the first rows in which all of these columns have numbers, as (columns, rows)."""
    values = np.array([[read_number(cell, c.point) for cell in c.cells] for c in columns], float)
    return values[:, (np.abs(values) < 1e100).all(axis=0)]


def _is_stamp(first: Column, second: Column) -> bool:
    seconds, nanoseconds = values = _numbers(first, second)
    if len(seconds) < 3 or (values % 1).any() or not ((values >= 0) & (values < 2**31)).all():
        return False
    rises = np.diff(seconds * SECOND + nanoseconds) > 0
    is_date, is_fraction = seconds[0] > 10**9, nanoseconds.max() > SECOND / 10
    return bool(nanoseconds.max() < SECOND and rises.mean() > 0.5 and (is_date or is_fraction))


def _possible_lengths(type_name: str, row: list[str]) -> Iterator[tuple[int, ...]]:
    """Yield lengths for the type's arrays, as nothing in a row marks where one ends."""
    if type_name.endswith("JointState"):
        joints = sum(kind_of(cell) == "text" for cell in row[3:])
        filled = sum(map(bool, row[3:]))
        for used in product((1, 0), repeat=3):
            if joints or sum(used):
                yield joints, *((joints or filled // sum(used)) * use for use in used)
    elif type_name.endswith("LaserScan") and len(row) > 12:
        yield from ((len(row) - 11, 0), ((len(row) - 10) // 2,) * 2)
    elif not type_name.endswith("LaserScan"):
        yield ()


def _flattened(kind: Any, path: str, lengths: Iterator[int]) -> Iterator[tuple[str, str]]:
    """Yield each cell's path and the type of its value. An empty array is one empty cell."""
    if isinstance(kind, tuple):
        item, length = kind
        if not (length := length or next(lengths)):
            yield "", "nothing"
        for i in range(length):
            yield from _flattened(item, f"{path}[{i}]", lengths)
    elif "/" in kind:
        for name, inner in fields_of(kind).items():
            yield from _flattened(inner, below(path, name), lengths)
    else:
        yield path, kind


def _can_be(cell: str, kind: str) -> bool:
    if kind in ("nothing", "string"):
        return not cell or (kind == "string" and kind_of(cell) != "number")
    value = read_number(cell, ".") if cell else None
    return value is not None and ("int" not in kind or value.is_integer())


def _is_plausible(named: dict[str, Column]) -> bool:
    """Check that quaternions are units, covariances symmetric, and a scan as wide as it says."""
    for path in named:
        if path.endswith(".w"):
            norms = np.linalg.norm(_numbers(*(named[path[:-1] + axis] for axis in "xyzw")), axis=0)
            may_be_unset = "angular_velocity.x" in named
            if not ((abs(norms - 1) < 0.01) | ((norms == 0) & may_be_unset)).all():
                return False
        if path.endswith("covariance[0]"):
            cells = _numbers(*(c for p, c in named.items() if p.startswith(path[:-2])))
            side = round(len(cells) ** 0.5)
            matrices = cells.reshape(side, side, -1)
            if not np.allclose(matrices, matrices.transpose(1, 0, 2), rtol=0.01, atol=1e-6):
                return False
    if "angle_min" in named:
        first, last, step = _numbers(
            *(named[f"angle_{end}"] for end in ("min", "max", "increment"))
        )
        beams = sum(path.startswith("ranges[") for path in named)
        return bool((abs(last - first - beams * step) <= 2 * abs(step)).all() and step.all())
    return True
