"""The sensor node: the user's topics in, ticks out."""

import math
import time
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.parameter import Parameter
from std_srvs.srv import Trigger

from hsom_ros.common.errors import brief
from hsom_ros.common.text import listed, printable, printable_lines
from hsom_ros.graphs.attach.config import AttachConfig
from hsom_ros.graphs.attach.overload import Delivery
from hsom_ros.graphs.attach.stages import SensorStage
from hsom_ros.graphs.graph import Graph
from hsom_ros.ros.discovery import FoundTopic
from hsom_ros.ros.leader import Leader
from hsom_ros.ros.managed import Health
from hsom_ros.ros.nodes.monitor import MonitorNode
from hsom_ros.ros.nodes.stream import StreamNode
from hsom_ros.ros.nodes.stream_source import LabelPublisher, serve_accept
from hsom_ros.ros.stage_node import StageNode
from hsom_ros.ros.topic_names import possible_names
from hsom_ros.runtime.stage import Stage
from hsom_ros.streams.config import holds_any
from hsom_ros.streams.layout import SECOND
from hsom_ros.streams.resampler import Tick
from hsom_ros.views import terminal
from hsom_ros.views.stream_facts import show_topics

_LOOK_PERIOD = 0.1
_EXPLAIN_AFTER = 2.5


class SensorNode(StageNode):
    stage: SensorStage
    config: AttachConfig
    role: Leader

    def __init__(self, stage: SensorStage, graph: Graph, **options: Any) -> None:
        config = graph.config
        assert isinstance(config, AttachConfig)
        simulated = [Parameter("use_sim_time", value=config.use_sim_time)]
        super().__init__(stage, graph, parameter_overrides=simulated, **options)
        self._sampler = stage.sampler
        self._labeller = stage.labeller
        self._topics = [
            FoundTopic(self, topic, possible_names(self, config, topic), self._on_sample)
            for topic in self._sampler.topics
        ]
        # Wall time, but one that setting the clock does not move.
        self._epoch = time.time_ns() - time.monotonic_ns()
        self._heard: dict[str, float] = {}
        self._explained: dict[str, str] = {}
        self._commands: set[str] = set()  # Topics whose silence is no fault.
        self._counted: dict[str, int] = {}
        self._counted_at = self._looked_at = time.monotonic()

    def setup(self) -> None:
        super().setup()
        if self._labeller:
            self._labeller.prepare()
            self._labels = LabelPublisher(self)
        for topic in self._topics:
            self.on_teardown(topic.close)
        self.add_timer(_LOOK_PERIOD, self._look)
        self.add_service(Trigger, "freeze", partial(self._set_frozen, True))
        self.add_service(Trigger, "unfreeze", partial(self._set_frozen, False))
        serve_accept(self, self.stage.accept)

    def health(self) -> Health:
        health, now = super().health(), time.monotonic()
        values = health.values | {"learning": not self.stage.frozen}
        rates = {}
        for topic, counts in self._sampler.diagnostics().items():
            fresh = counts["messages"] - self._counted.get(topic, 0)
            self._counted[topic] = counts["messages"]
            values[f"{topic} rate (Hz)"] = rates[topic] = round(fresh / (now - self._counted_at), 1)
            age = round(now - self._heard[topic], 3) if topic in self._heard else "never heard"
            values[f"{topic} age (s)"] = age
            for name in ("messages", "missing", "duplicates", "late", "unreadable"):
                values[f"{topic} {name}"] = counts[name]
        self._counted_at = now
        stale = [
            f"{topic} is stale." for topic in self._sampler.stale if topic not in self._commands
        ]
        late = ["Messages wait too long: this computer cannot keep up."] * self.stage.is_late(now)
        unwatched = {topic: f"{topic} is not watched yet." for topic in self.stage.unwatched}
        errors, warnings = [*stale, *late], list[str]()
        for topic, why in (unwatched | self._explained).items():
            # Nobody may have given a command yet, and all sensors are judged meanwhile.
            harmless = topic in unwatched and topic not in self._sampler.sensors
            (warnings if harmless else errors).append(why)
        if muted := [self.stage.model.channels[index] for index in self.stage.shared.muted]:
            warnings.append(f"Muted, and so not watched: {listed(muted)}.")
        if problems := [*errors, *warnings, *filter(None, [self.stage.turned_down])]:
            level = DiagnosticStatus.ERROR if errors else DiagnosticStatus.WARN
            problems += [health.message] if health.level >= level else []
            health = Health(max(level, health.level), " ".join(problems), values)
        if terminal.is_shown():
            trouble = "" if health.level == DiagnosticStatus.OK else health.message
            show_topics(rates, self._sampler.counts, trouble)
        return health._replace(values=values)

    def _now(self) -> int:
        if self.config.use_sim_time:
            return self.get_clock().now().nanoseconds
        return self._epoch + time.monotonic_ns()

    def _on_sample(self, topic: str, kind: Any, message: Any, delivery: Delivery) -> None:
        started = self._heard[topic] = time.monotonic()
        if received := self._now():
            ticks = self.stage.take(topic, kind, message, delivery, received, started)
            self._send_ticks(ticks, started)

    def _send_ticks(self, ticks: list[Tick], started: float) -> None:
        for tick in ticks:
            replies = self.stage.sample(tick.row, tick.stamp / SECOND, tick.seam)
            self.busy_seconds += time.monotonic() - started
            self.send(replies)
            if self._labeller:
                self._labels.publish(*self._labeller.step(tick.row, tick.seam))
            started = time.monotonic()

    def _look(self) -> None:
        now = time.monotonic()
        for topic in self._topics:
            topic.look()
            self._explain(topic, now)
        # After a stall of our own, the messages that we have not read yet are not silence.
        on_time, self._looked_at = now - self._looked_at < 3 * _LOOK_PERIOD, now
        if on_time and (received := self._now()):
            self._send_ticks(self.stage.wait(received, now), time.monotonic())
        if self.stage.apply_changes():
            settings = ", ".join(f"{name} {value}" for name, value in self.stage.adjustable.items())
            self.get_logger().info(printable(f"Going on with {settings}."))
            self.role.beat()
        turned_down = self.stage.turned_down
        layout = self.stage.follow_channels(self._now())
        for notice in self._sampler.notices.take():
            self.get_logger().warning(printable(notice))
        if self.stage.turned_down not in (turned_down, ""):
            self.get_logger().warning(printable(self.stage.turned_down))
        if layout:
            if self._labeller:
                self._labeller.attach(layout)
            self._commands = layout.command_topics
            self.get_logger().info(printable_lines(layout.describe()))
            for pattern in self.stage.adjustable["mute"]:
                if not any(holds_any(name, [pattern]) for name in layout.names):
                    self.get_logger().warning(f"No channel to mute holds {brief(pattern)}.")
            self.role.beat()

    def _explain(self, found: FoundTopic, now: float) -> None:
        topic, why = found.topic, ""
        if now - self.activated_at < _EXPLAIN_AFTER:
            return
        if topic not in self._heard or topic in self._sampler.stale:
            why = "" if topic in self._commands else found.why_silent()
            if why and now - self._heard.get(topic, -math.inf) < _EXPLAIN_AFTER / 5:
                why = f"{topic} arrives without the fields that the model knows. Were they renamed?"
        elif not self._now():
            why = "use_sim_time is set, but nothing publishes /clock. Play the bag with --clock."
        elif not self._sampler.layout and now - self._heard[topic] > _EXPLAIN_AFTER:
            why = f"{topic} has sent too few messages to show a rate. Waiting for more."
        if why and why != self._explained.get(topic):
            self.get_logger().warning(printable(why))
        if why:
            self._explained[topic] = why
        else:
            self._explained.pop(topic, None)

    def _set_frozen(self, frozen: bool, request: Any, response: Any) -> Any:
        if frozen and (self.stage.paused or self.role.watchdog.warming_up):
            response.success = False
            response.message = "Not frozen: a model frozen in its warm-up never raises an alarm."
            return response
        self.stage.frozen = frozen
        response.success = True
        response.message = "Frozen from the next tick." if frozen else "Learning again."
        return response


def node_class(stage: Stage) -> type[StageNode]:
    return {"sensor": SensorNode, "monitor": MonitorNode}.get(stage.name, StreamNode)
