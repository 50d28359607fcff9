"""Turns a mask or pandas' NA into NaN, which is how the models take a missing value."""

import sys
from numbers import Real
from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array

_PLAIN = frozenset([float, int, bool, np.float64, np.ndarray])


def with_nan(values: Any) -> Array:
    """Return `values` as an array. What is not a number is left for the caller to refuse."""
    if not isinstance(values, (list, tuple)):
        values = unmasked(values)
    elif not _PLAIN.issuperset(map(type, values)):
        values = [unmasked(item) for item in values]  # NumPy drops the masks of a list's items.
    array = np.asarray(values)
    if array.dtype.kind != "O":
        return array
    # pandas is slow to import, and whoever holds an NA has imported it.
    not_available = getattr(sys.modules.get("pandas"), "NA", np.nan)
    items = [np.nan if item is not_available else item for item in array.flat]
    numbers = all(issubclass(kind, Real | np.bool_) for kind in set(map(type, items)))
    return np.array(items, float).reshape(array.shape) if numbers else array


def unmasked(values: Any) -> Any:
    """Return a masked array as a plain one with NaN, and anything else as it is."""
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind in "biufO":
        return np.where(values.mask, np.nan, values.data) if values.mask.any() else values.data
    return values
