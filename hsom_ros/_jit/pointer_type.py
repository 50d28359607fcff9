"""The numba type of a state pointer. Import this only if `hooks.STATE_POINTER`.

The pointer is to a table of 64-bit words: each number in the state, and each array's address and
shape. Kernels read it with the state's own attribute names.
"""

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

_WORD = ir.IntType(64)
_TYPES: dict[Any, Any] = {}


class StateTable:
    """The table for one state. It keeps the state's arrays alive."""

    def __init__(self, state: Any) -> None:
        self._state = state
        self._table = np.array(list(_words(state)), np.int64)
        self.address = self._table.ctypes.data
        # numba takes as long to type a state as a small network takes for 500 ticks.
        if (form := _form(state)) not in _TYPES:
            _TYPES[form] = _PointerType(numba.typeof(state))
        # numba's dispatcher reads this name from C. If it stops, it will ask `_typeof`.
        self._numba_type_ = _TYPES[form]


def _form(value: Any) -> Any:
    """Return all that the numba type of `value` depends on."""
    if isinstance(value, tuple):
        return type(value), *map(_form, value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.writeable
    return type(value)


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for item in value:
            yield from _words(item)
    elif isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        yield from (value.ctypes.data, *value.shape)
    else:
        yield int(np.float64(value).view(np.int64)) if isinstance(value, float) else _whole(value)


def _whole(value: Any) -> int:
    assert isinstance(value, (int, np.integer, np.bool_)), "A state's real numbers are float64."
    return int(value)


def _width(*kinds: Any) -> int:
    """Return how many words of the table values of these types take."""
    return sum(
        _width(*kind) if isinstance(kind, types.BaseTuple) else 1 + getattr(kind, "ndim", 0)
        for kind in kinds
    )


class _PointerType(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"pointer({target})")

    @property
    def key(self) -> Any:
        # The default is the name, which two classes with one name and like fields would share.
        return self.target

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "pointer", (self.target,)


@typeof_impl.register(StateTable)
def _typeof(table: StateTable, c: Any) -> Any:
    return table._numba_type_


@register_model(_PointerType)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _PointerType) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(_PointerType)
def _unbox(kind: _PointerType, table: Any, c: Any) -> NativeValue:
    address = c.pyapi.object_getattr_string(table, "address")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), _WORD.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer)


def _read(context: Any, builder: Any, kind: Any, table: Any, first: int) -> Any:
    """Build the value of type `kind` that starts at word `first`."""
    if isinstance(kind, types.BaseTuple):
        starts = (first + _width(*kind.types[:index]) for index in range(len(kind)))
        items = [_read(context, builder, k, table, s) for k, s in zip(kind, starts, strict=True)]
        return context.make_tuple(builder, kind, items)
    words = [builder.load(builder.gep(table, [_WORD(first + i)])) for i in range(_width(kind))]
    for word in words:
        # The table never changes, so the compiler may keep what it read across writes to arrays.
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
    if isinstance(kind, types.Float):
        return builder.bitcast(words[0], ir.DoubleType())
    if not isinstance(kind, types.Array):
        return context.cast(builder, words[0], types.int64, kind)
    array, shape = context.make_array(kind)(context, builder), words[1:]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(words[0], array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


@infer_getattr
class _Fields(AttributeTemplate):
    key = _PointerType

    def generic_resolve(self, kind: _PointerType, name: str) -> Any:
        field = dict(zip(kind.target.fields, kind.target, strict=True)).get(name)
        return _PointerType(field) if isinstance(field, types.BaseTuple) else field


@lower_getattr_generic(_PointerType)
def _get_field(context: Any, builder: Any, kind: _PointerType, table: Any, name: str) -> Any:
    index = kind.target.fields.index(name)
    field, first = kind.target[index], _width(*kind.target.types[:index])
    if isinstance(field, types.BaseTuple):
        return builder.gep(table, [_WORD(first)], inbounds=True)
    return _read(context, builder, field, table, first)


@intrinsic
def item_pointer(typing: Any, items: Any, index: Any) -> Any:
    """Return a pointer to one item of a tuple whose items are all of one type."""
    item = items.target.dtype

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [builder.mul(values[1], _WORD(_width(item)))])

    return _PointerType(item)(items, types.int64), build


@intrinsic
def dereference(typing: Any, pointer: Any) -> Any:
    """Return the tuple that `pointer` stands for, for a kernel that takes the tuple itself."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _read(context, builder, pointer.target, values[0], 0)

    return pointer.target(pointer), build
