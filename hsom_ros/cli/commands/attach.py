"""hsom attach"""

import click

from hsom_ros.cli.options import NodesCommand, ros_arguments, settings_options
from hsom_ros.graphs.attach.config import AttachConfig

FLAGS = (
    *("frozen", "fresh", "checkpoints", "checkpoint_period", "checkpoints_kept"),
    *(*AttachConfig.lifted, "horizon", "seed", "classifier", "plot_layout", "remap", "mute"),
    *("use_sim_time", "namespace", "single_process", "timeout"),
)


@click.command(
    "attach", cls=NodesCommand, epilog="Example: hsom attach /imu/data /joint_states.effort"
)
@click.argument("topics", metavar="TOPIC...", nargs=-1)
@click.option("--model", "model_file", metavar="FILE", help="Start from this model, or folder.")
@click.option(
    "--watch/--no-watch", default=True, help="Show a live view, if in a terminal. [default: True]"
)
@settings_options(AttachConfig, *FLAGS)
def command(
    settings: AttachConfig, topics: tuple[str, ...], model_file: str | None, watch: bool
) -> None:
    """Learn live topics, and publish predictions, novelty, alarms and states.

    A TOPIC is /topic, or /topic.field[2] for one field. Its type and QoS are discovered. With
    --model, the topics are by default that model's. It saves every minute and at Ctrl-C, and the
    same command carries on from there.
    """
    from hsom_ros.ros.processes import run_nodes
    from hsom_ros.views.terminal import live_view

    given = {"topics": topics, "model_file": model_file}
    settings = settings.overridden({name: value for name, value in given.items() if value})
    with live_view(watch):
        run_nodes(settings, ros_arguments())
