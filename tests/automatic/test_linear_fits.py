"""Linear models with no settings: the exact optimum, and a penalty only where one is needed."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, load_iris, make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.preprocessing import scale

import downslope as ds

LONGLEY = [
    *(15.0618722713733, -0.0358191792925910, -2.02022980381683, -1.03322686717359),
    *(-0.0511041056535807, 1829.15146461355, -3482258.63459582),
]


@pytest.mark.parametrize(
    ("name", "certified"),
    [("norris", [1.00211681802045, -0.262323073774029]), ("longley", LONGLEY)],
)
def test_nist_coefficients(shared_data, name, certified):
    frame = pd.read_csv(shared_data / "nist" / f"{name}.csv")
    model = ds.Regressor().fit(frame.drop(columns="y"), frame.y)
    assert [*model.coef_, model.intercept_] == pytest.approx(certified, rel=1e-8)


def test_least_squares_has_no_penalty():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    model, direct = ds.Regressor().fit(X, y), LinearRegression().fit(X, y)
    assert model.l2_ == 0
    assert model.coef_ == pytest.approx(direct.coef_, rel=1e-8)
    assert model.loss_ == pytest.approx(np.mean((direct.predict(X) - y) ** 2), rel=1e-10)


@pytest.mark.parametrize("classes", [2, 4])
def test_overlapping_classes_have_no_penalty(classes):
    shape = {"n_informative": 5, "n_redundant": 0, "n_classes": classes}
    X, y = make_classification(600, 5, **shape, flip_y=0.1, random_state=0)
    model = ds.Classifier().fit(X * [1e-6, 1, 1, 1e3, 1e8], y)
    direct = LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-12).fit(X, y)
    assert model.l2_ == 0
    assert model.predict_proba(X * [1e-6, 1, 1, 1e3, 1e8]) == pytest.approx(
        direct.predict_proba(X), abs=1e-6
    )


def test_counts_match_a_poisson_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = rng.poisson(np.exp(4 + X @ [0.5, -0.2, 0]))
    direct = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10).fit(X, y)
    assert ds.Regressor(loss="poisson").fit(X, y).coef_ == pytest.approx(direct.coef_, abs=1e-7)


def test_separable_classes_get_a_penalty_and_reach_its_optimum():
    X, y = load_iris(return_X_y=True)
    model = ds.Classifier().fit(X, y)
    direct = LogisticRegression(C=1 / (model.l2_ * len(y)), tol=1e-10).fit(scale(X), y)
    assert "separable" in model.chosen_["l2"]
    assert model.predict_proba(X) == pytest.approx(direct.predict_proba(scale(X)), abs=1e-5)


def test_four_separable_rows_give_finite_weights():
    model = ds.Classifier().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    assert 0 < model.coef_[0, 0] < 10
    assert "separable" in model.chosen_["l2"]
    assert model.diagnosis_.verdict == "converged"


def test_more_columns_than_rows_is_a_ridge_regression():
    rng = np.random.default_rng(0)
    X, y = scale(rng.normal(size=(20, 50))), 100 * rng.normal(size=20)
    model = ds.Regressor().fit(X, y)
    assert "no more rows than parameters" in model.chosen_["l2"]
    assert model.coef_ == pytest.approx(Ridge().fit(X, y).coef_, abs=1e-7)


def test_a_given_penalty_is_in_the_units_of_the_target():
    X, y = load_diabetes(return_X_y=True)
    X = scale(X)
    direct = Ridge(alpha=0.3 * len(y) / 2).fit(X, y)
    assert ds.Regressor(l2=0.3).fit(X, y).coef_ == pytest.approx(direct.coef_, rel=1e-8)


def test_a_line_far_from_the_origin():
    x = np.arange(1000.0, 3000, 100)[:, None]
    model = ds.Regressor().fit(x, 0.05 * x[:, 0] + 20)
    assert (model.coef_[0], model.intercept_) == pytest.approx((0.05, 20), rel=1e-10)


@pytest.mark.parametrize("k", [1e-150, 1e-4, 1, 1e4, 1e150])
def test_no_tolerance_is_absolute(k):
    x = np.linspace(0, 2, 20)
    model = ds.Regressor().fit(x[:, None], k * (3 * x + 2))
    assert (model.coef_[0] / k, model.intercept_ / k) == pytest.approx((3, 2), rel=1e-10)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_dense_and_sparse_give_the_same_fit(form):
    x = (np.arange(40.0) % 2)[:, None]
    model = ds.Regressor().fit(form(x), 100 + 2 * x[:, 0])
    assert (model.coef_[0], model.intercept_) == pytest.approx((2, 100), rel=1e-10)
    assert sparse.issparse(model.run_.objective.X) == (form is not np.asarray)


@pytest.mark.parametrize("times", [1, 1000])
def test_a_row_of_no_weight_affects_nothing(times):
    model = ds.Regressor().fit(np.zeros((3, 1)), [0, 10, 1e6], times * np.array([3, 1, 0]))
    assert model.intercept_ == pytest.approx(2.5, rel=1e-12)
    assert model.model_.scaling.unit < 10
