"""Gives a detector a first, coarse idea of normal from a model that had none.

Layer 1's nodes hold levels that the channels have had together. Each becomes a context node, whose
local model has that mean and a generous variance. A frozen model judges by these. None of it counts
as experience, so a model that goes on learning is as cautious as a young one, and soon replaces it.
"""

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.core.layer import Layer
from hsom_ros.core.recruiting import place_nodes
from hsom_ros.core.scaler import SMALLEST
from hsom_ros.models.stream.detector.constants import CLIP, LEAST_MOTION, LONG, SHRINKAGE, SMOOTHING
from hsom_ros.models.stream.detector.features import FEATURES, ROUNDING, SIGN, SLOPE
from hsom_ros.models.stream.detector.layer import Detector
from hsom_ros.models.stream.detector.local_models import TARGETS
from hsom_ros.models.stream.detector.statistics import FLOORS
from hsom_ros.models.stream.layers import NEW_SHAPE
from hsom_ros.models.stream.preprocessor import Preprocessor

_BLOCKS = 30  # The age of the records: so young that learning soon drops them.
_LONE_DEVIATION = 1.5
# Nothing was measured, so these stand for records, in the order of the statistics.
_RECORDS = (3.0, 6.0, 1.0, 0.3, *(0.12, 0.05, 0.0, 4.0), *(0.15, 0.12, 0.0, 4.0))
# Where layer 1 does not show all of the robot's work, and little is known but the ranges.
_ROUGH_RECORDS = (6.0, 8.0, 1.0, 1.3, *(0.25, 0.15, 0.15, 4.0), *(0.9, 0.25, 0.15, 4.0))


def seed_detector(
    detector: Detector,
    preprocessor: Preprocessor,
    shapes: Layer,
    levels: Array,
    ages: Array,
    runs: Array,
) -> None:
    """Fill a new detector from format 1's `levels`, `ages` and `runs` of gaps and repeats."""
    state, seen, moved = detector.state, ages > 0, (ages > 0) & (levels["resolution"] > 0)
    filters, channels, frames = state.filters, state.channels, ages // state.frame_ticks
    centre = np.where(seen, levels["usual"], 0.0)
    low, high = (np.where(moved, levels[end], centre) - centre for end in ("lowest", "highest"))
    resolution = moved * np.maximum(levels["resolution"], ROUNDING * np.abs(centre))
    deviation = 1.25 * levels["spread"]  # It was a mean absolute one.
    unit = np.max([deviation, (high - low) / CLIP, 2 * resolution], axis=0) * moved
    filters["centre"] = filters["raw"] = centre
    filters["unit"], filters["resolution"] = unit, resolution
    # The noise is unknown. A floor this coarse hides it, until learning measures it.
    filters["floor"] = moved
    unit = np.maximum(unit, SMALLEST)
    filters["variance"] = (moved * deviation / unit) ** 2
    filters["frames"], filters["samples"] = np.minimum(frames, LEAST_MOTION), ages
    channels["low"], channels["high"], channels["age"] = low / unit, high / unit, ages
    channels["motion"] = channels["robot_motion"] = moved * frames
    channels["longest_gap"], channels["most_repeats"] = runs["longest_gap"], runs["most_repeats"]
    if not moved.any():
        return
    state.counters["motion"] = min(frames.max(), LEAST_MOTION)
    # A fault that is there from the start must show before anything is learned.
    state.counters["hold_off"] = 0 if detector.warming_up else LONG
    points, deviations = _prototypes(detector, preprocessor, shapes, centre, unit, moved)
    rough = not 1 < len(points) < min(shapes.config.nodes, detector.layer.config.nodes)
    if rough:
        deviations = np.maximum(deviations, (channels["high"] - channels["low"]) / 4)
    _seed_nodes(detector, points, deviations, moved)
    state.statistics[["blocks", "turnover"]] = state.map_distance[["blocks", "turnover"]] = _BLOCKS
    records = _ROUGH_RECORDS if rough else _RECORDS
    state.statistics["newer"], state.statistics["typical"] = records, np.log(FLOORS)


def _prototypes(
    detector: Detector,
    preprocessor: Preprocessor,
    shapes: Layer,
    centre: Array,
    unit: Array,
    moved: Array,
) -> tuple[Array, Array]:
    """Return each node's levels, and how far each channel may lie from them."""
    window, count = preprocessor.state.window, len(centre)
    channels = detector.state.channels
    used = min(shapes.nodes_used, detector.layer.config.nodes)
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
    reference = preprocessor.state.summary.reference
    pace = reference["speed"] / np.max(
        [reference["spread"], reference["speed"] / CLIP, np.full(count, SMALLEST)], axis=0
    )
    kept = 1 / (1 + (pace * SMOOTHING * (detector.state.frame_ticks - 1)) ** 2)
    gaps = (points[:, None] - points) ** 2
    nearest = (gaps.sum(axis=2) + np.diag(np.full(used, np.inf))).argmin(axis=1)
    spacing = np.sqrt(gaps[np.arange(used), nearest].mean(axis=0))
    # Nodes were recruited at twice this distance.
    reach = np.sqrt(NEW_SHAPE * count) * 0.5
    return points * kept, np.maximum(reach, spacing) + 1 - kept


def _seed_nodes(detector: Detector, points: Array, deviations: Array, moved: Array) -> None:
    state, used = detector.state, len(points)
    models, at, variances = state.models, state.channels["at"][moved], deviations[moved] ** 2
    models.means[:used, at] = points[:, moved]
    place_nodes(detector.layer.state.som, models.means[:used])
    state.context.counters["usual"] = variances.sum()
    for unknown in SLOPE, SIGN:  # They would make every node seem as far as any other.
        state.context.scales[at + unknown] = 1e-3
    state.channels["mismatch"] = deviations**2
    targets, columns = at // FEATURES * TARGETS, at % models.scatter.shape[2]
    for node in *range(used), -1:
        models.counts[node, at] = models.frames[node] = 1
        models.scatter[node, at, columns] = variances
        models.weights[node, targets, columns] = 1
        # The variance of a node of one frame is inflated, and these allow for that already.
        models.variances[node, targets] = variances / (2 if node >= 0 else 1) / SHRINKAGE
