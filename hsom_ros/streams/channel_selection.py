"""Channel selection: which fields become channels and in what form, and at what rate."""

import dataclasses
import math
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.diagnostics import WarningLog
from hsom_ros.streams.fields import TABLE, Field
from hsom_ros.streams.layout import AVERAGING_RATIO, SECOND, Channel, Layout, Timing
from hsom_ros.streams.limits import MOST_CHANNELS
from hsom_ros.streams.statistics import FieldStatistics, InputStatistics
from hsom_ros.streams.timing import check_rate, measure_timings

ANGLE_NAME = re.compile(r"yaw|heading|theta|angle|roll|pitch|azimuth|bearing", re.IGNORECASE)
# A word of its own, as in /cmd_vel and jointCommand, or the end of one, as in /lowcmd.
COMMAND_NAME = re.compile(r"((?i:cmds?)|(?<![A-Za-z])(?i:commands?)|Commands?)(?![a-z])")
NO_COMMANDS = ("none",)

ONE_WAY = 0.8  # Net travel over path length. Above it, a field has hardly turned back.
REACH_ONE_WAY, REACH = 2.0, 10.0  # Metres. A pose that spans more is not on an arm.
FEWEST_STEPS = 10  # A field that crosses its span in fewer has leapt, which is a fault.

# Why a field is left out.
NO_VALUES, GROWS, COUNTS = "they hold no values", "they grow without end", "they only count up"


def choose_layout(
    stats: InputStatistics, specs: Sequence[str], config: SamplerConfig, warning_log: WarningLog
) -> Layout:
    """Choose the channels and the clock for a new model."""
    found = stats.fields()
    commands = () if config.command == NO_COMMANDS else config.command
    for pattern in (*config.ignore, *config.circular, *commands):
        if not any(holds_any(name, [pattern]) for name in found):
            warning_log.warn(f"No channel's name holds {pattern!r}, so that setting does nothing.")
    channels, skipped = _choose_channels(stats, found, config)
    if not channels:  # Then a count is all there is to learn.
        channels = [Channel(name, "", name) for name in skipped.pop(COUNTS, [])]
    _check_count(channels, specs, bool(found))
    _warn_left_out(skipped, warning_log)

    used = {channel.field for channel in channels}
    timings, pace = measure_timings(stats, used, warning_log)
    rate = config.rate or _own_rate(timings[0])
    check_rate(rate, timings[0])
    channels += _spreads(channels, timings, config.rate)
    commands = _choose_commands(channels, timings, config.command)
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
    commands = _choose_commands(channels, timings, layout.config.command)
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


def is_command_topic(topic: str, config: SamplerConfig) -> bool:
    """Say whether all that a topic may send will be commands."""
    if config.command:
        return config.command != NO_COMMANDS and holds_any(topic, config.command)
    return bool(COMMAND_NAME.search(topic))


def _choose_channels(
    stats: InputStatistics, names: Iterable[str], config: SamplerConfig
) -> tuple[list[Channel], dict[str, list[str]]]:
    """Return the channels that these fields become, and the fields passed over, by reason."""
    found = stats.fields()
    stats_by_field = {name: field_stats for name, (_, field_stats, _) in found.items()}
    channels: list[Channel] = []
    skipped: dict[str, list[str]] = {}
    for name in names:
        if not holds_any(name, config.ignore):
            choice = _choose_forms(found[name].field, stats_by_field, stats.whole, config)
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


def _choose_commands(
    channels: Sequence[Channel], timings: Sequence[Timing], patterns: tuple[str, ...]
) -> tuple[str, ...]:
    """Return the channels that `patterns` match or, with none, that are named as commands."""
    if patterns == NO_COMMANDS:
        return ()
    if patterns:
        return tuple(channel.name for channel in channels if holds_any(channel.field, patterns))
    fields = {
        field
        for timing in timings
        for field in timing.fields
        if COMMAND_NAME.search(field if timing.topic == TABLE else timing.topic)
    }
    names = tuple(channel.name for channel in channels if channel.field in fields)
    return names if len(names) < len(channels) else ()


def holds_any(name: str, patterns: Sequence[str]) -> bool:
    """Say whether `name` holds any of `patterns`, in either case. Only * is a wildcard."""
    wildcards = (re.sub(r"[?[]", r"[\g<0>]", pattern.lower()) for pattern in patterns)
    return any(fnmatchcase(name.lower(), f"*{wildcard}*") for wildcard in wildcards)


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
    # A counter never falls, and either holds whole numbers or rises at nearly every step.
    always_rises = whole and field_stats.rises >= max(20, 0.99 * (field_stats.samples - 1))
    counts = not field_stats.falls and (
        always_rises or (field_stats.rises > 10 and not field_stats.fractions)
    )
    if field.role == "unknown" and counts:
        return COUNTS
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
