"""Cases of any lengths, checked and laid end to end."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hsom_ros.common.arrays import Array
from hsom_ros.common.columns import Columns, column_labels
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.inputs import as_numbers
from hsom_ros.common.missing import with_nan
from hsom_ros.core.config import MAX_CHANNELS

_LARGEST = 1e100
_SHAPES = "an array of (cases, time, channels) or (cases, time), or a list of cases"
_NUMBERS = "X must hold rows of real numbers, with NaN for missing"


class _WrongTypeError(InputError, TypeError):
    """scikit-learn's estimators raise TypeError for an object that is no number."""


class Cases(NamedTuple):
    values: Array  # (ticks, channels), with NaN for missing.
    starts: Array
    lengths: Array

    @property
    def channels(self) -> int:
        return self.values.shape[1]

    def take(self, chosen: Any) -> "Cases":
        """Return a float64 copy of some cases, with nothing between them."""
        lengths = self.lengths[chosen]
        starts = np.cumsum(lengths) - lengths
        ticks = np.repeat(self.starts[chosen] - starts, lengths) + np.arange(lengths.sum())
        return Cases(np.ascontiguousarray(self.values[ticks], np.float64), starts, lengths)

    def joined(self, later: "Cases") -> "Cases":
        return Cases(
            np.concatenate([self.values, later.values]),
            np.concatenate([self.starts, later.starts + len(self.values)]),
            np.concatenate([self.lengths, later.lengths]),
        )


class Names:
    """The columns of the DataFrames that a classifier has met."""

    def __init__(self, description: dict[str, Any] | None = None) -> None:
        self.channels = Columns()  # Of a case that is a DataFrame.
        self._times = Columns()  # Of a DataFrame that has a case in each row.
        self.channels.restore(description or {})
        self._times.restore(description or {}, "time_columns")

    def describe(self) -> dict[str, Any]:
        return self.channels.describe() | self._times.describe("time_columns")

    def in_order_of_time(self, table: Any) -> Any:
        """Cases may be longer or shorter than those learned, so only the same names are matched."""
        known = self._times.met
        same = not known or Counter(known) == Counter(column_labels(table))
        return self._times.of_rows(table) if same else table


def as_cases(given: Any, channels: int | None = None, names: Names | None = None) -> Cases:
    """Check what a user passed as `X`. Rows of NaN at the end of a case are padding."""
    if sparse.issparse(given):
        raise InputError("X is a sparse matrix. Pass X.toarray().")
    names = names or Names()
    if _is_list(given):
        cases = _from_list([names.channels.of_rows(case) for case in given])
    else:
        cases = _from_array(_numbers(names.in_order_of_time(given)))
    if not 1 <= cases.channels <= MAX_CHANNELS:
        raise InputError(f"X has {cases.channels} channels; it may have 1 to {MAX_CHANNELS}.")
    if channels not in (None, cases.channels):
        raise InputError(
            f"X has {cases.channels} channels, but the classifier learned from {channels}. "
            "A case is (time, channels)."
        )
    if cases.values.dtype.kind == "f" and cases.values.size:
        extremes = np.fmin.reduce(cases.values, None), np.fmax.reduce(cases.values, None)
        if any(abs(float(extreme)) > _LARGEST for extreme in extremes):
            raise InputError("X holds infinity, or a value past 1e100. Use NaN for missing.")
        present = np.flatnonzero(~np.isnan(cases.values).all(axis=1))
        last = np.append(-1, present)[np.searchsorted(present, cases.starts + cases.lengths)]
        cases = cases._replace(lengths=last + 1 - cases.starts)
    if cases.lengths.min() < 1:
        raise InputError(f"Case {cases.lengths.argmin()} is empty, or all NaN.")
    return cases


def _is_list(given: Any) -> bool:
    if isinstance(given, (list, tuple)):
        return True
    array = np.asarray(given)
    return array.ndim == 1 and array.dtype.kind == "O"


def _numbers(given: Any) -> Array:
    try:
        array = with_nan(given)
        if array.dtype.kind != "c":
            return as_numbers(array.astype(float) if array.dtype.kind == "O" else array)
    except TypeError as error:
        raise _WrongTypeError(f"{_NUMBERS}, not {brief(given)}: {error}.") from None
    except (OverflowError, ValueError):
        raise InputError(f"{_NUMBERS}, not {brief(given)}.") from None
    raise InputError(f"Complex data not supported. {_NUMBERS}.")


def _from_array(array: Array) -> Cases:
    # Some wording is scikit-learn's own, which its checks and its users search for.
    if array.ndim not in (2, 3) or not len(array):
        raise InputError(
            f"X must be {_SHAPES}, with at least one case, not shape {array.shape}. "
            "Reshape your data, or pass [X] if it is one case."
        )
    if array.shape[1] == 0:
        raise InputError(
            f"X is empty: 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    count, length, channels = np.atleast_3d(array).shape
    values = array.reshape(count * length, channels)
    return Cases(values, np.arange(count) * length, np.full(count, length))


def _from_list(given: Any) -> Cases:
    arrays = [_numbers(case) for case in given]
    if not arrays or any(array.ndim not in (1, 2) for array in arrays):
        raise InputError(f"X must be {_SHAPES}, with at least one case, not {brief(given)}.")
    arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
    for number, array in enumerate(arrays):
        if array.shape[1] != arrays[0].shape[1]:
            raise InputError(
                f"Case {number} has {array.shape[1]} channels, but case 0 has "
                f"{arrays[0].shape[1]}. A case is (time, channels)."
            )
    lengths = np.array([len(array) for array in arrays])
    return Cases(np.concatenate(arrays), np.cumsum(lengths) - lengths, lengths)
