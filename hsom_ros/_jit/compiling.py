"""The `kernel` decorator: `numba.njit` with this project's options."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.extending import overload

from hsom_ros._jit import hooks
from hsom_ros._jit.caching import cached

if hooks.LINKING:
    from hsom_ros._jit.linking import CalleeCompiler


def kernel(
    function: Callable[..., Any] | None = None,
    *,
    inline: bool = False,
    callee_only: bool = False,
    allocates: bool = False,
    nogil: bool = False,
    fastmath: bool | set[str] = False,
) -> Any:
    """Compile `function` on first use, and keep the result on disk.

    `callee_only=True` is for a kernel that only other kernels call, which compiles faster.
    `inline=True` says that too, and copies the kernel into each caller.
    `allocates=True` turns reference counting on. A kernel that makes an array or raises needs it.
    With `fastmath` off, NaN can mean missing, and a result does not depend on what was inlined.
    """
    only_callee = inline or callee_only
    # An option that is left unset would be taken from whichever kernel called this one first.
    options = _common_options(inline, allocates)
    options |= {"nogil": nogil, "fastmath": fastmath, "error_model": "numpy"}
    if hooks.NO_WRAPPERS:
        options |= {"no_cpython_wrapper": only_callee, "no_cfunc_wrapper": True}
    if hooks.LINKING and only_callee:
        options["pipeline_class"] = CalleeCompiler
    # A callee's code is kept as part of each kernel that calls it.
    decorate = numba.njit(**options) if only_callee else partial(cached, options=options)
    return decorate if function is None else decorate(function)


def inline_overload(function: Callable[..., Any]) -> Any:
    """Like `numba.extending.overload`, but what is chosen compiles as an inline kernel."""
    return overload(function, jit_options=_common_options(inline=True, allocates=False))


def _common_options(inline: bool, allocates: bool) -> dict[str, Any]:
    return {"forceinline": inline} | ({"_nrt": allocates} if hooks.NO_REFERENCE_COUNTS else {})
