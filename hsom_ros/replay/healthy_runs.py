"""Healthy recordings, read whole into the arrays that `StreamModel.fit` takes."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.common.text import printable_lines
from hsom_ros.models.stream.detector.constants import SETTLE
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.replay.config import ReplayConfig
from hsom_ros.replay.console import describe_input
from hsom_ros.replay.models import kept_layout, load_labeller, new_model
from hsom_ros.replay.session import open_with_progress
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.recording_base import Recording

logger = logging.getLogger(__name__)

MOST_RECORDINGS = 1000
# Ticks times channels. `fit` holds them all, and about twenty numbers a channel for each frame.
MOST_VALUES, MOST_FRAME_VALUES = 250_000_000, 25_000_000


class Run(NamedTuple):
    rows: Array
    facts: dict[str, Any]  # For summary.json.


def read_runs(
    sources: Sequence[Path], topics: Sequence[str], config: ReplayConfig, msg_folders: Sequence[str]
) -> tuple[StreamModel, list[Run]]:
    """Return a new model with the channels and rate of the first recording, and all their rows."""
    _check_sources(sources)
    layout = kept_layout(None, load_labeller(config), topics, config)
    with open_with_progress(sources[0], topics, config, layout, msg_folders) as first:
        logger.info(printable_lines(describe_input(first)))
        model = new_model(first.layout, config)
        runs = [_read(first, model, 0)]
    seen = {_digest(runs[0]): sources[0]}
    for source in sources[1:]:
        with _open_like(first.layout, source, topics, config, msg_folders) as recording:
            runs.append(_read(recording, model, sum(len(run.rows) for run in runs)))
        if (twin := seen.setdefault(_digest(runs[-1]), source)) != source:
            raise _given_twice(twin, source)
    return model, runs


def _check_sources(sources: Sequence[Path]) -> None:
    if len(sources) > MOST_RECORDINGS:
        raise InputError(
            f"There are {len(sources):,} recordings, and the limit is {MOST_RECORDINGS:,}. "
            "Choose some from each day and each kind of work."
        )
    seen: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise InputError(f"There is no file or folder {source}.")
        if (whole := source.resolve()) in seen:
            raise _given_twice(seen[whole], source)
        seen[whole] = source


def _given_twice(first: Path, second: Path) -> InputError:
    found = f"{first} is given twice" if first == second else f"{second} is the same as {first}"
    return InputError(
        f"{found}. Give each recording once: the limits come from how recordings differ."
    )


def _digest(run: Run) -> bytes:
    return hashlib.sha256(run.rows.data).digest()


def _open_like(
    layout: Layout,
    source: Path,
    topics: Sequence[str],
    config: ReplayConfig,
    msg_folders: Sequence[str],
) -> Recording:
    try:
        return open_with_progress(source, topics, config, layout, msg_folders)
    except InputError as error:
        raise InputError(f"{source} cannot be read like the first recording. {error}") from None


def _read(recording: Recording, model: StreamModel, held: int) -> Run:
    """Return all of a recording's rows. `held` is the number of ticks that earlier ones gave."""
    leader = recording.layout.timings[0]
    ticks_a_message = leader.period * model.rate / SECOND if model.rate else 1
    _check_size(held + round(leader.messages * ticks_a_message), recording, model)
    # A gap keeps a seam from being learned as a jump. A new run would count as another day.
    gap = SETTLE * model.detector.state.frame_ticks
    pieces, ticks = [], 0
    for block in recording.blocks():
        seams = np.flatnonzero(block.seams)
        ticks += len(block.rows)
        held += len(block.rows) + gap * len(seams)
        _check_size(held, recording, model)
        pieces.append(np.insert(block.rows, np.repeat(seams, gap), np.nan, axis=0))
    if notices := recording.notices.take():
        logger.info(printable_lines(f"{recording.path}: {notice}" for notice in notices))
    facts = {
        "input": str(recording.path),
        "format": recording.format,
        "start": recording.start / 1e9,
        "ticks": ticks,
        "duration": ticks / (model.rate or 1),
        "seams": recording.seams,
        "topics": recording.topics(),
        "left_out": recording.left_out,
        "notices": list(recording.notices.history),
    }
    return Run(np.ascontiguousarray(np.concatenate(pieces)), facts)


def _check_size(ticks: int, recording: Recording, model: StreamModel) -> None:
    most = min(MOST_VALUES, MOST_FRAME_VALUES * model.detector.state.frame_ticks)
    if ticks * model.n_inputs > most:
        raise InputError(
            f"With {recording.path} there are at least {ticks:,} ticks of {model.n_inputs} "
            f"channels, and the limit is {most:,} values. Give fewer recordings or topics"
            + (", or a lower --rate." if most == MOST_VALUES else ".")
        )
