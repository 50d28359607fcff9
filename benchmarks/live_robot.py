"""A robot for `hsom attach`: it publishes joints at a fixed rate, and times the answers."""

import math
import tempfile
import time
from array import array
from contextlib import contextmanager

import numpy as np

from benchmarks.isolated import running

# isort: split
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import JointState, Joy
from std_msgs.msg import Bool

from hsom_ros.ros.executor import TickExecutor

CYCLE = 1237  # Samples. The noise does not repeat.


class Robot:
    """Stamps each message with the time at which it is due. A layer's spike carries that on.

    Attributes:
        latencies: For each spike of the top layer, the seconds since its message was sent.
        squared_errors: Of each prediction of the first joint, against its path without noise.
    """

    stamped = True

    def __init__(self, channels, rate, namespace="/hsom", topic="/joints"):
        self.rate, self.sent, self.answered, self.alarms = rate, 0, 0, 0
        self.latencies, self.status = array("d"), {}
        self._namespace = namespace
        self.node = rclpy.create_node("robot", start_parameter_services=False)
        self._publisher = self.node.create_publisher(JointState, topic, 1000)
        self.node.create_subscription(Bool, f"{namespace}/alarm", self._on_alarm, 1000)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_status, 50)
        self.executor = TickExecutor()
        self.executor.add_node(self.node)
        self.squared_errors = array("d")
        self._noise = np.random.default_rng(0)
        phases = np.arange(CYCLE)[:, None] * math.tau * 10 / CYCLE * (1 + np.arange(channels) % 3)
        self._gait = np.sin(phases + np.arange(channels))
        self._message = JointState(name=[f"joint_{number}" for number in range(channels)])
        self._began, self._sent_at = time.time(), np.zeros(2**20)

    def time_answers(self):
        """Listen to one more topic, which the graph must then publish too."""
        self.node.create_subscription(
            Joy, f"{self._namespace}/layer_4/spikes", self._on_spike, 1000
        )

    def judge_predictions(self):
        topic = f"{self._namespace}/prediction"
        self.node.create_subscription(JointState, topic, self._on_prediction, 1000)

    def play(self, seconds=math.inf, until=lambda: False):
        end = time.time() + seconds
        timer = self.node.create_timer(max(1 / self.rate, 1e-3), self._send_due)
        while time.time() < end and not until():
            self.executor.turn()
        self.node.destroy_timer(timer)

    def count(self, node, name):
        return int(self.status.get(node, {}).get(name, 0))

    def _send_due(self):
        message = self._message
        for _ in range(int((time.time() - self._began) * self.rate) + 1 - self.sent):
            stamp, due = message.header.stamp, self._began + self.sent / self.rate
            stamp.sec, stamp.nanosec = divmod(round(due * 1e9) * self.stamped, 10**9)
            gait = self._gait[self.sent % CYCLE]
            message.position = array("d", (gait + self._noise.normal(0, 0.02, gait.size)).tobytes())
            self._sent_at[self.sent % self._sent_at.size] = time.perf_counter()
            self._publisher.publish(message)
            self.sent += 1

    def _on_alarm(self, message):
        self.answered += 1
        self.alarms += message.data

    def _on_spike(self, message):
        sent_at = self._sent_at[self._number(message) % self._sent_at.size]
        self.latencies.append(time.perf_counter() - sent_at)

    def _on_prediction(self, message):
        error = self._gait[self._number(message) % CYCLE, 0] - message.position[0]
        self.squared_errors.append(error**2)

    def _number(self, message):
        stamp = message.header.stamp
        return round((stamp.sec + stamp.nanosec / 1e9 - self._began) * self.rate)

    def _on_status(self, report):
        for status in report.status:
            values = {item.key: item.value for item in status.values}
            name = status.name.partition(":")[0].rpartition("/")[2]
            self.status[name] = values | {"message": status.message, "level": status.level}


@contextmanager
def attached(channels, rate, *flags, **options):
    """Yield a robot whose joints `hsom attach` has begun to answer, and that command's process."""
    rclpy.init()
    try:
        with tempfile.TemporaryDirectory() as folder:
            arguments = ["attach", "/joints", "--checkpoints", folder, *flags]
            with running("hsom_ros", *arguments, **options) as graph:
                robot = Robot(channels, rate)
                robot.play(until=lambda: robot.answered > 50 or graph.poll() is not None)
                if graph.poll() is not None:
                    raise RuntimeError("hsom attach ended.")
                yield robot, graph
                robot.node.destroy_node()
    finally:
        rclpy.shutdown()


if __name__ == "__main__":
    rclpy.init()
    Robot(channels=6, rate=100).play()
