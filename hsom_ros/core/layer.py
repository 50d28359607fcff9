"""A layer, for Python callers: it checks the input and calls the compiled tick."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.state_pointer import StatePointerOwner, bound, dereference
from hsom_ros.common.arrays import Array
from hsom_ros.common.columns import Columns
from hsom_ros.common.errors import InputError
from hsom_ros.common.inputs import as_numbers, as_row, as_rows, whole_number
from hsom_ros.core.config import MAX_CHANNELS, MAX_MAGNITUDE, LayerConfig
from hsom_ros.core.flags import FROZEN, RESET, SILENCE, SKIP
from hsom_ros.core.pairing import match_pair, new_pairing, offer_next_input, use_later
from hsom_ros.core.som import INITIAL_WEIGHT, map_arrays, read_weights, write_weights
from hsom_ros.core.tape import read_tape
from hsom_ros.core.tick import layer_step, new_layer_state
from hsom_ros.core.wave import read_wave

_NO_VALUES = np.zeros(0)
_NO_SPIKES = np.zeros(0, np.int64)
_REFUSED = -2


class LayerRun(NamedTuple):
    """For each tick: the node that fired or -1, the nearest node, and its squared distance."""

    spikes: Array
    winners: Array
    distances: Array


class Layer(StatePointerOwner):
    """A short-term memory, a self-organising map and a gate.

    An input is a vector of `n_inputs` numbers, with NaN for missing, or a spike: the index of one
    channel, or -1 for none. With a single input, a bare number is a value. A `spiking` layer takes
    spikes only, and its cost does not grow with `n_inputs`.
    """

    def __init__(
        self,
        n_inputs: int,
        config: LayerConfig | None = None,
        seed: int | list[int] = 0,
        *,
        spiking: bool = False,
    ) -> None:
        self.n_inputs = whole_number("n_inputs", n_inputs, 1, MAX_CHANNELS)
        self.columns = Columns(self.n_inputs)
        self.config = config or LayerConfig()
        self.spiking = spiking
        self.learning = True
        self.state = new_layer_state(self.n_inputs, self.config, spiking)
        self._lowest = 0.0 if self.config.memory == "wave" else -MAX_MAGNITUDE
        self._bare_numbers_are_spikes = spiking or self.n_inputs > 1
        if self.config.recruit_distance is None:
            shape = len(self.state.som.weights), self.config.nodes
            weights = np.random.default_rng(seed).random(shape, np.float32)
            weights *= INITIAL_WEIGHT
            write_weights(self.state.som, weights.T)

    def step(self, x: Any, flags: int = 0) -> int:
        """Take one input and return the node that fires, or -1. `flags` are in `core.flags`."""
        if self._bare_numbers_are_spikes and isinstance(x, (int, np.integer)):
            if not SILENCE <= x < self.n_inputs:
                self._refuse_spike(x)
            return self._relay(int(x), flags)
        if self.spiking:
            self._refuse_spike(x)
        row = as_row(x, self.n_inputs, self.columns)
        spike = self._tick(row, SILENCE, flags if self.learning else flags | FROZEN, self._lowest)
        if spike == _REFUSED:
            self._check_values(row[None])
        return spike

    def _relay(self, spike: int, flags: int) -> int:
        """Do what `step` does, unchecked, for a spike straight from the layer below."""
        return self._tick(_NO_VALUES, spike, flags if self.learning else flags | FROZEN, 0.0)

    def run(self, inputs: Any, flags: Any = 0) -> LayerRun:
        """Do what `step` does for each input. `flags` is one value, or one for each tick."""
        inputs = as_numbers(self.columns.of_rows(inputs))
        if self._bare_numbers_are_spikes and inputs.ndim == 1 and inputs.dtype.kind != "f":
            rows, spikes = np.zeros((len(inputs), 0)), inputs.astype(np.int64)
            if len(inputs) and not SILENCE <= inputs.min() <= inputs.max() < self.n_inputs:
                self._refuse_spike(inputs[(inputs < SILENCE) | (inputs >= self.n_inputs)][0])
        elif self.spiking and inputs.size:
            self._refuse_spike(f"an array of shape {inputs.shape} and type {inputs.dtype}")
        else:
            rows, spikes = as_rows(inputs, self.n_inputs), _NO_SPIKES
            self._check_values(rows)
        ticks = len(rows)
        each_flags = np.empty(ticks, np.int64)
        each_flags[:] = flags if self.learning else np.bitwise_or(flags, FROZEN)
        run = LayerRun(np.empty(ticks, np.int64), np.empty(ticks, np.int64), np.empty(ticks))
        _run(self.state_pointer, rows, spikes, each_flags, new_pairing(self.state), run)
        return run

    def reset(self) -> None:
        """Clear the short-term memory and the gate. What is learned stays."""
        self._tick(_NO_VALUES, SILENCE, RESET | SKIP, self._lowest)

    def prepare(self) -> None:
        """Compile `step` or load it from the cache now, so that the first tick does not wait."""
        self._tick(np.array([np.inf]), SILENCE, SKIP, self._lowest)

    def set_rates(self, width: float, rate: float) -> None:
        """Set the width and rate that the schedule starts from, and that `manual` keeps."""
        checked = LayerConfig(width=width, rate=rate)
        self.state.schedule.current[["width", "rate"]] = checked.width, checked.rate

    @property
    def weights(self) -> Array:
        """A read-only copy, as (nodes, entries). An entry is `slot * n_inputs + channel`."""
        weights = read_weights(self.state.som)
        weights.flags.writeable = False
        return weights

    @weights.setter
    def weights(self, weights: Any) -> None:
        weights = as_numbers(weights)
        shape = self.config.nodes, len(self.state.som.weights)
        if weights.shape != shape:
            raise InputError(f"weights must have shape {shape}, not {weights.shape}.")
        if not (np.abs(weights) <= MAX_MAGNITUDE).all():
            raise InputError(f"weights must be finite and within {MAX_MAGNITUDE:g} of zero.")
        write_weights(self.state.som, weights)
        self.state.som.counters["used"] = self.config.nodes

    @property
    def winner(self) -> int:
        """The nearest node on the last tick, whether or not it fired."""
        return int(self.state.latest[0]["winner"])

    @property
    def distance(self) -> float:
        """The squared distance to the nearest node on the last tick, before it learned."""
        return float(self.state.latest[0]["distance"])

    @property
    def recruited(self) -> bool:
        """Whether the last tick's input was copied into `winner`."""
        return bool(self.state.latest[0]["recruited"])

    @property
    def nodes_used(self) -> int:
        """How many nodes take part. A recruiting map fills from node 0."""
        return int(self.state.som.counters[0]["used"])

    @property
    def memory(self) -> Array:
        """What the memory holds: a tape oldest first, a wave from its input end."""
        waves = self.config.memory == "wave"
        return read_wave(self.state.wave) if waves else read_tape(self.state.tape)

    @property
    def forecast(self) -> Array:
        """Row m is the input that a tape expects m + 1 ticks from now. Others have no rows."""
        return self.state.tape.forecast.reshape(-1, self.n_inputs).copy()

    def arrays(self) -> dict[str, Array]:
        """Return live views of all that changes, without padding. Empty ones are left out."""
        state = self.state
        tape, wave, gate = state.tape, state.wave, state.gate
        arrays = {
            "tape.history": tape.history,
            "tape.spikes": tape.spikes,
            "tape.forecast": tape.forecast,
            "tape.fired": tape.fired,
            "wave.positions": wave.positions[:, : wave.channels],
            "wave.velocities": wave.velocities[:, : wave.channels],
            "wave.peaks": wave.peaks[: wave.channels],
            **map_arrays(state.som),
            "gate.fired_at": gate.fired_at,
            "gate.counters": gate.counters,
            "schedule": state.schedule.current,
            "latest": state.latest,
        }
        return {name: array for name, array in arrays.items() if array.size}

    @cached_property
    def _tick(self) -> Callable[[Array, int, int, float], int]:
        return bound(_step, self.state_pointer, _NO_VALUES, 0, 0, 0.0)

    def _check_values(self, rows: Array) -> None:
        index = _first_outside(rows.reshape(-1), self._lowest)
        if index >= 0:
            tick, channel = divmod(index, self.n_inputs)
            place = f"Row {tick}, channel {channel}" if len(rows) > 1 else f"Channel {channel}"
            raise InputError(
                f"{place} is {rows[tick, channel]:g}, but a {self.config.memory} memory takes "
                f"{self._lowest:g} to {MAX_MAGNITUDE:g}, or NaN for missing."
            )

    def _refuse_spike(self, found: Any) -> NoReturn:
        last = self.n_inputs - 1
        raise InputError(f"A spike is from 0 to {last}, or -1 for none, not {found!s:.60}.")


@kernel
def _first_outside(values: Array, lowest: float) -> int:
    """Return the index of the first value that is out of range, or -1. NaN is in range."""
    outside = False
    for i in range(values.size):  # With no early exit, this loop is vectorised.
        outside |= (values[i] < lowest) | (values[i] > MAX_MAGNITUDE)
    for i in range(values.size if outside else 0):
        if values[i] < lowest or values[i] > MAX_MAGNITUDE:
            return i
    return -1


@kernel
def _step(state_pointer: Any, values: Array, spike: int, flags: int, lowest: float) -> int:
    if _first_outside(values, lowest) >= 0:
        return _REFUSED
    return layer_step(dereference(state_pointer), values, spike, flags)


@kernel(nogil=True)
def _run(
    state_pointer: Any, rows: Array, spikes: Array, flags: Array, pairing: Any, run: LayerRun
) -> None:
    layer = dereference(state_pointer)
    latest = layer.latest[0]
    window, later = pairing
    paired = False
    for tick in range(len(rows)):
        if paired:
            use_later(layer, later)
        paired = not paired and match_pair(layer, rows[tick:], flags[tick:], window, later)
        if window.size == 0:
            offer_next_input(layer, rows[tick:], flags[tick:])
        spike = spikes[tick] if spikes.size else SILENCE
        run.spikes[tick] = layer_step(layer, rows[tick], spike, flags[tick])
        run.winners[tick], run.distances[tick] = latest["winner"], latest["distance"]
