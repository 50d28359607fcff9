"""Whether a live monitor gets enough of its input to say that all is well."""

import numpy as np

from hsom_ros.common.text import listed
from hsom_ros.core.flags import BLIND, RESET
from hsom_ros.models.stream.detector.constants import SETTLE, SHORT
from hsom_ros.models.stream.detector.report import Status
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.runtime.packet import Packet


class Coverage:
    """The detector counts only the ticks that reach it. This counts the dropped ones too."""

    def __init__(self) -> None:
        self.why_blind = ""
        self._seam_at, self._judged_at = 0, -1
        self._missing: dict[str, None] = {}

    def check(self, model: StreamModel, packet: Packet, flags: int, reading: Reading) -> Reading:
        """Return the reading, made BLIND if it must be. An alarm stands whatever else is lost."""
        frame = model.detector.state.frame_ticks
        if flags & RESET:
            self._seam_at = packet.tick
        elif packet.tick - self._seam_at > (SETTLE + 1) * frame:
            self._judged_at = packet.tick
        if reading.alarm or reading.warming_up:
            why = ""
        elif packet.tick - max(0, self._judged_at) > SHORT * frame:
            why = "too many ticks are dropped"
        elif self._judged_at < 0:  # The filters have not settled, so nothing is judged yet.
            why = "the run has only just begun"
        elif flags & BLIND:
            why = "a topic is too late or is not watched, as the sensor node tells"
        elif reading.status is Status.BLIND:
            absent = np.flatnonzero(np.isnan(packet.values[-model.n_inputs :]))
            self._missing |= dict.fromkeys(model.channels[index] for index in absent)
            why = f"too few samples arrive of {listed(list(self._missing)) or 'some channels'}"
        else:
            why = ""
        self.why_blind = why
        if not why:
            self._missing.clear()
            return reading
        return reading._replace(status=Status.BLIND)
