"""Leaves channels out of a running stream model's judgement. Their samples must come as NaN."""

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.models.stream.detector.layer import Detector

# As a channel's `command`. Like a command, it is never blamed, and is not missed when absent.
_MUTED = 2


def mute_channels(detector: Detector, wanted: Array) -> None:
    """Mute the channels of this mask, and no others. They keep what was learned of them."""
    state, channels = detector.state, detector.state.channels
    changed = (channels["command"] == _MUTED) != (wanted & (channels["command"] != 1))
    if not changed.any():
        return
    if state.counters["alarm"] and (changed & detector.blamed()).any():
        detector.clear_alarm()  # A fault of another channel raises it again.
    channels["command"][changed] = np.where(wanted[changed], _MUTED, 0)
    for field in "novelty", "fast_novelty", "pending", "unjudged":
        channels[field][changed] = 0
    state.statistics["value"][changed] = state.statistics["peak"][changed] = 0
    # Or the time for which it was muted would be learned as a healthy gap.
    state.filters["gap"][changed] = state.filters["since_seam"][changed] = 0
