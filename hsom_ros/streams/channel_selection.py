"""Channel selection: which fields become channels and in what form, and at what rate."""

import dataclasses
import math
import re
from collections.abc import Iterable, Sequence
from itertools import filterfalse

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.streams.commands import NO_COMMANDS, choose_commands
from hsom_ros.streams.config import SamplerConfig, holds_any
from hsom_ros.streams.diagnostics import WarningLog
from hsom_ros.streams.fields import Field
from hsom_ros.streams.layout import AVERAGING_RATIO, SECOND, Channel, Layout, Timing
from hsom_ros.streams.limits import MOST_CHANNELS
from hsom_ros.streams.not_signals import (
    COPIED,
    COUNTS,
    EVENTS,
    copied_fields,
    event_topics,
    why_no_signal,
)
from hsom_ros.streams.statistics import FieldStatistics, InputStatistics
from hsom_ros.streams.timing import check_rate, measure_timings

ANGLE_NAME = re.compile(r"yaw|heading|theta|angle|roll|pitch|azimuth|bearing", re.IGNORECASE)

ONE_WAY = 0.8  # Net travel over path length. Above it, a field has hardly turned back.
REACH_ONE_WAY, REACH = 2.0, 10.0  # Metres. A pose that spans more is not on an arm.
FEWEST_STEPS = 10  # A field that crosses its span in fewer has leapt, which is a fault.

# Why a field is left out.
NO_VALUES, GROWS = "they hold no values", "they grow without end"


def choose_layout(
    stats: InputStatistics,
    specs: Sequence[str],
    config: SamplerConfig,
    warning_log: WarningLog,
    asked: bool = True,
) -> Layout:
    """Choose the channels and the clock for a new model. `asked` says that the user gave `specs`.

    Rare events are left out unless they were asked for, and then they are commands.
    """
    found = stats.fields()
    commands = () if config.command == NO_COMMANDS else config.command
    for pattern in (*config.ignore, *config.circular, *commands):
        if not any(holds_any(name, [pattern]) for name in found):
            warning_log.warn(f"No channel's name holds {pattern!r}, so that setting does nothing.")
    rare, marked = event_topics(stats), _marked_commands(stats)
    events = [n for n, (_, _, schemas) in found.items() if schemas and schemas[0].topic in rare]
    unwanted = [] if asked else [name for name in events if not holds_any(name, commands)]
    channels, skipped = _choose_channels(
        stats, filterfalse({*unwanted}.__contains__, found), config
    )
    skipped |= {EVENTS: unwanted} if unwanted else {}
    if not channels:  # Then a count is all there is to learn.
        channels = [Channel(name, "", name) for name in skipped.pop(COUNTS, [])]
    _check_count(channels, specs, bool(found))
    _warn_left_out(skipped, warning_log)

    used = {channel.field for channel in channels}
    timings, pace = measure_timings(stats, used, warning_log)
    rate = config.rate or _own_rate(timings[0])
    check_rate(rate, timings[0])
    channels += _spreads(channels, timings, config.rate)
    commands = choose_commands(channels, {*marked, *events}, config.command)
    # A field with no values so far is not on this list, so that it is noticed if it gets some.
    left_out = tuple(name for name in found if name not in used and found[name].stats.samples)
    return Layout(tuple(specs), config, tuple(channels), timings, rate, pace, left_out, commands)


def extend_layout(layout: Layout, stats: InputStatistics, warning_log: WarningLog) -> Layout:
    """Add channels for the fields that are new to `layout`, after its own and on its clock."""
    found, known = stats.fields(), layout.known_fields
    # A topic that has traded some of its fields for others has been renamed, which is a fault.
    renamed = {t.topic for t in layout.timings if not found.keys() >= {*t.fields}}
    new = [
        name
        for name, (_, _, schemas) in found.items()
        if name not in known and schemas and schemas[0].topic not in renamed
    ]
    added, skipped = _choose_channels(stats, new, layout.config)
    _warn_left_out(skipped, warning_log)
    used = {channel.field for channel in added}
    timings = measure_timings(stats, used, warning_log, layout.pace)[0] if used else ()
    channels = (*layout.channels, *added, *_spreads(added, timings, layout.rate))
    _check_count(channels, layout.specs, True)
    commands = choose_commands(channels, _marked_commands(stats), layout.config.command)
    return dataclasses.replace(
        layout,
        channels=channels,
        timings=layout.timings + timings,
        left_out=(*layout.left_out, *(name for name in new if name not in used)),
        commands=(*layout.commands, *(name for name in commands if name not in layout.names)),
    )


def replace_channels(layout: Layout, candidates: Iterable[tuple[Field, FieldStatistics]]) -> Layout:
    """Retire the channels of fields that turn out to wrap or to grow, and add better ones."""
    added: list[Channel] = []
    for field, field_stats in candidates:
        travels = field_stats.longest_step < field_stats.span / FEWEST_STEPS and _grows(
            field, field_stats, whole=True
        )
        better = _circular(field, field_stats, layout.config) or ([_rate(field)] if travels else [])
        added += [channel for channel in better if channel not in added]
    if not added:
        return layout
    fields = {channel.field for channel in added}
    old = [channel for channel in layout.channels if channel.field in fields]
    spread = {channel.field for channel in old if channel.spread}
    added += [_spread(channel) for channel in added if channel.field in spread]
    kept = (dataclasses.replace(c, form="retired") if c in old else c for c in layout.channels)
    channels = (*kept, *added)
    _check_count(channels, layout.specs, True)
    commanded = {channel.field for channel in old if channel.name in layout.commands}
    unblamed = [*old, *(channel for channel in added if channel.field in commanded)]
    commands = tuple(dict.fromkeys([*layout.commands, *(channel.name for channel in unblamed)]))
    return dataclasses.replace(layout, channels=channels, commands=commands)


def may_wrap(field: Field) -> bool:
    return field.role == "joint" or (
        field.role == "unknown" and bool(ANGLE_NAME.search(field.name))
    )


def _marked_commands(stats: InputStatistics) -> set[str]:
    return {field.name for schema in stats.schemas for field in schema.fields if field.command}


def _choose_channels(
    stats: InputStatistics, names: Iterable[str], config: SamplerConfig
) -> tuple[list[Channel], dict[str, list[str]]]:
    """Return the channels that these fields become, and the fields passed over, by reason."""
    found, copied = stats.fields(), copied_fields(stats)
    stats_by_field = {name: field_stats for name, (_, field_stats, _) in found.items()}
    channels: list[Channel] = []
    skipped: dict[str, list[str]] = {}
    for name in names:
        if not holds_any(name, config.ignore):
            choice = _choose_forms(found[name].field, stats_by_field, stats.whole, config)
            choice = COPIED if name in copied else choice
            if isinstance(choice, str):
                skipped.setdefault(choice, []).append(name)
            else:
                channels += choice
    return channels, skipped


def _warn_left_out(skipped: dict[str, list[str]], warning_log: WarningLog) -> None:
    for reason, names in skipped.items():
        warning_log.warn(f"Left out, as {reason}: {listed(names)}.")


def _spreads(
    channels: Sequence[Channel], timings: Sequence[Timing], rate: float | None
) -> list[Channel]:
    """Return a channel of spread for each one that is averaged over ticks at `rate`."""
    averaged = {
        f
        for t in timings
        if rate and 0 < t.period * AVERAGING_RATIO < SECOND / rate
        for f in t.fields
    }
    return [_spread(channel) for channel in channels if channel.field in averaged]


def _spread(channel: Channel) -> Channel:
    return dataclasses.replace(channel, name=f"{channel.name}.spread", spread=True)


def _check_count(channels: Sequence[Channel], specs: Sequence[str], any_field: bool) -> None:
    if not channels:
        cause = "Every field is empty or ignored" if any_field else "There is no numeric field"
        raise InputError(f"{cause} in {listed(list(specs)) or 'the input'}, so nothing to learn.")
    if len(channels) > MOST_CHANNELS:
        raise InputError(
            f"The input has {len(channels)} channels, and the limit is {MOST_CHANNELS}. "
            "Choose fewer topics, or fields such as /topic.field."
        )


def _choose_forms(
    field: Field, stats_by_field: dict[str, FieldStatistics], whole: bool, config: SamplerConfig
) -> list[Channel] | str:
    """Return the channels that `field` becomes, or the reason for leaving it out."""
    name, field_stats = field.name, stats_by_field[field.name]
    if not field_stats.samples:
        return NO_VALUES
    if circular := _circular(field, field_stats, config):
        return circular
    if _grows(field, field_stats, whole):
        speeds = [
            stats_by_field[s]
            for s in field.speeds
            if s in stats_by_field and stats_by_field[s].samples
        ]
        if any(speed.low or speed.high for speed in speeds) or (speeds and not field_stats.span):
            return GROWS
        return [_rate(field)]
    if field.role == "unknown" and (reason := why_no_signal(field_stats, whole)):
        return reason
    return [Channel(name, field.unit, name, "angle" if may_wrap(field) else "value")]


def _circular(field: Field, field_stats: FieldStatistics, config: SamplerConfig) -> list[Channel]:
    """Return the sine and cosine of a field that wraps, or nothing."""
    name, in_degrees = field.name, _wraps(field_stats, 360.0)
    wraps = (in_degrees or _wraps(field_stats, math.tau)) and may_wrap(field)
    if not wraps and not holds_any(name, config.circular):
        return []
    radians = math.tau / 360 if in_degrees or "deg" in name.lower() else 1.0
    return [Channel(f"{name}.{form}", "", name, form, radians) for form in ("sin", "cos")]


def _rate(field: Field) -> Channel:
    return Channel(f"{field.name}.rate", f"{field.unit}/s", field.name, "rate")


def _wraps(field_stats: FieldStatistics, turn: float) -> bool:
    """Say whether a field spans one `turn`, and has jumped from one end of it to the other."""
    return field_stats.longest_step > 0.9 * turn and 0.95 * turn < field_stats.span < 1.01 * turn


def _grows(field: Field, field_stats: FieldStatistics, whole: bool) -> bool:
    """Say whether a field is a position that grows without bound, as a wheel's angle does."""
    one_way = abs(field_stats.net) > ONE_WAY * field_stats.path
    if field.role == "joint":  # No arm's joint sweeps this far without turning back.
        return one_way and field_stats.span > (math.tau if whole else math.pi)
    if field.role == "place":
        return field_stats.span > (REACH_ONE_WAY if one_way else REACH)
    return field.role == "travel"


def _own_rate(leader: Timing) -> float | None:
    """Return the leader's rate in Hz, to three digits, or None if it is not plausible."""
    rate = SECOND / leader.period if leader.period else math.inf
    return float(f"{rate:.3g}") if 1e-9 <= rate <= 100_000 else None
