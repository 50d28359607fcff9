"""Sixteen numbers at a time, for kernels: one lane for each node or channel.

numba's own vectoriser gives up on short loops, and most maps are small. These operations become
the widest instructions that the processor has. Lanes never mix in a sum, so a result does not
depend on that width. A plain number used with lanes stands for that number in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16


def padded(count: int) -> int:
    """Round `count` up to whole groups of lanes."""
    return -(-count // LANES) * LANES


def row_width(count: int) -> int:
    """Return the width for a matrix of `count` columns, whose rows do not collide in the cache."""
    return padded(count) + (LANES if padded(count) % 256 == 0 else 0)


class _Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Point at `array[index]` and the lanes after it, for arguments (array, index, ...)."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    if isinstance(kinds[1], types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True)
    else:
        parts = zip([values[1]], [kinds[1]], strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    if checked := bool(context.enable_boundscheck):
        last = [*index[:-1], builder.add(index[-1], index[-1].type(LANES - 1))]
        cgutils.get_item_pointer(context, builder, kinds[0], array, last, boundscheck=True)
    first = cgutils.get_item_pointer(context, builder, kinds[0], array, index, boundscheck=checked)
    return builder.bitcast(first, context.get_value_type(_Lanes(kinds[0].dtype)).as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read the lanes that start at `array[index]`. The array must be C-contiguous."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, values), align=4)

    return (_Lanes(array.dtype)(array, index), build) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write the lanes that start at `array[index]`. The array must be C-contiguous."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _spread(context, builder, values[2], value, _Lanes(array.dtype))
        builder.store(lanes, _address(context, builder, signature.args, values), align=4)

    return (types.none(array, index, value), build) if array.layout == "C" else None


def _spread(context: Any, builder: Any, value: Any, kind: Any, wanted: _Lanes) -> Any:
    if kind == wanted:
        return value
    vector = context.get_value_type(wanted)(ir.Undefined)
    number = context.cast(builder, value, kind, wanted.dtype)
    first = builder.insert_element(vector, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(ir.IntType(32), LANES)(None))


def _operation(emit: Callable[..., Any], *kinds: Any, result: Any = None) -> Any:
    """Type an operation whose operands are lanes or numbers, at least one of them lanes."""
    wanted = next(kind for kind in kinds if isinstance(kind, _Lanes))

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, kinds, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, wanted) for pair in pairs))

    return (result or wanted)(*kinds), build


def _call(builder: Any, name: str, returns: Any, *vectors: Any) -> Any:
    suffix = f"v{LANES}{vectors[0].type.element.intrinsic_name}"
    kind = ir.FunctionType(returns, [vector.type for vector in vectors])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, vectors)


def _define_operator(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _operation(lambda builder, a, b: getattr(builder, instruction)(a, b), left, right)

    @overload(python_operator, jit_options={"forceinline": True})
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba compares annotations.
        if isinstance(left, _Lanes) or isinstance(right, _Lanes):
            return lambda left, right: apply(left, right)
        return None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return `left * right + addend`, in one instruction where there is one."""
    return _operation(
        lambda builder, a, b, c: _call(builder, "fmuladd", a.type, a, b, c), left, right, addend
    )


@intrinsic
def where_above(typing: Any, value: Any, limit: Any, chosen: Any, otherwise: Any) -> Any:
    """Return `chosen` in the lanes where `value > limit`, and `otherwise` in the rest."""
    return _operation(
        lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered(">", a, b), c, d),
        *(value, limit, chosen, otherwise),
    )


@intrinsic
def smallest(typing: Any, lanes: Any) -> Any:
    """Return the smallest number in `lanes`."""
    return _operation(
        lambda builder, a: _call(builder, "vector.reduce.fmin", a.type.element, a),
        lanes,
        result=lanes.dtype,
    )


@intrinsic
def sum_of(typing: Any, lanes: Any) -> Any:
    """Return the sum of `lanes`, added half to half, so in the same order on every processor."""

    def emit(builder: Any, total: Any) -> Any:
        while (half := total.type.count // 2) > 0:
            picks = ir.VectorType(ir.IntType(32), half)
            low, high = (picks(list(range(first, first + half))) for first in (0, half))
            total = builder.fadd(*(builder.shuffle_vector(total, total, p) for p in (low, high)))
        return builder.extract_element(total, ir.IntType(32)(0))

    return _operation(emit, lanes, result=lanes.dtype)


@intrinsic
def first_equal(typing: Any, lanes: Any, number: Any) -> Any:
    """Return the first lane that holds `number`, or LANES if none does."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("==", a, b), ir.IntType(LANES))
        return builder.zext(builder.cttz(bits, ir.IntType(1)(0)), ir.IntType(64))

    return _operation(emit, lanes, number, result=types.int64)
