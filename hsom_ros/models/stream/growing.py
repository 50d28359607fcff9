"""Adds channels to a stream model that is already running."""

from collections.abc import Sequence

import numpy as np

from hsom_ros.common.arrays import copy_overlap
from hsom_ros.models.stream.detector.constants import MATURE, RELEARN
from hsom_ros.models.stream.detector.familiarity import LEAST_WEIGHT
from hsom_ros.models.stream.detector.features import FEATURES
from hsom_ros.models.stream.detector.layer import Detector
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
    _grow_detector(larger.detector, model.detector)
    return larger


def _grow_detector(larger: Detector, smaller: Detector) -> None:
    """Fill the new detector `larger`, whose first channels are those of `smaller`."""
    new, old = larger.state, smaller.state
    count = old.channels.size
    added = new.channels[count:]
    slots = added["at"] // FEATURES
    caps = new.context.caps[np.sort(slots)]
    retired = np.flatnonzero(new.channels["command"][:count] > old.channels["command"])
    unseen = new.channels[retired]
    known = smaller.arrays()
    for name, array in larger.arrays().items():
        copy_overlap(array, known[name])

    # The added channels' features take the place of the padding.
    added["at"] = FEATURES * (count + np.argsort(np.argsort(slots)))
    new.context.caps[count : new.channels.size] = caps
    new.queue[:, FEATURES * count :] = new.node_energy[:, count:] = 0
    new.queue[:, new.scratch_frame.size :][:, :count] = old.queue[:, -count:]
    new.node_energy[:, -1] = old.node_energy[:, -1]
    added["joined"], added["days_missed"] = old.counters["frames"], old.counters["days"]
    new.context.scales[FEATURES * count : FEATURES * new.channels.size] = LEAST_WEIGHT
    # Counted as young, the local models are solved often while the added channels are new to them.
    new.models.frames[:, :, 0], new.models.frames[:, :, 1] = old.models.frames[:, :1, 0] > 0, 0
    new.models.variances[:] = 0
    if old.counters["motion"] >= MATURE:  # It has stopped learning by itself.
        added["relearning"] = RELEARN
    # The local models keep a retired channel, and so allow for what it no longer explains.
    unseen["at"] = new.channels["at"][retired]
    new.channels[retired], new.filters[retired] = unseen, 0
    larger.forget(np.arange(count, new.channels.size))
