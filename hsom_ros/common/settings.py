"""Settings, each defined once. YAML keys, ROS parameters and flags follow from the definition."""

import dataclasses
import math
import numbers
import types
import typing
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

from hsom_ros.common.errors import InputError, brief, suggest

SettingsT = TypeVar("SettingsT", bound="Settings")

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def setting(
    default: Any,
    description: str,
    *,
    low: float | None = None,
    high: float | None = None,
    unit: str = "",
    choices: Sequence[str] = (),
) -> Any:
    """Define a field of a `Settings` dataclass. `low` and `high` are inclusive."""
    facts = {"description": description, "low": low, "high": high, "unit": unit}
    return dataclasses.field(default=default, metadata={**facts, "choices": tuple(choices)})


class Definition(NamedTuple):
    """All that is known of one setting. `kind` is the type of one value."""

    name: str
    default: Any
    kind: type
    optional: bool
    repeated: bool
    description: str
    low: float | None
    high: float | None
    unit: str
    choices: tuple[str, ...]

    @property
    def nested(self) -> bool:
        return issubclass(self.kind, Settings)

    @property
    def help(self) -> str:
        """The description, with the unit and the default."""
        facts = [self.unit] if self.unit else []
        if self.default not in (None, (), ""):
            facts.append(f"default: {self.default}")
        return f"{self.description} [{'; '.join(facts)}]" if facts else self.description

    def check(self, value: Any) -> Any:
        """Return `value` as this setting's type, or say why it cannot be."""
        if value is None and self.optional:
            return None
        if value is None and not self.nested:
            raise InputError(f"{self.name} has no value. Give it one, or leave it out.")
        if not self.repeated:
            return self._check_one(value, self.name)
        if isinstance(value, str):
            value = [value]
        if not isinstance(value, Sequence):
            raise InputError(f"{self.name} must be a list, not {brief(value)}.")
        return tuple(self._check_one(item, f"{self.name}[{i}]") for i, item in enumerate(value))

    def _check_one(self, value: Any, name: str) -> Any:
        if issubclass(self.kind, Settings):
            try:
                if isinstance(value, self.kind):
                    return value
                base = self.default if isinstance(self.default, self.kind) else None
                return self.kind.from_mapping({} if value is None else value, base)
            except InputError as error:
                raise InputError(f"In {name}: {error}") from None
        if self.kind is bool:
            word = str(value).lower() if isinstance(value, (str, bool)) else None
            if word not in _TRUTH:
                raise InputError(f"{name} must be true or false, not {brief(value)}.")
            return _TRUTH[word]
        if self.kind is str:
            return self._check_text(value, name)
        return self._check_number(value, name)

    def _check_text(self, value: Any, name: str) -> str:
        if not isinstance(value, str):
            raise InputError(f"{name} must be text, not {brief(value)}.")
        if not self.choices:
            return value
        if value.lower() not in self.choices:
            raise InputError(f"{name} cannot be {brief(value)}. {suggest(value, self.choices)}")
        return value.lower()

    def _check_number(self, value: Any, name: str) -> float:
        # Text is let in because config files, flags and launch arguments all give text.
        readable = isinstance(value, (str, numbers.Real)) and not isinstance(value, bool)
        try:
            number = float(value) if readable else math.nan
        except (ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number) or (self.kind is int and not number.is_integer()):
            wanted = "a whole number" if self.kind is int else "a finite number"
            raise InputError(f"{name} must be {wanted}, not {brief(value)}.")
        if self.low is not None and number < self.low:
            raise InputError(f"{name} must be at least {self.low}, not {number:.16g}.")
        if self.high is not None and number > self.high:
            raise InputError(f"{name} must be at most {self.high}, not {number:.16g}.")
        return self.kind(number)


@dataclasses.dataclass(frozen=True)
class Settings:
    """Base of frozen dataclasses whose fields come from `setting`. Checked on creation.

    A field is a bool, int, float, str or another `Settings`, a `tuple[..., ...]` of one of
    those, or any of these `| None`.
    """

    def __post_init__(self) -> None:
        for name, definition in definitions(type(self)).items():
            object.__setattr__(self, name, definition.check(getattr(self, name)))

    @classmethod
    def from_mapping(cls: type[SettingsT], values: Any, base: SettingsT | None = None) -> SettingsT:
        """Build from plain data, on top of `base` or the defaults. A misspelt key is an error."""
        if not isinstance(values, Mapping):
            raise InputError(f"Expected lines of 'setting: value', not {brief(values)}.")
        known = definitions(cls)
        named: dict[str, Any] = {}
        for key, value in values.items():
            name = str(key).lower().replace("-", "_")
            if name not in known:
                raise InputError(f"There is no setting {brief(key)}. {suggest(name, known)}")
            if name in named:
                raise InputError(f"The setting {name!r} is given twice.")
            named[name] = value
        return cls(**named) if base is None else dataclasses.replace(base, **named)

    def overridden(self: SettingsT, changes: Mapping[str, Any]) -> SettingsT:
        """Return a copy with `changes`. A name with dots reaches into a section."""
        values = self.to_mapping()
        for path, value in changes.items():
            *sections, name = path.split(".")
            section = values
            for key in sections:
                section[key] = section.get(key) or {}
                section = section[key]
                if not isinstance(section, dict):
                    raise InputError(f"There is no setting {brief(path)}: {key} is not a section.")
            section[name] = value
        return self.from_mapping(values)

    def to_mapping(self) -> dict[str, Any]:
        """Return plain data that `from_mapping` reads back and JSON can hold."""
        return dataclasses.asdict(self)


def definitions(settings: type) -> dict[str, Definition]:
    """Return the definition of each field of a `Settings` class, in order."""
    return _definitions(settings)


def definition_at(settings: type, path: str) -> Definition:
    """Return the definition of a setting whose name may have dots, to reach into a section."""
    for name in path.split("."):
        definition = definitions(settings)[name]
        settings = definition.kind
    return definition


def dotted_definitions(settings: type) -> dict[str, Definition]:
    """Return every setting that holds a value, with a dot after the name of each section."""
    found: dict[str, Definition] = {}
    for name, item in definitions(settings).items():
        inner = dotted_definitions(item.kind) if item.nested else {}
        found |= {f"{name}.{path}": each for path, each in inner.items()} or {name: item}
    return found


@cache
def _definitions(settings: Any) -> dict[str, Definition]:
    hints = typing.get_type_hints(settings)
    found = {}
    for field in dataclasses.fields(settings):
        kind = hints[field.name]
        optional = typing.get_origin(kind) in (types.UnionType, typing.Union)
        kind = typing.get_args(kind)[0] if optional else kind
        repeated = typing.get_origin(kind) is tuple
        kind = typing.get_args(kind)[0] if repeated else kind
        found[field.name] = Definition(
            field.name, field.default, kind, optional, repeated, **field.metadata
        )
    return found
