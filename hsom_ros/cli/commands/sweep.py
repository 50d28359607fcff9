"""hsom sweep"""

import json
import re
from pathlib import Path
from typing import Any

import click

from hsom_ros.cli.commands.replay import cluster_option, jobs_option, msg_path_option
from hsom_ros.common.errors import InputError
from hsom_ros.common.signals import stopping_once

FOR_RECORDINGS = {
    "topics": "--topic",
    "test": "--test",
    "measure": "--measure",
    "horizon": "--horizon",
    "msg_folders": "--msg-path",
}
FOR_ENVIRONMENTS = {"steps": "--steps", "option": "--option"}


@click.command(
    "sweep", epilog="Example: hsom sweep healthy_bag --vary memory=2,4,8 --vary shape_nodes=16,64"
)
@click.argument("target", metavar="INPUT_OR_ENV_ID")
@click.option(
    "--vary",
    metavar="NAME=A,B",
    multiple=True,
    help="A setting of the model or the agent, and the values to try. Repeat it for a grid.",
)
@click.option("--seeds", type=int, default=3, metavar="N", help="Runs of each. [default: 3]")
@click.option("--config", metavar="FILE", help="The base: a YAML file of hsom replay or train.")
@click.option("--out", metavar="DIR", help="Where to write. By default, a new folder NAME_sweep.")
@click.option("--overwrite", is_flag=True, help="Replace earlier results there.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@jobs_option
@cluster_option
@click.option("--topic", "topics", metavar="T", multiple=True, help="As for hsom replay.")
@click.option("--test", metavar="INPUT", help="Judge on this recording, not on the last 30%.")
@click.option(
    "--measure",
    type=click.Choice(["prediction", "alarms"], case_sensitive=False),
    help="Judge by the error of prediction (the default), or by alarms on planted faults.",
)
@click.option("--horizon", metavar="X", help="How far ahead to predict. [s]")
@msg_path_option
@click.option("--steps", metavar="N", help="For an environment: the steps to learn for.")
@click.option("--option", metavar="NAME=VALUE", multiple=True, help="As for hsom train.")
def command(
    target: str, vary: tuple[str, ...], config: str | None, as_json: bool, **options: Any
) -> None:
    """Try a grid of settings on a recording or an environment, and write the best config.

    Each setting learns, is frozen, and is judged on ticks or episodes that it has not seen. It
    writes sweep.csv, and best.yaml for the --config of hsom replay, attach or train.
    """
    from hsom_ros.common.config_file import read_config
    from hsom_ros.fleet.console import describe_sweep
    from hsom_ros.fleet.grid import read_grid
    from hsom_ros.fleet.sweep import sweep_environment, sweep_recording
    from hsom_ros.models.agent.config import TrainConfig
    from hsom_ros.replay.config import ReplayConfig

    recorded = _is_recording(target)
    given = {name: value for name, value in options.items() if value not in (None, ())}
    foreign = FOR_ENVIRONMENTS if recorded else FOR_RECORDINGS
    for name in given.keys() & foreign.keys():
        kind = "a recording" if recorded else "an environment"
        raise InputError(f"{target} is {kind}, which takes no {foreign[name]}.")
    changes = {name: given.pop(name) for name in given.keys() & {"horizon", *FOR_ENVIRONMENTS}}
    with stopping_once():
        if recorded:
            base = read_config(ReplayConfig, config, changes)
            sweep = sweep_recording(target, read_grid(vary), base, **given)
        else:
            training = read_config(TrainConfig, config, changes)
            sweep = sweep_environment(target, read_grid(vary), training, **given)
    if as_json:
        points = [p._asdict() | {"config": p.config.to_mapping()} for p in sweep.points]
        click.echo(
            json.dumps({"out": str(sweep.folder), "measure": sweep.measure, "points": points})
        )
    else:
        topics = [word for topic in options["topics"] for word in ("--topic", topic)]
        click.echo(
            describe_sweep(sweep, ["hsom", "replay" if recorded else "train", target, *topics])
        )


def _is_recording(target: str) -> bool:
    """The id of an environment ends in a version, names its package, or is registered."""
    import gymnasium

    if Path(target).exists():
        return True
    if re.search(r"-v\d+$|^[\w.]{2,}:", target) or target in gymnasium.registry:
        return False
    raise InputError(f"{target} is no file or folder, and no environment's id like CartPole-v1.")
