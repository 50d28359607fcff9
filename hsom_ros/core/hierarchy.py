"""A stack of layers, each of which reads the spikes of the one below."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from hsom_ros._jit.state_pointer import HoldsStatePointers, bound, pointer_to
from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, brief, suggest
from hsom_ros.common.inputs import as_numbers, as_row, as_rows, whole_number
from hsom_ros.common.locking import in_turn
from hsom_ros.core.config import MAX_CHANNELS, MAX_LAYERS, MAX_SEED, PRESETS, LayerConfig
from hsom_ros.core.decoding import TopDown, reconstruct
from hsom_ros.core.flags import FROZEN, SILENCE
from hsom_ros.core.layer import Layer, LayerRun
from hsom_ros.core.phase_table import as_input, expect, new_phase_table, observe, observe_run
from hsom_ros.core.tick import check_size
from hsom_ros.storage.model_file import Model, prefixed

MAX_PREDICTED_VALUES = 10**7
PREDICTION_METHODS = ("table", "top_down")


class Hierarchy(Model, HoldsStatePointers):
    """Layers, bottom first. The lowest takes real vectors, with NaN for missing, or spikes.

    >>> net = Hierarchy(2, [LayerConfig(length=4), LayerConfig(memory="wave", length=8)])
    >>> net.run([0, 1, 1, 0] * 100).shape
    (400, 2)
    >>> net.predict(steps=4).argmax(axis=1).tolist()
    [0, 1, 1, 0]
    """

    def __init__(self, n_inputs: int, layers: Sequence[LayerConfig], seed: int = 0) -> None:
        super().__init__()
        if not isinstance(layers, Sequence) or not all(isinstance(c, LayerConfig) for c in layers):
            raise InputError(f"layers must be a list of LayerConfig, not {brief(layers)}.")
        whole_number("The number of layers", len(layers), 1, MAX_LAYERS)
        self.seed = whole_number("seed", seed, 0, MAX_SEED)
        self.n_inputs = whole_number("n_inputs", n_inputs, 1, MAX_CHANNELS)
        check_size(self.n_inputs, layers)
        widths = [n_inputs, *(config.nodes for config in layers)]
        self.layers = [
            Layer(widths[level], config, [self.seed, level], spiking=level > 0)
            for level, config in enumerate(layers)
        ]
        self._table = new_phase_table(self.n_inputs, layers)

    @classmethod
    def preset(cls, name: str, seed: int = 0) -> "Hierarchy":
        """Return one of the thesis's networks, such as "reference"."""
        if name not in PRESETS:
            raise InputError(f"There is no preset {name!r}. {suggest(name, PRESETS)}")
        return cls(*PRESETS[name], seed=seed)

    @property
    def learning(self) -> bool:
        """Set this to False to freeze every layer. Memories and gates still run."""
        return any(layer.learning for layer in self.layers)

    @learning.setter
    @in_turn
    def learning(self, learning: bool) -> None:
        for layer in self.layers:
            layer.learning = bool(learning)

    def step(self, x: Any) -> Array:
        """Take one input. Return the node that fires in each layer, -1 for silence."""
        with self._lock:
            return self._step(x, 0).copy()

    def _step(self, x: Any, flags: int) -> Array:
        fired, lowest = self._table.fired, self.layers[0]
        fired[0] = spike = lowest.step(x, flags)
        learning = lowest.learning
        for level in range(1, len(fired)):
            layer = self.layers[level]
            fired[level] = spike = layer._relay(spike, flags)
            learning |= layer.learning
        if self.n_inputs > 1 and isinstance(x, (int, np.integer)):
            self._observe(True, int(x), learning and not flags)
        else:
            ready = type(x) is np.ndarray
            self._table.row[:] = x if ready else as_row(x, self.n_inputs, lowest.columns)
            self._observe(False, SILENCE, learning and not flags)
        return fired

    def run(self, inputs: Any) -> Array:
        """Do what `step` does for each input. Return (ticks, layers)."""
        return self._run(inputs)[0]

    def trace(self, inputs: Any) -> list[LayerRun]:
        """Like `run`, but return each layer's spikes, nearest nodes and squared distances."""
        return self._run(inputs)[1]

    @in_turn
    def _run(self, inputs: Any) -> tuple[Array, list[LayerRun]]:
        inputs = as_numbers(self.layers[0].columns.of_rows(inputs))
        # Nothing flows down, so a layer can take the whole recording while it is in the cache.
        runs = [self.layers[0].run(inputs)]
        for layer in self.layers[1:]:
            runs.append(layer.run(runs[-1].spikes))
        fired = np.column_stack([run.spikes for run in runs])
        if self.n_inputs > 1 and inputs.ndim == 1:
            rows, spikes = np.zeros((len(inputs), 0)), inputs.astype(np.int64)
        else:
            rows, spikes = as_rows(inputs, self.n_inputs), np.zeros(0, np.int64)
        observe_run(self._table, rows, spikes, fired, self.learning)
        return fired, runs

    def predict(self, steps: int = 1, method: str = "table", layers: int | None = None) -> Array:
        """Return the inputs expected next, as (steps, n_inputs). The network is left as it was.

        Where the inputs are spikes, the largest entry of a row is the likeliest one. "table" looks
        up what followed the layers' present states before, and works with any memory. "top_down"
        is the thesis's way: it decodes the forecast of the highest tape. `layers` limits either to
        that many of the lowest. Each step after the first assumes the steps before it.
        """
        steps = whole_number("steps", steps, 1, max(1, MAX_PREDICTED_VALUES // self.n_inputs))
        next_input = self._predictor(method, self._lowest(layers))
        expected = np.empty((steps, self.n_inputs))
        expected[0] = next_input()
        if steps > 1:
            self._roll_out(next_input, expected)
        return expected

    def _predictor(self, method: str, layers: list[Layer]) -> Callable[[], Array]:
        if method not in PREDICTION_METHODS:
            hint = suggest(str(method), PREDICTION_METHODS)
            raise InputError(f"There is no method {brief(method)}. {hint}")
        if method == "table":
            return partial(self._expect, len(layers))
        if not any(layer.config.forecasts for layer in layers):
            raise InputError('"top_down" needs a tape that forecasts. Use method="table".')
        return TopDown(layers)

    @in_turn
    def _roll_out(self, next_input: Callable[[], Array], expected: Array) -> None:
        """Fill the rows after the first, by running frozen on each, and then undo the run."""
        short_term = [self._table.states]
        for layer in self.layers:
            short_term += [array for name, array in layer.arrays().items() if name[:4] != "map."]
        before = [array.copy() for array in short_term]
        try:
            for step in range(1, len(expected)):
                self._step(as_input(self._table, expected[step - 1]), FROZEN)
                expected[step] = next_input()
        finally:
            for array, saved in zip(short_term, before, strict=True):
                array[...] = saved

    def reconstruct(self, spikes: Any, layer: int | None = None) -> Array:
        """Return the input that one layer's spikes stand for, as (ticks, n_inputs).

        `spikes` is what `run` returned, or that layer's column of it. `layer` counts from 1 at the
        bottom, and is the top if unset. A tick that no spike accounts for is NaN.
        """
        layers = self._lowest(layer, "layer")
        spikes = as_numbers(spikes)
        if spikes.ndim == 2 and spikes.shape[1] == len(self.layers):
            spikes = spikes[:, len(layers) - 1]
        nodes = layers[-1].config.nodes
        if spikes.ndim != 1 or not np.isin(spikes, np.arange(SILENCE, nodes)).all():
            raise InputError(
                f"spikes must be what run returned, or one node from 0 to {nodes - 1} (or -1) for "
                f"each tick, not {brief(spikes)}."
            )
        return reconstruct(layers, spikes)

    def _lowest(self, count: int | None, name: str = "layers") -> list[Layer]:
        if count is None:
            return self.layers
        return self.layers[: whole_number(name, count, 1, len(self.layers))]

    @cached_property
    def _observe(self) -> Callable[[bool, int, bool], None]:
        return bound(observe, pointer_to(self._table), True, 0, True)

    @cached_property
    def _expect(self) -> Callable[[int], Array]:
        return bound(expect, pointer_to(self._table), 0)

    @in_turn
    def reset(self) -> None:
        """Clear every short-term memory. What is learned stays."""
        for layer in self.layers:
            layer.reset()
        self._table.states[:] = 0

    def describe(self) -> dict[str, Any]:
        return {
            "n_inputs": self.n_inputs,
            "layers": [layer.config.to_mapping() for layer in self.layers],
            "seed": self.seed,
            "learning": [layer.learning for layer in self.layers],
            **self.layers[0].columns.describe(),
        }

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "Hierarchy":
        configs = [LayerConfig.from_mapping(layer) for layer in description["layers"]]
        net = cls(description["n_inputs"], configs, description["seed"])
        # A graph's checkpoint has one value for all layers.
        each = np.broadcast_to(description["learning"], len(net.layers))
        for layer, learning in zip(net.layers, each, strict=True):
            layer.learning = bool(learning)
        net.layers[0].columns.restore(description)
        return net

    def arrays(self) -> dict[str, Array]:
        kept = ("moments", "keys", "uses", "states", "seen")
        arrays = prefixed("phase_table", {name: getattr(self._table, name) for name in kept})
        for number, layer in enumerate(self.layers, 1):
            arrays |= prefixed(f"layer_{number}", layer.arrays())
        return arrays
