"""Formulas, named surfaces and typed losses, minimised."""

import math
import pickle

import numpy as np
import pytest
from scipy.optimize import linprog

import downslope as ds
from downslope.objectives.formula import WORTH_COMPILING
from downslope.objectives.surfaces import SURFACES


@pytest.mark.parametrize(
    ("text", "start", "minimum"),
    [
        ("rosenbrock", None, [1, 1]),
        ("Himmelblau", None, [3, 2]),
        ("beale", None, [3, 0.5]),
        ("100(y - x^2)^2 + (1 - x)^2", {"y": 1, "x": -1.2}, [1, 1]),
        ("|1 - x| + 10|y - x^2|", {"x": -1, "y": 2}, [1, 1]),
        ("|3 - x| + 10|y - x|", None, [3, 3]),
        ("max(|x - 2|, 3|y + 1|, |x + y - 1|) + (z - 1e4)^2", None, [2, -1, 1e4]),
        ("x - ln(x)", {"x": 50}, [1]),
        ("(x10 - 3)^2 + (x2 - 2)^2 + (a - 1e6)^2", None, [1e6, 2, 3]),
    ],
)
def test_known_minima_with_no_settings(text, start, minimum):
    run = ds.descend(ds.Formula(text, start))
    np.testing.assert_allclose(run.params, minimum, rtol=1e-7)
    assert run.diagnosis.verdict == "converged"


@pytest.mark.parametrize("surface", SURFACES.values(), ids=SURFACES)
def test_each_surface_is_lowest_where_it_says(surface):
    ours = ds.Formula(surface.title)
    for minimum in surface.minima:
        value, gradient = ours(minimum)
        assert [value, *gradient] == pytest.approx([surface.lowest, 0, 0], abs=1e-4)
    assert ds.landscape(ours).values.min() >= surface.lowest - 1e-12


def test_a_mistyped_surface_is_not_taken_for_a_variable():
    with pytest.raises(ds.InputError, match="Did you mean 'rosenbrock'"):
        ds.Formula("rosenbrok")


@pytest.mark.parametrize("start", [[1.0], {"x": 1, "y": math.nan}, {"x": 1, "y": "two"}, {"x": 1}])
def test_a_start_that_does_not_fit_is_refused(start):
    with pytest.raises(ds.InputError, match=r"start|one number for each"):
        ds.Formula("x^2 + y^2", start)


def test_what_is_undefined_or_too_large_is_no_error():
    assert math.isnan(ds.Formula("sqrt(x)").value([-1]))
    assert ds.Formula("exp(x)").value([1000]) == ds.Formula("1/x").value([0]) == math.inf
    assert ds.Formula("x sqrt(x)")([0])[1] == [0]


@pytest.mark.parametrize("lr", [1e-3, 0.01])
def test_a_long_run_equals_its_short_parts(lr):
    valley = ds.Formula("rosenbrock")
    whole = ds.descend(valley, lr=lr, steps=WORTH_COMPILING)
    parts = ds.descend(valley, lr=lr, steps=3).resume(steps=WORTH_COMPILING - 3)
    np.testing.assert_array_equal(whole.path[-1], parts.path[-1])
    assert whole.stop == parts.stop == ("finished" if lr < 0.002 else "blew_up")
    assert pickle.loads(pickle.dumps(whole)).objective.value([1, 1]) == 0


@pytest.mark.parametrize("seed", range(5))
def test_sums_of_kinks_end_where_a_linear_program_does(seed):
    rng = np.random.default_rng(seed)
    A, b = rng.integers(-9, 10, (12, 2 + seed)), rng.integers(-9, 10, 12)
    rows = [" + ".join(f"{a}x{j}" for j, a in enumerate(row)) for row in A]
    text = " + ".join(f"|{row} - {target}|" for row, target in zip(rows, b, strict=True))
    dual = linprog(-b, A_eq=A.T, b_eq=np.zeros(2 + seed), bounds=(-1, 1))
    assert ds.descend(ds.Formula(text)).loss == pytest.approx(-dual.fun, rel=1e-9)


def test_only_flat_facets_count_as_not_smooth():
    assert not ds.Formula("|x| + max(y, 0)").smooth
    assert ds.Formula("|x|^2").smooth and ds.Formula("x + y").smooth


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("(prediction - target)^2", "mse"),
        ("|y_true - y_pred|", "mae"),
        ("log(cosh(error))", "log_cosh"),
    ],
)
def test_a_typed_loss_trains_as_the_named_one_does(line, text, name):
    x, y = line
    for build in (
        lambda loss: ds.Supervised(x, y, loss, hidden=(3,)),
        lambda loss: ds.Curve("a*x^b", {"x": x}, y, [1, 1], loss),
    ):
        typed, named = (
            ds.descend(build(loss), lr=0.01, epochs=2, batch_size=16) for loss in (text, name)
        )
        np.testing.assert_allclose(typed.params, named.params, rtol=1e-9)


def test_an_estimator_takes_a_typed_loss(line):
    model = ds.Regressor(loss="9 max(residual, 0) + max(error, 0)").fit(*line)
    assert np.mean(model.predict(line[0]) > line[1]) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("text", "words"), [("y^2", "does not use"), ("(predction - y)^2", "Did you")]
)
def test_a_loss_that_makes_no_sense_is_refused(text, words):
    with pytest.raises(ds.InputError, match=words):
        ds.FormulaLoss(text)
