"""The jobs of a sweep. Each learns with one setting, freezes, and scores on held-out data."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.fleet.workers import require_shared
from hsom_ros.models.agent.config import TrainConfig
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.replay.config import ReplayConfig
from hsom_ros.replay.models import new_model, run_block
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.resampler import block_rows

LEARNED_SHARE = 0.7  # Of a lone recording. The rest is held out.
FEWEST_JUDGED = 200  # Ticks. A score on fewer is mostly chance.
FAULTS = 48  # Injected for each score: twelve each of stuck, weak, offset and noisy.
_FAULT_SECONDS, _FAULT_TICKS = 10, (200, 10_000)  # A fault's length, and its bounds in ticks.
_FAULT_NOISE = 0.3  # Of the channel's standard deviation.


class DecodedRecording(NamedTuple):
    """A recording, decoded once for all runs. The ticks from `split` on are held out."""

    file: Path  # Rows of float64: the channels, and then whether the tick is a seam.
    layout: Layout
    split: int
    end: int

    def read(self, start: int, stop: int, step: int = 1) -> tuple[Array, Array]:
        table = np.memmap(self.file, float, "r", shape=(self.end, len(self.layout.channels) + 1))
        part = np.array(table[start:stop:step])
        return part[:, :-1], part[:, -1] > 0

    def block_ranges(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        size = block_rows(len(self.layout.channels))
        return ((first, min(first + size, stop)) for first in range(start, stop, size))

    def spreads(self) -> Array:
        """Each channel's standard deviation, which is 0 if it never moves."""
        step = 1 + self.end * len(self.layout.channels) // 2**20
        rows = np.ma.masked_invalid(self.read(0, self.end, step)[0])
        return np.ma.filled(rows.std(axis=0) * (np.ma.ptp(rows, axis=0) > 0), 0)


def decode(
    sources: Sequence[Path],
    topics: Sequence[str],
    config: ReplayConfig,
    msg_folders: Sequence[str],
    path: Path,
) -> DecodedRecording:
    """Write the ticks of one recording, to be split, or of one to learn and one to judge on."""
    from hsom_ros.replay.session import (
        open_with_progress,  # A sweep of an environment needs none of it.
    )

    layout, ends, count = None, [], 0
    with path.open("wb") as file:
        for source in sources:
            with open_with_progress(source, topics, config, layout, msg_folders) as recording:
                layout = layout or recording.layout
                for block in recording.blocks():
                    table = np.column_stack([block.rows, block.seams])
                    table[0, -1] += count in ends
                    file.write(table.tobytes())
                    count += len(table)
            ends.append(count)
    assert layout
    ticks = DecodedRecording(
        path, layout, ends[0] if len(ends) > 1 else int(LEARNED_SHARE * count), count
    )
    if count - ticks.split < FEWEST_JUDGED:
        raise InputError(
            f"Only {count - ticks.split} ticks are left to judge on, and {FEWEST_JUDGED} are "
            "needed. Use a longer recording, or give a second one with --test."
        )
    if not ticks.spreads().any():
        raise InputError(f"No channel of {sources[0]} ever changes, so there is nothing to judge.")
    return ticks


def prediction_error(ticks: DecodedRecording, config: ReplayConfig) -> float:
    model = _learned(ticks, config)
    return _error(ticks, model.horizon, lambda *block: run_block(model, *block).prediction)


def persistence_error(ticks: DecodedRecording, config: ReplayConfig) -> float:
    """Return the error of the persistence baseline, which predicts that nothing changes."""
    return _error(ticks, new_model(ticks.layout, config).horizon, lambda rows, seams: rows)


def alarm_margin(ticks: DecodedRecording, config: ReplayConfig) -> float:
    """Return Youden's J: the share of faulty ticks in alarm, less that of healthy ones."""
    model = _learned(ticks, config)
    raised = 0
    for start, stop in ticks.block_ranges(ticks.split, ticks.end):
        readings = run_block(model, *ticks.read(start, stop))
        if readings.warming_up.any():
            raise InputError("Its warm-up outlasts the part that is learned.")
        raised += int(readings.alarm.sum())
    caught = []
    for rows, seams in _with_faults(ticks):
        model.begin_again()
        caught.append(run_block(model, rows, seams).alarm[len(rows) // 2 :].mean())
    return float(np.mean(caught)) - raised / (ticks.end - ticks.split)


def frozen_return(env_id: str, config: TrainConfig) -> float:
    """Return what `hsom train` finds in its test: frozen, on episodes that follow the learning."""
    from hsom_ros.models.agent.agent import Agent
    from hsom_ros.models.agent.training import make_environment

    with closing(make_environment(env_id, config.option)) as env:
        agent = Agent(env.observation_space, env.action_space, config.seed, config.event)
        agent.learn(env, config.steps)
        agent.learning = False
        returns = agent.learn(env, max(1000, config.steps // 10))
    if not returns:
        raise InputError("No episode ended in its test: the agent is stuck, or --steps is too few.")
    return sum(returns) / len(returns)


def _learned(ticks: DecodedRecording, config: ReplayConfig) -> StreamModel:
    require_shared(ticks.file.parent)
    model = new_model(ticks.layout, config)
    for start, stop in ticks.block_ranges(0, ticks.split):
        run_block(model, *ticks.read(start, stop))
    model.learning = False
    return model


def _error(
    ticks: DecodedRecording, horizon: int, predict: Callable[[Array, Array], Array]
) -> float:
    """Return the mean absolute error in standard deviations, over the channels that move."""
    spreads = ticks.spreads()
    sums, counts = np.zeros((2, len(spreads)))
    for start, stop in ticks.block_ranges(ticks.split, ticks.end - horizon):
        rows, seams = ticks.read(start, stop + horizon)
        now, runs = rows[:-horizon], np.cumsum(seams)
        errors = np.abs(predict(now, seams[:-horizon]) - rows[horizon:])
        judged = np.isfinite(errors + now) & (runs[horizon:] == runs[:-horizon])[:, None]
        sums += np.where(judged, errors, 0).sum(axis=0)
        counts += judged.sum(axis=0)
    if not (used := (spreads > 0) & (counts > 0)).any():
        raise InputError("No prediction can be checked in the part that is judged.")
    return float(np.mean(sums[used] / counts[used] / spreads[used]))


def _with_faults(ticks: DecodedRecording) -> Iterator[tuple[Array, Array]]:
    """Yield spans with a fault injected in one channel's second half, the same for every run."""
    random, spreads = np.random.default_rng(0), ticks.spreads()
    half = int(np.clip(_FAULT_SECONDS * (ticks.layout.rate or 1), *_FAULT_TICKS))
    half = min(half, (ticks.end - ticks.split) // 2)
    for number in range(FAULTS):
        start = int(random.integers(ticks.split, ticks.end - 2 * half + 1))
        rows, seams = ticks.read(start, start + 2 * half)
        channel = random.choice(np.flatnonzero(spreads))
        values, spread = rows[half:, channel], spreads[channel]
        mean = np.ma.filled(np.ma.masked_invalid(values).mean(), np.nan)
        stuck, weak = values[0], (values + mean) / 2
        noisy = values + random.normal(0, _FAULT_NOISE * spread, half)
        rows[half:, channel] = (stuck, weak, values + spread, noisy)[number % 4]
        yield rows, seams
