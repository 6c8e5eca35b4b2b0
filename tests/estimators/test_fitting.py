"""Frames, weights, validation, warm starts and failures."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import downslope as ds
from downslope.errors import DivergedError, InputError

HOMES = {
    "town": ["Ayr", "Ely", "Rye"] * 20,
    "area": [None if row == 7 else 50.0 + row for row in range(60)],
    "kind": ["home"] * 60,
}
PRICES = [2 * (50 + row) + 10 * (row % 3) for row in range(60)]


def overlapping():
    return make_classification(400, 4, n_redundant=0, weights=[0.8], flip_y=0.2, random_state=0)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_with_text_and_a_gap(frame):
    weights = np.arange(60) != 7
    model = ds.Regressor().fit(frame(HOMES), PRICES, sample_weight=weights)
    coefficients = dict(zip(model.coef_names_, model.coef_, strict=True))
    assert model.feature_names_in_.tolist() == list(HOMES)
    assert (coefficients["area"], coefficients["kind"]) == pytest.approx((2, 0))
    assert coefficients["town=Rye"] - coefficients["town=Ayr"] == pytest.approx(20)
    assert model.predict(frame({"area": [100], "town": ["Ely"]})) == pytest.approx([210])


def test_a_filled_gap_is_said_and_an_infinity_is_named():
    frame = pd.DataFrame(HOMES)
    assert "Gaps filled with the mean: area (1)." in ds.Regressor().fit(frame, PRICES).notes_
    with pytest.raises(InputError, match=r"row 8 .*area.*infinite"):
        ds.Regressor().fit(frame.fillna(np.inf), PRICES)


def test_a_missing_target_is_named(line):
    X, y = line
    y[4] = np.nan
    with pytest.raises(InputError, match="row 5"):
        ds.Regressor().fit(X, y)


@pytest.mark.parametrize("weight", ["balanced", {"rare": 5}])
def test_class_weights_match_scikit_learn(weight):
    X, y = overlapping()
    y = np.array(["usual", "rare"])[y]
    direct = LogisticRegression(C=np.inf, class_weight=weight, tol=1e-10).fit(X, y)
    model = ds.Classifier(class_weight=weight).fit(X, y)
    assert model.classes_.tolist() == ["rare", "usual"]
    assert model.coef_ == pytest.approx(direct.coef_, abs=1e-5)
    assert model.decision_function(X) == pytest.approx(direct.decision_function(X), abs=1e-4)


def test_several_targets(line):
    X, y = line
    model = ds.Regressor().fit(X, np.c_[y, 1000 - 2 * y])
    assert model.coef_[:, 0] == pytest.approx([2.980391, -5.960782], abs=1e-5)
    assert model.predict(X).shape == (100, 2)


def test_given_settings_give_the_run_that_descend_gives(line):
    model = ds.Regressor(lr=0.1, steps=200, scale=False).fit(*line)
    assert (model.coef_[0], model.intercept_) == pytest.approx((2.980081522, 1.998162519))
    assert model.loss_curve_[[0, 10]] == pytest.approx([31.07960519, 0.08949796727])


def test_curves_are_in_the_units_of_the_target(line):
    X, y = line[0], 1000 * line[1]
    model = ds.Regressor(lr=0.1, epochs=30).fit(X[:70], y[:70], validation=(X[70:], y[70:]))
    assert model.loss_curve_[0] == pytest.approx(y[:70].var())
    assert len(model.validation_curve_) == model.n_iter_ == 30
    error = np.mean((model.predict(X[70:]) - y[70:]) ** 2)
    assert model.validation_curve_[-1] == pytest.approx(error)


def test_early_stopping_returns_the_best_epoch():
    settings = {"lr": 0.05, "epochs": 100, "intercept": False, "scale": False, "patience": 3}
    model = ds.Regressor(**settings).fit([[1]], [1], validation=([[1]], [0.5]))
    assert (model.coef_[0], model.n_iter_) == (pytest.approx(0.521703), 10)


def test_a_warm_start_goes_on_from_the_last_weights(line):
    whole = ds.Regressor(lr=0.05, steps=20).fit(*line)
    halves = ds.Regressor(lr=0.05, steps=10, warm_start=True).fit(*line).fit(*line)
    assert halves.coef_ == pytest.approx(whole.coef_, rel=1e-12)
    with pytest.raises(InputError, match="hidden has changed"):
        halves.set_params(hidden=4).fit(*line)


def test_a_diverged_fit_raises_and_leaves_the_last_model():
    x = np.arange(1000.0, 3000, 100)
    frame, y = pd.DataFrame({"size": x}), 0.05 * x + 20
    model = ds.Regressor().fit(frame, y)
    with pytest.raises(DivergedError, match="size"):
        model.set_params(lr=0.01, scale=False).fit(frame, y)
    assert model.coef_ == pytest.approx([0.05])


def test_a_finite_blow_up_raises_too():
    model = ds.Regressor(lr=0.011, steps=200, intercept=False, scale=False)
    with pytest.raises(DivergedError):
        model.fit([[-10], [10]], [-30, 30])
    assert not hasattr(model, "coef_")


def test_hinge_has_scores_but_no_probabilities():
    X, y = overlapping()
    model = ds.Classifier(loss="hinge").fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert np.array_equal(model.decision_function(X) > 0, model.predict(X))
