"""All that the detector keeps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array, ranged, registers
from hsom_ros.core.layer import Layer
from hsom_ros.models.stream.config import Spans
from hsom_ros.models.stream.detector.constants import FRAME_SECONDS, LONG, SHORT
from hsom_ros.models.stream.detector.context import Context, new_context
from hsom_ros.models.stream.detector.features import FEATURES, new_filters
from hsom_ros.models.stream.detector.limits import new_hysteresis, new_statistics
from hsom_ros.models.stream.detector.local_models import LocalModels, new_local_models
from hsom_ros.models.stream.detector.statistics import CAUSES, STATISTICS, new_residuals
from hsom_ros.models.stream.layers import new_layer
from hsom_ros.models.stream.parts import records


class DetectorState(NamedTuple):
    context: Context
    models: LocalModels
    filters: Array
    today: Array
    statistics: Array  # (channels, STATISTICS)
    map_distance: Array  # The statistic of the distance from the map.
    hold: Array
    channels: Array
    queue: Array  # A ring of frames that wait to be learned, each followed by who was moving.
    dwell: Array  # For each node, the recent frames spent in it.
    node_energy: (
        Array  # (nodes, channels + 1): sums of squared residuals in this alarm, and their count.
    )
    counters: Array
    scratch_frame: Array
    scratch_found: Array
    frame_ticks: int
    memory: int
    period: float  # The blocks that the budget gives one false alarm.


def new_detector(
    channels: Sequence[str],
    commands: Sequence[str],
    group_size: int,
    nodes: int,
    spans: Spans,
    rate: float | None,
) -> tuple[Layer, DetectorState]:
    count, frame_ticks = len(channels), max(1, round(FRAME_SECONDS * (rate or 1)))
    models = new_local_models(count, group_size, nodes)
    features = models.ridge.size
    # The detector decides when to recruit, so no distance is enough for the layer itself.
    layer = new_layer(features, nodes, map_learning=True, recruit_distance=1e30)
    facts = [
        "novelty",
        "fast_novelty",
        "pending",
        "error",
        "low",
        "high",
        "mismatch",
        "far_share",
        "blame",
    ]
    watched = records(
        count,
        at=ranged(0, 0, features - FEATURES),
        pending_cause=ranged(0, 0, len(CAUSES) - 1),
        cause=ranged(0, 0, len(CAUSES) - 1),
        **dict.fromkeys(["command", "warm_up", "age", "motion", "robot_motion"], 0),
        joined=0,  # The frames that had been learned without it.
        days_missed=0,
        **dict.fromkeys(["longest_gap", "most_repeats", "blamed", "relearning", "unjudged"], 0),
        # In an alarm: its novelty of late, and whether an earlier fault names or explains it.
        recent=0.0,
        named=0,
        explained=0,
        **dict.fromkeys(facts, 0.0),
    )
    # The fields of one joint or sensor stay side by side, and so in one group.
    parents = [name.rpartition(".")[0] for name in channels]
    firsts = {parent: index for index, parent in reversed(list(enumerate(parents)))}
    order = np.argsort([firsts[parent] for parent in parents], kind="stable")
    watched["at"][order] = FEATURES * np.arange(count)
    watched["command"], watched["warm_up"] = np.isin(channels, commands), spans.warm_up
    context = new_context(layer.state, features)
    context.caps[watched["at"][watched["command"] > 0] // FEATURES] = 1e30
    clocks = ["ticks", "frames", "frames_today", "days", "motion", "familiar", "still"]
    countdowns = [
        "limits_left",
        "unjudged",
        "alarm",
        "waiting",
        "suppressed",
        "unfamiliar",
        "hold_off",
        "accepting",
    ]
    return layer, DetectorState(
        context=context,
        models=models,
        filters=new_filters(count),
        today=new_residuals(count),
        statistics=new_statistics(count * STATISTICS).reshape(count, STATISTICS),
        map_distance=new_statistics(1),
        hold=new_hysteresis(frame_ticks / (rate or 1)),
        channels=watched,
        queue=np.zeros((LONG + 1, features + count), np.float32),
        dwell=np.zeros(nodes),
        node_energy=np.zeros((nodes, count + 1)),
        counters=registers(
            head=ranged(0, 0, LONG),
            queued=ranged(0, 0, LONG),
            distance=0.0,
            faults=0,  # In the standing alarm.
            fault_age=0,
            **dict.fromkeys(clocks + countdowns, 0),
        ),
        scratch_frame=np.zeros(features),
        scratch_found=np.zeros((2, models.variances.shape[1])),
        frame_ticks=frame_ticks,
        memory=spans.memory,
        period=spans.false_alarm_period / frame_ticks / SHORT,
    )
