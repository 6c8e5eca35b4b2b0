"""Numba's types for lanes, pointers and structs."""

import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_global
from numba.extending import infer_getattr, models, register_model

from downslope.engine.native import words
from downslope.engine.native.memory import Struct


class LanesType(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


class PointerType(types.CPointer):
    """A C pointer that also takes `+`."""

    def __init__(self, dtype: types.Type) -> None:
        super().__init__(dtype)
        self.name = f"Pointer({dtype})"


class StructType(types.Type):
    """The address of a struct. Adding 1 gives the next one, as in C."""

    def __init__(self, struct: type[Struct], real: np.dtype, data: np.dtype) -> None:
        self.fields = {name: numba_type(kind, real, data) for name, kind in struct.fields.items()}
        super().__init__(f"{struct.__module__}.{struct.__name__}({real}, {data})")


def numba_type(annotation: Any, real: np.dtype, data: np.dtype) -> types.Type:
    if issubclass(annotation, Struct):
        return StructType(annotation, real, data)
    if issubclass(annotation, words.Pointer):
        fixed = {words.Doubles: "f8", words.Ints: "i4", words.Longs: "i8"}
        dtype: Any = {words.Reals: real, words.Data: data, **fixed}[annotation]
        return PointerType(numba.from_dtype(np.dtype(dtype)))
    return types.float64 if annotation is float else types.int64


def define(word: Any, *patterns: tuple[Any, ...]) -> Any:
    """Give a word a meaning: a function from argument types to a result type and an emitter.

    The emitter takes Numba's context, the IR builder and the argument values.
    """

    def register(meaning: Any) -> Any:
        def fits(arguments: tuple[Any, ...], pattern: tuple[Any, ...]) -> bool:
            return len(arguments) == len(pattern) and all(map(isinstance, arguments, pattern))

        class Typing(AbstractTemplate):
            key = staticmethod(word)

            def generic(self, arguments: Any, _: Any) -> Any:
                arguments = tuple(map(types.unliteral, arguments))
                if not patterns or any(fits(arguments, pattern) for pattern in patterns):
                    return meaning(*arguments)[0](*arguments)
                return None

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = meaning(*signature.args)[1](context, builder, *values)
            return context.get_dummy_value() if signature.return_type == types.none else result

        infer_global(word, types.Function(Typing))
        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(word, *pattern)(lower)
        return meaning

    return register


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, struct: StructType) -> None:
        super().__init__(manager, struct, ir.IntType(64).as_pointer())


register_model(PointerType)(models.PointerModel)


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:  # type: ignore[override]
        return struct.fields.get(name)


def _field(context: Any, builder: Any, struct: StructType, value: Any, name: str) -> Any:
    slot = builder.gep(value, [ir.IntType(64)(list(struct.fields).index(name))])
    return builder.bitcast(slot, context.get_value_type(struct.fields[name]).as_pointer())


@lower_getattr_generic(StructType)
def _read(context: Any, builder: Any, struct: StructType, value: Any, name: str) -> Any:
    return builder.load(_field(context, builder, struct, value, name))


@lower_setattr_generic(StructType)
def _write(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    struct, given = signature.args
    value = context.cast(builder, values[1], given, struct.fields[name])
    builder.store(value, _field(context, builder, struct, values[0], name))


def _advance(pointer: types.Type, offset: types.Type) -> Any:
    def emit(context: Any, builder: Any, at: Any, by: Any) -> Any:
        by = context.cast(builder, by, offset, types.int64)
        if isinstance(pointer, StructType):
            by = builder.mul(by, by.type(len(pointer.fields)))
        return builder.gep(at, [by])

    return pointer, emit


for _add in (operator.add, operator.iadd):
    define(_add, (PointerType, types.Integer), (StructType, types.Integer))(_advance)
