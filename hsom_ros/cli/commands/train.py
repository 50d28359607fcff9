"""hsom train"""

import click

from hsom_ros.cli.options import settings_options
from hsom_ros.models.agent.config import TrainConfig


@click.command(
    "train", epilog="Example: hsom train hsom_ros/TigerMaze-v0 --option stem=100 --steps 50000"
)
@click.argument("env_id")
@settings_options(TrainConfig)
def command(env_id: str, settings: TrainConfig) -> None:
    """Learn a registered Gymnasium environment with the event-driven agent.

    Writes agent.npz, learning_curve.png and learning_curve.csv, also after Ctrl-C, and keeps
    checkpoints for --resume. Write PACKAGE:ENV_ID for an environment that another package
    registers.
    """
    from hsom_ros.models.agent.training import train

    result = train(env_id, settings)
    click.echo(result.as_json() if settings.json else result.in_words())
