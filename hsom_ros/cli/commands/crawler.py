"""hsom crawler"""

import click

from hsom_ros.cli.options import NodesCommand, ros_arguments, settings_options
from hsom_ros.graphs.crawler.config import CrawlerConfig


@click.command(
    "crawler", cls=NodesCommand, epilog="Example: hsom crawler --reward sparse --out pictures"
)
@click.option("--ros", is_flag=True, help="Run as ROS 2 lifecycle nodes, not in one loop.")
@settings_options(CrawlerConfig)
def command(settings: CrawlerConfig, ros: bool) -> None:
    """Learn to crawl with two joints that are sensed and driven by pulses."""
    for caveat in settings.caveats():
        click.echo(caveat, err=True)
    if ros or ros_arguments() or settings.rviz or not settings.simulate:
        from hsom_ros.ros.processes import run_nodes

        run_nodes(settings, ros_arguments())
    elif settings.rate or settings.checkpoints:
        from hsom_ros.graphs.graph import build_graph

        build_graph(settings).run_locally()
    else:
        from hsom_ros.graphs.crawler.trial import run_trial

        run_trial(settings)
