"""The order of the rows: shuffled afresh each epoch, from the seed and the epoch alone."""

import numpy as np

from downslope.engine.native.memory import Struct
from downslope.engine.native.words import Ints, compiled
from downslope.engine.step import LOOK_AHEAD

_SHUFFLE_AHEAD = 1024  # rows are drawn in lots, just in time: a short trial pays for few of them


class Order(Struct):
    rows: Ints  # this epoch's order, with LOOK_AHEAD valid rows behind it
    ids: Ints  # the rows in their own order, if they are not 0, 1, 2, ...
    has_ids: int
    count: int
    shuffle: int
    key: int  # of the epoch that `rows` holds
    drawn: int  # how many of its rows are in place


@compiled
def mix(key: int, number: int) -> int:
    """63 random bits for a numbered draw from a keyed stream (SplitMix64)."""
    bits = np.uint64(key) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@compiled
def begin_epoch(order: Order, key: int) -> None:
    if order.key != key and (order.shuffle or order.key < 0):
        rows, ids, has_ids = order.rows, order.ids, order.has_ids
        for i in range(order.count):
            rows[i] = ids[i] if has_ids else i
        order.key, order.drawn = key, 0 if order.shuffle else order.count


@compiled
def draw_until(order: Order, end: int) -> None:
    """Carry a Fisher-Yates shuffle on, past the first `end` rows."""
    rows, count, key = order.rows, order.count, order.key
    if order.drawn < min(end + LOOK_AHEAD, count):
        stop = min(end + _SHUFFLE_AHEAD, count)
        for i in range(order.drawn, stop):
            j = i + int(mix(key, i) // 2048 * 2.0**-52 * (count - i))
            rows[i], rows[j] = rows[j], rows[i]
        order.drawn = stop
