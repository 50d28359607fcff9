"""Moves what a detector has learned into one that has more channels."""

import numpy as np

from hsom_ros.common.arrays import copy_overlap
from hsom_ros.models.stream.detector.constants import DAY, MATURE
from hsom_ros.models.stream.detector.familiarity import LEAST_WEIGHT
from hsom_ros.models.stream.detector.features import FEATURES
from hsom_ros.models.stream.detector.layer import Detector


def grow_detector(larger: Detector, smaller: Detector) -> None:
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
        added["relearning"] = 5 * DAY
    # The local models keep a retired channel, and so allow for what it no longer explains.
    unseen["at"] = new.channels["at"][retired]
    new.channels[retired], new.filters[retired] = unseen, 0
    larger.forget(np.arange(count, new.channels.size))
