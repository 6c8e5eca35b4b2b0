"""The contract in the middle: a flat parameter vector in, loss and gradient out.

A subclass sets `start` and writes `value_and_gradient`. Everything else has a default that works
for any objective, and is there to be overridden by one that knows a faster or a truer way.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import checks
from downslope.engine.differences import hessian_by_differences
from downslope.engine.native.memory import Array
from downslope.errors import InputError

if TYPE_CHECKING:
    from downslope.engine.record import State, Trace
    from downslope.engine.settings import Settings
    from downslope.engine.stepper import Stepper


class Batch(NamedTuple):
    """What one training step is to look at."""

    rows: Array | None  # None: all of them
    step: int  # counted from the start of the run; with `seed`, the key to any randomness
    seed: int
    buffers: Array  # the run's own, to be updated in place


class Objective(ABC):
    """Something to minimise. Every optimiser, instrument and picture works on every objective."""

    start: Array  # the starting parameters; their dtype is the working precision
    start_buffers: Array = np.empty(0)  # what training changes without a gradient (BatchNorm)
    n_rows: int = 0  # 0: there is no data to take batches of
    data_bytes: int | None = None  # a run keeps its own memory in proportion to this
    convex: bool = False  # whether that is known for certain
    quadratic: bool = False  # likewise
    smooth: bool = True  # False: the loss is built of flat facets (MAE, hinge), with no curvature
    view: tuple[tuple[float, float], ...] | None = None  # each parameter's range worth drawing
    noisy: bool = False  # whether training adds randomness of its own (dropout)
    concurrent: bool = False  # whether several threads at once are both safe and faster
    call_work: float = 1e5  # multiply-adds that take as long as a gradient call, rows apart

    @abstractmethod
    def value_and_gradient(
        self, params: ArrayLike, rows: Array | None = None
    ) -> tuple[float, Array]:
        """The loss and its gradient on these rows, or on all. No dropout: two calls agree."""

    def __call__(self, params: ArrayLike, rows: Array | None = None) -> tuple[float, Array]:
        return self.value_and_gradient(params, rows)

    def value(self, params: ArrayLike, rows: Array | None = None) -> float:
        """The loss alone. Where it is undefined or overflows: NaN or infinite, not an error."""
        return self.value_and_gradient(params, rows)[0]

    def checked(self, params: ArrayLike) -> Array:
        """Parameters as a flat vector of the working precision."""
        given = checks.floats("params", params)
        if given.shape != self.start.shape:
            raise InputError(
                f"params has the shape {given.shape}. This objective takes a flat vector of "
                f"{self.start.size} numbers."
            )
        if given.dtype == self.start.dtype:
            return given
        with np.errstate(over="ignore"):
            return given.astype(self.start.dtype)

    def name_of(self, index: int) -> str:
        """What to call one parameter."""
        return f"p{index}"

    @property
    def lowest(self) -> float | None:
        """A value that the loss cannot go below, if one is known."""
        return None

    @property
    def row_work(self) -> float:
        """Multiply-adds in one row's forward pass. Trials are budgeted by work, never by time."""
        return self.start.size

    # Training

    def training_gradient(self, params: Array, batch: Batch) -> tuple[float, Array]:
        """Loss and gradient for one step of a run, with dropout and the like switched on."""
        return self.value_and_gradient(params, batch.rows)

    def steps_per_epoch(self, batch_size: int | None) -> int:
        """The short last batch counts. An objective with batches of its own says how many."""
        return -(-self.n_rows // batch_size) if batch_size and self.n_rows else 1

    def stepper(self, settings: "Settings", state: "State", trace: "Trace") -> "Stepper":
        """What takes a run's steps. By default, the engine's loop around `training_gradient`."""
        from downslope.engine.stepper import python_stepper

        return python_stepper(self, settings, state, trace)

    def with_buffers(self, buffers: Array) -> "Objective":
        """The same objective, evaluated with the buffers that a run ended on."""
        return self

    def with_data(self, data: Any) -> "Objective":
        """The same model on other data, with no penalty: for validation."""
        raise InputError(
            f"A {type(self).__name__} has no data to validate on. Leave validation out."
        )

    def split(self, share: float, seed: int = 0) -> tuple["Objective", "Objective"]:
        """Hold out a share of the rows: an objective to train on, and one to validate on."""
        raise InputError(f"A {type(self).__name__} cannot hold out rows. Give validation data.")

    def preconditioner(self, params: Array) -> Any:
        """A matrix P with P @ P.T near the inverse Hessian, or None. It needs only `@` and `T`."""
        return None

    def shortcut(self, params: Array) -> Sequence[tuple[Array, float, Array]]:
        """Steps to a minimum by a method of its own, as (params, loss, gradient); or none."""
        return []

    def balanced_start(self) -> Array | None:
        """A start that suits the scale of the data, where the usual one does not."""
        return None

    # Instruments

    def precise(self) -> "Objective":
        """The same objective in float64, if it can be had."""
        return self

    def hessian(self, params: Array) -> Callable[[Array], Array]:
        """A function that multiplies a vector by the Hessian. By default, from two gradients."""
        exact = self.precise()
        return hessian_by_differences(lambda point: exact(point)[1], params)

    def filters(self) -> Array | None:
        """Each parameter's unit or filter, as a number (-1: a bias or the like); or None."""
        return None

    def plane(self, center: Array, across: Array, up: Array, xs: Array, ys: Array) -> Array:
        """values[j, i] is the loss at center + xs[i] * across + ys[j] * up."""
        from downslope.engine import progress

        values = np.empty((len(ys), len(xs)))
        for j, y in enumerate(ys):
            values[j] = [self.value(center + x * across + y * up) for x in xs]
            progress.report("landscape", j + 1, len(ys))
        return values

    def facts(self, params: Array) -> dict[str, Any]:
        """What only this kind of objective can tell a diagnosis: see `instruments.facts`."""
        return {}

    # Has it changed?

    def fingerprint(self) -> str:
        """A digest of the data and the model as they are now."""
        return digest(type(self).__name__, self.start)

    @cached_property
    def known_fingerprint(self) -> str:
        """The fingerprint when it was last taken. Runs note this one, which costs them nothing."""
        return self.fingerprint()


def digest(*parts: Any) -> str:
    """A short digest of arrays and plain values."""
    summary = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        summary.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
    return summary.hexdigest()[:32]
