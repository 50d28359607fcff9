"""The fields of ROS's standard types, by which a table's columns are recognised."""

from functools import cache
from typing import Any


@cache
def fields_of(type_name: str) -> dict[str, Any]:
    """Return each field's type, or (type, length) for an array, where 0 is any length.

    A type that is not standard has none.
    """
    from rosbags.interfaces import Nodetype  # A plain table does not wait for these.

    def plain(node: Any, detail: Any) -> Any:
        if node in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            return plain(*detail[0]), detail[1] if node == Nodetype.ARRAY else 0
        return detail.replace("/msg/", "/") if node == Nodetype.NAME else detail[0]

    _, fields = _definitions().get(type_name.replace("/", "/msg/"), ((), ()))
    return {name: plain(*kind) for name, kind in fields}


@cache
def _definitions() -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_JAZZY).fielddefs
