"""Lets kernels take a large state as one pointer.

numba passes a NamedTuple field by field. With dozens of arrays, that takes longer to run and to
compile than a tick's arithmetic.
A `Loan` lists a state's numbers and its arrays' addresses in one table, which kernels read with
the state's own attribute names.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

_WORD = ir.IntType(64)
_TYPES: dict[Any, Any] = {}


class Loan:
    """A tree of tuples, numbers and C-contiguous arrays, as an argument for kernels."""

    def __init__(self, state: Any) -> None:
        self._state = state
        self._table = np.array(list(_words(state)), np.int64)
        self.address = self._table.ctypes.data
        # numba takes as long to type a state as a small network takes for 500 ticks.
        if (form := _form(state)) not in _TYPES:
            _TYPES[form] = _Borrowed(numba.typeof(state))
        self._numba_type_ = _TYPES[form]


class Borrower:
    """An object that can be copied and pickled, though its cached properties hold addresses."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


class Part(Borrower):
    """An object whose `state` is a tree of NamedTuples that kernels change in place."""

    state: Any

    @cached_property
    def loan(self) -> Loan:
        return Loan(self.state)


def bound(function: Any, loan: Loan, *examples: Any) -> Any:
    """Tie a kernel to a loan and to one signature: choosing that costs more than a small tick.

    Nothing checks later arguments, so each must be of exactly its example's type and layout.
    """
    return partial(function.compile(tuple(map(numba.typeof, (loan, *examples)))), loan)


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
    assert isinstance(value, (int, np.integer, np.bool_)), "A loan's real numbers are float64."
    return int(value)


def _width(*kinds: Any) -> int:
    """Return how many words of the table values of these types take."""
    return sum(
        _width(*kind) if isinstance(kind, types.BaseTuple) else 1 + getattr(kind, "ndim", 0)
        for kind in kinds
    )


class _Borrowed(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"borrowed({target})")

    @property
    def key(self) -> Any:
        # The default is the name, which two classes with one name and like fields would share.
        return self.target

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "borrowed", (self.target,)


@register_model(_Borrowed)
class _BorrowedModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Borrowed) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@unbox(_Borrowed)
def _unbox(kind: _Borrowed, loan: Any, c: Any) -> NativeValue:
    address = c.pyapi.object_getattr_string(loan, "address")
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
    key = _Borrowed

    def generic_resolve(self, kind: _Borrowed, name: str) -> Any:
        field = dict(zip(kind.target.fields, kind.target, strict=True)).get(name)
        return _Borrowed(field) if isinstance(field, types.BaseTuple) else field


@lower_getattr_generic(_Borrowed)
def _get_field(context: Any, builder: Any, kind: _Borrowed, table: Any, name: str) -> Any:
    index = kind.target.fields.index(name)
    field, first = kind.target[index], _width(*kind.target.types[:index])
    if isinstance(field, types.BaseTuple):
        return cgutils.gep_inbounds(builder, table, first)
    return _read(context, builder, field, table, first)


@intrinsic
def borrow_item(typing: Any, items: Any, index: Any) -> Any:
    """Point at one item of a borrowed tuple whose items are all of one type."""
    item = items.target.dtype

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [builder.mul(values[1], _WORD(_width(item)))])

    return _Borrowed(item)(items, types.int64), build


@intrinsic
def unborrow(typing: Any, borrowed: Any) -> Any:
    """Return the tuple itself, for a kernel that is compiled for it already."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _read(context, builder, borrowed.target, values[0], 0)

    return borrowed.target(borrowed), build
