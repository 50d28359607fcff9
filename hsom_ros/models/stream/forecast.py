"""Predicts every channel `horizon` ticks ahead, by stacking linear models.

Shared models predict each channel's change from the context of all channels: one overall, and a
local one for each node of layer 1. Each channel's combiner then weighs their estimates against its
own taps. It learns from estimates made before the answer was known, so it does not overrate them.
All learn by recursive least squares, and the cost is linear in the number of channels.
"""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES, load, multiply_add, store
from hsom_ros.common.arrays import Array, aligned_zeros, records, registers, within
from hsom_ros.core.scaler import LARGEST, bounded
from hsom_ros.models.stream.regression import (
    LinearModels,
    estimate,
    leverage,
    new_linear_models,
    reset_covariance,
    rls_update,
)
from hsom_ros.models.stream.window import TAPS, Window, new_window, push_window

# A combiner's features: the channel's level, each older tap less that level, and then these.
# The local models' estimate is split by its confidence, and each share has its own weight.
_BIAS, _OVERALL, _CONFIDENT, _UNCERTAIN = range(TAPS, TAPS + 4)
# The index of a lone model or output. numba would compile a callee again for a plain 0.
_ONLY = np.int64(0)

_LEAST_NOISE = 1e-16  # A variance in scaled units. It keeps the updates finite on a clean signal.
_MOST_NOISE = 100  # Mean steps for each tick ahead. More is left over from a burst of garbage.
_NOISE_MEMORY = 1000  # Updates in the moving average of the squared error.
_OUTLIER = 5  # Deviations. A larger error is weighted down, as in robust regression.
_HALF_CONFIDENCE = 0.03  # The sum of the two nodes' weights at which they are half trusted.
_MOST_CHANGE = 10  # Scaled units, beyond twice the level. It bounds a poor extrapolation.


class Neighbours(NamedTuple):
    """Layer 1's two nearest nodes, -1 for none, and the share of the blend that the first has."""

    nearest: int
    second: int
    share: float
    recruited: bool


class Forecaster(NamedTuple):
    window: Window
    projection: Array  # Random directions in the context, for the nonlinear features.
    overall: LinearModels
    local: LinearModels  # One for each node of layer 1.
    combiner: LinearModels  # One for each channel.
    channels: Array
    counters: Array
    # Rings of `horizon` slots: what each prediction was made from, until it can be checked.
    shared_features: Array
    combiner_features: Array
    levels: Array
    nodes: Array
    predictions: Array
    scratch_changes: Array
    settling: int  # Ticks that the taps need after a seam.


def new_forecaster(
    channels: int, pooled: int, horizon: int, memory: int, nodes: int, seed: int
) -> Forecaster:
    window = new_window(channels, pooled, memory, seed)
    context = window.scratch_context.size
    # Few channels have room for more nonlinear features.
    features = LANES * (2 if pooled > 3 else 3)
    random = np.random.default_rng([seed, 1])
    projection = aligned_zeros((context + 1, features), np.float64)
    projection[:-1] = random.normal(0, 1 / math.sqrt(context), (context, features))
    projection[-1] = random.uniform(-1, 1, features)
    return Forecaster(
        window=window,
        projection=projection,
        overall=new_linear_models(1, channels, features, prior=0.003, memory=5000),
        local=new_linear_models(nodes, channels, features, prior=1, memory=1000),
        combiner=new_linear_models(channels, 1, LANES, prior=0.01, memory=2000),
        channels=records(channels, checked_from=0, noise=1.0),
        counters=registers(ticks=0, checked_from=0, rescaled=0, noise=1.0),
        shared_features=aligned_zeros((horizon, features), np.float64),
        combiner_features=aligned_zeros((horizon, channels, LANES), np.float64),
        levels=np.zeros((horizon, channels)),
        nodes=np.full((horizon, 2), -1, within(-1, nodes - 1)),
        predictions=np.zeros((horizon, channels)),
        scratch_changes=np.zeros(channels),
        settling=memory,
    )


@kernel(inline=True)
def _follow_scales(forecaster: Forecaster) -> None:
    """Skip updates that straddle a rescaling or a long gap, and reset outdated covariances."""
    window, counters = forecaster.window, forecaster.counters[0]
    due = counters["ticks"] + len(forecaster.predictions)
    for index in range(forecaster.channels.size):
        channel, growth = forecaster.channels[index], window.scratch_growth[index]
        if window.gaps[index] > window.longest_bridge:
            channel["checked_from"] = due + forecaster.settling
        elif growth:
            channel["checked_from"] = max(channel["checked_from"], due)
            channel["noise"] = min(1.0, channel["noise"] / growth**2)
            if not 0.5 < growth < 2:
                reset_covariance(forecaster.combiner, index)
    counters["rescaled"] += window.counters[0]["rescaled"]
    if 3 * counters["rescaled"] >= forecaster.channels.size:
        counters["rescaled"] = 0
        reset_covariance(forecaster.overall, _ONLY)
        for node in range(forecaster.local.updates.size):
            if forecaster.local.updates[node]:
                forecaster.local.updates[node] = 0
                reset_covariance(forecaster.local, node)


@kernel(inline=True)
def _write_targets(forecaster: Forecaster, row: Array, slot: int) -> bool:
    """Fill in each channel's scaled change since `slot`. Return whether any is known."""
    counters, known = forecaster.counters[0], False
    for index in range(forecaster.channels.size):
        scale = forecaster.window.scales[index]
        first = max(counters["checked_from"], forecaster.channels[index]["checked_from"])
        change = np.nan
        if counters["ticks"] >= first and row[index] == row[index] and scale["moves"]:
            change, known = scale["latest"] - forecaster.levels[slot, index], True
        forecaster.scratch_changes[index] = change
    return known


@kernel(inline=True)
def _learn(forecaster: Forecaster, slot: int) -> None:
    """Update the combiners and the shared models with the features saved in `slot`."""
    changes, features = forecaster.scratch_changes, forecaster.shared_features[slot]
    total, count = 0.0, 0
    for index in range(changes.size):
        if changes[index] == changes[index]:
            channel, terms = forecaster.channels[index], forecaster.combiner_features[slot, index]
            squared = (changes[index] - estimate(forecaster.combiner, index, _ONLY, terms)) ** 2
            rate = 1 / min(_NOISE_MEMORY, 2 + forecaster.combiner.updates[index] / 8)
            channel["noise"] += rate * (squared + _LEAST_NOISE - channel["noise"])
            mean_step = forecaster.window.scales[index]["mean_step"] * len(forecaster.predictions)
            channel["noise"] = min(channel["noise"], (_MOST_NOISE * mean_step) ** 2 + _LEAST_NOISE)
            # Weighted by the recent error, precise updates outweigh the rough first ones.
            noise = max(channel["noise"], squared / _OUTLIER**2)
            rls_update(forecaster.combiner, index, terms, changes[index:], noise)
            total, count = total + channel["noise"], count + 1
    noise = forecaster.counters[0]["noise"] = total / count
    for rank in range(-1, 2):
        # The model of the whole signal, then each node's. One call compiles faster than three.
        bank = forecaster.overall if rank < 0 else forecaster.local
        model = _ONLY if rank < 0 else forecaster.nodes[slot, rank]
        if model >= 0:
            rls_update(bank, model, features, changes, noise)


@kernel(inline=True)
def _write_shared_features(forecaster: Forecaster, features: Array) -> None:
    """Fill `features`: the context, squashed random projections of it, and a bias."""
    context, projection = forecaster.window.scratch_context, forecaster.projection
    for first in range(context.size // LANES * LANES, features.size, LANES):
        total = load(projection, (context.size, first))
        for entry in range(context.size):
            total = multiply_add(load(projection, (entry, first)), context[entry], total)
        store(features, first, total)
    for entry in range(context.size, features.size):
        features[entry] /= math.sqrt(1 + features[entry] ** 2)
    for entry in range(context.size):
        features[entry] = context[entry]
    features[features.size - 1] = 1


@kernel(inline=True)
def _predict(forecaster: Forecaster, neighbours: Neighbours, slot: int) -> None:
    """Write the predictions into `slot`, with the features that they were made from."""
    window, local, features = forecaster.window, forecaster.local, forecaster.shared_features[slot]
    nearest, second = neighbours.nearest, neighbours.second
    forecaster.nodes[slot, 0], forecaster.nodes[slot, 1] = nearest, second
    _write_shared_features(forecaster, features)
    # A node counts for less where it has had few updates like the present.
    noise = forecaster.counters[0]["noise"]
    first_weight = second_weight = 0.0
    if nearest >= 0:
        first_weight = neighbours.share / (1 + leverage(local, nearest, features) / noise) ** 2
    if second >= 0:
        second_share = 1 - neighbours.share
        second_weight = second_share / (1 + leverage(local, second, features) / noise) ** 2
    total = first_weight + second_weight + 1e-300
    uncertainty = _HALF_CONFIDENCE / (total + _HALF_CONFIDENCE)
    for index in range(forecaster.channels.size):
        scale, terms = window.scales[index], forecaster.combiner_features[slot, index]
        level = window.taps[index, 1]
        store(terms, 0, load(window.taps, (index, 1)) - level)
        terms[0], terms[_BIAS] = level, 1.0
        forecaster.levels[slot, index] = level
        terms[_OVERALL] = terms[_CONFIDENT] = terms[_UNCERTAIN] = 0.0
        prediction = scale["latest_raw"]
        if scale["moves"]:
            terms[_OVERALL] = estimate(forecaster.overall, _ONLY, index, features)
            if nearest >= 0:
                blend = first_weight / total * estimate(local, nearest, index, features)
                if second >= 0:
                    blend += second_weight / total * estimate(local, second, index, features)
                blend -= terms[_OVERALL]
                terms[_CONFIDENT] = blend * (1 - uncertainty)
                terms[_UNCERTAIN] = blend * uncertainty * min(1.0, 5 * total)
            change = estimate(forecaster.combiner, index, _ONLY, terms)
            change = bounded(change, _MOST_CHANGE + 2 * abs(level))
            prediction = bounded(scale["centre"] + (level + change) * scale["unit"], LARGEST)
        forecaster.predictions[slot, index] = prediction


@kernel(callee_only=True)
def forecast_step(
    forecaster: Forecaster, row: Array, neighbours: Neighbours, learning: bool, seam: bool
) -> int:
    """Check and learn from the prediction that is due. Return the slot of the new one."""
    counters, horizon = forecaster.counters[0], len(forecaster.predictions)
    slot = counters["ticks"] % horizon
    if seam:
        counters["checked_from"] = counters["ticks"] + horizon + forecaster.settling
    guessing = horizon <= forecaster.window.longest_bridge and not seam
    guesses = forecaster.predictions[slot][: row.size * guessing]
    push_window(forecaster.window, row, guesses, learning, seam)
    _follow_scales(forecaster)
    if _write_targets(forecaster, row, slot) and learning:
        _learn(forecaster, slot)
    if neighbours.recruited and learning:
        reset_covariance(forecaster.local, neighbours.nearest)
    _predict(forecaster, neighbours, slot)
    counters["ticks"] += 1
    return slot
