"""A linear model or a formula, written out in the table's own units."""

from collections.abc import Mapping

import numpy as np
from rich.text import Text

from downslope.engine.native.memory import Array
from downslope.training.fitting.model import Model
from downslope.views.labels import number
from downslope.views.terminal.console import Line, plain, table

MOST_TERMS = 20  # of a longer rule, those that matter most are shown
MOST_OUTPUTS = 5
FEWEST_DIGITS = 3
_LEFT_SIDES = {"exp": "ln({})", "sigmoid": "log-odds of {}"}


def rule(model: Model, room: int) -> list[Line]:
    """Nothing for a network, which has no rule to read.

    >>> from downslope.tables import read_table
    >>> from downslope.training.fitting.fit import Options, fit_table
    >>> print(*rule(fit_table(read_table("sample:line"), Options()).model, 80))
    y = 2.98x + 2.00
    """
    if model.formula:
        text = model.formula if "=" in model.formula else f"{_left_side(model)} = {model.formula}"
        return [text, *assignments(model.coefficients or {})]
    if not model.is_linear:
        return []
    weights, biases = model.linear()
    if len(biases) > MOST_OUTPUTS:
        return [f"One for each of {len(biases):,} outputs. In Python: load_model(folder).linear()"]
    effects = np.abs(weights * model.encoder.scale[:, None]).max(axis=1)
    shown = np.sort(np.argsort(-effects, kind="stable")[:MOST_TERMS])
    names = [model.encoder.feature_names[at] for at in shown]
    digits = _digits(model, weights, effects)
    if len(biases) > 1:
        lines: list[Line] = [*_columns(model, names, weights[shown], biases, digits, room)]
    else:
        lines = [*_equation(model, names, weights[shown, 0], biases[0], digits, room)]
    if hidden := len(weights) - len(shown):
        lines.append(f"and {hidden:,} terms with smaller effects, which the saved model holds.")
    return lines


def assignments(values: Mapping[str, float]) -> list[Text]:
    return [plain(f"{name} = {number(value, 7)}", "bold") for name, value in values.items()]


def _digits(model: Model, weights: Array, effects: Array) -> int:
    """Large terms that nearly cancel, as a year's does with the intercept, need more digits."""
    with np.errstate(all="ignore"):
        cancelling = np.abs(weights * model.encoder.fill[:, None]).max() / effects.max()
    return FEWEST_DIGITS + int(np.log10(np.clip(np.nan_to_num(cancelling), 1, 1e12)))


def _figure(value: float, digits: int) -> str:
    """With its trailing zeros, which say how far to trust it.

    >>> _figure(1.99776, 3), _figure(-48211.7, 3), _figure(1.5e-7, 3)
    ('2.00', '-48212', '1.50e-07')
    """
    is_long_whole = 10 ** (digits - 1) <= abs(value) < 1e12
    return f"{value:.0f}" if is_long_whole else f"{value:z#.{digits}g}".removesuffix(".")


def _left_side(model: Model) -> str:
    name, classes = model.target.names[0], model.target.classes
    form = _LEFT_SIDES.get(model.loss.activation, "score for {}" if classes else "{}")
    return form.format(f"({name} is {classes[1]})" if classes else name)


def _equation(
    model: Model, names: list[str], weights: Array, bias: float, digits: int, room: int
) -> list[Text]:
    """On one line if it is short, and otherwise with a line for each term."""
    terms = [
        (_figure(abs(value), digits), name, value < 0)
        for value, name in zip(weights, names, strict=True)
    ]
    terms += [(_figure(abs(bias), digits), "", bias < 0)] * bool(bias)
    left = f"{_left_side(model)} ="
    right = " ".join(
        f"{'+-'[int(is_minus)]} {_product(size, name)}" for size, name, is_minus in terms
    )
    line = f"{left} {right[2:] if right[0] == '+' else '-' + right[2:]}"
    if len(line) <= min(room, 70):
        return [plain(line, "bold")]
    width = max(len(size) for size, _, _ in terms)
    rows = [
        f"  {'+-'[int(is_minus)]} {size:<{width}}" + f" * {name}" * bool(name)
        for size, name, is_minus in terms
    ]
    return [plain(left, "bold"), *map(plain, rows)]


def _product(size: str, name: str) -> str:
    is_letter = len(name) == 1 and name.isalpha() and name not in "eE" and "e" not in size
    return size + name if is_letter or not name else f"{size} * {name}"


def _columns(
    model: Model, names: list[str], weights: Array, biases: Array, digits: int, room: int
) -> list[Text]:
    classes = model.target.classes
    head = ["score for" if classes else "", *map(str, classes or model.target.names)]
    pairs = zip([*names, "(intercept)"], [*weights, biases], strict=True)
    rows = [[name, *(_figure(value, digits) for value in values)] for name, values in pairs]
    return table([head, *rows], "<" + ">" * len(biases), room)
