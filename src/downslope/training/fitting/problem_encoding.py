"""What a fit learns before it trains: the loss, and the scales of the columns and the target."""

from dataclasses import replace
from typing import Any

import numpy as np

from downslope.engine.losses import MAE, MSE, BinaryCrossEntropy, CrossEntropy, Loss
from downslope.errors import InputError
from downslope.tables import Encoder, Table, Target
from downslope.tables.words import listing, quote
from downslope.training.fitting import problem_formula
from downslope.training.fitting.examples import Examples
from downslope.training.fitting.model import Encoding, Scaling, count_outputs
from downslope.training.fitting.options import Options

_GLANCE_ROWS, _SAMPLE_VALUES = 63, 2**22


def encoding_for(options: Options, examples: Examples, encoder: Encoder | None = None) -> Encoding:
    """The encoding that these rows teach. A sample comes with the `encoder` of its whole table."""
    loss = loss_for(options, examples.target)
    encoder = encoder or (problem_formula.encoder if options.formula else _encoder)(
        options, examples
    )
    if options.hidden and is_scaled(examples.table, options):
        encoder = _calmed(encoder, examples)
    return Encoding(examples.target, encoder, loss, scaling_for(options, examples, loss))


def is_scaled(table: Table, options: Options) -> bool:
    """Whether the columns, and the target where its loss allows, are standardised."""
    return bool(options.scale) and not table.leave_unscaled and not options.formula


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


def weights_by_class(options: Options, target: Target) -> Any:
    """The weights by label, as weights by class number."""
    given = options.class_weight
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


def scaling_for(options: Options, examples: Examples, loss: Loss) -> Scaling:
    """Centre and spread of the target: robust ones, unless the loss is the squared error."""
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


def _calmed(encoder: Encoder, examples: Examples) -> Encoder:
    """A column that holds one value in most rows is scaled so that the others lie about 1 from it.

    Standardised, a pixel that is seldom lit is 50 when it is, and those rows get learned by heart.
    """
    table, rows, width = examples.table, examples.rows, len(encoder.scale)
    if table.sparse:
        X = encoder.transform(table, examples.chosen_rows)
        counts = np.bincount(X.indices, X.data != 0, width)
        squares, total = np.bincount(X.indices, X.data**2, width), len(rows)
    else:
        glance = encoder.transform(table, _spaced(rows, _GLANCE_ROWS), np.float32)
        usual = np.sort(glance, axis=0)[len(glance) // 2]
        if not ((glance == usual).mean(axis=0)[: len(encoder.numbers)] > 1 / 3).any():
            return encoder
        sample = _spaced(rows, max(_SAMPLE_VALUES // width, 1000))
        gaps, total = encoder.transform(table, sample, np.float32) - usual, len(sample)
        counts, squares = np.count_nonzero(gaps, axis=0), np.einsum("ij,ij->j", gaps, gaps)
    typical = np.sqrt(np.where(counts > 0, squares, total) / np.maximum(counts, 1))
    is_calmed = (counts < total / 2) & (typical > 1) & (np.arange(width) < len(encoder.numbers))
    return replace(encoder, scale=encoder.scale * np.where(is_calmed, typical, 1))


def _spaced(rows: Any, count: int) -> Any:
    """About this many of the rows, spread over them with no period that the data could share."""
    if len(rows) <= count:
        return rows
    golden = np.arange(count) * (5**0.5 - 1) / 2 % 1
    return rows[np.unique((golden * len(rows)).astype(int))]
