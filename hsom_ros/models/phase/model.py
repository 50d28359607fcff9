"""`PhaseMap`: where in its cycle is a signal whose readings are ambiguous."""

from dataclasses import replace
from typing import Any

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.inputs import whole_number
from hsom_ros.common.locking import in_turn
from hsom_ros.core.config import MAX_SEED
from hsom_ros.models.phase.config import PhaseConfig
from hsom_ros.models.phase.layer import PhaseLayer
from hsom_ros.storage.model_file import Model


class PhaseMap(Model):
    """Gives each hidden state of a signal its own place on a map, even where readings are equal.

    Samples come in their raw units, at a steady rate, with NaN for missing. `method` is "merge",
    unless it or `config` says "three_maps".

    >>> model = PhaseMap(1)
    >>> _ = model.run([0, 5, 9, 5] * 500)
    >>> model.learning = False
    >>> low, rising, high, falling = model.run([0, 5, 9, 5]).tolist()
    >>> rising == falling
    False
    """

    def __init__(
        self,
        n_inputs: int,
        seed: int = 0,
        method: str | None = None,
        *,
        config: PhaseConfig | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(config, PhaseConfig | None):
            raise InputError(f"config must be a PhaseConfig, not {brief(config)}.")
        config = config or PhaseConfig()
        self.config = config if method is None else replace(config, method=method)
        self.method = self.config.method
        self.seed = whole_number("seed", seed, 0, MAX_SEED)
        self.layer = PhaseLayer(n_inputs, self.config, self.seed)
        self.n_inputs = self.layer.n_inputs

    def step(self, x: Any) -> Array:
        """Take one sample and return its x and y. With one input, a bare number will do."""
        with self._lock:
            self.layer.step(x)
            return self.layer.position

    @in_turn
    def run(self, samples: Any) -> Array:
        """Do what `step` does for each row of (ticks, channels). Return (ticks, 2)."""
        return self.layer.run(samples).positions

    @in_turn
    def reset(self) -> None:
        """Mark a break: the next sample does not follow on from the last. What is learned stays."""
        self.layer.reset()

    @property
    def learning(self) -> bool:
        """Set this to False to freeze the map, the scaling and the pace. The memory still runs."""
        return self.layer.learning

    @learning.setter
    def learning(self, learning: bool) -> None:
        self.layer.learning = bool(learning)

    @property
    def cell(self) -> int:
        """The last position as one number, `x * config.side + y` after rounding."""
        x, y = self.layer.position.tolist()
        return round(x) * self.config.side + round(y)

    @property
    def pace(self) -> float:
        """How many samples count as one step of the signal."""
        return self.layer.pace

    @property
    def prototypes(self) -> Array:
        """The reading that each cell stands for, as [x, y, channel]. NaN outside a round map."""
        return self.layer.prototypes

    def describe(self) -> dict[str, Any]:
        return {
            "n_inputs": self.n_inputs,
            "seed": self.seed,
            "config": self.config.to_mapping(),
            "learning": self.learning,
            **self.layer.columns.describe(),
        }

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "PhaseMap":
        config = PhaseConfig.from_mapping(description["config"])
        model = cls(description["n_inputs"], description["seed"], config=config)
        model.learning = description["learning"]
        model.layer.columns.restore(description)
        return model

    def arrays(self) -> dict[str, Array]:
        return self.layer.arrays()
