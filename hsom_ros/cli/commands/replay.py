"""hsom replay"""

import atexit
import gc
import json
from typing import Any

import click

from hsom_ros.cli.options import settings_options
from hsom_ros.common.signals import stopping_once
from hsom_ros.replay.config import ReplayConfig

CHANNEL_FLAGS = (
    *("sampler.rate", "sampler.ignore", "sampler.circular", "sampler.command"),
    *("sampler.time_column", "sampler.time_unit"),
)
FLAGS = (
    *CHANNEL_FLAGS,
    *("model.warm_up", "model.false_alarms_per_hour", "model.memory", "horizon", "seed"),
    *("classifier", "remap", "checkpoint_period"),
)

topic_option = click.option(
    "--topic",
    "topics",
    metavar="T",
    multiple=True,
    help="A topic, one field of it (/topic.field[2]) or a table's column. Repeat it for more. "
    "By default, every sensor topic or numeric column.",
)
msg_path_option = click.option(
    "--msg-path",
    "msg_folders",
    metavar="DIR",
    multiple=True,
    help="A folder to search for .msg files of types that the bag does not define.",
)
jobs_option = click.option(
    "--jobs", type=int, metavar="N", help="How many runs go at once. By default, one a core."
)
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="Run on the Dask scheduler at tcp://HOST:PORT."
)


@click.command(
    "replay",
    epilog="\b\nExample: hsom replay my_bag --topic /imu/data --out results\n"
    "         hsom replay bags/* --model results/model.npz",
)
@click.argument("sources", metavar="INPUT...", nargs=-1, required=True)
@topic_option
@click.option("--out", metavar="DIR", help="Where to write. By default, a new folder INPUT_hsom.")
@click.option("--overwrite", is_flag=True, help="Replace earlier results there.")
@click.option(
    "--model",
    "model_file",
    metavar="FILE",
    help="Continue from this model.npz, or a folder of hsom learn or of checkpoints.",
)
@click.option("--frozen", is_flag=True, help="Only score with that model: learn nothing.")
@click.option("--bag", is_flag=True, help="Also write the outputs as an MCAP bag.")
@click.option("--picture/--no-picture", default=True, help="Draw overview.png (the default).")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@msg_path_option
@jobs_option
@cluster_option
@settings_options(ReplayConfig, *FLAGS)
def command(
    sources: tuple[str, ...], settings: ReplayConfig, as_json: bool, **options: Any
) -> None:
    """Learn a bag, a PX4 log or a table, and report its states and alarms, or rank many.

    It reads ROS 1 and ROS 2 bags, with no ROS installed, and writes results.csv, summary.json,
    report.html and model.npz.

    Several inputs are each scored against one frozen model, and ranked by how unusual they are.
    Without --model, that model learns a typical one of them.
    """
    # A replay makes millions of short-lived tuples and few cycles. Collecting took a tenth of it.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    with stopping_once():
        if len(sources) > 1 or options["cluster"]:
            click.echo(_rank(sources, settings, as_json, **options))
        else:
            del options["cluster"], options["jobs"]
            click.echo(_replay(sources[0], settings, as_json, **options))


def _replay(source: str, settings: ReplayConfig, as_json: bool, **options: Any) -> str:
    from hsom_ros.replay.console import describe_result
    from hsom_ros.replay.run import replay

    folder, summary = replay(source, config=settings, **options)
    return json.dumps(summary) if as_json else describe_result(folder, summary)


def _rank(sources: tuple[str, ...], settings: ReplayConfig, as_json: bool, **options: Any) -> str:
    from hsom_ros.fleet.console import describe_ranking
    from hsom_ros.fleet.ranking import rank_bags

    del options["frozen"]  # It always is.
    ranking = rank_bags(sources, config=settings, **options)
    if as_json:
        rows = [row._asdict() for row in ranking.rows]
        return json.dumps({"out": str(ranking.folder), "bags": rows})
    return describe_ranking(ranking)
