"""A Gaussian of the features for each node, and each channel's expectation given the others.

This is Gaussian mixture regression. Channels are modelled in groups, so that the cost grows in step
with their number. The last node pools what all the others have learned.
"""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES, load, multiply_add, padded, store, sum_of
from hsom_ros.common.arrays import Array, aligned_zeros
from hsom_ros.models.stream.detector.constants import POOLED_SHARE, SHRINKAGE, SLOPE_ERROR
from hsom_ros.models.stream.detector.features import FEATURES

TARGETS = 2  # The level and the vibration are predicted. Slope and sign only help to.
LARGEST_GROUP = 64


class LocalModels(NamedTuple):
    """A feature has its own count, since a channel may be missing or have started afresh."""

    counts: Array  # (nodes + 1, features)
    means: Array
    scatter: Array  # (nodes + 1, features, group's features): the lower triangle of each group.
    weights: Array  # (nodes + 1, targets, group's features): from features to a residual.
    variances: Array  # (nodes + 1, targets). 0 until the node is solved.
    frames: Array  # (nodes + 1, groups, 2): how many were learned, and how many when last solved.
    ridge: Array
    scratch_matrix: Array
    scratch_block: Array
    scratch_vectors: Array
    scratch_sums: Array


def usual_group_size(channels: int) -> int:
    groups = 1 if channels <= LARGEST_GROUP else math.ceil(2 * channels / LARGEST_GROUP)
    return math.ceil(channels / groups)


def new_local_models(channels: int, group_size: int, nodes: int) -> LocalModels:
    width = padded(FEATURES * group_size)
    groups = math.ceil(FEATURES * channels / width)
    targets = groups * width // FEATURES * TARGETS
    return LocalModels(
        counts=np.zeros((nodes + 1, groups * width)),
        means=np.zeros((nodes + 1, groups * width)),
        scatter=aligned_zeros((nodes + 1, groups * width, width), np.float32),
        weights=aligned_zeros((nodes + 1, targets, width), np.float32),
        variances=np.zeros((nodes + 1, targets)),
        frames=np.zeros((nodes + 1, groups, 2)),
        ridge=np.ones(groups * width),
        scratch_matrix=aligned_zeros((width, width), np.float64),
        scratch_block=aligned_zeros((FEATURES, LANES), np.float64),
        scratch_vectors=aligned_zeros((2, groups * width), np.float32),
        scratch_sums=np.zeros((3, targets)),
    )


@kernel(callee_only=True)
def learn_frame(models: LocalModels, node: int, frame: Array, weight: float) -> None:
    """Add a frame to a node's mean and scatter, by Welford's method. NaN is skipped."""
    offsets = models.scratch_vectors[0]
    width, pooled = models.scatter.shape[2], len(models.counts) - 1
    for feature in range(frame.size):
        offsets[feature] = 0
        if frame[feature] == frame[feature]:
            before = models.counts[node, feature]
            share, offset = weight / (before + weight), frame[feature] - models.means[node, feature]
            models.counts[node, feature] += weight
            models.counts[pooled, feature] += weight * (weight == 1)
            models.means[node, feature] += share * offset
            offsets[feature] = math.sqrt(before * share) * offset
    for model in range(node, pooled + (weight == 1), pooled - node):
        scatter = models.scatter[model]
        for feature in range(frame.size):
            start = feature - feature % width
            for first in range(0, feature - start + 1, LANES):
                old, part = load(scatter, (feature, first)), load(offsets, start + first)
                store(scatter, (feature, first), multiply_add(part, offsets[feature], old))
        for group in range(models.frames.shape[1]):
            models.frames[model, group, 0] += weight


@kernel(inline=True)
def forget_node(models: LocalModels, node: int) -> None:
    for feature in range(models.counts.shape[1]):
        models.counts[node, feature] = 0
        for first in range(0, models.scatter.shape[2], LANES):
            store(models.scatter[node], (feature, first), 0.0)
    for group in range(models.frames.shape[1]):
        models.frames[node, group, 0] = models.frames[node, group, 1] = 0
    for target in range(models.variances.shape[1]):
        models.variances[node, target] = 0


@kernel(inline=True)
def discount_pooled(models: LocalModels, share: float) -> None:
    """Keep only `share` of the weight of what the pooled node has learned."""
    counts, scatter = models.counts[-1], models.scatter[-1]
    for feature in range(counts.size):
        counts[feature] *= share
        for first in range(0, scatter.shape[1], LANES):
            store(scatter, (feature, first), load(scatter, (feature, first)) * share)


@kernel(callee_only=True)
def _invert(matrix: Array) -> None:
    """Gauss-Jordan, in place. A positive definite matrix needs no pivoting."""
    for pivot in range(len(matrix)):
        scale = 1 / max(matrix[pivot, pivot], 1e-12)
        matrix[pivot, pivot] = 1
        for first in range(0, matrix.shape[1], LANES):
            store(matrix, (pivot, first), load(matrix, (pivot, first)) * scale)
        for row in range(len(matrix)):
            factor = -matrix[row, pivot]
            if row != pivot and factor != 0:
                matrix[row, pivot] = 0
                for first in range(0, matrix.shape[1], LANES):
                    old, part = load(matrix, (row, first)), load(matrix, (pivot, first))
                    store(matrix, (row, first), multiply_add(part, factor, old))


@kernel(inline=True)
def _covariance(models: LocalModels, node: int, row: int, column: int) -> float:
    """Return a node's covariance of two features, shrunk toward the pooled one."""
    counts, pooled, at = models.counts, len(models.counts) - 1, column % models.scatter.shape[2]
    prior = models.scatter[pooled, row, at] / math.sqrt(
        (counts[pooled, row] + 1) * (counts[pooled, column] + 1)
    )
    if node == pooled:
        return prior
    total = (counts[node, row] + SHRINKAGE) * (counts[node, column] + SHRINKAGE)
    return (models.scatter[node, row, at] + SHRINKAGE * prior) / math.sqrt(total)


@kernel(callee_only=True)
def solve(models: LocalModels, node: int, group: int) -> None:
    """Regress each channel of a group on the others' features, through the precision matrix."""
    precision, own, width = models.scratch_matrix, models.scratch_block, models.scatter.shape[2]
    start = group * width
    for row in range(width):
        for column in range(row + 1):
            covariance = _covariance(models, node, start + row, start + column)
            precision[row, column] = precision[column, row] = covariance
        # The share allows for the rounding of sums in float32.
        precision[row, row] += models.ridge[start + row] + 1e-4 * precision[row, row]
    _invert(precision)
    for first in range(0, width, FEATURES):
        for row in range(FEATURES):
            for column in range(FEATURES):
                own[row, column] = precision[first + row, first + column]
        _invert(own)
        for row in range(TARGETS):
            target = (start + first) // FEATURES * TARGETS + row
            models.variances[node, target] = min(1e6, max(1e-12, own[row, row]))
            for column in range(width):
                weight = 0.0
                for inner in range(FEATURES):
                    weight += own[row, inner] * precision[first + inner, column]
                models.weights[node, target, column] = weight if abs(weight) < 1e6 else 0.0
    models.frames[node, group, 1] = models.frames[node, group, 0]


@kernel(inline=True)
def solve_unsolved(models: LocalModels) -> None:
    for node in range(len(models.frames)):
        for group in range(models.frames.shape[1]):
            if models.frames[node, group, 0] > 0 == models.frames[node, group, 1]:
                solve(models, node, group)


@kernel(inline=True)
def solve_stalest(models: LocalModels, needed: int) -> None:
    """Solve the one model that has grown most since it last was, if by a quarter or more.

    If the `needed` node has no solution at all, it goes first.
    """
    stalest, its_group, most = -1, 0, 1.25
    for node in range(len(models.frames)):
        for group in range(models.frames.shape[1]):
            learned, solved = models.frames[node, group, 0], models.frames[node, group, 1]
            learned *= 1e9 if node == needed and solved == 0 else 1.0
            if learned > most * (solved + 3):
                stalest, its_group, most = node, group, learned / (solved + 3)
    if stalest >= 0:
        solve(models, stalest, its_group)


@kernel(inline=True)
def convert_feature(models: LocalModels, feature: int, gain: float, shift: float) -> None:
    """Express what was learned in a feature's new scale. With a gain of 0, forget it."""
    width = models.scatter.shape[2]
    at = feature % width
    for node in range(len(models.counts)):
        models.counts[node, feature] *= gain != 0
        models.means[node, feature] = models.means[node, feature] * gain + shift
        models.frames[node, feature // width, 1] = 0
        for other in range(width):
            models.scatter[node, feature, other] *= gain
            models.scatter[node, feature - at + other, at] *= gain
        first = (feature - at) // FEATURES * TARGETS
        for target in range(first, first + width // FEATURES * TARGETS):
            models.variances[node, target] = 0


@kernel(callee_only=True)
def find_residuals(models: LocalModels, nodes: Array, frame: Array, found: Array) -> None:
    """Fill `found` with each target's expected value and deviation, from the nearest `nodes`.

    Their estimates are weighted by inverse variance. The deviation is 0 where nothing is known, and
    a missing feature adds to it.
    """
    offsets, unknowns = models.scratch_vectors[0], models.scratch_vectors[1]
    sums, width, pooled = models.scratch_sums, models.scatter.shape[2], len(models.counts) - 1
    for target in range(found.shape[1]):
        sums[0, target] = sums[1, target] = sums[2, target] = 0
    for node in nodes:
        incomplete = False
        for feature in range(frame.size):
            offsets[feature], unknowns[feature] = frame[feature] - models.means[node, feature], 0
            if offsets[feature] != offsets[feature] or models.counts[node, feature] == 0:
                offsets[feature], unknowns[feature] = 0, _covariance(models, node, feature, feature)
                incomplete |= unknowns[feature] > 0
        weights = models.weights[node]
        for target in range(found.shape[1]):
            feature = target // TARGETS * FEATURES + target % TARGETS
            start, count = feature - feature % width, models.counts[node, feature]
            if count == 0 or models.variances[node, target] == 0:
                continue
            total = unknown = load(offsets, start) * 0.0
            for first in range(0, width, LANES):
                total = multiply_add(
                    load(weights, (target, first)), load(offsets, start + first), total
                )
            for first in range(0, width * incomplete, LANES):
                weight = load(weights, (target, first))
                unknown = multiply_add(weight * weight, load(unknowns, start + first), unknown)
            move = offsets[feature] - sum_of(total)
            variance = models.variances[node, target] + (SLOPE_ERROR * move) ** 2 + sum_of(unknown)
            variance += POOLED_SHARE * models.variances[pooled, target]
            precision = 1 / (variance * (1 + SHRINKAGE / count))
            sums[0, target] += precision * (models.means[node, feature] + move)
            sums[1, target] += precision
            sums[2, target] += 1
    for target in range(found.shape[1]):
        found[0, target] = sums[0, target] / max(sums[1, target], 1e-30)
        found[1, target] = math.sqrt(sums[2, target] / max(sums[1, target], 1e-30))
