"""Gives a detector a first, coarse idea of normal from a model that had none.

Layer 1's nodes hold levels that the channels have had together. Each becomes a context node, whose
local model has that mean and a generous variance. Further learning refines them.
"""

from typing import TYPE_CHECKING

import numpy as np

from hsom_ros.core.arrays import Array
from hsom_ros.models.stream.detector.constants import CLIP, LEAST_MOTION, SHORT, SHRINKAGE
from hsom_ros.models.stream.detector.features import FEATURES, ROUNDING
from hsom_ros.models.stream.detector.local_models import TARGETS
from hsom_ros.models.stream.layers import NEW_SHAPE
from hsom_ros.models.stream.scaling import SMALLEST

if TYPE_CHECKING:
    from hsom_ros.models.stream.model import StreamModel

_FRAMES = 10 * SHRINKAGE  # What each node counts for.
_LONE_DEVIATION, _UNCOVERED = 1.5, 4
# Nothing was measured, so these stand for records, in the order of the statistics.
_RECORDS = (60.0, 6.0, 1.0, 0.4, *(0.4, 0.2, 0.1, 10.0), *(0.3, 0.3, 0.1, 10.0))


def seed_detector(model: "StreamModel", levels: Array, ages: Array, runs: Array) -> None:
    state, seen, moved = model.detector.state, ages > 0, (ages > 0) & (levels["resolution"] > 0)
    filters, channels, frames = state.filters, state.channels, ages // state.frame_ticks
    centre = np.where(seen, levels["usual"], 0.0)
    low, high = (np.where(moved, levels[end], centre) - centre for end in ("lowest", "highest"))
    resolution = moved * np.maximum(levels["resolution"], ROUNDING * np.abs(centre))
    deviation = 1.25 * levels["spread"]  # It was a mean absolute one.
    unit = np.max([deviation, (high - low) / CLIP, 2 * resolution], axis=0) * moved
    filters["centre"] = filters["raw"] = centre
    filters["unit"], filters["resolution"], filters["floor"] = unit, resolution, moved / 100
    unit = np.maximum(unit, SMALLEST)
    filters["variance"] = (moved * deviation / unit) ** 2
    filters["frames"], filters["samples"] = frames, ages
    channels["low"], channels["high"], channels["age"] = low / unit, high / unit, ages
    channels["motion"] = channels["robot_motion"] = moved * frames
    channels["longest_gap"], channels["most_repeats"] = runs["longest_gap"], runs["most_repeats"]
    if not moved.any():
        return
    state.counters[["frames", "motion", "days"]] = frames.max(), frames.max(), LEAST_MOTION
    points, deviations = _prototypes(model, centre, unit, moved)
    covered = 1 < len(points) < model.config.shape_nodes
    _seed_nodes(model, points, deviations, moved)
    blocks = max(1, frames.max() // SHORT)
    state.statistics[["blocks", "turnover"]] = blocks, blocks + blocks // 2
    # Levels alone say little of a robot that has more shapes than layer 1 had nodes for.
    records = np.multiply(_RECORDS, 1 if covered else _UNCOVERED)
    state.statistics["newer"], state.statistics["typical"] = records, np.log(records)


def _prototypes(
    model: "StreamModel", centre: Array, unit: Array, moved: Array
) -> tuple[Array, Array]:
    """Return each node's levels, and how far each channel may lie from them."""
    window, shapes, count = model.front.state.window, model.layers[0], model.n_inputs
    channels = model.detector.state.channels
    used = min(shapes.nodes_used, model.config.context_nodes)
    if count > len(window.scratch_groups) or used < 2:  # Its nodes held sums of channels.
        return np.zeros((1, count)), np.maximum(
            _LONE_DEVIATION, (channels["high"] - channels["low"]) / 3
        )
    raw = (
        shapes.weights[:used, :count] * window.mixing * window.scales["unit"]
        + window.scales["centre"]
    )
    with np.errstate(over="ignore"):
        points = np.clip(moved * (raw - centre) / unit, -CLIP, CLIP)
    # Frames are smoothed, so a quick channel swings less in them than in its samples.
    reference = model.front.state.summary.reference
    pace = reference["speed"] / np.maximum(reference["spread"], SMALLEST)
    kept = 1 / (1 + (pace * 0.7 * (model.detector.state.frame_ticks - 1)) ** 2)
    gaps = (points[:, None] - points) ** 2
    nearest = (gaps.sum(axis=2) + np.diag(np.full(used, np.inf))).argmin(axis=1)
    spacing = np.sqrt(gaps[np.arange(used), nearest].mean(axis=0))
    # Nodes were recruited at twice this distance.
    reach = np.sqrt(NEW_SHAPE * count) * 0.5
    return points * kept, np.maximum(reach, spacing) + 1 - kept


def _seed_nodes(model: "StreamModel", points: Array, deviations: Array, moved: Array) -> None:
    state, layer, used = model.detector.state, model.detector.layer, len(points)
    models, at, variances = state.models, state.channels["at"][moved], deviations[moved] ** 2
    weights = np.zeros(layer.weights.shape)
    weights[:used, at] = models.means[:used, at] = points[:, moved]
    layer.weights = weights
    layer.state.som.counters["used"] = used
    layer.state.som.lessons[:used] = _FRAMES
    state.context.counters[["frames", "usual"]] = used * _FRAMES, variances.sum()
    state.channels["mismatch"] = deviations**2
    targets, columns = at // FEATURES * TARGETS, at % models.scatter.shape[2]
    for node in *range(used), -1:
        models.counts[node, at] = models.frames[node] = _FRAMES
        models.scatter[node, at, columns] = _FRAMES * variances
        models.weights[node, targets, columns] = 1
        models.variances[node, targets] = variances / (2 if node >= 0 else 1)
