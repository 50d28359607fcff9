"""An installed message type, described so that its messages can be read from their bytes."""

from functools import cache
from importlib import import_module
from typing import Any

from rclpy.serialization import deserialize_message
from rosbags.interfaces import Nodetype
from rosidl_parser import definition as idl

from hsom_ros.streams.gathering.serialized import FILLER, NUMBER_TYPES

_NUMBERS = {"boolean": "bool", "octet": "uint8", "float": "float32", "double": "float64"}


def message_class(type_name: str) -> Any:
    """Return the class, or None if it is not installed."""
    module, _, name = type_name.replace("/", ".").rpartition(".")
    try:
        return getattr(import_module(module), name, None)
    except (ImportError, ValueError):
        return None


class InstalledType:
    """A `MessageDefinition`. A type with a field that has no fixed form raises `KeyError`."""

    is_cdr = True
    most_padding = 2**62  # The middleware has checked the type, and may round the size up.

    def __init__(self, type_name: str) -> None:
        self.type = type_name
        self.fields(type_name)

    def fields(self, type_name: str) -> list[tuple[str, Any]]:
        return _fields(type_name)

    def __call__(self, raw: bytes) -> Any:
        try:
            return deserialize_message(raw, message_class(self.type))
        except RuntimeError as error:
            raise ValueError(f"they do not decode as {self.type}: {error}") from None


@cache
def _fields(type_name: str) -> list[tuple[str, Any]]:
    kind = message_class(type_name)
    pairs = zip(kind.get_fields_and_field_types(), map(_described, kind.SLOT_TYPES), strict=True)
    return list(pairs) or [(FILLER, (Nodetype.BASE, ("uint8", 0)))]


def _described(slot: Any) -> Any:
    if isinstance(slot, idl.Array):
        return Nodetype.ARRAY, (_described(slot.value_type), slot.size)
    if isinstance(slot, idl.AbstractSequence):
        return Nodetype.SEQUENCE, (_described(slot.value_type), 0)
    if isinstance(slot, idl.NamespacedType):
        _fields(name := "/".join(slot.namespaced_name()))
        return Nodetype.NAME, name
    if isinstance(slot, idl.AbstractString):
        return Nodetype.BASE, ("string", 0)
    # Middlewares differ over wide characters and long doubles.
    name = getattr(slot, "typename", "wstring")
    if (name := _NUMBERS.get(name, name)) not in NUMBER_TYPES:
        raise KeyError(name)
    return Nodetype.BASE, (name, 0)
