"""From a table to an objective: the target, the loss, the encoding and the held-out rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from downslope.engine.losses import MAE, MSE, BinaryCrossEntropy, CrossEntropy, Loss
from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.supervised import Supervised
from downslope.tables import Encoder, Table, Target, giveaways
from downslope.tables.words import listing, quote
from downslope.training import problem_formula, problem_size
from downslope.training.examples import Examples, Source
from downslope.training.model import Encoding, Model, Scaling, count_outputs
from downslope.training.options import Options

HELD_OUT_SHARE = 0.2
FEWEST_TO_HOLD_OUT = 20  # rows; a score on a fifth of fewer says nothing
MOST_HELD_OUT = 50_000  # rows; more would sharpen no score


@dataclass(frozen=True, eq=False, repr=False)
class Problem(Encoding):
    """A table made ready for training. `objective` is on standardised columns and target."""

    options: Options
    training: Examples
    validation: Examples | None
    objective: Any  # a Supervised or a Curve
    held_out: Any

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
        return Model(self.target, self.encoder, self.loss, self.scaling, form, params)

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
            notes += [
                "Its few whole numbers were taken as classes. For a quantity, give --task regression."
            ]
        return notes


def prepare(
    table: Table | Source,
    options: Options,
    validation: Table | Source | None = None,
    *,
    like: Encoding | None = None,
) -> Problem:
    """Make the objective that `fit` would train, and train nothing.

    A network keeps some rows back to validate on, unless `validation` is given. A linear model or
    a formula takes every row, unless it is to stop early. `like` lends a model's encoding.

    >>> from downslope.tables import as_table
    >>> problem = prepare(as_table({"x": [1, 2, 3], "y": [10, 30, 20]}), Options(target="y"))
    >>> round(problem.objective.value(problem.objective.start) * problem.loss_unit, 3)
    66.667
    """
    training = _examples(table, options, like and like.target)
    held = None if validation is None else _examples(validation, options, training.target)
    share = share_to_hold_out(options, len(training))
    if held is None and share and (options.hidden or options.stops_early):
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
    encoding = like or _encoding(options, training)
    build = problem_formula.objectives if options.formula else _objectives
    objective, held_out = build(options, encoding, training, validation)
    parts = encoding.target, encoding.encoder, encoding.loss, encoding.scaling
    return Problem(*parts, options, training, validation, objective, held_out)


def _encoding(options: Options, examples: Examples) -> Encoding:
    loss = loss_for(options, examples.target)
    encoder = (problem_formula.encoder if options.formula else _encoder)(options, examples)
    return Encoding(examples.target, encoder, loss, _scaling(options, examples, loss))


def _objectives(
    options: Options, encoding: Encoding, training: Examples, validation: Examples | None
) -> tuple[Supervised, Supervised | None]:
    encoder, loss, scaling = encoding.encoder, encoding.loss, encoding.scaling
    storage, precision = problem_size.precisions(options, training, encoder)
    outputs = count_outputs(training.target, loss)
    problem_size.require_room(options, training, encoder, outputs, storage)

    def data(examples: Examples) -> tuple[Any, Array, Array | None]:
        X = encoder.transform(examples.table, examples.chosen_rows, storage)
        y = examples.y if examples.target.classes else (examples.y - scaling.shift) / scaling.unit
        return X, y, examples.weights

    X, y, weights = data(training)
    objective = Supervised(
        X,
        y,
        loss.rescaled(scaling.unit),
        options.hidden,
        options.activation,
        options.intercept,
        weights,
        (options.l2 or 0.0) / _penalty_unit(options, loss, scaling),
        options.seed,
        class_weight=_class_weight(options, training),
        dropout=options.dropout or 0.0,
        dtype=precision,
        outputs=outputs,
        columns=None if training.table.sparse else encoder.feature_names,
    )
    return objective, None if validation is None else objective.with_data(data(validation))


def _scaling(options: Options, examples: Examples, loss: Loss) -> Scaling:
    """Centre and spread of the target. They are robust ones, unless the loss is the squared error."""
    if not (is_scaled(examples.table, options) and loss.degree):
        return Scaling(np.zeros(count_outputs(examples.target, loss)), 1.0)
    y, weights = examples.y.reshape(len(examples), -1), examples.weights
    gauge = MSE() if loss == MSE() else MAE()
    shift = gauge.best_constant(y, weights, y.shape[1]) * options.intercept
    distances = np.abs(y - shift)
    if not (farthest := distances.max()):
        return Scaling(shift, 1.0)
    squares = (distances / farthest) ** 2
    typical = gauge.best_constant(squares, weights, y.shape[1]).mean()
    return Scaling(shift, float(farthest * np.sqrt(typical or squares.mean())))


def _examples(source: Table | Source, options: Options, target: Any) -> Examples:
    examples = Examples.of(source, options, target)
    return problem_formula.complete_rows(options, examples) if options.formula else examples


def is_scaled(table: Table, options: Options) -> bool:
    """Whether the columns, and the target where its loss allows, are standardised."""
    return bool(options.scale) and not table.leave_unscaled and not options.formula


def _penalty_unit(options: Options, loss: Loss, scaling: Scaling) -> float:
    return 1.0 if options.hidden else scaling.unit ** ((loss.degree or 2) - 2)


def loss_for(options: Options, target: Target) -> Loss:
    """The loss that was asked for, if it suits the target, or the usual one."""
    classes, loss = len(target.classes), options.loss
    if loss is None:
        return CrossEntropy() if classes > 2 else BinaryCrossEntropy() if classes else MSE()
    if classes > 2 and loss.activation == "sigmoid":
        raise InputError(
            f"{loss.name} is for two classes, and there are {classes}. Use cross_entropy."
        )
    if not classes and loss.task == "classification" and loss.activation != "sigmoid":
        raise InputError(
            f"The {loss.name} loss is for classes. For a regression, use mse or the like."
        )
    return loss


def _encoder(options: Options, examples: Examples, keep_constant: bool = False) -> Encoder:
    table = examples.table
    try:
        return Encoder.fit(
            table,
            examples.chosen_rows,
            examples.table_weights,
            target=examples.target if examples.has_own_target else None,
            drop=[*options.drop, *([] if options.weight is None else [options.weight])],
            scale=is_scaled(table, options),
            center=options.intercept,
            keep_constant=keep_constant or not options.intercept,  # it may be the user's intercept
        )
    except InputError:
        if keep_constant or examples.has_own_target:
            raise
        return _encoder(options, examples, True)  # an X that never varies still has an intercept


def _class_weight(options: Options, examples: Examples) -> Any:
    """The weights by label, as weights by class number."""
    given, target = options.class_weight, examples.target
    if not isinstance(given, dict) or not target.classes:
        return given
    meaning = target.schema.meaning(target.schema.targets[0])
    numbers = {meaning.key(label): number for number, label in enumerate(target.classes)}
    if strangers := [quote(label) for label in given if meaning.key(label) not in numbers]:
        raise InputError(
            f"class_weight names {listing(strangers)}, but the classes are "
            f"{listing(map(quote, target.classes))}."
        )
    return {numbers[meaning.key(label)]: weight for label, weight in given.items()}
