"""Passes a model's state to kernels as one pointer.

A state is a tree of NamedTuples, numbers and C-contiguous arrays. numba would unpack it field by
field at each call, which takes longer than a small model's arithmetic. If numba lacks the hooks
for a pointer, the state itself is passed, and the same kernels compile for that.
"""

from functools import cached_property, partial
from typing import Any

import numba

from hsom_ros._jit import hooks
from hsom_ros._jit.compiling import kernel

if hooks.STATE_POINTER:
    from hsom_ros._jit.pointer_type import StateTable, dereference, item_pointer
else:

    @kernel(inline=True)
    def item_pointer(items: Any, index: int) -> Any:
        return items[index]

    @kernel(inline=True)
    def dereference(state: Any) -> Any:
        return state


def pointer_to(state: Any) -> Any:
    """Return what to pass to a kernel in place of `state`."""
    return StateTable(state) if hooks.STATE_POINTER else state


class HoldsStatePointers:
    """Leaves cached properties out of copies and pickles, since they hold addresses."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


class StatePointerOwner(HoldsStatePointers):
    """An object with a `state` that kernels change in place, and a pointer to it."""

    state: Any

    @cached_property
    def state_pointer(self) -> Any:
        return pointer_to(self.state)


def bound(function: Any, pointer: Any, *examples: Any) -> Any:
    """Return `function` with `pointer` as its first argument, skipping numba's type dispatch.

    Nothing checks later arguments, so each must be of exactly its example's type and layout.
    """
    if hooks.BOUND_CALLS:
        function = function.compile(tuple(map(numba.typeof, (pointer, *examples))))
    return partial(function, pointer)
