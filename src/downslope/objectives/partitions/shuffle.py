"""Shuffling more rows than fit in memory.

Rows are dealt to piles as cards are, each round from a random pile on, so that every pile holds an
even sample of the whole table. Then each pile is shuffled alone. After that any stretch of rows is
a fair sample, however the table was sorted.
"""

from collections.abc import Sequence

import numpy as np

from downslope.engine.native.memory import Array
from downslope.objectives.partitions.spool import Spool

PILE_BYTES = 2**22


class Shuffler:
    """Fills a span of some spools with the rows that are added, in an order set by the seed alone.

    `room` is the bytes that may wait in memory: more makes for longer writes, and the same order.

    >>> spool = Spool((6,), int)
    >>> shuffler = Shuffler([spool], range(6), seed=0, room=0)
    >>> shuffler.add([np.arange(4)]), shuffler.add([np.arange(4, 6)]), shuffler.finish()
    (None, None, None)
    >>> spool[0:6].tolist() != sorted(spool[0:6].tolist()) == [0, 1, 2, 3, 4, 5]
    True
    """

    def __init__(self, spools: Sequence[Spool], span: range, seed: int, room: int) -> None:
        self.spools, self._seed, self._rng = spools, seed, np.random.default_rng([seed, 0, 1])
        rows, row_bytes = len(span), sum(spool.row_bytes for spool in spools)
        self._piles = piles = min(-(-rows * row_bytes // PILE_BYTES), rows)
        self._starts = np.cumsum([span.start, *(len(span[pile::piles]) for pile in range(piles))])
        hand = max(min(room // row_bytes, rows) // piles, 1) * piles
        self._hand = [np.empty((hand, *spool.shape[1:]), spool.dtype) for spool in spools]
        self._in_hand = self._rounds = 0

    def add(self, arrays: Sequence[Array]) -> None:
        """Take in the next rows: an array for each spool."""
        while count := min(len(arrays[0]), len(self._hand[0]) - self._in_hand):
            for hand, array in zip(self._hand, arrays, strict=True):
                hand[self._in_hand : self._in_hand + count] = array[:count]
            arrays, self._in_hand = [array[count:] for array in arrays], self._in_hand + count
            if self._in_hand == len(self._hand[0]):
                self._deal()

    def finish(self) -> None:
        """Call this once the spools' rows have all been added."""
        self._deal()
        self._hand = []
        for pile in range(self._piles):
            span = slice(self._starts[pile], self._starts[pile + 1])
            order = np.random.default_rng([self._seed, pile]).permutation(span.stop - span.start)
            for spool in self.spools:
                spool[span] = spool[span].take(order, axis=0)

    def _deal(self) -> None:
        piles = self._piles
        rounds, extra = divmod(self._in_hand, piles)
        firsts, turns = np.arange(rounds) * piles, (self._rng.random(rounds) * piles).astype(int)
        for pile in range(piles):
            rows = firsts + (turns + pile) % piles
            rows = np.append(rows, rounds * piles + pile) if pile < extra else rows
            for spool, hand in zip(self.spools, self._hand, strict=True):
                spool[self._starts[pile] + self._rounds :] = hand.take(rows, axis=0)
        self._in_hand, self._rounds = 0, self._rounds + rounds
