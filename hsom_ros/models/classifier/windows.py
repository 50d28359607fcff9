"""Compiled loops that show the windows of cases to a bank of maps."""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES, load, multiply_add, store, where_above
from hsom_ros.common.arrays import Array
from hsom_ros.core.bank import MapBank, Windows, bank_map, count_wins
from hsom_ros.core.query import Query
from hsom_ros.core.som import learn, match
from hsom_ros.models.classifier.cases import Cases
from hsom_ros.models.classifier.views import MAPS_PER_VIEW

# A window that varies less than this, squared, is flat: normalising would only enlarge its noise.
_FLAT = 1e-3
# In deviations. Further out, float32 sums would lose the other samples.
_FURTHEST = 1e4
# The width, in nodes, and the rate both decay to exp(-_DECAY) of these.
_FIRST_WIDTH, _FIRST_RATE, _DECAY = 0.5, 0.1, 3.0


class Reader(NamedTuple):
    """How to look at a case, and room for one."""

    views: Array
    channels: Array
    centres: Array
    scales: Array
    signals: Array  # (levels, values or changes, channels, ticks and a margin on each side)
    margin: int
    windows: Windows


def new_reader(views: Array, channels: Array, centres: Array, scales: Array, ticks: int) -> Reader:
    """Return a reader for cases of up to `ticks` samples."""
    margin = int((views["taps"] * views["dilation"]).max()) // 2 + 1
    shape = views["level"].max() + 1, 2, len(centres), ticks + 2 * margin + LANES
    signals = np.zeros(shape, np.float32)
    gains, lengths = np.zeros((2, ticks + LANES), np.float32)
    offsets = np.zeros((views["taps"] * views["channels"]).max(), np.uint64)
    windows = Windows(signals.reshape(-1), offsets, gains, lengths)
    return Reader(views, channels, centres, scales, signals, margin, windows)


@kernel(inline=True)
def _read_channel(values: Array, centre: float, scale: float, margin: int, line: Array) -> None:
    """Scale one channel. Gaps are bridged by straight lines, and both ends are held."""
    known, known_at = 0.0, -1
    for tick in range(values.size):
        if values[tick] == values[tick]:
            value = min(max((values[tick] - centre) / scale, -_FURTHEST), _FURTHEST)
            for gap in range(known_at + 1, margin + tick):
                share = (gap - known_at) / (margin + tick - known_at)
                line[gap] = value if known_at < 0 else known + (value - known) * share
            known, known_at = value, margin + tick
            line[known_at] = value
    for gap in range(known_at + 1, line.size):
        line[gap] = known


@kernel(inline=True)
def _haar_step(line: Array, lag: int, sign: float, gain: float, out: Array) -> None:
    """Add or subtract the samples `lag` apart around each tick."""
    before, after = min(lag // 2, line.size), min(lag - lag // 2, line.size)
    last = line.size - 1
    for tick in range(before):
        out[tick] = gain * (line[min(tick + after, last)] + sign * line[0])
    later, middle = line[before + after :], out[before:]
    for tick in range(later.size):
        middle[tick] = gain * (later[tick] + sign * line[tick])
    for tick in range(before + later.size, line.size):
        out[tick] = gain * (line[last] + sign * line[tick - before])


@kernel
def _read_case(reader: Reader, cases: Cases, case: int) -> None:
    """Scale a case into `signals`, as an undecimated Haar transform: means and differences."""
    values = cases.values[cases.starts[case] :][: cases.lengths[case]]
    signals, size = reader.signals, len(values) + 2 * reader.margin
    for channel in range(values.shape[1]):
        centre, scale = reader.centres[channel], reader.scales[channel]
        line = signals[0, 0, channel][:size]
        _read_channel(values[:, channel], centre, scale, reader.margin, line)
        for level in range(len(signals)):
            line = signals[level, 0, channel][:size]
            _haar_step(line, 1 << level, np.float32(-1), np.float32(1), signals[level, 1, channel])
            if level + 1 < len(signals):
                smoother = signals[level + 1, 0, channel]
                _haar_step(line, 1 << level, np.float32(1), np.float32(0.5), smoother)


@kernel(inline=True)
def _select_view(reader: Reader, index: int, length: int) -> int:
    """Point the windows at one view of the case that was read. Return how many there are."""
    view = reader.views[index]
    _, _, channels, width = reader.signals.shape
    first = min(int(view["start"] * length), length - 1)
    origin = reader.margin + first - (view["taps"] - 1) * view["dilation"] // 2
    for place in range(view["channels"]):
        line = (view["level"] * 2 + view["changes"]) * channels + reader.channels[index, place]
        for tap in range(view["taps"]):
            offset = line * width + origin + tap * view["dilation"]
            reader.windows.offsets[place * view["taps"] + tap] = offset
    return max(1, min(math.ceil(view["end"] * length), length) - first)


@kernel(inline=True)
def _fill_norms(windows: Windows, view: Array, ticks: int) -> None:
    """Fill in each window's gain and length.

    The nodes of a normalised view sum to zero over each channel, so they ignore a window's level.
    """
    taps, centring = view["taps"], -view["normalised"] / view["taps"]
    gains, lengths = windows.gains, windows.lengths
    for tick in range(0, ticks, LANES):
        squares = zero = load(gains, 0) * 0.0
        for first in range(0, taps * view["channels"], taps):
            total = zero
            for entry in range(first, first + taps):
                value = load(windows.signal, windows.offsets[entry] + np.uint64(tick))
                total, squares = total + value, multiply_add(value, value, squares)
            squares = multiply_add(total * total, centring, squares)
        store(lengths, tick, where_above(squares, 0.0, squares, 0.0))
        store(gains, tick, 1.0)
    for tick in range(ticks if view["normalised"] else 0):
        inverse = np.float32(1) / (lengths[tick] + np.float32(_FLAT))
        gains[tick], lengths[tick] = np.sqrt(inverse), lengths[tick] * inverse


@kernel
def _pick_window(reader: Reader, index: int, length: int, place: float, into: Array) -> int:
    """Copy the window at `place`, from 0 to 1, of a view of the case read. Return its entries."""
    view, windows = reader.views[index], reader.windows
    tick = np.uint64(place * _select_view(reader, index, length))
    taps, entries, squares = view["taps"], view["taps"] * view["channels"], _FLAT
    for first in range(0, entries, taps):
        mean = 0.0
        for entry in range(first, first + taps):
            into[entry] = windows.signal[windows.offsets[entry] + tick]
            mean += into[entry] / taps
        for entry in range(first, first + taps if view["normalised"] else 0):
            into[entry] -= mean
            squares += into[entry] ** 2
    for entry in range(entries if view["normalised"] else 0):
        into[entry] /= math.sqrt(squares)
    return entries


@kernel
def fill_maps(reader: Reader, bank: MapBank, cases: Cases, slots: Array, places: Array) -> None:
    """Copy a window into each of `slots`, which is map * LANES + node. Cases take turns."""
    count = len(cases.starts)
    for case in range(min(count, slots.size)):
        _read_case(reader, cases, case)
        for turn in range(case, slots.size, count):
            index, node = divmod(slots[turn], LANES)
            window = bank.weights[index, :, node]
            _pick_window(reader, index // MAPS_PER_VIEW, cases.lengths[case], places[turn], window)


@kernel
def fit_maps(
    reader: Reader, bank: MapBank, cases: Cases, places: Array, progress: Array, query: Query
) -> None:
    """For each row of `places`, update every map with one window of the next case."""
    for update in range(len(places)):
        case = update % len(cases.starts)
        _read_case(reader, cases, case)
        fade = math.exp(-_DECAY * progress[update])
        for index in range(len(bank.weights)):
            view, place = index // MAPS_PER_VIEW, places[update, index]
            count = _pick_window(reader, view, cases.lengths[case], place, query.values)
            som = bank_map(bank, index)
            winner = match(som, query, count)
            learn(som, query, count, winner, _FIRST_WIDTH * fade, _FIRST_RATE * fade)


@kernel(nogil=True)
def match_cases(
    reader: Reader, bank: MapBank, cases: Cases, winners: int, responses: Array
) -> None:
    """Fill (cases, 2, maps, lanes) with each node's share of the wins, and its least distance."""
    for case in range(len(cases.starts)):
        _read_case(reader, cases, case)
        for index in range(len(reader.views)):
            view = reader.views[index]
            ticks, stride = _select_view(reader, index, cases.lengths[case]), view["stride"]
            _fill_norms(reader.windows, view, ticks)
            entries, first = view["taps"] * view["channels"], index * MAPS_PER_VIEW
            for som in range(first, min(first + MAPS_PER_VIEW, len(bank.weights))):
                wins, nearest = count_wins(
                    bank, som, reader.windows, entries, ticks, stride, winners
                )
                store(responses, (case, 0, som, 0), wins * (1 / -(-ticks // stride)))
                store(responses, (case, 1, som, 0), nearest)
