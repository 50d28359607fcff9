"""The lifecycle that all our nodes share."""

import inspect
import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.qos import QoSProfile

from hsom_ros.common.errors import InputError, RunFailed
from hsom_ros.common.text import printable

_SUCCESS = TransitionCallbackReturn.SUCCESS
# How long a refusal shows on /diagnostics, and the least time between two in the log.
_COMPLAINT_SECONDS = 5.0


class Health(NamedTuple):
    level: bytes
    message: str
    values: dict[str, Any]


def await_delivery(publisher: Any) -> None:
    """Give a last command a second to arrive. rclpy raises where the middleware cannot tell."""
    with suppress(RuntimeError):
        publisher.wait_for_all_acked(Duration(seconds=1))


def timer_clock() -> Clock:
    """Simulated time can stop, and then only a steady clock keeps retries and reports going."""
    return Clock(clock_type=ClockType.STEADY_TIME)


class ManagedNode(LifecycleNode):
    """Undoes `setup` on cleanup, runs no callback while inactive, and reports in every state.

    What a node has learned lasts as long as its process: a layer that came back blank would give
    new meanings to the nodes above it.
    """

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self._state_label, self.active, self.trouble = "unconfigured", False, ""
        self._refusal, self._refused_at, self._refusals = "", -math.inf, 0
        # rclpy's first log line would look up every module's file, and so delay a safe stop.
        inspect.getmodule(inspect.currentframe())
        self._undo = ExitStack()
        self._steady = timer_clock()
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.every(1.0, self.report)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = self._refusing_illegal(service.callback)

    def setup(self) -> None:
        """Make the node's endpoints with `add_publisher`, `add_subscription` and the like."""

    def health(self) -> Health:
        """Describe the active node for /diagnostics."""
        return Health(DiagnosticStatus.OK, "Running.", {})

    def halt(self) -> None:
        """Bring whatever this node moves to a safe stop, before it ceases to be active."""

    def on_transition(self) -> None:
        """Called once the node is in its new state."""

    def every(self, period: float, callback: Callable[[], None]) -> Any:
        """Call back in every state."""
        return self.create_timer(period, callback, clock=self._steady)

    def start(self) -> None:
        """Configure and activate, without waiting for anyone to ask."""
        if self.trigger_configure() != _SUCCESS or self.trigger_activate() != _SUCCESS:
            raise RunFailed(f"{self.get_name()} could not start.")

    def add_publisher(self, kind: Any, topic: str, qos: QoSProfile | int) -> Any:
        publisher = self.create_publisher(kind, topic, qos)
        self._undo.callback(self.destroy_publisher, publisher)
        return publisher

    def add_subscription(
        self,
        kind: Any,
        topic: str,
        callback: Callable[..., None],
        qos: QoSProfile | int,
        *,
        always: bool = False,
    ) -> Any:
        gated = callback if always else self.while_active(callback)
        subscription = self.create_subscription(kind, topic, gated, qos)
        self._undo.callback(self.destroy_subscription, subscription)
        return subscription

    def add_timer(self, period: float, callback: Callable[[], None]) -> None:
        self._undo.callback(self.destroy_timer, self.every(period, self.while_active(callback)))

    def add_service(self, kind: Any, name: str, callback: Callable[..., Any]) -> None:
        self._undo.callback(self.destroy_service, self.create_service(kind, name, callback))

    def on_teardown(self, callback: Callable[[], object]) -> None:
        self._undo.callback(callback)

    def while_active(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Gate a callback. rclpy runs subscriptions and timers in every state."""

        def gated(*arguments: Any) -> None:
            if self.active:
                callback(*arguments)

        return gated

    def listen_always(
        self, kind: Any, topic: str, callback: Callable[[Any], None], qos: QoSProfile
    ) -> None:
        """Subscribe for every lifecycle state."""
        self.create_subscription(kind, topic, self._refusing(callback), qos)

    def refuse(self, error: InputError) -> None:
        fresh = not self.complaint()
        self._refusal, self._refused_at = str(error), time.monotonic()
        self._refusals += 1
        if fresh:
            self.get_logger().error(f"Refused: {self._refusal}")
            self.report()

    def complaint(self) -> str:
        """Return why the node has lately refused a message, or nothing."""
        return self._refusal if time.monotonic() - self._refused_at < _COMPLAINT_SECONDS else ""

    def note_trouble(self, trouble: str, *, log: bool = True) -> None:
        """Show at once what keeps the run from going on. An empty text ends that."""
        if trouble != self.trouble:
            self.trouble = trouble
            if trouble and log:
                self.get_logger().warning(printable(trouble))
            self.report()

    def _refusing(self, callback: Callable[[Any], None]) -> Callable[[Any], None]:
        """Let an InputError from `callback` refuse the message, and not end the run."""

        def on_message(message: Any) -> None:
            try:
                callback(message)
            except InputError as error:
                self.refuse(error)

        return on_message

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self.setup()
        except Exception as error:  # rclpy would swallow it without a word.
            self.get_logger().error(f"Cannot configure: {error}")
            self._undo.close()
            return TransitionCallbackReturn.FAILURE
        return self._enter("inactive")

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.activated_at = time.monotonic()
        return self._enter("active")

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.halt()
        return self._enter("inactive")

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._undo.close()
        return self._enter("unconfigured")

    def on_error(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.halt()
        return self.on_cleanup(state)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.halt()
        self._undo.close()
        return self._enter("finalized")

    def _enter(self, label: str) -> TransitionCallbackReturn:
        self._state_label, self.active = label, label == "active"
        self.on_transition()
        return _SUCCESS

    def _refusing_illegal(self, change_state: Callable[[Any, Any], Any]) -> Any:
        def guarded(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except RuntimeError:  # Asked by id, rclpy raises, and that would end the process.
                self.get_logger().warning(
                    f"Refused transition {request.transition.id} while {self._state_label}."
                )
                response.success = False
                return response

        return guarded

    def report(self) -> None:
        idle = Health(DiagnosticStatus.WARN, f"The node is {self._state_label}.", {})
        level, message, values = self.health() if self.active else idle
        values = {"state": self._state_label, **values}
        status = DiagnosticStatus(
            level=level,
            name=f"{self.get_fully_qualified_name()}: status",
            message=message,
            hardware_id=self.get_namespace(),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)
