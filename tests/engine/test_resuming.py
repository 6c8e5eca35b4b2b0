import pickle
import signal

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import downslope as ds
from downslope.engine import progress

ADAM = {"optimizer": "adam", "lr": 0.01, "batch_size": 16}


@pytest.fixture
def network(line):
    return ds.Supervised(*line, hidden=(8,), dropout=0.2)


def assert_same(run, other):
    for part in ("params", "losses", "rates", "gradient_norms", "validation_losses"):
        assert_array_equal(getattr(run, part), getattr(other, part), part)


def test_saving_and_loading_halfway_changes_nothing(network, tmp_path):
    ds.descend(network, epochs=5, **ADAM).save(tmp_path / "run")
    resumed = ds.Run.load(tmp_path / "run", network).resume(epochs=5)
    assert_same(resumed, ds.descend(network, epochs=10, **ADAM))


@pytest.mark.parametrize("optimizer", ds.Optimizer.known)
def test_any_run_resumes_in_the_middle_of_an_epoch(network, optimizer):
    settings = {"optimizer": optimizer} | (
        {} if optimizer == "lbfgs" else {"lr": 0.01, "batch_size": 16}
    )
    half = ds.descend(network, steps=10, **settings)
    before = half.params.copy()
    assert_same(half.resume(steps=13), ds.descend(network, steps=23, **settings))
    assert_array_equal(half.record.state.params, before)


def test_a_pickled_run_resumes(network):
    half = pickle.loads(pickle.dumps(ds.descend(network, steps=10, **ADAM)))
    assert_same(half.resume(steps=10), ds.descend(network, steps=20, **ADAM))


def test_changed_data_is_refused(line):
    run = ds.descend(ds.Supervised(*line), lr=0.1, steps=5)
    line[0][3] += 1
    with pytest.raises(ds.InputError, match="has changed since this run"):
        run.resume(steps=5)


def interrupted(objective, **settings):
    """The run that Ctrl-C leaves, when it comes with the third report of progress."""
    reports = []

    def press(report):
        reports.append(report)
        if len(reports) == 3:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as caught, progress.watching(press):
        ds.descend(objective, **settings)
    return caught.value.run


def test_an_interrupted_run_ends_as_an_unbroken_one(network):
    settings = ADAM | {"epochs": 9, "schedule": "cosine", "validation": 0.2, "keep_best": True}
    run = interrupted(network, **settings)
    assert (run.stop, run.epochs) == ("interrupted", 3)
    assert_same(run.resume(), ds.descend(network, **settings))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_an_interrupted_sparse_run_ends_as_an_unbroken_one():
    X = scipy.sparse.random_array((50, 400), density=0.02, format="csr", rng=0)
    objective = ds.Supervised(X, np.arange(50.0), l2=0.01)
    settings = {"lr": 0.01, "batch_size": 1, "epochs": 6, "validation": 0.2}
    assert_same(interrupted(objective, **settings).resume(), ds.descend(objective, **settings))


def test_an_error_in_an_objective_comes_out_of_the_compiled_loop():
    class Failing(ds.Objective):
        start = np.ones(1)

        def value_and_gradient(self, params, rows=None):
            return 1 / int(params[0] > 0.5), np.ones(1)

    with pytest.raises(ZeroDivisionError):
        ds.descend(Failing(), lr=0.1, steps=20)
