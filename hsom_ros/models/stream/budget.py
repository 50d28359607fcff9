"""Gives a stream model another budget of false alarms, with no new learning."""

import dataclasses

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.models.stream.detector.constants import ONLINE_PERIOD, RARITY
from hsom_ros.models.stream.detector.limits import WIDEST, extrapolation
from hsom_ros.models.stream.model import StreamModel


def with_budget(model: StreamModel, false_alarms_per_hour: float) -> StreamModel:
    """Return a copy whose limits are extrapolated from the same records to that budget."""
    config = dataclasses.replace(model.config, false_alarms_per_hour=false_alarms_per_hour)
    changed = StreamModel.from_description(model.describe() | {"config": config.to_mapping()})
    changed._checksums = model._checksums  # The checkpoints that it came from are still its own.
    known = model.arrays()
    for name, array in changed.arrays().items():
        array[...] = known[name]
    detector, order = changed.detector.state, changed.monitor.state.order
    ratio = false_alarms_per_hour / model.config.budget
    online = 1 if model.training else ONLINE_PERIOD
    _move_margins(detector.statistics, online * detector.period, ratio)
    _move_margins(detector.map_distance, detector.period, ratio)
    _move_margins(order.statistic, order.period, ratio)
    detector.counters["limits_left"] = 0
    return changed


def _move_margins(statistics: Array, period: float, ratio: float) -> None:
    """Do to margins that were set for `ratio` times `period` what `learn_peak` would for it."""
    blocks, reach = np.maximum(1, statistics["blocks"]), np.vectorize(extrapolation.py_func)
    further = reach(RARITY * period, blocks) - reach(RARITY * period * ratio, blocks)
    moved = np.log(statistics["margin"]) + further * (statistics["tail"] + 1 / blocks)
    statistics["margin"] = np.exp(np.clip(moved, 0, WIDEST) * (statistics["blocks"] > 0))
