"""A stack of layers, each of which reads the spikes of the one below."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hsom_ros.core.arrays import Array
from hsom_ros.core.config import MAX_LAYERS, MAX_SEED, PRESETS, LayerConfig
from hsom_ros.core.errors import InputError, brief, suggest
from hsom_ros.core.inputs import whole_number
from hsom_ros.core.layer import Layer, LayerRun
from hsom_ros.core.modelfile import Model, prefixed


class Hierarchy(Model):
    """Layers, bottom first. The lowest takes real vectors, with NaN for missing, or spikes.

    >>> net = Hierarchy(2, [LayerConfig(length=4), LayerConfig(memory="wave", length=8)])
    >>> net.run([0, 1, 1, 0] * 100).shape
    (400, 2)
    """

    def __init__(self, n_inputs: int, layers: Sequence[LayerConfig], seed: int = 0) -> None:
        if not isinstance(layers, Sequence) or not all(isinstance(c, LayerConfig) for c in layers):
            raise InputError(f"layers must be a list of LayerConfig, not {brief(layers)}.")
        whole_number("The number of layers", len(layers), 1, MAX_LAYERS)
        self.seed = whole_number("seed", seed, 0, MAX_SEED)
        widths = [n_inputs, *(config.nodes for config in layers)]
        self.layers = [
            Layer(widths[level], config, [self.seed, level], spiking=level > 0)
            for level, config in enumerate(layers)
        ]
        self.n_inputs = self.layers[0].n_inputs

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
    def learning(self, learning: bool) -> None:
        for layer in self.layers:
            layer.learning = bool(learning)

    def step(self, x: Any) -> Array:
        """Take one input. Return the node that fires in each layer, -1 for silence."""
        spikes = []
        for layer in self.layers:
            x = layer.step(x)
            spikes.append(x)
        return np.array(spikes)

    def run(self, inputs: Any) -> Array:
        """Do what `step` does for each input. Return (ticks, layers)."""
        return np.column_stack([run.spikes for run in self.trace(inputs)])

    def trace(self, inputs: Any) -> list[LayerRun]:
        """Like `run`, but return each layer's spikes, nearest nodes and squared distances."""
        # Nothing flows down, so a layer can take the whole recording while it is in the cache.
        runs = []
        for layer in self.layers:
            runs.append(layer.run(inputs))
            inputs = runs[-1].spikes
        return runs

    def reset(self) -> None:
        """Clear every short-term memory. What is learned stays."""
        for layer in self.layers:
            layer.reset()

    def describe(self) -> dict[str, Any]:
        return {
            "n_inputs": self.n_inputs,
            "layers": [layer.config.to_mapping() for layer in self.layers],
            "seed": self.seed,
            "learning": [layer.learning for layer in self.layers],
        }

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "Hierarchy":
        configs = [LayerConfig.from_mapping(layer) for layer in description["layers"]]
        net = cls(description["n_inputs"], configs, description["seed"])
        for layer, learning in zip(net.layers, description["learning"], strict=True):
            layer.learning = learning
        return net

    def arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for number, layer in enumerate(self.layers, 1):
            arrays |= prefixed(f"layer_{number}", layer.arrays())
        return arrays
