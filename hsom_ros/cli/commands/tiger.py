"""hsom tiger"""

import click

from hsom_ros.cli.options import NodesCommand, ros_arguments, settings_options
from hsom_ros.graphs.tiger.config import TigerConfig


@click.command(
    "tiger", cls=NodesCommand, epilog="Example: hsom tiger --stem 2 --agent temporal --ros"
)
@click.option("--ros", is_flag=True, help="Run as ROS 2 lifecycle nodes, not in one loop.")
@click.option("--watch", is_flag=True, help="Show the maze and the spikes live in the terminal.")
@settings_options(TigerConfig)
def command(settings: TigerConfig, ros: bool, watch: bool) -> None:
    """Learn a T-maze, where a cue at the start says which way to turn at the end."""
    from hsom_ros.graphs.graph import build_graph
    from hsom_ros.ros.processes import run_nodes
    from hsom_ros.views.terminal import has_terminal, live_view

    for caveat in settings.caveats():
        click.echo(caveat, err=True)
    if watch and not has_terminal():
        click.echo("The output is not a terminal, so there is no live view.", err=True)
    with live_view(watch):
        if ros or ros_arguments() or settings.rviz:
            run_nodes(settings, ros_arguments())
        else:
            build_graph(settings).run_locally()
