"""Running nodes in this process until they finish or are told to stop."""

import itertools
import os
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec

from hsom_ros.common.errors import InputError, RunFailed, brief, suggest
from hsom_ros.common.signals import stop_signals
from hsom_ros.graphs.graph import Graph
from hsom_ros.ros.executor import StockExecutor, TickExecutor, new_executor
from hsom_ros.ros.stage_node import StageNode
from hsom_ros.runtime.coordinator import NOT_SAVED
from hsom_ros.runtime.source import Source
from hsom_ros.runtime.stage import Stage

# Launch and `hsom` kill a process ten seconds after they ask it to end.
_SECONDS_TO_WIND_DOWN = 5.0


def make_nodes(graph: Graph, names: Sequence[str] = ()) -> list[StageNode]:
    """Return an unconfigured node for each stage that runs in this process: by default, all."""
    stages = _named_stages(graph, names)
    source = stages[0] if isinstance(stages[0], Source) else None
    if source:
        source.elsewhere = frozenset(graph.names) - {stage.name for stage in stages}
    # Only this graph's module is imported, as each has message types and libraries of its own.
    module = f"hsom_ros.ros.nodes.{graph.config.graph}"
    node_class = import_module(module).node_class if find_spec(module) else lambda _: StageNode
    nodes = [node_class(stage)(stage, graph, beside_source=bool(source)) for stage in stages]
    if graph.config.hands_over:
        # Forward only. A closed loop's way back stays a topic, which lets the executor turn.
        for node, other in itertools.combinations(nodes, 2):
            node.hand_over_to(other)
    return nodes


def spin_nodes(graph: Graph, names: Sequence[str] = (), *, parent: int | None = None) -> int:
    """Run stages as nodes. Return the signal that stopped them, or 0 if the run ended.

    With `parent`, they also stop when that process is no longer this one's parent.
    """
    config, stages = graph.config, _named_stages(graph, names)
    for stage in stages:
        stage.prepare()
    with stop_signals(ctrl_z=config.moves_robot) as stop, ExitStack() as undo:
        executor = new_executor()
        undo.callback(executor.shutdown)
        nodes = make_nodes(graph, names)
        for node in nodes:
            undo.callback(node.destroy_node)
        for node in nodes:
            undo.callback(node.finish)
            executor.add_node(node)
        role, failure = nodes[0].role, ""
        try:
            for node in nodes if config.autostart else ():
                node.start()
            while not (stop or role.over):
                if parent not in (None, os.getppid()):
                    stop.append(signal.SIGHUP)
                executor.turn()
        except Exception as error:
            failure = str(error) or type(error).__name__
            raise
        finally:
            _wind_down(executor, nodes, failure, asked=bool(stop))
    # Under a parent, the source alone says why the run failed.
    if role.failure and not stop and (parent is None or isinstance(stages[0], Source)):
        raise RunFailed(role.failure)
    if role.unsaved and not stop:
        raise RunFailed(NOT_SAVED)
    return stop[0] if stop else 0


def _wind_down(
    executor: TickExecutor | StockExecutor, nodes: Sequence[StageNode], failure: str, *, asked: bool
) -> None:
    """Stop what moves, and stay for the last checkpoint. `asked` says that the stop is no fault."""
    for node in nodes:
        node.role.stop(failure, asked=asked)
    for node in nodes:
        node.halt()
    deadline = time.monotonic() + _SECONDS_TO_WIND_DOWN
    while nodes[0].role.winding_down() and time.monotonic() < deadline:
        executor.turn()


def _named_stages(graph: Graph, names: Sequence[str]) -> list[Stage]:
    config, known, names = graph.config, graph.names, names or graph.names
    for name in names:
        if name not in known:
            raise InputError(f"{config.graph} has no node {brief(name)}. {suggest(name, known)}")
    if config.hands_over and set(names) != set(known):
        raise InputError("single_process is set, so name every node, or set it to false.")
    return [stage for stage in graph.stages if stage.name in names]
