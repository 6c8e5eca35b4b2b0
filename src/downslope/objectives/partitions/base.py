"""A loss that is the weighted sum of its parts' losses, wherever the parts are kept."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from operator import add, methodcaller
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import progress
from downslope.engine.native.memory import Array
from downslope.engine.objective import Batch, Objective

SAMPLE_ROWS = 2**15
_FLAGS = "start convex quadratic smooth noisy concurrent call_work loss"
_OF_SOME = "network l2 model names text"  # a Supervised has the first two, a Curve the rest


class Partitioned(Objective):
    """Each part is the same `Supervised` or `Curve` on rows of its own, with the whole penalty.

    A part's share is that of its rows, so the shares add up to 1 and the penalty counts once.
    """

    network: Any
    l2: float

    def _take_after(self, like: Any, rows: int) -> None:
        """`like` is the same model, on any rows."""
        self.like, self.n_rows = like, rows
        for name in _FLAGS.split() + [name for name in _OF_SOME.split() if hasattr(like, name)]:
            setattr(self, name, getattr(like, name))

    @abstractmethod
    def each(self, work: Callable[[Any], Any]) -> Iterator[tuple[float, Any]]:
        """Each part's share, and what `work` makes of the part. The order is always the same."""

    @abstractmethod
    def on_rows(self, method: str, params: ArrayLike, rows: Array) -> Any:
        """What a method of that name gives on some rows alone."""

    @abstractmethod
    def sample(self, count: int = SAMPLE_ROWS) -> Any:
        """The same model on a fair sample of the rows, in memory: enough for a quick look."""

    def _mean(self, work: Callable[[Any], tuple]) -> list[Any]:
        sums: list[Any] = []
        with np.errstate(all="ignore"):
            for share, terms in self.each(work):
                terms = [share * np.asarray(term, np.float64) for term in terms]
                sums = list(map(add, sums, terms)) if sums else terms
        return sums

    def _mean_gradient(self, method: str, *arguments: Any) -> tuple[float, Array]:
        loss, gradient = self._mean(methodcaller(method, *arguments))
        with np.errstate(over="ignore"):
            return float(loss), gradient.astype(self.start.dtype)

    def value_and_gradient(
        self, params: ArrayLike, rows: Array | None = None
    ) -> tuple[float, Array]:
        if rows is not None:
            return self.on_rows("value_and_gradient", params, rows)
        return self._mean_gradient("value_and_gradient", self.checked(params))

    def value(self, params: ArrayLike, rows: Array | None = None) -> float:
        if rows is not None:
            return self.on_rows("value", params, rows)
        return float(self._mean(partial(_alone, "value", (self.checked(params),)))[0])

    def training_gradient(self, params: Array, batch: Batch) -> tuple[float, Array]:
        if batch.rows is not None:
            return super().training_gradient(params, batch)
        return self._mean_gradient("training_gradient", params, batch)

    def hessian(self, params: Array) -> Callable[[Array], Array]:
        return lambda vector: self._mean(partial(_hessian_times, params, vector))[0]

    def plane(self, center: Array, across: Array, up: Array, xs: Array, ys: Array) -> Array:
        with progress.stage("landscape"):
            return self._mean(partial(_alone, "plane", (center, across, up, xs, ys)))[0]

    def preconditioner(self, params: Array) -> Any:
        from downslope.objectives.supervised.whitening import wants_correlations, whitening

        if not hasattr(self, "network"):
            return type(self.sample()).preconditioner(self, params)  # a curve's needs only `around`
        if not self.network.is_linear:
            return self.sample().preconditioner(params)
        correlations = wants_correlations(self.n_rows, self.network.sizes[0])
        found = self.each(partial(_moments, self.checked(params), correlations))
        parts = (moments for _, moments in found)
        return whitening(parts, self, self.sample().X.dtype)

    def balanced_start(self) -> Array | None:
        return self.sample().balanced_start()

    def shortcut(self, params: Array) -> Sequence[tuple[Array, float, Array]]:
        """A curve's own, which needs only `around` and `sample` unless the loss has creases."""
        return type(self.sample()).shortcut(self, params) if self.smooth else []

    def around(self, params: Array) -> Any:
        """A curve's loss, gradient and Gauss-Newton matrix."""
        from downslope.objectives.curve.newton import Point

        return Point(params, *self._mean(partial(_around, params)))

    def name_of(self, index: int) -> str:
        return self.like.name_of(index)

    def filters(self) -> Array | None:
        return self.like.filters()

    @property
    def row_work(self) -> float:
        return self.like.row_work


def _alone(method: str, arguments: tuple, part: Any) -> tuple[Any]:
    with np.errstate(all="ignore"):
        return (getattr(part, method)(*arguments),)


def _hessian_times(params: Array, vector: Array, part: Any) -> tuple[Array]:
    with np.errstate(all="ignore"):
        return (part.hessian(params)(vector),)


def _around(params: Array, part: Any) -> tuple:
    point = part.around(params)
    return point.loss, point.gradient, point.normal


def _moments(params: Array, correlations: bool, part: Any) -> Any:
    from downslope.objectives.supervised.whitening import moments

    with np.errstate(all="ignore"):
        return reduce(add, moments(part, params, correlations))
