"""The executor, and every use of rclpy's internals.

rclpy comes with the user's ROS, and cannot be pinned. If it lacks one of the internals, its own
executor is used, which is slower. HSOM_PUBLIC_API=1 asks for that.
"""

import time
from operator import attrgetter
from typing import Any

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.subscription import Subscription
from rclpy.timer import Timer

from hsom_ros._jit.hooks import PUBLIC_API_ONLY

_SERVICE_PERIOD = 0.05
_CHORE_PERIOD = 0.5
_INTERNALS = (
    *(f"WaitSet.add_{kind}" for kind in ("subscription", "guard_condition", "service", "client")),
    *("WaitSet.clear_entities", "WaitSet.wait", "WaitSet.is_ready", "WaitSet.get_ready_entities"),
    *("Timer.is_timer_ready", "Timer.call_timer", "Timer.time_until_next_call"),
    *("Subscription.take_message", "Node.get_count_publishers"),
)
try:
    from rclpy.impl.implementation_singleton import rclpy_implementation

    attrgetter(*_INTERNALS)(rclpy_implementation)
    USES_INTERNALS = not PUBLIC_API_ONLY
except (AttributeError, ImportError):
    USES_INTERNALS = False


def new_executor() -> "TickExecutor | StockExecutor":
    if USES_INTERNALS:
        executor = TickExecutor()
        try:
            executor.turn()
        except (AttributeError, TypeError):  # An internal has other arguments now.
            executor.shutdown()
        else:
            return executor
    return StockExecutor()


def count_publishers(node: Node, resolved_topic: str) -> int:
    """The public method checks and expands the name, which takes longer than a layer's step."""
    count = node.handle.get_count_publishers if USES_INTERNALS else node.count_publishers
    return count(resolved_topic)


def ask_for_facts(subscription: Any) -> None:
    """Have its callback get the middleware's facts too, and `empty_at` be kept up to date."""
    subscription.wants_facts, subscription.empty_at = True, time.monotonic()


def discard_queued(subscription: Subscription) -> None:
    """Empty the queue, where rclpy lets us."""
    for _ in range(subscription.qos_profile.depth * USES_INTERNALS):
        subscription.handle.take_message(subscription.msg_type, True)


class StockExecutor(SingleThreadedExecutor):
    """Does what `TickExecutor` does, through rclpy's public interface alone."""

    def can_execute(self, entity: Any) -> bool:
        """rclpy asks this before each wait. What the last wait did not serve was empty then."""
        if getattr(entity, "wants_facts", False):
            entity.empty_at = getattr(entity, "unserved_since", None) or entity.empty_at
            entity.unserved_since = time.monotonic()
        return super().can_execute(entity)

    def wait_for_ready_callbacks(self, *arguments: Any, **options: Any) -> Any:
        entity: Any
        handler, entity, node = super().wait_for_ready_callbacks(*arguments, **options)
        if getattr(entity, "wants_facts", False):
            entity.unserved_since = None
        return handler, entity, node

    def resume_soon(self) -> None:
        self.wake()

    def turn(self) -> None:
        self.spin_once(timeout_sec=_SERVICE_PERIOD)


class TickExecutor(SingleThreadedExecutor):
    """Serves subscriptions and timers itself, and leaves all else to rclpy at a slow pace.

    For each callback rclpy builds a wait set of every entity, and a lifecycle node has about
    twenty. That costs ten times a layer's step. Callbacks here must be plain functions of one
    message. If a subscription has `wants_facts` set, they also get the middleware's facts on it.
    A subscription's `empty_at` is when its queue was last found empty.
    """

    def __init__(self, **options: Any) -> None:
        self._changed = True
        super().__init__(**options)
        self._timers_due = self._services_due = self._chores_due = 0.0

    def add_node(self, node: Any) -> bool:
        self._changed = True
        return super().add_node(node)

    def remove_node(self, node: Any) -> None:
        self._changed = True
        super().remove_node(node)

    def wake(self) -> None:
        """A node calls this whenever it makes or destroys an endpoint."""
        self._changed = True

    def can_execute(self, entity: Any) -> bool:
        return not isinstance(entity, (Subscription, Timer)) and super().can_execute(entity)

    def resume_soon(self) -> None:
        """Run rclpy's part at the next look, since a service that waited can now answer."""
        self._chores_due = 0.0

    def turn(self) -> None:
        """Run what is due, and take a message from each topic that has one. Waits up to 50 ms."""
        if self._changed:
            self._list_entities()
        now = time.monotonic()
        if now >= self._timers_due:
            self._run_timers()
        elif now >= self._services_due:
            self._run_services(now)
        else:
            self._take_messages(min(self._timers_due, self._services_due) - now)
            return
        if not self._changed:  # Slow timers must not starve the topics.
            self._take_messages(0.0)

    def _list_entities(self) -> None:
        nodes = self.get_nodes()
        self._subscriptions: list[Any] = [each for node in nodes for each in node.subscriptions]
        self._timers = [each for node in nodes for each in node.timers]
        self._services = [each.handle for node in nodes for each in node.services]
        self._clients = [each.handle for node in nodes for each in node.clients]
        new_set, context = rclpy_implementation.WaitSet, self.context.handle
        # rcl refuses to wait on nothing, so each set also holds the executor's guard condition.
        self._topic_set = new_set(len(self._subscriptions), 1, 0, 0, 0, 0, context)
        self._service_set = new_set(0, 1, 0, len(self._clients), len(self._services), 0, context)
        self._changed, self._timers_due = False, 0.0

    def _take_messages(self, seconds: float) -> None:
        wait_set = self._topic_set
        wait_set.clear_entities()
        for subscription in self._subscriptions:
            wait_set.add_subscription(subscription.handle)
        if not self._subscriptions:
            wait_set.add_guard_condition(self._guard.handle)
        began = time.monotonic()
        wait_set.wait(int(seconds * 1e9))
        for place, subscription in enumerate(self._subscriptions):
            if wait_set.is_ready("subscription", place):
                taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
                if taken:
                    self._deliver(subscription, *taken)
                if self._changed:
                    return
            else:
                subscription.empty_at = began

    def _deliver(self, subscription: Any, message: Any, facts: dict[str, Any]) -> None:
        if getattr(subscription, "wants_facts", False):
            subscription.callback(message, facts)
        else:
            subscription.callback(message)

    def _run_timers(self) -> None:
        for timer in self._timers:
            if timer.handle.is_timer_ready():
                timer.handle.call_timer()
                timer.callback()
                if self._changed:
                    return
        waits = [timer.handle.time_until_next_call() for timer in self._timers]
        # A cancelled timer has no next call. It may be reset at any time.
        soonest = min((wait / 1e9 for wait in waits if wait is not None), default=_SERVICE_PERIOD)
        self._timers_due = time.monotonic() + min(soonest, _SERVICE_PERIOD)

    def _run_services(self, now: float) -> None:
        wait_set = self._service_set
        wait_set.clear_entities()
        wait_set.add_guard_condition(self._guard.handle)
        for service in self._services:
            wait_set.add_service(service)
        for client in self._clients:
            wait_set.add_client(client)
        wait_set.wait(0)
        asked = wait_set.get_ready_entities("service") or wait_set.get_ready_entities("client")
        self._services_due = now if asked else now + _SERVICE_PERIOD
        if asked or now >= self._chores_due:
            self._chores_due = now + _CHORE_PERIOD
            self.spin_once(timeout_sec=0)
