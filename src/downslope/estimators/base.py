"""Fitting, as both estimators do it."""

import copy
import operator
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_random_state

from downslope.engine.losses import Loss
from downslope.engine.native.memory import Array
from downslope.engine.optimizers import Optimizer
from downslope.engine.schedules import Schedule
from downslope.errors import DivergedError, InputError
from downslope.estimators.results import Results
from downslope.tables import Table, as_table
from downslope.training.fitting.examples import Source
from downslope.training.fitting.fit import Fit, fit_problem
from downslope.training.fitting.options import Options
from downslope.training.fitting.problem import prepare
from downslope.training.increments.learner import Learner

_OPTIONS = (
    *("hidden", "activation", "loss", "intercept", "l2", "dropout", "scale"),
    *("optimizer", "lr", "schedule", "batch_size", "epochs", "steps", "clip"),
    *("early_stopping", "patience"),
)
_settings_of = operator.attrgetter(*_OPTIONS, "seed", "random_state")


class Estimator(Results):
    """What the two estimators share. Their parameters are described under `Regressor`."""

    def __init__(
        self,
        hidden: int | Sequence[int] = (),
        *,
        activation: str = "relu",
        loss: str | Loss | None = None,
        optimizer: str | Optimizer | None = None,
        lr: float | None = None,
        schedule: str | Schedule | None = None,
        batch_size: int | Literal["full"] | None = None,
        epochs: int | None = None,
        steps: int | None = None,
        l2: float | None = None,
        dropout: float | None = None,
        clip: float | None = None,
        intercept: bool = True,
        scale: bool = True,
        validation: float | None = None,
        early_stopping: bool = False,
        patience: int | None = None,
        warm_start: bool = False,
        seed: int = 0,
        random_state: Any = None,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        validation: Any = None,
        client: Any = None,
    ) -> Self:
        """Fit to X and y. `validation` is your own `(X, y)` or `(X, y, sample_weight)`.

        Given a Dask `client`, its workers share the rows.
        A fit that diverges raises `DivergedError`, and leaves the estimator as it was.
        """
        earlier = getattr(self, "model_", None) if self.warm_start else None
        classes = self._classes(y, getattr(self, "classes_", None) if earlier else None)
        source, options = self._source(X, y, sample_weight, classes), self._options(classes)
        if earlier:
            earlier.require_layers(options.hidden)
        problem = prepare(source, options, self._validation(validation, classes), like=earlier)
        fit = fit_problem(problem, earlier and earlier.params, client)
        if fit.model is None:
            raise DivergedError(f"Training diverged, so no model was fitted. {fit.diagnosis}")
        return self._adopt(Learner(fit.model), fit, None if earlier else source.table, classes)

    def _partial_fit(self, X: Any, y: Any, weights: Any, classes: Array | None) -> Self:
        source, earlier = self._source(X, y, weights, classes), getattr(self, "_learner", None)
        # Checking the parameters takes as long as a small chunk, so it is done when they change.
        settings = (*_settings_of(self), getattr(self, "class_weight", None))
        if earlier and earlier.last and all(map(_is_same, settings, self._chunk_settings)):
            options = earlier.last[0].problem.options
        else:
            options = self._options(classes)
        learner = (earlier or Learner()).learn(source, options)
        self._chunk_settings: tuple = tuple(map(_snapshot, settings))
        return self._adopt(learner, None, None if earlier else source.table, classes)

    def _adopt(self, learner: Learner, fit: Fit | None, table: Table | None, classes: Any) -> Self:
        """Take on a result. `table` is given if the columns are new."""
        assert learner.model is not None
        self._learner, self._fit, self.model_ = learner, fit, learner.model
        self._kept: dict[str, Any] = {}
        if table is not None:
            self.n_features_in_ = table.width
            self.__dict__.pop("feature_names_in_", None)
            if table.named:
                self.feature_names_in_ = np.array(table.names, object)
            if classes is not None:
                self.classes_ = classes
        return self

    def _options(self, classes: Array | None, **more: Any) -> Options:
        seed, share = self.seed, self.validation
        if self.random_state is not None:
            seed = check_random_state(self.random_state).randint(2**31 - 1)
        if share is None and not (self.early_stopping or self.patience):
            share = 0
        task = "regression" if classes is None else "classification"
        given = {name: getattr(self, name) for name in _OPTIONS}
        return Options(task=task, seed=seed, validation=share, **given, **more)

    def _classes(self, y: Any, known: Any) -> Array | None:
        return None

    def _source(self, X: Any, y: Any, weights: Any, classes: Any) -> Source:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return Source(as_table(X), as_table(y, vector=True), weights)

    def _validation(self, data: Any, classes: Any) -> Source | None:
        if data is None:
            return None
        if not isinstance(data, tuple | list) or len(data) not in (2, 3):
            raise InputError("validation must be (X, y) or (X, y, sample_weight).")
        return self._source(data[0], data[1], data[2] if len(data) == 3 else None, classes)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = True
        return tags


def _is_same(value: Any, snapshot: Any) -> bool:
    return value == snapshot if isinstance(value, list | dict) else value is snapshot


def _snapshot(value: Any) -> Any:
    return copy.copy(value) if isinstance(value, list | dict) else value
