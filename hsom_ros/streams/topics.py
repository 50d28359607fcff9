"""One topic's messages, from rclpy or rosbags, as a stamp and named numbers."""

import numbers
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.core.errors import InputError, suggest
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import (
    PATH,
    Field,
    Inspector,
    Part,
    Shape,
    Values,
    attribute,
    compile_fetch,
    compile_match,
    members,
)
from hsom_ros.streams.meanings import default_parts, numeric_parts
from hsom_ros.streams.notices import Notices

MOST_PLANS = 64
# What a message that does not fit its own description raises, such as an image that is too short.
UNREADABLE = (ValueError, IndexError, AttributeError, TypeError, ArithmeticError, OSError)


def topic_name(name: str) -> str:
    """Return a topic's name with one leading slash, which old bags and users leave off."""
    return "/" + name.strip().strip("/")


def parse_specs(specs: Iterable[str]) -> dict[str, list[str]]:
    """Group `/topic` and `/topic.field[2]` by topic. The empty pick stands for the defaults."""
    picks: dict[str, list[str]] = {}
    for spec in specs:
        topic, _, pick = spec.strip().partition(".")
        if not topic.strip("/") or "[" in topic:
            raise InputError(
                f"{spec!r:.60} is not a topic. Write /topic, or /topic.field[2] for one field."
            )
        picks.setdefault(topic_name(topic), []).append(pick)
    return picks


class Plan(NamedTuple):
    """How to read the messages that have one set of array lengths and names."""

    shape: Shape
    parts: list[Part]
    stamp: str | None
    named_by: frozenset[str]
    matches: Callable[[Any], bool]
    fetch: Callable[[Any], tuple[int, Values]]


class TopicReader:
    """Reads the default fields of a topic, or those that `picks` name."""

    def __init__(
        self, topic: str, picks: list[str], config: SamplerConfig, notices: Notices
    ) -> None:
        self.topic = topic
        self._picks = picks
        self._unmet = [pick for pick in picks if pick]
        self._config = config
        self._notices = notices
        self._plans: dict[str, list[Plan]] = {}
        self._shapes: dict[tuple[Field, ...], Shape] = {}

    def plan(self, type_name: str, message: Any) -> Plan:
        """Return the plan that fits `message`. A pick that cannot exist raises `InputError`."""
        plans = self._plans.setdefault(type_name, [])
        for plan in plans:
            if plan.matches(message):
                return plan
        plans.insert(0, self._make_plan(type_name, Inspector(message)))
        del plans[MOST_PLANS:]
        return plans[0]

    def report_unmet_picks(self) -> None:
        """Name the picks that no message so far has held, such as a misspelt joint."""
        for pick in self._unmet if self._plans else ():
            self._notices.say(f"No message of {self.topic} holds a number at {pick!r:.60}.")

    def _make_plan(self, type_name: str, message: Inspector) -> Plan:
        defaults = default_parts(type_name, message, self._config)
        if "" not in self._picks:
            message.remarks.clear()
        parts: list[Part] = []
        taken: set[str] = set()
        for pick in sorted(self._picks, key=lambda pick: not pick):  # Picks outrank defaults.
            for part in self._picked(pick, defaults, message) if pick else defaults:
                self._unmet = [other for other in self._unmet if other != pick]
                fresh = [i for i, field in enumerate(part.fields) if field.name not in taken]
                taken.update(field.name for field in part.fields)
                parts += [_narrowed(part, fresh)] if fresh else []
        for remark in message.remarks:
            self._notices.say(f"{self.topic}: {remark}")

        def source(path: str) -> str:
            value = message.get(path)
            if isinstance(value, bytes) and len(value) == 1:  # rclpy's form of `byte`.
                return f"ord({attribute(path)})"
            is_number = isinstance(value, (numbers.Real, np.bool_)) and not path.endswith("sec")
            return f"float({attribute(path)})" if is_number else attribute(path)

        fields = tuple(self._in_topic(field) for part in parts for field in part.fields)
        stamp = next((s for s in ("header.stamp", "stamp") if message.has(f"{s}.nanosec")), None)
        return Plan(
            self._shapes.setdefault(fields, Shape(self.topic, fields)),
            parts,
            stamp,
            frozenset(message.texts),
            compile_match(message),
            compile_fetch(parts, source, stamp),
        )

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
        hint = suggest(pick, known[:40] or members(message.message))
        raise InputError(f"{self.topic} has no field {pick!r:.60}. {hint}")

    @staticmethod
    def _reaches(pick: str, message: Inspector) -> bool:
        for index in re.finditer(r"\[(\d+)\]", pick):
            array = pick[: index.start()]
            sized = message.has(array) and hasattr(message.get(array), "__len__")
            if not sized or int(index[1]) >= message.length(array):
                return False
        return message.has(pick)


def _is_under(name: str, pick: str) -> bool:
    return name == pick or name.startswith((f"{pick}.", f"{pick}["))


def _narrowed(part: Part, kept: list[int]) -> Part:
    convert = part.convert
    if len(kept) == len(part.fields) or convert is None:
        return part

    def convert_some(*arguments: Any) -> Values:
        values = convert(*arguments)
        return [values[i] for i in kept]

    return Part(part.paths, tuple(part.fields[i] for i in kept), convert_some)
