import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from threadpoolctl import threadpool_info, threadpool_limits

import downslope as ds


@pytest.mark.parametrize("seed", range(8))
def test_least_squares_is_solved_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    plain = rng.normal(size=(80, 5)) @ rng.normal(size=(5, 5)) + rng.normal(0, 10, 5)
    y, units = plain @ rng.normal(size=5) + rng.normal(size=80), 10.0 ** rng.uniform(-8, 8, 6)
    exact = np.linalg.lstsq(np.c_[plain, np.ones(80)], y)[0] * units[5] / np.r_[units[:5], 1]
    run = ds.descend(ds.Supervised(plain * units[:5], y * units[5]), optimizer="lbfgs", steps=100)
    assert run.stop == "settled"
    assert_allclose(run.params, exact, 1e-7)


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        ("binary_cross_entropy", LogisticRegression(C=1 / 3, solver="newton-cholesky", tol=1e-12)),
        ("poisson", PoissonRegressor(alpha=0.01, solver="newton-cholesky", tol=1e-12)),
    ],
)
def test_a_penalised_fit_equals_newtons(loss, peer):
    rng = np.random.default_rng(0)
    X = rng.normal(2, [1, 10, 0.1], (300, 3))
    y = (X[:, 0] + rng.normal(size=300) > 2).astype(int)
    run = ds.descend(ds.Supervised(X, y, loss, l2=0.01), optimizer="lbfgs", steps=200)
    peer.fit(X, y)
    assert_allclose(run.params, np.r_[peer.coef_.ravel(), peer.intercept_], 1e-5, 1e-7)


def test_its_loss_never_rises_and_its_steps_are_counted(line):
    run = ds.descend(
        ds.Supervised(*line, hidden=(5,), activation="tanh"), optimizer="lbfgs", steps=25
    )
    assert run.steps == len(run.losses) == 25
    assert (np.diff(run.losses) < 0).all()


@pytest.mark.parametrize(
    ("text", "start", "minimum"),
    [
        ("(x - 1e9)^2", {"x": 1e-9}, [1e9]),
        ("1e-12 * (x - 1e6)^2 + 1e12 * (y - 1e-6)^2", {"x": 0, "y": 0}, [1e6, 1e-6]),
        ("exp(x - 1) + exp(1 - x)", {"x": 50}, [1]),
    ],
)
def test_it_does_not_settle_short_of_a_minimum(text, start, minimum):
    run = ds.descend(ds.Formula(text, start=start), optimizer="lbfgs", steps=500)
    assert_allclose(run.params, minimum, 1e-7)


def test_it_leaves_the_blas_threads_as_they_were(line):
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        ds.descend(ds.Supervised(*line, "log_cosh"), optimizer="lbfgs", steps=10)
        assert threadpool_info() == before
