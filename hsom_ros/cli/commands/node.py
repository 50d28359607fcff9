"""hsom node"""

import os
import signal
import sys

import click

from hsom_ros.cli.options import NodesCommand, read_settings, ros_arguments


@click.command(
    "node", cls=NodesCommand, epilog="Example: hsom node tiger layer_1 --ros-args -p stem:=2"
)
@click.argument("graph")
@click.argument("names", metavar="[NODE]...", nargs=-1)
@click.option("--config", metavar="FILE", help="A YAML file of settings. Parameters win over it.")
@click.option(
    "--set",
    "assignments",
    metavar="NAME:=VALUE",
    multiple=True,
    help="A setting, written as a launch argument. It wins over the parameters.",
)
@click.option("--no-parameters", is_flag=True, help="Take no setting from ROS's arguments.")
@click.option("--parent", type=int, metavar="PID", help="Stop if this parent process ends.")
def command(
    graph: str,
    names: tuple[str, ...],
    config: str | None,
    assignments: tuple[str, ...],
    no_parameters: bool,
    parent: int | None,
) -> None:
    """Run a graph, as launch does, or only some of its nodes, to spread it over machines.

    Give every node of a graph the same settings. Named nodes ignore `isolate`.
    """
    # Until the nodes run there is nothing to finish, and compiled code cannot be unwound cleanly.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os._exit(_status(number)))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    from hsom_ros.common.config_file import read_config
    from hsom_ros.graphs.config import graph_config
    from hsom_ros.graphs.graph import build_graph
    from hsom_ros.ros.isolation import suit_lossy_network
    from hsom_ros.ros.processes import require_ros, run_graph, run_here

    kind = graph_config(graph)
    flags = kind.spell_out(dict(text.partition(":=")[::2] for text in assignments))
    require_ros()
    if names and parent is None:
        suit_lossy_network()
    settings = (read_config if no_parameters else read_settings)(kind, config, flags)
    if names:
        stopped_by = run_here(build_graph(settings), names, ros_arguments(), parent)
    else:
        for caveat in settings.caveats():
            click.echo(caveat, err=True)
        stopped_by = run_graph(settings, ros_arguments(), parent)
    for number in (signal.SIGINT, signal.SIGTERM):  # Or launch's would kill Python as it exits.
        signal.signal(number, signal.SIG_IGN)
    sys.exit(_status(stopped_by))


def _status(stopped_by: int) -> int:
    """Launch sends SIGINT to end a run well. Any other signal is a run cut short."""
    return 0 if stopped_by in (0, signal.SIGINT) else 128 + stopped_by
