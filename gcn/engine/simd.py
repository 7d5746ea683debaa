"""A vector type for numba.

LLVM's own vectoriser keeps a row's running sum in memory, and gives up on rows as short as 7 classes.
These intrinsics hold a strip of a row in registers. LLVM maps a vector of any width onto the host's.
"""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from .hashing import mix

_features = binding.get_host_cpu_features()
# Six rows of this many floats, and one more, fit the host's vector registers.
WIDEST = 64 if _features.get("avx512f") else 16

_I32, _F32 = ir.IntType(32), ir.FloatType()
Typed = tuple[Any, Callable[..., Any]]


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _constant(element: Any, values: Any) -> Any:
    return ir.Constant(ir.VectorType(element, len(values)), list(values))


def _spread(builder: Any, scalar: Any, width: int) -> Any:
    if isinstance(scalar.type, ir.IntType) and scalar.type.width > 32:
        scalar = builder.trunc(scalar, _I32)
    first = builder.insert_element(ir.VectorType(scalar.type, width)(ir.Undefined), scalar, _I32(0))
    return builder.shuffle_vector(first, first, _constant(_I32, [0] * width))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _suffix(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Where `args[0][args[1]]` lies."""
    kind, index_kinds = signature.args[:2]
    index = [
        context.cast(builder, position, position_kind, types.intp)
        for position, position_kind in zip(cgutils.unpack_tuple(builder, args[1]), index_kinds, strict=True)
    ]
    array = context.make_array(kind)(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, kind, array, index)


def _first_lanes(builder: Any, count: Any, width: int) -> Any:
    return builder.icmp_signed("<", _constant(_I32, range(width)), _spread(builder, count, width))


@intrinsic(prefer_literal=True)
def zeros(_: Any, width: Any) -> Typed:
    result = Vector(types.float32, width.literal_value)
    return result(width), lambda *_: _constant(_F32, [0.0] * result.width)


@intrinsic(prefer_literal=True)
def counting(_: Any, first: Any, width: Any) -> Typed:
    """The integers first, first + 1, …"""
    result = Vector(types.int32, width.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.add(_spread(builder, args[0], result.width), _constant(_I32, range(result.width)))

    return result(first, width), build


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, count: Any, width: Any) -> Typed:
    """Up to `count` adjacent entries from `array[index]` on, padded with zeros."""
    result = Vector(array.dtype, width.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(result)
        address = builder.bitcast(_address(context, builder, signature, args), kind.as_pointer())
        slot = cgutils.alloca_once(builder, kind)
        with builder.if_else(builder.icmp_signed(">=", args[2], args[2].type(kind.count))) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=4), slot)
            with part:
                lanes, name = _first_lanes(builder, args[2], kind.count), f"llvm.masked.load.{_suffix(kind)}"
                builder.store(_call(builder, f"{name}.p0", kind, address, _I32(4), lanes, kind(None)), slot)
        return builder.load(slot)

    return result(array, index, types.intp, width), build


@intrinsic
def store(_: Any, array: Any, index: Any, count: Any, vector: Any) -> Typed:
    """Write up to `count` lanes from `array[index]` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = args[3].type
        address = builder.bitcast(_address(context, builder, signature, args), kind.as_pointer())
        with builder.if_else(builder.icmp_signed(">=", args[2], args[2].type(kind.count))) as (whole, part):
            with whole:
                builder.store(args[3], address, align=4)
            with part:
                lanes, name = _first_lanes(builder, args[2], kind.count), f"llvm.masked.store.{_suffix(kind)}"
                _call(builder, f"{name}.p0", ir.VoidType(), args[3], address, _I32(4), lanes)

    return types.void(array, index, types.intp, vector), build


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(2), _I32(1))

    return types.void(array, index), build


@intrinsic
def add_scaled(_: Any, total: Any, scale: Any, vector: Any) -> Typed:
    """total + scale · vector"""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[0].type
        scales = _spread(builder, args[1], kind.count)
        return _call(builder, f"llvm.fmuladd.{_suffix(kind)}", kind, scales, args[2], args[0])

    return total(total, types.float32, vector), build


@intrinsic
def at_least(_: Any, vector: Any, floor: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floors = _spread(builder, args[1], vector.width)
        return builder.select(builder.fcmp_ordered("<", args[0], floors), floors, args[0])

    return vector(vector, types.float32), build


@intrinsic
def padded(_: Any, vector: Any, count: Any, filler: Any) -> Typed:
    """`vector` with `filler` beyond its first `count` lanes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _first_lanes(builder, args[1], vector.width)
        return builder.select(lanes, args[0], _spread(builder, args[2], vector.width))

    return vector(vector, types.intp, types.float32), build


@intrinsic
def largest(_: Any, vector: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        greatest = _call(builder, f"llvm.vector.reduce.fmax.{_suffix(args[0].type)}", _F32, args[0])
        greatest.fastmath.add("nnan")
        return greatest

    return types.float32(vector), build


@intrinsic
def dot(_: Any, a: Any, b: Any) -> Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.{_suffix(args[0].type)}"
        total = _call(builder, name, _F32, _F32(0), builder.fmul(*args))
        total.fastmath.add("reassoc")
        return total

    return types.float32(a, b), build


@intrinsic
def exp_below(_: Any, vector: Any, top: Any) -> Typed:
    """exp(vector − top) to a few parts in ten million, for entries up to `top`; at least 2⁻⁶⁰."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, integers = args[0].type, ir.VectorType(_I32, vector.width)

        def each(value: float, element: Any = _F32) -> Any:
            return _constant(element, [value] * vector.width)

        power = builder.fmul(
            builder.fsub(args[0], _spread(builder, args[1], vector.width)), each(math.log2(math.e))
        )
        power = builder.select(builder.fcmp_ordered("<", power, each(-60.0)), each(-60.0), power)
        whole = _call(builder, f"llvm.rint.{_suffix(kind)}", kind, power)
        fraction, series = builder.fsub(power, whole), each(0.0)
        for k in reversed(range(7)):  # Taylor's series of 2^fraction
            term = each(math.log(2) ** k / math.factorial(k))
            series = _call(builder, f"llvm.fmuladd.{_suffix(kind)}", kind, series, fraction, term)
        exponent = builder.shl(builder.add(builder.fptosi(whole, integers), each(127, _I32)), each(23, _I32))
        return builder.fmul(series, builder.bitcast(exponent, kind))

    return vector(vector, types.float32), build


class _Lanes:
    """Integer operators that emit vector instructions, so that `mix` serves here as it is."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    def _emit(self, instruction: str, other: Any) -> "_Lanes":
        operand = _constant(_I32, [other] * self.value.type.count) if isinstance(other, int) else other.value
        return _Lanes(self.builder, getattr(self.builder, instruction)(self.value, operand))

    def __and__(self, other: Any) -> "_Lanes":
        return self._emit("and_", other)

    def __xor__(self, other: Any) -> "_Lanes":
        return self._emit("xor", other)

    def __mul__(self, other: Any) -> "_Lanes":
        return self._emit("mul", other)

    def __rshift__(self, other: Any) -> "_Lanes":
        return self._emit("lshr", other)


@intrinsic
def survivors(_: Any, vector: Any, entries: Any, key: Any, threshold: Any) -> Typed:
    """`vector` with zeros where `hashing.Mask` drops an entry; `key` is seed ^ salt."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        keys = mix(_Lanes(builder, _spread(builder, args[2], vector.width)))
        bits = mix(_Lanes(builder, args[1]) ^ keys).value
        kept = builder.icmp_unsigned(">=", bits, _spread(builder, args[3], vector.width))
        return builder.select(kept, args[0], args[0].type(None))

    return vector(vector, entries, types.int64, types.int64), build
