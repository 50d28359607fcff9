"""Hierarchical self-organising maps that learn the rhythm of a robot's signals."""

import os
from contextlib import suppress
from importlib import import_module
from typing import Any

from hsom_ros.common.errors import InputError, brief

__version__ = "0.1.0"

# Each name is imported on first use: numba and scikit-learn would slow every command's start.
_HOMES = {
    "Agent": "models.agent.agent",
    "Checkpoints": "storage.checkpoints",
    "Hierarchy": "core.hierarchy",
    "Layer": "core.layer",
    "LayerConfig": "core.config",
    "PhaseAgent": "models.phase.agent",
    "PhaseConfig": "models.phase.config",
    "PhaseMap": "models.phase.model",
    "SequenceClassifier": "models.classifier.estimator",
    "Status": "models.stream.detector.report",
    "StreamConfig": "models.stream.config",
    "StreamModel": "models.stream.model",
    "ThesisAgent": "models.thesis_agent.agent",
}
__all__ = ["InputError", "load", *_HOMES]

# `ros2 launch` imports us too, under a system Python that may lack what the nodes' Python has.
with suppress(ModuleNotFoundError):
    import gymnasium

    gymnasium.register("hsom_ros/TigerMaze-v0", "hsom_ros.envs.tiger_maze:TigerMaze")
    gymnasium.register("hsom_ros/Crawler-v0", "hsom_ros.envs.crawler:Crawler")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file that any model's `save` wrote, or the newest whole checkpoint in a folder."""
    from hsom_ros.storage.checkpoint_store import model_file_at
    from hsom_ros.storage.model_file import read_model

    path = model_file_at(path)
    saved = read_model(path)
    kind = __getattr__(saved.kind) if saved.kind in _HOMES else None
    if not hasattr(kind, "restore"):
        raise InputError(f"{path} holds a {brief(saved.kind)}, which this hsom_ros does not know.")
    try:
        model = kind.restore(saved)  # type: ignore[union-attr]
    except Exception as error:  # The description is data, and can be of any form.
        cause = (
            error if isinstance(error, InputError) else f"{type(error).__name__}: {error!s:.200}"
        )
        raise InputError(f"{path} does not hold a whole {saved.kind}: {cause}") from None
    model._checksums["loaded"] = {saved.checksum}
    return model
