"""One topic's messages, from rclpy or rosbags, as a stamp and named numbers."""

import re
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, NamedTuple

from hsom_ros.common.errors import InputError, suggest
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.diagnostics import WarningLog
from hsom_ros.streams.fields import (
    PATH,
    Expressions,
    Field,
    Inspector,
    Part,
    Schema,
    Values,
    compile_fetch,
    compile_match,
    members,
)
from hsom_ros.streams.limits import MOST_FIELDS_EVER, TooLarge
from hsom_ros.streams.meanings import default_parts, numeric_parts, short_type

INDEX_AT_END = re.compile(r"\[(\d+)\](?=[/\s]*$)")
MOST_PLANS = 64  # For one type. Each message may be compared with all of them.
FIELDS_A_SCHEMA = 64  # What a schema costs by itself, counted in fields.
# What a message that does not fit its own description raises, such as an image that is too short.
UNREADABLE = (ValueError, IndexError, AttributeError, TypeError, ArithmeticError, OSError)


def topic_name(name: str) -> str:
    """Return a topic's name with one leading slash, which old bags and users leave off.

    An MCAP name may hold a dot or end in an index. Here those pick a field, so they become `_`.
    """
    plain = INDEX_AT_END.sub(r"_\1", name.strip().replace(".", "_"))
    return "/" + "/".join(filter(str.strip, plain.split("/"))).strip()


def parse_specs(specs: Iterable[str]) -> dict[str, list[str]]:
    """Return the paths picked on each topic: "field[2]" of `/topic.field[2]`, "" of `/topic`."""
    picks: dict[str, list[str]] = {}
    for spec in specs:
        topic, _, pick = spec.strip().partition(".")
        if topic_name(topic) == "/" or INDEX_AT_END.search(topic):
            raise InputError(
                f"{spec!r:.60} is not a topic. Write /topic, or /topic.field[2] for one field."
            )
        picks.setdefault(topic_name(topic), []).append(pick)
    return picks


class Plan(NamedTuple):
    """How to read the messages that have one set of array lengths and names."""

    schema: Schema
    parts: list[Part]
    stamp: str | None  # The path of the stamp, if there is one.
    named_by: frozenset[str]  # The paths of the texts that the fields' names come from.
    matches: Callable[[Any], bool]
    fetch: Callable[[Any], tuple[int, Values]]  # Gives a message's stamp and values.


class TopicReader:
    """Reads the default fields of a topic, or those that `picks` name."""

    def __init__(
        self, topic: str, picks: list[str], config: SamplerConfig, warning_log: WarningLog
    ) -> None:
        self.topic = topic
        self._picks = picks
        self._unmet = [pick for pick in picks if pick]
        self._config = config
        self._warning_log = warning_log
        self._plans: dict[str, list[Plan]] = {}
        self._schemas: dict[tuple[str, tuple[Field, ...]], Schema] = {}
        self._fields_ever = 0

    def plan(self, type_name: str, message: Any) -> Plan:
        """Return the plan that fits `message`. A pick that cannot exist raises `InputError`."""
        for plan in self._plans.get(type_name, ()):
            if plan.matches(message):
                return plan
        plans = self._plans.setdefault(type_name, [])
        plans.insert(0, self._make_plan(type_name, Inspector(message)))
        del plans[MOST_PLANS:]
        return plans[0]

    def report_unmet_picks(self) -> None:
        """Name the picks that no message so far has held, such as a misspelt joint."""
        for pick in self._unmet if self._plans else ():
            self._warning_log.warn(f"No message of {self.topic} holds a number at {pick!r:.60}.")

    def _make_plan(self, type_name: str, message: Inspector) -> Plan:
        """Ask the type's adapter, apply the picks, and compile the functions that read them."""
        try:
            defaults = default_parts(type_name, message, self._config)
        except TooLarge:
            if "" in self._picks:
                raise
            defaults, message = [], Inspector(message.message)
        if "" not in self._picks:
            message.warnings.clear()
        parts: list[Part] = []
        taken: set[str] = set()
        for pick in sorted(self._picks, key=lambda pick: not pick):  # Picks outrank defaults.
            for part in self._picked(pick, defaults, message) if pick else defaults:
                self._unmet = [other for other in self._unmet if other != pick]
                fresh = [i for i, field in enumerate(part.fields) if field.name not in taken]
                taken.update(field.name for field in part.fields)
                parts += [_narrowed(part, fresh)] if fresh else []
        for warning in message.warnings:
            self._warning_log.warn(f"{self.topic}: {warning}")

        fields = tuple(self._in_topic(field) for part in parts for field in part.fields)
        stamp = next((path for path in ("header.stamp", "stamp") if _is_stamp(message, path)), None)
        return Plan(
            self._schema(short_type(type_name), fields),
            parts,
            stamp,
            frozenset(message.texts),
            compile_match(message),
            compile_fetch(parts, Expressions(message), stamp),
        )

    def _schema(self, kind: str, fields: tuple[Field, ...]) -> Schema:
        if (kind, fields) not in self._schemas:
            if self._fields_ever + len(fields) > MOST_FIELDS_EVER:
                raise TooLarge(
                    f"its names or lengths keep changing, past the limit of {MOST_FIELDS_EVER:,} "
                    "fields in all; pick some, as in /topic.field[2]"
                )
            self._fields_ever += FIELDS_A_SCHEMA + len(fields)
            self._schemas[kind, fields] = Schema(self.topic, fields, kind)
        return self._schemas[kind, fields]

    def _in_topic(self, field: Field) -> Field:
        speeds = tuple(f"{self.topic}.{name}" for name in field.speeds)
        return field._replace(name=f"{self.topic}.{field.name}", speeds=speeds)

    def _picked(self, pick: str, defaults: list[Part], message: Inspector) -> list[Part]:
        """Return the default fields under `pick`, or else the numbers at that path."""
        found = []
        for part in defaults:
            # `position` means every joint's, by name; `orientation.x` means that one number.
            is_item = part.convert is None and part.paths[0].startswith(f"{pick}[")
            within = is_item or (pick in ("ranges", "data") and pick == part.paths[0])
            chosen = [i for i, f in enumerate(part.fields) if within or _is_under(f.name, pick)]
            if chosen:
                part = _narrowed(part, chosen)
                plain = tuple(field._replace(role="plain") for field in part.fields)
                found.append(part._replace(fields=plain))
        if found:
            return found
        if PATH.fullmatch(pick) and self._reaches(pick, message):
            return list(numeric_parts(message, pick, pick, "plain"))
        if message.texts or "[" in pick:
            return []  # Another message may hold that joint, or a longer array.
        known = [field.name for part in defaults for field in part.fields]
        hint = suggest(pick[:200], known[:40] or members(message.message))
        raise InputError(f"{self.topic} has no field {pick!r:.60}. {hint}")

    @staticmethod
    def _reaches(pick: str, message: Inspector) -> bool:
        """Say whether each step of `pick` is a field or an item, and not some other attribute."""
        for step in re.finditer(r"\[(\d+)\]|(\w+)", pick):
            owner = pick[: step.start()].rstrip(".")
            value = message.get(owner)
            if step[2] and step[2] not in members(value):
                return False
            sized = hasattr(value, "__len__") and not isinstance(value, str)
            if step[1] and not (sized and int(step[1]) < message.length(owner)):
                return False
        return True


def _is_stamp(message: Inspector, path: str) -> bool:
    halves = (f"{path}.sec", f"{path}.nanosec")
    return all(message.has(half) and isinstance(message.get(half), Integral) for half in halves)


def _is_under(name: str, pick: str) -> bool:
    return name == pick or name.startswith((f"{pick}.", f"{pick}["))


def _narrowed(part: Part, kept: list[int]) -> Part:
    """Return `part` with only the fields at the indices `kept`."""
    convert = part.convert
    if len(kept) == len(part.fields) or convert is None:
        return part

    def convert_some(*arguments: Any) -> Values:
        values = convert(*arguments)
        return [values[i] for i in kept]

    return Part(part.paths, tuple(part.fields[i] for i in kept), convert_some)
