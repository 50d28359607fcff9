"""The agent's layers: online vector quantisers that scale their own input, so need no bounds.

A map recruits any input that is more than one unit from all its nodes. When a channel's unit
changes the weights are converted, so a node keeps its meaning. The other models scale by deviation.
Here a unit follows range and noise, since a fixed number of nodes must cover the range.
"""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, registers, within
from hsom_ros.core.config import LayerConfig
from hsom_ros.core.flags import FROZEN, RESET, SILENCE
from hsom_ros.core.layer import Layer
from hsom_ros.core.recruiting import RETIRED, merge_nodes, nodes_in_use, rescale_entry
from hsom_ros.core.tick import LayerState, layer_step

# Each layer's radius, as a share of a channel's range. The first layer names the symbols.
RADII = (0.3, 0.4, 0.24, 0.144)
_NODES = 256
_MOST_SYMBOLS = 16_384
_SYMBOL_WEIGHTS = 2**16
_REUSE_AFTER = 100_000  # Steps for which a node must be idle.
# A channel that has shown only whole numbers, within this range, is told apart exactly.
_MOST_LEVELS = 32
# Half the range is forgotten in about 70,000 steps, so that a glitch does not blunt a channel.
_RANGE_DECAY = 1e-5
_MERGE_WITHIN = 0.5  # Units. Nodes that drift this near are merged.
_LARGEST_INPUT = 1e7  # Units.
# A change is clipped at this many times its root mean square, which also counts as its range.
_MOTION_RANGE = 4
# A channel is noisy if its median change is over this share of its range.
_NOISY = 0.02

CHANNEL = np.dtype(
    [(name, "f8") for name in ("origin", "last", "low", "high", "jitter", "motion", "fractional")]
)


class Quantiser(NamedTuple):
    layer: LayerState
    channels: Array  # What is known of each channel: CHANNEL.
    units: Array  # Of each of the map's entries.
    entries: Array  # Scratch: this step's input to the map.
    discrete: Array
    counters: Array
    radius: float
    names_symbols: bool
    sees_motion: bool


def new_quantiser(index: int, sizes: Array, remember: bool) -> tuple[Layer, Quantiser]:
    """`sizes` is the number of values of each channel, infinite for a real one."""
    channels, discrete = len(sizes), np.isfinite(sizes)
    nodes = _NODES
    if index == 0 and discrete.all():
        nodes = min(_MOST_SYMBOLS, max(_NODES, _SYMBOL_WEIGHTS // channels))
        nodes = min(nodes, math.prod(int(size) for size in sizes))
    columns = min(nodes, 1024)
    config = LayerConfig(
        rows=math.ceil(nodes / columns),
        columns=columns,
        memory="none",
        schedule="mean",
        final_rate=0.001,
        recruit_distance=1.0,
        reuse_after=_REUSE_AFTER,
    )
    sees_motion = index > 0 and remember
    layer = Layer(channels * (1 + sees_motion), config)
    return layer, Quantiser(
        layer=layer.state,
        channels=np.zeros(channels, CHANNEL),
        units=np.ones(layer.n_inputs),
        entries=np.zeros(layer.n_inputs),
        discrete=discrete,
        counters=registers(steps=ranged(0), moves=ranged(0)),
        radius=RADII[index],
        names_symbols=index == 0,
        sees_motion=sees_motion,
    )


def quantiser_arrays(layer: Layer, quantiser: Quantiser) -> dict[str, Array]:
    """Return live views of all that changes."""
    return layer.arrays() | {
        "map.last_won": quantiser.layer.som.last_won.view(within(RETIRED)),
        "channels": quantiser.channels,
        "units": quantiser.units,
        "counters": quantiser.counters,
    }


@kernel(inline=True)
def _track_channels(quantiser: Quantiser, row: Array, moved: bool) -> None:
    """Track each channel's range, mean squared change (`motion`) and median change (`jitter`)."""
    counters = quantiser.counters[0]
    counters["moves"] += moved
    rate = max(1e-4, 1 / max(1, counters["moves"]))
    factor = 1 + max(0.01, min(0.5, 4 * rate))
    for c in range(row.size):
        channel, value = quantiser.channels[c], row[c]
        if counters["steps"] == 0:
            channel["origin"] = channel["low"] = channel["high"] = value
        span = channel["high"] - channel["low"]
        if span > 0:  # One sample at most doubles the range.
            value = min(max(value, channel["low"] - span), channel["high"] + span)
        slack = _RANGE_DECAY / 2 * span
        channel["low"] = min(value, channel["low"] + slack)
        channel["high"] = max(value, channel["high"] - slack)
        if row[c] != math.floor(row[c]) or span > _MOST_LEVELS:
            channel["fractional"] = 1
        if moved:
            move = min(abs(row[c] - channel["last"]), channel["high"] - channel["low"])
            channel["motion"] += rate * (move * move + 1e-100 - channel["motion"])
            if channel["jitter"] == 0:
                channel["jitter"] = move
            elif move > channel["jitter"]:
                channel["jitter"] *= factor
            else:
                channel["jitter"] = max(channel["jitter"] / factor, 1e-3 * span)
    counters["steps"] += 1


@kernel(inline=True)
def _set_unit(quantiser: Quantiser, entry: int, unit: float) -> None:
    """Change a unit if it is off by a tenth or more, and convert the weights to it."""
    old = quantiser.units[entry]
    if unit > 1e-40 and not 0.9 * old < unit < 1.1 * old:
        rescale_entry(quantiser.layer.som, entry, old / unit, _LARGEST_INPUT)
        quantiser.units[entry] = unit


@kernel(inline=True)
def _choose_units(quantiser: Quantiser) -> None:
    """Set each unit to a share of the range. A symbol is also wider than the noise."""
    channels = quantiser.channels
    noisy = 0
    for c in range(channels.size):
        noisy += channels[c]["jitter"] > _NOISY * (channels[c]["high"] - channels[c]["low"])
    # Gaussian noise on that many channels strays this far about once in 5,000 steps.
    deviations = math.sqrt(noisy) + 2.7
    for c in range(channels.size):
        channel = channels[c]
        span, noise = channel["high"] - channel["low"], channel["jitter"]
        if not quantiser.names_symbols:
            unit = quantiser.radius * span
        elif quantiser.discrete[c] or not channel["fractional"]:
            unit = 0.5  # Whole numbers are then two units apart, and never share a node.
        else:
            unit = max(quantiser.radius * (span - 6 * noise), deviations * noise)
        _set_unit(quantiser, c, unit)
        if quantiser.sees_motion:
            _set_unit(
                quantiser,
                channels.size + c,
                quantiser.radius * _MOTION_RANGE * math.sqrt(channel["motion"]),
            )


@kernel(inline=True)
def quantise(quantiser: Quantiser, row: Array, flags: int) -> int:
    """Take one checked observation, and return the node that fires, or -1 if there is none yet."""
    moved, learning = not flags & RESET, not flags & FROZEN
    if learning:
        _track_channels(quantiser, row, moved)
        _choose_units(quantiser)
    entries = quantiser.entries
    for c in range(row.size):
        channel = quantiser.channels[c]
        entries[c] = row[c] - channel["origin"]
        if quantiser.sees_motion:
            limit = _MOTION_RANGE * math.sqrt(channel["motion"])
            entries[row.size + c] = min(max(row[c] - channel["last"], -limit), limit) * moved
        channel["last"] = row[c]
    for e in range(entries.size):
        entries[e] = min(max(entries[e] / quantiser.units[e], -_LARGEST_INPUT), _LARGEST_INPUT)
    spike = layer_step(quantiser.layer, entries, SILENCE, flags & FROZEN)
    if learning and spike != SILENCE:
        som = quantiser.layer.som
        other = quantiser.counters[0]["steps"] % nodes_in_use(som)  # One a step, in turn.
        merge_nodes(som, spike, other, _MERGE_WITHIN)
    return spike
