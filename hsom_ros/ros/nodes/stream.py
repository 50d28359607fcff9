"""A layer or the monitor of a stream."""

import time

from diagnostic_msgs.msg import DiagnosticStatus

from hsom_ros.common.text import listed
from hsom_ros.graphs.stream_stages import ModelStage
from hsom_ros.ros.managed import Health
from hsom_ros.ros.stage_node import StageNode


class StreamNode(StageNode):
    """Shows as stale when ticks stop coming, whatever the cause."""

    stage: ModelStage
    _ticks_seen, _seen_at = 0, 0.0

    def health(self) -> Health:
        health, ticks, now = super().health(), self.stage.counts()["ticks"], time.monotonic()
        if ticks != self._ticks_seen:
            self._ticks_seen, self._seen_at = ticks, now
        if health.level != DiagnosticStatus.OK:
            return health
        if now - self._seen_at > max(0.9, 3 / (self.stage.model.rate or 1)):
            return Health(DiagnosticStatus.STALE, "No tick is coming.", health.values)
        if unready := self.stage.unready:
            message = f"Warming up, and not judged yet: {listed(unready)}."
            return Health(DiagnosticStatus.WARN, message, health.values)
        return health
