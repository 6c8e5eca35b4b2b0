"""A linear model or a network on a table of numbers."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from downslope.engine import blas, checks
from downslope.engine.losses import MSE, Loss, row_weights
from downslope.engine.native.memory import Array, aligned_copy
from downslope.engine.objective import Batch, Objective, digest
from downslope.engine.record import State, Trace
from downslope.engine.settings import Settings
from downslope.engine.stepper import Stepper
from downslope.errors import InputError
from downslope.objectives.formula_loss import read_loss
from downslope.objectives.holdout import split_rows
from downslope.objectives.supervised import matrices, steps
from downslope.objectives.supervised.kernels.job import GRADIENT, LOSS
from downslope.objectives.supervised.network import Network
from downslope.objectives.supervised.passes import Passes, row_seconds
from downslope.objectives.supervised.scales import Scales
from downslope.objectives.supervised.weights import (
    class_numbers,
    combined_weights,
    read_class_weights,
)
from downslope.objectives.supervised.workspace import Workspace

_CHUNK_VALUES = 2**18
_FEW_COLUMNS = 128  # their products are too small to share between threads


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
        names = getattr(X, "columns", ()) if columns is None else columns
        self.columns = list(map(str, names)) or None
        real = _precision(self.X.dtype if dtype is None else dtype)
        targets, outputs = self.loss.targets(y, outputs)
        if len(targets) != self.n_rows or not targets.size:
            remedy = "Give one target for each row." if self.n_rows else "There is no data."
            raise InputError(f"X has {self.n_rows} rows and y has {len(targets)}. {remedy}")
        with np.errstate(over="ignore"):
            self.targets = np.ascontiguousarray(targets, real)
        self._checksums = matrices.checksums(self.X)
        self._require_finite()
        self.class_weights = read_class_weights(class_weight, self.loss, self.targets, outputs)
        self.weights = combined_weights(sample_weight, self.class_weights, self.loss, self.targets)
        network = Network.of(self.X.shape[1], hidden, outputs, activation, intercept, dropout)
        self._set_model(network, l2, seed)

    def _set_model(self, network: Network, l2: float, seed: int) -> None:
        self.l2, self.seed = checks.number("l2", l2, least=0), checks.whole("seed", seed, least=0)
        self.network, self.start = network, network.initial(self.seed, self.targets.dtype)
        self.convex, self.smooth = network.is_linear and self.loss.convex, self.loss.smooth
        self.quadratic = network.is_linear and self.loss == MSE()
        self.noisy = bool(network.dropout) and not network.is_linear
        self.concurrent = self.loss.is_built_in()
        self.data_bytes = (self.X.data if matrices.is_sparse(self.X) else self.X).nbytes

    # Variations, which share X

    def replace(self, **changes: Any) -> Self:
        """The same rows with another loss, hidden, activation, intercept, l2, dropout or seed."""
        other, (inputs, *hidden, outputs) = copy.copy(self), self.network.sizes
        other.loss = read_loss(changes.pop("loss", self.loss))
        if other.loss != self.loss:
            targets, outputs = other.loss.targets(self.targets, outputs)
            other.targets = np.ascontiguousarray(targets, self.targets.dtype)
        l2, seed = changes.pop("l2", self.l2), changes.pop("seed", self.seed)
        kept = {name: vars(self.network)[name] for name in ("activation", "intercept", "dropout")}
        shape: dict[str, Any] = kept | {"hidden": hidden, "outputs": outputs} | changes
        other._set_model(Network.of(inputs, **shape), l2, seed)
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
        counted = np.arange(self.n_rows)
        if self.weights is not None:
            counted = np.flatnonzero(self._used(self.weights))
        classes = class_numbers(self.loss, self._used(self.targets)[counted])
        kept, held = split_rows(len(counted), share, seed, classes)
        held_out = self.subset(counted[held])
        held_out.l2 = 0.0
        return self.subset(counted[kept]), held_out

    def with_data(self, data: Any) -> "Supervised":
        """`data` is (X, y) or (X, y, sample_weight)."""
        if not isinstance(data, tuple | list) or len(data) not in (2, 3):
            raise InputError("Validation data must be (X, y) or (X, y, sample_weight).")
        (inputs, *_, outputs), (X, y, *weights) = self.network.sizes, data
        other = Supervised(X, y, self.loss, dtype=self.start.dtype, outputs=outputs)
        if other.network.sizes != (inputs, outputs):
            raise InputError(
                "The validation data has {} columns and {} outputs".format(*other.network.sizes)
                + f", and the training data {inputs} and {outputs}. They must agree."
            )
        other.class_weights, other.columns = self.class_weights, self.columns
        given = weights[0] if weights else None
        other.weights = combined_weights(given, self.class_weights, self.loss, other.targets)
        other._set_model(self.network, 0.0, self.seed)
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
        return steps.stepper(self, settings, state, trace)

    def scores(self, params: ArrayLike, X: Any = None) -> Array:
        """Raw scores for X, or for the rows in use: a column for each output."""
        predict = self.network.predictor(self.checked(params))
        if X is not None:
            return predict(X)
        return np.vstack([predict(chunk) for chunk, _, _ in self.chunks()])

    def predict(self, params: ArrayLike, X: Any = None) -> Array:
        """The scores after the loss's output activation; a vector if there is one output."""
        predictions = self.loss.predict(self.scores(params, X))
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions

    def chunks(self, size: int | None = None) -> Iterator[tuple[Any, Array, Array | None]]:
        """X, targets and weights of the rows in use, a few at a time."""
        widest = max(matrices.filled(self.X), *self.network.sizes[1:])
        size = size or max(int(_CHUNK_VALUES / widest), 256)
        for first in range(0, self.n_rows, size):
            span = slice(first, first + size)
            rows = span if self.ids is None else self.ids[span]
            weights = None if self.weights is None else self.weights[rows]
            yield self.X[rows], self.targets[rows], weights

    @cached_property
    def passes(self) -> Passes:
        table = matrices.pointers(self.X)
        table.update(targets=self.targets, has_weights=self.weights is not None)
        table["weights"] = 0 if self.weights is None else self.weights
        kind = self.start.dtype, self.X.dtype, matrices.is_sparse(self.X)
        width = self.targets.shape[1]
        return Passes(partial(Workspace, self.network, *kind, self.loss, width, **table))

    @property
    def row_work(self) -> float:
        return (
            self.network.size - (self.X.shape[1] - matrices.filled(self.X)) * self.network.sizes[1]
        )

    @cached_property
    def row_seconds(self) -> float:
        return row_seconds(self.network, self.X)

    def _pass(
        self, params: ArrayLike, rows: Array | None, goal: int, step: dict[str, int] | None = None
    ) -> tuple[float, Array]:
        padded = aligned_copy(self.checked(params), self.start.dtype)
        chosen: Array | int = self._all_rows if rows is None else self._table_rows(rows)
        job = {"l2": self.l2, "is_training": step is not None}
        return self.passes.run(padded, chosen, self.row_seconds, goal, job, step)

    @cached_property
    def _all_rows(self) -> Array | int:
        return self.n_rows if self.ids is None else self._table_rows(slice(None))

    # What instruments ask

    def name_of(self, index: int) -> str:
        return self.network.name_of(index, self.columns)

    @cached_property
    def lowest(self) -> float | None:
        weights = None if self.weights is None else self._used(self.weights)
        return self.loss.lowest(self._used(self.targets), weights, self.network.sizes[-1])

    def filters(self) -> Array:
        return self.network.units()

    def preconditioner(self, params: Array) -> Any:
        from downslope.objectives.supervised.whitening import moments, wants_correlations, whitening

        if not self.network.is_linear:
            return self._scales.preconditioner() if self._scales else None
        correlations = wants_correlations(self.n_rows, self.X.shape[1])
        parts = moments(self, self.checked(params), correlations)
        with blas.on_one_thread("numpy") if self.X.shape[1] <= _FEW_COLUMNS else nullcontext():
            return whitening(parts, self, self.X.dtype)

    def balanced_start(self) -> Array | None:
        return self._scales.start(self.start) if self._scales else None

    @cached_property
    def _scales(self) -> Scales | None:
        return None if self.network.is_linear else Scales.of(self)

    def plane(self, center: Array, across: Array, up: Array, xs: Array, ys: Array) -> Array:
        from downslope.objectives.supervised.plane import plane

        return plane(self, center, across, up, xs, ys)

    def hessian(self, params: Array) -> Callable[[Array], Array]:
        from downslope.objectives.supervised.hessian import hessian

        return hessian(self, params)

    def facts(self, params: Array) -> dict[str, Any]:
        from downslope.objectives.supervised.facts import facts

        return facts(self, params)

    def fingerprint(self) -> str:
        self._checksums = matrices.checksums(self.X)
        return self._digest()

    @cached_property
    def known_fingerprint(self) -> str:
        return self._digest()

    def _digest(self) -> str:
        arrays = [a for a in (self.targets, self.weights, self.ids) if a is not None]
        checksums = self._checksums, [matrices.checksums(array) for array in arrays]
        return digest(*checksums, self.network, self.loss, self.l2)

    # Reading the arguments

    def _require_finite(self) -> None:
        if not self._checksums[0][1]:
            row, column, value = matrices.first_flaw(self.X)
            name = repr(self.columns[column]) if self.columns else column
            raise checks.bad_value("X", value, f"row {row}, column {name}", checks.FILL_OR_DROP)
        remedy = "It is too large for float32: use float64."
        checks.require("The target", self.targets, np.isfinite(self.targets), remedy)

    def _used(self, values: Array) -> Array:
        return values if self.ids is None else values[self.ids]

    def _table_rows(self, rows: Any) -> Array:
        """Rows of this objective as rows of X, ready for a kernel."""
        given = np.arange(self.n_rows)[rows] if isinstance(rows, slice) else np.asarray(rows)
        given = np.flatnonzero(given) if given.dtype == bool else given
        is_list = given.ndim == 1 and given.dtype.kind in "iu" and len(given)
        if not (is_list and 0 <= given.min() <= given.max() < self.n_rows):
            raise InputError(f"rows must be one or more row numbers from 0 to {self.n_rows - 1}.")
        return aligned_copy(given if self.ids is None else self.ids[given], np.int32)


def _precision(dtype: DTypeLike) -> np.dtype:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise InputError(f"dtype must be float32 or float64, not {dtype}.")
    return np.dtype(dtype)
