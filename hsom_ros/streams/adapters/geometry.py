"""Orientations and positions as well-behaved numbers. Each result is (fields, messages)."""

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array

EARTH_RADIUS = 6_371_000.0  # Metres: the mean, which is within 0.6% everywhere.


@kernel(inline=True)
def _scale(x: float, y: float, z: float, w: float) -> float:
    norm = x * x + y * y + z * z + w * w
    return 2 / norm if norm > 1e-12 else np.nan


@kernel(inline=True)
def _up(x: float, y: float, z: float, w: float) -> tuple[float, float, float]:
    """Return the world's vertical in the body's frame: tilt without heading, equal for q and -q."""
    scale = _scale(x, y, z, w)
    return (x * z - w * y) * scale, (y * z + w * x) * scale, 1 - (x * x + y * y) * scale


@kernel(allocates=True)
def forward_and_up(xs: Array, ys: Array, zs: Array, ws: Array) -> Array:
    """Return the body's x axis in the world, then `_up`. These never jump as the body turns."""
    out = np.empty((6, len(xs)))
    for i in range(len(xs)):
        x, y, z, w = xs[i], ys[i], zs[i], ws[i]
        scale = _scale(x, y, z, w)
        out[0, i] = 1 - (y * y + z * z) * scale
        out[1, i], out[2, i] = (x * y + w * z) * scale, (x * z - w * y) * scale
        out[3, i], out[4, i], out[5, i] = _up(x, y, z, w)
    return out


@kernel(allocates=True)
def imu_values(*given: Array) -> Array:
    """Take the angular velocity, the acceleration and the orientation, which becomes `_up`.

    Each is given after its first covariance, which is -1 if it is absent.
    """
    out = np.empty((9, len(given[0])))
    for i in range(out.shape[1]):
        up = _up(given[9][i], given[10][i], given[11][i], given[12][i])
        for axis in range(3):
            out[axis, i] = np.nan if given[0][i] == -1 else given[1 + axis][i]
            out[3 + axis, i] = np.nan if given[4][i] == -1 else given[5 + axis][i]
            out[6 + axis, i] = np.nan if given[8][i] == -1 else up[axis]
    return out


class LocalPosition:
    """Turns GPS fixes into the metres travelled north and east, and the altitude."""

    def __init__(self) -> None:
        self._longitude, self._east = np.nan, 0.0

    def __call__(self, status: Array, latitude: Array, longitude: Array, altitude: Array) -> Array:
        out = np.full((3, len(status)), np.nan)
        # Some drivers mark no fix only by zeros.
        fixed = ~(status < 0) & (abs(latitude) <= 90) & (abs(longitude) <= 360)
        fixed &= (latitude != 0) | (longitude != 0)
        if fixed.any():
            north, longitude = np.radians(latitude[fixed]), longitude[fixed]
            turns = np.nan_to_num(np.diff(longitude, prepend=self._longitude))
            steps = np.radians((turns + 180) % 360 - 180) * np.cos(north) * EARTH_RADIUS
            east = np.cumsum(np.append(self._east, steps))[1:]
            self._longitude, self._east = longitude[-1], east[-1]
            out[:, fixed] = north * EARTH_RADIUS, east, altitude[fixed]
        return out


def prepare() -> None:
    """Compile now, so that the first live message does not wait."""
    forward_and_up(*np.zeros((4, 0)))
    imu_values(*np.zeros((13, 0)))
