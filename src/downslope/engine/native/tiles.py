"""The instructions behind the words for small matrices that are held in registers."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from downslope.engine.native import words
from downslope.engine.native.lowering import INT64, register_of, shuffle, splat, store_lanes
from downslope.engine.native.numba_types import LanesType, define


def _row_starts(builder: Any, start: Any, stride: Any, count: int) -> list[Any]:
    return [builder.gep(start, [builder.mul(stride, INT64(i))]) for i in range(count)]


def _load_rows(builder: Any, kind: Any, start: Any, stride: Any, count: int) -> list[Any]:
    starts = _row_starts(builder, start, stride, count)
    return [builder.load(builder.bitcast(at, kind.as_pointer()), align=1) for at in starts]


@define(words.load_tile)
def _load_tile(like: Any, *_: Any) -> Any:
    def emit(context: Any, builder: Any, tile: Any, start: Any, stride: Any) -> Any:
        rows = _load_rows(builder, tile.type.element, start, stride, like.count)
        return cgutils.pack_array(builder, rows)

    return like, emit


@define(words.store_tile)
def _store_tile(*_: Any) -> Any:
    def emit(context: Any, builder: Any, start: Any, stride: Any, tile: Any, count: Any) -> None:
        rows = cgutils.unpack_tuple(builder, tile)
        for at, row in zip(_row_starts(builder, start, stride, len(rows)), rows, strict=True):
            store_lanes(builder, at, row, count)

    return types.none, emit


@define(words.add_outer)
def _add_outer(like: Any, _: Any, __: Any, lanes: LanesType) -> Any:
    def emit(context: Any, builder: Any, tile: Any, start: Any, stride: Any, row: Any) -> Any:
        sums = cgutils.unpack_tuple(builder, tile)
        for i, at in enumerate(_row_starts(builder, start, stride, like.count)):
            factor = splat(builder, builder.load(at), lanes.count)
            product = builder.fmul(factor, row, flags=["contract"])
            sums[i] = builder.fadd(sums[i], product, flags=["contract"])
        return cgutils.pack_array(builder, sums)

    return like, emit


@define(words.transpose)
def _transpose(pointer: Any, *_: Any) -> Any:
    lanes = register_of(pointer)
    size = lanes.count

    def emit(context: Any, builder: Any, source: Any, step: Any, *written: Any) -> None:
        target, stride, n_rows, n_columns = written
        rows = _load_rows(builder, context.get_value_type(lanes), source, step, size)
        zips = np.arange(2 * size).reshape(2, size).T.reshape(2, size)
        for _ in range(size.bit_length() - 1):  # each perfect shuffle turns one bit of the index
            pairs = zip(rows[: size // 2], rows[size // 2 :], strict=True)
            rows = [shuffle(builder, a, b, order) for a, b in pairs for order in zips]
        for i, at in enumerate(_row_starts(builder, target, stride, size)):
            with builder.if_then(builder.icmp_signed(">", n_rows, INT64(i))):
                store_lanes(builder, at, rows[i], n_columns)

    return types.none, emit
