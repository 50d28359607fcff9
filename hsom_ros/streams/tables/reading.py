"""A table's rows as the messages of its topics."""

from typing import Any

import numpy as np
import pandas as pd

from hsom_ros.common.arrays import Array
from hsom_ros.streams.gathering.columns import TableMessages
from hsom_ros.streams.layout import SECOND
from hsom_ros.streams.samples import Ragged
from hsom_ros.streams.tables.clock import Clock
from hsom_ros.streams.tables.exports import JOINT, Export
from hsom_ros.streams.tables.table import Table

WHOLE_NUMBERS = ("sec", "secs", "nanosec", "nsec", "nsecs")


def as_messages(table: Table, export: Export, frame: pd.DataFrame, times: Array) -> TableMessages:
    cells = {path: table.cells(frame, column) for path, column in export.columns.items()}
    cells |= dict.fromkeys(export.absent, np.full(len(frame), np.nan))
    for path, column in export.columns.items():
        is_stamp = path == "timestamp" and export.type.startswith("px4_msgs/")
        if column.kind != "number":
            continue
        if is_stamp or ("stamp" in path and path.endswith(WHOLE_NUMBERS)):
            cells[path] = np.nan_to_num(cells[path]).clip(0, 2**62).astype(np.int64)
        elif path == "header.stamp":
            # rostopic gives it in ns, and PlotJuggler in seconds.
            unit = "ns" if column.name.startswith("field.") or (cells[path] > 2**32).any() else "s"
            stamps = np.maximum(table.times(frame, Clock([column], unit)), 0)
            cells[f"{path}.sec"], cells[f"{path}.nanosec"] = np.divmod(stamps, SECOND)
            del cells[path]
    if export.by_joint:
        cells = {p: c for p, c in cells.items() if not JOINT.fullmatch(p)} | _joint_arrays(cells)
    return TableMessages(export.type, export.topic, cells, times, np.arange(len(frame)))


def filled_rows(export: Export, frame: pd.DataFrame) -> Array:
    """Return the rows that hold a message of this topic, in a table of several."""
    places = [column.place for column in export.columns.values()]
    return np.flatnonzero(frame[places].notna().to_numpy().any(axis=1))


def _joint_arrays(cells: dict[str, Array]) -> dict[str, object]:
    """Return a JointState's arrays, each of the joints that have a value in that row."""
    found = {path: name for path in cells if (name := JOINT.fullmatch(path))}
    joints = list(dict.fromkeys(name[1] for name in found.values()))
    nothing = np.full(len(cells[next(iter(found))]), np.nan)
    values = {
        quantity: np.column_stack([cells.get(f"{joint}/{quantity}", nothing) for joint in joints])
        for quantity in {name[2] for name in found.values()}
    }
    present: Any = np.isfinite([*values.values()]).any(axis=0)
    names = pd.Series([[*np.compress(row, joints).tolist()] for row in present], dtype=object)
    arrays = {q: Ragged.of_rows(v[present], present.sum(axis=1)) for q, v in values.items()}
    return {"name": names.to_numpy(), **arrays}
