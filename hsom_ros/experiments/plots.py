"""Kinds of plot that several experiments share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hsom_ros.common.arrays import Array

CONTROL: dict[str, Any] = {"color": "0.45", "linestyle": "--"}


def band(axes: Any, x: ArrayLike, values: Array, label: str = "", **style: Any) -> None:
    """Draw the mean of `values` over seeds, which are the first axis, and one deviation."""
    mean, deviation = np.mean(values, axis=0), np.std(values, axis=0)
    (line,) = axes.plot(x, mean, label=label, **style)
    axes.fill_between(
        x, mean - deviation, mean + deviation, color=line.get_color(), alpha=0.15, lw=0
    )


def raster(column: Any, bits: Array, spikes: Array) -> None:
    """Draw the input on the lowest of a column of axes, and each layer's spikes above it."""
    column[-1].fill_between(np.arange(len(bits)), bits, step="mid", color="0.3", lw=0)
    column[-1].set(ylabel="input", xlabel="tick", yticks=[0, 1], xlim=(-1, len(bits)))
    for level, fired in enumerate(spikes.T):
        ticks = np.flatnonzero(fired >= 0)
        nodes, rows = np.unique(fired[ticks], return_inverse=True)
        axes = column[-2 - level]
        axes.vlines(ticks, rows - 0.45, rows + 0.45, color=f"C{level}")
        axes.set_yticks(range(len(nodes)), nodes, fontsize=6)
        axes.set_ylabel(f"layer {level + 1}")
