"""The arrays that kernels keep their state in."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that start on a cache line, so that no group of lanes straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -spare.ctypes.data % _CACHE_LINE
    return spare[start : start + size].view(dtype).reshape(shape)


def registers(**initial: float) -> Array:
    """Return named numbers that a kernel may change, read as `registers[0]["name"]`.

    An int becomes an int64 and a float a float64.
    """
    fields = [(name, "f8" if isinstance(value, float) else "i8") for name, value in initial.items()]
    return np.array([tuple(initial.values())], np.dtype(fields, align=True))
