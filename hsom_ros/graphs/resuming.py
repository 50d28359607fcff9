"""Where a graph's run starts from, and where its checkpoints go."""

import hashlib
import json
import time
from collections.abc import Sequence
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hsom_ros.common.errors import InputError, brief
from hsom_ros.graphs.home import home_folder
from hsom_ros.runtime.coordinator import CheckpointCoordinator
from hsom_ros.runtime.membership import first_difference
from hsom_ros.runtime.source import Source
from hsom_ros.runtime.stage import Stage
from hsom_ros.storage.checkpoints import checkpoints_in, model_file_at, newest_checkpoint
from hsom_ros.storage.model_file import read_model
from hsom_ros.storage.run_directory import RunDirectory, next_earlier

if TYPE_CHECKING:
    from hsom_ros.graphs.config import GraphConfig

_FRESH = "start anew with --fresh (fresh:=true), which keeps them"
_UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


class Start(NamedTuple):
    """The file that a run's model comes from."""

    path: Path
    digest: str  # Nodes compare it, since on each machine the path may lead to another file.
    description: dict[str, Any]
    resumed: bool  # It is this run's own checkpoint.
    origin: str  # The digest of the model that the user named, if any, when the run first began.


def find_start(config: "GraphConfig") -> Start | None:
    """Return the run's newest checkpoint, or else the model that the user named."""
    folder = _folder(config)
    last = folder and _last_checkpoint(config, folder)
    # A checkpoint holds all that is needed, so the model that it came from may be gone.
    gone = last and not Path(config.first_model).exists()
    named = None
    if config.first_model and not gone:
        named = _start_at(model_file_at(config.first_model), resumed=False)
    if not last:
        return named
    settings = defining_settings(config)
    if named and last.origin:
        if named.digest != last.origin:  # It was learned again, to replace what came of the old.
            return named
        # It is the same file, however its path is written.
        settings = {name: value for name, value in settings.items() if value != config.first_model}
    if difference := first_difference(last.description["run"], settings):
        name, then, now = difference
        raise InputError(
            f"The checkpoints in {folder} were made with {name} {brief(then)}, not {brief(now)}. "
            f"Repeat that setting to carry on, or {_FRESH}."
        )
    return last


def defining_settings(config: "GraphConfig") -> dict[str, Any]:
    settings = config.to_mapping()
    defining = {name: reduce(getitem, name.split("."), settings) for name in config.defining}
    return json.loads(json.dumps({"graph": config.graph} | defining))


def carry_on(config: "GraphConfig", stages: Sequence[Stage]) -> None:
    """Put the stages where the newest checkpoint left them, and have the source keep new ones."""
    source, resumed = stages[0], config.start if config.resumed else None
    assert isinstance(source, Source)
    for stage in stages:
        if resumed and stage.simulator_state:
            try:
                stage.simulator_state.restore(resumed.description["places"][stage.name])
            except (KeyError, TypeError, ValueError):
                raise InputError(f"{resumed.path} does not say where {stage.name} stood.") from None
    if folder := _folder(config):
        origin = config.start.origin if config.start else ""
        notes = {"run": defining_settings(config), "origin": origin, **config.noted}
        store = RunDirectory(folder, config.checkpoints_kept, notes, resumed=bool(resumed))
        opening = _opening(config, folder, source.frozen)
        source.coordinator = CheckpointCoordinator(
            source, stages[1:], store, config.checkpoint_period, opening
        )


def _folder(config: "GraphConfig") -> Path | None:
    if config.checkpoints:
        return Path(config.checkpoints)
    return home_folder(config) if config.keeps_unasked else None


def _start_at(path: Path, *, resumed: bool) -> Start:
    description = read_model(path).description
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    origin = description.get("origin", "") if resumed else digest
    return Start(path, digest, description, resumed, origin)


def _last_checkpoint(config: "GraphConfig", folder: Path) -> Start | None:
    """Return the one to carry on from. Even a fresh run leaves another program's model alone."""
    try:
        path = newest_checkpoint(folder)
    except InputError as error:
        if config.fresh:
            return None
        # A blank model would take a standing fault for normal, so that is for the user to choose.
        raise InputError(
            f"{error} No checkpoint there is whole. Restore one, or {_FRESH}."
        ) from None
    if not path:
        return None
    last = _start_at(path, resumed=True)
    if last.description.get("run", {}).get("graph") != config.graph:
        raise InputError(
            f"{folder} holds a model that is not a checkpoint of {config.graph}, so it is kept. "
            "Choose another folder for checkpoints."
        )
    return None if config.fresh else last


def _opening(config: "GraphConfig", folder: Path, frozen: bool) -> str:
    """Return what to tell the user of where the run starts from."""
    start = config.start
    if start and start.resumed:
        state = "It is frozen" if frozen else "It goes on learning"
        return (
            f"Carrying on from {start.path}, saved {_when(start.path.stat().st_mtime)}. {state}. "
            "To start anew, give --fresh."
        )
    words = f"Starting from {start.path}" if start else "Starting a new model"
    if not checkpoints_in(folder):
        return f"{words}."
    why = "" if config.fresh else ", which has changed since the last run"
    return f"{words}{why}. At the first save, the last checkpoints move to {next_earlier(folder)}."


def _when(saved: float) -> str:
    date, age = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(saved)), time.time() - saved
    if age < 0:  # A computer with no clock battery boots in the past.
        return f"at {date}, which is ahead of this computer's clock"
    unit = next((unit for unit, seconds in _UNITS.items() if age >= 2 * seconds), "second")
    count = int(age / _UNITS[unit])
    return f"{count} {unit}{'s' * (count != 1)} ago, at {date}"
