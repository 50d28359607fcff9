"""Continuing a model from one recording into the next, as over the files of a split bag."""

import itertools
from collections.abc import Iterator

import numpy as np

from hsom_ros.models.stream.model import StreamModel
from hsom_ros.streams.layout import SECOND, Layout, Timing
from hsom_ros.streams.resampler import Block

# A recording continues the last if it starts within this many ticks of its end. With no times, no
# channel may have moved further than this many times its longest recent step.
_MOST_TICKS_BETWEEN, _MOST_STEP = 2.5, 1.5


def remember_ending(model: StreamModel, block: Block) -> None:
    """Keep in the model what `continues` needs to know of the last block that it took."""
    steps = np.nan_to_num(np.abs(np.diff(block.rows, axis=0)))
    model.notes["ending"] = {
        "stamp": int(block.stamps[-1]),
        "row": [None if np.isnan(value) else value for value in block.rows[-1].tolist()],
        "longest_steps": steps.max(axis=0, initial=0).tolist(),
    }


def continues(model: StreamModel, block: Block, timed: bool) -> bool:
    """Say whether `block` begins where the model's last input ended, as a split recording does."""
    if not (ending := model.notes.get("ending")):
        return False
    if timed and model.rate:
        return (
            0 < int(block.stamps[0]) - ending["stamp"] < _MOST_TICKS_BETWEEN * SECOND / model.rate
        )
    steps = np.abs(block.rows[0] - np.array(ending["row"], float))
    return not (steps > _MOST_STEP * np.array(ending["longest_steps"])).any()


def joined(
    model: StreamModel, first: Block, rest: Iterator[Block], layout: Layout
) -> Iterator[Block]:
    """Return the blocks of a recording that `continues`, as an unsplit one would have had them."""
    ending, (leader, *slower) = model.notes["ending"], layout.timings

    def columns(timing: Timing) -> list[int]:
        return [i for i, channel in enumerate(layout.channels) if channel.field in timing.fields]

    def before_first_message(timing: Timing) -> np.ndarray:
        return np.isnan(first.rows[:, columns(timing)]).all(axis=1).cumprod() > 0

    # A slower topic's last values hold until its next message.
    for timing in slower:
        fresh = first.times < layout.stale_after(timing.period)
        held = np.array(ending["row"], float)[columns(timing)]
        first.rows[np.ix_(before_first_message(timing) & fresh, columns(timing))] = held
    # If such a topic comes first, that starts the ticks, with one that the model has already had.
    repeated = (
        before_first_message(leader)[0] and first.stamps[0] - ending["stamp"] < leader.period / 2
    )
    if not (slower and repeated and len(first.times) > 1):
        return itertools.chain([first], rest)
    blocks = itertools.chain([Block(*(field[1:] for field in first))], rest)
    return (block._replace(times=block.times - first.times[1]) for block in blocks)
