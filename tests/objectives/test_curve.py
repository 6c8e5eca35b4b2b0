"""Curves against certified values and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime, curve_fit, minimize

import downslope as ds

LONGLEY = [-3482258.63459582, 15.0618722713733, -0.0358191792925910, -2.02022980381683]
LONGLEY += [-1.03322686717359, -0.0511041056535807, 1829.15146461355]
NIST = {
    "danwood": ("b1*x**b2", [0.76886226176, 3.8604055871]),
    "misra1a": ("b1*(1-exp(-b2*x))", [238.94212918, 0.00055015643181]),
    "norris": ("a + b*x", [-0.262323073774029, 1.00211681802045]),
    "longley": ("b0 + " + " + ".join(f"b{i}*x{i}" for i in range(1, 7)), LONGLEY),
}


def noisy(text, x, true, noise=0.01):
    y = ds.Curve(text, {"x": x}, x, true).predict(true)
    return y + noise * y.std() * np.random.default_rng(0).normal(size=len(x))


@pytest.mark.parametrize(
    ("name", "start"),
    [("danwood", [1, 5]), ("misra1a", [250, 5e-4]), ("misra1a", [500, 1e-4])]
    + [(name, None) for name in NIST],
)
def test_nist_with_no_settings(shared_data, name, start):
    table, (text, certified) = pd.read_csv(shared_data / "nist" / f"{name}.csv"), NIST[name]
    run = ds.descend(ds.Curve(text, table, table["y"], start))
    np.testing.assert_allclose(run.params, certified, rtol=1e-6)
    assert run.diagnosis.verdict == "converged"


@pytest.mark.parametrize(
    ("text", "span", "true"),
    [
        ("a*exp(-b*x) + c", (0, 1000, 50), [500, 0.003, 20]),
        ("a*exp(-b*x) + c", (0, 5, 10_000), [5, 1.3, 2]),
        ("a*exp(b*(x - 1950))", (1950, 2020, 50), [3e6, 0.02]),
        ("a/(1 + exp(-b*(x - c)))", (0, 100, 50), [300, 0.15, 45]),
        ("a*exp(-((x - b)/c)^2)", (400, 500, 50), [3, 450, 8]),
        ("a*x/(b + x)", (0, 1e-3, 20), [2e-6, 1e-4]),
        ("a*sin(b*x + c)", (0, 10, 80), [2, 3.2, 0.5]),
    ],
)
def test_with_no_start_it_finds_what_scipy_does_from_the_truth(text, span, true):
    x = np.linspace(*span)
    y = noisy(text, x, true)
    curve = ds.Curve(text, {"x": x}, y)
    wanted, _ = curve_fit(lambda _, *params: curve.predict(params), x, y, true)
    np.testing.assert_allclose(ds.descend(curve).params, wanted, rtol=1e-5)


def test_a_start_is_all_ones_where_that_will_do_and_a_given_one_is_kept():
    x = np.linspace(0, 3, 20)
    y = noisy("a*exp(-b*x)", x, [4, 2])
    assert ds.Curve("a*exp(-b*x)", {"x": x}, y).start.tolist() == [1, 1]
    curve = ds.Curve("a*exp(-b*x)", {"x": x}, y, {"b": 900, "a": 1})
    assert curve.named(curve.start) == {"b": 900, "a": 1}


def test_parameters_that_the_data_cannot_tell_apart_still_fit():
    x = np.linspace(0, 3, 20)
    assert np.prod(ds.descend(ds.Curve("a*b*x", {"x": x}, 6 * x)).params) == pytest.approx(6)


@pytest.mark.parametrize(
    "loss", ["mse", "mae", "huber", "log_cosh", ds.Quantile(0.8), "poisson", "error^4"]
)
def test_any_regression_loss_is_minimised(loss):
    x, rng = np.linspace(0, 3, 60), np.random.default_rng(1)
    y, weights = rng.poisson(20 * np.exp(-x) + 3), rng.uniform(0.5, 2, 60)
    curve = ds.Curve("a*exp(-b*x) + c", {"x": x}, y, [10, 2, 1], loss, weights)
    predictions = 10 * np.exp(-2 * x) + 1
    scores = np.log(predictions) if loss == "poisson" else predictions
    value, gradient = curve(curve.start)
    assert value == pytest.approx(curve.loss(scores, y, weights))
    np.testing.assert_allclose(gradient, approx_fprime(curve.start, curve.value), rtol=1e-4)
    run = ds.descend(curve)
    polished = minimize(curve.value, run.params, method="Nelder-Mead", options={"fatol": 1e-12})
    assert run.loss == pytest.approx(polished.fun, rel=1e-8)


@pytest.mark.parametrize("loss", ["mse", "log_cosh", "poisson"])
def test_the_hessian_is_the_slope_of_the_gradient(loss):
    x = np.linspace(0, 3, 20)
    curve = ds.Curve("a*exp(-b*x)", {"x": x}, 4 - x, [3, 0.4], loss)
    wanted = approx_fprime(curve.start, lambda params: curve(params)[1])
    np.testing.assert_allclose([*map(curve.hessian(curve.start), np.eye(2))], wanted, rtol=1e-4)


def test_a_row_without_weight_may_be_undefined():
    curve = ds.Curve("a*log(b*x)", {"x": [-1, 1, 2, 4]}, [9, 1, 2, 3], sample_weight=[0, 1, 1, 1])
    np.testing.assert_allclose(ds.descend(curve).params, [1 / np.log(2), 2])


def test_a_column_with_spaces_is_quoted():
    curve = ds.Curve("rate * `age (days)`", pd.DataFrame({"age (days)": [1, 2]}), [3, 6])
    assert curve.predict(ds.descend(curve).params, {"age (days)": [10]}) == pytest.approx([30])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("a*time", {"Time": [1, 2]}, [1, 2]), "Did you mean 'Time'"),
        (("a*x + b", {"x": [1, 2]}, [1, 2], {"a": 1}), "Unknown name 'b'"),
        (("a*x", {"x": [1, 2]}, [1, 2], {"a": 1, "b": 1}), "'b' has a start but is not in"),
        (("2x", {"x": [1, 2]}, [1, 2]), "no parameter"),
        (("a*x", {"x": [1, np.nan]}, [1, 2]), "'x' has NaN at row 1"),
        (("a*x", {"x": [1, 2, 3]}, [1, 2]), "3 rows, but y has 2"),
        (("a*x", {"x": ["ash", "elm"]}, [1, 2]), "real numbers"),
        (("a*x", [[1], [2]], [1, 2]), "columns by name"),
        (("a*x", {"x": [1, 2]}, [0, 1], None, "hinge"), "regression loss"),
    ],
)
def test_a_mistake_is_named(arguments, words):
    with pytest.raises(ds.InputError, match=words):
        ds.Curve(*arguments)
