"""hsom learn"""

import json
from typing import Any

import click

from hsom_ros.cli.commands.replay import CHANNEL_FLAGS, msg_path_option, topic_option
from hsom_ros.cli.options import settings_options
from hsom_ros.common.signals import stopping_once
from hsom_ros.replay.config import ReplayConfig

FLAGS = (*CHANNEL_FLAGS, "model.false_alarms_per_hour", "model.memory", "horizon", "seed", "remap")


@click.command("learn", epilog="Example: hsom learn monday_bag tuesday_bag --out healthy")
@click.argument("sources", metavar="INPUT...", nargs=-1, required=True)
@topic_option
@click.option("--out", metavar="DIR", help="Where to write. By default, a new folder INPUT_model.")
@click.option("--overwrite", is_flag=True, help="Replace what hsom learn wrote there before.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@msg_path_option
@settings_options(ReplayConfig, *FLAGS)
def command(
    sources: tuple[str, ...], settings: ReplayConfig, as_json: bool, **options: Any
) -> None:
    """Learn that all of these bags, PX4 logs or tables are healthy.

    The first fixes the channels and the rate. Three or more, from different days, show how days
    differ. It writes model.npz and summary.json: give their folder to `hsom replay` or
    `hsom attach` as --model.
    """
    from hsom_ros.replay.console import describe_learning
    from hsom_ros.replay.learning import learn

    with stopping_once():
        folder, summary = learn(sources, config=settings, **options)
    click.echo(json.dumps(summary) if as_json else describe_learning(folder, summary))
