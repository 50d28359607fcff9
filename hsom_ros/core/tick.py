"""One tick of one layer, compiled."""

from collections.abc import Sequence
from typing import NamedTuple

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import padded
from hsom_ros.common.arrays import Array, ranged, registers
from hsom_ros.common.errors import InputError
from hsom_ros.core.config import MAX_WEIGHTS, LayerConfig
from hsom_ros.core.flags import FROZEN, QUIET, RESET, SILENCE, SKIP
from hsom_ros.core.gate import Gate, clear_gate, new_gate, pass_gate
from hsom_ros.core.query import Query, new_query
from hsom_ros.core.recruiting import note_win, recruit
from hsom_ros.core.schedule import Schedule, new_schedule, update_map
from hsom_ros.core.som import Map, match, new_map
from hsom_ros.core.tape import Tape, clear_tape, list_tape, new_tape, push_tape
from hsom_ros.core.wave import Wave, clear_wave, list_wave, new_wave, push_wave


class LayerState(NamedTuple):
    """Both memories are here, one of them empty, so that all layers share one compiled step."""

    tape: Tape
    wave: Wave
    query: Query
    som: Map
    gate: Gate
    schedule: Schedule
    # The last tick: its spike, its nearest node, the squared distance to the nearest node before
    # any update or recruiting, and whether it recruited.
    latest: Array
    recruit_distance: float  # Negative if the map does not recruit.
    reuse_after: int  # Negative if it does not reuse.


def check_size(channels: int, layers: Sequence[LayerConfig]) -> None:
    """Refuse a stack of layers that is too large, before any of it is made."""
    weights = 0
    for config in layers:
        weights += config.entries(channels) * padded(config.nodes)
        channels = config.nodes
    if weights > MAX_WEIGHTS:
        raise InputError(
            f"These settings need {weights} weights; the limit is {MAX_WEIGHTS}. "
            "Lower rows, columns or length."
        )


def new_layer_state(channels: int, config: LayerConfig, spiking: bool) -> LayerState:
    """Return a layer with zero weights. A `spiking` one takes spikes only, and is faster."""
    check_size(channels, [config])
    dtype = config.precision
    waves = config.memory == "wave"
    matched, entries = config.slots * channels, config.entries(channels)
    no_node = ranged(SILENCE, SILENCE, config.nodes - 1)
    tape_length = 0 if waves else config.slots
    return LayerState(
        tape=new_tape(
            channels, tape_length, config.nodes, dtype, forecasts=config.forecasts, spiking=spiking
        ),
        wave=new_wave(channels if waves else 0, config.length, config.retention, dtype),
        query=new_query(entries, dtype),
        som=new_map(
            config.rows,
            config.columns,
            entries,
            dtype,
            matched=matched,
            sparse=waves or spiking,
            empty=config.recruit_distance is not None,
        ),
        gate=new_gate(config.nodes, config.period or config.span, config.threshold),
        schedule=new_schedule(config),
        latest=registers(spike=no_node, winner=no_node, distance=0.0, recruited=ranged(0, 0, 1)),
        recruit_distance=-1.0 if config.recruit_distance is None else config.recruit_distance,
        reuse_after=-1 if config.reuse_after is None else config.reuse_after,
    )


@kernel(inline=True)
def _find_winner(layer: LayerState, count: int, learning: bool) -> None:
    """Match the query, recruit a node if none is near enough, and fill in `latest`."""
    som, latest = layer.som, layer.latest[0]
    winner = match(som, layer.query, count)
    if winner != SILENCE:
        latest["distance"] = som.distances[winner]
    unfamiliar = winner == SILENCE or latest["distance"] > layer.recruit_distance
    wholly_missing = count == 0 and not som.sparse
    if learning and layer.recruit_distance >= 0 and unfamiliar and not wholly_missing:
        node = recruit(som, layer.query, count, layer.reuse_after)
        if node != SILENCE:
            winner, latest["recruited"] = node, 1
            # A reused node must not get the updates of what it stood for before.
            for slot in range(layer.tape.fired.size):
                if layer.tape.fired[slot] == node:
                    layer.tape.fired[slot] = SILENCE
    if learning and winner != SILENCE:
        note_win(som, winner)
    latest["winner"] = winner


@kernel(inline=True)
def _start_forecast(tape: Tape, som: Map, node: int) -> None:
    """Take the forecast from the second half of the weights of `node`, and queue its update."""
    for entry in range(tape.forecast.size):
        tape.forecast[entry] = som.weights[som.matched + entry, node] * som.scales[node]
    tape.fired[tape.length - 1] = node


@kernel(inline=True)
def layer_step(layer: LayerState, values: Array, spike: int, flags: int) -> int:
    """Take `values` (float64) or, if that is empty, `spike`. Return the node that fires, or -1.

    For other kernels, which have checked the input. A spiking layer ignores `values`.
    """
    tape, som, query, latest = layer.tape, layer.som, layer.query, layer.latest[0]
    latest["spike"] = latest["winner"] = SILENCE
    latest["distance"] = latest["recruited"] = 0
    if flags & RESET:
        clear_tape(tape)
        clear_wave(layer.wave)
        clear_gate(layer.gate)
    if flags & SKIP:
        return SILENCE

    if tape.length:
        to_update = push_tape(tape, values, spike)
    else:
        push_wave(layer.wave, values, spike)
        to_update = SILENCE
    learning = not flags & FROZEN

    if not flags & QUIET:
        count = list_tape(tape, query, tape.length) if tape.length else list_wave(layer.wave, query)
        _find_winner(layer, count, learning)
        if latest["winner"] != SILENCE:
            latest["spike"] = pass_gate(layer.gate, latest["winner"], latest["distance"])
        if tape.forecast.size == 0:
            to_update = SILENCE if latest["recruited"] else latest["spike"]
        elif latest["spike"] != SILENCE:
            _start_forecast(tape, som, latest["spike"])
        if latest["recruited"] and to_update == latest["winner"]:
            to_update = SILENCE
        if learning and to_update != SILENCE:
            if tape.forecast.size:
                count = list_tape(tape, query, 2 * tape.length)
            if count or som.sparse:
                update_map(som, layer.schedule, query, count, to_update)

    layer.schedule.current[0]["ticks"] += learning
    return latest["spike"]
