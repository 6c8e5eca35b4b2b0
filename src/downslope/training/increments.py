"""Learning from one chunk of rows at a time."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from downslope.engine.driver import train
from downslope.engine.native.memory import Array
from downslope.engine.optimizers import LBFGS, AdaGrad, Adam
from downslope.engine.record import Record
from downslope.engine.settings import Settings
from downslope.errors import InputError
from downslope.tables import Survey
from downslope.tables.moments import Moments
from downslope.training.examples import Examples, Source
from downslope.training.fitting import Fit
from downslope.training.model import Encoding, Model, Scaling, count_outputs
from downslope.training.options import Options
from downslope.training.problem import Problem, is_scaled, loss_for, pose
from downslope.training.run import Run

SURVEYED_ROWS = 200  # after these, the encoding stays as it is
_PATH_POINTS = 16


@dataclass(frozen=True, eq=False)
class Learner:
    """What one chunk leaves for the next. It holds no rows, and learning makes a new one."""

    model: Model | None = None
    stored: tuple[dict[str, Any], dict[str, Array]] | None = None  # the run so far
    survey: "_Statistics | None" = None  # until enough rows have been seen

    def learn(self, source: Source, options: Options) -> tuple[Self, Fit]:
        """Make one pass over these rows, going on from the last with the optimiser's memory."""
        examples = Examples.of(source, options, self.model and self.model.target)
        encoding, survey = self.model, None
        if self.model is None or self.survey:
            survey = copy.deepcopy(self.survey) or _Statistics()
            encoding = survey.add(examples, options)  # type: ignore[assignment]
        problem = pose(options, examples, None, encoding)
        record = self._train(problem)
        fit = Fit(problem, Run(record))
        is_young = survey and survey.rows < SURVEYED_ROWS
        return type(self)(fit.model, record.to_stored(), survey if is_young else None), fit

    def _train(self, problem: Problem) -> Record:
        objective, settings = problem.objective, self._settings(problem)
        if self.model is None:
            return train(objective, settings)
        if self.stored and self._is_same_model(problem):
            earlier = Record.from_stored(*self.stored, objective)
            if earlier.settings.optimizer.memories == settings.optimizer.memories:
                longer = replace(settings, steps=earlier.steps + settings.steps)
                return train(objective, longer, resume=earlier)
        return train(objective, settings, start=self._carried_over(problem))

    def _settings(self, problem: Problem) -> Settings:
        options, rows = problem.options, len(problem.training)
        request = replace(options.request(), steps=None, epochs=1, patience=None, keep_best=None)
        if isinstance(request.optimizer, LBFGS) or (
            options.schedule and request.schedule.name != "constant"
        ):  # type: ignore[union-attr]
            raise InputError(
                "partial_fit cannot see all the rows or the end of the run, so it takes neither "
                "lbfgs nor a schedule. Leave that out, or use fit."
            )
        optimizer, lr = request.optimizer or Adam(), None
        # AdaGrad's steps shrink as rows arrive, so it settles. Its first ones are too long for a
        # model that is fitted already, which Adam moves gently.
        was_fitted = self.model is not None and not self._began_with(AdaGrad)
        if request.optimizer is None and not options.hidden and not was_fitted:
            optimizer, lr = AdaGrad(), 0.3
        return request.settings(
            problem.objective,
            optimizer=optimizer,
            lr=lr or optimizer.usual_rate,
            batch_size=min(-(-rows // 8), 32),
            path_points=_PATH_POINTS,
        )

    def _began_with(self, kind: type[AdaGrad]) -> bool:
        return bool(self.stored and self.stored[0]["settings"]["optimizer"]["name"] == kind.name)

    def _is_same_model(self, problem: Problem) -> bool:
        assert self.model is not None
        if self.model.hidden != tuple(problem.options.hidden):
            raise InputError("hidden has changed since the last call. Use fit, or a new estimator.")
        old, new = self.model.encoder, problem.encoder
        return old is new or old.feature_names == new.feature_names

    def _carried_over(self, problem: Problem) -> Array:
        """The weights so far, with starting ones for the features that are new."""
        assert self.model is not None
        if self._is_same_model(problem):
            return self.model.params
        old, new = self.model.form, problem.objective.network
        params, width = problem.objective.start.copy(), new.sizes[1]
        params[new.sizes[0] * width :] = self.model.params[old.sizes[0] * width :]  # type: ignore[union-attr]
        known = dict(
            zip(
                self.model.encoder.feature_names,
                self.model.params.reshape(-1)[: old.sizes[0] * width].reshape(-1, width),
                strict=True,
            )
        )  # type: ignore[union-attr]
        for row, name in zip(new.layers(params)[0][0], problem.encoder.feature_names, strict=True):
            row[:] = known.get(name, row)
        return params


class _Statistics:
    """Of the columns and the target, over the first chunks."""

    def __init__(self) -> None:
        self.columns, self.rows = Survey(), 0
        self.targets: Moments | None = None

    def add(self, examples: Examples, options: Options) -> Encoding:
        """Take in these rows, and give the encoding for all so far."""
        target, scaled = examples.target, is_scaled(examples.table, options)
        self.rows += len(examples)
        self.columns.add(examples.table, examples.chosen_rows, examples.table_weights)
        encoder = self.columns.encoder(scaled, options.intercept, keep_constant=True)
        loss = loss_for(options, target)
        scaling = Scaling(np.zeros(count_outputs(target, loss)), 1.0)
        if scaled and loss.degree:
            self.targets = self.targets or Moments(len(scaling.shift))
            weights = np.ones(len(examples)) if examples.weights is None else examples.weights
            self.targets.add(examples.y.reshape(len(examples), -1).T, weights)
            mean, spread = self.targets.mean, self.targets.spread
            size = spread if options.intercept else np.hypot(mean, spread)
            scaling = Scaling(mean * options.intercept, float(size.max()) or 1.0)
        return Encoding(target, encoder, loss, scaling)
