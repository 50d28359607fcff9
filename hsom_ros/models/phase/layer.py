"""A phase map as a layer: raw samples and flags in, the cell as a spike out."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import inline_overload, kernel
from hsom_ros._jit.state_pointer import StatePointerOwner, bound, dereference
from hsom_ros.common.arrays import Array, ranged, registers
from hsom_ros.common.columns import Columns
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.inputs import as_row, as_rows, refuse_infinity, whole_number
from hsom_ros.core.flags import FROZEN, RESET, SILENCE, SKIP
from hsom_ros.models.phase.config import MAX_INPUTS, PhaseConfig
from hsom_ros.models.phase.merge import (
    MergeMap,
    merge_arrays,
    merge_prototypes,
    merge_step,
    new_merge_map,
)
from hsom_ros.models.phase.scaler import (
    PhaseScaler,
    in_raw_units,
    new_scaler,
    scale_row,
    scaler_arrays,
)
from hsom_ros.models.phase.three_maps import (
    new_three_maps,
    three_maps_arrays,
    three_maps_prototypes,
    three_maps_step,
)
from hsom_ros.storage.model_file import prefixed

_REFUSED = -2


class PhaseRun(NamedTuple):
    """For each tick: the cell or -1 if it was skipped, its x and y, and its squared distance."""

    spikes: Array
    positions: Array
    distances: Array


class _State(NamedTuple):
    scaler: PhaseScaler
    maps: Any
    latest: Array  # The last sample's place and distance, and whether a reset waits for the next.
    side: int


class PhaseLayer(StatePointerOwner):
    """Takes `n_inputs` numbers in any units, with NaN for missing, and fires on every tick.

    The spike of the cell at (x, y) is `x * config.side + y`, one of `config.nodes`. Of the flags
    in `core.flags` it obeys RESET, FROZEN and SKIP.
    """

    def __init__(
        self, n_inputs: int, config: PhaseConfig | None = None, seed: int | list[int] = 0
    ) -> None:
        self.n_inputs = whole_number("n_inputs", n_inputs, 1, MAX_INPUTS)
        if not isinstance(config, PhaseConfig | None):
            raise InputError(f"config must be a PhaseConfig, not {brief(config)}.")
        self.config = config = config or PhaseConfig()
        self.columns = Columns(self.n_inputs)
        self.learning = True
        self._merges = config.method == "merge"
        rng = np.random.default_rng(seed)
        centre = ranged(float(config.side // 2), 0, config.side - 0.75)
        self.state = _State(
            scaler=new_scaler(self.n_inputs, config.pace),
            maps=new_merge_map(self.n_inputs, config.merge, rng)
            if self._merges
            else new_three_maps(self.n_inputs, config.three_maps, rng),
            latest=registers(x=centre, y=centre, distance=0.0, seam=ranged(0, 0, RESET)),
            side=config.side,
        )

    def step(self, x: Any, flags: int = 0) -> int:
        """Take one sample and return its cell. With one input, a bare number will do."""
        row = as_row(x, self.n_inputs, self.columns)
        spike = self._tick(row, flags if self.learning else flags | FROZEN)
        if spike == _REFUSED:
            refuse_infinity(row[None])
        return spike

    def run(self, samples: Any, flags: Any = 0) -> PhaseRun:
        """Do what `step` does for each row. `flags` is one value, or one for each tick."""
        rows = as_rows(samples, self.n_inputs, self.columns)
        refuse_infinity(rows)
        each_flags = np.empty(len(rows), np.int64)
        each_flags[:] = flags if self.learning else np.bitwise_or(flags, FROZEN)
        run = PhaseRun(np.empty(len(rows), np.int64), np.empty((len(rows), 2)), np.empty(len(rows)))
        # Compiled code cannot be interrupted, so it gets a second or less of work at a time.
        batch = 1 + (10**6 if self._merges else 2000) // (1 + self.n_inputs // 64)
        for first in range(0, len(rows), batch):
            ticks = slice(first, first + batch)
            _run(
                self.state_pointer,
                rows[ticks],
                each_flags[ticks],
                PhaseRun(*(part[ticks] for part in run)),
            )
        return run

    def reset(self) -> None:
        """Mark a break: the next sample does not follow on from the last. What is learned stays."""
        self.state.latest["seam"] = 1

    def prepare(self) -> None:
        """Compile `step` or load it from the cache now, so that the first tick does not wait."""
        self._tick(np.zeros(self.n_inputs), SKIP)

    @property
    def position(self) -> Array:
        """The x and y of the last sample's place."""
        return self._place.copy()

    @property
    def distance(self) -> float:
        """The squared distance, in deviations, from the last sample to what its cell holds."""
        return self.state.latest.item()[2]

    @property
    def nodes_used(self) -> int:
        """How many cells take part."""
        return int(np.isfinite(self.prototypes[..., 0]).sum())

    @property
    def pace(self) -> float:
        """How many samples count as one step of the signal."""
        return float(self.state.scaler.counters[0]["pace"])

    @property
    def prototypes(self) -> Array:
        """The reading that each cell stands for, as [x, y, channel]. NaN outside a round map."""
        read = merge_prototypes if self._merges else three_maps_prototypes
        return in_raw_units(self.state.scaler, read(self.state.maps, self.n_inputs))

    @cached_property
    def _tick(self) -> Callable[[Array, int], int]:
        return bound(_step, self.state_pointer, np.zeros(1), 0)

    @cached_property
    def _place(self) -> Array:
        return self.state.latest.view(np.float64)[:2]

    def arrays(self) -> dict[str, Array]:
        """Return live views of all that changes."""
        scaler, maps, latest, _ = self.state
        learned = merge_arrays(maps) if self._merges else three_maps_arrays(maps)
        return {
            **prefixed("senses", scaler_arrays(scaler)),  # The name that saved models have.
            **prefixed(self.config.method, learned),
            "latest": latest,
        }


def _method_step(maps: Any, reading: Array, present: int, pace: float, flags: int) -> Any:
    """In a kernel, step whichever method `maps` belongs to. Only that one is compiled."""


@inline_overload(_method_step)
def _choose_method(maps, reading, present, pace, flags):  # type: ignore[no-untyped-def]
    step = merge_step if maps.instance_class is MergeMap else three_maps_step
    return lambda maps, reading, present, pace, flags: step(maps, reading, present, pace, flags)


@kernel(callee_only=True)
def phase_step(layer: _State, row: Array, flags: int) -> int:
    """Take a row that holds no infinity, set `latest`, and return the cell."""
    latest, scaler = layer.latest[0], layer.scaler
    latest["seam"] |= flags & RESET
    if flags & SKIP:
        return SILENCE
    flags |= RESET * latest["seam"]
    latest["seam"] = 0
    present = scale_row(scaler, row, not flags & FROZEN)
    pace = scaler.counters[0]["pace"]
    x, y, distance = _method_step(layer.maps, scaler.reading, present, pace, flags)
    latest["x"], latest["y"], latest["distance"] = x, y, distance
    return round(x) * layer.side + round(y)


@kernel
def _step(state_pointer: Any, row: Array, flags: int) -> int:
    for channel in range(row.size):
        if abs(row[channel]) == np.inf:
            return _REFUSED
    return phase_step(dereference(state_pointer), row, flags)


@kernel(nogil=True)
def _run(state_pointer: Any, rows: Array, flags: Array, run: PhaseRun) -> None:
    layer = dereference(state_pointer)
    latest = layer.latest[0]
    for tick in range(len(rows)):
        run.spikes[tick] = phase_step(layer, rows[tick], flags[tick])
        run.positions[tick, 0], run.positions[tick, 1] = latest["x"], latest["y"]
        run.distances[tick] = latest["distance"]
