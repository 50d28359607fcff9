"""`hsom replay`, as a function."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from hsom_ros.core.errors import InputError
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.progress import Progress
from hsom_ros.replay.config import ReplayConfig
from hsom_ros.replay.folder import choose_folder, drafting
from hsom_ros.replay.models import follows_on, kept_layout, load_labeller, load_model, new_model
from hsom_ros.replay.outputs import Outputs
from hsom_ros.replay.wording import describe_input
from hsom_ros.streams.recording import open_recording
from hsom_ros.streams.resampler import Block

logger = logging.getLogger(__name__)
PathLike = str | os.PathLike[str]


def replay(
    source: PathLike,
    topics: Sequence[str] = (),
    config: ReplayConfig | None = None,
    *,
    out: PathLike | None = None,
    model_file: PathLike | None = None,
    frozen: bool = False,
    overwrite: bool = False,
    bag: bool = False,
    picture: bool = True,
    msg_folders: Sequence[str] = (),
) -> tuple[Path, dict[str, Any]]:
    """Run a bag or a CSV file through a model. Return the folder of results, and the summary."""
    config = config or ReplayConfig()
    if frozen and not model_file:
        raise InputError("--frozen scores with a saved model. Name one with --model.")
    folder = choose_folder(Path(source), Path(out) if out else None, overwrite)
    saved = load_model(model_file, config) if model_file else None
    labeller = load_labeller(config)
    with _Stage("read") as reading:
        recording = open_recording(
            source,
            topics,
            config.sampler,
            saved=kept_layout(saved, labeller, topics, config),
            msg_folders=msg_folders,
            on_progress=reading.show,
        )
    with recording, drafting(folder) as draft:
        logger.info("\n".join([*describe_input(recording), *recording.notices.take()]))
        if labeller:
            labeller.attach(recording.layout)
        model = saved or new_model(recording.layout, config)
        model.learning = not frozen
        with Outputs(draft, model, bag=bag, labelled=bool(labeller)) as outputs:
            with _Stage("scored" if frozen else "learned") as learning:
                blocks = recording.blocks()
                first = next(blocks)
                if saved and not follows_on(model, first, recording.timed):
                    model.begin_again()
                for block, readings in _run_ahead(model, first, blocks, outputs):
                    labels = labeller.run(block.rows, block.seams) if labeller else None
                    outputs.write(block, readings, labels)
                    learning.show(recording.samples_done, recording.samples)
            summary = outputs.finish(model, recording, picture=picture)
        for notice in recording.notices.take():
            logger.info(notice)
    return folder, summary


def _run_ahead(
    model: StreamModel, first: Block, rest: Iterator[Block], outputs: Outputs
) -> Iterator[tuple[Block, Reading]]:
    """Yield each block with its readings. The model needs no GIL, so it gets a second core."""
    unread_alarms = 0

    def run(block: Block) -> tuple[Block, Reading]:
        nonlocal unread_alarms
        readings = run_block(model, block)
        unread_alarms += int(np.diff(readings.alarm, prepend=False).sum())
        if unread_alarms > model.config.alarms_kept // 4:
            outputs.keep_alarms(model)
            unread_alarms = 0
        return block, readings

    done = run(first)  # In this thread, where Ctrl-C can stop the compiler.
    with ThreadPoolExecutor(1) as worker:
        running = None
        for block in rest:
            done = running.result() if running else done
            running = worker.submit(run, block)
            yield done
        yield running.result() if running else done


def run_block(model: StreamModel, block: Block) -> Reading:
    """Run a block of ticks, clearing short-term memory at each seam."""
    seams = np.flatnonzero(block.seams)
    if not len(seams):
        return model.run(block.rows)
    before, *pieces = np.split(block.rows, seams)
    readings = [model.run(before)] if len(before) else []
    for piece in pieces:
        model.reset()
        readings.append(model.run(piece))
    return Reading(*map(np.concatenate, zip(*readings, strict=True)))


class _Stage:
    """Progress in percent, once the job turns out to be long enough to need it."""

    def __init__(self, verb: str) -> None:
        self._verb = verb
        self._quiet_until = time.monotonic() + 1
        self._progress: Progress | None = None

    def __enter__(self) -> "_Stage":
        return self

    def __exit__(self, *_: object) -> None:
        if self._progress:
            self._progress.close()

    def show(self, done: int, total: int) -> None:
        if self._progress is None and done < total and time.monotonic() > self._quiet_until:
            self._progress = Progress(100, f"percent {self._verb}")
        if self._progress:
            self._progress.show(100 * done // total)
