"""Fits a detector to recordings that are known to be healthy, by cross-validation.

It uses the kernels that learn online, in passes: scales, the map, and then for each fold of the
runs the local models without it and the limits from it.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.core.flags import FROZEN
from hsom_ros.core.recruiting import place_nodes
from hsom_ros.core.scaler import LARGEST, SMALLEST
from hsom_ros.models.stream.detector.constants import CLIP, LASTING_FLOOR, LEAST_MOTION, QUIET_SHARE
from hsom_ros.models.stream.detector.features import ROUNDING, SLOPE, quantum
from hsom_ros.models.stream.detector.judging import CALIBRATING, detector_step, push_row
from hsom_ros.models.stream.detector.layer import Detector
from hsom_ros.models.stream.detector.learning import (
    UNKNOWN,
    learn_limits,
    learn_stored_frame,
    store_frame,
    weigh_channel,
)
from hsom_ros.models.stream.detector.local_models import solve_unsolved
from hsom_ros.models.stream.detector.state import DetectorState
from hsom_ros.models.stream.detector.statistics import CHANGES

FOLDS, _LEAST_FOLDS = 4, 3
_FRAMES_A_NODE = 100


class Training(NamedTuple):
    """What `fit` learned from. The first two have an entry for each run."""

    seconds: list[float]
    unlike: list[str]  # The channel in which a run is unlike all the others, or "".
    still: list[str]  # Channels that never changed, and so are not judged.
    glitches: list[str]  # Channels with garbage in one place, which was left out.
    supported_false_alarms_per_hour: float  # The lowest rate that so much data can vouch for.


def drop_glitches(runs: Sequence[Array]) -> Array:
    """Blank far outliers that lie in only one stretch. Return the channels that had any.

    As healthy peaks, they would raise a channel's limits above any real jolt.
    """
    glitched = np.zeros(runs[0].shape[1], bool)
    stretches = [stretch for run in runs for stretch in np.array_split(run, FOLDS)]
    for index in range(glitched.size):
        values = np.concatenate([run[:, index] for run in runs])
        if np.isnan(values).all():
            continue
        low, high = np.nanquantile(values, [0.02, 0.98], method="lower")
        outliers = [abs(stretch[:, index] - low) / (4 * CLIP) > high - low for stretch in stretches]
        glitched[index] = high > low and sum(map(np.any, outliers)) == 1
        for stretch, rows in zip(stretches, outliers, strict=True):
            stretch[rows & glitched[index], index] = np.nan
    return glitched


def fit_detector(detector: Detector, runs: Sequence[Array], seed: int) -> list[int]:
    """Fit a new detector. Return the channel in which each run is unlike the rest, or -1."""
    state = detector.state
    parts = list(runs)
    if len(runs) < _LEAST_FOLDS:
        parts = [part for run in runs for part in np.array_split(run, FOLDS)]
    count = min(FOLDS, len(parts))
    folds = [parts[fold::count] for fold in range(count)]
    for index, filters in enumerate(state.filters):
        columns = [part[~np.isnan(part[:, index]), index] for part in parts]
        _set_scale(filters, columns, count, state.frame_ticks)
        gaps = np.concatenate([np.diff(np.flatnonzero(~np.isnan(run[:, index]))) for run in runs])
        filters["usual_gap"] = np.median(gaps) - 1 if gaps.size else 0
    frames = [np.vstack([_frames_of(detector, part) for part in fold]) for fold in folds]
    _place_nodes(detector, np.vstack(frames), seed)
    state.statistics["turnover"] = state.map_distance["turnover"] = 2**60
    peaks = np.zeros((len(parts), *state.statistics.shape))
    for held_out in range(count):
        _learn_models(detector, frames[:held_out] + frames[held_out + 1 :])
        for number in range(held_out, len(parts), count):
            peaks[number] = _calibrate_on(detector, parts[number])
    _learn_models(detector, frames)
    blocks = state.statistics["blocks"].copy()
    learned = state.statistics.copy()
    for run in runs:  # So that it cannot alarm on what it has learned.
        _calibrate_on(detector, run)
    learned["newer"], learned["older"] = _records(state.statistics), 0
    state.statistics[:] = learned
    state.statistics["turnover"] = blocks + blocks // 2
    state.map_distance["turnover"] = state.map_distance["blocks"] * 3 // 2
    state.channels["warm_up"] = np.minimum(
        state.channels["warm_up"], np.maximum(1, state.channels["age"])
    )
    detector.begin_again()
    state.counters[["days", "frames_today"]] = len(runs), 0
    if len(runs) < _LEAST_FOLDS:
        return [-1] * len(runs)
    means = np.array([_mean_levels(state, run) for run in runs])
    absent = np.array([np.isnan(run).all(axis=0) for run in runs])
    absent &= state.channels["command"] == 0
    absent &= absent.sum(axis=0) == 1
    return [
        int(absent[run].argmax())
        if absent[run].any()
        else _unlike_in(state, own, np.delete(peaks, run, 0), np.delete(means, run, 0))
        for run, own in enumerate(peaks)
    ]


def _mean_levels(state: DetectorState, run: Array) -> Array:
    filters = state.filters
    scaled = (run - filters["centre"]) / np.where(filters["unit"] > 0, filters["unit"], np.inf)
    return np.nan_to_num(np.clip(scaled, -CLIP, CLIP)).mean(axis=0)


def _unlike_in(state: DetectorState, own: Array, others: Array, their_means: Array) -> int:
    """Return the channel whose peaks most exceed those of the other runs, or -1.

    Channels that drift among the other runs, or never move, always differ, and are left out.
    """
    excess = own / np.hypot(3 * others.max(axis=0), 2 * LASTING_FLOOR)
    steady = their_means.var(axis=0) < state.filters["variance"] / 10
    excess = excess[:, CHANGES:].max(axis=1) * (steady & (state.channels["motion"] >= LEAST_MOTION))
    return int(excess.argmax()) if excess.max() > 1 else -1


def _set_scale(filters: Any, columns: Sequence[Array], folds: int, frame_ticks: int) -> None:
    """Give a channel's filters the scale and the moments that they would have learned online."""
    values = np.concatenate(columns)
    if not values.size:
        return
    centre = filters["centre"] = filters["raw"] = np.quantile(values, 0.5, method="lower")
    filters["samples"], gaps = len(values), np.abs(values - centre)
    if not gaps.any():
        return
    steps = np.abs(np.concatenate([np.diff(column) for column in columns]))
    least = steps[steps > 0].min() if steps.any() else gaps.max()
    resolution = filters["resolution"] = max(least, ROUNDING * abs(centre), SMALLEST)
    reach = max(np.quantile(gaps, 0.98) or gaps.max(), resolution)  # Rare peaks set no unit.
    size = max(np.clip((values - centre) / reach, -1, 1).std(), 2 / CLIP)
    unit = filters["unit"] = min(LARGEST, max(size * reach, 2 * resolution))

    scaled = [np.clip((column - centre) / unit, -CLIP, CLIP) for column in columns]
    values = np.concatenate(scaled)
    curvatures = np.concatenate([np.diff(part, 2) for part in scaled])
    by_fold = [np.concatenate(scaled[fold::folds]) for fold in range(folds)]
    filters["mean"] = filters["drift_trend"] = values.mean()
    filters["variance"], filters["frames"] = values.var(), len(values) // frame_ticks
    filters["drift"] = np.var([fold.mean() for fold in by_fold if fold.size]) * folds / (folds - 1)
    roughness = np.maximum(0, abs(curvatures) - 2 * resolution / unit)
    filters["mean_roughness"] = roughness.sum() / len(values)
    filters["floor"] = quantum.py_func(filters) + QUIET_SHARE * filters["mean_roughness"]


def _frames_of(detector: Detector, rows: Array) -> Array:
    state = detector.state
    detector.begin_again()
    frames = np.empty((len(rows) // state.frame_ticks + 1, state.queue.shape[1]), np.float32)
    return frames[: _read_frames(detector.state_pointer, rows, frames)]


def _place_nodes(detector: Detector, frames: Array, seed: int) -> None:
    """One pass of online k-means, from frames drawn at random."""
    state, layer = detector.state, detector.layer
    known = np.where(frames < UNKNOWN / 2, frames, np.nan)[:, : layer.n_inputs]
    slopes = np.nan_to_num(known[:, state.channels["at"] + SLOPE])
    state.filters["slope_variance"] = np.mean(slopes**2, axis=0)
    _weigh_all(detector.state_pointer)
    scaled = np.random.default_rng(seed).permutation(known * state.context.scales)
    used = int(np.clip(len(scaled) // _FRAMES_A_NODE, 1, layer.config.nodes))
    place_nodes(detector.layer.state.som, np.nan_to_num(scaled[:used]))
    distances = layer.run(scaled).distances
    state.context.counters[["frames", "usual"]] = len(scaled), distances.mean()


def _learn_models(detector: Detector, folds: Sequence[Array]) -> None:
    state, models = detector.state, detector.state.models
    for array in models.counts, models.means, models.scatter, models.variances, models.frames:
        array[...] = 0
    state.counters[["frames", "motion", "familiar"]] = 0
    state.channels[["motion", "robot_motion"]] = 0
    _learn_frames(detector.state_pointer, np.vstack(folds))
    _weigh_all(detector.state_pointer)
    _solve_all(detector.state_pointer)


def _records(statistics: Array) -> Array:
    return np.maximum(statistics["newer"], statistics["older"])


def _calibrate_on(detector: Detector, rows: Array) -> Array:
    """Raise the records to cover `rows`, and return the peaks of those alone."""
    statistics = detector.state.statistics
    statistics["older"], statistics["newer"] = _records(statistics), 0
    detector.state.counters["frames_today"] = 0
    detector.begin_again()
    _calibrate(detector.state_pointer, rows, np.empty(detector.report_size))
    channels, filters = detector.state.channels, detector.state.filters
    for longest, unended in ("longest_gap", "gap"), ("most_repeats", "repeats"):
        channels[longest] = np.maximum(channels[longest], filters[unended])
    return statistics["newer"]


@kernel
def _read_frames(detector: DetectorState, rows: Array, frames: Array) -> int:
    count = 0
    for tick in range(len(rows)):
        if push_row(detector, rows[tick], False, False):
            count += store_frame(detector, frames[count])
    return count


@kernel
def _learn_frames(detector: DetectorState, frames: Array) -> None:
    for frame in frames:
        learn_stored_frame(detector, frame, FROZEN)


@kernel
def _weigh_all(detector: DetectorState) -> None:
    for index in range(detector.channels.size):
        weigh_channel(detector, index)


@kernel
def _solve_all(detector: DetectorState) -> None:
    solve_unsolved(detector.models)


@kernel
def _calibrate(detector: DetectorState, rows: Array, report: Array) -> None:
    for tick in range(len(rows)):
        detector_step(detector, rows[tick], FROZEN | CALIBRATING, report)
    learn_limits(detector, True)
