"""`find_lr`: its pick trains, and its limit is where training breaks."""

import numpy as np
import pytest

import downslope as ds

OPTIMIZERS = [name for name in ds.Optimizer.known if name != "lbfgs"]


@pytest.mark.parametrize(
    ("optimizer", "stability"), [("sgd", 2), ("momentum", 3.8), ("nesterov", 3.8 / 2.8)]
)
def test_the_limit_on_a_parabola_is_exact(line, optimizer, stability):
    objective = ds.Supervised(*line)
    found = ds.find_lr(objective, optimizer)
    assert found.limit == pytest.approx(stability / 4.83598438)
    assert type(found.lr) is float and found.lr < found.limit
    run = ds.descend(objective, optimizer=optimizer, lr=found.lr, steps=200)
    assert run.diagnosis.verdict == "converged"


@pytest.mark.parametrize("batch_size", [None, 1, 16])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_pick_trains_at_any_scale(line, optimizer, batch_size):
    rng = np.random.default_rng([OPTIMIZERS.index(optimizer), batch_size or 0])
    for x_scale, y_scale in 10 ** rng.uniform(-8, 8, (3, 2)):
        X, y = (line[0] - 1) * x_scale, (line[1] - 5) * y_scale
        objective = ds.Supervised(X, y, intercept=False)
        found = ds.find_lr(objective, optimizer, batch_size)
        run = ds.descend(
            objective, optimizer=optimizer, lr=found.lr, batch_size=batch_size, steps=400
        )
        least = np.linalg.lstsq(X, y)[1][0] / len(y)
        if optimizer == "adamw":  # its decay bounds a weight near 100, whatever the rate
            least = max(least, objective.value([min(100, 3 * y_scale / x_scale)]))
        assert run.loss < 1.5 * least


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "adam"])
def test_a_networks_pick_is_near_the_best_of_a_grid(optimizer):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 5))
    objective = ds.Supervised(X, np.sin(X[:, 0]) * X[:, 1] + 0.1 * X[:, 2], hidden=(24,))
    found = ds.find_lr(objective, optimizer, 32)
    runs = ds.compare(
        objective, optimizer=optimizer, lr=np.geomspace(1e-4, 10, 21), batch_size=32, steps=400
    )
    assert 1 / 3 <= found.lr / runs.best.lr <= 3
    broken = ds.descend(
        objective, optimizer=optimizer, lr=4 * found.limit, batch_size=32, steps=400
    )
    assert not broken.loss < 3 * runs.best.loss


def test_the_curve_holds_what_each_trial_reached(line):
    objective = ds.Supervised(*line)
    found = ds.find_lr(objective)
    assert (np.diff(found.rates) > 0).all() and found.rates[0] < found.lr < found.rates[-1]
    slowest = ds.descend(objective, lr=found.rates[0], steps=found.steps)
    assert found.losses[0] == slowest.loss and found.losses[-1] > found.start_loss


def test_the_pick_can_settle_in_the_minimum():
    """Rosenbrock's valley allows 0.002 at the start of the way, and 0.001997 at its end."""
    found = ds.find_lr(ds.Formula("(1 - x)^2 + 100*(y - x^2)^2", {"x": 0.9, "y": 0.8}))
    assert 0.0007 < found.lr < 0.001997


def test_separable_classes_do_not_earn_a_huge_rate():
    objective = ds.Supervised([[-2.0], [-1], [1], [2]], [0, 0, 1, 1], "binary_cross_entropy")
    assert 0.1 < ds.find_lr(objective).lr < 10


@pytest.mark.parametrize(
    ("text", "start", "words"), [("x^2", 0, "No rate lowers"), ("3*x", 1, "falls without end")]
)
def test_it_says_when_no_rate_is_best(text, start, words):
    found = ds.find_lr(ds.Formula(text, {"x": start}))
    assert words in found.note and 0 < found.lr <= 0.01


def test_it_repeats_exactly(line):
    first, second = (ds.find_lr(ds.Supervised(*line), "adam", 8) for _ in range(2))
    assert (first.lr, first.limit) == (second.lr, second.limit)
    assert np.array_equal(first.losses, second.losses)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"optimizer": "lbfgs"}, "no rate to find"),
        ({"optimizer": "adm"}, "Did you mean 'adam'"),
        ({"batch_size": 4}, "no rows"),
        ({"steps": 0}, "steps must be"),
        ({"start": [-1.0]}, "not a finite number"),
    ],
)
def test_bad_input_is_refused(arguments, words):
    with pytest.raises(ds.InputError, match=words):
        ds.find_lr(ds.Formula("x - log(x)", {"x": 3}), **arguments)
