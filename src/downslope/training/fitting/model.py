"""A fitted model: all that it takes to predict from a table, and none of the training rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from downslope.engine.losses import Loss
from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.formula_loss import read_loss
from downslope.objectives.supervised.network import Network
from downslope.tables import Encoder, Target, as_table, stored

if TYPE_CHECKING:
    from downslope.objectives.curve.model import CurveModel

_BLOCK_VALUES = 2**22  # features that are made at a time
_FARTHEST_MEAN = {4: 100, 8: 1e4}  # in spreads, by a float's bytes: what rounding can cope with


class Scaling(NamedTuple):
    """How the target was standardised: it is `shift + unit * score`."""

    shift: Array  # one for each output
    unit: float


@dataclass(frozen=True, eq=False, repr=False)
class Encoding:
    """How a table's rows become the numbers that a model is trained on."""

    target: Target
    encoder: Encoder
    loss: Loss  # in the user's units
    scaling: Scaling

    @property
    def parts(self) -> tuple[Target, Encoder, Loss, Scaling]:
        return self.target, self.encoder, self.loss, self.scaling


@dataclass(frozen=True, eq=False, repr=False)
class Model(Encoding):
    """A linear model, a network or a formula, between the table's columns and its target.

    `params` are for standardised columns and target. All that the methods give is in the table's
    own units.

    >>> from downslope.training.fitting.fit import fit_table
    >>> from downslope.training.fitting.options import Options
    >>> table = as_table({"km": [10, 20, 40], "fare": [25, 45, 85]})
    >>> model = fit_table(table, Options(target="fare")).model
    >>> model.predict({"km": [30]}).round(6), round(model.coefficients["km"], 6)
    (array([65.]), 2.0)
    """

    form: "Network | CurveModel"
    params: Array

    @property
    def task(self) -> str:
        return self.target.task

    @property
    def hidden(self) -> tuple[int, ...]:
        return self.form.sizes[1:-1] if isinstance(self.form, Network) else ()

    @property
    def formula(self) -> str | None:
        return None if isinstance(self.form, Network) else self.form.text

    @property
    def is_linear(self) -> bool:
        return isinstance(self.form, Network) and self.form.is_linear

    def require_layers(self, hidden: Sequence[int]) -> None:
        """Refuse to go on training as a model of another shape."""
        if tuple(hidden) != self.hidden:
            raise InputError(
                f"hidden has changed from {self.hidden} to {tuple(hidden)}, so the weights cannot "
                "be carried on. Fit afresh, with warm_start off."
            )

    def predict(self, data: Any) -> Array:
        """Each row's value (a column for each, of several targets), or its label as typed."""
        coded = self.predict_coded(data)
        return np.array(self.target.classes, object)[coded] if self.target.classes else coded

    def predict_coded(self, data: Any) -> Array:
        """The same, with a class as its place in `target.classes`."""
        answers = self.answers(self.scores(data))
        return answers if self.loss.activation != "exp" else _finite(answers, data)

    def answers(self, outputs: Array) -> Array:
        """The predictions that the trained outputs stand for."""
        if self.target.classes:
            return (
                outputs.argmax(axis=1) if outputs.shape[1] > 1 else (outputs[:, 0] > 0).astype(int)
            )
        values = self.loss.predict(outputs * np.float64(self.scaling.unit) + self.scaling.shift)
        return values[:, 0] if values.shape[1] == 1 else values

    def probabilities(self, data: Any) -> Array | None:
        """A column for each class. None for a regression, and for a loss that gives none."""
        if not self.target.classes or self.loss.activation == "identity":
            return None
        scores = self.scores(data).astype(np.float64, copy=False)
        return self.loss.predict(np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores)

    def scores(self, data: Any) -> Array:
        """The outputs as they were trained, a column for each: for classes, the raw scores."""
        return _finite(self._raw_scores(data), data)

    def linear(self) -> tuple[Array, Array]:
        """A linear model's weights (features x outputs) and biases."""
        weights, biases = self._first_layer_unscaled()
        return weights * self.scaling.unit, biases * self.scaling.unit + self.scaling.shift

    @property
    def coefficients(self) -> dict[str, float] | None:
        """A formula's parameters, or the weight of each feature in a linear model of one output."""
        if not isinstance(self.form, Network):
            return dict(zip(self.form.names, self.params.tolist(), strict=True))
        if self.intercept is None:
            return None
        return dict(zip(self.encoder.feature_names, self.linear()[0][:, 0].tolist(), strict=True))

    @property
    def intercept(self) -> float | None:
        is_single = self.is_linear and len(self.scaling.shift) == 1
        return float(self.linear()[1][0]) if is_single else None

    def _raw_scores(self, data: Any) -> Array:
        encoder = self.encoder
        if not isinstance(self.form, Network):
            columns = dict(zip(encoder.feature_names, encoder.raw(data).T, strict=True))
            return self.form.predict(self.params, columns).reshape(-1, 1)
        table = as_table(data)
        if table.matrix is not None and (table.sparse or self._can_skip_scaling):
            return self._from_raw(encoder.raw(table))
        count = max(_BLOCK_VALUES // len(encoder.scale), 1)
        if table.rows <= count:
            return self._from_scaled(encoder.transform(table, None, self.params.dtype))
        blocks = (slice(first, first + count) for first in range(0, table.rows, count))
        features = (encoder.transform(table, rows, self.params.dtype) for rows in blocks)
        return np.vstack([self._from_scaled(block) for block in features])

    @cached_property
    def _from_scaled(self) -> Callable[[Any], Array]:
        assert isinstance(self.form, Network)
        return self.form.predictor(self.params)

    @cached_property
    def _from_raw(self) -> Callable[[Any], Array]:
        """The same network with the scaling folded into its first layer: no copy of X is made."""
        assert isinstance(self.form, Network)
        params = self.params.astype(self.params.dtype if self._can_skip_scaling else np.float64)
        weights, biases = self.form.layers(params)[0]
        weights[:], biases[:] = self._first_layer_unscaled()
        return self.form.predictor(params)

    @cached_property
    def _can_skip_scaling(self) -> bool:
        shift, scale = self.encoder.shift, self.encoder.scale
        is_near = np.abs(shift) <= _FARTHEST_MEAN[self.params.itemsize] * scale
        return bool((is_near & (scale > 1e-15) & (scale < 1e15)).all())

    def _first_layer_unscaled(self) -> tuple[Array, Array]:
        assert isinstance(self.form, Network)
        weights, biases = self.form.layers(self.params.astype(np.float64))[0]
        weights = weights / self.encoder.scale[:, None]
        return weights, biases - self.encoder.shift @ weights

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """JSON values and named arrays, from which `from_stored` makes the same model."""
        facts = {name: getattr(self, name).to_json() for name in ("target", "encoder", "loss")}
        if isinstance(self.form, Network):
            facts["network"] = {
                "sizes": list(self.form.sizes),
                "activation": self.form.activation.name,
                "intercept": self.form.intercept,
            }
        else:
            facts["formula"] = self.form.to_json()
        facts |= {"shift": self.scaling.shift.tolist(), "unit": self.scaling.unit}
        return facts, {"params": self.params}

    @classmethod
    def from_stored(cls, facts: Any, arrays: Mapping[str, Array]) -> Self:
        """The saved model. Parts that are missing or do not fit together raise `InputError`."""
        with stored.loading("the model"):
            target, encoder = Target.from_json(facts["target"]), Encoder.from_json(facts["encoder"])
            loss, params = read_loss(stored.typed(facts["loss"], dict)), np.array(arrays["params"])
            outputs = count_outputs(target, loss)
            form, size = _stored_form(facts, encoder, outputs)
            stored.require(params.dtype in (np.float32, np.float64), "its weights are no floats")
            stored.require(params.shape == (size,) and np.isfinite(params).all(), "wrong weights")
            unit = float(stored.floats([facts["unit"]], 1)[0])
            stored.require(unit > 0, "wrong unit")
            scaling = Scaling(stored.floats(facts["shift"], outputs), unit)
            return cls(target, encoder, loss, scaling, form, params)


def count_outputs(target: Target, loss: Loss) -> int:
    """Two classes need just one score, unless a softmax is to compare them."""
    if not target.classes:
        return len(target.schema.targets)
    return 1 if len(target.classes) == 2 and loss.activation != "softmax" else len(target.classes)


def _stored_form(facts: Any, encoder: Encoder, outputs: int) -> tuple[Any, int]:
    """The network or formula, and how many parameters it takes."""
    if "network" not in facts:
        from downslope.objectives.curve.model import CurveModel

        curve = CurveModel.from_json(facts["formula"])
        stored.require(
            {*curve.inputs} <= {*encoder.feature_names} and outputs == 1, "wrong columns"
        )
        return curve, len(curve.names)
    saved = facts["network"]
    sizes = stored.list_of(saved["sizes"], int)
    stored.require(len(sizes) > 1 and min(sizes) > 0, "wrong layers")
    stored.require((sizes[0], sizes[-1]) == (len(encoder.scale), outputs), "wrong layers")
    network = Network(tuple(sizes), saved["activation"], stored.typed(saved["intercept"], bool))
    return network, network.size


def _finite(values: Array, data: Any) -> Array:
    if not np.isfinite(values).all():
        table, row = as_table(data), int(np.argwhere(~np.isfinite(values))[0, 0])
        raise InputError(
            f"The model has no finite prediction for {table.locate(row)} of {table.source}: its "
            "values lie far outside those that it was fitted on. Correct the row or leave it out."
        )
    return values
