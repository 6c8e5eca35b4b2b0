"""A PyTorch model, its loss and its data, as an objective."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from downslope.engine.native.memory import Array
from downslope.engine.objective import Batch, Objective, digest
from downslope.engine.record import Record, State, Trace
from downslope.engine.settings import Settings
from downslope.engine.stepper import Stepper, python_stepper
from downslope.errors import InputError
from downslope.objectives.pytorch import faults, probe
from downslope.objectives.pytorch.batch import Piece
from downslope.objectives.pytorch.copies import digest_of, layout_of, unwrapped
from downslope.objectives.pytorch.data import Data
from downslope.objectives.pytorch.facts import facts, is_linear
from downslope.objectives.pytorch.hessian import NoSecondDerivative, hessian
from downslope.objectives.pytorch.listeners import Listener
from downslope.objectives.pytorch.loss import Criterion, labels_counted_in
from downslope.objectives.pytorch.network import Network
from downslope.objectives.pytorch.plane import plane
from downslope.objectives.pytorch.reading import read_data


class TorchModel(Objective):
    """`loss_fn(model(inputs), targets)`, over `data`: `(inputs, targets)` or a DataLoader.

    All work is done on a private copy, made now and on the model's device. Your weights, buffers,
    gradients, modes and random state are never changed, except by `copy_to`. The parameters are
    those that require a gradient, in the order of `model.parameters()`.

    Training runs in train mode, and all else in evaluation mode. The loss over a loader is that of
    all its rows, not the mean of its batches' means, which gives a short last batch too much say.

    >>> import torch, downslope as ds
    >>> x = torch.linspace(0, 2, 20)[:, None]
    >>> model = torch.nn.Linear(1, 1)
    >>> objective = TorchModel(model, torch.nn.MSELoss(), (x, 3 * x + 2))
    >>> objective.copy_to(model, ds.descend(objective, lr=0.3, steps=200))
    >>> round(model.weight.item(), 3), round(model.bias.item(), 3)
    (3.0, 2.0)
    """

    def __init__(self, model: nn.Module, loss_fn: Any, data: Any) -> None:
        self._set_up(model, Network(model, loss_fn), data)

    def _set_up(self, model: nn.Module, network: Network, data: Any) -> None:
        self.model, self.network = model, network
        self.start = self.network.flat(self.network.parameters)
        if not np.isfinite(self.start).all():
            name = self.name_of(int(np.isfinite(self.start).argmin()))
            raise InputError(f"The model's {name} is not finite. Load or make fresh weights.")
        rows = read_data(data, has_targets=self.criterion.function is not None)
        self.traits, rows = probe.examine(self.network, rows)
        self.start_buffers, self.noisy = self.network.buffers(), self.traits.noisy
        self.convex = self.criterion.kind not in (None, "binary", "nll") and is_linear(self.network)
        self.smooth = not (self.convex and self.criterion.kind == "mae")
        self.call_work = 1e6 + 3e5 * len(network.parameters)
        self._copied: dict[str, str] = {}  # the model's digest after a `copy_to`, and before it
        self._hold(rows)

    def _hold(self, data: Data) -> None:
        """Take on data. A value that is not finite is refused unless the model copes: a mask."""
        self.data, self.n_rows, self._has_gaps = data, data.n_rows, False
        vars(self).pop("known_fingerprint", None)
        for piece in data.sample():
            faults.require_good_targets(piece, self.criterion, self.traits.classes)
            for row, error in () if self._has_gaps else faults.gaps(piece):
                self._has_gaps = True
                loss, gradient = self(self.start, data.rows_around(row))
                if not (math.isfinite(loss) and np.isfinite(gradient).all()):
                    raise error

    @property
    def criterion(self) -> Criterion:
        return self.network.criterion

    @property
    def row_work(self) -> float:
        return max(self.traits.row_work, self.start.size / 100)

    @property
    def label(self) -> str:
        return f"{type(self.network.model).__name__} (PyTorch)"

    def value(self, params: ArrayLike, rows: Array | None = None) -> float:
        return self._evaluate(params, rows, gradients=False)[0]

    def value_and_gradient(
        self, params: ArrayLike, rows: Array | None = None
    ) -> tuple[float, Array]:
        return self._evaluate(params, rows, gradients=True)

    def training_gradient(self, params: Array, batch: Batch) -> tuple[float, Array]:
        piece = self._placed(self.data.for_step(batch.rows, batch.step, batch.seed))
        try:
            return self._step(params, batch, piece, is_training=True)
        except ValueError as error:  # a last batch of one row has no spread for BatchNorm
            if "more than 1 value per channel" not in str(error):
                raise
        return self._step(params, batch, piece, is_training=False)

    def _step(
        self, params: Array, batch: Batch, piece: Piece, is_training: bool
    ) -> tuple[float, Array]:
        network = self.network
        with network.running(is_training, gradients=True):
            network.load(params, batch.buffers)
            loss = self.loss_on(piece, batch.seed, batch.step)
            gradient = self.network.gradient(loss)
            batch.buffers[:] = network.buffers()
        return loss.item(), gradient

    def steps_per_epoch(self, batch_size: int | None) -> int:
        return (not batch_size and self.data.own_batches) or super().steps_per_epoch(batch_size)

    def stepper(self, settings: Settings, state: State, trace: Trace) -> Stepper:
        objective = copy(self)
        if self.data.own_batches and not settings.batch_size:
            objective.n_rows = 0  # the engine is to deal out none: the loader does that
        return python_stepper(objective, settings, state, trace)

    def with_buffers(self, buffers: Array) -> Self:
        if not buffers.size:
            return self
        other = copy(self)
        other.start_buffers = buffers.copy()
        return other

    def with_data(self, data: Any) -> Self:
        other, has_targets = copy(self), self.criterion.function is not None
        other._hold(data if isinstance(data, Data) else read_data(data, has_targets))
        return other

    def split(self, share: float, seed: int = 0) -> tuple[Self, Self]:
        kept, held_out = self.data.split(share, seed)
        return self.with_data(kept), self.with_data(held_out)

    def copy_to(self, model: nn.Module, source: Any) -> None:
        """Write a run's weights and buffers, or a flat vector of weights, into a model."""
        record = getattr(source, "record", source)
        is_run = isinstance(record, Record)
        params = self.checked(record.params if is_run else source)
        if not np.isfinite(params).all() or (is_run and record.stop == "blew_up"):
            raise InputError("These weights have blown up, so the model was left as it was.")
        named, shapes = dict(unwrapped(model).named_parameters()), self.network.shaped(params)
        if layout_of(model) != layout_of(self.network.model):
            raise InputError("This model is built differently from the one that was trained.")
        before = self._model_digest()
        with torch.no_grad():
            for name, values in zip(self.network.names, shapes, strict=True):
                named[name].copy_(values)
        if is_run:
            self.network.write_buffers(record.trained.start_buffers, model)
        self._copied[digest_of(self.model)] = before

    def precise(self) -> Self:
        if self.start.dtype == np.float64:
            return self
        other = copy(self)
        other.start = self.start.astype(np.float64)
        try:
            other.network = self.network.copy(torch.float64)
            other.value(other.start, self.data.rows_around(0))
        except (RuntimeError, TypeError):  # the device has no float64, or the model casts by itself
            return self
        return other

    def hessian(self, params: Array) -> Callable[[Array], Array]:
        """Exact, unless some operation has no second derivative: then from two gradients."""
        params = self.checked(params)
        if not self.traits.has_own_backward:
            with suppress(NoSecondDerivative):
                exact = hessian(self, params)
                exact(params)
                return exact
        return super().hessian(params)

    def filters(self) -> Array:
        """A row of a matrix or a kernel of a convolution is one filter. Vectors belong to none."""
        numbers, taken = np.full(self.start.size, -1), 0
        for span, parameter in zip(self.network.spans, self.network.parameters, strict=True):
            if parameter.ndim > 1 and parameter.numel():
                numbers[span] = taken + np.arange(parameter.numel()) // parameter[0].numel()
                taken += len(parameter)
        return numbers

    def plane(self, center: Array, across: Array, up: Array, xs: Array, ys: Array) -> Array:
        vectors = [self.checked(vector) for vector in (center, across, up)]
        return plane(self, vectors, np.asarray(xs), np.asarray(ys))

    def facts(self, params: Array) -> dict[str, Any]:
        return facts(self, self.checked(params))

    def name_of(self, index: int) -> str:
        network = self.network
        which = bisect_right([span.stop for span in network.spans], index)
        parameter, name = network.parameters[which], network.names[which]
        place = np.unravel_index(index - network.spans[which].start, parameter.shape)
        return name if parameter.numel() == 1 else f"{name}[{', '.join(map(str, place))}]"

    @property
    def lowest(self) -> float | None:
        return None if self.criterion.kind in (None, "nll") else 0.0

    def fingerprint(self) -> str:
        return digest(
            self._model_digest(), self.criterion.description, self.data.digest(), self.start
        )

    def __repr__(self) -> str:
        return f"<TorchModel: {type(self.network.model).__name__}, {self.start.size} parameters>"

    def pieces(self, rows: Array | None = None) -> Iterator[Piece]:
        """The batches of an evaluation, on the device."""
        may_cut = self.criterion.kind or not self.data.is_one_batch
        return map(
            self._placed, self.data.pieces(rows, self.traits.chunk_rows if may_cut else None)
        )

    def _placed(self, piece: Piece) -> Piece:
        if not self.data.is_in_memory:
            faults.require_good_targets(piece, self.criterion, self.traits.classes)
        return self.network.placed(piece)

    def weighed_loss(self, piece: Piece) -> tuple[Tensor, float]:
        """One batch's loss, and its weight in the whole: 0 if all of it is padding."""
        if not self.traits.counts_labels or self.criterion.is_sum:
            return self.loss_on(piece), self.criterion.weight(piece, self.traits.classes)
        counts: list[float | None] = []
        with Listener(lambda call: counts.append(labels_counted_in(call))):
            loss = self.loss_on(piece)
        return loss, next((count for count in counts if count is not None), len(piece.rows))

    def loss_on(self, piece: Piece, *key: int) -> Tensor:
        """One batch's loss, under the parameters that are loaded. `key` seeds any dropout."""
        with self.network.seeded(*key or [0]):
            loss = self.network.loss(piece)
        if not (self._has_gaps or self.data.is_in_memory or math.isfinite(loss.item())):
            for _, error in faults.gaps(piece):
                raise error
        return loss

    @np.errstate(all="ignore")
    def _evaluate(
        self, params: ArrayLike, rows: Array | None, gradients: bool
    ) -> tuple[float, Array]:
        summed, slopes, weights = 0.0, np.zeros(self.start.size if gradients else 0), 0.0
        with self.network.running(gradients=gradients):
            self.network.load(self.checked(params), self.start_buffers)
            for loss, weight in map(self.weighed_loss, self.pieces(rows)):
                if weight:
                    summed, weights = summed + weight * loss.item(), weights + weight
                if weight and gradients:
                    slopes += np.float64(weight) * self.network.gradient(loss)
        whole = self.criterion.whole
        return whole(summed, weights), whole(slopes, weights).astype(self.start.dtype)

    def _model_digest(self) -> str:
        """Of the user's model as it is now. What `copy_to` wrote into it counts as no change."""
        now = digest_of(self.model)
        return self._copied.get(now, now)
