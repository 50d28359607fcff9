"""hsom drive"""

import click

from hsom_ros.cli.options import NodesCommand, ros_arguments, settings_options
from hsom_ros.graphs.drive.config import DriveConfig


@click.command("drive", cls=NodesCommand, epilog="Example: hsom drive --channels 4 --actions 2")
@settings_options(DriveConfig)
def command(settings: DriveConfig) -> None:
    """Learn to drive your own robot or simulator, over ROS 2 topics.

    Publish Float64MultiArray on /hsom/robot/observation and /hsom/robot/reward, and play the Int32
    on /hsom/robot/action. While it learns, the agent tries every action in every state. The
    same command carries on with what it has learned.
    """
    from hsom_ros.ros.processes import run_nodes

    run_nodes(settings, ros_arguments())
