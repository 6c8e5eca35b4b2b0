"""A typed formula over a table's columns, which it sees in their own units."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.tables import Encoder, Table, Target
from downslope.tables.words import listing, plural, quote
from downslope.training.fitting.examples import Examples
from downslope.training.fitting.model import Encoding
from downslope.training.fitting.options import Options


def complete_rows(options: Options, examples: Examples) -> Examples:
    """The rows with no gap in the formula's columns: a filled-in value would bend the curve."""
    table, inputs = examples.table, inputs_of(options, examples.table, examples.target.names)
    gaps = has_gaps(table, inputs, examples.rows)
    if gaps.all():
        raise InputError(f"Every row has a gap in {listing(map(quote, inputs))}. Fill some in.")
    if not gaps.any():
        return examples
    target = noting_gaps(examples.target, int(gaps.sum()))
    return replace(examples.take(np.flatnonzero(~gaps)), target=target)


def has_gaps(table: Table, inputs: Sequence[str], rows: Array) -> Array:
    return np.logical_or.reduce([np.isnan(table.numbers(name, rows)) for name in inputs])


def noting_gaps(target: Target, count: int) -> Target:
    note = f"Dropped {plural(count, 'row')} with a gap in the formula's columns."
    return replace(target, notes=[*target.notes, note])


def encoder(options: Options, examples: Examples) -> Encoder:
    """The encoder that finds the formula's columns in a table."""
    table, inputs = examples.table, inputs_of(options, examples.table, examples.target.names)
    unused = [name for name in table.names if name not in (*inputs, *examples.target.names)]
    made = Encoder.fit(
        table, examples.rows, target=examples.target, drop=unused, scale=False, keep_constant=True
    )
    require_numbers(inputs, made)
    return made


def require_numbers(inputs: Sequence[str], encoder: Encoder) -> None:
    if others := [quote(name) for name in inputs if name not in encoder.feature_names]:
        raise InputError(f"A formula takes columns of numbers, which {listing(others)} is not.")


def objectives(
    options: Options, encoding: Encoding, training: Examples, validation: Examples | None
) -> tuple[Any, Any]:
    """The curve on the training rows, and on the validation rows if there are any."""
    from downslope.objectives.curve.objective import Curve

    def data(examples: Examples) -> tuple[dict[str, Array], Array, Array | None]:
        names, columns = (
            encoding.encoder.feature_names,
            encoding.encoder.raw(examples.table, examples.rows),
        )
        return dict(zip(names, columns.T, strict=True)), examples.y, examples.weights

    columns, y, weights = data(training)
    curve = Curve(str(options.formula), columns, y, options.start, encoding.loss, weights)
    return curve, None if validation is None else curve.with_data(data(validation))


def inputs_of(options: Options, table: Table, targets: Sequence[str]) -> tuple[str, ...]:
    """The columns that the formula reads."""
    from downslope.objectives.curve.model import CurveModel

    if len(targets) > 1:
        raise InputError(f"A formula predicts one column, not {len(targets)}. Give one target.")
    inputs = CurveModel.read(str(options.formula), table.names, options.start).inputs
    if targets[0] in inputs:
        raise InputError(
            f"The formula uses the target, {quote(targets[0])}. Write it in other columns."
        )
    if not inputs:
        names = listing(quote(name) for name in table.names if name not in targets)
        raise InputError(f"The formula uses no column of the table, which has {names}.")
    return tuple(inputs)
