"""Running nodes in this process until they finish or are told to stop."""

import os
import pkgutil
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.service import Service
from rclpy.signals import SignalHandlerOptions
from rclpy.waitable import Waitable

from hsom_ros.core.errors import InputError, brief, suggest
from hsom_ros.graphs.config import GraphConfig

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_CHORE_PERIOD = 0.05
_ROS_PARAMETERS = {"use_sim_time", "start_type_description_service"}


class TickExecutor(SingleThreadedExecutor):
    """Looks at services and QoS events twenty times a second, not on every message.

    rclpy rebuilds its wait set for each wait, and those are most of a lifecycle node's entities.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._chores_due = self._chores_seen = False
        self._next_chores = 0.0

    def can_execute(self, entity: Any) -> bool:
        if isinstance(entity, (Service, Waitable)):
            if not self._chores_due:
                return False
            self._chores_seen = True
        return super().can_execute(entity)

    def turn(self) -> None:
        """Run one callback. Each node's timers end the wait at least once a second."""
        started = time.monotonic()
        self._chores_due = started >= self._next_chores
        self.spin_once()
        if self._chores_seen:
            self._chores_seen, self._next_chores = False, started + _CHORE_PERIOD


@contextmanager
def ros_context(arguments: Sequence[str] = ()) -> Iterator[None]:
    """Start rclpy without its signal handlers, which would stop a node halfway through a tick."""
    rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield
    finally:
        rclpy.shutdown()


def given_parameters(name: str) -> tuple[str, dict[str, Any]]:
    """Return the namespace and the parameters that the ROS arguments give to the node `name`."""
    probe = rclpy.create_node(
        name,
        enable_rosout=False,
        start_parameter_services=False,
        automatically_declare_parameters_from_overrides=True,
    )
    keys = set(probe.get_parameters_by_prefix("")) - _ROS_PARAMETERS
    given = {key: probe.get_parameter(key).value for key in keys}
    namespace = probe.get_namespace()
    probe.destroy_node()
    return namespace, given


def spin_nodes(config: GraphConfig, names: Sequence[str], *, parent: int | None = None) -> bool:
    """Run the named nodes of a graph. Return whether the run finished, rather than was stopped.

    With `parent`, they also stop when that process is no longer this one's parent.
    """
    known = config.node_names()
    for name in names:
        if name not in known:
            raise InputError(f"{config.graph} has no node {brief(name)}. {suggest(name, known)}")
    stages = [stage for stage in config.stages() if stage.name in names]
    for stage in stages:
        stage.prepare()
    stop: list[int] = []
    with ExitStack() as undo:
        for number in STOP_SIGNALS:
            previous = signal.signal(number, lambda number, _: stop.append(number))
            undo.callback(signal.signal, number, previous)
        executor = TickExecutor()
        undo.callback(executor.shutdown)
        for stage in stages:
            node_class = pkgutil.resolve_name(config.node_class(stage.name))
            node = node_class(stage, config, watches=stage.name == known[0])
            undo.callback(node.destroy_node)
            undo.callback(stage.close)
            executor.add_node(node)
            if config.autostart:
                node.start()
        while not stages[0].finished:
            if stop or parent not in (None, os.getppid()):
                return False
            executor.turn()
    return True
