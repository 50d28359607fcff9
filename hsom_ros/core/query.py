"""What a memory shows to a map: a list of entries and their values.

To a dense map, an entry that is not listed is missing. To a sparse map it is zero.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array


class Query(NamedTuple):
    """Room for such a list. The kernel that fills it returns its length."""

    entries: Array
    values: Array


def new_query(size: int, dtype: DTypeLike) -> Query:
    return Query(np.zeros(size, np.uint32), np.zeros(size, dtype))


@kernel(inline=True)
def list_present(query: Query, vector: Array) -> int:
    """List the entries of `vector` that are not NaN."""
    missing = False
    for entry in range(vector.size):  # Most vectors are complete, and this loop is vectorised.
        query.entries[entry] = entry
        query.values[entry] = vector[entry]
        missing |= vector[entry] != vector[entry]
    if not missing:
        return vector.size
    count = np.uint64(0)
    for entry in range(vector.size):
        value = vector[entry]
        query.entries[count] = entry
        query.values[count] = value
        count += np.uint64(value == value)
    return np.int64(count)  # type: ignore[return-value]
