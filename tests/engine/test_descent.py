import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import downslope as ds


@pytest.mark.parametrize(
    ("lr", "expected"),
    [
        (0.001, [4.592857934, 1.766581113, 1.348043863]),
        (0.1, [0.08460467672, 2.980081522, 1.998162519]),
        (0.9, [3.819989951e210, -3.333212861e105, -2.577687759e105]),
    ],
)
def test_the_reference_line(line, lr, expected):
    run = ds.descend(ds.Supervised(*line), optimizer="sgd", lr=lr, steps=200)
    assert_allclose([run.losses[-1], *run.params], expected, 1e-9)
    assert (run.steps, run.epochs, run.lr, run.stop) == (200, 200, lr, "finished")


def test_a_loss_is_taken_before_its_update(line):
    run = ds.descend(ds.Supervised(*line), lr=0.1, steps=200)
    assert_allclose(run.losses[[0, 10, 50]], [31.07960519, 0.08949796727, 0.08501404464], 1e-9)


class Spy(ds.Objective):
    """Notes the rows of each batch."""

    start, n_rows = np.zeros(1), 10

    def __init__(self):
        self.batches = []

    def value_and_gradient(self, params, rows=None):
        self.batches.append(rows.tolist())
        return 0.0, np.zeros(1)


def batches(**settings):
    spy = Spy()
    ds.descend(spy, lr=0.1, **settings)
    return spy.batches


def test_each_epoch_uses_every_row_once_in_a_new_order():
    seen = batches(batch_size=4, epochs=3)
    assert [len(batch) for batch in seen] == [4, 4, 2] * 3
    epochs = np.concatenate(seen).reshape(3, 10)
    assert_array_equal(np.sort(epochs), np.tile(np.arange(10), (3, 1)))
    assert len(np.unique(epochs, axis=0)) == 3


def test_the_seed_alone_decides_the_order():
    first, again, other = (batches(batch_size=3, epochs=2, seed=seed) for seed in (1, 1, 2))
    assert first == again != other
    assert np.concatenate(batches(batch_size=3, epochs=1, shuffle=False)).tolist() == [*range(10)]


def test_shuffling_favours_no_place():
    places = np.concatenate(batches(batch_size=5, epochs=2000)).reshape(-1, 10)
    counts = np.array([np.bincount(column) for column in places.T])
    assert np.sum((counts - 200) ** 2 / 200) < 140  # chi-squared, with 81 degrees of freedom


def test_the_loss_over_all_rows_is_not_a_mean_of_batches():
    objective = ds.Supervised(np.zeros((5, 1)), [1, 1, 1, 1, 4], intercept=False)
    run = ds.descend(objective, lr=0.1, batch_size=4, epochs=1, shuffle=False)
    assert (run.losses.tolist(), run.loss) == ([1, 16], 4)


def test_a_run_stops_where_the_numbers_do(line):
    run = ds.descend(ds.Supervised(*line), lr=0.9, steps=1000)
    assert run.stop == "blew_up"
    assert 200 < run.steps < 1000
    assert np.isfinite(run.losses).all()


def test_a_long_history_is_averaged_and_the_path_sampled(line):
    objective, settings = ds.Supervised(*line), {"lr": 1e-6, "batch_size": 1}
    short = ds.descend(objective, steps=100_000, **settings)
    long = ds.descend(objective, steps=350_001, **settings)
    assert len(long.losses) == len(long.step_numbers) <= 100_000
    assert_array_equal(long.step_numbers[:3], [0, 4, 8])
    assert_allclose(long.losses[:25_000], short.losses.reshape(-1, 4).mean(axis=1))
    assert len(long.path) <= 1025
    assert_array_equal(long.path[[0, -1]], [objective.start, long.params])
    assert_array_equal(
        long.path[9], ds.descend(objective, steps=long.path_steps[9], **settings).params
    )


def test_the_best_weights_are_those_that_were_validated():
    objective = ds.Supervised([[1.0]], [1.0], intercept=False)
    settings = {"lr": 0.05, "epochs": 10, "validation": ([[1.0]], [0.5])}
    run = ds.descend(objective, keep_best=True, **settings)
    assert run.params[0] == pytest.approx(0.521703, abs=1e-6)
    assert_allclose(run.validation_losses, (0.5 - 0.9 ** np.arange(1, 11)) ** 2)
    assert ds.descend(objective, **settings).params[0] == pytest.approx(1 - 0.9**10)


def test_early_stopping_waits_for_its_patience():
    objective = ds.Supervised([[1.0]], [1.0], intercept=False)
    run = ds.descend(objective, lr=0.05, epochs=99, validation=([[1.0]], [0.5]), patience=3)
    assert (run.stop, run.steps, round(run.params[0], 6)) == ("patience", 10, 0.521703)


def test_a_hold_out_of_sorted_classes_has_them_all():
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], 40)
    X = 6 * np.eye(3)[y] + rng.normal(size=(120, 3))
    before = X.copy(), y.copy()
    objective = ds.Supervised(X, y, "cross_entropy")
    run = ds.descend(objective, lr=0.1, batch_size=8, epochs=20, early_stopping=True)
    assert np.bincount(y[run.record.held_out.ids]).tolist() == [4, 4, 4]
    assert np.mean(objective.predict(run.params).argmax(axis=1) == y) > 0.95
    assert_array_equal(X, before[0])
    assert_array_equal(y, before[1])


@pytest.mark.parametrize("hidden", [(), (64, 64)])
def test_training_needs_less_further_memory_than_the_data(hidden):
    X = np.random.default_rng(0).standard_normal((60_000, 30), np.float32)
    settings = {"optimizer": "adam", "lr": 1e-3, "batch_size": 32}
    ds.descend(ds.Supervised(X, X[:, 0], hidden=hidden), steps=1, **settings)
    tracemalloc.start()
    ds.descend(ds.Supervised(X, X[:, 0], hidden=hidden), epochs=2, **settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


def test_a_start_that_overflows_is_not_blamed_on_the_rate():
    with pytest.raises(ds.InputError, match="the rate is not to blame"):
        ds.descend(ds.Supervised([[1.0]], [1e200]), lr=0.1, steps=5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lr": -1}, "lr must be a finite number above 0"),
        ({"lr": float("nan")}, "lr must be"),
        ({"batch_size": 0}, "batch_size must be a whole number"),
        ({"steps": 5, "epochs": 5}, "Both steps and epochs"),
        ({"optimizer": "lbfgs", "batch_size": 4}, "takes no batch_size"),
        ({"schedule": "cosin"}, "cosine"),
        ({"validation": 1.5}, "validation must be"),
        ({"validation": ([[1.0, 2.0]], [1.0])}, "2 columns.*must agree"),
        ({"start": [1.0]}, "2 numbers"),
    ],
)
def test_an_impossible_setting_is_named(line, settings, message):
    with pytest.raises(ds.InputError, match=message):
        ds.descend(ds.Supervised(*line), **settings)
