"""hsom replay"""

import atexit
import gc
import json
from typing import Any

import click

from hsom_ros.cli.options import settings_options
from hsom_ros.cli.stopping import stopping_once
from hsom_ros.replay.config import ReplayConfig

FLAGS = (
    *("sampler.rate", "sampler.ignore", "sampler.circular"),
    *("sampler.time_column", "sampler.time_unit"),
    *("model.warm_up", "model.false_alarms_per_hour", "model.memory", "horizon", "seed"),
    *("classifier", "checkpoint_every"),
)

msg_path_option = click.option(
    "--msg-path",
    "msg_folders",
    metavar="DIR",
    multiple=True,
    help="A folder to search for .msg files of types that the bag does not define.",
)


@click.command("replay", epilog="Example: hsom replay my_bag --topic /imu/data --out results")
@click.argument("source", metavar="INPUT")
@click.option(
    "--topic",
    "topics",
    metavar="T",
    multiple=True,
    help="A topic, one field of it (/topic.field[2]) or a CSV column. Repeat it for more. "
    "By default, every sensor topic or numeric column.",
)
@click.option("--out", metavar="DIR", help="Where to write. By default, a new folder INPUT_hsom.")
@click.option("--overwrite", is_flag=True, help="Replace earlier results there.")
@click.option("--model", "model_file", metavar="FILE", help="Continue from this model.npz.")
@click.option("--frozen", is_flag=True, help="Only score with that model: learn nothing.")
@click.option("--bag", is_flag=True, help="Also write the outputs as an MCAP bag.")
@click.option("--picture/--no-picture", default=True, help="Draw overview.png (the default).")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@msg_path_option
@settings_options(ReplayConfig, *FLAGS)
def command(
    source: str, topics: tuple[str, ...], settings: ReplayConfig, as_json: bool, **options: Any
) -> None:
    """Learn a bag or a CSV file, and report its states and alarms.

    It reads ROS 1 and ROS 2 bags, with no ROS installed, and writes results.csv, summary.json,
    report.html and model.npz.
    """
    # A replay makes millions of short-lived tuples and few cycles. Collecting took a tenth of it.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from hsom_ros.replay.run import replay
    from hsom_ros.replay.wording import describe_result

    with stopping_once():
        folder, summary = replay(source, topics, settings, **options)
    click.echo(json.dumps(summary) if as_json else describe_result(folder, summary))
