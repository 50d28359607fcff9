"""Where a run starts from, and where its checkpoints go."""

import hashlib
import json
import os
import re
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from hsom_ros import load
from hsom_ros.common.errors import InputError, brief
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.runtime.membership import first_difference
from hsom_ros.storage.checkpoint_store import CheckpointStore, model_file_at
from hsom_ros.storage.model_file import read_model

_LONGEST_LABEL = 60
_FRESH = "start anew with --fresh (fresh:=true), which keeps them"


class Start(NamedTuple):
    """The file that a run's model comes from."""

    path: Path
    digest: str  # Nodes compare it, since on each machine the path may lead to another file.
    description: dict[str, Any]
    resumed: bool  # It is this run's own checkpoint.
    origin: str  # The digest of the model that the user named, if any, when the run first began.

    def load(self) -> Any:
        model = load(self.path)
        model.learning = True  # Freezing comes as a flag, so that it lands on one tick.
        return model


def is_resumed(start: Start | None) -> bool:
    return start is not None and start.resumed


def find_start(config: GraphConfig) -> Start | None:
    """Return the run's newest checkpoint, or else the model that the user named."""
    folder = checkpoint_folder(config)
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


def defining_settings(config: GraphConfig) -> dict[str, Any]:
    settings = config.to_mapping()
    defining = {name: reduce(getitem, name.split("."), settings) for name in config.defining}
    return json.loads(json.dumps({"graph": config.graph} | defining))


def checkpoint_folder(config: GraphConfig) -> Path | None:
    if config.checkpoints:
        return Path(config.checkpoints)
    return _home_folder(config) if config.keeps_unasked else None


def _start_at(path: Path, *, resumed: bool) -> Start:
    description = read_model(path).description
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    origin = description.get("origin", "") if resumed else digest
    return Start(path, digest, description, resumed, origin)


def _last_checkpoint(config: GraphConfig, folder: Path) -> Start | None:
    """Return the one to carry on from. Even a fresh run leaves another program's model alone."""
    try:
        path = CheckpointStore(folder).newest()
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


def _home_folder(config: GraphConfig) -> Path:
    """Return one folder for each graph, domain, namespace, `identity` and starting model."""
    model = config.first_model and str(Path(config.first_model).absolute())
    # Robots are often told apart by their domain alone. An isolated run's may be a random one.
    domain = "" if config.isolate else os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0")
    key = [config.graph, domain, config.namespace, config.identity, model]
    digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]
    words = re.findall(r"[A-Za-z0-9]+", f"{config.graph} {config.namespace} {config.identity}")
    label = "_".join(words)[:_LONGEST_LABEL].rstrip("_")  # Only for whoever looks in there.
    ros_home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    return ros_home / "hsom" / f"{label}_{digest}"
