"""A linear model or a network on a table of numbers."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from downslope.engine import checks
from downslope.engine.losses import Loss, row_weights
from downslope.engine.native.memory import Array, aligned_copy
from downslope.engine.objective import Batch, Objective, digest
from downslope.engine.record import State, Trace
from downslope.engine.settings import Settings
from downslope.engine.stepper import Stepper
from downslope.errors import InputError
from downslope.objectives import matrices, supervised_steps
from downslope.objectives.formula_loss import read_loss
from downslope.objectives.holdout import split_rows
from downslope.objectives.kernels.activations import Activation
from downslope.objectives.kernels.job import GRADIENT, LOSS
from downslope.objectives.network import Network
from downslope.objectives.passes import Passes, row_seconds
from downslope.objectives.workspace import Workspace

MAX_PARAMETERS = 500_000_000
MAX_LAYERS = 1000
_CHUNK_VALUES = 2**18


class Supervised(Objective):
    """The mean loss of a linear model (`hidden=()`) or a network, plus `l2/2 * sum(w**2)`.

    `X` is an array or a sparse matrix. It is neither scaled nor copied, and its dtype, float32 or
    float64, is the working precision unless `dtype` is given. The loss decides how many outputs `y`
    needs. Biases are not penalised. A linear model starts at zero, a network at random by `seed`.

    Only the ratios of `sample_weight` matter. `class_weight` is a mapping from label to weight, or
    "balanced". Both are scaled to a mean of 1 over the whole table, where PyTorch does so within
    each batch, which cancels them in small batches.

    >>> line = Supervised([[1.0], [2.0]], [2.0, 4.0])
    >>> line.value_and_gradient([1.0, 0.0])
    (2.5, array([-5., -3.]))
    """

    ids: Array | None = None  # the rows in use, if not all

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        loss: str | Loss = "mse",
        hidden: int | Sequence[int] = (),
        activation: str = "relu",
        intercept: bool = True,
        sample_weight: ArrayLike | None = None,
        l2: float = 0.0,
        seed: int = 0,
        *,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        dropout: float = 0.0,
        dtype: DTypeLike | None = None,
        outputs: int | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        self.X, self.loss = matrices.as_matrix(X), read_loss(loss)
        self.n_rows = self.X.shape[0]
        self.columns = (
            list(map(str, getattr(X, "columns", ()) if columns is None else columns)) or None
        )
        real = _precision(self.X.dtype if dtype is None else dtype)
        targets, outputs = self.loss.targets(y, outputs)
        if len(targets) != self.n_rows or not targets.size:
            problem = (
                "Give one target for each row." if self.n_rows else "There is nothing to train on."
            )
            raise InputError(f"X has {self.n_rows} rows and y has {len(targets)}. {problem}")
        with np.errstate(over="ignore"):
            self.targets = np.ascontiguousarray(targets, real)
        self._checksums = matrices.checksums(self.X)
        self._require_finite()
        self.class_weights = self._class_weights(class_weight, outputs)
        self.weights = self._row_weights(sample_weight)
        self._set_model(outputs, hidden, activation, intercept, l2, dropout, seed)

    def _set_model(
        self,
        outputs: int,
        hidden: Any,
        activation: Any,
        intercept: bool,
        l2: float,
        dropout: float,
        seed: int,
    ) -> None:
        widths = [checks.whole("A hidden layer's size", units) for units in _layer_sizes(hidden)]
        dropout = checks.number("dropout", dropout, least=0, below=1)
        self.network = Network(
            (self.X.shape[1], *widths, outputs),
            Activation.get(activation),
            bool(intercept),
            dropout,
        )
        if not self.network.offsets[1]:
            raise InputError("With no columns and no intercept there is nothing to train.")
        if self.network.size > MAX_PARAMETERS or len(widths) > MAX_LAYERS:
            raise InputError(
                f"This model has {self.network.size:,} parameters in {len(widths) + 1:,} layers. The limits "
                f"are {MAX_PARAMETERS:,} and {MAX_LAYERS:,}: use fewer or smaller layers."
            )
        self.l2, self.seed = checks.number("l2", l2, least=0), checks.whole("seed", seed, least=0)
        self.start = self.network.initial(self.seed, self.targets.dtype)
        self.convex, self.smooth = self.network.is_linear and self.loss.convex, self.loss.smooth
        self.noisy, self.concurrent = bool(dropout and widths), self.loss.is_built_in()
        self.data_bytes = (self.X.data if matrices.is_sparse(self.X) else self.X).nbytes

    # Variations, which share X

    def replace(self, **changes: Any) -> Self:
        """The same rows with another `hidden`, `activation`, `intercept`, `l2`, `dropout`, `seed` or `loss`."""
        other, network = copy.copy(self), self.network
        other.loss = read_loss(changes.pop("loss", self.loss))
        targets, outputs = (
            other.loss.targets(self.targets, network.sizes[-1])
            if other.loss != self.loss
            else (self.targets, network.sizes[-1])
        )
        other.targets = np.ascontiguousarray(targets, self.targets.dtype)
        model = {
            "hidden": network.sizes[1:-1],
            "activation": network.activation,
            "intercept": network.intercept,
        }
        other._set_model(
            outputs,
            **model | {"l2": self.l2, "dropout": network.dropout, "seed": self.seed} | changes,
        )
        return other

    def subset(self, rows: ArrayLike) -> Self:
        """The same model on some of the rows."""
        other = copy.copy(self)
        other.ids = self._table_rows(rows)
        other.n_rows = len(other.ids)
        if self.weights is not None:
            other.weights = np.zeros_like(self.weights)
            other.weights[other.ids] = row_weights(self.weights[other.ids], other.n_rows)
        return other

    def split(self, share: float, seed: int = 0) -> tuple[Self, Self]:
        counted = (
            np.arange(self.n_rows)
            if self.weights is None
            else np.flatnonzero(self._used(self.weights))
        )
        classes = self._classes()
        kept, held = split_rows(
            len(counted), share, seed, None if classes is None else self._used(classes)[counted]
        )
        held_out = self.subset(counted[held])
        held_out.l2 = 0.0
        return self.subset(counted[kept]), held_out

    def with_data(self, data: Any) -> "Supervised":
        """`data` is (X, y) or (X, y, sample_weight)."""
        if not isinstance(data, tuple | list) or len(data) not in (2, 3):
            raise InputError("Validation data must be (X, y) or (X, y, sample_weight).")
        network, (X, y, *weights) = self.network, data
        other = Supervised(X, y, self.loss, dtype=self.start.dtype, outputs=network.sizes[-1])
        if other.network.sizes != (network.sizes[0], network.sizes[-1]):
            raise InputError(
                f"The validation data has {other.network.sizes[0]} columns and {other.network.sizes[-1]} "
                f"outputs, and the training data {network.sizes[0]} and {network.sizes[-1]}. They must agree."
            )
        other.class_weights, other.columns = self.class_weights, self.columns
        other.weights = other._row_weights(*weights or [None])
        other.network, other.start, other.convex, other.seed = (
            network,
            self.start,
            self.convex,
            self.seed,
        )
        return other

    def precise(self) -> Self:
        return self if self.start.dtype == np.float64 else self._in_float64

    @cached_property
    def _in_float64(self) -> Self:
        other = copy.copy(self)
        other.start, other.targets = self.start.astype(np.float64), self.targets.astype(np.float64)
        other.weights = None if self.weights is None else self.weights.astype(np.float64)
        return other

    def __getstate__(self) -> dict[str, Any]:
        """A copy works out for itself all that is cached."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    # Loss and gradient

    def value_and_gradient(
        self, params: ArrayLike, rows: Array | None = None
    ) -> tuple[float, Array]:
        return self._pass(params, rows, GRADIENT)

    def value(self, params: ArrayLike, rows: Array | None = None) -> float:
        return self._pass(params, rows, LOSS)[0]

    def training_gradient(self, params: Array, batch: Batch) -> tuple[float, Array]:
        return self._pass(params, batch.rows, GRADIENT, {"number": batch.step, "seed": batch.seed})

    def stepper(self, settings: Settings, state: State, trace: Trace) -> Stepper:
        return supervised_steps.stepper(self, settings, state, trace)

    def scores(self, params: ArrayLike, X: Any = None) -> Array:
        """Raw scores for X, or for the rows in use: a column for each output."""
        predict = self.network.predictor(self.checked(params))
        return (
            np.vstack([predict(chunk[0]) for chunk in self.chunks()]) if X is None else predict(X)
        )

    def predict(self, params: ArrayLike, X: Any = None) -> Array:
        """The scores after the loss's output activation; a vector if there is one output."""
        predictions = self.loss.predict(self.scores(params, X))
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions

    def chunks(self, size: int | None = None) -> Iterator[tuple[Any, Array, Array | None]]:
        """X, targets and weights of the rows in use, a few at a time."""
        filled = self.X.nnz // self.X.shape[0] if matrices.is_sparse(self.X) else self.X.shape[1]
        size = size or max(_CHUNK_VALUES // max(filled, *self.network.sizes[1:]), 256)
        for first in range(0, self.n_rows, size):
            rows = (
                slice(first, first + size) if self.ids is None else self.ids[first : first + size]
            )
            yield (
                self.X[rows],
                self.targets[rows],
                None if self.weights is None else self.weights[rows],
            )

    @cached_property
    def passes(self) -> Passes:
        table = matrices.pointers(self.X) | {
            "targets": self.targets,
            "has_weights": self.weights is not None,
        }
        table["weights"] = 0 if self.weights is None else self.weights
        kind = self.start.dtype, self.X.dtype, matrices.is_sparse(self.X)
        return Passes(
            partial(Workspace, self.network, *kind, self.loss, self.targets.shape[1], **table)
        )

    @cached_property
    def row_seconds(self) -> float:
        return row_seconds(self.network, self.X)

    def _pass(
        self, params: ArrayLike, rows: Array | None, goal: int, step: dict[str, int] | None = None
    ) -> tuple[float, Array]:
        padded = aligned_copy(self.checked(params), self.start.dtype)
        chosen = self.ids if rows is None else self._table_rows(rows)
        if rows is None and chosen is not None:
            chosen = self._padded_ids
        job = {"l2": self.l2, "is_training": step is not None}
        return self.passes.run(
            padded, self.n_rows if chosen is None else chosen, self.row_seconds, goal, job, step
        )

    @cached_property
    def _padded_ids(self) -> Array:
        return self._table_rows(slice(None))

    # What instruments ask

    def name_of(self, index: int) -> str:
        layer = int(np.searchsorted(self.network.offsets, index, "right")) - 1
        inputs, outputs = self.network.sizes[layer : layer + 2]
        source, unit = divmod(index - self.network.offsets[layer], outputs)
        name = "bias" if source == inputs else f"w{source}" if inputs > 1 else "w"
        if self.columns and layer == 0 and source < inputs:
            name = self.columns[source]
        name += f" > {unit}" if outputs > 1 else ""
        return name if self.network.is_linear else f"layer {layer + 1}: {name}"

    @cached_property
    def lowest(self) -> float | None:  # type: ignore[override]
        weights = None if self.weights is None else self._used(self.weights)
        return self.loss.lowest(self._used(self.targets), weights, self.network.sizes[-1])

    def filters(self) -> Array:
        numbers, taken = np.full(self.network.size, -1), 0
        for weights, _ in self.network.layers(numbers):
            weights[:] = taken + np.arange(weights.shape[1])
            taken += weights.shape[1]
        return numbers

    def preconditioner(self, params: Array) -> Any:
        from downslope.objectives.supervised_whitening import moments, wants_correlations, whitening

        if not self.network.is_linear:
            return None
        parts = moments(
            self, self.checked(params), wants_correlations(self.n_rows, self.X.shape[1])
        )
        return whitening(parts, self.n_rows, self.network, self.l2, self.X.dtype)

    def plane(self, center: Array, across: Array, up: Array, xs: Array, ys: Array) -> Array:
        from downslope.objectives.supervised_plane import plane

        return plane(self, center, across, up, xs, ys)

    def hessian(self, params: Array) -> Callable[[Array], Array]:
        from downslope.objectives.supervised_hessian import hessian

        return hessian(self, params)

    def facts(self, params: Array) -> dict[str, Any]:
        from downslope.objectives.supervised_facts import facts

        return facts(self, params)

    def fingerprint(self) -> str:
        self._checksums = matrices.checksums(self.X)
        return self._digest()

    @cached_property
    def known_fingerprint(self) -> str:  # type: ignore[override]
        return self._digest()

    def _digest(self) -> str:
        arrays = [a for a in (self.targets, self.weights, self.ids) if a is not None]
        return digest(
            self._checksums,
            [matrices.checksums(a) for a in arrays],
            self.network,
            self.loss,
            self.l2,
        )

    # Reading the arguments

    def _require_finite(self) -> None:
        if not self._checksums[0][1]:
            row, column, value = matrices.first_flaw(self.X)
            name = repr(self.columns[column]) if self.columns else column
            raise checks.bad_value("X", value, f"row {row}, column {name}", checks.FILL_OR_DROP)
        checks.require(
            "The target",
            self.targets,
            np.isfinite(self.targets),
            "It is too large for float32: use float64.",
        )

    def _classes(self) -> Array | None:
        """Each row's class number, if there are classes."""
        if self.loss.task != "classification":
            return None
        if self.targets.shape[1] > 1:
            return self.targets.argmax(axis=1)
        return self.targets[:, 0].round().astype(np.intp)

    def _class_weights(self, given: Any, outputs: int) -> Array | None:
        if given is None:
            return None
        if (classes := self._classes()) is None:
            raise InputError(
                f"class_weight needs classes, and {self.loss.name} is for quantities. Use sample_weight."
            )
        counts = np.bincount(classes, minlength=max(outputs, 2))
        if isinstance(given, str) and given == "balanced":
            return len(classes) / np.maximum(counts, 1)
        if not isinstance(given, Mapping):
            raise InputError(
                f'class_weight must be "balanced" or a mapping from label to weight, not {given!r}.'
            )
        weights = np.ones(len(counts))
        for label, weight in given.items():
            number = 0 if label == -1 and outputs == 1 else label
            if number not in range(len(counts)):
                raise InputError(
                    f"class_weight names the label {label!r}, but labels run from 0 to {len(counts) - 1}."
                )
            weights[int(number)] = checks.number(f"The weight of class {label}", weight, least=0)
        return weights

    def _row_weights(self, given: ArrayLike | None) -> Array | None:
        weights = None if given is None else row_weights(given, self.n_rows)
        if self.class_weights is not None:
            by_class = self.class_weights[self._classes()]
            weights = row_weights(by_class if weights is None else by_class * weights, self.n_rows)
        return None if weights is None else weights.astype(self.targets.dtype)

    def _used(self, values: Array) -> Array:
        return values if self.ids is None else values[self.ids]

    def _table_rows(self, rows: Any) -> Array:
        """Rows of this objective as rows of X, ready for a kernel."""
        given = np.arange(self.n_rows)[rows] if isinstance(rows, slice) else np.asarray(rows)
        given = np.flatnonzero(given) if given.dtype == bool else given
        if (
            given.ndim != 1
            or given.dtype.kind not in "iu"
            or not len(given)
            or not 0 <= given.min() <= given.max() < self.n_rows
        ):
            raise InputError(f"rows must be one or more row numbers from 0 to {self.n_rows - 1}.")
        return aligned_copy(given if self.ids is None else self.ids[given], np.int32)


def _precision(dtype: DTypeLike) -> np.dtype:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise InputError(f"dtype must be float32 or float64, not {dtype}.")
    return np.dtype(dtype)


def _layer_sizes(hidden: Any) -> list[Any]:
    if hidden is None or isinstance(hidden, Integral):
        return [] if hidden is None else [hidden]
    if isinstance(hidden, str) or not np.iterable(hidden):
        raise InputError(
            f"hidden must be a sequence of layer sizes, such as (64, 64), not {hidden!r}."
        )
    return list(hidden)
