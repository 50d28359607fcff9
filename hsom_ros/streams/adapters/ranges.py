"""Range sensors, laser scans and point clouds as a few distances."""

import math
from typing import Any

import numpy as np

from hsom_ros._jit.bytes import uint32_at
from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import Field, Inspector, Part
from hsom_ros.streams.limits import MOST_BEAMS, TooLarge
from hsom_ros.streams.samples import Ragged

FAR = 100.0  # Metres, for "no return" from a sensor that states no maximum.
FULL_CIRCLE = 6.1  # Radians. A wider scan goes all the way round, but for a few beams.
TURN = math.tau
SCAN_PATHS = ("ranges", "angle_min", "angle_increment", "range_min", "range_max")
POINTS_USED = 4096  # Of a cloud.
NEAR_SHARE = 0.1  # Of a sector's points are nearer than its range, so that stray ones do not count.
POINT_TYPES = ("", "i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")  # By PointField's `datatype`.
# The bits of float32s. Those of positive ones are in the order of the numbers.
_INFINITY, _MINUS_INFINITY, _NO_RETURN = 0x7F800000, -0x800000, 0x7FFFFFFF


def single_range(message: Inspector, config: SamplerConfig) -> list[Part]:
    return [Part(("range", "min_range", "max_range"), (Field("range", "m"),), _distance)]


def scan(message: Inspector, config: SamplerConfig) -> list[Part]:
    return [Part(SCAN_PATHS, _sector_fields(config), _Sectors(config.sectors))]


def point_cloud(message: Inspector, config: SamplerConfig) -> list[Part]:
    names = [message.text(f"fields[{i}].name") for i in range(message.length("fields"))]
    if not {*"xyz"} <= {*names}:
        return []

    def convert(data: Ragged, *layout: Array) -> Array:
        each = zip(data.astype("u1").arrays(), *layout, strict=True)
        return np.transpose([_near_ranges(config.sectors, *one) for one in each])

    paths = ["data", "height", "width", "row_step", "point_step", "is_bigendian"]
    paths += [f"fields[{names.index(a)}].{key}" for a in "xyz" for key in ("offset", "datatype")]
    return [Part(tuple(paths), _sector_fields(config), convert)]


def _sector_fields(config: SamplerConfig) -> tuple[Field, ...]:
    return tuple(Field(f"sector[{i}]", "m") for i in range(config.sectors))


def _distance(reading: Array, nearest: Array, farthest: Array) -> tuple[Array]:
    """+inf is the maximum, -inf the minimum, and 0 is missing."""
    valid = (reading > 0) & (nearest <= reading) & ((reading <= farthest) | (farthest == 0))
    far = np.where((farthest > 0) & (farthest < np.inf), farthest, FAR)
    near = np.where(nearest < farthest, nearest, 0.0)  # Equal limits mark a switch.
    return (
        np.select([reading == np.inf, reading == -np.inf, valid], [far, near, reading], np.nan),
    )


def _near_ranges(sectors: int, data: Array, *layout: float) -> Array:
    """Return a low quantile of the distance to a cloud's points, in each sector about z."""
    height, width, row_step, point_step, big_endian, *places = map(int, layout)
    ranges = np.full(sectors, np.nan)
    if not height * width:
        return ranges
    # A fixed stride could fall on the same few lasers or columns every time.
    spread = np.arange(POINTS_USED) * 0.6180339887498949 % 1 * (height * width)
    chosen = np.divmod(np.unique(spread.astype(np.int64)), width)
    strides = row_step or width * point_step, point_step
    with np.errstate(all="ignore"):
        x, y, z = (
            np.ndarray(
                (height, width), "<>"[big_endian] + POINT_TYPES[kind], data, offset, strides
            )[chosen].astype(float)
            for offset, kind in zip(places[::2], places[1::2], strict=True)
        )
        distances = np.sqrt(x * x + y * y + z * z)
    valid = (distances > 0) & (distances < np.inf)
    sector = ((np.arctan2(y[valid], x[valid]) / TURN + 0.5) * sectors).astype(int) % sectors
    counts, ranked = np.bincount(sector, minlength=sectors), np.lexsort([distances[valid], sector])
    quantiles = counts.cumsum() - counts + (NEAR_SHARE * counts).astype(int)
    ranges[counts > 0] = distances[valid][ranked[quantiles[counts > 0]]]
    return ranges


class _Sectors:
    """The nearest return in each of `count` equal sectors of the first scan's field of view."""

    def __init__(self, count: int) -> None:
        self._count, self._view = count, np.full(2, np.nan)

    def __call__(self, ranges: Ragged, *geometry: Array) -> Array:
        if (beams := ranges.lengths.max()) > MOST_BEAMS:
            raise TooLarge(f"a scan has {beams:,} beams, and the limit is {MOST_BEAMS:,}")
        with np.errstate(over="ignore"):
            buffer, starts, lengths, _ = ranges.astype("<f4")
        out, borders = np.empty((len(starts), self._count)), np.empty((beams, 2), np.int64)
        _nearest_returns(buffer, starts, lengths, np.array(geometry), self._view, borders, out)
        return out.T


@kernel(nogil=True)
def _nearest_returns(
    buffer: Array,
    starts: Array,
    lengths: Array,
    geometry: Array,
    view: Array,
    borders: Array,
    out: Array,
) -> None:
    """Fill `out` with each sector's nearest valid beam, or NaN. Infinities become the limits."""
    known, runs = (-1, 0.0, 0.0), 0
    for i in range(len(starts)):
        first, step, nearest, farthest = (
            geometry[0, i],
            geometry[1, i],
            geometry[2, i],
            geometry[3, i],
        )
        for sector in range(out.shape[1]):
            out[i, sector] = np.nan
        if not lengths[i] or not math.isfinite(first + step):
            continue
        if known != (lengths[i], first, step):
            known = lengths[i], first, step
            runs = _find_runs(
                lengths[i], first, step or TURN / lengths[i], view, out.shape[1], borders
            )
        farthest = farthest if nearest < farthest < np.inf else FAR
        low, high = max(_bits(max(nearest, 0.0)), np.int32(1)), _bits(farthest)
        begin = 0
        for run in range(runs):
            end, sector = borders[run, 0], borders[run, 1]
            least = _least(buffer, starts[i] + 4 * begin, end - begin, low, high)
            if least != _NO_RETURN:
                reading = min(max(float(np.int32(least).view(np.float32)), nearest), farthest)
                out[i, sector] = reading if not out[i, sector] <= reading else out[i, sector]
            begin = end


@kernel(inline=True)
def _bits(number: float) -> Any:
    return np.float32(number).view(np.int32)


@kernel(inline=True)
def _least(buffer: Array, start: int, count: int, low: Any, high: Any) -> Any:
    """Return the bits of the nearest beam. As integers they can be compared in SIMD vectors."""
    least = np.int32(_NO_RETURN)
    for beam in range(count):
        bits = np.int32(uint32_at(buffer, start + 4 * beam))
        valid = ((bits >= low) & (bits <= high)) | (bits == _INFINITY)
        key = np.int32(0) if bits == _MINUS_INFINITY else bits if valid else np.int32(_NO_RETURN)
        least = min(least, key)
    return least


@kernel(callee_only=True)
def _find_runs(
    beams: int, first: float, step: float, view: Array, sectors: int, borders: Array
) -> int:
    """Fill `borders` with the end and the sector of each run of beams. Return their number."""
    if view[0] != view[0]:
        # A full circle is cut at fixed angles, wherever the driver begins each scan.
        is_full = abs(step) * beams > FULL_CIRCLE
        view[0] = -math.pi if is_full else min(first, first + step * (beams - 1))
        view[1] = TURN if is_full else abs(step) * beams
    runs = 0
    for beam in range(beams):
        # The nudge keeps a beam on a border in one sector, however its angle was rounded.
        turned = first + step * beam - view[0] + 1e-5
        turned = turned if 0 <= turned < TURN else turned % TURN
        sector = (
            int(min(turned / view[1] * sectors, sectors - 1))
            if turned <= (view[1] + TURN) / 2
            else 0
        )
        runs += not runs or sector != borders[runs - 1, 1]
        borders[runs - 1, 0], borders[runs - 1, 1] = beam + 1, sector
    return runs


def prepare() -> None:
    """Compile now, so that the first live scan does not wait."""
    _Sectors(1)(Ragged.of([[1.0]], "<f4"), *np.zeros((4, 1)))
