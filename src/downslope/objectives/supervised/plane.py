"""The loss of a `Supervised` model over a plane of parameters.

The first layer is linear in its weights, so three products serve every cell of the plane.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from downslope.engine import cores, progress
from downslope.engine.native.memory import Array, aligned
from downslope.objectives.supervised.kernels.first_layers import blended_layer
from downslope.objectives.supervised.kernels.job import LOSS
from downslope.objectives.supervised.network import Network
from downslope.objectives.supervised.passes import Passes
from downslope.objectives.supervised.workspace import Workspace

if TYPE_CHECKING:
    from downslope.objectives.supervised.objective import Supervised

_CHUNK_BYTES = 2**19  # of first-layer sums: they stay in the cache for a whole line of cells


def plane(
    objective: "Supervised", center: Array, across: Array, up: Array, xs: Array, ys: Array
) -> Array:
    network, real = objective.network, objective.start.dtype
    axes = [objective.checked(axis) for axis in (center, across, up)]
    first_layer = Network(network.sizes[:2], intercept=network.intercept)
    predictors = [first_layer.predictor(axis[: first_layer.size]) for axis in axes]
    # The rest is a network with one input, whose first layer is blended from those products.
    rest = Network((1, *network.sizes[1:]), network.activation, network.intercept)
    tails = [axis[first_layer.size :] for axis in axes]
    passes = Passes(
        lambda: Workspace(
            rest, real, real, False, objective.loss, objective.targets.shape[1], blended_layer
        )
    )

    def add_line(j: int, sums: list[Array], job: dict[str, Any]) -> None:
        params, rows = aligned(rest.size, real), len(sums[0])
        with np.errstate(all="ignore"):
            job = job | {"values": np.hstack([sums[0] + real.type(ys[j]) * sums[2], sums[1]])}
            for i, tail in enumerate(_along(tails, xs, ys[j])):
                params[0], params[rest.offsets[1] :] = xs[i], tail
                values[j, i] += (
                    rows / objective.n_rows * passes.run(params, rows, 1e-9, LOSS, job)[0]
                )

    values, done = _penalties(objective, axes, xs, ys), 0
    size = max(_CHUNK_BYTES // (2 * network.sizes[1] * real.itemsize), 256)
    for X, targets, weights in objective.chunks(size):
        sums = [predict(X) for predict in predictors]
        job = {"n_rows": len(targets), "targets": targets, "has_weights": weights is not None}
        job["weights"] = 0 if weights is None else weights
        is_long = len(xs) * sums[0].size > 10**5
        cores.spread(lambda j, sums=sums, job=job: add_line(j, sums, job), range(len(ys)), is_long)  # type: ignore[misc]
        done += len(targets)
        progress.report("landscape", done, objective.n_rows)
    return values


def _along(tails: list[Array], xs: Array, y: float) -> Any:
    base = tails[0] + float(y) * tails[2]
    return (base + float(x) * tails[1] for x in xs)


def _penalties(objective: "Supervised", axes: list[Array], xs: Array, ys: Array) -> Array:
    """The penalty is a quadratic in the plane's coordinates."""
    if not objective.l2:
        return np.zeros((len(ys), len(xs)))
    weights = np.array(axes, np.float64)[:, objective.filters() >= 0]
    places = np.stack(np.broadcast_arrays(1.0, np.asarray(xs), np.asarray(ys)[:, None]), axis=-1)
    with np.errstate(all="ignore"):
        return objective.l2 / 2 * np.einsum("jia,ab,jib->ji", places, weights @ weights.T, places)
