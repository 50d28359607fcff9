"""What normal looks like, and how far each channel is from it now.

The baseline has a predictor and a scaling of its own, apart from those behind `prediction`,
because it must stand still during an alarm while they carry on. Gauges are in raw units.
"""

from typing import NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array, registers
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.config import Spans
from hsom_ros.models.stream.forecast import Forecaster, Neighbours, forecast_step, new_forecaster
from hsom_ros.models.stream.limits import (
    Limits,
    end_healthy_tick,
    new_limits,
    novelty_of,
)
from hsom_ros.models.stream.parts import records
from hsom_ros.models.stream.scaling import LARGEST, SMALLEST, bounded

CAUSES = ("jolt", "strain", "offset", "calm", "stuck", "missing", "sequence")
JOLT, STRAIN, OFFSET, CALM, STUCK, MISSING, SEQUENCE = range(len(CAUSES))
GAUGES = 4
"""The first causes each have a gauge and a learned limit for every channel."""

RELEASE = 0.5
"""A gauge that has passed 1 holds the alarm until it is back below this."""
_LESSON_EVERY = 4
_EXEMPT = 2**40
H = [8]


class Baseline(NamedTuple):
    forecaster: Forecaster
    limits: Limits  # GAUGES for each channel, and then the sequence layer's.
    channels: Array
    novelties: Array  # (channels, causes)
    raised: Array  # (channels, causes): the highest novelty since it passed 1, or else 0.
    counters: Array
    memory: int
    warm_up: int


def new_baseline(channels: int, spans: Spans, seed: int) -> Baseline:
    return Baseline(
        forecaster=new_forecaster(channels, max(1, spans.memory // H[0]), spans.memory, 0, seed),
        limits=new_limits(GAUGES * channels + 1, spans.memory, spans.false_alarm_period),
        channels=records(
            channels,
            age=0,
            latest=np.nan,
            resolution=0.0,
            lowest=np.inf,
            highest=-np.inf,
            usual_error=0.0,
            jolt=0.0,
            strain=0.0,
            offset=0.0,
            level=0.0,
            movement=0.0,
            repeats=0,
            most_repeats=0,
            gap=0,
            longest_gap=0,
            displaced=0.0,
        ),
        novelties=np.zeros((channels, SEQUENCE)),
        raised=np.zeros((channels, SEQUENCE)),
        counters=registers(ticks=0, age=0, muted_until=0, accepting=0),
        memory=spans.memory,
        warm_up=spans.warm_up,
    )


def accept(baseline: Baseline) -> None:
    """Warm up again, on top of what has been learned."""
    channels = baseline.channels
    channels["age"] = channels["displaced"] = 0
    baseline.limits.gauges[["peak", "blocks", "limit"]] = 0
    for array in baseline.limits.waiting, baseline.novelties, baseline.raised:
        array[:] = 0
    baseline.counters[["age", "accepting"]] = 0, 1
    # A channel that is stuck or gone now may stay so. It is watched again once it comes back.
    for run in "repeats", "gap":
        channels[run][channels[run] > baseline.memory // 4] = -_EXEMPT


@kernel(inline=True)
def _run_novelty(run: int, longest: int, memory: int) -> float:
    """Judge a run of repeats or of gaps. The longer a channel has rested, the longer it may."""
    return max(0, run - longest) / (memory / 4 + longest * (2 + longest / memory))


@kernel(inline=True)
def _watch_runs(baseline: Baseline, index: int, value: float, learning: bool) -> None:
    channel, novelties = baseline.channels[index], baseline.novelties[index]
    if value != value:
        channel["gap"] += channel["age"] > 0 or channel["gap"] > 0
    else:
        if learning:
            channel["longest_gap"] = max(channel["longest_gap"], channel["gap"])
        channel["gap"] = 0
        step = abs(value - channel["latest"])
        if step == 0:
            channel["repeats"] += 1
            # A rest that fills much of the warm-up is how this channel is.
            if channel["age"] < baseline.warm_up and 4 * channel["repeats"] > baseline.warm_up:
                channel["most_repeats"] = max(channel["most_repeats"], baseline.warm_up // 4)
                channel["repeats"] = -_EXEMPT
        elif step > 0:
            if learning:
                channel["most_repeats"] = max(channel["most_repeats"], channel["repeats"])
            channel["repeats"] = 0
    novelties[MISSING] = _run_novelty(channel["gap"], channel["longest_gap"], baseline.memory)
    novelties[STUCK] = _run_novelty(channel["repeats"], channel["most_repeats"], baseline.memory)


@kernel(inline=True)
def _read_gauge(baseline: Baseline, index: int, cause: int, value: float, learning: bool) -> None:
    gauge = baseline.limits.gauges[GAUGES * index + cause]
    baseline.novelties[index, cause] = novelty_of(gauge, value)
    if learning:
        gauge["peak"] = max(gauge["peak"], value)


@kernel(inline=True)
def _tolerance(baseline: Baseline, index: int) -> float:
    """Return the error that is too small to matter: an encoder's tick, or a trace of the range."""
    scale, resolution = (
        baseline.forecaster.window.scales[index],
        baseline.channels[index]["resolution"],
    )
    k = baseline.limits.k
    if resolution == 0:
        return scale["unit"] if scale["moves"] == 0 else 0.02 * max(1.0, abs(scale["centre"]))
    return max(k[6] * resolution, k[7] * scale["unit"], SMALLEST)


@kernel(inline=True)
def _watch_errors(baseline: Baseline, index: int, value: float, learning: bool) -> None:
    channel, error = baseline.channels[index], baseline.forecaster.scratch_errors[index]
    gauges, k = baseline.limits.gauges[GAUGES * index :], baseline.limits.k
    tolerance = _tolerance(baseline, index)
    fast, slow = min(1.0, 32 / k[9] / baseline.memory), 32 / k[5] / baseline.memory
    channel["jolt"] += fast * (abs(error) + tolerance - channel["jolt"])
    # The slow gauges saturate, so that they come down soon after even a huge error.
    if gauges[JOLT]["limit"] > 0:
        error = bounded(error, 2 * gauges[JOLT]["limit"])
        channel["jolt"] = min(channel["jolt"], 1e3 * gauges[JOLT]["limit"])
    channel["strain"] += slow * (abs(error) + tolerance - channel["strain"])
    channel["offset"] += slow * (error + 1e-9 * tolerance - channel["offset"])
    channel["level"] += 4 * slow * (value - channel["level"])
    channel["movement"] += (
        2 * slow * (abs(value - channel["level"]) + tolerance - channel["movement"])
    )
    if learning:
        rate = max(4 / (4 + channel["age"]), 1 / baseline.warm_up / 4)
        channel["usual_error"] += rate * (abs(error) - channel["usual_error"])

    learning &= 3 * channel["age"] > baseline.warm_up
    offset = abs(channel["offset"]) + k[4] * channel["usual_error"] + tolerance
    _read_gauge(baseline, index, JOLT, channel["jolt"], learning)
    _read_gauge(baseline, index, STRAIN, channel["strain"], learning)
    _read_gauge(baseline, index, OFFSET, offset, learning)
    _read_gauge(baseline, index, CALM, 1 / channel["movement"], learning)


@kernel(inline=True)
def _judge(baseline: Baseline, index: int, value: float) -> float:
    """Raise and release the channel's causes. Return its novelty."""
    channel, novelties = baseline.channels[index], baseline.novelties[index]
    raised, novelty, standing = baseline.raised[index], 0.0, channel["displaced"] > 0
    for cause in range(SEQUENCE):
        if novelties[cause] >= (RELEASE if raised[cause] else 1.0):
            raised[cause] = max(raised[cause], novelties[cause])
            standing = True
        else:
            raised[cause] = 0
        novelty = max(novelty, novelties[cause])
    # A smooth channel is easy to predict at any level, so its errors forget a lasting shift.
    # Leaving the known range raises no alarm, as drift would, but it holds one.
    if standing and value == value:
        beyond = max(value - channel["highest"], channel["lowest"] - value)
        margin = (channel["highest"] - channel["lowest"]) / 8 + 2 * _tolerance(baseline, index)
        channel["displaced"] = min(1e6, beyond / margin) if beyond > margin else 0.0
    return max(novelty, min(channel["displaced"], 1e3))


@kernel(inline=True)
def watch_channels(baseline: Baseline, row: Array, learning: bool, seam: bool) -> float:
    """Measure every channel against the baseline. Return the highest novelty."""
    counters, forecaster = baseline.counters[0], baseline.forecaster
    counters["ticks"] += 1
    # Once warm it learns from a share of the ticks, picked so as to keep step with no rhythm.
    picked = (counters["ticks"] & 0xFFFFFFF) * 2654435761 % 2**32 < 2**32 // _LESSON_EVERY
    lesson = learning and (picked or counters["age"] < max(baseline.warm_up, 2000))
    forecast_step(forecaster, row, Neighbours(-1, -1, 1.0, False), lesson, seam)
    if forecaster.window.counters[0]["rescaled"] and counters["age"] >= baseline.warm_up:
        counters["muted_until"] = counters["ticks"] + 2 * baseline.memory

    highest = 0.0
    for index in range(row.size):
        channel, error = baseline.channels[index], forecaster.scratch_errors[index]
        value = bounded(row[index], LARGEST) if row[index] == row[index] else np.nan
        _watch_runs(baseline, index, value, learning)
        if error == error and counters["ticks"] > counters["muted_until"]:
            _watch_errors(baseline, index, value, learning)
        elif value == value:
            channel["level"] = value
        if channel["age"] >= baseline.warm_up and counters["age"] >= baseline.warm_up:
            highest = max(highest, _judge(baseline, index, value))
    return highest


@kernel(inline=True)
def end_tick(baseline: Baseline, row: Array, healthy: bool, seam: bool) -> None:
    """Remember the row and, if it is `healthy`, make it part of normal."""
    counters = baseline.counters[0]
    for index in range(row.size):
        channel = baseline.channels[index]
        if row[index] == row[index]:
            value = bounded(row[index], LARGEST)
            step = abs(value - channel["latest"])
            channel["latest"] = value
            if healthy:
                channel["lowest"] = min(channel["lowest"], value)
                channel["highest"] = max(channel["highest"], value)
                if step > 0 and not seam and not 0 < channel["resolution"] < step:
                    channel["resolution"] = step
        channel["age"] += healthy and (row[index] == row[index] or channel["age"] > 0)
    if healthy:
        counters["age"] += 1
        end_healthy_tick(baseline.limits, counters["age"] <= baseline.warm_up)
        counters["accepting"] &= counters["age"] < baseline.warm_up
