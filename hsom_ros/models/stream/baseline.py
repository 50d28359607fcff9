"""What normal looks like, and how far each channel is from it now.

The baseline has a predictor and a scaling of its own, apart from those behind `prediction`,
because it must stand still during an alarm while they carry on. Gauges are in raw units.
"""

from typing import NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array, registers
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.config import Spans
from hsom_ros.models.stream.excursions import (
    clear_excursions,
    follow_excursion,
    learn_cycle,
    new_excursions,
)
from hsom_ros.models.stream.forecast import Forecaster, new_forecaster
from hsom_ros.models.stream.level import (
    displacement_of,
    learn_level,
    new_levels,
    note_range,
    push_level,
    reach_of,
    restart_level,
    restore_range,
    set_leeway,
    tolerance_of,
)
from hsom_ros.models.stream.limits import Limits, drop_peaks, end_block, new_limits, novelty_of
from hsom_ros.models.stream.parts import records
from hsom_ros.models.stream.runs import new_runs, push_runs, run_novelty
from hsom_ros.models.stream.scaling import NO_VALUE, bounded, is_wild

CAUSES = ("jolt", "strain", "rhythm", "calm", "shift", "stuck", "missing", "sequence")
JOLT, STRAIN, RHYTHM, CALM, SHIFT, STUCK, MISSING, SEQUENCE = range(len(CAUSES))
RELEASE = 0.7
"""A cause whose novelty has passed 1 holds the alarm until it is back below this."""

# The first causes have a gauge for each channel, and the sequence layer has one. How hard a robot
# is shaken varies far more than its first minute shows; how well it keeps its rhythm does not.
_GAUGES = 4
_DOUBTS = (0.15, 0.15, 0.08, 0.15)
_SEQUENCE_DOUBT = 0.03
# The share of a channel's movement that must become unpredictable before its rhythm is broken.
_RHYTHM_TOLERANCE = 0.05


class Baseline(NamedTuple):
    forecaster: Forecaster
    limits: Limits
    channels: Array
    levels: Array
    excursions: Array
    runs: Array
    novelties: Array  # (channels, causes)
    raised: Array  # (channels, causes): whether it holds the alarm.
    counters: Array
    memory: int
    warm_up: int


def new_baseline(channels: int, spans: Spans, seed: int) -> Baseline:
    """`age` counts healthy ticks. `began` says that a channel was raised on this very tick."""
    doubts = np.array([*_DOUBTS * channels, _SEQUENCE_DOUBT])
    return Baseline(
        forecaster=new_forecaster(channels, spans.memory // 8, spans.memory, 0, seed),
        limits=new_limits(doubts, spans.memory, spans.false_alarm_period),
        channels=records(
            channels,
            age=0,
            tolerance=0.0,
            jolt=0.0,
            strain=0.0,
            trend=0.0,
            movement=0.0,
            calmest=0.0,
            displacement=0.0,
            began=0,
        ),
        levels=new_levels(channels),
        excursions=new_excursions(channels),
        runs=new_runs(channels),
        novelties=np.zeros((channels, SEQUENCE)),
        raised=np.zeros((channels, SEQUENCE), np.uint8),
        counters=registers(age=0, accepting=0, raised=0, starting=0),
        memory=spans.memory,
        warm_up=spans.warm_up,
    )


def accept(baseline: Baseline) -> None:
    """Warm up again, on top of what has been learned."""
    baseline.channels[["age", "displacement", "began"]] = 0
    baseline.limits.gauges[["blocks", "limit"]] = 0
    drop_peaks(baseline.limits)
    clear_excursions(baseline.excursions, np.zeros(len(baseline.channels)), baseline.memory)
    baseline.novelties[:] = baseline.raised[:] = 0
    baseline.counters[["age", "accepting"]] = 0, 1
    # A channel that is gone now may stay so. It is watched again once it comes back.
    baseline.runs["gap"] = 0


def clear_causes(baseline: Baseline) -> None:
    """Put every gauge back to its usual reading. What has been learned stays."""
    channels, gauges = baseline.channels, baseline.limits.gauges
    usual = gauges["usual"][:-1].reshape(-1, _GAUGES)
    channels["jolt"] = np.minimum(channels["jolt"], usual[:, JOLT])
    channels["strain"] = np.minimum(channels["strain"], usual[:, STRAIN])
    known = usual[:, CALM] > 0
    channels["movement"][known] = np.maximum(
        0, 1 / usual[known, CALM] - channels["tolerance"][known]
    )
    channels["trend"] = baseline.levels["recent"] = baseline.levels["usual"]
    # After a seam, no jump gives away a channel that is still out of its range.
    suspects = (channels["displacement"] > 0) | (baseline.excursions["probation"] > 0)
    clear_excursions(baseline.excursions, suspects, baseline.memory)
    channels[["displacement", "began"]] = 0
    baseline.runs[["latest", "repeats", "gap"]] = NO_VALUE, 0, 0
    baseline.novelties[:] = baseline.raised[:] = baseline.counters["raised"] = 0
    baseline.counters["starting"] = 2 * baseline.memory


@kernel(inline=True)
def forget_wild_past(baseline: Baseline, index: int, value: float, unit: float) -> None:
    """Learn a channel afresh if its range comes from a first glitch, or from garbage.

    Such a range would hide every fault. `value` and `unit` are the channel's present ones.
    """
    channel, level = baseline.channels[index], baseline.levels[index]
    infant = channel["age"] < 2 * baseline.memory
    if not infant and not is_wild(level["highest"] - level["lowest"], unit):
        return
    restart_level(level, value)
    channel["trend"] = value
    channel["jolt"] = channel["strain"] = channel["movement"] = 0
    if not infant:  # It needs another warm-up, as a channel that has only now appeared does.
        channel["age"] = channel["calmest"] = channel["displacement"] = 0
        scale = baseline.forecaster.window.scales[index]
        scale["seen"] = scale["moves"] = baseline.forecaster.window.pooled[index] = 0
        baseline.forecaster.window.gaps[index] = baseline.memory
        for gauge in baseline.limits.gauges[_GAUGES * index : _GAUGES * (index + 1)]:
            gauge["blocks"] = gauge["limit"] = gauge["peak"] = gauge["record"] = 0
        for cause in range(SEQUENCE):
            baseline.novelties[index, cause] = baseline.raised[index, cause] = 0


@kernel(inline=True)
def _watch_movement(baseline: Baseline, index: int, value: float, rate: float) -> float:
    """Return the most that an error may count for: no channel is to blame beyond its moves."""
    channel = baseline.channels[index]
    reach = reach_of(baseline.levels[index], channel["tolerance"])
    if channel["age"] == 0:
        channel["trend"] = value
    away = min(abs(value - channel["trend"]), reach) + 1e-9 * channel["tolerance"]
    channel["trend"] += rate * bounded(value - channel["trend"], reach)
    channel["movement"] += rate * (away - channel["movement"])
    return min(reach, 2 * (away + channel["movement"]))


@kernel(inline=True)
def _watch_error(baseline: Baseline, index: int, error: float, rate: float, adapting: bool) -> None:
    channel, gauges = baseline.channels[index], baseline.limits.gauges[_GAUGES * index :]
    tolerance = channel["tolerance"]
    error += 1e-9 * tolerance  # Never denormal.
    channel["jolt"] += 16 * rate * (error - channel["jolt"])
    if gauges[JOLT]["limit"]:  # It saturates, so as to come down soon after even a huge error.
        error = min(error, 2 * (gauges[JOLT]["limit"] + tolerance))
    channel["strain"] += rate * (error - channel["strain"])
    calm = 1 / (channel["movement"] + tolerance)
    rhythm = min(1.0, max(0.0, channel["strain"] - tolerance) * calm)
    values = channel["jolt"], channel["strain"], rhythm, calm
    calmer = max(0.0, 2 * channel["calmest"] - gauges[CALM]["usual"])
    tolerances = tolerance, tolerance, _RHYTHM_TOLERANCE, calmer
    floors = tolerance, tolerance, _RHYTHM_TOLERANCE, 0.0
    # The first third of the warm-up is for the predictor alone.
    calibrating = adapting and 3 * channel["age"] > baseline.warm_up
    for cause in range(_GAUGES):
        gauge = gauges[cause]
        baseline.novelties[index, cause] = novelty_of(gauge, values[cause], tolerances[cause])
        if calibrating:
            gauge["peak"] = max(gauge["peak"], values[cause], floors[cause] / 4)
    if baseline.runs[index]["most_repeats"] > baseline.memory // 2:  # It has been seen at rest.
        baseline.novelties[index, CALM] = 0


@kernel(inline=True)
def _judge(baseline: Baseline, index: int, value: float) -> float:
    """Raise and release the channel's causes. Return its novelty."""
    channel, novelties = baseline.channels[index], baseline.novelties[index]
    novelty = 0.0
    for cause in range(SEQUENCE):
        novelty = max(novelty, novelties[cause])
    channel["began"] = 0
    excursion = baseline.excursions[index]
    if novelty < RELEASE and not baseline.counters[0]["raised"] and not excursion["probation"]:
        return novelty
    raised = baseline.raised[index]
    was_raised = channel["displacement"] > 0
    for cause in range(SEQUENCE):
        was_raised |= raised[cause] > 0
        raised[cause] = novelties[cause] >= (RELEASE if raised[cause] else 1.0)
    channel["began"] = novelty >= 1 and not was_raised
    if channel["began"] and excursion["cycle"]:
        restore_range(baseline.levels[index])
    if (novelty >= 1 or channel["displacement"] or excursion["probation"]) and value == value:
        displacement = displacement_of(baseline.levels[index], value, channel["tolerance"])
        swinging_out = channel["displacement"] > 0 and excursion["cycle"] > 0
        outside = displacement >= (RELEASE if swinging_out else 1.0)
        held = follow_excursion(excursion, outside, novelty >= 1, baseline.memory)
        channel["displacement"] = max(1.0, displacement) if held else 0.0
    return max(novelty, channel["displacement"])


@kernel(inline=True)
def lesson_due(baseline: Baseline) -> bool:
    """Once warm, the predictor learns from one tick in four."""
    age = baseline.counters[0]["age"]
    # Golden-ratio steps keep time with no rhythm.
    return age < baseline.warm_up or (age & 0xFFFFFFF) * 2654435769 % 2**32 < 2**30


@kernel(inline=True)
def watch_channels(baseline: Baseline, row: Array, adapting: bool, healthy: bool) -> float:
    """Measure every channel, once the predictor has taken `row`. Return the highest novelty."""
    counters, forecaster, memory = baseline.counters[0], baseline.forecaster, baseline.memory
    highest, rate = 0.0, 1 / (2 * memory)
    for index in range(row.size):
        channel, runs, value = baseline.channels[index], baseline.runs[index], row[index]
        novelties, error = baseline.novelties[index], abs(forecaster.scratch_errors[index])
        warm = channel["age"] >= baseline.warm_up
        push_runs(runs, value, healthy, channel["age"], baseline.warm_up)
        if not warm and runs["gap"] > 0.75 * baseline.warm_up:
            channel["age"] = runs["gap"] = 0  # Absent for most of the warm-up: as if never seen.
        novelties[MISSING] = run_novelty(runs["gap"], runs["longest_gap"], memory)
        novelties[STUCK] = run_novelty(runs["repeats"], runs["most_repeats"], memory)
        if value == value:
            tolerance = channel["tolerance"] = tolerance_of(baseline.levels, index, value)
            level = baseline.levels[index]
            # A robot that starts up may take a moment to reach its usual level.
            settling = counters["starting"] > 0 and level["lowest"] <= value <= level["highest"]
            novelties[SHIFT] = push_level(level, value, tolerance, 3 * rate * (not settling), warm)
            most = _watch_movement(baseline, index, value, rate)
            if error == error:
                _watch_error(baseline, index, min(error, most), rate, adapting)
        if warm:
            highest = max(highest, _judge(baseline, index, value))

    counters["starting"] = max(0, counters["starting"] - 1)
    raised = False
    if highest >= RELEASE:
        for index in range(row.size):
            for cause in range(SEQUENCE):
                raised |= baseline.raised[index, cause] > 0
    counters["raised"] = raised or highest >= 1
    return min(1e6, highest)


@kernel(inline=True)
def learn_healthy(baseline: Baseline, row: Array, seam: bool) -> None:
    """Make the row that was just watched part of normal."""
    counters = baseline.counters[0]
    counters["age"] += 1
    for index in range(row.size):
        channel, level, value = baseline.channels[index], baseline.levels[index], row[index]
        if value == value:
            step = 0.0 if seam else baseline.runs[index]["step"]
            excursion, tolerance = baseline.excursions[index], channel["tolerance"]
            if excursion["probation"]:
                value = min(level["highest"], max(level["lowest"], value))
            learn_level(level, value, step, tolerance, channel["age"], 2 * baseline.warm_up)
            band = level["spread"] / 2 + tolerance
            rhythm = baseline.limits.gauges[_GAUGES * index + RHYTHM]["usual"]
            learn_cycle(excursion, value - level["usual"], band, rhythm, baseline.warm_up)
            if 3 * baseline.memory < channel["age"] < baseline.warm_up:
                calm = 1 / (channel["movement"] + channel["tolerance"])
                channel["calmest"] = max(channel["calmest"], calm)
        channel["age"] += value == value or channel["age"] > 0
    if counters["age"] % baseline.memory == 0:
        for index in range(row.size):
            note_range(baseline.levels[index])
            set_leeway(baseline.levels[index], baseline.limits.rarity)
    end_block(baseline.limits, counters["age"] <= baseline.warm_up)
    counters["accepting"] &= counters["age"] < baseline.warm_up
