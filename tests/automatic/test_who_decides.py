"""What is given is obeyed exactly; what is left out is chosen, and shown."""

import numpy as np
import pytest

import downslope as ds
from downslope.training.automatic.choices import Choice, descend_automatically
from downslope.training.request import Request


@pytest.fixture
def objective(line):
    return ds.Supervised(*line)


def test_a_rate_alone_is_plain_constant_full_batch_descent(objective):
    run = ds.descend(objective, lr=0.1)
    assert (run.optimizer.name, run.schedule.name, run.batch_size) == ("sgd", "constant", None)
    assert set(run.rates) == {0.1}
    assert run.params == pytest.approx([2.980391, 1.997762], abs=1e-4)
    assert "lr" not in run.chosen
    assert run.chosen["steps"].startswith(f"{run.steps}, ")


def test_a_given_rate_is_never_rescued(objective):
    run = ds.descend(objective, lr=0.9)
    assert (run.lr, run.notes, run.diagnosis.verdict) == (0.9, (), "diverged")


@pytest.mark.parametrize("given", [{}, {"optimizer": "adam"}, {"batch_size": 10}])
def test_given_steps_are_all_taken(objective, given):
    run = ds.descend(objective, steps=137, **given)
    assert run.steps == len(run.losses) == 137
    assert "steps" not in run.chosen


def test_given_epochs_count_the_chosen_batches():
    X = np.random.default_rng(0).normal(size=(500, 30))
    run = ds.descend(ds.Supervised(X, X[:, 0], hidden=16), epochs=7)
    assert run.steps == 7 * -(-500 // run.batch_size)


@pytest.mark.parametrize("name", ["sgd", "momentum", "nesterov", "adagrad", "rmsprop", "adam"])
def test_a_named_optimiser_gets_the_full_batch_and_a_rate_that_works(objective, name):
    run = ds.descend(objective, optimizer=name)
    assert (run.optimizer.name, run.batch_size) == (name, None)
    assert run.loss == pytest.approx(0.0846046, rel=1e-3)
    assert {"lr", "steps"} <= run.chosen.keys()
    assert "optimizer" not in run.chosen


def test_a_given_schedule_and_batch_size_are_kept(objective):
    run = ds.descend(objective, schedule="cosine", batch_size=20)
    assert (run.schedule.name, run.batch_size) == ("cosine", 20)
    assert run.loss == pytest.approx(0.0846046, rel=1e-2)


def test_a_given_start_is_kept_on_unscaled_data(line):
    network = ds.Supervised(line[0] * 1e4, line[1], hidden=4)
    assert np.array_equal(ds.descend(network, start=network.start, steps=5).path[0], network.start)


def test_descend_adds_no_penalty_to_separable_classes():
    run = ds.descend(ds.Supervised([[-2], [-1], [1], [2]], [0, 0, 1, 1], "binary_cross_entropy"))
    assert run.objective.l2 == 0
    assert np.isfinite(run.params).all()
    assert run.loss < 1e-6


@pytest.mark.parametrize("lr", [0.9, 1e6])
def test_a_chosen_rate_that_blows_up_is_rolled_back_and_reported(objective, lr):
    advice = {"lr": Choice(lr, "a bad guess"), "steps": Choice(3000, "enough")}
    run = descend_automatically(objective, Request.of(optimizer="sgd"), advice)
    assert run.lr < 0.4136
    assert "rolled back" in run.notes[0]
    assert run.chosen["lr"].endswith("after rolling back")
    assert run.loss == pytest.approx(0.0846046, rel=1e-3)


def test_a_late_blow_up_keeps_the_progress_before_it():
    """The minimum lies just short of a wall, past which the loss is undefined."""
    valley = ds.Formula("(x - 3)**2 / 100 - log(2.5 - x) / 1e6", start={"x": 0})
    advice = {"lr": Choice(0.2, "fine at first"), "steps": Choice(20_000, "enough")}
    run = descend_automatically(valley, Request.of(optimizer="sgd"), advice)
    assert "rolled back to step" in run.notes[0]
    assert "step 0 " not in run.notes[0]
    assert run.params == pytest.approx([2.4999], abs=1e-5)
