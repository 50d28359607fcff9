"""The kernel for laser scans. It stands alone so that other input need not import numba."""

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array


@kernel
def nearest_returns(
    beams: Array, sector_of_beam: Array, nearest: float, farthest: float, out: Array
) -> None:
    """Fill `out` with each sector's nearest valid beam, or NaN. Infinities become the limits."""
    for sector in range(out.size):
        out[sector] = np.nan
    for beam in range(beams.size):
        reading, sector = beams[beam], sector_of_beam[beam]
        valid = np.isinf(reading) or (reading > 0 and nearest <= reading <= farthest)
        if valid and not out[sector] <= reading:  # Unlike `>`, this holds while it is NaN.
            out[sector] = min(max(reading, nearest), farthest)


def prepare() -> None:
    """Compile now, so that the first live scan does not wait."""
    nearest_returns(np.zeros(0, np.float32), np.zeros(0, np.int64), 0.0, 1.0, np.zeros(0))
