"""The estimator for classes."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from downslope.engine import checks
from downslope.engine.losses import Loss
from downslope.engine.native.memory import Array
from downslope.engine.optimizers import Optimizer
from downslope.engine.schedules import Schedule
from downslope.errors import InputError
from downslope.estimators.base import Estimator
from downslope.objectives.formula_loss import read_loss
from downslope.tables.words import listing, quote
from downslope.training.fitting.examples import Source
from downslope.training.fitting.options import Options


class Classifier(ClassifierMixin, Estimator):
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
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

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
        places = self._model.predict_coded(X)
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
        """Raw scores: a column for each class, or for two classes one in favour of the second."""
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
        if classes.dtype.kind == "f":
            checks.require_finite("y", labels)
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
