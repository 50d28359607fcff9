"""From a survey of the input to its layout: which channels, on which clock, at what rate."""

import dataclasses
import math
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import TABLE, Field
from hsom_ros.streams.layout import POOLED, SECOND, Channel, Layout, Timing
from hsom_ros.streams.limits import MOST_CHANNELS
from hsom_ros.streams.notices import Notices
from hsom_ros.streams.survey import Behaviour, Survey
from hsom_ros.streams.timing import check_rate, measure_timings

ANGLE_NAME = re.compile(r"yaw|heading|theta|angle|roll|pitch|azimuth|bearing", re.IGNORECASE)
# A word of its own, as in /cmd_vel and jointCommand, or the end of one, as in /lowcmd.
COMMAND_NAME = re.compile(r"((?i:cmds?)|(?<![A-Za-z])(?i:commands?)|Commands?)(?![a-z])")
NO_COMMANDS = ("none",)
NO_VALUES, GROWS, COUNTS = "they hold no values", "they grow without end", "they only count up"


def choose_layout(
    survey: Survey, specs: Sequence[str], config: SamplerConfig, notices: Notices
) -> Layout:
    """Choose the channels and the clock for a new model."""
    found = survey.fields()
    commands = () if config.command == NO_COMMANDS else config.command
    for pattern in (*config.ignore, *config.circular, *commands):
        if not any(_matches(name, [pattern]) for name in found):
            notices.say(f"No channel's name holds {pattern!r}, so that setting does nothing.")
    channels, passed_over = _choose_channels(survey, found, config)
    if not channels:  # Then a count is all there is to learn.
        channels = [Channel(name, "", name) for name in passed_over.pop(COUNTS, [])]
    _check_count(channels, specs, bool(found))
    _tell_left_out(passed_over, notices)

    used = {channel.field for channel in channels}
    timings, pace = measure_timings(survey, used, notices)
    rate = config.rate or _own_rate(timings[0])
    check_rate(rate, timings[0])
    channels += _spreads(channels, timings, config.rate)
    commands = _choose_commands(channels, timings, config.command)
    # A field with no values so far is not on this list, so that it is noticed if it gets some.
    left_out = tuple(name for name in found if name not in used and found[name][1].samples)
    return Layout(tuple(specs), config, tuple(channels), timings, rate, pace, left_out, commands)


def extend_layout(layout: Layout, survey: Survey, notices: Notices) -> Layout:
    """Add channels for the fields that are new to `layout`, after its own and on its clock."""
    found, known = survey.fields(), layout.known_fields
    # A topic that has traded some of its fields for others has been renamed, which is a fault.
    renamed = {t.topic for t in layout.timings if not found.keys() >= {*t.fields}}
    new = [
        name
        for name, (_, _, shapes) in found.items()
        if name not in known and shapes and shapes[0].topic not in renamed
    ]
    added, passed_over = _choose_channels(survey, new, layout.config)
    _tell_left_out(passed_over, notices)
    used = {channel.field for channel in added}
    timings = measure_timings(survey, used, notices, layout.pace)[0] if used else ()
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


def replace_channels(layout: Layout, moves: Iterable[tuple[Field, Behaviour]]) -> Layout:
    """Retire the channels of fields that turn out to wrap or to grow, and add better ones."""
    added: list[Channel] = []
    for field, moved in moves:
        # A leap is a fault, and no travel.
        travels = moved.longest_step < moved.span / 10 and _grows(field, moved, whole=True)
        better = _circular(field, moved, layout.config) or ([_rate(field)] if travels else [])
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
        return config.command != NO_COMMANDS and _matches(topic, config.command)
    return bool(COMMAND_NAME.search(topic))


def _choose_channels(
    survey: Survey, names: Iterable[str], config: SamplerConfig
) -> tuple[list[Channel], dict[str, list[str]]]:
    """Return the channels that these fields become, and the fields passed over, by reason."""
    found = survey.fields()
    behaviours = {name: behaviour for name, (_, behaviour, _) in found.items()}
    channels: list[Channel] = []
    passed_over: dict[str, list[str]] = {}
    for name in names:
        if not _matches(name, config.ignore):
            choice = _choose_forms(found[name][0], behaviours, survey.whole, config)
            if isinstance(choice, str):
                passed_over.setdefault(choice, []).append(name)
            else:
                channels += choice
    return channels, passed_over


def _tell_left_out(passed_over: dict[str, list[str]], notices: Notices) -> None:
    for reason, names in passed_over.items():
        notices.say(f"Left out, as {reason}: {listed(names)}.")


def _spreads(
    channels: Sequence[Channel], timings: Sequence[Timing], rate: float | None
) -> list[Channel]:
    """Return a channel of spread for each one that is averaged over ticks at `rate`."""
    pooled = {
        f for t in timings if rate and 0 < t.period * POOLED < SECOND / rate for f in t.fields
    }
    return [_spread(channel) for channel in channels if channel.field in pooled]


def _spread(channel: Channel) -> Channel:
    return dataclasses.replace(channel, name=f"{channel.name}.spread", spread=True)


def _choose_commands(
    channels: Sequence[Channel], timings: Sequence[Timing], patterns: tuple[str, ...]
) -> tuple[str, ...]:
    if patterns == NO_COMMANDS:
        return ()
    if patterns:
        return tuple(channel.name for channel in channels if _matches(channel.field, patterns))
    fields = {
        field
        for timing in timings
        for field in timing.fields
        if COMMAND_NAME.search(field if timing.topic == TABLE else timing.topic)
    }
    names = tuple(channel.name for channel in channels if channel.field in fields)
    return names if len(names) < len(channels) else ()


def _matches(name: str, patterns: Sequence[str]) -> bool:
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
    field: Field, behaviours: dict[str, Behaviour], whole: bool, config: SamplerConfig
) -> list[Channel] | str:
    """Return the channels that `field` becomes, or the reason for leaving it out."""
    name, moved = field.name, behaviours[field.name]
    if not moved.samples:
        return NO_VALUES
    if circular := _circular(field, moved, config):
        return circular
    if _grows(field, moved, whole):
        speeds = [behaviours[s] for s in field.speeds if s in behaviours and behaviours[s].samples]
        if any(speed.low or speed.high for speed in speeds) or (speeds and not moved.span):
            return GROWS
        return [_rate(field)]
    always_rises = whole and moved.rises >= max(20, 0.99 * (moved.samples - 1))
    counts = not moved.falls and (always_rises or (moved.rises > 10 and not moved.fractions))
    if field.role == "unknown" and counts:
        return COUNTS
    return [Channel(name, field.unit, name, "angle" if may_wrap(field) else "value")]


def _circular(field: Field, moved: Behaviour, config: SamplerConfig) -> list[Channel]:
    """Return the sine and cosine of a field that wraps, or nothing."""
    name, in_degrees = field.name, _wraps(moved, 360.0)
    wraps = (in_degrees or _wraps(moved, math.tau)) and may_wrap(field)
    if not wraps and not _matches(name, config.circular):
        return []
    radians = math.tau / 360 if in_degrees or "deg" in name.lower() else 1.0
    return [Channel(f"{name}.{form}", "", name, form, radians) for form in ("sin", "cos")]


def _rate(field: Field) -> Channel:
    return Channel(f"{field.name}.rate", f"{field.unit}/s", field.name, "rate")


def _wraps(moved: Behaviour, turn: float) -> bool:
    return moved.longest_step > 0.9 * turn and 0.95 * turn < moved.span < 1.01 * turn


def _grows(field: Field, moved: Behaviour, whole: bool) -> bool:
    one_way = abs(moved.net) > 0.8 * moved.path
    if field.role == "joint":  # No arm's joint sweeps this far without turning back.
        return one_way and moved.span > (math.tau if whole else math.pi)
    if field.role == "place":  # Farther than an arm reaches.
        return moved.span > (2.0 if one_way else 10.0)
    return field.role == "travel"


def _own_rate(leader: Timing) -> float | None:
    rate = SECOND / leader.period if leader.period else math.inf
    return float(f"{rate:.3g}") if 1e-9 <= rate <= 100_000 else None
