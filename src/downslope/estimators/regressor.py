"""The estimator for quantities."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from downslope.engine.native.memory import Array
from downslope.estimators.base import Estimator


class Regressor(RegressorMixin, Estimator):
    """A linear model, or with `hidden` a network, that predicts numbers and needs no tuning.

    X is an array, a sparse matrix, or a pandas or Polars frame. Unlike scikit-learn's estimators,
    this one fills gaps, encodes text and dates, and standardises columns and target by itself.

    - `hidden`, `activation`, `intercept`, `loss`: the model, as for `Supervised`.
    - `optimizer`, `lr`, `schedule`, `batch_size`, `epochs` or `steps`, `clip`: as for `descend`.
    - `l2`, `dropout`: chosen if None. `l2` acts on the weights of standardised columns.
    - `scale`: False leaves columns and target as they are.
    - `validation`: a share of the rows to hold out. `early_stopping` and `patience` stop by it.
    - `warm_start`: `fit` goes on from the weights and the encoding that the last fit ended on.
    - `seed`, or scikit-learn's `random_state`: the starting weights and the order of the rows.

    What is given is obeyed exactly, and `chosen_` says what was picked for the rest.

    >>> model = Regressor().fit([[1000], [1500], [2900]], [70, 95, 165])
    >>> model.coef_.round(6), round(model.intercept_, 6)
    (array([0.05]), 20.0)
    """

    def partial_fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Make one pass over these rows, going on from the last call or fit."""
        return self._partial_fit(X, y, sample_weight, None)

    def predict(self, X: Any) -> Array:
        return self._model.predict(X)

    @property
    def coef_(self) -> Array:
        """A linear model's weights in the columns' own units; a row for each of several targets."""
        weights = self._spread_out()[1]
        return weights[0] if len(weights) == 1 else weights

    @property
    def intercept_(self) -> float | Array:
        biases = self._spread_out()[2]
        return float(biases[0]) if len(biases) == 1 else biases

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
