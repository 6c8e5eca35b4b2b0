from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import Twin

import downslope as ds
from downslope.engine import cores


def wide_table(dtype=np.float32):
    X = np.random.default_rng(0).standard_normal((1500, 530)).astype(dtype)
    return X, X[:, :10].argmax(axis=1)


@pytest.mark.parametrize("batch_size", [48, 300, None])
def test_the_number_of_cores_changes_no_bit(monkeypatch, batch_size):
    runs = []
    for count in (1, 2, 5):
        monkeypatch.setattr(cores, "available", lambda count=count: count)
        objective = ds.Supervised(*wide_table(), "cross_entropy", (400, 40), l2=1e-3, dropout=0.1)
        runs.append(
            ds.descend(objective, optimizer="adam", lr=1e-3, batch_size=batch_size, steps=30)
        )
    for run in runs[1:]:
        assert_array_equal(run.params, runs[0].params)
        assert_array_equal(run.losses, runs[0].losses)


@pytest.mark.parametrize("batch_size", [48, None])
def test_shared_steps_agree_with_pytorch(monkeypatch, batch_size):
    monkeypatch.setattr(cores, "available", lambda: 3)
    model = *wide_table(np.float64), "cross_entropy", (390, 30)
    objective = ds.Supervised(*model, l2=0.01)
    settings = {"optimizer": "momentum", "lr": 0.01, "batch_size": batch_size, "steps": 35}
    params, losses = Twin(*model, l2=0.01).descend(objective.start, **settings)
    run = ds.descend(objective, shuffle=False, **settings)
    assert_allclose(run.params, params, 1e-9, 1e-12)
    assert_allclose(run.losses, losses, 1e-9)


def test_threads_may_share_an_objective():
    objective = ds.Supervised(*wide_table(), "cross_entropy", (20,))

    def train(seed):
        return ds.descend(objective, lr=0.01, batch_size=8, epochs=1, seed=seed).params

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(train, range(8))), list(map(train, range(8))))


def test_spread_keeps_the_order_and_passes_errors_on(monkeypatch):
    monkeypatch.setattr(cores, "available", lambda: 3)
    assert cores.spread(lambda n: n * n, range(50)) == [n * n for n in range(50)]
    with pytest.raises(ZeroDivisionError):
        cores.spread(lambda n: 1 / (n - 30), range(50))
