"""The instructions behind each word of the kernels' vocabulary."""

import operator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from downslope.engine.native import machine, words
from downslope.engine.native.numba_types import LanesType, define

INT32, INT64 = ir.IntType(32), ir.IntType(64)
_MIXED = (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)


def constant(kind: ir.VectorType, values: Any) -> ir.Constant:
    return ir.Constant(kind, np.broadcast_to(values, kind.count).tolist())


def intrinsic(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments, **options)


def _suffix(kind: ir.VectorType) -> str:
    return f"v{kind.count}{kind.element.intrinsic_name}"


def shuffle(builder: Any, left: Any, right: Any, order: Any) -> Any:
    return builder.shuffle_vector(left, right, constant(ir.VectorType(INT32, len(order)), order))


def splat(builder: Any, number: Any, count: int) -> Any:
    one = builder.insert_element(ir.VectorType(number.type, 1)(ir.Undefined), number, INT32(0))
    return shuffle(builder, one, one, [0] * count)


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, lanes: LanesType) -> Any:
    """A plain number takes the lanes' precision, so a float64 setting never widens a loop."""
    if isinstance(given, LanesType):
        return value
    return splat(builder, context.cast(builder, value, given, lanes.dtype), lanes.count)


def _pairwise(instruction: Any, left: Any, right: Any, compares: bool = False) -> Any:
    lanes = left if isinstance(left, LanesType) else right

    def emit(context: Any, builder: Any, a: Any, b: Any) -> Any:
        spread = partial(_as_lanes, context, builder, lanes=lanes)
        return instruction(builder, spread(a, left), spread(b, right))

    return LanesType(types.boolean, lanes.count) if compares else lanes, emit


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)


# "contract" allows fused multiply-adds and nothing else: NaN and infinity keep their meaning.
for _word, _instruction in {
    operator.add: lambda builder, a, b: builder.fadd(a, b, flags=["contract"]),
    operator.sub: lambda builder, a, b: builder.fsub(a, b, flags=["contract"]),
    operator.mul: lambda builder, a, b: builder.fmul(a, b, flags=["contract"]),
    operator.truediv: lambda builder, a, b: builder.fdiv(a, b),
    words.maximum: _maximum,
    words.minimum: lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a),
}.items():
    for _form in {_word, getattr(operator, f"i{_word.__name__}", _word)}:  # a + b, and a += b
        define(_form, *_MIXED)(partial(_pairwise, _instruction))

for _word, _symbol in {operator.lt: "<", operator.gt: ">", operator.eq: "=="}.items():
    _compare = lambda builder, a, b, symbol=_symbol: builder.fcmp_ordered(symbol, a, b)  # noqa: E731
    define(_word, *_MIXED)(partial(_pairwise, _compare, compares=True))


def _single(name: str, lanes: LanesType) -> Any:
    return lanes, lambda _, builder, x: intrinsic(builder, f"{name}.{_suffix(x.type)}", x.type, x)


define(abs, (LanesType,))(partial(_single, "fabs"))
define(words.sqrt, (LanesType,))(partial(_single, "sqrt"))
define(operator.neg, (LanesType,))(lambda lanes: (lanes, lambda _, builder, x: builder.fneg(x)))


@define(words.where)
def _where(_: LanesType, if_true: Any, if_false: Any) -> Any:
    lanes = if_true if isinstance(if_true, LanesType) else if_false

    def emit(context: Any, builder: Any, condition: Any, a: Any, b: Any) -> Any:
        spread = partial(_as_lanes, context, builder, lanes=lanes)
        return builder.select(condition, spread(a, if_true), spread(b, if_false))

    return lanes, emit


def _filled(lanes: LanesType, values: Any) -> Any:
    return lanes, lambda context, *_: constant(context.get_value_type(lanes), values)


def register_of(pointer: Any) -> LanesType:
    return LanesType(pointer.dtype, 8 * machine.REGISTER_BYTES // pointer.dtype.bitwidth)


define(words.zeros)(lambda pointer: _filled(register_of(pointer), 0.0))
define(words.doubled)(lambda like: _filled(LanesType(like.dtype, 2 * like.count), 0.0))
define(words.lane_numbers)(lambda like: _filled(like, np.arange(float(like.count))))
define(words.smallest_normal)(lambda like: _filled(like, float(np.finfo(like.dtype.name).tiny)))
define(words.width)(lambda like: (types.int64, lambda *_: INT64(like.count)))


@define(words.uniform)
def _uniform(like: LanesType, _: Any) -> Any:
    def emit(context: Any, builder: Any, zero: Any, key: Any) -> Any:
        fill = partial(constant, ir.VectorType(INT32, like.count))
        keys = splat(builder, builder.trunc(key, INT32), like.count)
        bits = builder.add(keys, fill(range(like.count)))
        for shift, multiplier in (16, 0x85EBCA6B), (13, 0xC2B2AE35):  # MurmurHash3's finaliser
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, fill(shift))), fill(multiplier))
        top = builder.sitofp(builder.lshr(bits, fill(8)), zero.type)
        return builder.fmul(top, constant(zero.type, 2.0**-24))

    return like, emit


def _masked(builder: Any, count: Any, lanes: int, whole: Any, part: Any) -> None:
    """Emit `part` under a mask of the first lanes; where masks are slow, only if it must be."""
    if count is None:
        return whole()
    is_whole = builder.icmp_signed(">=", count, INT64(lanes))
    limit = splat(
        builder, builder.trunc(builder.select(is_whole, INT64(lanes), count), INT32), lanes
    )
    mask = builder.icmp_signed("<", constant(limit.type, range(lanes)), limit)
    with builder.if_else(is_whole, likely=True) as (then, otherwise):
        with then:
            whole()
        with otherwise:
            part(mask)
    return None


@define(words.load)
def _load(like: LanesType, pointer: Any, *_: Any) -> Any:
    def emit(context: Any, builder: Any, zero: Any, at: Any, count: Any = None) -> Any:
        kind = ir.VectorType(context.get_value_type(pointer.dtype), like.count)
        at, slot = builder.bitcast(at, kind.as_pointer()), cgutils.alloca_once(builder, kind)

        def part(mask: Any) -> None:
            name = f"masked.load.{_suffix(kind)}.p0"
            builder.store(intrinsic(builder, name, kind, at, INT32(1), mask, kind(None)), slot)

        _masked(
            builder, count, like.count, lambda: builder.store(builder.load(at, align=1), slot), part
        )
        widens = pointer.dtype.bitwidth < like.dtype.bitwidth
        return (builder.fpext if widens else builder.fptrunc)(builder.load(slot), zero.type)

    return like, emit


def store_lanes(builder: Any, at: Any, value: Any, count: Any = None) -> None:
    at = builder.bitcast(at, value.type.as_pointer())
    name = f"masked.store.{_suffix(value.type)}.p0"
    part = partial(intrinsic, builder, name, ir.VoidType(), value, at, INT32(1))
    _masked(builder, count, value.type.count, lambda: builder.store(value, at, align=1), part)


define(words.store)(lambda *_: (types.none, lambda _, *arguments: store_lanes(*arguments)))


def _fold(combine: Any, lanes: LanesType) -> Any:
    def emit(context: Any, builder: Any, value: Any) -> Any:
        while combine and value.type.count > 1:
            halves = np.arange(value.type.count).reshape(2, -1)
            value = combine(builder, *(shuffle(builder, value, value, half) for half in halves))
        return builder.extract_element(value, INT32(0))

    return lanes.dtype, emit


define(words.total)(partial(_fold, ir.IRBuilder.fadd))
define(words.first)(partial(_fold, None))


@define(words.prefetch)
def _prefetch(_: Any) -> Any:
    def emit(context: Any, builder: Any, at: Any) -> None:
        at = builder.bitcast(at, cgutils.voidptr_t)
        intrinsic(builder, "prefetch.p0", ir.VoidType(), at, INT32(0), INT32(3), INT32(1))

    return types.none, emit


@define(words.call)
def _call(_: Any, *given: Any) -> Any:
    def emit(context: Any, builder: Any, address: Any, *values: Any) -> Any:
        wanted = [types.int64 if kind == types.boolean else kind for kind in given]
        arguments = list(map(partial(context.cast, builder), values, given, wanted))
        kind = ir.FunctionType(ir.DoubleType(), [argument.type for argument in arguments])
        return builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)

    return types.float64, emit


def _atomic(operation: str, *_: Any) -> Any:
    return types.int64, lambda _, builder, at, by: builder.atomic_rmw(operation, at, by, "acq_rel")


define(words.atomic_add)(partial(_atomic, "add"))
define(words.atomic_max)(partial(_atomic, "max"))
define(words.atomic_read)(
    lambda _: (types.int64, lambda _, builder, at: builder.load_atomic(at, "acquire", 8))
)
