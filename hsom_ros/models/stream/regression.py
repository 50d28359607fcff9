"""A bank of linear models, each learned online by recursive least squares."""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES, load, multiply_add, store, sum_of
from hsom_ros.common.arrays import Array, aligned_zeros

_FORGET_EVERY = 16


class LinearModels(NamedTuple):
    weights: Array  # (models, outputs, features). Features come in whole groups of lanes.
    covariances: Array  # (models, features, features)
    updates: Array
    scratch_gain: Array
    prior: float  # The variance of a weight about which nothing is known.
    inflation: float  # What forgetting multiplies a covariance by.


def new_linear_models(
    models: int, outputs: int, features: int, prior: float, memory: float
) -> LinearModels:
    """An update fades to 1/e over the next `memory` updates of the same model."""
    covariances = aligned_zeros((models, features, features), np.float64)
    covariances[:] = prior * np.eye(features)
    return LinearModels(
        weights=aligned_zeros((models, outputs, features), np.float64),
        covariances=covariances,
        updates=np.zeros(models, np.int64),
        scratch_gain=aligned_zeros((features,), np.float64),
        prior=float(prior),
        inflation=math.exp(_FORGET_EVERY / memory),
    )


@kernel(inline=True)
def _dot(left: Array, right: Array) -> float:
    total = load(left, 0) * load(right, 0)
    for first in range(LANES, left.size, LANES):
        total = multiply_add(load(left, first), load(right, first), total)
    return sum_of(total)


@kernel(inline=True)
def estimate(bank: LinearModels, model: int, output: int, features: Array) -> float:
    return _dot(bank.weights[model, output], features)


@kernel(callee_only=True)
def leverage(bank: LinearModels, model: int, features: Array) -> float:
    """Return the variance of an estimate at `features`, and leave their gain in the scratch."""
    covariance, gain = bank.covariances[model], bank.scratch_gain
    for first in range(0, gain.size, LANES):
        even = load(covariance, (0, first)) * features[0]
        odd = load(covariance, (1, first)) * features[1]
        for pair in range(1, gain.size // 2):
            row = np.uint64(2 * pair)
            after = row + np.uint64(1)
            even = multiply_add(load(covariance, (row, first)), features[row], even)
            odd = multiply_add(load(covariance, (after, first)), features[after], odd)
        store(gain, first, even + odd)
    return _dot(gain, features)


@kernel(callee_only=True)
def reset_covariance(bank: LinearModels, model: int) -> None:
    """Reset a model's covariance to the prior, so that it learns fast. Its weights stay."""
    covariance = bank.covariances[model]
    for row in range(len(covariance)):
        for first in range(0, len(covariance), LANES):
            store(covariance, (row, first), 0.0)
        covariance[row, row] = bank.prior


@kernel(inline=True)
def _shrink(covariance: Array, gain: Array, factor: float) -> None:
    """Subtract `(factor * gain)` times its own transpose, which keeps the symmetry exact."""
    for first in range(0, gain.size, LANES):
        store(gain, first, load(gain, first) * factor)
    for first in range(0, gain.size, LANES):
        part = load(gain, first)
        for row in range(gain.size):
            shrunk = multiply_add(part, -gain[row], load(covariance, (row, first)))
            store(covariance, (row, first), shrunk)


@kernel(callee_only=True)
def _forget(bank: LinearModels, model: int) -> None:
    """Exponential forgetting: inflate the covariance, and bound it along one feature in turn.

    Without the bound it would wind up in the directions that the signal does not excite.
    """
    covariance, gain = bank.covariances[model], bank.scratch_gain
    feature = bank.updates[model] // _FORGET_EVERY % gain.size
    for row in range(gain.size):
        for first in range(0, gain.size, LANES):
            store(covariance, (row, first), load(covariance, (row, first)) * bank.inflation)
        gain[row] = covariance[row, feature]
    excess = gain[feature] - bank.prior
    if excess > 0:
        _shrink(covariance, gain, math.sqrt(excess) / gain[feature])


@kernel(callee_only=True)
def rls_update(
    bank: LinearModels, model: int, features: Array, targets: Array, noise: float
) -> None:
    """Do one step of recursive least squares, for an error of variance `noise`.

    An output whose target is NaN keeps its weights.
    """
    spread = leverage(bank, model, features)
    if not 0 <= spread < 1e300:  # Rounding has broken the covariance.
        reset_covariance(bank, model)
        return
    gain, weights = bank.scratch_gain, bank.weights[model]
    share = 1 / (noise + spread)
    for output in range(len(weights)):
        step = (targets[output] - _dot(weights[output], features)) * share
        if step == step:
            for first in range(0, gain.size, LANES):
                moved = multiply_add(load(gain, first), step, load(weights, (output, first)))
                store(weights, (output, first), moved)
    _shrink(bank.covariances[model], gain, math.sqrt(share))
    bank.updates[model] += 1
    if bank.updates[model] % _FORGET_EVERY == 0:
        _forget(bank, model)
