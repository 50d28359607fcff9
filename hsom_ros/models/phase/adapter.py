"""A phase layer as one of a stream model's layers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.inputs import as_row
from hsom_ros.core.flags import FROZEN, RESET
from hsom_ros.models.phase.config import PhaseLayerConfig
from hsom_ros.models.phase.layer import PhaseLayer, PhaseRun


class PhaseAdapter:
    """Gives a phase layer some channels of the raw row, which ends the preprocessor's vector.

    Its report is the cell, its squared distance, a zero where other layers say that they recruited,
    and then x and y.
    """

    source = -1
    report_size = 5

    def __init__(
        self,
        channels: Sequence[str],
        layer_inputs: int,
        input_size: int,
        config: PhaseLayerConfig,
        seed: int,
    ) -> None:
        self.columns = _choose(channels[:layer_inputs], config.channels)
        self.layer = PhaseLayer(len(self.columns), config, seed)
        self._input_size = input_size
        self._entries = self.columns + input_size - len(channels)

    def step(self, vector: Any, spike: int, flags: int) -> tuple[int, Array]:
        """Take the preprocessor's vector. Return the cell and the report."""
        row = as_row(vector, self._input_size)[self._entries]
        cell = self.layer.step(row, flags & (RESET | FROZEN))
        x, y, distance, _ = self.layer.state.latest.item()
        return cell, np.array([cell, distance, 0, x, y])

    def run(self, rows: Array, flags: int) -> PhaseRun:
        """Take raw rows. A RESET comes before the first only."""
        if flags & RESET and len(rows):
            self.layer.reset()
        return self.layer.run(rows[:, self.columns], flags & FROZEN)

    def arrays(self) -> dict[str, Array]:
        return self.layer.arrays()


def _choose(channels: Sequence[str], patterns: Sequence[str]) -> Array:
    """Return the indices of the channels that any pattern fits."""
    # A lone channel leaves nothing to choose, which lets a stand-in model compile the kernels.
    if not patterns or len(channels) == 1:
        return np.arange(len(channels))
    chosen = np.zeros(len(channels), bool)
    for pattern in patterns:
        fits = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
        found = [fits.search(name) is not None for name in channels]
        if not any(found):
            raise InputError(
                f"The phase layer's channel {brief(pattern)} fits none of the {len(channels)} "
                f"channels, whose names are like {channels[0]!r}."
            )
        chosen |= found
    return np.flatnonzero(chosen)
