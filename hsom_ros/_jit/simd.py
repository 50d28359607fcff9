"""SIMD vectors of 16 floats for kernels, with one lane for each node or channel.

numba's own vectoriser gives up on short loops, and most maps are small. These operations become
the widest instructions that the processor has, and their results do not depend on that width.
A plain number used with a vector is broadcast to every lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from hsom_ros._jit import hooks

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
        element = ir.FloatType() if kind.dtype == types.float32 else ir.DoubleType()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


def _index_type(index: Any) -> Any:
    """Return the type that numba must cast an index to."""
    is_tuple = isinstance(index, types.BaseTuple)
    return types.UniTuple(types.intp, len(index)) if is_tuple else types.intp


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """Point at `array[index]` and the lanes after it, for arguments (array, index, ...)."""
    array = cgutils.create_struct_proxy(kinds[0])(context, builder, value=values[0])
    axes = range(kinds[0].ndim)
    shape = [builder.extract_value(array.shape, axis) for axis in axes]
    is_tuple = isinstance(kinds[1], types.BaseTuple)
    index = [builder.extract_value(values[1], axis) for axis in axes] if is_tuple else [values[1]]
    if config.BOUNDSCHECK and hooks.LANE_BOUNDS:
        last = builder.add(index[-1], index[-1].type(LANES - 1))
        for at, length in zip([*index, last], [*shape, shape[-1]], strict=True):
            cgutils.do_boundscheck(context, builder, at, length)
    offset = index[0]
    for at, length in zip(index[1:], shape[1:], strict=True):
        offset = builder.add(builder.mul(offset, length), at)
    vector = context.get_value_type(_Lanes(kinds[0].dtype))
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read the lanes that start at `array[index]`. The array must be C-contiguous."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, values), align=4)

    return (_Lanes(array.dtype)(array, _index_type(index)), build) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write the lanes that start at `array[index]`. The array must be C-contiguous."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _broadcast(builder, values[2])
        builder.store(lanes, _address(context, builder, signature.args, values), align=4)

    operand = _operand_type(value, _Lanes(array.dtype))
    return (types.none(array, _index_type(index), operand), build) if array.layout == "C" else None


def _operand_type(kind: Any, lanes: _Lanes) -> Any:
    """Return the type that numba must cast an operand to."""
    return lanes if isinstance(kind, _Lanes) else lanes.dtype


def _broadcast(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    vector = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(ir.IntType(32), LANES)(None))


def _operation(emit: Callable[..., Any], *kinds: Any, result: Any = None) -> Any:
    """Type an operation whose operands are lanes or numbers, at least one of them lanes."""
    lanes = next(kind for kind in kinds if isinstance(kind, _Lanes))

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_broadcast(builder, value) for value in values))

    return (result or lanes)(*(_operand_type(kind, lanes) for kind in kinds)), build


def _call(builder: Any, name: str, returns: Any, *vectors: Any) -> Any:
    """Call one of LLVM's intrinsics on vectors."""
    name = f"llvm.{name}.v{LANES}{vectors[0].type.element.intrinsic_name}"
    kind = ir.FunctionType(returns, [vector.type for vector in vectors])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), vectors)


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
