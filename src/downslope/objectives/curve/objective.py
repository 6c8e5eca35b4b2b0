"""A typed model, fitted to columns of data."""

from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine import checks
from downslope.engine.losses import MSE, Loss, row_weights
from downslope.engine.native.memory import Array
from downslope.engine.objective import digest
from downslope.errors import InputError
from downslope.objectives.creases import along_creases
from downslope.objectives.curve.bends import bend, pull
from downslope.objectives.curve.model import CurveModel, blocks, headers_of, vector
from downslope.objectives.curve.newton import Point, walk
from downslope.objectives.curve.start import chosen_start
from downslope.objectives.formula import CELLS_AT_ONCE, NamedParameters, Start, starting_point
from downslope.objectives.formula_loss import read_loss
from downslope.objectives.holdout import split_rows

_ONES = np.ones(CELLS_AT_ONCE)


class _Block(NamedTuple):
    """Some rows, ready for the formula."""

    inputs: list[Any]  # the parameters, then the columns
    targets: Array
    shares: Array  # of the whole loss


class Curve(NamedParameters):
    """The mean loss between a formula's predictions and `y`.

    The formula reads `columns`, a dict or a data frame, by name and unscaled. Its other names are
    the parameters: in the order of `start` or, without one, alphabetical. They then start at 1,
    unless a search finds a start that ends clearly lower. The formula gives the prediction itself
    under every loss, so under Poisson it is the mean, not its log.

    >>> import downslope as ds
    >>> decay = Curve("a*exp(-b*t)", {"t": [0, 1, 2]}, [8, 4, 2], start={"a": 1, "b": 1})
    >>> ds.descend(decay, optimizer="lbfgs", lr=1, steps=100).params.round(4)
    array([8.    , 0.6931])
    """

    def __init__(
        self,
        text: str,
        columns: Any,
        y: ArrayLike,
        start: Start = None,
        loss: str | Loss = "mse",
        sample_weight: ArrayLike | None = None,
    ) -> None:
        self.loss = read_loss(loss)
        if self.loss.task != "regression":
            raise InputError(f"A curve needs a regression loss such as mse, not {self.loss.name}.")
        self.model = CurveModel.read(text, headers_of(columns), start)
        self.text, self.names, self.inputs = text, self.model.names, self.model.inputs
        self.start = starting_point(self.names, start)
        self.smooth = self.loss.smooth
        self._score = self.model.calculus("log(u)" if self.loss.activation == "exp" else "u")
        self.convex = self.loss.convex and self._score.is_linear
        self.quadratic = self.convex and type(self.loss) is MSE
        self._hold(columns, y, sample_weight)
        if start is None and not self._score.is_linear:
            self.start = chosen_start(self)

    def _hold(self, columns: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> None:
        self.columns = self.model.select(columns)
        self.targets = self.loss.targets(vector("The target", y))[0][:, 0]
        self.n_rows = rows = len(self.targets)
        if not rows:
            raise InputError("There are no rows to fit the curve to.")
        for name, column in self.columns.items():
            if len(column) != rows:
                raise InputError(f"Column {name!r} has {len(column)} rows, but y has {rows}.")
            checks.require_finite(f"Column {name!r}", column)
        self.weights = None if sample_weight is None else row_weights(sample_weight, rows)
        self.data_bytes = self.targets.nbytes * (len(self.columns) + 1)

    def predict(self, params: ArrayLike, columns: Any = None) -> Array:
        """The formula on these columns, or on the curve's own."""
        own = self.columns or {"": self.targets}
        return self.model.predict(self.checked(params), own if columns is None else columns)

    @np.errstate(all="ignore")
    def value(self, params: ArrayLike, rows: Array | None = None) -> float:
        total = 0.0
        for inputs, targets, shares in self._blocks(list(self.checked(params)), rows):
            (scores,) = self._score.value.over(inputs)
            total += shares @ self.loss.formula(scores, targets)[0]
        return float(total)

    @np.errstate(all="ignore")
    def value_and_gradient(
        self, params: ArrayLike, rows: Array | None = None
    ) -> tuple[float, Array]:
        total, gradient = 0.0, np.zeros(self.start.size)
        for block in self._blocks(list(self.checked(params)), rows):
            scores, jacobian = self._linearised(block)
            losses, slopes = self.loss.formula(scores, block.targets)
            total += block.shares @ losses
            gradient += jacobian @ (block.shares * slopes)
        return float(total), gradient

    def hessian(self, params: Array) -> Callable[[Array], Array]:
        @np.errstate(all="ignore")
        def times(direction: Array) -> Array:
            product = np.zeros(self.start.size)
            for block in self._blocks(list(self.checked(params))):
                scores, jacobian = self._linearised(block)
                bends = self._score.hessian_times.over([*block.inputs, *direction])
                slopes = self.loss.formula(scores, block.targets)[1]
                through_loss = bend(self.loss, scores, block.targets) * (direction @ jacobian)
                product += _stacked(bends, block) @ (block.shares * slopes)
                product += jacobian @ (block.shares * through_loss)
            return product

        return times

    @np.errstate(all="ignore")
    def around(self, params: Array) -> Point:
        """The loss and its Gauss-Newton parabola at some parameters, or at each row of them."""
        values, sums = list(params.T[..., None] if params.ndim > 1 else params), list[Any]()
        for block in self._blocks(values):
            scores, jacobian = self._linearised(block)
            losses, slopes = self.loss.formula(scores, block.targets)
            weighed = (
                jacobian * (block.shares * pull(self.loss, scores, block.targets))[..., None, :]
            )
            gradient = jacobian @ (block.shares * slopes)[..., None]
            parts = [losses @ block.shares, gradient[..., 0], weighed @ jacobian.mT]
            sums = [a + b for a, b in zip(sums, parts, strict=True)] if sums else parts
        return Point(params, *sums)

    @np.errstate(all="ignore")
    def preconditioner(self, params: Array) -> Array | None:
        point = self.around(params)
        if not (np.isfinite(point.normal).all() and point.normal.any()):
            return None
        sizes = np.where(point.sizes > 0, point.sizes, point.sizes.max())
        strengths, directions = np.linalg.eigh(point.normal / sizes / sizes[:, None])
        return directions / np.sqrt(np.maximum(strengths, 1e-10)) / sizes[:, None]

    @np.errstate(all="ignore")
    def shortcut(self, params: Array) -> list[tuple[Array, float, Array]]:
        """Levenberg-Marquardt. On many rows, its first step is to the fit of a sample."""
        if not self.smooth:
            return along_creases(self, params)
        if self.quadratic:
            return []
        sample = self.sample(1024) if self.n_rows > CELLS_AT_ONCE else self
        path = walk(sample.around, params, most_trials=500)
        if sample is not self:
            path = walk(self.around, path[-1].params if path else params, most_trials=30)
        return [(p.params, float(p.loss), p.gradient) for p in path if p.params is not params]

    @property
    def row_work(self) -> float:
        return 30.0 * self._score.operations

    def sample(self, count: int) -> Self:
        """The same curve on at most so many of its rows."""
        if self.n_rows <= count:
            return self
        counted = self._counted_rows()
        chosen = np.random.default_rng(0).choice(counted, min(count, len(counted)), replace=False)
        return self.subset(np.sort(chosen))

    def _counted_rows(self) -> Array:
        return np.arange(self.n_rows) if self.weights is None else np.flatnonzero(self.weights)

    @property
    def lowest(self) -> float | None:
        return self.loss.lowest(self.targets[:, None], self.weights, 1)

    def subset(self, rows: ArrayLike) -> Self:
        """The same curve on some of its rows."""
        chosen = np.asarray(rows)
        columns = {name: column[chosen] for name, column in self.columns.items()}
        weights = None if self.weights is None else self.weights[chosen]
        return self.with_data((columns, self.targets[chosen], weights))

    def with_data(self, data: Any) -> Self:
        """The same curve on `(columns, y)` or `(columns, y, sample_weight)`."""
        if not (isinstance(data, tuple | list) and len(data) in (2, 3)):
            raise InputError("Give a curve's validation data as (columns, y).")
        other = copy(self)
        vars(other).pop("known_fingerprint", None)
        other._hold(*data)
        return other

    def split(self, share: float, seed: int = 0) -> tuple[Self, Self]:
        counted = self._counted_rows()
        kept, held_out = split_rows(len(counted), share, seed)
        return self.subset(counted[kept]), self.subset(counted[held_out])

    def facts(self, params: Array) -> dict[str, Any]:
        guess = self.loss.best_constant(self.targets[:, None], self.weights, 1)
        scores = np.full(self.n_rows, guess[0])
        return {"constant_loss": self.loss(scores, self.targets, self.weights)}

    def fingerprint(self) -> str:
        return digest(self.model, self.loss, self.targets, self.weights, *self.columns.values())

    def __repr__(self) -> str:
        return f"<Curve {self.text!r}: {', '.join(self.names)}; {self.n_rows} rows>"

    def _blocks(self, values: list[Any], rows: Array | None = None) -> Iterator[_Block]:
        count = self.n_rows if rows is None else len(rows)
        for block in blocks(count):
            chosen: Any = block if rows is None else rows[block]
            if self.weights is not None:  # a weightless row may be one where the formula fails
                numbers = np.arange(*block.indices(count)) if rows is None else chosen
                chosen = numbers[self.weights[chosen] > 0]
            targets = self.targets[chosen]
            weights = _ONES[: len(targets)] if self.weights is None else self.weights[chosen]
            columns = [column[chosen] for column in self.columns.values()]
            yield _Block(values + columns, targets, weights / count)

    def _linearised(self, block: _Block) -> tuple[Array, Array]:
        """Each row's score, and below that its slope with respect to each parameter."""
        stacked = _stacked(self._score.value_and_slopes.over(block.inputs), block)
        return stacked[..., 0, :], stacked[..., 1:, :]


def _stacked(outputs: Any, block: _Block) -> Array:
    """A formula's outputs as the lines of a matrix, though some are the same for every row."""
    stacked = np.empty((*block.inputs[0].shape[:-1], len(outputs), len(block.targets)))
    for line, output in enumerate(outputs):
        stacked[..., line, :] = output
    return stacked
