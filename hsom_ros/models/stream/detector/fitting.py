"""Teaches a detector from recordings that are known to be healthy.

It uses the kernels that learn online, in passes: scales, the map, and then for each fold of the
runs the local models without it and the limits from it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array
from hsom_ros.core.compiling import kernel
from hsom_ros.core.flags import FROZEN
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
from hsom_ros.models.stream.detector.local_models import solve
from hsom_ros.models.stream.detector.state import DetectorState
from hsom_ros.models.stream.detector.statistics import CHANGES
from hsom_ros.models.stream.scaling import LARGEST, SMALLEST

FOLDS, _LEAST_FOLDS = 4, 3
_FRAMES_A_NODE = 100


class Training(NamedTuple):
    """What `fit` learned from. The first two have an entry for each run."""

    seconds: list[float]
    unlike: list[str]  # The channel in which a run is unlike all the others, or "".
    still: list[str]  # Channels that never changed, and so are not judged.
    supported_false_alarms_per_hour: float  # The lowest rate that so much data can vouch for.


def fit_detector(detector: Detector, runs: Sequence[Array], seed: int) -> list[int]:
    """Teach a new detector. Return the channel in which each run is unlike the rest, or -1."""
    state = detector.state
    parts = list(runs)
    if len(runs) < _LEAST_FOLDS:
        parts = [part for run in runs for part in np.array_split(run, FOLDS)]
    count = min(FOLDS, len(parts))
    folds = [parts[fold::count] for fold in range(count)]
    _set_scales(state, parts, count)
    frames = [np.vstack([_frames_of(detector, part) for part in fold]) for fold in folds]
    _place_nodes(detector, np.vstack(frames), seed)
    state.statistics["turnover"] = state.newness["turnover"] = 2**60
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
    learned["newer"], learned["older"] = (
        np.maximum(state.statistics["newer"], state.statistics["older"]),
        0,
    )
    state.statistics[:] = learned
    state.statistics["turnover"] = blocks + blocks // 2
    state.newness["turnover"] = state.newness["blocks"] * 3 // 2
    state.channels["warm_up"] = np.minimum(
        state.channels["warm_up"], np.maximum(1, state.channels["age"])
    )
    detector.begin_again()
    state.counters[["days", "frames_today"]] = len(runs), 0
    if len(runs) < _LEAST_FOLDS:
        return [-1] * len(runs)
    return [_unlike_in(state, own, np.delete(peaks, run, 0)) for run, own in enumerate(peaks)]


def _unlike_in(state: DetectorState, own: Array, others: Array) -> int:
    """Channels that drift or never move differ from run to run, and are left out."""
    excess = own / np.hypot(3 * others.max(axis=0), 2 * LASTING_FLOOR)
    steady = state.filters["drift"] < state.filters["variance"] / 10
    excess = excess[:, CHANGES:].max(axis=1) * (steady & (state.channels["motion"] >= LEAST_MOTION))
    return int(excess.argmax()) if excess.max() > 1 else -1


def _set_scales(state: DetectorState, parts: Sequence[Array], folds: int) -> None:
    for index, filters in enumerate(state.filters):
        columns = [part[~np.isnan(part[:, index]), index] for part in parts]
        values = np.concatenate(columns)
        if not values.size:
            continue
        steps = np.abs(np.concatenate([np.diff(column) for column in columns]))
        filters["centre"], filters["samples"] = (
            np.quantile(values, 0.5, method="lower"),
            len(values),
        )
        gaps = values - filters["centre"]
        if not gaps.any():
            continue
        least = steps[steps > 0].min() if steps.any() else np.abs(gaps).max()
        filters["resolution"] = max(least, ROUNDING * abs(filters["centre"]), SMALLEST)
        # A rare glitch must not set the unit.
        reach = max(np.quantile(np.abs(gaps), 0.98) or np.abs(gaps).max(), filters["resolution"])
        size = np.clip(gaps / reach, -1, 1).std()
        filters["unit"] = min(
            LARGEST, max(size * reach, reach / CLIP * 2, 2 * filters["resolution"])
        )

        def scaled(raw: Array) -> Array:
            return np.clip((raw - filters["centre"]) / filters["unit"], -CLIP, CLIP)

        means = [scaled(np.concatenate(columns[fold::folds])) for fold in range(folds)]
        means = [fold.mean() for fold in means if fold.size]
        filters["mean"] = filters["drift_trend"] = scaled(values).mean()
        filters["variance"] = scaled(values).var()
        bends = np.abs(np.concatenate([np.diff(scaled(column), 2) for column in columns]))
        bends = np.maximum(0, bends - 2 * filters["resolution"] / filters["unit"])
        filters["mean_roughness"] = bends.sum() / len(values)
        filters["floor"] = quantum.py_func(filters) + QUIET_SHARE * filters["mean_roughness"]
        filters["drift"] = np.var(means) * folds / (folds - 1)
        filters["frames"] = len(values) // state.frame_ticks


def _frames_of(detector: Detector, rows: Array) -> Array:
    state = detector.state
    detector.begin_again()
    frames = np.empty((len(rows) // state.frame_ticks + 1, state.queue.shape[1]), np.float32)
    return frames[: _read_frames(detector.loan, rows, frames)]


def _place_nodes(detector: Detector, frames: Array, seed: int) -> None:
    """One pass of online k-means, from frames drawn at random."""
    state, layer = detector.state, detector.layer
    known = np.where(frames < UNKNOWN / 2, frames, np.nan)[:, : layer.n_inputs]
    slopes = np.nan_to_num(known[:, state.channels["at"] + SLOPE])
    state.filters["slope_variance"] = np.mean(slopes**2, axis=0)
    _weigh(detector.loan)
    scaled = np.random.default_rng(seed).permutation(known * state.context.scales)
    used = int(np.clip(len(scaled) // _FRAMES_A_NODE, 1, layer.config.nodes))
    weights = np.zeros(layer.weights.shape)
    weights[:used] = np.nan_to_num(scaled[:used])
    layer.weights = weights
    layer.state.som.counters["used"] = used
    layer.state.som.lessons[:used] = 1
    distances = layer.run(scaled).distances
    state.context.counters[["frames", "usual"]] = len(scaled), distances.mean()


def _learn_models(detector: Detector, folds: Sequence[Array]) -> None:
    state, models = detector.state, detector.state.models
    for array in models.counts, models.means, models.scatter, models.variances, models.frames:
        array[...] = 0
    state.counters[["frames", "motion", "familiar"]] = state.channels[
        ["motion", "robot_motion"]
    ] = 0
    _learn_frames(detector.loan, np.vstack(folds))
    _weigh(detector.loan)
    _solve_all(detector.loan)


def _calibrate_on(detector: Detector, rows: Array) -> Array:
    """Raise the records to cover `rows`, and return the peaks of those alone."""
    statistics = detector.state.statistics
    statistics["older"], statistics["newer"] = (
        np.maximum(statistics["older"], statistics["newer"]),
        0,
    )
    detector.state.counters["frames_today"] = 0
    detector.begin_again()
    _calibrate(detector.loan, rows, np.empty(detector.report_size))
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
def _weigh(detector: DetectorState) -> None:
    for index in range(detector.channels.size):
        weigh_channel(detector, index)


@kernel
def _solve_all(detector: DetectorState) -> None:
    for node in range(len(detector.models.frames)):
        for group in range(
            detector.models.frames.shape[1] * (detector.models.frames[node, 0, 0] > 0)
        ):
            solve(detector.models, node, group)


@kernel
def _calibrate(detector: DetectorState, rows: Array, report: Array) -> None:
    for tick in range(len(rows)):
        detector_step(detector, rows[tick], FROZEN | CALIBRATING, report)
    learn_limits(detector, True)
