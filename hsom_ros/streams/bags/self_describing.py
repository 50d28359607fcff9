"""MCAP channels of JSON or protobuf, as objects like ROS's messages."""

import json
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from mcap.records import Schema

from hsom_ros.common.errors import InputError, import_extra
from hsom_ros.streams.bags.storage import Connection
from hsom_ros.streams.limits import LARGEST_DEFINITION, LARGEST_OBJECT, MIB, TooLarge

ENCODINGS = ("json", "protobuf")


class ObjectDecoder:
    def __init__(self, connection: Connection) -> None:
        self.type = connection.type
        self._decode: Callable[[bytes], Any] = _from_json
        self._obstacle = None
        if connection.encoding == "protobuf":
            try:
                self._decode = _protobuf_decoder(connection)
            except InputError as error:
                self._obstacle = str(error).removesuffix(".")

    def obstacle(self) -> str | None:
        """Return why this type cannot be decoded, if so."""
        return self._obstacle

    def __call__(self, raw: bytes) -> Any:
        if len(raw) > LARGEST_OBJECT:
            raise TooLarge(f"a message has over {LARGEST_OBJECT // MIB} MiB, which is the limit")
        try:
            return self._decode(raw)
        except RecursionError:
            raise ValueError("they nest too deeply") from None


def _from_json(raw: bytes) -> Any:
    value = _JSON.decode(raw.decode())
    return value if isinstance(value, SimpleNamespace) else SimpleNamespace(data=value)


def _namespace(pairs: Any) -> SimpleNamespace:
    """A key becomes a name that can be part of a field's path."""
    named = ((k if k.isidentifier() else re.sub(r"\W", "_", k) or "_", v) for k, v in pairs)
    return SimpleNamespace(**dict(named))


_JSON = json.JSONDecoder(object_pairs_hook=_namespace)


def _protobuf_decoder(connection: Connection) -> Callable[[bytes], Any]:
    factory = import_extra("mcap_protobuf.decoder", "protobuf", "its messages are protobuf")
    from google.protobuf.message import DecodeError

    if len(connection.descriptors) > LARGEST_DEFINITION:
        raise InputError(f"its definition is over {LARGEST_DEFINITION // MIB} MiB, the limit")
    schema = Schema(id=1, name=connection.type, encoding="protobuf", data=connection.descriptors)
    try:
        parse = factory.DecoderFactory().decoder_for("protobuf", schema)
    except Exception:  # The protobuf library raises many kinds, by its version.
        raise InputError("its protobuf definition is absent or damaged") from None

    def decode(raw: bytes) -> Any:
        try:
            return _from_protobuf(parse(raw))
        except DecodeError:
            raise ValueError(f"they do not decode as {connection.type}") from None

    return decode


def _from_protobuf(value: Any) -> Any:
    if isinstance(value, (int, float, str, bytes)):
        return value
    if hasattr(value, "DESCRIPTOR"):
        # A number that is not sent is zero. An inner message that is not sent is absent.
        sent = {field.name for field, _ in value.ListFields()}
        names = (f.name for f in value.DESCRIPTOR.fields if f.name in sent or not f.message_type)
        return SimpleNamespace(**{name: _from_protobuf(getattr(value, name)) for name in names})
    if hasattr(value, "items"):
        return _namespace((str(key), _from_protobuf(value[key])) for key in sorted(value))
    return [_from_protobuf(item) for item in value]
