"""The monitor node: the model's answers, as stock messages."""

from array import array
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool, Float64, Int32

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed, printable
from hsom_ros.graphs.stream_config import StreamGraphConfig
from hsom_ros.graphs.stream_stages import MonitorStage
from hsom_ros.models.stream.detector.alarms import Alarm
from hsom_ros.models.stream.detector.report import Status
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.ros import codec
from hsom_ros.ros.codec import QUEUE_DEPTH
from hsom_ros.ros.managed import Health
from hsom_ros.ros.nodes.stream import StreamNode
from hsom_ros.runtime.packet import Packet
from hsom_ros.views import terminal
from hsom_ros.views.plotjuggler import write_layout
from hsom_ros.views.stream_facts import FRAME_SECONDS, MonitorView

_HEALTH = {
    Status.WARMING_UP: (DiagnosticStatus.OK, "Warming up."),
    Status.NORMAL: (DiagnosticStatus.OK, "Normal."),
    Status.UNFAMILIAR: (DiagnosticStatus.OK, "Unfamiliar: this is too new to judge."),
}
_UNFAMILIAR_LOG_SECONDS = 10.0  # A young model meets something new every few seconds.


class MonitorNode(StreamNode):
    stage: MonitorStage
    config: StreamGraphConfig
    _reading: Reading | None = None
    _view: MonitorView | None = None
    _faults_logged = 0

    def setup(self) -> None:
        super().setup()
        self._novelty = self.add_publisher(Float64, "novelty", QUEUE_DEPTH)
        self._alarm = self.add_publisher(Bool, "alarm", QUEUE_DEPTH)
        self._state = self.add_publisher(Int32, "state", QUEUE_DEPTH)
        self._prediction = self.add_publisher(JointState, "prediction", QUEUE_DEPTH)
        self._status = self.add_publisher(Int32, "status", QUEUE_DEPTH)
        self._expected = self.add_publisher(JointState, "expected", QUEUE_DEPTH)
        self._deviations = self.add_publisher(JointState, "deviations", QUEUE_DEPTH)
        self.stage.on_reading = self._on_reading
        if terminal.is_shown():
            self.add_timer(FRAME_SECONDS, self._show)

    def health(self) -> Health:
        health, reading = super().health(), self._reading
        if reading is None:
            return health
        model = self.stage.model
        values = health.values | {
            "status": reading.status.name.lower(),
            "novelty": f"{reading.novelty:.3g}",
            "regime": model.state_names.get(reading.state, reading.state),
        }
        if reading.status is Status.BLIND and health.level != DiagnosticStatus.ERROR:
            return Health(DiagnosticStatus.ERROR, self._describe_blindness(), values)
        if health.level != DiagnosticStatus.OK:
            return health._replace(values=values)
        if reading.alarm:
            return Health(DiagnosticStatus.WARN, _describe(model.monitor.standing_alarms), values)
        return Health(*_HEALTH[reading.status], values)

    def _on_reading(self, packet: Packet, reading: Reading) -> None:
        if self._novelty.get_subscription_count():
            self._novelty.publish(Float64(data=float(reading.novelty)))
        # False would promise that there is no fault. Silence makes a consumer's timeout fire.
        if self._alarm.get_subscription_count() and reading.status is not Status.BLIND:
            self._alarm.publish(Bool(data=bool(reading.alarm)))
        if self._state.get_subscription_count():
            self._state.publish(Int32(data=int(reading.state)))
        if self._status.get_subscription_count():
            self._status.publish(Int32(data=int(reading.status)))
        if self._prediction.get_subscription_count():
            # Stamped with the time that it is about, so that it plots over the signal.
            model = self.stage.model
            ahead = model.horizon / model.rate if model.rate else 0.0
            self._prediction.publish(self._by_channel(reading.prediction, packet.stamp + ahead))
        if self._expected.get_subscription_count():
            self._expected.publish(self._by_channel(reading.expected, packet.stamp))
        if self._deviations.get_subscription_count():
            self._deviations.publish(self._by_channel(reading.deviations, packet.stamp))
        if self._reading is None or len(reading.expected) != len(self._reading.expected):
            self._meet_viewers()
        if self._view:
            self._view.model = self.stage.model  # New channels or another budget replace it.
            self._view.note(reading, packet.flags)
        self._log_changes(reading)
        self._reading = reading

    def _meet_viewers(self) -> None:
        """Called on the first tick of each list of channels."""
        model, path = self.stage.model, self.config.plot_layout
        if not self._view and terminal.is_shown():
            self._view = MonitorView(model)
        if path:
            try:
                write_layout(Path(path), self.get_namespace(), model.channels)
            except (InputError, OSError) as error:
                self.get_logger().warning(printable(f"No layout for PlotJuggler: {error}"))
            else:
                self.get_logger().info(printable(f"To plot the outputs: plotjuggler -l {path}"))

    def _show(self) -> None:
        if self._view:
            self._view.show()

    def _by_channel(self, values: Array, stamp: float) -> Any:
        names = list(self.stage.model.channels)
        message = JointState(name=names, position=array("d", values.tobytes()))
        codec.set_stamp(message.header.stamp, stamp)
        return message

    def _log_changes(self, reading: Reading) -> None:
        before, now = self._reading and self._reading.status, reading.status
        logger, monitor = self.get_logger(), self.stage.model.monitor
        faults = monitor.faults if reading.alarm else 0
        if now is before and faults <= self._faults_logged:
            self._faults_logged = faults
            return
        if before is Status.WARMING_UP:
            logger.info("Warm-up is over. Alarms are on.")
        elif before is Status.ALARM and not faults:
            logger.info("The alarm is over.")
        elif before is Status.BLIND:
            logger.info("The input can be judged now.")
        if now is Status.ALARM:
            logger.warning(_describe(monitor.standing_alarms[self._faults_logged - faults :]))
        elif now is Status.BLIND:
            logger.warning(self._describe_blindness())
        elif now is Status.UNFAMILIAR:
            logger.info(_HEALTH[now][1], throttle_duration_sec=_UNFAMILIAR_LOG_SECONDS)
        self._faults_logged = faults

    def _describe_blindness(self) -> str:
        return printable(f"Blind: {self.stage.coverage.why_blind}.")


def _describe(alarms: list[Alarm]) -> str:
    return " ".join(printable(f"Alarm ({a.cause}): {listed(list(a.channels))}.") for a in alarms)
