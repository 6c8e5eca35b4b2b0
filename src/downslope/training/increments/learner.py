"""Learning from one chunk of rows at a time."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from downslope.engine.native.memory import Array
from downslope.engine.optimizers import LBFGS, AdaGrad, Adam, Optimizer
from downslope.engine.record import Record, State, Trace
from downslope.engine.schedules import Constant
from downslope.engine.settings import Settings
from downslope.errors import DivergedError, InputError
from downslope.objectives.supervised.network import Network
from downslope.objectives.supervised.objective import Supervised
from downslope.training.fitting.examples import Examples, Source
from downslope.training.fitting.fit import Fit
from downslope.training.fitting.model import Encoding, Model
from downslope.training.fitting.options import Options
from downslope.training.fitting.problem import Data, Problem, encoded, objective_on
from downslope.training.fitting.problem_encoding import weights_by_class
from downslope.training.fitting.scores import best_guess
from downslope.training.increments.encoding import Census
from downslope.training.increments.feed import Feed
from downslope.training.run import Run

LINEAR_RATE = 0.3  # AdaGrad's, on standardised columns
LARGEST_BATCH, FEWEST_STEPS = 32, 8  # of a chunk's pass


@dataclass(frozen=True, eq=False)
class Learner:
    """What one chunk leaves for the next. Learning makes a new one; a pickled one has no rows."""

    model: Model | None = None
    census: Census | None = None  # None if the model's encoding comes from a whole table
    settings: Settings | None = None
    progress: tuple[State, Trace] | None = None
    weighed: tuple[int, float] = (0, 0.0)  # the rows so far, and their weight
    last: tuple[Feed, Examples, Data] | None = None

    def learn(self, source: Source, options: Options) -> Self:
        """Make one pass over these rows, going on from the last with the optimiser's memory."""
        examples = Examples.of(source, options, self.model.target if self.model else None)
        census, encoding = self._encoding(examples, options)
        data, weighed = self._weighted(encoded(options, encoding, examples), examples, options)
        feed, progress = self._feed(options, encoding, examples, data)
        feed.load(data)
        state, trace, blew_up = feed.run(*progress)
        if blew_up:
            raise DivergedError(
                f"Training diverged at the rate {feed.settings.lr:.3g}, so these rows were not "
                "learned. Lower lr, or leave it out."
            )
        model, last = feed.problem.model(state.params), (feed, examples, data)
        return type(self)(model, census, feed.settings, (state, trace), weighed, last)

    def fit(self) -> Fit:
        """The run so far, as a fit to the last chunk."""
        assert self.last and self.progress and self.settings
        (feed, examples, data), (state, trace) = self.last, self.progress
        options, settings = feed.problem.options, replace(self.settings, steps=state.step)
        objective = objective_on(data._replace(X=data.X.copy()), options, feed.problem, examples)
        record = Record(objective, settings, state, trace, "finished", objective.known_fingerprint)
        return Fit(replace(feed.problem, training=examples, objective=objective), Run(record))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"last": None}

    def _encoding(self, examples: Examples, options: Options) -> tuple[Census | None, Encoding]:
        if self.model is None:
            return Census().after(examples, options, None)
        self.model.require_layers(options.hidden)
        if self.census is None:
            return None, self.model
        return self.census.after(examples, options, self.model)

    def _weighted(self, data: Data, examples: Examples, options: Options) -> tuple[Data, Any]:
        """Weights are set against the mean of all so far: within one chunk they could cancel."""
        weights, (rows, total) = data.weights, self.weighed
        if by_class := weights_by_class(options, examples.target):
            factors = np.array([by_class.get(number, 1.0) for number in examples.y.tolist()])
            weights = factors if weights is None else factors * weights
        rows += len(examples)
        if weights is None:
            return data, (rows, total + len(examples))
        total += float(weights.sum())
        return data._replace(weights=weights * (rows / (total or 1))), (rows, total)

    def _feed(
        self, options: Options, encoding: Encoding, examples: Examples, data: Data
    ) -> tuple[Feed, tuple[State, Trace]]:
        """The last feed if it suits these rows, or else a new one; and where to go on from."""
        if self.last and self.progress and _suits(self.last[0], options, encoding, data):
            return self.last[0], self.progress
        even = data._replace(weights=None if data.weights is None else np.ones(len(examples)))
        objective = objective_on(even, options, encoding, examples)
        problem = Problem(*encoding.parts, options, examples, None, objective, None)
        settings = self._settings(problem)
        if self.model and not _has_same_features(self.model, encoding):
            start = _carried_over(self.model, problem)
        elif self.progress and self.settings and self.settings.optimizer == settings.optimizer:
            return Feed(problem, settings, self.progress[0].step), self.progress
        else:
            start = self.model.params if self.model else _fresh_start(objective)
        feed = Feed(problem, settings, 0)
        return feed, feed.standing_start(objective.checked(start))

    def _settings(self, problem: Problem) -> Settings:
        options, request = problem.options, problem.options.request
        if isinstance(request.optimizer, LBFGS) or request.schedule not in (None, Constant()):
            raise InputError(
                "partial_fit cannot see all the rows or the end of the run, so it takes neither "
                "lbfgs nor a schedule. Leave that out, or use fit."
            )
        # AdaGrad's steps shrink as rows arrive, so it settles. Its first ones are too long for a
        # model that is fitted already, which Adam moves gently.
        optimizer: Optimizer
        if request.optimizer is None and not options.hidden and (self.census or not self.model):
            optimizer, lr = AdaGrad(), LINEAR_RATE
        else:
            optimizer = request.optimizer or Adam()
            lr = request.lr or self._safe_rate(optimizer, problem.objective.X)
        rows = request.rows_per_step if request.batch_size else _batch_size(problem.objective)
        steps = problem.objective.steps_per_epoch(rows)
        return Settings(optimizer, lr, steps, rows, clip=request.clip, seed=request.seed)

    def _safe_rate(self, optimizer: Optimizer, X: Any) -> float:
        """The optimiser's usual rate, or less where a step on an average row would overshoot."""
        if optimizer.adaptive:
            return optimizer.usual_rate
        length = max(float((X * X).sum()) / X.shape[0] if type(X) is np.ndarray else 0, X.shape[1])
        safe = (1 - getattr(optimizer, "momentum", 0.0)) / (4 * (length + 1))
        return min(optimizer.usual_rate, safe)


def _batch_size(objective: Supervised) -> int:
    """Every step updates every weight, so rows that touch few of them go in larger batches."""
    usual = min(-(-objective.n_rows // FEWEST_STEPS), LARGEST_BATCH)
    return max(usual, int(objective.start.size / objective.row_work / 8))


def _fresh_start(objective: Supervised) -> Array:
    """Counts cannot be standardised, and small steps would take long to reach their level."""
    start = objective.start.copy()
    if objective.loss.activation == "exp" and objective.targets.any(axis=0).all():
        objective.network.layers(start)[-1][1][:] = best_guess(objective)
    return start


def _suits(feed: Feed, options: Options, encoding: Encoding, data: Data) -> bool:
    problem, X = feed.problem, feed.objective.X
    return (
        problem.options is options
        and problem.encoder is encoding.encoder
        and type(data.X) is type(X) is np.ndarray
        and (data.X.shape, data.X.dtype) == (X.shape, X.dtype)
        and (data.weights is None) == (feed.objective.weights is None)
    )


def _has_same_features(model: Model, encoding: Encoding) -> bool:
    old, new = model.encoder, encoding.encoder
    return old is new or (
        old.expansions == new.expansions and np.array_equal(old.numbers, new.numbers)
    )


def _carried_over(model: Model, problem: Problem) -> Array:
    """The weights so far, with starting ones for the features that are new."""
    old, new, params = model.form, problem.objective.network, problem.objective.start.copy()
    assert isinstance(old, Network)
    width = new.sizes[1]
    params[new.sizes[0] * width :] = model.params[old.sizes[0] * width :]
    known = dict(zip(model.encoder.feature_names, old.layers(model.params)[0][0], strict=True))
    for row, name in zip(new.layers(params)[0][0], problem.encoder.feature_names, strict=True):
        row[:] = known.get(name, row)
    return params
