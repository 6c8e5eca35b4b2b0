"""From a table to an objective: the target, the loss, the encoding and the held-out rows."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from downslope.engine.losses import Loss
from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.supervised.objective import Supervised
from downslope.tables import Table, giveaways
from downslope.tables.words import listing, quote
from downslope.training.fitting import problem_formula, problem_size
from downslope.training.fitting.examples import Examples, Source
from downslope.training.fitting.model import Encoding, Model, Scaling
from downslope.training.fitting.options import Options
from downslope.training.fitting.problem_encoding import encoding_for, is_scaled, weights_by_class

HELD_OUT_SHARE = 0.2
FEWEST_TO_HOLD_OUT = 20  # rows; a score on a fifth of fewer says nothing
MOST_HELD_OUT = 20_000  # rows; they fix a score to under 1%


class Data(NamedTuple):
    X: Any
    y: Array
    weights: Array | None


@dataclass(frozen=True, eq=False, repr=False)
class Problem(Encoding):
    """A table made ready for training. `objective` is on standardised columns and target."""

    options: Options
    training: Examples
    validation: Examples | None
    objective: Any  # a Supervised or a Curve
    held_out: Any
    streams: ClassVar[bool] = False  # whether the rows are on disk

    @property
    def rows(self) -> Array:
        """The table's row for each of the objective's."""
        return self.training.rows

    @property
    def scaled(self) -> bool:
        return is_scaled(self.training.table, self.options)

    @property
    def loss_unit(self) -> float:
        """What to multiply the objective's loss by, to have it in the user's units."""
        with np.errstate(over="ignore"):
            return float(np.float64(self.scaling.unit) ** (self.loss.degree or 0))

    @property
    def penalty_unit(self) -> float:
        """The same for `l2`. A network's is always on the weights as they are trained."""
        return _penalty_unit(self.options, self.loss, self.scaling)

    @property
    def notes(self) -> list[str]:
        """What was done to the table, and what was picked, in sentences."""
        table, target = self.training.table, self.target
        found = [] if self.options.formula else self._giveaways()
        picked = self._picked()
        return [*table.notes, *target.notes, *self.encoder.notes, *found, *picked]

    def model(self, params: Array) -> Model:
        """The model with these parameters of the objective."""
        form = self.objective.model if self.options.formula else self.objective.network
        return Model(*self.parts, form, params)

    def posed_on(self, training: Examples, validation: Examples) -> "Problem":
        """The same options on a split of the rows, with an encoding of its own."""
        return pose(self.options, training, validation)

    def regularised(self, **changes: Any) -> Self:
        """The same with another `l2` (the objective's own) or `dropout`, noted in the options."""
        noted = changes | {"l2": changes.get("l2", self.objective.l2) * self.penalty_unit}
        options = replace(self.options, **noted)
        return replace(self, options=options, objective=self.objective.replace(**changes))

    def _giveaways(self) -> list[str]:
        training = self.training
        if not training.has_own_target:
            return []
        return giveaways(training.table, self.encoder, self.target, training.rows)

    def _picked(self) -> list[str]:
        target, loss = self.target, self.loss
        names, classes = listing(map(quote, target.names)), len(target.classes)
        task = (
            f"Classification of {names} into {classes:,} classes"
            if classes
            else f"Regression on {names}"
        )
        notes = [f"{task}, with the {loss.name} loss and {loss.activation} output."]
        if target.ambiguous:
            remedy = "For a quantity, give --task regression."
            notes.append(f"Its few whole numbers were taken as classes. {remedy}")
        return notes


def prepare(
    table: Table | Source,
    options: Options,
    validation: Table | Source | None = None,
    *,
    like: Encoding | None = None,
) -> Problem:
    """Make the objective that `fit` would train, and train nothing.

    Every row is trained on, unless the run needs some to validate on and `validation` gives none:
    see `Options.is_watched`. `like` lends a model's encoding.

    >>> from downslope.tables import as_table
    >>> problem = prepare(as_table({"x": [1, 2, 3], "y": [10, 30, 20]}), Options(target="y"))
    >>> round(problem.objective.value(problem.objective.start) * problem.loss_unit, 3)
    66.667
    """
    training = _examples(table, options, like and like.target)
    held = None if validation is None else _examples(validation, options, training.target)
    share = share_to_hold_out(options, len(training))
    if held is None and share and options.is_watched:
        training, held = training.split(share, options.seed)
    return pose(options, training, held, like)


def share_to_hold_out(options: Options, rows: int) -> float:
    if options.validation == 0 and options.stops_early:
        raise InputError(
            "Early stopping needs rows to validate on. Give a validation share above 0."
        )
    if options.validation is not None:
        return options.validation
    is_worth_it = rows >= FEWEST_TO_HOLD_OUT or options.stops_early
    return min(HELD_OUT_SHARE, MOST_HELD_OUT / rows) if is_worth_it else 0.0


def pose(
    options: Options, training: Examples, validation: Examples | None, like: Encoding | None = None
) -> Problem:
    """The problem on these very rows. Its encoding is learned from `training`, or is `like`."""
    encoding = like or encoding_for(options, training)
    build = problem_formula.objectives if options.formula else _objectives
    objective, held_out = build(options, encoding, training, validation)
    return Problem(*encoding.parts, options, training, validation, objective, held_out)


def _examples(source: Table | Source, options: Options, target: Any) -> Examples:
    examples = Examples.of(source, options, target)
    return problem_formula.complete_rows(options, examples) if options.formula else examples


def encoded(options: Options, encoding: Encoding, examples: Examples) -> Data:
    """These rows as the numbers that the model is trained on."""
    storage, scaling = (
        problem_size.precisions(options, examples, encoding.encoder)[0],
        encoding.scaling,
    )
    X = encoding.encoder.transform(examples.table, examples.chosen_rows, storage)
    y = examples.y if examples.target.classes else (examples.y - scaling.shift) / scaling.unit
    return Data(X, y, examples.weights)


def objective_on(
    data: Data, options: Options, encoding: Encoding, examples: Examples, class_weight: Any = None
) -> Supervised:
    """The model that the options describe, on the encoded examples."""
    encoder, loss, scaling = encoding.encoder, encoding.loss, encoding.scaling
    return Supervised(
        data.X,
        data.y,
        loss.rescaled(scaling.unit),
        options.hidden,
        options.activation,
        options.intercept,
        data.weights,
        (options.l2 or 0.0) / _penalty_unit(options, loss, scaling),
        options.seed,
        class_weight=class_weight,
        dropout=options.dropout or 0.0,
        dtype=problem_size.precisions(options, examples, encoder)[1],
        outputs=len(scaling.shift),
        columns=None if examples.table.sparse else encoder.feature_names,
    )


def _objectives(
    options: Options, encoding: Encoding, training: Examples, validation: Examples | None
) -> tuple[Supervised, Supervised | None]:
    problem_size.require_room(options, training, encoding)
    data, by_class = (
        encoded(options, encoding, training),
        weights_by_class(options, training.target),
    )
    objective = objective_on(data, options, encoding, training, by_class)
    if validation is None:
        return objective, None
    return objective, objective.with_data(encoded(options, encoding, validation))


def _penalty_unit(options: Options, loss: Loss, scaling: Scaling) -> float:
    return 1.0 if options.hidden else scaling.unit ** ((loss.degree or 2) - 2)
