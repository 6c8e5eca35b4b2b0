"""`compare`: the grid, the ranking and the table."""

import numpy as np
import pytest

import downslope as ds
from downslope.engine import cores


@pytest.fixture
def network():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 6)).astype(np.float32)
    return ds.Supervised(X, (X[:, :3] * X[:, 3:]).argmax(axis=1), "cross_entropy", (16, 16))


def test_the_table_of_the_reference_line(line):
    runs = ds.compare(ds.Supervised(*line), lr=[0.001, 0.1, 0.9], steps=200)
    assert repr(runs).splitlines() == [
        "rank  label     steps  last loss         verdict",
        "1     lr 0.1    200    0.08460467672     converged",
        "2     lr 0.001  200    4.592857934       too_slow",
        "3     lr 0.9    200    3.819989951e+210  diverged",
    ]
    assert runs.best is runs[1] and runs.table[0]["params"] == pytest.approx(
        [2.980081522, 1.998162519]
    )


@pytest.mark.parametrize("threads", [1, 4])
def test_each_run_is_the_one_that_descend_gives(network, monkeypatch, threads):
    grid = {"optimizer": ["sgd", "adam"], "batch_size": [7, "full"], "lr": [0.01, 1e30]}
    with monkeypatch.context() as patch:
        patch.setattr(cores, "available", lambda: threads)
        runs = ds.compare(network, **grid, epochs=3, seed=4)
    assert len(runs) == 8 and runs[1].stop == "blew_up"
    for run in runs:
        settings = {"optimizer": run.optimizer, "lr": run.lr, "batch_size": run.batch_size}
        alone = ds.descend(network, **settings, epochs=3, seed=4)
        assert np.array_equal(run.losses, alone.losses)
        assert np.array_equal(run.params, alone.params, equal_nan=True)


def test_nothing_is_judged_until_it_is_asked_for(network, monkeypatch):
    monkeypatch.setattr(network, "value", None)
    monkeypatch.setattr(network, "facts", None)
    assert len(ds.compare(network, lr=[0.01, 0.1], steps=10)) == 2


def test_a_run_that_is_sure_to_blow_up_ranks_last_though_it_is_lowest():
    bowl = ds.Formula("x^2 + 10*y^2", {"x": 5, "y": 1e-6})
    runs = ds.compare(bowl, lr=[0.105, 0.01], steps=20)
    assert runs[0].loss < runs[1].loss
    assert runs.ranked == (runs[1], runs[0]) and runs.best is runs[1]


def test_validation_decides_the_ranking():
    runs = ds.compare(
        ds.Supervised([[1.0]], [1.0], intercept=False),
        lr=[0.3, 0.035],
        steps=10,
        validation=([[1.0]], [0.5]),
    )
    assert runs[0].loss < runs[1].loss and runs.best is runs[1]
    assert runs.table[0]["validation_loss"] == pytest.approx((0.5 - 0.93**10) ** 2)


def test_labels_show_what_differs_and_lbfgs_runs_once(line):
    optimizers = ["lbfgs", ds.Adam(beta1=0.8)]
    runs = ds.compare(
        ds.Supervised(*line), optimizer=optimizers, lr=[0.1, 1], batch_size=10, epochs=5
    )
    assert runs.labels == ("lbfgs", "adam(beta1=0.8), lr 0.1", "adam(beta1=0.8), lr 1")
    assert "last loss" not in repr(runs)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"lr": []}, "empty list"),
        ({"lr": [0.1, -1]}, "lr must be"),
        ({"lrs": [0.1]}, "Did you mean 'lr'"),
        ({"lr": range(1, 1000), "batch_size": range(1, 1000)}, "at most 10,000"),
        ({"lr": 0.1, "steps": 1, "epochs": 1}, "Give one"),
    ],
)
def test_a_bad_grid_is_refused(line, arguments, words):
    with pytest.raises(ds.InputError, match=words):
        ds.compare(ds.Supervised(*line), **arguments)
