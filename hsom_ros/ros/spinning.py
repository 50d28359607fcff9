"""Running nodes in this process until they finish or are told to stop."""

import fcntl
import itertools
import os
import pkgutil
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.service import Service
from rclpy.signals import SignalHandlerOptions
from rclpy.waitable import Waitable

from hsom_ros.chain.stage import Stage
from hsom_ros.core.errors import InputError, brief, suggest
from hsom_ros.core.settings import definitions
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.ros.stage_node import StageNode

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


def given_parameters(name: str, kind: type[GraphConfig]) -> tuple[str, dict[str, Any]]:
    """Return the namespace and the parameters that the ROS arguments give to the node `name`."""
    probe = rclpy.create_node(
        name,
        enable_rosout=False,
        start_parameter_services=False,
        automatically_declare_parameters_from_overrides=True,
    )
    keys = set(probe.get_parameters_by_prefix("")) - _ROS_PARAMETERS
    given = {key: probe.get_parameter(key).value for key in keys}
    if probe.get_parameter("use_sim_time").value and "use_sim_time" in definitions(kind):
        given["use_sim_time"] = True
    namespace = probe.get_namespace()
    probe.destroy_node()
    return namespace, given


def make_nodes(config: GraphConfig, stages: Sequence[Stage]) -> list[StageNode]:
    """Return an unconfigured node for each stage."""
    first = config.node_names()[0]
    nodes = [
        pkgutil.resolve_name(config.node_class(stage.name))(
            stage, config, watches=stage.name == first
        )
        for stage in stages
    ]
    if config.hands_over:
        # Forward only. A closed loop's way back stays a topic, which lets the executor turn.
        for node, other in itertools.combinations(nodes, 2):
            node.hand_over_to(other)
    return nodes


def spin_nodes(config: GraphConfig, names: Sequence[str], *, parent: int | None = None) -> bool:
    """Run the named nodes of a graph. Return whether the run finished, rather than was stopped.

    With `parent`, they also stop when that process is no longer this one's parent.
    """
    known = config.node_names()
    for name in names:
        if name not in known:
            raise InputError(f"{config.graph} has no node {brief(name)}. {suggest(name, known)}")
    if config.hands_over and set(names) != set(known):
        raise InputError("single_process is set, so name every node, or set it to false.")
    stages = [stage for stage in config.stages() if stage.name in names]
    # On a first run one process compiles, and the others then find its work in the cache.
    with Path(__file__).open("rb") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for stage in stages:
            stage.prepare()
    stop: list[int] = []
    with ExitStack() as undo:
        # A closed terminal is a clean stop too, unless nohup has asked for it to be ignored.
        hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
        for number in (signal.SIGINT, signal.SIGTERM, *hang_up):
            previous = signal.signal(number, lambda number, _: stop.append(number))
            undo.callback(signal.signal, number, previous)
        executor = TickExecutor()
        undo.callback(executor.shutdown)
        for node in make_nodes(config, stages):
            undo.callback(node.destroy_node)
            undo.callback(node.finish)
            executor.add_node(node)
            if config.autostart:
                node.start()
        while not stages[0].finished:
            if stop or parent not in (None, os.getppid()):
                return False
            executor.turn()
    return True
