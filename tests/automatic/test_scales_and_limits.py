"""Data of any scale is fitted, and a job past a limit is refused before it starts."""

import numpy as np
import psutil
import pytest
from scipy import sparse

import downslope as ds
from downslope.engine import progress
from downslope.errors import InputError
from downslope.training.fitting.options import Options


@pytest.mark.parametrize("hidden", [(), (16,)])
@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "log_cosh", "quantile", "poisson"])
@pytest.mark.parametrize("size", [1e-8, 1e8])
def test_targets_and_columns_of_any_scale(size, loss, hidden):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(200, 3))
    X, y = (Z + 50) * [1e-8, 1, 1e8], size * (10 + Z.sum(axis=1) + 0.1 * rng.normal(size=200))
    assert ds.Regressor(hidden, loss=loss).fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("hidden", [(), (16,)])
@pytest.mark.parametrize("loss", ["binary_cross_entropy", "cross_entropy", "hinge"])
def test_classes_from_columns_of_any_scale(loss, hidden):
    Z = np.random.default_rng(0).normal(size=(200, 3))
    X, y = (Z + 50) * [1e-8, 1, 1e8], Z.sum(axis=1) > 0
    assert ds.Classifier(hidden, loss=loss).fit(X, y).score(X, y) > 0.95


@pytest.fixture
def no_training():
    def fail(_):
        pytest.fail("training began")

    with progress.watching(fail):
        yield


@pytest.mark.parametrize("hidden", [(10**5, 10**5), (10**12,), (2,) * 1001])
def test_too_large_a_network(line, no_training, hidden):
    with pytest.raises(InputError, match="limit"):
        ds.Regressor(hidden).fit(*line)


def test_too_many_classes(no_training):
    y = np.arange(10_001).repeat(2)
    with pytest.raises(InputError, match="10,001 classes; the limit is 10,000"):
        ds.Classifier().fit(y[:, None], y)


def test_a_job_that_cannot_fit_in_memory(line, no_training, monkeypatch):
    little = psutil.virtual_memory()._replace(available=10**9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: little)
    with pytest.raises(InputError, match=r"GB of memory .* 1\.0 GB is free"):
        ds.Regressor((10_000, 10_000)).fit(*line)


def test_a_sparse_matrix_too_large_to_make_dense():
    rows = np.arange(20_000)
    X = sparse.csr_array((np.ones(len(rows)), (rows, rows % 50 * 20_000)), (len(rows), 10**6))
    assert ds.Regressor().fit(X, rows % 50).predict(X[:50]) == pytest.approx(rows[:50], abs=0.1)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"steps": 5, "epochs": 5}, "Both steps and epochs"),
        ({"dropout": 0.1}, "needs hidden layers"),
        ({"hidden": (8, 0)}, "hidden layer"),
        ({"l2": -1}, "l2"),
        ({"optimizer": "adma"}, "Did you mean 'adam'"),
        ({"activation": "rleu"}, "Did you mean 'relu'"),
        ({"task": "classification", "loss": "mse"}, "for regression"),
        ({"formula": "a*x", "hidden": 4}, "whole model"),
    ],
)
def test_bad_options_are_refused_before_any_data_is_read(given, complaint):
    with pytest.raises(InputError, match=complaint):
        Options(**given)
