"""A network on columns or targets that are far from unit scale.

Its usual starting weights saturate it, and no one rate suits all of them. Both are cured by the
linear map from the weights of the same network on standardised data to its own.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from downslope.engine.native.memory import Array
from downslope.objectives.supervised.matrices import is_sparse
from downslope.objectives.supervised.network import Network

if TYPE_CHECKING:
    from downslope.objectives.supervised.objective import Supervised

FAR = 10.0  # times larger or smaller than 1
_SAMPLE_VALUES = 2**21


@dataclass(frozen=True)
class Scales:
    network: Network
    means: Array  # of the columns
    spreads: Array
    guess: Array  # the best constant scores
    unit: float  # of the scores
    height: float  # of that guess's loss above a perfect one

    @classmethod
    def of(cls, objective: "Supervised") -> Self | None:
        """The scales of a network's data, or None if all are near enough to 1."""
        network, loss = objective.network, objective.loss
        step = max(objective.n_rows // max(_SAMPLE_VALUES // network.sizes[0], 1000), 1)
        rows = (
            np.arange(0, objective.n_rows, step) if objective.ids is None else objective.ids[::step]
        )
        targets, outputs = objective.targets[rows].astype(float), network.sizes[-1]
        guess = loss.best_constant(targets, None, outputs) * network.intercept
        if loss.task == "classification":
            guess = np.zeros(outputs)
        unit = float(np.sqrt(np.mean((targets - guess) ** 2))) if loss.degree else 1.0
        guessing = loss(np.broadcast_to(guess, (len(rows), outputs)), targets)
        height = guessing - (loss.lowest(targets, None, outputs) or 0.0)
        means, spreads = _of_columns(objective.X[rows].astype(float), network.intercept)
        sizes = np.append(spreads, unit or 1.0)
        is_far = np.abs(np.append(means, guess)).max() > FAR or np.abs(
            np.log(sizes)
        ).max() > np.log(FAR)
        return (
            cls(network, means, spreads, guess, unit or 1.0, abs(height) or 1.0) if is_far else None
        )

    def start(self, usual: Array) -> Array:
        """The weights that do here what the usual ones do on standardised data."""
        params = self._to_own(usual)
        self.network.layers(params)[-1][1][:] += self.guess
        with np.errstate(over="ignore"):
            return params.astype(usual.dtype)

    def preconditioner(self) -> Any:
        from scipy.sparse.linalg import LinearOperator

        shape = self.network.size, self.network.size
        own = LinearOperator(shape, self._to_own, self._to_standard, dtype=np.float64)
        return own * self.height**-0.5

    def _to_own(self, standard: Array) -> Array:
        params = standard.astype(np.float64)
        weights, biases = self.network.layers(params)[0]
        weights /= self.spreads[:, None]
        biases -= self.means @ weights
        params[self.network.offsets[-2] :] *= self.unit
        return params

    def _to_standard(self, own: Array) -> Array:
        """The same for a gradient, which goes the other way."""
        gradient = own.astype(np.float64)
        weights, biases = self.network.layers(gradient)[0]
        weights -= np.outer(self.means, biases)
        weights /= self.spreads[:, None]
        gradient[self.network.offsets[-2] :] *= self.unit
        return gradient


def _of_columns(X: Any, centre: bool) -> tuple[Array, Array]:
    """Means and spreads. One that seldom varies is measured by how far it goes when it does."""
    if is_sparse(X):
        reach = abs(X).max(axis=0).toarray().ravel()
        return np.zeros(X.shape[1]), np.where(reach > 0, reach, 1.0)
    means = X.mean(axis=0) * centre
    gaps = np.abs(X - means)
    spreads = np.maximum(np.sqrt(np.mean(gaps**2, axis=0)), gaps.max(axis=0) / 4)
    return means, np.where(spreads > 1e-12 * np.abs(means), spreads, np.maximum(np.abs(means), 1))
