"""Reading a number from any offset of an array of bytes, in kernels."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hsom_ros._jit.compiling import kernel


@intrinsic
def _load(typing: Any, buffer: Any, offset: Any, kind: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = cgutils.create_struct_proxy(buffer)(context, builder, value=values[0])
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.bitcast(builder.gep(array.data, [values[1]]), pointer), align=1)

    return kind.instance_type(buffer, types.intp, kind), build


@intrinsic
def swapped(typing: Any, word: Any) -> Any:
    """Return an integer of 16 bits or more with its bytes in the other order."""
    return word(word), lambda context, builder, signature, values: builder.bswap(values[0])


# Each takes little-endian bytes. It indexes both ends, for NUMBA_BOUNDSCHECK to see.
@kernel(inline=True)
def uint16_at(buffer: Any, offset: int) -> Any:
    return (buffer[offset], buffer[offset + 1], _load(buffer, offset, np.uint16))[2]


@kernel(inline=True)
def uint32_at(buffer: Any, offset: int) -> Any:
    return (buffer[offset], buffer[offset + 3], _load(buffer, offset, np.uint32))[2]


@kernel(inline=True)
def uint64_at(buffer: Any, offset: int) -> Any:
    return (buffer[offset], buffer[offset + 7], _load(buffer, offset, np.uint64))[2]
