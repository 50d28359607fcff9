"""The model for a recording: a new one, or a saved one that carries on."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

import hsom_ros
from hsom_ros.common.errors import InputError
from hsom_ros.models.stream.budget import with_budget
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.replay.config import ReplayConfig
from hsom_ros.streams.config import CHANNEL_SETTINGS
from hsom_ros.streams.layout import Layout

if TYPE_CHECKING:
    from hsom_ros.labelling.labeller import Labeller


def new_model(layout: Layout, config: ReplayConfig) -> StreamModel:
    model = StreamModel(
        len(layout.channels),
        _horizon(config, layout.rate),
        layout.rate,
        config.seed,
        channels=layout.names,
        units=layout.units,
        commands=layout.commands,
        config=config.model,
    )
    layout.save_in(model)
    return model


def load_model(path: str | os.PathLike[str], config: ReplayConfig) -> StreamModel:
    """Open a stream model. It takes another budget. Other settings that differ are refused."""
    model = hsom_ros.load(path)
    if not isinstance(model, StreamModel):
        raise InputError(f"{path} holds a {type(model).__name__}, and a StreamModel is needed.")
    budget = config.model.false_alarms_per_hour
    if budget and budget != model.config.budget:
        model = with_budget(model, budget)
    reading = Layout.of_model(model).config
    saved = {**model.config.to_mapping(), **reading.to_mapping(), "seed": model.seed}
    asked, default = (
        {**given.model.to_mapping(), **given.sampler.to_mapping(), "seed": given.seed}
        for given in (config, ReplayConfig())
    )
    fixed = (*config.model.to_mapping(), *CHANNEL_SETTINGS, "seed")
    saved["false_alarms_per_hour"] = model.config.budget
    clashes = [name for name in fixed if asked[name] not in (default[name], saved[name])]
    if config.horizon is not None and _horizon(config, model.rate) != model.horizon:
        clashes.append("horizon")
    if clashes:
        raise InputError(
            f"{path} was made with another {clashes[0]} setting, which a saved model keeps. "
            "Leave it out, or start a new model."
        )
    return model


def load_labeller(config: ReplayConfig) -> "Labeller | None":
    if not config.classifier:
        return None
    from hsom_ros.labelling.labeller import Labeller  # scikit-learn takes a second to import.

    return Labeller.load(config.classifier)


def kept_layout(
    model: StreamModel | None,
    labeller: "Labeller | None",
    topics: Sequence[str],
    config: ReplayConfig,
) -> Layout | None:
    """Return the channels that a run must keep: its saved model's, or else its classifier's."""
    if model:
        return Layout.of_model(model)
    return labeller.layout_for(topics, config.sampler) if labeller else None


def run_block(model: StreamModel, rows: np.ndarray, seams: np.ndarray) -> Reading:
    """Run a block of ticks, clearing short-term memory at each that is a seam."""
    if not seams.any():
        return model.run(rows)
    before, *pieces = np.split(rows, np.flatnonzero(seams))
    readings = [model.run(before)] if len(before) else []
    for piece in pieces:
        model.reset()
        readings.append(model.run(piece))
    return Reading(*map(np.concatenate, zip(*readings, strict=True)))


def _horizon(config: ReplayConfig, rate: float | None) -> int:
    return max(1, round((config.horizon or 0) * (rate or 1)))
