"""Typed text is read as people mean it, or refused with a mark under the mistake."""

import math
import pickle
import random

import numpy as np
import pytest
import sympy

import downslope as ds
from downslope.objectives.formula import WORTH_COMPILING
from downslope.objectives.text.operations import FUNCTIONS
from downslope.objectives.text.tokens import FormulaError

X, Y = 0.7, 1.3
SYMBOLS = sympy.symbols("x y", real=True)
IN_SYMPY = {
    "abs": lambda u: sympy.sqrt(u * u),
    "sign": lambda u: u / sympy.sqrt(u * u),
    "max": lambda u, v: (u + v + sympy.sqrt((u - v) ** 2)) / 2,
    "expm1": lambda u: sympy.exp(u) - 1,
    "log1p": lambda u: sympy.log(1 + u),
    "softplus": lambda u: sympy.log(1 + sympy.exp(u)),
}


def formula(text):
    return ds.Formula(text, {"x": X, "y": Y})


def check_against_sympy(text, expression, second_order=False):
    def at(part):
        return float(sympy.sympify(part).evalf(30, subs=dict(zip(SYMBOLS, (X, Y), strict=True))))

    ours, slopes = formula(text), [sympy.diff(expression, symbol) for symbol in SYMBOLS]
    value, gradient = ours(ours.start)
    close = {"rtol": 1e-8, "atol": 1e-10, "err_msg": text}
    np.testing.assert_allclose([value, *gradient], [at(e) for e in (expression, *slopes)], **close)
    np.testing.assert_allclose(
        ours.plane(ours.start, *np.eye(2), np.zeros(1), np.zeros(1)), value, **close
    )
    if second_order:
        wanted = [[at(sympy.diff(slope, symbol)) for symbol in SYMBOLS] for slope in slopes]
        np.testing.assert_allclose([*map(ours.hessian(ours.start), np.eye(2))], wanted, **close)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2x + 3 y", 2 * X + 3 * Y),
        ("x^2 + y**2", X**2 + Y**2),
        ("-x^2", -(X**2)),
        ("2^-x", 2**-X),
        ("x^y^2", X ** (Y**2)),
        ("x - y - 1", X - Y - 1),
        ("x / y / 2", X / Y / 2),
        ("(x + 1)(y - 1)", (X + 1) * (Y - 1)),
        ("x(1 - y)", X * (1 - Y)),
        ("3xy", 3 * X * Y),
        ("x^2y", X**2 * Y),
        ("1/2 x", X / 2),
        ("2e-1x + 2e", 0.2 * X + 2 * math.e),
        ("ln(x) + log(y) + log(x, 2) + log10(y)", math.log(X * Y) + math.log2(X) + math.log10(Y)),
        ("Sin(2pi x)^2", math.sin(2 * math.pi * X) ** 2),
        ("|x - |y||", abs(X - Y)),
        ("min(x, y, 1) + relu(-x) + sigmoid(y)", X + 1 / (1 + math.exp(-Y))),
        ("f(x, y) = [x + {y}]", X + Y),
        ("x\u00b2 \u2212 \u00bd\u00b7y\u207b\u00b9 + \u221ax", X**2 - 0.5 / Y + math.sqrt(X)),
    ],
)
def test_text_means_what_it_does_on_paper(text, value):
    assert formula(text).value([X, Y]) == pytest.approx(value, rel=1e-14)


@pytest.mark.parametrize(
    ("text", "words", "position"),
    [
        ("x + sinn(y)", "Did you mean 'sin'", 4),
        ("x + np.exp(y)", "Did you mean 'exp'", 4),
        ("x + z", "Unknown name 'z'", 4),
        ("sin x", "needs brackets", 0),
        ("2 * (x + y", "never closed", 4),
        ("x + y)", "out of place", 5),
        ("x +", "ends too soon", 3),
        ("", "empty", 0),
        ("x 2", "operator is missing", 2),
        ("1,5 x", "decimals as 1.5", 1),
        ("1/2x", "where the divisor ends", 3),
        ("e^2x", "where the power ends", 3),
        ("x + y = 1", "not an equation", 6),
        ("exp(x, y)", "takes 1 argument", 0),
        ("x / (2 - 2)", "divides by zero", 2),
        ("x + log(-1)", "undefined", 4),
        ("x + 9**9**9**9", "beyond 1.8e308", 8),
        ("x + 1e999", "beyond 1.8e308", 4),
        ("x.real", "Unknown name", 0),
        ("x if y else 1", "Unknown name 'if'", 2),
        ("lambda: x", "no meaning", 6),
        ("print('x')", "Unknown function", 0),
    ],
)
def test_a_mistake_is_pointed_at(text, words, position):
    with pytest.raises(FormulaError, match=words) as caught:
        formula(text)
    assert str(pickle.loads(pickle.dumps(caught.value))).endswith("\n" + " " * (4 + position) + "^")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x+" * 500_000 + "x", "the limit is 20,000"),
        ("(" * 5000 + "x" + ")" * 5000, "100 deep"),
        ("-" * 10_000 + "x", "100 deep"),
        ("x^" * 5000 + "x", "100 deep"),
        ("sin(" * 3000 + "x", "100 deep"),
        ("x + " + "9" * 5000, "beyond 1.8e308"),
        ("+".join(f"x{i}" for i in range(1001)), "1,000 variables"),
    ],
    ids=range(7),
)
def test_text_past_a_limit_is_refused(text, words):
    with pytest.raises(ds.InputError, match=words):
        ds.Formula(text)


@pytest.mark.parametrize(
    "text", ["x*" * 1000 + "x", "x*sin(" * 99 + "x" + ")" * 99, "x^" * 99 + "x"], ids=range(3)
)
def test_derivatives_of_the_longest_and_deepest_text_stay_small(text):
    ours = ds.Formula(text)
    assert ours._calculus.operations < 20 * len(text)
    assert np.isfinite(ours.hessian(ours.start)(np.ones(1))).all()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_and_its_derivatives(name):
    x, y = SYMBOLS
    given = {"x*y + 1": x * y + 1} if name == "acosh" else {"x*y/2": x * y / 2, "x - y": x - y}
    given = dict(list(given.items())[: len(FUNCTIONS[name].slopes)])
    function, text = IN_SYMPY.get(name) or getattr(sympy, name), f"{name}({', '.join(given)})"
    check_against_sympy(text, function(*given.values()), second_order=True)
    short, long = (
        ds.descend(formula(text + "^2"), lr=1e-5, steps=n) for n in (50, WORTH_COMPILING)
    )
    np.testing.assert_array_equal(long.losses[:50], short.losses)


def random_formula(rng, depth):
    """Text with no more brackets than it needs, its meaning in SymPy, and how tightly it binds."""
    if not depth:
        text = rng.choice(["x", "y", "x", "y", "2", "0.5", "3"])
        return text, dict(zip("xy", SYMBOLS, strict=True)).get(text) or sympy.Rational(text), 4

    def operand(binding):
        text, meaning, own = random_formula(rng, rng.randrange(depth))
        return text if own >= binding else f"({text})", meaning

    kind, gap = rng.choice("+-*/^~ f"), rng.choice(["", " "])
    if kind == "f":
        name, (text, u) = rng.choice(["sin", "cos", "tanh", "atan", "exp", "asinh"]), operand(0)
        return f"{name}({text})", getattr(sympy, name)(u), 4
    if kind == "~":
        text, u = operand(2)
        return f"-{text}", -u, 2
    if kind == "^":
        (text, u), power = operand(4), rng.choice([2, 3, -1, -2])
        return f"{text}{rng.choice(['^', '**'])}{power}", u**power, 3
    if kind == " ":
        text, u = operand(0)
        return f"3{gap}({text})", 3 * u, 1
    binding = int(kind in "*/")
    (left, u), (right, v) = operand(binding), operand(binding + 1)
    return (
        gap.join([left, kind, right]),
        {"+": u + v, "-": u - v, "*": u * v, "/": u / v}[kind],
        binding,
    )


@pytest.mark.parametrize("seed", range(4))
def test_random_formulas_agree_with_sympy(seed):
    rng = random.Random(seed)
    formulas = [random_formula(rng, 5)[:2] for _ in range(40)]
    usable = [
        (text, u) for text, u in formulas if u.free_symbols and not u.has(sympy.zoo, sympy.nan)
    ]
    assert len(usable) > 20
    for text, meaning in usable:
        check_against_sympy(text, meaning)


@pytest.mark.parametrize("seed", range(4))
def test_any_text_gives_a_formula_or_our_own_error(seed):
    words = [*"xxyyae0129.+-*/^(())[]||,= '`_\n\0\u00b2\u207b\u00bd\u221a\u03c0\u0301", "**"]
    words += ["sin(", "max(", "log(", "1e308", "1e-400", "pi"]
    rng, read = random.Random(seed), 0
    for _ in range(2500):
        text = "".join(rng.choices(words, k=rng.randint(1, 8)))
        try:
            ours = ds.Formula(text)
        except ds.InputError as error:
            assert str(error)
            continue
        read += 1
        for point in (ours.start, 0 * ours.start, -1e200 * ours.start):
            assert ours(point)[1].shape == ours.hessian(point)(ours.start).shape == point.shape
    assert read > 100
