"""Learning a chunk at a time."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import downslope as ds
from downslope.errors import DivergedError, InputError


def stream(rows=3000):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(rows, 3))
    return Z * [1e-4, 1, 1e4] + [0, 50, 0], 1e3 * (Z @ [1, 2, 3] + 0.1 * rng.normal(size=rows) + 70)


def fed(model, X, y, size, **more):
    for at in range(0, len(y), size):
        model.partial_fit(X[at : at + size], y[at : at + size], **more)
    return model


@pytest.mark.parametrize("size", [1, 7, 500])
@pytest.mark.parametrize("given", [{}, {"optimizer": "sgd"}, {"optimizer": "momentum"}])
def test_unscaled_chunks_of_any_size(size, given):
    X, y = stream()
    assert fed(ds.Regressor(**given), X, y, size).score(X, y) > 0.9


def test_a_network_learns_from_chunks():
    X, y = stream()
    assert fed(ds.Regressor(32), X, y, 16).score(X, y) > 0.98


def test_sparse_chunks():
    X = sparse.random_array((3000, 30), density=0.2, format="csr", rng=0)
    y = X @ np.linspace(-1, 1, 30) > 0
    assert fed(ds.Classifier(), X, y, 100, classes=[False, True]).score(X, y) > 0.95


def test_calls_add_up_to_one_run_with_the_optimisers_memory(line):
    given = {"optimizer": "adam", "lr": 0.05, "batch_size": 10}
    model = ds.Regressor(**given, scale=False)
    for _ in range(4):
        model.partial_fit(*line)
    run = ds.descend(ds.Supervised(*line), **given, epochs=4)
    assert np.array_equal([*model.coef_, model.intercept_], run.params)
    assert np.array_equal(model.loss_curve_, run.losses)
    assert model.diagnosis_.verdict == run.diagnosis.verdict


def test_a_pickle_goes_on_exactly():
    X, y = stream(400)
    model = fed(ds.Regressor(8), X[:200], y[:200], 20)
    loaded = pickle.loads(pickle.dumps(model))
    both = [fed(each, X[200:], y[200:], 20).predict(X) for each in (model, loaded)]
    assert np.array_equal(*both)


def test_a_late_class_works_and_an_unknown_one_is_refused():
    places = {"ash": [0, 0], "elm": [4, 0], "oak": [0, 4], "yew": [4, 4]}
    rng, model = np.random.default_rng(0), ds.Classifier()

    def learn(names, **more):
        y = np.array(names * 20)
        X = np.array([places[name] for name in y]) + 0.3 * rng.normal(size=(len(y), 2))
        model.partial_fit(X, y, **more)

    learn(["ash", "elm"], classes=["ash", "elm", "oak"])
    learn(["ash", "elm", "oak"])
    assert model.predict([[0, 4], [4, 0], [0, 0]]).tolist() == ["oak", "elm", "ash"]
    before = model.coef_
    with pytest.raises(InputError, match="yew"):
        learn(["ash", "yew"])
    assert np.array_equal(model.coef_, before)


@pytest.mark.parametrize("lr", [30.0, 1e30])
def test_a_diverged_chunk_is_not_learned(lr):
    X, y = stream(400)
    model, untroubled = (fed(ds.Regressor(lr=0.01), X, y, 100) for _ in range(2))
    with pytest.raises(DivergedError, match="Lower lr"):
        model.set_params(lr=lr).partial_fit(X[:100], y[:100])
    model.set_params(lr=0.01)
    assert np.array_equal(*(fed(each, X, y, 100).coef_ for each in (model, untroubled)))


def test_weights_count_across_chunks_of_one_row():
    X, y = np.zeros((1000, 1)), np.arange(1000) % 2
    model = fed(ds.Classifier(class_weight={1: 9}), X, y, 1, classes=[0, 1])
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(0.9, abs=0.02)


def test_a_column_that_first_moves_late_and_far():
    X, y = stream()
    late = np.where(np.arange(len(y)) < 500, 0, np.random.default_rng(1).normal(size=len(y)))
    X, y = np.c_[X, 1e7 * late], y + 2e3 * late
    assert fed(ds.Regressor(), X, y, 50).score(X, y) > 0.99


def test_a_category_that_is_missing_from_the_first_chunk():
    towns = ["Ayr", "Ely"] * 10 + ["Ayr", "Ely", "Rye"] * 300
    frame, y = pd.DataFrame({"town": towns}), np.array([ord(town[0]) for town in towns])
    assert fed(ds.Regressor(), frame, y, 20).score(frame, y) > 0.99


def test_a_fitted_model_is_moved_gently():
    X, y = stream()
    model = ds.Regressor().fit(X, y)
    assert model.partial_fit(X[:50], y[:50]).score(X, y) > 0.999


@pytest.mark.parametrize("given", [{"optimizer": "lbfgs"}, {"schedule": "cosine"}])
def test_settings_that_need_the_whole_run_are_refused(line, given):
    with pytest.raises(InputError, match="partial_fit cannot"):
        ds.Regressor(**given).partial_fit(*line)


def test_sparse_columns_of_unlike_scales():
    plain = sparse.random_array((3000, 30), density=0.2, format="csr", rng=0)
    X, y = (plain * np.logspace(-6, 6, 30)).tocsr(), plain @ np.linspace(-1, 1, 30)
    assert fed(ds.Regressor(), X, y, 20).score(X, y) > 0.95


def test_large_counts():
    X, y = stream()
    counts = np.exp(y / 1e4)
    assert fed(ds.Regressor(loss="poisson"), X, counts, 100).score(X, counts) > 0.99
