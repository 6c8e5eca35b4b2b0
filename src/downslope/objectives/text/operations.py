"""All that a formula can do. Nothing outside these tables can be reached from text.

Slopes and shorthands are formulas themselves: u and v are the arguments, and w is the result.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Operation(NamedTuple):
    on_floats: Callable[..., float]  # quick, but raises where the result is not a finite number
    on_arrays: Callable[..., Any]
    slopes: tuple[str, ...]  # with respect to each argument


def _times(u: Any, v: Any) -> Any:
    """A product in which zero beats infinity: what has no effect passes no slope on."""
    product = u * v
    return np.where((u == 0) | (v == 0), 0.0, product) if np.isnan(product).any() else product


def _erf(u: Any) -> Any:
    from scipy.special import erf

    return erf(u)


def _softplus(u: float) -> float:
    return max(u, 0.0) + math.log1p(math.exp(-abs(u)))


ARITHMETIC = {
    "+": Operation(operator.add, np.add, ("1", "1")),
    "-": Operation(operator.sub, np.subtract, ("1", "-1")),
    "*": Operation(operator.mul, np.multiply, ("v", "u")),
    "/": Operation(operator.truediv, np.divide, ("1/v", "-w * (1/v)")),
    "^": Operation(math.pow, np.power, ("v * u^(v - 1)", "w * log(u)")),
    "negative": Operation(operator.neg, np.negative, ("-1",)),
    "times": Operation(lambda u, v: u * v if u and v else 0.0, _times, ("v", "u")),
}

# At a kink, the slope is the mean of the two sides'.
FUNCTIONS = {
    "exp": Operation(math.exp, np.exp, ("w",)),
    "log": Operation(math.log, np.log, ("1/u",)),
    "sqrt": Operation(math.sqrt, np.sqrt, ("0.5/w",)),
    "abs": Operation(abs, np.abs, ("sign(u)",)),
    "sin": Operation(math.sin, np.sin, ("cos(u)",)),
    "cos": Operation(math.cos, np.cos, ("-sin(u)",)),
    "tan": Operation(math.tan, np.tan, ("1 + w^2",)),
    "tanh": Operation(math.tanh, np.tanh, ("1/cosh(u)^2",)),
    "max": Operation(
        lambda u, v: u if u > v or math.isnan(u) else v,
        np.maximum,
        ("(1 + sign(u - v))/2", "(1 - sign(u - v))/2"),
    ),
    "sign": Operation(lambda u: math.copysign(1, u) if abs(u) > 0 else u, np.sign, ("0",)),
    "sinh": Operation(math.sinh, np.sinh, ("cosh(u)",)),
    "cosh": Operation(math.cosh, np.cosh, ("sinh(u)",)),
    "asin": Operation(math.asin, np.arcsin, ("1/sqrt(1 - u^2)",)),
    "acos": Operation(math.acos, np.arccos, ("-1/sqrt(1 - u^2)",)),
    "atan": Operation(math.atan, np.arctan, ("1/(1 + u^2)",)),
    "atan2": Operation(math.atan2, np.arctan2, ("v/(u^2 + v^2)", "-u/(u^2 + v^2)")),
    "asinh": Operation(math.asinh, np.arcsinh, ("1/sqrt(u^2 + 1)",)),
    "acosh": Operation(math.acosh, np.arccosh, ("1/sqrt(u^2 - 1)",)),
    "atanh": Operation(math.atanh, np.arctanh, ("1/(1 - u^2)",)),
    "cbrt": Operation(math.cbrt, np.cbrt, ("1/(3 * w^2)",)),
    "expm1": Operation(math.expm1, np.expm1, ("exp(u)",)),
    "log1p": Operation(math.log1p, np.log1p, ("1/(1 + u)",)),
    "erf": Operation(math.erf, _erf, ("2/sqrt(pi) * exp(-u^2)",)),
    "softplus": Operation(_softplus, lambda u: np.logaddexp(0.0, u), ("sigmoid(u)",)),
}
OPERATIONS = ARITHMETIC | FUNCTIONS

SHORTHANDS = {  # by name and number of arguments
    ("ln", 1): "log(u)",
    ("log", 2): "log(u)/log(v)",
    ("log2", 1): "log(u, 2)",
    ("log10", 1): "log(u, 10)",
    ("min", 2): "-max(-u, -v)",
    ("pow", 2): "u^v",
    ("hypot", 2): "sqrt(u^2 + v^2)",
    ("sigmoid", 1): "1/(1 + exp(-u))",
    ("relu", 1): "max(u, 0)",
    ("arcsin", 1): "asin(u)",
    ("arccos", 1): "acos(u)",
    ("arctan", 1): "atan(u)",
}
CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e}

SIGNATURES = [(name, len(known.slopes)) for name, known in FUNCTIONS.items()] + list(SHORTHANDS)
FUNCTION_NAMES = dict.fromkeys(name for name, _ in SIGNATURES)
