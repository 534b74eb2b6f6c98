"""A Numba type for 16 float32 values that are computed together, one aircraft in each lane.

LLVM maps it to whatever vector instructions the processor has. Every operation is a plain IEEE
one, never fused or reordered, so a flight is the same on every processor and in every lane.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic, models, overload, register_model

from mifi.core.compiled import Function

WIDTH = 16
Lanes = Any
"""Has `+ - * / < >`, also with a number on either side. It exists only in compiled code."""

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)
_INDEX = ir.IntType(32)
_cgutils: Any = cgutils


class _Vector(types.Type):
    """Floats, or the flags that a comparison gives."""


_lanes, _flags = _Vector("lanes"), _Vector("flags")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _lanes else _FLAGS)  # type: ignore[no-untyped-call]


def padded(count: int) -> int:
    """Rounded up to whole vectors."""
    return -(-count // WIDTH) * WIDTH


def inlined(function: Function) -> Function:
    """Compile a function into each kernel that calls it, so that its lanes stay in registers."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", **options)(function))


def _spread(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """A number goes to every lane; a vector stays as it is."""
    if isinstance(kind, _Vector):
        return value
    single = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(None), single, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _lanewise(result: Any, kinds: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_spread(context, builder, *pair) for pair in pairs))

    return result(*kinds), generate


def _define(operation: Callable[..., Any], result: Any, emit: Callable[..., Any]) -> None:
    apply: Any = intrinsic(lambda _, left, right: _lanewise(result, (left, right), emit))

    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if _lanes in (left, right) else None

    overload(operation, strict=False, jit_options={"forceinline": True})(choose)


_define(operator.add, _lanes, ir.IRBuilder.fadd)
_define(operator.sub, _lanes, ir.IRBuilder.fsub)
_define(operator.mul, _lanes, ir.IRBuilder.fmul)
_define(operator.truediv, _lanes, ir.IRBuilder.fdiv)
_define(operator.lt, _flags, lambda builder, left, right: builder.fcmp_ordered("<", left, right))
_define(operator.gt, _flags, lambda builder, left, right: builder.fcmp_ordered(">", left, right))


def _llvm_function(name: str) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        full_name = f"llvm.{name}.v{WIDTH}f32"
        return builder.call(
            _cgutils.get_or_insert_function(builder.module, kind, full_name), [value]
        )

    return intrinsic(lambda _, value: _lanewise(_lanes, (value,), emit))


sqrt, absolute, floor = map(_llvm_function, ("sqrt", "fabs", "floor"))
where: Any = intrinsic(
    lambda _, flags, yes, no: _lanewise(_lanes, (flags, yes, no), ir.IRBuilder.select)
)


def _bits(_: Any, flags: Any) -> Any:
    """Flags as an integer, with lane 0 in the lowest bit."""

    def emit(builder: Any, value: Any) -> Any:
        return builder.zext(builder.bitcast(value, ir.IntType(WIDTH)), ir.IntType(64))

    return _lanewise(types.int64, (flags,), emit)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    table = context.make_array(kind)(context, builder, values[0])
    first = _cgutils.get_item_pointer(context, builder, kind, table, values[1:3])
    return builder.bitcast(first, _FLOATS.as_pointer())


def _load(_: Any, table: Any, row: Any, column: Any) -> Any:
    """`table[row, column : column + WIDTH]` of a C-ordered float32 array. Nothing is checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _lanes(table, types.intp, types.intp), generate


def _store(_: Any, table: Any, row: Any, column: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _spread(context, builder, value, values[3])
        builder.store(lanes, _address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return types.none(table, types.intp, types.intp, value), generate


trailing_zeros: Any = numbers.trailing_zeros
bits: Any = intrinsic(_bits)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
