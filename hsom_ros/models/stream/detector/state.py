"""All that the detector keeps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array, ranged, records, registers
from hsom_ros.core.layer import Layer
from hsom_ros.models.stream.config import Spans
from hsom_ros.models.stream.detector.constants import FRAME_SECONDS, LONG, SHORT
from hsom_ros.models.stream.detector.context import Context, new_context
from hsom_ros.models.stream.detector.features import FEATURES, new_filters
from hsom_ros.models.stream.detector.limits import new_hysteresis, new_statistics
from hsom_ros.models.stream.detector.local_models import LocalModels, new_local_models
from hsom_ros.models.stream.detector.statistics import CAUSES, STATISTICS, new_residuals
from hsom_ros.models.stream.layers import new_layer


class DetectorState(NamedTuple):
    context: Context
    models: LocalModels
    filters: Array  # See new_filters.
    today: Array  # See new_residuals.
    statistics: Array  # (channels, STATISTICS)
    map_distance: Array  # The statistic of the distance from the map.
    hold: Array  # The alarm's hysteresis.
    channels: Array
    queue: Array  # A ring of frames to be learned, each with a flag for each moving channel.
    dwell: Array  # For each node, the recent frames spent in it.
    node_energy: Array  # (nodes, channels + 1): this alarm's summed `energy`, and its frames.
    counters: Array
    scratch_frame: Array
    scratch_found: Array  # (2, targets): each one's expected value and deviation.
    frame_ticks: int
    memory: int
    period: float  # The blocks that the budget gives one false alarm.


def _new_channels(count: int, features: int) -> Array:
    return records(
        count,
        at=ranged(0, 0, features - FEATURES),  # Where its features start in a frame.
        pending_cause=ranged(0, 0, len(CAUSES) - 1),
        cause=ranged(0, 0, len(CAUSES) - 1),
        command=0,
        warm_up=0,  # The `age`, in healthy ticks, from which it is judged.
        age=0,
        motion=0,  # Learned frames in which it moved.
        robot_motion=0,  # Learned frames in which any channel did.
        joined=0,  # The frames that had been learned without it.
        days_missed=0,
        longest_gap=0,  # The longest healthy runs of NaN, and of one value, in ticks.
        most_repeats=0,
        blamed=0,  # Frames left in which caution does not widen its limits.
        relearning=0,  # Frames left to learn after it was accepted or added.
        unjudged=0,  # Frames in a row without a level.
        recent=0.0,  # In an alarm: a moving average of its novelty.
        named=0,  # Whether an earlier fault of this alarm names it, or explains it.
        explained=0,
        novelty=0.0,  # Its worst statistic, as a share of the limit.
        fast_novelty=0.0,  # The same, without the long averages.
        pending=0.0,  # A novelty that is kept while an alarm waits to be confirmed.
        error=0.0,  # Its level less the expected one.
        low=0.0,  # The range of its learned levels.
        high=0.0,
        mismatch=0.0,  # Its usual squared distance from the nearest node.
        far_share=0.0,  # The share of recent frames in which it was much further.
        blame=0.0,  # The sum of the evidence against it in this fault.
    )


def _new_counters() -> Array:
    return registers(
        head=ranged(0, 0, LONG),
        queued=ranged(0, 0, LONG),
        distance=0.0,  # Squared, from the latest frame to the map.
        faults=0,  # In the standing alarm.
        fault_age=0,  # Frames since the last of them began.
        ticks=0,
        frames=0,  # Learned ones.
        frames_today=0,
        days=0,
        motion=0,  # Learned frames in which any channel moved.
        familiar=0,  # The same, since an alarm was last suppressed.
        still=0,  # Frames since any channel moved.
        limits_left=0,  # Frames until the limits are worked out again.
        unjudged=0,  # Frames in a row in which no channel was judged.
        alarm=0,
        waiting=0,  # Frames for which an alarm has waited to be confirmed.
        suppressed=0,  # Frames left in which new behaviour suppresses alarms.
        unfamiliar=0,  # Frames left with that status.
        hold_off=0,  # Frames left without learning, after a restart in an alarm.
        accepting=0,  # Whether any channel is `relearning`.
    )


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
    watched = _new_channels(count, features)
    # The fields of one joint or sensor stay side by side, and so in one group.
    parents = [name.rpartition(".")[0] for name in channels]
    firsts = {parent: index for index, parent in reversed(list(enumerate(parents)))}
    order = np.argsort([firsts[parent] for parent in parents], kind="stable")
    watched["at"][order] = FEATURES * np.arange(count)
    watched["command"], watched["warm_up"] = np.isin(channels, commands), spans.warm_up
    context = new_context(layer.state, features)
    context.caps[watched["at"][watched["command"] > 0] // FEATURES] = 1e30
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
        counters=_new_counters(),
        scratch_frame=np.zeros(features),
        scratch_found=np.zeros((2, models.variances.shape[1])),
        frame_ticks=frame_ticks,
        memory=spans.memory,
        period=spans.false_alarm_period / frame_ticks / SHORT,
    )
