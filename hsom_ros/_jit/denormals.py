"""Sets x86's flush-to-zero and denormals-are-zero modes while a kernel runs.

The averages of a channel at rest sink below 1e-308 and stay there, and many x86 processors take
a hundred times as long over such numbers. Other processors do not, and are left as they are.
"""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

FLUSHES = platform.machine().lower() in ("x86_64", "amd64")
_MODE = ir.IntType(32)
_FLUSH_RESULTS_AND_OPERANDS = 0x8040


def _move_mode(builder: Any, instruction: str, mode: Any) -> Any:
    """Run `instruction` on a stack slot that holds `mode`, and return what the slot then holds."""
    with builder.goto_entry_block():
        slot = builder.alloca(_MODE)
    builder.store(mode, slot)
    if FLUSHES:
        kind = ir.FunctionType(ir.VoidType(), [slot.type])
        move = builder.module.declare_intrinsic(f"llvm.x86.sse.{instruction}", fnty=kind)
        builder.call(move, [slot])
    return builder.load(slot)


@intrinsic
def flush_denormals(typing: Any) -> Any:
    """Start flushing in this thread. Return its former mode, which must go to `restore_mode`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mode = _move_mode(builder, "stmxcsr", _MODE(0))
        _move_mode(builder, "ldmxcsr", builder.or_(mode, _MODE(_FLUSH_RESULTS_AND_OPERANDS)))
        return mode

    return types.uint32(), build


@intrinsic
def restore_mode(typing: Any, mode: Any) -> Any:
    """Put back the mode that `flush_denormals` returned."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _move_mode(builder, "ldmxcsr", values[0])

    return types.uint32(types.uint32), build
