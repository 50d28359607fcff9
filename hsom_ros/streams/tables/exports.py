"""Recognises columns that are the fields of messages, so that they mean what they do in a bag."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.streams.adapters import px4
from hsom_ros.streams.adapters.ranges import SCAN_PATHS
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import PATH, TABLE, UNKNOWN_TYPE, Inspector
from hsom_ros.streams.gathering.columns import message_of
from hsom_ros.streams.meanings import SENSORS, is_sensor_type
from hsom_ros.streams.tables.cells import items_of
from hsom_ros.streams.tables.outline import Column
from hsom_ros.streams.tables.standard_types import fields_of
from hsom_ros.streams.topic_specs import topic_name
from hsom_ros.streams.topics import UNREADABLE

# ulog2csv writes LOG_TOPIC_INSTANCE.csv. These topics' names are PX4's alone.
PX4_FILE = re.compile(
    r".+?_((vehicle_(a|l|g|r|t|imu|mag|odom)|sensor_(combined|accel|gyro|mag|baro|gps)|actuator_"
    r"|estimator_|battery_status|esc_status|airspeed)\w*?)_\d+"
)
RECEIVED = re.compile(r"_*time", re.IGNORECASE)
# Any other column of text is a remark that was added to the export.
TEXT_FIELD = re.compile(r"[./[]|(^|_)(names?(_\d+)?|encoding)$")
# PlotJuggler spells a JointState by its joints' names.
JOINT = re.compile(r"(.+)/(position|velocity|effort)")


class Export(NamedTuple):
    """The columns of one topic."""

    topic: str
    type: str
    columns: dict[str, Column]  # By path. If `by_joint`, some are by "JOINT/QUANTITY".
    absent: tuple[str, ...] = ()  # Paths that the adapter reads and can do without.
    by_joint: bool = False


def px4_topic(path: Path, columns: list[Column]) -> str | None:
    """Return the PX4 topic that ulog2csv made this table of, or "" if its name is not known.

    Return None for any other table.
    """
    names = [column.name for column in columns]
    if names[0] != "timestamp":
        return None
    if named := PX4_FILE.fullmatch(path.stem):
        return named[1]
    if {"gyro_rad[0]", "accelerometer_m_s2[0]"} <= {*names}:
        return "sensor_combined"
    return "" if "timestamp_sample" in names else None


def find_exports(
    path: Path, columns: list[Column], others: list[Column], types: Mapping[str, str]
) -> list[Export]:
    """Return the topics in a table, if it has any. `others` are its time and its labels.

    `types` are those of a saved model's topics, which tell what a table does not.
    """
    found = _exports_as_named(path, columns, others, types)
    if not any(is_sensor_type(export.type) for export in found):
        # A spreadsheet's user may have retyped the header, but no standard field has a capital.
        folded = [
            [c._replace(name=re.sub(r"(?<!^column) ", "_", c.name.lower())) for c in each]
            for each in (columns, others)
        ]
        retyped = _exports_as_named(path, folded[0], folded[1], types)
        found = retyped if any(is_sensor_type(export.type) for export in retyped) else found
    return found


def _exports_as_named(
    path: Path, columns: list[Column], others: list[Column], types: Mapping[str, str]
) -> list[Export]:
    uorb_name = px4_topic(path, columns)
    usable = [
        c for c in columns if c.kind not in ("other", "moment") and not RECEIVED.fullmatch(c.name)
    ]
    usable = [c for c in usable if c not in others or "stamp" in c.name]
    usable = [c for c in usable if c.kind != "text" or TEXT_FIELD.search(c.name)]
    unnamed = [column for column in usable if column.name == f"column {column.place + 1}"]
    if any(column.kind == "number" and column.place for column in unnamed):
        return []
    usable = [column for column in usable if column not in unnamed]
    if usable and all(column.name.startswith("/") for column in usable):
        return _plotjuggler_topics(usable, types)
    is_rostopic = all(re.match(r"field\b", column.name) for column in usable)
    by_path = _by_path({re.sub(r"^field\.|^\.", "", c.name): c for c in usable}, is_rostopic)
    if not by_path:
        return []
    if uorb_name is not None:
        export: Export | None = Export(TABLE, px4.type_of(uorb_name), by_path)
    else:
        is_certain = is_rostopic or any(name.startswith("header.stamp") for name in by_path)
        may_be = is_certain or any("." in name for name in by_path)
        export = _typed(TABLE, by_path, [*types.values()]) if may_be else None
        if is_certain and not export:
            _refuse_partial_scan(path, by_path)
        export = export or (Export(TABLE, UNKNOWN_TYPE, by_path) if is_certain else None)
    if not export:
        return []
    if export.type == UNKNOWN_TYPE:
        types = {topic: kind for topic, kind in types.items() if not is_sensor_type(kind)}
    alike = [topic for topic, kind in types.items() if export.type in (kind, UNKNOWN_TYPE)]
    return [export._replace(topic=alike[0], type=types[alike[0]]) if len(alike) == 1 else export]


def _refuse_partial_scan(path: Path, columns: dict[str, Column]) -> None:
    """Without its limits, a beam that found nothing cannot be told from a reading."""
    top_level = {re.split(r"[.\[]", name)[0] for name in columns}
    if "ranges" in top_level and top_level <= fields_of("sensor_msgs/LaserScan").keys():
        absent = [name for name in SCAN_PATHS if name not in top_level]
        raise InputError(
            f"{path} holds a LaserScan without its {listed(absent)}. "
            "Export the whole message, or name columns with --topic to take them as plain numbers."
        )


def _by_path(columns: dict[str, Column], bare_indices: bool = False) -> dict[str, Column]:
    """Spell each name as a field's path. Return nothing if they do not make up one message."""
    # `position_0` is bagpy's item, `position0` rostopic's, and `position.0` PlotJuggler's.
    mark = r"(?<=[^\d.\[])[._]?" if bare_indices else r"[._]"
    index = re.compile(rf"{mark}(\d+)(?=$|\.)")
    names = {name.replace("/", ".").replace(".[", "["): column for name, column in columns.items()}
    arrays = {name[: m.start()] for name in names for m in index.finditer(name) if m[1] == "0"}
    found = {}
    for name, column in names.items():
        path = index.sub(
            lambda m: f"[{int(m[1])}]" if m.string[: m.start()] in arrays else m[0], name
        )
        found[re.sub(r"\[0[;,]0\]$", "[0]", path)] = column
    found = {path: column for path, column in found.items() if not _is_extra(path, found)}
    with suppress(ValueError):
        if all(map(PATH.fullmatch, found)) and message_of(dict.fromkeys(found, 0.0)):
            return found
    return {}


def _is_extra(path: str, paths: Mapping[str, Any]) -> bool:
    """PlotJuggler adds Euler angles to a quaternion, and names a covariance by row and column."""
    angle = re.fullmatch(r"(.*\.)(roll|pitch|yaw)(_deg)?", path)
    return bool((angle and f"{angle[1]}w" in paths) or re.search(r"\[\d+[;,]\d+\]$", path))


def _example(column: Column) -> Any:
    if column.kind in ("numbers", "texts"):
        items = next(filter(None, map(items_of, column.cells)), [])
        return items if column.kind == "texts" else [np.nan] * len(items)
    return column.cells[0] if column.kind == "text" else np.nan


def _typed(topic: str, columns: dict[str, Column], likely: list[str]) -> Export | None:
    """Return the columns as the sensor type that has all of them, and whose adapter uses most."""
    top_level = {re.split(r"[.\[]", path)[0] for path in columns}
    if top_level <= {"data", "layout"}:
        kind = "std_msgs/Float64" if "data" in columns else "std_msgs/Float64MultiArray"
        return Export(topic, next((k for k in likely if k.startswith("std_msgs/")), kind), columns)
    example = message_of({path: _example(column) for path, column in columns.items()})
    best, most = None, 0
    for kind in [*filter(SENSORS.__contains__, likely), *SENSORS]:
        if kind.startswith("px4_msgs/") or not top_level <= {*(fields_of(kind) or top_level)}:
            continue
        with suppress(*UNREADABLE):
            message = Inspector(example)
            paths = [
                path for part in SENSORS[kind](message, SamplerConfig()) for path in part.paths
            ]
            absent = tuple(path for path in paths if not message.has(path))
            is_known = fields_of(kind) or len(paths) > 1
            if is_known and len(paths) > most and all("covariance" in path for path in absent):
                best, most = Export(topic, kind, columns, absent), len(paths)
    return best


def _plotjuggler_topics(columns: list[Column], types: Mapping[str, str]) -> list[Export]:
    """Nothing in a name such as /imu/data/orientation/x says where its topic ends."""
    left, exports = {column.name: column for column in columns}, []
    stamped = {name.rpartition("/header/stamp")[0] for name in left} - {""}
    prefixes = {name[: slash.start()] for name in left for slash in re.finditer(r"(?<=.)/", name)}
    trials = [(prefix, True) for prefix in sorted(stamped | types.keys(), key=len, reverse=True)]
    trials += [(prefix, False) for prefix in sorted(prefixes, key=len)]
    trials += [(prefix, True) for prefix in sorted(prefixes, key=lambda p: (-p.count("/"), p))]
    for prefix, is_topic in trials:
        own = {
            name[len(prefix) + 1 :]: c for name, c in left.items() if name.startswith(f"{prefix}/")
        }
        topic = topic_name(prefix)
        if export := own and _plotjuggler_topic(topic, own, types.get(topic), is_topic):
            exports.append(export)
            left = {name: c for name, c in left.items() if not name.startswith(f"{prefix}/")}
    # Names with no topic before them are a plain table's.
    return [] if left else sorted(exports, key=lambda export: export.topic)


def _plotjuggler_topic(
    topic: str, columns: dict[str, Column], learned: str | None, is_topic: bool
) -> Export | None:
    header = {name: column for name, column in columns.items() if name.startswith("header/")}
    rest = {name: column for name, column in columns.items() if name not in header}
    if header and rest and all(map(JOINT.fullmatch, rest)):
        return Export(topic, "sensor_msgs/JointState", _by_path(header) | rest, by_joint=True)
    if not (by_path := _by_path(columns)):
        return None
    typed = _typed(topic, by_path, [learned or ""])
    return typed or (Export(topic, learned or UNKNOWN_TYPE, by_path) if is_topic else None)
