"""Real nodes in the test's own process, beside a node that plays the user."""

import itertools
import time
from concurrent.futures import wait

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from stepped_time import SteppedExecutor

from hsom_ros.ros.executor import new_executor

NAMESPACES = (f"/test_{number}" for number in itertools.count())


class Bench:
    """With a `SteppedClock` the nodes go by it, and otherwise by the wall clock."""

    def __init__(self, clock=None):
        self.namespace, self.clock = next(NAMESPACES), clock
        self.executor = SteppedExecutor(clock) if clock else new_executor()
        self.nodes = []
        self.user = self.add(rclpy.create_node("user", namespace=self.namespace))
        if clock:
            clock.drive(self.user.get_clock())
        self.user.create_timer(0.02, lambda: None)
        self.diagnostics = {}
        self.user.create_subscription(DiagnosticArray, "/diagnostics", self._note_status, 50)

    def add(self, node):
        if hasattr(node, "stage"):
            node.stage.prepare()  # As `spin_nodes` does.
        self.nodes.append(node)
        self.executor.add_node(node)
        return node

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"Timed out. Diagnostics: {self.diagnostics}"
            self.executor.turn()
            if self.clock:
                self._let_the_disk_finish()

    def spin(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def collect(self, kind, topic):
        messages = []
        self.user.create_subscription(kind, topic, messages.append, 1000)
        return messages

    def call(self, kind, name, **fields):
        client = self.user.create_client(kind, name)
        self.until(client.service_is_ready)
        answer = client.call_async(kind.Request(**fields))
        self.until(answer.done)
        self.user.destroy_client(client)
        if not getattr(answer.result(), "success", True):
            self.spin(0.1)  # Or a test that asks until it is granted would ask a thousand times.
        return answer.result()

    def transition(self, node, name):
        asked = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
        return self.call(ChangeState, f"{node}/change_state", transition=asked).success

    def says(self, node, words):
        return node in self.diagnostics and words in self.diagnostics[node].message

    def value(self, node, key):
        values = self.diagnostics[node].values if node in self.diagnostics else []
        return next((item.value for item in values if item.key == key), None)

    def close(self):
        self.executor.shutdown()
        for node in self.nodes:
            node.destroy_node()

    def _let_the_disk_finish(self):
        """A checkpoint is written in a thread, which the stepped clock would outrun."""
        for node in self.nodes:
            coordinator = getattr(getattr(node, "graph", None), "coordinator", None)
            if coordinator and coordinator._writing:
                wait([coordinator._writing])

    def _note_status(self, report):
        for status in report.status:
            if status.hardware_id == self.namespace:
                self.diagnostics[status.name.partition(":")[0].rpartition("/")[2]] = status
