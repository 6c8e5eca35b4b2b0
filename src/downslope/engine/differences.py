"""Products with the Hessian from differences of gradients, where nothing better is to be had."""

from collections.abc import Callable

import numpy as np

from downslope.engine.native.memory import Array

VectorMap = Callable[[Array], Array]
AGREEMENT = 1e-6  # two step lengths that agree this well are both good


def hessian_by_differences(gradient: VectorMap, params: Array) -> VectorMap:
    """A function that multiplies a vector by the Hessian at `params`.

    The step's length is measured, not assumed: a function may work in float32 whatever it is given,
    as JAX does, and may bend within far less than its largest parameter.
    """

    def difference(vector: Array, reach: float) -> Array:
        step = reach / float(np.abs(vector).max() or 1.0)
        ahead, behind = (gradient(params + side * vector) for side in (step, -step))
        return (ahead.astype(np.float64) - behind) / (2 * step)

    probe = np.random.default_rng(0).uniform(0.5, 1, params.size)
    with np.errstate(all="ignore"):
        reach = _best_reach(lambda reach: difference(probe, reach), float(np.abs(params).max()))
    return lambda vector: difference(vector, reach)


def _best_reach(product: Callable[[float], Array], size: float) -> float:
    """A step at which one a third as long gives the same product: the usual one, if it will do.

    Else it goes from long steps to short, until rounding makes things worse. The parameters' size
    is the guess at the scale; near zero it says nothing, so the search then begins near 1.
    """

    def change(long: Array, reach: float) -> float:
        gap = np.abs(long - product(reach / 3)).max()
        return float(gap and gap / np.abs(long).max())

    usual = 1e-5 * (size or 1.0)
    first = product(usual)
    if first.all() and change(first, usual) <= AGREEMENT:  # a zero may be a step lost in rounding
        return usual
    best, least = usual, 0.1
    for reach in (max(size, 1.0) * 10.0 ** -np.arange(1, 16)).tolist():
        found = change(product(reach), reach)
        if found < least:
            best, least = reach, found
        if least <= AGREEMENT or found > least < 0.01:
            break
    return best
