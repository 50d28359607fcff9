"""`hsom replay`, as a function."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hsom_ros.common.errors import InputError
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.replay.config import ReplayConfig
from hsom_ros.replay.models import load_labeller, load_model, run_block
from hsom_ros.replay.session import ReplaySession, open_session
from hsom_ros.storage.model_file import PathLike
from hsom_ros.streams.resampler import Block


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
    with open_session(
        source,
        topics,
        config,
        load_model(model_file, config) if model_file else None,
        load_labeller(config),
        out=out,
        model_file=model_file,
        frozen=frozen,
        overwrite=overwrite,
        msg_folders=msg_folders,
        bag=bag,
    ) as session:
        session.model.learning = not frozen
        if session.unrelated:
            session.model.begin_again()
        _run_blocks(session)
        summary = session.finish(picture=picture)
    return session.folder, summary


def _run_blocks(session: ReplaySession) -> None:
    """Step each block on a second thread, which needs no GIL, while the last one is written."""

    def step(block: Block) -> tuple[Block, Reading]:
        readings = run_block(session.model, block.rows, block.seams)
        session.stepped(session.model, block, readings)
        return block, readings

    def write(block: Block, readings: Reading) -> None:
        session.write(block, readings, session.label(block))

    done = step(next(session.blocks))  # In this thread, where Ctrl-C can stop the compiler.
    with ThreadPoolExecutor(1) as worker:
        running = None
        for block in session.blocks:
            done = running.result() if running else done
            running = worker.submit(step, block)
            write(*done)
        write(*(running.result() if running else done))
