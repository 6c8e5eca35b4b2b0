"""What a fitted estimator can be asked about its fit."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from downslope.engine.native.memory import Array
from downslope.training.fitting.fit import Fit
from downslope.training.fitting.model import Model
from downslope.training.increments.learner import Learner

if TYPE_CHECKING:
    from downslope.training.run import Run

_OF_A_FIT: list[str] = []


def _result(name: str, doc: str) -> Any:
    """One of the last fit's results, which are worked out when first asked for."""
    _OF_A_FIT.append(name)
    return property(lambda self: self._result(name), doc=doc)


class Results(BaseEstimator):
    """The fitted attributes of both estimators."""

    model_: Model
    _learner: Learner
    _fit: Fit | None  # None after `partial_fit` until it is needed, and in a copy
    _kept: dict[str, Any]

    diagnosis_ = _result("diagnosis", "The verdict on the run, its evidence, and a tried fix.")
    loss_curve_ = _result("losses", "The loss at each step, in the target's units.")
    validation_curve_ = _result("validation_losses", "The validation loss after each epoch.")
    loss_ = _result("train_loss", "The loss over all training rows, with the penalty.")
    notes_ = _result("notes", "What was done to the columns, and what happened on the way.")
    chosen_ = _result("chosen", "Each setting that was left out: its value, and the reason.")
    l2_ = _result("l2", "The penalty, given or chosen.")
    lr_ = _result("lr", "The rate, given or chosen.")
    n_iter_ = _result("passes", "How many passes were made over the rows.")

    @property
    def run_(self) -> "Run":
        """The run, on standardised columns and target. It holds the rows, so no copy has it."""
        if (fit := self._last_fit()) is None:
            raise AttributeError("run_ holds the training rows, so it was left out of this copy.")
        return fit.run

    @property
    def coef_names_(self) -> Array:
        """What each coefficient stands for: a column, or a category or date part of one."""
        return np.array(self._spread_out()[0], object)

    def _spread_out(self) -> tuple[list[str], Array, Array]:
        """Names, weights (outputs x names) and biases, in the order of X's columns.

        A column that was left out has the weight 0.
        """
        if not (model := self._model).is_linear:
            raise AttributeError("A network has no coefficients. Only a linear model has.")
        encoder, (weights, biases) = model.encoder, model.linear()
        unused = np.setdiff1d(np.arange(encoder.width), encoder.sources)
        order = np.argsort(np.append(encoder.sources, unused), kind="stable")
        names = [*encoder.feature_names, *(encoder.schema.names[at] for at in unused)]
        weights = np.vstack([weights, np.zeros((len(unused), len(biases)))])
        return [names[at] for at in order], np.ascontiguousarray(weights[order].T), biases

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _last_fit(self) -> Fit | None:
        if self._model and self._fit is None and self._learner.last:
            self._fit = self._learner.fit()
        return self._fit

    def _result(self, name: str) -> Any:
        if self._model and name not in self._kept:
            self._kept[name] = getattr(self._last_fit(), name)
        return self._kept[name]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or copy keeps the results and leaves the training rows behind."""
        if "model_" not in vars(self):
            return super().__getstate__()
        kept = {name: self._result(name) for name in _OF_A_FIT}
        return super().__getstate__() | {"_fit": None, "_kept": kept}
