"""Where a graph's run starts from, and where its checkpoints go."""

import hashlib
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hsom_ros.chain.keeper import Keeper
from hsom_ros.chain.roster import first_difference
from hsom_ros.chain.source import Source
from hsom_ros.chain.stage import Stage
from hsom_ros.chain.store import Store
from hsom_ros.core.checkpoints import model_file_at, newest_checkpoint
from hsom_ros.core.errors import InputError, brief
from hsom_ros.core.modelfile import read_model

if TYPE_CHECKING:
    from hsom_ros.graphs.config import GraphConfig


class Start(NamedTuple):
    """The file that a run's model comes from."""

    path: Path
    digest: str  # Nodes compare it, since on each machine the path may lead to another file.
    description: dict[str, Any]
    resumed: bool  # It is this run's own checkpoint.


def find_start(config: "GraphConfig") -> Start | None:
    """Return the run's newest checkpoint, or else the model that the user named."""
    resumed = newest_checkpoint(Path(config.checkpoints)) if config.checkpoints else None
    if not (resumed or config.first_model):
        return None
    path = resumed or model_file_at(config.first_model)
    description = read_model(path).description
    if resumed:
        _check_settings(config, description.get("run", {}))
    return Start(path, hashlib.sha256(path.read_bytes()).hexdigest(), description, bool(resumed))


def defining_settings(config: "GraphConfig") -> dict[str, Any]:
    settings = config.to_mapping()
    defining = {"graph": config.graph} | {name: settings[name] for name in config.defining}
    return json.loads(json.dumps(defining))


def carry_on(config: "GraphConfig", stages: Sequence[Stage]) -> None:
    """Put the stages where the newest checkpoint left them, and have the source keep new ones."""
    source, resumed = stages[0], config.start if config.resumed else None
    assert isinstance(source, Source)
    for stage in stages:
        if resumed and stage.bookmark:
            try:
                stage.bookmark.restore(resumed.description["places"][stage.name])
            except (KeyError, TypeError, ValueError):
                raise InputError(f"{resumed.path} does not say where {stage.name} stood.") from None
    if config.checkpoints or config.keeps_unasked:
        notes = {"run": defining_settings(config)}
        store = Store(_folder(config), config.checkpoints_kept, notes)
        store.resumed_from = resumed.path if resumed else None
        source.keeper = Keeper(source, stages[1:], store, config.checkpoint_period)


def _folder(config: "GraphConfig") -> Path:
    if config.checkpoints:
        return Path(config.checkpoints)
    robot = "" if config.namespace == type(config).namespace else config.namespace.replace("/", "_")
    return Path(f"{config.graph}_hsom_{time.strftime('%Y-%m-%d_%H-%M-%S')}{robot}")


def _check_settings(config: "GraphConfig", saved: dict[str, Any]) -> None:
    if saved.get("graph") != config.graph:
        raise InputError(
            f"{config.checkpoints} holds a model that is not a checkpoint of {config.graph}, so it "
            "is kept. Choose another folder for checkpoints."
        )
    if difference := first_difference(saved, defining_settings(config)):
        name, then, now = difference
        raise InputError(
            f"The checkpoints in {config.checkpoints} were made with {name} {brief(then)}, not "
            f"{brief(now)}. Repeat that setting to carry on, or choose another folder."
        )
