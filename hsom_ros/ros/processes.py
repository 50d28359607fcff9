"""Starting all of a graph's nodes, in this process or in one each."""

import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib.util import find_spec

from hsom_ros.common.errors import InputError, RunFailed
from hsom_ros.common.signals import stop_signals
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.graphs.graph import Graph, build_graph
from hsom_ros.ros.isolation import announce, isolating_environment
from hsom_ros.ros.rviz import rviz_beside

_SECONDS_TO_STOP = 10.0


def require_ros() -> None:
    if find_spec("rclpy") is None:
        raise InputError(
            "This needs ROS 2. Source your ROS setup file or, on Linux x86_64, run this in the "
            "project's folder: pip install '.[ros]'"
        )


@contextmanager
def middleware_log_on_stderr() -> Iterator[None]:
    """Keep stdout for the result. Fast DDS prints its errors there, which would spoil `--json`."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "w") as results, redirect_stdout(results):
        os.dup2(2, 1)
        try:
            yield
        finally:
            os.dup2(results.fileno(), 1)


def run_nodes(config: GraphConfig, ros_arguments: Sequence[str] = ()) -> None:
    """Run the graph to its end. A stop by signal raises KeyboardInterrupt, once all have ended."""
    if run_graph(config, ros_arguments):
        raise KeyboardInterrupt


def run_graph(config: GraphConfig, ros_arguments: Sequence[str], parent: int | None = None) -> int:
    """Return the signal that stopped the run, or 0. It also stops if the process `parent` ends."""
    require_ros()
    graph = build_graph(config)  # A mistake in the settings is named before anything starts.
    environment = isolating_environment(config)
    os.environ.update(environment)
    with rviz_beside(config):
        logging.getLogger("hsom_ros").info(announce(config, graph.names, environment))
        if config.single_process:
            return run_here(graph, graph.names, ros_arguments, parent)
        for stage in graph.stages:  # Compiled here once, and not by every process at the same time.
            stage.prepare()
        return _supervise(config, graph.names, ros_arguments, parent)


def run_here(
    graph: Graph, names: Sequence[str], ros_arguments: Sequence[str], parent: int | None
) -> int:
    """Run the named nodes in this process. Return the signal that stopped them, or 0."""
    from hsom_ros.ros.context import naming_source, ros_context
    from hsom_ros.ros.runner import spin_nodes

    with middleware_log_on_stderr(), ros_context(naming_source(ros_arguments, graph.names[0])):
        return spin_nodes(graph, names, parent=parent)


def _supervise(
    config: GraphConfig, names: list[str], ros_arguments: Sequence[str], parent: int | None
) -> int:
    with ExitStack() as undo:
        stop = undo.enter_context(stop_signals(ctrl_z=config.moves_robot))
        settings = json.dumps(config.to_mapping(), ensure_ascii=False).encode()
        processes: dict[str, subprocess.Popen[bytes]] = {}
        undo.callback(_stop, processes)
        # With -m, Python would also import from whatever folder the user is in.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONSAFEPATH": "1"}
        for name in names:
            command = [sys.executable, "-m", "hsom_ros", "node", config.graph, name]
            with tempfile.TemporaryFile() as file:  # It has no name, so a kill leaves nothing.
                file.write(settings)
                file.seek(0)
                command += ["--config", f"/dev/fd/{file.fileno()}", "--parent", str(os.getpid())]
                command += ["--no-parameters", *ros_arguments]
                # In its own session, a node hears of Ctrl-C only from us, and in a known order.
                processes[name] = subprocess.Popen(
                    command, env=environment, start_new_session=True, pass_fds=[file.fileno()]
                )
        source = processes[names[0]]
        # The others end well as soon as the source tells them to, which may be before it does.
        while source.poll() is None and not any(each.poll() for each in processes.values()):
            if stop or parent not in (None, os.getppid()):
                return stop[0] if stop else signal.SIGHUP
            time.sleep(0.02)
        for name, process in processes.items():
            if process.returncode:
                raise RunFailed(
                    f"{name} exited with status {process.returncode}, so the run stopped."
                )
    return 0


def _stop(processes: dict[str, subprocess.Popen[bytes]]) -> None:
    for process in processes.values():
        process.terminate()
        process.send_signal(signal.SIGCONT)  # One that was paused could not hear it.
    deadline = time.monotonic() + _SECONDS_TO_STOP
    for process in processes.values():
        try:
            process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
