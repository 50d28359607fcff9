"""hsom teach"""

import json
from pathlib import Path

import click

from hsom_ros.cli.commands.replay import msg_path_option
from hsom_ros.cli.options import settings_options
from hsom_ros.common.errors import InputError
from hsom_ros.common.text import printable
from hsom_ros.labelling.config import TeachConfig

FLAGS = (
    *("window", "classifier.reject", "seed"),
    *("sampler.rate", "sampler.ignore", "sampler.circular"),
    *("sampler.time_column", "sampler.time_unit"),
)


@click.command("teach", epilog="Example: hsom teach my_bag spans.csv --topic /imu/data")
@click.argument("files", metavar="INPUT SPANS [INPUT SPANS]...", nargs=-1, required=True)
@click.option(
    "--topic",
    "topics",
    metavar="T",
    multiple=True,
    help="A topic, one field of it or a table's column. Repeat it for more. "
    "By default, all sensors.",
)
@click.option("--out", metavar="FILE", default="classifier.npz", help="By default, classifier.npz.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier classifier there.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@msg_path_option
@settings_options(TeachConfig, *FLAGS)
def command(
    files: tuple[str, ...],
    topics: tuple[str, ...],
    out: str,
    overwrite: bool,
    as_json: bool,
    msg_folders: tuple[str, ...],
    settings: TeachConfig,
) -> None:
    """Train a classifier from a bag or a table, and labelled spans of its time.

    SPANS is a CSV file with rows of start,end,label, in seconds from the start of INPUT. Give
    the result to `hsom replay` or `hsom attach` as --classifier, and they name what they see.
    """
    target = Path(out)
    if len(files) % 2:
        raise InputError("Give each INPUT and then its file of SPANS, as in: my_bag spans.csv")
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"--out names a file in a folder that exists, and {out} does not.")
    if target.exists() and (
        not overwrite or target.resolve() in map(Path.resolve, map(Path, files))
    ):
        raise InputError(
            f"{out} exists. Choose another --out, or add --overwrite if it is no input."
        )

    from hsom_ros.labelling.labeller import Labeller
    from hsom_ros.labelling.teaching import teach
    from hsom_ros.storage.manifest import not_ours

    if target.exists():
        try:
            Labeller.load(target)
        except InputError:
            raise not_ours(target, "teach") from None
    recordings = list(zip(files[::2], files[1::2], strict=True))
    labeller, summary = teach(recordings, topics, settings, msg_folders=msg_folders)
    labeller.save(target)
    if as_json:
        click.echo(json.dumps(summary))
        return
    unit = "s" if summary["rate"] else "rows"
    click.echo(
        f"Learned {len(summary['labels'])} labels from windows of {summary['window']:.3g} {unit}:"
    )
    for name, facts in summary["labels"].items():
        click.echo(
            printable(f"  {name}: {facts['seconds']:.4g} {unit}, {facts['windows']} windows")
        )
    click.echo(f"With each stretch left out in turn, {summary['left_out_accuracy']:.0%} are right.")
    click.echo(f"Saved {out}. Use it with: hsom replay INPUT --classifier {out}")
