"""Puts a bag's messages in the order in which they truly came, in bounded memory.

That is by receive time, as a bag may be written topic by topic. But if one topic's receive times
go back, the recorder's clock was set, and then the order in the file is the true one.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.streams.bags.records import CONNECTION, TIME, Records, joined
from hsom_ros.streams.bags.storage import Chunk
from hsom_ros.streams.limits import LATEST, MIB

LEAST_STEP = 10**8  # In ns. NTP slews anything under 128 ms, and less is a writer's disorder.
MESSAGES_A_STEP = 50  # With more steps than one in so many messages, they were shuffled.
BATCH_BYTES, BATCH_MESSAGES = 2 * MIB, 2**14
MOST_WAITING = 512 * MIB  # Of overlapping chunks. Past this, order gives way to memory.


def in_true_order(chunks: Sequence[Chunk], read: Callable[[int], Records]) -> Iterator[Records]:
    """Yield batches. `chunks` are in the order of the files, and `read` takes an index of them."""
    shifts = _shifts(chunks, read)
    starts = [chunk.start + shift for chunk, shift in zip(chunks, shifts, strict=True)]
    order = sorted(range(len(chunks)), key=starts.__getitem__)
    pieces: list[Records] = []
    keys: list[Array] = []
    size = count = kept = 0
    for place, index in enumerate(order, 1):
        pieces.append(piece := read(index))
        times = piece.table[:, TIME]
        stepped = len(_steps_back(piece.table))
        keys.append((np.maximum.accumulate(times) if stepped else times) + shifts[index])
        size, count = size + len(piece.buffer), count + len(times)
        is_last = place == len(order)
        if is_last or size >= max(BATCH_BYTES, kept) or count >= BATCH_MESSAGES + kept // 64:
            waiting, key = joined(pieces), np.concatenate(keys)
            if (key[1:] < key[:-1]).any():
                rows = np.argsort(key, kind="stable")
                waiting, key = waiting.take(rows), key[rows]
            flush = is_last or len(waiting.buffer) > MOST_WAITING
            ready = len(key) if flush else int(np.searchsorted(key, starts[order[place]]))
            if ready:
                yield waiting.take(slice(ready))
            left = ready < len(key)
            pieces, keys = [waiting.take(slice(ready, None))] * left, [key[ready:]] * left
            # Reading as much again as is kept bounds the cost of copying that again.
            size, count, kept = 0, 0, len(waiting.buffer) * (len(key) - ready) // max(len(key), 1)


def _shifts(chunks: Sequence[Chunk], read: Callable[[int], Records]) -> list[int]:
    """Return what to add to each chunk's times, so that those after a step come later."""
    starts, ends = np.array([chunk[:2] for chunk in chunks], np.int64).reshape(-1, 2).T
    shifts, shift, first = [0] * len(chunks), 0, 0
    for i in range(1, len(chunks)):
        if chunks[i].start < chunks[i - 1].end - LEAST_STEP:
            before, table = read(i - 1).table, read(i).table
            origins, steps = _steps_back(np.concatenate([before, table])).T
            within = (origins >= len(before)) | (steps < len(before))
            # Chunks may lie in any order. If only that is so, no time is covered twice.
            overlaps = (starts[first:i] < ends[i]) & (ends[first:i] > starts[i])
            if within.any() or (len(steps) and overlaps.any()):
                latest = int(ends[first:i].max())
                shift, first = min(shift + latest + 1 - chunks[i].start, LATEST - 1), i
        shifts[i] = shift
    return shifts


def _steps_back(table: Array) -> Array:
    """Return the pairs of rows between which a topic's receive time steps back."""
    times = table[:, TIME]
    if not (np.maximum.accumulate(times) - LEAST_STEP > times).any():
        return np.zeros((0, 2), np.int64)
    rows = np.argsort(table[:, CONNECTION], kind="stable")
    same = np.diff(table[rows, CONNECTION]) == 0
    back = np.flatnonzero(same & (times[rows[1:]] < times[rows[:-1]] - LEAST_STEP))
    shuffled = len(back) > 1 + np.count_nonzero(~same) + len(table) // MESSAGES_A_STEP
    return np.column_stack([rows[back], rows[back + 1]])[: 0 if shuffled else None]
