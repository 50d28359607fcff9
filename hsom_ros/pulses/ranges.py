"""Checks on the numbers that describe each joint."""

from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.inputs import as_numbers

_LARGEST = 1e100


def checked_range(lower: Any, upper: Any) -> tuple[Array, Array]:
    """Return each joint's limits as arrays of their own. For one joint, bare numbers will do."""
    low, high = (np.array(as_numbers(limits), np.float64, ndmin=1) for limits in (lower, upper))
    if low.ndim != 1 or low.shape != high.shape or not low.size:
        raise InputError(
            f"lower and upper must each hold one number a joint, not {low.shape} and {high.shape}."
        )
    valid = (low > -_LARGEST) & (low < high) & (high < _LARGEST)
    if not valid.all():
        joint = valid.argmin()
        raise InputError(
            f"Joint {joint} has the limits {low[joint]:g} and {high[joint]:g}. "
            "They must be finite, with the lower one first."
        )
    return low, high


def positive(name: str, value: Any, joints: int) -> Array:
    """Return a number above zero for each joint, from one for all or one for each."""
    numbers = as_numbers(value).astype(np.float64).ravel()
    if numbers.size not in (1, joints) or not (np.isfinite(numbers) & (numbers > 0)).all():
        each = f", or {joints} of them" if joints > 1 else ""
        raise InputError(f"{name} must be a finite number above zero{each}, not {brief(value)}.")
    return np.resize(numbers, joints)
