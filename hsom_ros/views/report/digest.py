"""A run of any length as a bounded number of points that keep every peak."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.views.report.tick_cache import TickCache

MOMENTS = 10
MOST_POINTS = 24_000  # In one curve.
FEWEST_POINTS = 600
ALL_POINTS = 300_000  # In all channels together. An alarm takes the room of two.


class Digest(NamedTuple):
    """Arrays with a row for each point. A stretch of ticks gives two: its lowest and highest."""

    time: np.ndarray
    signal: np.ndarray  # Less `origins`.
    expected: np.ndarray  # What had been predicted for this tick, less `origins`.
    origins: np.ndarray
    novelty: np.ndarray
    distances: np.ndarray
    winners: np.ndarray  # One spike of the stretch, -1 if it had none.
    state: np.ndarray
    label: np.ndarray  # A place in `label_names`, or -1.
    label_names: list[str]
    moments: list[dict[str, Any]]  # The most surprising first: time, rise, novelty, channels.
    ticks_a_stretch: int  # Away from the moments. Around them, every tick is a point.
    ranking: list[int]  # The channels, those most worth showing first, as many as fit.


def make_digest(
    trace: TickCache, horizon: int, memory: int, alarms: int, blamed: Sequence[int]
) -> Digest:
    """`alarms` is how many there were, and `blamed` the channels that the worst of them name."""
    room = max(FEWEST_POINTS * 20, ALL_POINTS - 2 * alarms)
    points = max(FEWEST_POINTS, min(MOST_POINTS, room // trace.channels))
    stretch = 1 if trace.ticks <= points else -(-3 * trace.ticks // points)
    edges = np.append(np.arange(0, trace.ticks, stretch), trace.ticks)
    peaks = _find_peaks(trace, edges, memory)
    reach = points // (6 * MOMENTS)
    close_ups = [
        np.arange(max(0, tick - reach), min(tick + reach, trace.ticks)) for tick, _ in peaks
    ]
    edges = np.unique(np.concatenate([edges, *close_ups]))

    pieces, error_sums = [], np.zeros(trace.channels)
    for start, stop, starts in _slabs(trace, edges):
        records = trace.read(start, stop)
        expected = _earlier(trace, "prediction", start, stop, horizon)
        pieces.append(_points(records, expected, starts))
        error_sums += np.nansum(np.abs(records["signal"] - expected), axis=0, dtype=float)
    time, signal, expected, novelty, distances, winners, state, label = map(
        np.concatenate, zip(*pieces, strict=True)
    )
    usual_errors = error_sums / trace.ticks + 1e-30
    moments = [_moment(trace, *peak, horizon, memory, usual_errors) for peak in peaks]
    surprising = [channel for moment in moments[:2] for channel in moment["channels"][:1]]
    ranking = [*blamed[:2], *surprising, *(busiest := _busiest(signal))[:4], *blamed, *busiest]
    origins = np.nan_to_num(trace.origins)
    return Digest(
        time,
        signal,
        expected,
        origins,
        novelty,
        distances,
        winners,
        state,
        label,
        list(trace.label_numbers)[1:],
        moments,
        stretch,
        list(dict.fromkeys(ranking))[: room // points],
    )


def _busiest(signal: np.ndarray) -> list[int]:
    """Return the channels, first those that spend the most time across their range."""
    low, high = np.fmin.reduce(signal), np.fmax.reduce(signal)
    filled = np.nan_to_num(np.where(np.isnan(signal), low, signal))
    first, last = np.quantile(filled[:: 1 + len(filled) // 2000], [0.1, 0.9], axis=0)
    busy = np.nan_to_num((last - first) / (high - low + 1e-30) + (high > low))
    return np.argsort(-busy, kind="stable").tolist()


def _slabs(trace: TickCache, edges: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Yield runs of whole stretches that fit in memory: start, stop and each stretch's offset."""
    evenly = np.arange(0, trace.ticks, trace.ticks_at_once)
    cuts = np.searchsorted(edges, np.append(evenly, trace.ticks))
    for first, last in pairwise(np.unique(cuts)):
        yield int(edges[first]), int(edges[last]), edges[first:last] - edges[first]


def _earlier(trace: TickCache, name: str, start: int, stop: int, lag: int) -> np.ndarray:
    """Return a field as it was `lag` ticks before each of these, NaN before the first tick."""
    values = trace.read(max(0, start - lag), max(0, stop - lag))[name]
    padding = np.full((stop - start - len(values), *values.shape[1:]), np.nan, values.dtype)
    return np.concatenate([padding, values])


def _find_peaks(trace: TickCache, edges: np.ndarray, memory: int) -> list[tuple[int, float]]:
    """Return the ticks at which novelty had risen most within two memories, and by how much.

    The rise counts and not the level, or one lasting fault would fill the list.
    """
    ticks, scores = [], []
    for start, stop, starts in _slabs(trace, edges):
        records = trace.read(start, stop)
        before = np.nan_to_num(_earlier(trace, "novelty", start, stop, 2 * memory))
        rise = np.maximum(np.nan_to_num(records["novelty"]).astype(float) - before, 0)
        # The warm-up has no novelty. Its worst matches rank below all that comes after it.
        distance = np.nan_to_num(records["distances"][:, 0]).astype(float)
        score = np.where(records["warming_up"] > 0, -1 / (1 + distance), rise)
        best = np.maximum.reduceat(score, starts)
        at_best = np.flatnonzero(score == np.repeat(best, np.diff(starts, append=len(score))))
        ticks.append(start + at_best[np.searchsorted(at_best, starts)])
        scores.append(best)
    tick, score = np.concatenate(ticks), np.concatenate(scores)
    floor = 0 if score.max() >= 0 else -1
    apart = max(1, trace.ticks // 100, min(3 * memory, trace.ticks // 25))
    peaks: list[tuple[int, float]] = []
    while len(peaks) < MOMENTS and score.max() >= floor:
        peaks.append((int(tick[score.argmax()]), max(0.0, float(score.max()))))
        score[np.abs(tick - peaks[-1][0]) < apart] = -np.inf
    return peaks


def _moment(
    trace: TickCache, tick: int, rise: float, horizon: int, memory: int, usual_errors: np.ndarray
) -> dict[str, Any]:
    start = max(0, tick - min(2 * memory, 1000))
    records = trace.read(start, tick + 1)
    expected = _earlier(trace, "prediction", start, tick + 1, horizon)
    errors = np.abs(records["signal"] - expected) / usual_errors
    # A channel that went missing outranks any error.
    errors[-1, np.isnan(records["signal"][-1]) & ~np.isnan(records["signal"][0])] = 1e30
    worst = np.nan_to_num(np.fmax.reduce(errors))
    channels = np.argsort(-worst, kind="stable")[:3]
    level = np.log1p(np.nan_to_num(records["novelty"]))
    halfway = np.argmax(level >= (level[0] + level[-1]) / 2) if rise else -1
    return {
        "time": float(records["time"][halfway]),
        "rise": rise,
        "novelty": float(np.nan_to_num(records["novelty"][-1])),
        "channels": [int(c) for c in channels if worst[c] > 0.4 * worst.max()],
    }


def _points(records: np.ndarray, expected: np.ndarray, starts: np.ndarray) -> list[np.ndarray]:
    lasts = np.append(starts[1:], len(records)) - 1
    kept = np.column_stack([np.ones(len(starts), bool), lasts > starts]).ravel()

    def paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.stack([first, second], 1).reshape(-1, *first.shape[1:])[kept]

    curves = records["signal"], expected, records["novelty"], records["distances"]
    winners = records["winners"]
    ticks = np.where(winners >= 0, np.arange(len(winners))[:, None], -1)
    latest = np.maximum.reduceat(ticks, starts)
    spikes = np.where(latest >= 0, np.take_along_axis(winners, latest, 0), -1)
    return [
        paired(records["time"][starts], records["time"][lasts]),
        *(paired(*extremes(values, starts, lasts)) for values in curves),
        paired(np.where(winners[starts] >= 0, winners[starts], spikes), spikes),
        *(paired(records[name][starts], records[name][lasts]) for name in ("state", "label")),
    ]


def extremes(
    values: np.ndarray, starts: np.ndarray, lasts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and highest value of each stretch, in the order that its trend suggests."""
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    falling = values[lasts] < values[starts]
    return np.where(falling, high, low), np.where(falling, low, high)
