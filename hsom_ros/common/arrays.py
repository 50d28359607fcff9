"""The arrays that kernels keep their state in.

Kernels check no index. An array that holds indices or counters therefore states their range in
its type, with `within` or `ranged`, and a model file that breaks such a range is refused.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hsom_ros.common.errors import InputError

Array = NDArray[Any]

MOST_COUNTED = 2**62
_CACHE_LINE = 64
_bytes_left: ContextVar[float] = ContextVar("bytes_left", default=math.inf)


def within(low: float = 0, high: float = MOST_COUNTED, base: DTypeLike = np.int64) -> np.dtype[Any]:
    """Return the type `base`, for values from `low` to `high`. With no arguments, a counter's."""
    return np.dtype(np.dtype(base).str, metadata={"range": (low, high)})


def ranged(initial: float, low: float = 0, high: float = MOST_COUNTED) -> Any:
    """Return a value for `registers` that stays from `low` to `high`."""
    return np.array(initial, within(low, high, "f8" if isinstance(initial, float) else "i8"))


def registers(**initial: Any) -> Array:
    """Return named numbers that a kernel may change, read as `registers[0]["name"]`.

    An int becomes an int64 and a float a float64.
    """

    def kind(value: Any) -> DTypeLike:
        if isinstance(value, np.ndarray):
            return value.dtype
        return "f8" if isinstance(value, float) else "i8"

    fields = [(name, kind(value)) for name, value in initial.items()]
    return np.array([tuple(initial.values())], np.dtype(fields, align=True))


def records(count: int, /, **initial: Any) -> Array:
    """Return `count` sets of `registers`, such as one for each channel."""
    return np.repeat(registers(**initial), count)


def check_ranges(name: str, values: Array, kind: np.dtype[Any]) -> None:
    """Refuse `values` if any lies outside a range that `kind` states. NaN is outside."""
    for field in kind.names or ():
        check_ranges(f"{name}.{field}", values[field], kind[field])
    if kind.metadata and values.size:
        low, high = kind.metadata["range"]
        for value in (values.min(), values.max()):
            if not low <= value.item() <= high:
                raise InputError(f"{name} holds {value}, but may hold only {low} to {high}.")


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros that start on a cache line, so that no group of lanes straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > _bytes_left.get():
        raise InputError("Its settings ask for far more memory than its arrays fill.")
    _bytes_left.set(_bytes_left.get() - size)
    spare = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -spare.ctypes.data % _CACHE_LINE
    return spare[start : start + size].view(dtype).reshape(shape)


@contextmanager
def allowance(size: int) -> Iterator[None]:
    """Within this block, `aligned_zeros`, which makes every map, gives `size` bytes at most."""
    token = _bytes_left.set(size)
    try:
        yield
    finally:
        _bytes_left.reset(token)


def copy_overlap(target: Array, source: Array) -> None:
    """Copy the entries whose indices both arrays have."""
    overlap = tuple(map(slice, np.minimum(target.shape, source.shape)))
    target[overlap] = source[overlap]
