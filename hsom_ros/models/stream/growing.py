"""Adds channels to a stream model that is under way."""

from collections.abc import Sequence

from hsom_ros.common.arrays import copy_overlap
from hsom_ros.models.stream.detector.growing import grow_detector
from hsom_ros.models.stream.detector.local_models import usual_group_size
from hsom_ros.models.stream.model import StreamModel

_APART_FROM_LAYERS = ("front.counters", "monitor.counters", "monitor.alarms.", "monitor.onsets.")


def with_channels(
    model: StreamModel,
    channels: Sequence[str],
    units: Sequence[str],
    commands: Sequence[str],
    *,
    new_layers: bool,
) -> StreamModel:
    """Return a model of `channels`, which begin with those of `model` and keep what it learned.

    The others are predicted at once, and judged after a warm-up of their own. Only the context
    layer reads them, so that spikes and states keep their meaning. With `new_layers`, the other
    layers and the predictor start again on all channels. An old channel that is newly among the
    `commands` is retired: it may be missing from now on.
    """
    description = model.describe() | {
        "channels": list(channels),
        "units": list(units),
        "commands": list(commands),
    }
    if model.group_size >= model.n_inputs:  # A group may grow, but no channel may leave its own.
        description["group_size"] = max(model.group_size, usual_group_size(len(channels)))
    if new_layers:
        description |= {"layer_inputs": len(channels), "state_names": {}}
    larger, known = StreamModel.from_description(description), model.arrays()
    detector = f"layer_{model.roles.index('context') + 1}."
    # Without a channel, the same movement makes other shapes, whose order is not wrong.
    retires = bool({*commands}.intersection(model.channels).difference(model.commands))
    anew = (detector, "monitor.order.") if retires else (detector,)
    for name, array in larger.arrays().items():
        if name.startswith(_APART_FROM_LAYERS) or not (new_layers or name.startswith(anew)):
            copy_overlap(array, known[name])
    grow_detector(larger.detector, model.detector)
    return larger
