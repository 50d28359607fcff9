"""Checks on what users pass to a model. They run before anything is changed."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.columns import Columns
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.missing import with_nan

_FLOAT = np.dtype(np.float64)


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` as an int from `low` to `high`."""
    if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {brief(value)}.")
    return int(value)


def as_numbers(values: Any) -> Array:
    """Return `values` as an array of real numbers, in the type that they came in.

    A masked value or NA becomes NaN.
    """
    try:
        array = with_nan(values)
    except OverflowError:
        raise InputError("The input holds a number that is too large for a float.") from None
    except ValueError:
        raise InputError("The input's rows are not all of one length.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"The input must hold real numbers, with NaN for missing, not {array.dtype} values."
        )
    return array


def as_floats(array: Array) -> Array:
    """Return `array` in the one layout that kernels are compiled for."""
    floats = np.ascontiguousarray(array, np.float64)
    return floats if floats.flags.carray else floats.copy()


def as_row(values: Any, channels: int, columns: Columns | None = None) -> Array:
    """Return one sample as float64. With one channel, a bare number will do."""
    ready = type(values) is np.ndarray and values.dtype is _FLOAT and values.flags.carray
    if ready and values.ndim:
        row = values
    else:
        row = as_floats(as_numbers(columns.of_row(values) if columns else values))
    if row.shape != (channels,):
        raise InputError(f"A sample must have shape ({channels},), not {np.shape(values)}.")
    return row


def as_rows(values: Any, channels: int, columns: Columns | None = None) -> Array:
    """Return samples as float64 (ticks, channels). With one channel, a flat list will do."""
    rows = as_numbers(columns.of_rows(values) if columns else values)
    if rows.ndim == 1 and (channels == 1 or rows.size == 0):
        rows = rows.reshape(-1, channels)
    if rows.ndim != 2 or rows.shape[1] != channels:
        raise InputError(f"Samples must have shape (ticks, {channels}), not {rows.shape}.")
    return as_floats(rows)


def refuse_infinity(rows: Array, channels: Sequence[str] = ()) -> None:
    """Name the first infinite value in `rows`, if there is one."""
    for row, index in np.argwhere(np.isinf(rows))[:1]:
        name, place = repr(channels[index]) if channels else index, f" in row {row}"
        raise InputError(
            f"Channel {name} is {rows[row, index]}{place * (len(rows) > 1)}. "
            "Values must be finite, or NaN for missing."
        )
