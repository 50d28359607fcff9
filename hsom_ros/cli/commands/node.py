"""hsom node"""

import os
import signal
import sys

import click


@click.command(
    "node",
    context_settings={"ignore_unknown_options": True},
    epilog="Example: hsom node tiger layer_1 --ros-args -p stem:=2",
)
@click.argument("graph")
@click.argument("arguments", metavar="NODE... [--ros-args ...]", nargs=-1, type=click.UNPROCESSED)
@click.option("--config", metavar="FILE", help="A YAML file of settings. Parameters win over it.")
@click.option("--parent", type=int, metavar="PID", help="Stop if this parent process ends.")
def command(graph: str, arguments: tuple[str, ...], config: str | None, parent: int | None) -> None:
    """Run some of a graph's nodes, as launch does. Use it to spread a graph over machines.

    Give every node of a graph the same settings.
    """
    # Until the nodes run there is nothing to finish, and compiled code cannot be unwound cleanly.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os._exit(_status(number)))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    from hsom_ros.common.config_file import read_config
    from hsom_ros.graphs.config import graph_config
    from hsom_ros.ros.isolation import suit_lossy_network
    from hsom_ros.ros.processes import middleware_log_on_stderr, require_ros

    kind = graph_config(graph)
    names = arguments[: arguments.index("--ros-args")] if "--ros-args" in arguments else arguments
    if not names:
        raise click.UsageError("Name at least one node.")
    require_ros()
    if parent is None:
        suit_lossy_network()

    from hsom_ros.graphs.graph import build_graph
    from hsom_ros.ros.context import given_parameters, ros_context
    from hsom_ros.ros.runner import spin_nodes

    with middleware_log_on_stderr(), ros_context(arguments[len(names) :]):
        namespace, parameters = given_parameters(names[0], kind)
        if namespace != "/":
            parameters["namespace"] = namespace
        settings = read_config(kind, config, parameters)
        stopped_by = spin_nodes(build_graph(settings), names, parent=parent)
    for number in (signal.SIGINT, signal.SIGTERM):  # Or launch's would kill Python as it exits.
        signal.signal(number, signal.SIG_IGN)
    sys.exit(_status(stopped_by))


def _status(stopped_by: int) -> int:
    """Launch sends SIGINT to end a run well. Any other signal is a run cut short."""
    return 0 if stopped_by in (0, signal.SIGINT) else 128 + stopped_by
