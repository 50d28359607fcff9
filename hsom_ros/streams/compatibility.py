"""Whether an input is compatible with a saved model, and the layout to read it with."""

import dataclasses
import re
import unicodedata
from collections.abc import Collection
from difflib import get_close_matches

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.diagnostics import WarningLog
from hsom_ros.streams.fields import TABLE, UNKNOWN_TYPE
from hsom_ros.streams.layout import SAME_RATE, SECOND, Layout, Timing
from hsom_ros.streams.remapping import rule_between
from hsom_ros.streams.statistics import InputStatistics
from hsom_ros.streams.timing import check_rate, has_period, measure_timings

# A rate that differs by more than this factor is another robot's. A source that is not periodic,
# such as a joystick, varies more from one day to the next.
_OTHER_RATE, _OTHER_UNEVEN_RATE = 1.5, 4.0
_ENOUGH_TO_TIME = 8  # Messages. With fewer, a measured period is not trusted.
_ADVICE = "Is it from another robot? Give it the input that it learned, or start a new model."


def match_saved_layout(
    saved: Layout, stats: InputStatistics, config: SamplerConfig, warning_log: WarningLog
) -> Layout:
    """Keep a saved model's channels and rate, and take the timing from this input."""
    found = stats.fields()
    wanted = {channel.field for channel in saved.channels}
    present = {name for name in wanted if name in found and found[name].stats.samples}
    if not present:
        raise InputError(
            f"The model's channels ({listed(saved.names, 3)}) are not in this input, which has "
            f"{listed(list(found), 3) or 'none'}. {_advise_remap(min(wanted), found) or _ADVICE}"
        )
    if config.rate and saved.rate and abs(config.rate / saved.rate - 1) > SAME_RATE:
        raise InputError(
            f"The model was learned at {saved.rate:g} Hz, so it cannot run at {config.rate:g} Hz. "
            "Leave the rate out, or start a new model."
        )
    timings, pace = measure_timings(stats, present, warning_log)
    timings = tuple(_keep_learned_period(timing, saved, stats) for timing in timings)
    _check_types(saved, timings)
    _check_channels(saved, stats)
    _check_units(saved, {name: found[name].field.unit for name in present})
    if not config.rate:
        _check_own_rate(saved, timings, stats.whole)
    if absent := [channel.name for channel in saved.channels if channel.field not in present]:
        warning_log.warn(
            f"The model's channels {listed(absent)} have no values, and count as missing."
        )
    awaited = tuple(
        dataclasses.replace(timing, fields=fields, messages=0)
        for timing in saved.timings
        if (fields := tuple(name for name in timing.fields if name not in present))
    )
    timings = _keep_leader(saved, timings + awaited, stats.whole)
    check_rate(saved.rate, timings[0])
    timings = (
        timings[0],
        *(_keep_learned_hold(timing, timings[0], saved) for timing in timings[1:]),
    )
    gaps = saved.gaps or not (saved.timings and _is_slower(saved.timings[0], saved.rate))
    config = dataclasses.replace(saved.config, stale=config.stale, longest_gap=config.longest_gap)
    return dataclasses.replace(saved, config=config, timings=timings, pace=pace, gaps=gaps)


def _keep_leader(saved: Layout, timings: tuple[Timing, ...], whole: bool) -> tuple[Timing, ...]:
    """Let the source that set the model's ticks set them again. Live, it may be yet to come."""
    if not saved.timings:
        return timings
    old = saved.timings[0]
    found = leader = next(timing for timing in timings if old.fields[0] in timing.fields)
    # A live one that has slowed down may recover, so its ticks go on and count as lost samples.
    slowed = not whole and 2 * old.jitter < old.period < found.period / _OTHER_RATE
    if slowed or not found.period or found.messages < _ENOUGH_TO_TIME:
        if whole or not old.period:
            return timings
        leader = dataclasses.replace(old, fields=found.fields, messages=found.messages)
    return (leader, *(timing for timing in timings if timing is not found))


def _check_types(saved: Layout, timings: tuple[Timing, ...]) -> None:
    for timing in timings:
        learned = {old.type for old in saved.timings if old.topic == timing.topic and old.type}
        both = {timing.type, *learned}
        if learned and timing.type not in learned and both.isdisjoint({"", UNKNOWN_TYPE}):
            raise InputError(
                f"The model learned {timing.topic} as {min(learned)}, but here it is "
                f"{timing.type}. {_ADVICE}"
            )


def _check_channels(saved: Layout, stats: InputStatistics) -> None:
    """Refuse another robot's fields. A sensor may be dead or late, but joints keep their names."""
    found = stats.fields()
    wanted = list(dict.fromkeys(channel.field for channel in saved.channels))
    absent, known = [name for name in wanted if name not in found], {*wanted, *saved.left_out}
    topics = {schema.topic for schema in stats.schemas}
    for topic in sorted(topics):
        lost = [name for name in absent if topic == TABLE or name.startswith(f"{topic}.")]
        others = [
            name
            for name, (_, _, schemas) in found.items()
            if name not in known and schemas and schemas[0].topic == topic
        ]
        if lost and (others or topic == TABLE):
            instead = f", and has {listed(others, 3)} instead" if others else ""
            raise InputError(f"This input lacks the model's {listed(lost, 3)}{instead}. {_ADVICE}")
    # A run in which nobody gave a command is still the same robot's.
    judged = {channel.field for channel in saved.channels if channel.name not in saved.commands}
    absent = [name for name in absent if name in judged]
    if stats.whole and 2 * len(absent) > len(judged):
        raise InputError(
            f"This input lacks {len(absent)} of the model's {len(judged)} fields: "
            f"{listed(absent, 3)}. {_advise_remap(absent[0], found.keys() - known) or _ADVICE}"
        )


def _advise_remap(absent: str, others: Collection[str]) -> str:
    """Offer the rule that leads to the same field of another topic, if there is one."""
    topic, _, field = absent.partition(".")
    alike = [name.partition(".")[0] for name in sorted(others) if name.partition(".")[2] == field]
    for nearest in get_close_matches(topic, alike, n=1, cutoff=0):
        return f"If it is from a like robot, give --remap {rule_between(topic, nearest)}."
    return ""


def _saved_timing(timing: Timing, saved: Layout) -> Timing | None:
    return next((old for old in saved.timings if timing.fields[0] in old.fields), None)


def _keep_learned_period(timing: Timing, saved: Layout, stats: InputStatistics) -> Timing:
    """Keep the learned period of a source that loses samples. Repeats would look like jolts."""
    old = _saved_timing(timing, saved)
    if not old or not 2 * old.jitter < old.period < timing.period / (1 + SAME_RATE):
        return timing
    times = stats.times(stats.fields()[timing.fields[0]].schemas)[:, 0 if timing.stamped else 1]
    if not has_period(times, old.period):
        return timing
    return dataclasses.replace(timing, period=old.period, jitter=old.jitter, delay=old.delay)


def _keep_learned_hold(timing: Timing, leader: Timing, saved: Layout) -> Timing:
    """Hold a sample no longer than when the model learned. The steps would look like jolts."""
    old = _saved_timing(timing, saved)
    if old and timing.hold(leader) > _OTHER_RATE * (learned := old.hold(saved.timings[0])):
        return dataclasses.replace(timing, learned_hold=round(learned))
    return timing


def _is_slower(timing: Timing, rate: float | None) -> bool:
    return timing.period * (rate or 0) > (1 + SAME_RATE) * SECOND


def _check_units(saved: Layout, units: dict[str, str]) -> None:
    """Refuse another unit for a field, where both state one. Spelling does not count."""

    def plain(unit: str) -> str:
        return re.sub(r"[\s^*.·]", "", unicodedata.normalize("NFKC", unit).casefold())

    for channel in saved.channels:
        learned = channel.unit.removesuffix("/s") if channel.form == "rate" else channel.unit
        given = units.get(channel.field)
        if learned and given and plain(learned) != plain(given):
            raise InputError(
                f"The model learned {channel.field} in {learned}, but here it is in {given}. "
                "Convert it, or start a new model."
            )


def _check_own_rate(saved: Layout, timings: tuple[Timing, ...], whole: bool) -> None:
    """Refuse a leader at another rate than was learned. Resampling would change its noise."""
    if not saved.rate:
        return
    old = saved.timings[0] if saved.timings else None
    new = next((t for t in timings if not old or {*t.fields} & {*old.fields}), None)
    period = old.period if old else SECOND / saved.rate
    if not new or not new.period or not period or new.messages < _ENOUGH_TO_TIME:
        return
    if new.period > period and not whole:
        return
    even = all(timing.jitter < 3 * timing.period for timing in (new, old or new))
    if max(new.period / period, period / new.period) > (
        _OTHER_RATE if even else _OTHER_UNEVEN_RATE
    ):
        raise InputError(
            f"The model learned {'its table' if new.topic == TABLE else new.topic} at "
            f"{SECOND / period:.3g} Hz, but here it comes at {SECOND / new.period:.3g} Hz. "
            f"Start a new model, or give --rate {saved.rate:g} to resample it."
        )
