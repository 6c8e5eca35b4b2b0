"""scikit-learn estimators, over the same path from table to model as `downslope fit`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_random_state, column_or_1d

from downslope.engine.losses import Loss
from downslope.engine.native.memory import Array
from downslope.engine.optimizers import Optimizer
from downslope.engine.schedules import Schedule
from downslope.errors import DivergedError, InputError
from downslope.objectives.formula_loss import read_loss
from downslope.tables import Table, as_table
from downslope.tables.words import listing, quote
from downslope.training.examples import Source
from downslope.training.fitting import Fit, fit_problem
from downslope.training.increments import Learner
from downslope.training.model import Model
from downslope.training.options import Options
from downslope.training.problem import prepare

if TYPE_CHECKING:
    from downslope.instruments.diagnosis import Diagnosis
    from downslope.training.run import Run

_OPTIONS = (
    "hidden activation loss optimizer lr schedule batch_size epochs steps l2 dropout clip "
    "intercept scale early_stopping patience"
).split()


class _Estimator(BaseEstimator):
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
        vars(self).update({name: value for name, value in locals().items() if name != "self"})

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, validation: Any = None
    ) -> Self:
        """Fit to X and y. `validation` is your own `(X, y)` or `(X, y, sample_weight)`.

        A fit that diverges raises `DivergedError`, and leaves the estimator as it was.
        """
        earlier = getattr(self, "model_", None) if self.warm_start else None
        classes = self._classes(y, getattr(self, "classes_", None) if earlier else None)
        source, options = self._source(X, y, sample_weight, classes), self._options(classes)
        if earlier and earlier.hidden != options.hidden:
            raise InputError("hidden has changed since the last fit. Turn warm_start off.")
        problem = prepare(source, options, self._validation(validation, classes), like=earlier)
        fit = fit_problem(problem, earlier and earlier.params)
        return self._adopt(fit, Learner(fit.model), source.table, classes, is_new=not earlier)

    def _partial_fit(self, X: Any, y: Any, weights: Any, classes: Array | None) -> Self:
        source, earlier = self._source(X, y, weights, classes), getattr(self, "_learner", None)
        learner, fit = (earlier or Learner()).learn(source, self._options(classes))
        return self._adopt(fit, learner, source.table, classes, is_new=not earlier)

    def _adopt(self, fit: Fit, learner: Learner, table: Table, classes: Any, is_new: bool) -> Self:
        if fit.model is None:
            raise DivergedError(f"Training diverged, so no model was fitted. {fit.diagnosis}")
        self._fit: Fit | None = fit
        self._learner, self.model_ = learner, fit.model
        self.chosen_, self.l2_, self.lr_ = dict(fit.chosen), fit.l2, fit.run.lr
        self.n_iter_ = int(np.ceil(fit.run.epochs))
        self._kept: dict[str, Any] = {}
        if is_new:
            self.n_features_in_ = table.width
            vars(self).pop("feature_names_in_", None)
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

    @property
    def _model(self) -> Model:
        if "model_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _result(self, name: str) -> Any:
        """One of the last fit's results, which are worked out when first asked for."""
        if self._model and name not in self._kept:
            self._kept[name] = getattr(self._fit, name)
        return self._kept[name]

    @property
    def diagnosis_(self) -> "Diagnosis":
        """The verdict on the training run, its evidence, and a fix that was tried."""
        return self._result("diagnosis")

    @property
    def loss_curve_(self) -> Array:
        """The loss at each step, in the target's units."""
        return self._result("losses")

    @property
    def validation_curve_(self) -> Array:
        """The loss on the validation rows after each epoch; empty if there were none."""
        return self._result("validation_losses")

    @property
    def loss_(self) -> float:
        """The loss over all training rows, with the penalty."""
        return self._result("train_loss")

    @property
    def notes_(self) -> list[str]:
        """What was done to the columns, and anything that happened on the way."""
        return self._result("notes")

    @property
    def run_(self) -> "Run":
        """The run, on standardised columns and target. It holds the rows, so no copy has it."""
        if self._model and self._fit is None:
            raise AttributeError("run_ holds the training rows, so it was left out of this copy.")
        return self._fit.run  # type: ignore[union-attr]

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

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or copy keeps the results and leaves the training rows behind."""
        if getattr(self, "_fit", None) is None:
            return super().__getstate__()
        for name in "diagnosis", "losses", "validation_losses", "train_loss", "notes":
            self._result(name)
        return super().__getstate__() | {"_fit": None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = True
        return tags


class Regressor(RegressorMixin, _Estimator):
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


class Classifier(ClassifierMixin, _Estimator):
    """Logistic or softmax regression, or with `hidden` a network, that needs no tuning.

    It has the parameters of `Regressor`, and `class_weight`: "balanced", or a weight by label.

    >>> model = Classifier().fit([[-2], [-1], [1], [2]], ["no", "no", "yes", "yes"])
    >>> model.predict([[-3], [3]]).tolist()
    ['no', 'yes']
    """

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
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        validation: float | None = None,
        early_stopping: bool = False,
        patience: int | None = None,
        warm_start: bool = False,
        seed: int = 0,
        random_state: Any = None,
    ) -> None:
        vars(self).update({name: value for name, value in locals().items() if name != "self"})

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Make one pass over these rows. Give `classes` at first, if some are yet to come."""
        known = getattr(self, "classes_", None)
        if (
            known is not None
            and classes is not None
            and not np.array_equal(np.unique(classes), known)
        ):
            raise InputError(f"classes must stay as they were: {_listed(known)}.")
        if known is None and self.class_weight == "balanced":
            raise InputError("partial_fit cannot count the classes ahead. Give each one's weight.")
        known = self._classes(y if classes is None else classes, known)
        return self._partial_fit(X, y, sample_weight, known)

    def predict(self, X: Any) -> Array:
        places = self._model.predict(X)
        return self.classes_[places]

    def _has_probabilities(self) -> bool:
        return self.loss is None or read_loss(self.loss).activation != "identity"

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`. The hinge loss gives none."""
        return self._model.probabilities(X)  # type: ignore[return-value]

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def decision_function(self, X: Any) -> Array:
        """Raw scores: a column for each class, or for two classes one score in favour of the second."""
        scores = self._model.scores(X).astype(np.float64)
        if scores.shape[1] == 2:
            return scores[:, 1] - scores[:, 0]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def coef_(self) -> Array:
        """A linear model's weights in the columns' own units, a row for each score."""
        return self._spread_out()[1]

    @property
    def intercept_(self) -> Array:
        return self._spread_out()[2]

    def _classes(self, y: Any, known: Any) -> Array | None:
        if known is not None or y is None:
            return known
        labels = _labels(y, warn=False)
        try:
            classes = np.unique(labels)
        except TypeError:
            raise InputError(
                "y mixes kinds of label, or has gaps. Give all text or all numbers."
            ) from None
        if classes.dtype.kind not in "biu" and len(classes):
            check_classification_targets(classes[:20] if classes.dtype.kind in "OU" else labels)
        if len(classes) == 1:
            raise InputError(
                f"y has only one class, {_listed(classes)}, so there is nothing to learn."
            )
        return classes

    def _source(self, X: Any, y: Any, weights: Any, classes: Any) -> Source:
        numbers = None if y is None else _places(_labels(y, warn=True), classes)
        source = super()._source(X, numbers, weights, classes)
        return source._replace(classes=np.arange(len(classes)))

    def _options(self, classes: Any, **more: Any) -> Options:
        weights = self.class_weight
        if isinstance(weights, Mapping):
            places = _places(np.array(list(weights), object), classes, "class_weight")
            weights = dict(zip(places.tolist(), weights.values(), strict=True))
        return super()._options(classes, class_weight=weights)


def _labels(y: Any, warn: bool) -> Array:
    labels = np.asarray(y)
    return labels if labels.ndim == 1 else column_or_1d(labels, warn=warn)


def _places(labels: Array, classes: Array, holder: str = "y") -> Array:
    """Each label's place among the sorted classes."""
    try:
        places = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
        strangers = labels[classes[places] != labels].tolist()
    except TypeError:  # labels of another kind do not sort with them
        strangers = [label for label in labels.tolist() if label not in classes.tolist()]
    if strangers:
        raise InputError(
            f"{holder} has the label {quote(strangers[0])}, which is not among the classes "
            f"({_listed(classes)}). Correct it, or start again with all the classes."
        )
    return places


def _listed(classes: Array) -> str:
    return listing(map(quote, classes.tolist()))
