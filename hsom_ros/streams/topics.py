"""One topic's messages as samples: a stamp and named numbers."""

import re
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from functools import partial
from typing import Any

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, suggest
from hsom_ros.streams.adapters.any_type import numeric_parts
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.diagnostics import TopicCounts, WarningLog
from hsom_ros.streams.fields import PATH, TABLE, Field, Inspector, Part, Schema, members
from hsom_ros.streams.limits import MOST_FIELDS_EVER, TooLarge
from hsom_ros.streams.meanings import MessageAdapter, default_parts, short_type
from hsom_ros.streams.plan import Gathered, Messages, Plan
from hsom_ros.streams.samples import Samples, merged

MOST_PLANS = 64  # For one type. Each message may be compared with all of them.
FIELDS_A_SCHEMA = 64  # What a schema costs by itself, counted in fields.
# What a message that does not fit its own description raises, such as an image that is too short.
UNREADABLE = (ValueError, IndexError, AttributeError, TypeError, ArithmeticError, OSError)


class TopicReader:
    """Reads the default fields of a topic, or those that `picks` name.

    Args:
        learned: The fields of a saved model. They are read even if they are no longer defaults.
        live: Whether a message past a limit is skipped, as a bad one is, and not refused.
        adapter: One to use in place of the type's own.
    """

    def __init__(
        self,
        topic: str,
        picks: list[str],
        config: SamplerConfig,
        warning_log: WarningLog,
        counts: TopicCounts,
        *,
        learned: Collection[str] = (),
        live: bool = False,
        adapter: MessageAdapter | None = None,
    ) -> None:
        self.topic, self.counts = topic, counts
        self._prefix = "" if topic == TABLE else f"{topic}."
        self._picks, self._adapter = picks, adapter
        self._unmet = [pick for pick in picks if pick]
        self._learned = {
            n.removeprefix(self._prefix) for n in learned if n.startswith(self._prefix)
        }
        self._config, self._warning_log, self._live = config, warning_log, live
        self._plans: dict[Hashable, list[tuple[Plan, Callable[[Any, Array], Gathered]]]] = {}
        self._schemas: dict[tuple[str, tuple[Field, ...]], Schema] = {}
        self._fields_ever = 0

    def read(self, messages: Messages, rows: Array) -> list[Samples]:
        """Return these rows as samples. A pick that cannot exist raises `InputError`."""
        self.counts.messages += len(rows)
        found: list[Samples] = []
        plans = self._plans.setdefault(messages.format, [])
        for plan, gather in plans:
            try:
                gathered = gather(messages, rows)
            except UNREADABLE:
                continue  # The first message that raises this is dealt with below.
            found += self._samples(plan, messages, gathered)
            if not len(rows := gathered.others):
                break
        while len(rows):
            try:
                plan = self._make_plan(messages.type, Inspector(messages.decode(rows[0])))
                gather = messages.gatherer(plan, rows[0])
                gathered = gather(messages, rows)
                if not len(gathered.rows) or gathered.rows[0] != rows[0]:
                    raise ValueError(f"they are not laid out as {messages.type} is")
            except UNREADABLE as error:
                self.skip(error)
                rows = rows[1:]
                continue
            plans.insert(0, (plan, gather))
            del plans[MOST_PLANS:]
            found += self._samples(plan, messages, gathered)
            rows = gathered.others
        return merged(found) if len(found) > 1 else found

    def skip(self, error: Exception) -> None:
        """Count and report a message that cannot be read, unless that must end the reading."""
        if isinstance(error, TooLarge) and not self._live:
            raise InputError(f"{self.topic} cannot be used: {error}.") from None
        if isinstance(error, InputError) and not isinstance(error, TooLarge):
            raise error
        self.counts.unreadable += 1
        self._warning_log.warn(
            f"Skipping messages of {self.topic}: {error}.", f"unreadable {self.topic}"
        )

    def report_unmet_picks(self) -> None:
        """Name the picks that no message so far has held, such as a misspelt joint."""
        for pick in self._unmet if any(self._plans.values()) else ():
            self._warning_log.warn(f"No message of {self.topic} holds a number at {pick!r:.60}.")

    def _samples(self, plan: Plan, messages: Messages, gathered: Gathered) -> list[Samples]:
        rows, others, numbers, arrays = gathered
        if not len(rows):
            return []
        try:
            values, stamps = plan.convert(numbers, arrays)
        except UNREADABLE as error:
            if len(rows) == 1:
                self.skip(error)
                return []
            # One bad message must not take the block with it.
            parts = [slice(i, i + 1) for i in range(len(rows))]
            alone = (
                Gathered(rows[p], others, numbers[p], [a.take(p) for a in arrays]) for p in parts
            )
            return [samples for one in alone for samples in self._samples(plan, messages, one)]
        return [Samples(plan.schema, values, stamps, messages.received[rows], messages.order[rows])]

    def _make_plan(self, type_name: str, message: Inspector) -> Plan:
        """Ask the type's adapter, and apply the picks."""
        adapter = self._adapter or partial(default_parts, type_name)
        try:
            defaults = adapter(message, self._config)
        except TooLarge:
            if "" in self._picks:
                raise
            defaults, message = [], Inspector(message.message)
        if "" not in self._picks:
            message.warnings.clear()
        parts: list[Part] = []
        taken: set[str] = set()

        def add(part: Part, wanted: Collection[str] | None = None) -> None:
            names = [field.name for field in part.fields]
            fresh = [i for i, n in enumerate(names) if n not in taken and n in (wanted or names)]
            taken.update(names[i] for i in fresh)
            parts.extend([part.narrowed(fresh)] if fresh else [])

        for pick in sorted(self._picks, key=lambda pick: not pick):  # Picks outrank defaults.
            for part in self._picked(pick, defaults, message) if pick else defaults:
                self._unmet = [other for other in self._unmet if other != pick]
                add(part)
        for warning in message.warnings:
            self._warning_log.warn(f"{self.topic}: {warning}")
        if absent := self._learned - taken:
            # A number that the model knows by its joint's name is not also given by its place.
            known = {p.paths for p in parts if not p.convert and p.fields[0].name in self._learned}
            for part in _raw_parts(message, absent):
                if part.paths not in known:
                    add(part, absent)
        fields = tuple(self._in_topic(field) for part in parts for field in part.fields)
        return Plan(self._schema(short_type(type_name), fields), parts, message)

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
        speeds = tuple(self._prefix + name for name in field.speeds)
        return field._replace(name=self._prefix + field.name, speeds=speeds)

    def _picked(self, pick: str, defaults: list[Part], message: Inspector) -> list[Part]:
        """Return the default fields under `pick`, or else the numbers at that path."""
        found = []
        for part in defaults:
            # `position` means every joint's, by name; `orientation.x` means that one number.
            is_item = part.convert is None and part.paths[0].startswith(f"{pick}[")
            within = is_item or (pick in ("ranges", "data") and pick == part.paths[0])
            chosen = [i for i, f in enumerate(part.fields) if within or _is_under(f.name, pick)]
            if chosen:
                part = part.narrowed(chosen)
                plain = tuple(field._replace(role="plain") for field in part.fields)
                found.append(part._replace(fields=plain))
        if found:
            return found
        if PATH.fullmatch(pick) and self._reaches(pick, message):
            return list(numeric_parts(message, pick, pick, "plain"))
        if message.texts or message.keys or "[" in pick:
            return []  # Another message may hold that joint, that key, or a longer array.
        known = [field.name for part in defaults for field in part.fields]
        hint = suggest(pick[:200], known[:40] or members(message.message))
        raise InputError(f"{self.topic} has no field {pick!r:.60}. {hint}")

    @staticmethod
    def _reaches(pick: str, message: Inspector) -> bool:
        """Say whether each step of `pick` is a field or an item, and not some other attribute."""
        for step in re.finditer(r"\[(\d+)\]|(\w+)", pick):
            owner = pick[: step.start()].rstrip(".")
            value = message.get(owner)
            if step[2] and step[2] not in message.members(owner):
                return False
            sized = hasattr(value, "__len__") and not isinstance(value, str)
            if step[1] and not (sized and int(step[1]) < message.length(owner)):
                return False
        return True


def _raw_parts(message: Inspector, names: set[str]) -> list[Part]:
    """Return the parts that give any of `names` when the message is taken with no adapter."""
    raw, parts = Inspector(message.message), []
    with suppress(TooLarge):
        every = numeric_parts(raw, "", "", "plain", raw=True)
        parts = [part for part in every if any(field.name in names for field in part.fields)]
    if parts:
        message.lengths |= raw.lengths
        message.texts |= raw.texts
    return parts


def _is_under(name: str, pick: str) -> bool:
    return name == pick or name.startswith((f"{pick}.", f"{pick}["))
