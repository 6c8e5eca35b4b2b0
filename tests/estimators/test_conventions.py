"""scikit-learn's own checks, and life among its tools."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import downslope as ds


def exceptions(estimator):
    reason = "a weighted row and a repeated one fall into other batches, and round otherwise"
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, reason) if estimator.hidden else {}


@parametrize_with_checks(
    [ds.Regressor(), ds.Classifier(), ds.Regressor(8), ds.Classifier(8)],
    expected_failed_checks=exceptions,
)
def test_scikit_learn_check(estimator, check):
    check(estimator)


def test_a_pipeline_in_a_parallel_grid_search():
    X, y = load_wine(return_X_y=True)
    grid = {"classifier__l2": [1e-3, 100.0], "classifier__hidden": [(), (8,)]}
    search = GridSearchCV(make_pipeline(PCA(8), ds.Classifier()), grid, cv=2, n_jobs=2).fit(X, y)
    assert search.best_params_["classifier__l2"] == 1e-3
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("hidden", [(), (8,)])
def test_a_pickle_keeps_the_results_and_no_rows(hidden):
    X, y = load_diabetes(return_X_y=True)
    model = ds.Regressor(hidden, steps=100).fit(np.tile(X, (30, 1)), np.tile(y, 30))
    stored = pickle.dumps(model)
    loaded = pickle.loads(stored)
    assert len(stored) < X.nbytes
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert (loaded.diagnosis_, loaded.loss_) == (model.diagnosis_, model.loss_)
    assert copy.deepcopy(loaded).chosen_ == model.chosen_
    with pytest.raises(AttributeError, match="training rows"):
        _ = loaded.run_


@pytest.mark.parametrize("name", ["coef_", "diagnosis_", "loss_curve_", "run_"])
def test_results_before_a_fit(name):
    with pytest.raises(NotFittedError):
        getattr(ds.Regressor(), name)


def test_the_notebook_view_of_a_fitted_network(line):
    assert "Regressor" in ds.Regressor(4, steps=10).fit(*line)._repr_html_()
