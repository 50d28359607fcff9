"""Banded connections, the paper's strips: a cell reads another map within two lines of its own.

A bump covers a tenth of a map, so only the weights from active cells are touched. An update also
shrinks all the other weights of a cell. As in the core's sparse map, that is one multiplication of
the cell's scale, and its squared length is kept up to date beside it. The core's map does not
serve, because here each line of cells has its own inputs.
"""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES, load, multiply_add, smallest, store, where_above
from hsom_ros.common.arrays import Array, aligned_zeros
from hsom_ros.models.phase.competition import SIDE, WIDTH, Bump, disc_sheet, new_sheets

REACH = 2
_LINES = 2 * REACH + 1
# These keep every product clear of denormal numbers, which are slow.
_SMALLEST_SCALE = 1e-6
_SMALLEST_WEIGHT = 1e-8


class Connections(NamedTuple):
    weights: Array  # [line, REACH + source's line - line, source's place on it, place on the line]
    scales: Array
    norms: Array
    products: Array  # The dot product of each cell's weights and the source's last activity.
    source_box: Array  # That activity's box.


def new_connections(rng: np.random.Generator) -> Connections:
    disc = disc_sheet()[:SIDE]
    sources = np.pad(disc[:, :SIDE], ((REACH, REACH), (0, 0)))
    weights = aligned_zeros((SIDE, _LINES, SIDE, WIDTH), np.float32)
    rng.random(out=weights, dtype=np.float32)
    for offset in range(_LINES):
        weights[:, offset] *= sources[offset : offset + SIDE, :, None] * disc[:, None, :]
    scales, norms, products = new_sheets(3)
    scales[:] = 1
    norms[:SIDE] = np.square(weights).sum(axis=(1, 2), dtype=np.float64)
    return Connections(weights, scales, norms, products, np.zeros(4, np.int64))


@kernel(inline=True)
def lines_reached(source: Bump) -> tuple[int, int]:
    """Return the range of lines whose connections can hold any of the bump."""
    return max(0, source.box[0] - REACH), min(SIDE, source.box[1] + REACH)


@kernel(inline=True)
def _lines_read(source: Bump, line: int) -> tuple[int, int]:
    return max(source.box[0], line - REACH), min(source.box[1], line + REACH + 1)


@kernel(callee_only=True)
def fill_products(connections: Connections, source: Bump, rigid: bool) -> None:
    """Multiply the weights by `source`. A `rigid` bump that has not moved needs no new pass."""
    for edge in range(4):
        rigid &= connections.source_box[edge] == source.box[edge]
        connections.source_box[edge] = source.box[edge]
    if rigid:
        return
    weights = connections.weights
    for line in range(SIDE):
        low = high = load(connections.scales, (line, 0)) * 0.0
        first, end = _lines_read(source, line)
        for other in range(first, end):
            offset = REACH + other - line
            for place in range(source.box[2], source.box[3]):
                activity = source.sheet[np.uint64(other), np.uint64(place)]
                low = multiply_add(load(weights, (line, offset, place, 0)), activity, low)
                high = multiply_add(load(weights, (line, offset, place, LANES)), activity, high)
        store(connections.products, (line, 0), low * load(connections.scales, (line, 0)))
        store(connections.products, (line, LANES), high * load(connections.scales, (line, LANES)))


@kernel(inline=True)
def fill_matches(
    connections: Connections, least_norm: float, first: int, end: int, matches: Array
) -> None:
    """Write each cell's product over its squared length, for a range of lines."""
    for line in range(first, end):
        for place in range(0, WIDTH, LANES):
            norm = load(connections.norms, (line, place))
            norm = where_above(norm, least_norm, norm, least_norm)
            store(matches, (line, place), load(connections.products, (line, place)) / norm)


@kernel(inline=True)
def _fold_scales(connections: Connections, line: int, cells: int) -> None:
    """Multiply the scales of one group of lanes into their weights."""
    scale = load(connections.scales, (line, cells))
    norm = scale * 0.0
    for offset in range(_LINES):
        for place in range(SIDE):
            weight = load(connections.weights, (line, offset, place, cells)) * scale
            weight = where_above(weight, _SMALLEST_WEIGHT, weight, 0.0)
            store(connections.weights, (line, offset, place, cells), weight)
            norm = multiply_add(weight, weight, norm)
    store(connections.scales, (line, cells), 1.0)
    store(connections.norms, (line, cells), norm)


@kernel(callee_only=True)
def update_connections(
    connections: Connections, source: Bump, own: Bump, rate: float, energies: Array
) -> None:
    """Move the weights of the cells under `own` toward `source`. `products` must be up to date."""
    for other in range(source.box[0], source.box[1]):
        energy = np.float32(0)
        for place in range(source.box[2], source.box[3]):
            energy += source.sheet[np.uint64(other), np.uint64(place)] ** 2
        energies[other] = energy
    for line in range(own.box[0], own.box[1]):
        first, end = _lines_read(source, line)
        energy = np.float32(0)
        for other in range(first, end):
            energy += energies[other]
        for cells in range(own.box[2] // LANES * LANES, own.box[3], LANES):
            at = line, cells
            if smallest(load(connections.scales, at)) < _SMALLEST_SCALE:
                _fold_scales(connections, line, cells)
            step_size = load(own.sheet, at) * rate
            keep = 1.0 - step_size
            kept = keep * load(connections.products, at)
            added = step_size * multiply_add(step_size, energy, kept * 2.0)
            store(
                connections.norms, at, multiply_add(keep * keep, load(connections.norms, at), added)
            )
            store(connections.products, at, multiply_add(step_size, energy, kept))
            store(connections.scales, at, keep * load(connections.scales, at))
            step = step_size / load(connections.scales, at)
            for other in range(first, end):
                for place in range(source.box[2], source.box[3]):
                    index = line, REACH + other - line, place, cells
                    activity = source.sheet[np.uint64(other), np.uint64(place)]
                    moved = multiply_add(step, activity, load(connections.weights, index))
                    store(connections.weights, index, moved)
