"""Serialised messages into objects, by the best definition of their type that can be found."""

import os
import re
import struct
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_typestore
from rosbags.typesys.store import Typestore

from hsom_ros.streams.bags.definitions import UnusableType, parse, store_for
from hsom_ros.streams.bags.storage import Connection
from hsom_ros.streams.gathering.serialized import fits

# Bags hold no definitions up to Humble. Each of these differs from the rest in some common type.
ROS2_STORES = (Stores.ROS2_HUMBLE, Stores.ROS2_KILTED, Stores.ROS2_FOXY, Stores.ROS2_DASHING)
BAD_DEFINITION = (
    *(TypesysError, LookupError, ValueError, TypeError, ArithmeticError),
    *(SyntaxError, AssertionError, RecursionError),
)
BAD_MESSAGE = (SerdeError, struct.error, AssertionError, IndexError, TypeError, OverflowError)
SMALL_MESSAGE = 2**16  # Bytes. The parts of a larger one are counted before objects are made.

standard_types = cache(get_typestore)


class Undecodable(ValueError):
    """The bytes fit no known definition of their type."""


class Decoder:
    """Decodes one type by the bag's own definition, a .msg file, or a standard of any age."""

    def __init__(self, connection: Connection, msg_folders: Sequence[Path]) -> None:
        self.type = connection.type
        self.is_cdr = connection.encoding == "cdr"
        self.most_padding = 3 if self.is_cdr else 0
        self._connection = connection
        self._folders = msg_folders
        self._untried = self._candidates()
        self._stores: list[Typestore] = []
        self._fault = (
            "the bag does not define its type; name the .msg files' folder with --msg-path"
        )

    def fields(self, type_name: str) -> Sequence[tuple[str, Any]]:
        """Return a type's fields, by the definitions that decoded the latest message."""
        return self._store.get_msgdef(type_name).fields

    def obstacle(self) -> str | None:
        """Return why this type cannot be decoded, if so."""
        if self._connection.encoding not in ("cdr", "ros1"):
            return (
                f"its messages are {self._connection.encoding or 'unknown'} data, which is not read"
            )
        if not self._stores and not self._try_another():
            return self._fault
        return None

    def __call__(self, raw: bytes) -> Any:
        tried, fault = 0, "there is no definition"
        while tried < len(self._stores) or self._try_another():
            store = self._store = self._stores[tried]
            try:
                if len(raw) > SMALL_MESSAGE and not fits(self, raw):
                    raise SerdeError
                decode = store.deserialize_cdr if self.is_cdr else store.deserialize_ros1
                message = decode(raw, self.type)
            except BAD_MESSAGE:
                tried, fault = tried + 1, "they are damaged, or of another version"
                continue
            if tried:
                self._stores.insert(0, self._stores.pop(tried))
            return message
        raise Undecodable(f"they do not decode as {self.type}: {fault}")

    def _try_another(self) -> bool:
        store = next(self._untried, None)
        self._stores += [store] if store else []
        return store is not None

    def _candidates(self) -> Iterator[Typestore]:
        stores = ROS2_STORES if self.is_cdr else (Stores.ROS1_NOETIC,)
        if self._connection.definition.strip():
            yield from self._completed(self._connection.definition, stores[0])
        if file := self._msg_file(self.type):
            yield from self._completed(file.read_text(errors="replace"), stores[0])
        for name in stores:
            if self.type in standard_types(name).fielddefs:
                yield from self._completed(None, name)

    def _completed(self, definition: str | None, standard: Stores) -> Iterator[Typestore]:
        """Yield the types of a definition with all that they need, if it can all be found."""
        types: dict[str, Any] = {}

        def find(name: str) -> Any:
            if definition and name not in types and (file := self._msg_file(name)):
                types.update(parse(file.read_text(errors="replace"), name))
            return types.get(name) or _standard_definition(name, standard)

        try:
            types.update(parse(definition, self.type) if definition is not None else {})
            store = store_for(self.type, find, self.is_cdr)
        except UnusableType as error:
            self._fault = str(error)
        except BAD_DEFINITION:
            pass
        else:
            yield store

    def _msg_file(self, type_name: str) -> Path | None:
        if not re.fullmatch(r"\w{1,200}/msg/\w{1,200}", type_name, re.ASCII):
            return None
        package, _, name = type_name.split("/")
        for folder in self._folders:
            files = sorted(folder.rglob(f"{name}.msg"))
            ours = [file for file in files if package in file.resolve().parts]
            if ours or (files and type_name not in standard_types(ROS2_STORES[0]).fielddefs):
                return (ours or files)[0]
        prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
        installed = (Path(prefix, "share", f"{type_name}.msg") for prefix in prefixes)
        return next((file for file in installed if self.is_cdr and file.is_file()), None)


def _standard_definition(name: str, standard: Stores) -> Any:
    store = Stores.EMPTY if name.startswith("builtin_interfaces/") else standard
    return standard_types(store).fielddefs[name]
