"""Has the processor round denormal numbers to zero while a kernel runs.

The averages of a channel at rest sink below 1e-308 and stay there, and many x86 processors take
a hundred times as long over such numbers. Other processors do not, and are left as they are.
"""

import platform
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

FLUSHES = platform.machine().lower() in ("x86_64", "amd64")
_MODE = ir.IntType(32)
_FLUSH_RESULTS_AND_OPERANDS = 0x8040


def _move_mode(builder: Any, instruction: str, mode: Any) -> Any:
    slot = cgutils.alloca_once_value(builder, mode)
    if FLUSHES:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        move = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{instruction}")
        builder.call(move, [builder.bitcast(slot, cgutils.voidptr_t)])
    return builder.load(slot)


@intrinsic
def flush_denormals(typing: Any) -> Any:
    """Return the thread's former mode, which must go to `restore_mode`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mode = _move_mode(builder, "stmxcsr", _MODE(0))
        _move_mode(builder, "ldmxcsr", builder.or_(mode, _MODE(_FLUSH_RESULTS_AND_OPERANDS)))
        return mode

    return types.uint32(), build


@intrinsic
def restore_mode(typing: Any, mode: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _move_mode(builder, "ldmxcsr", values[0])

    return types.uint32(types.uint32), build
