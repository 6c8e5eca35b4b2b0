"""Runs whose rates are placed against eigenvalues that NumPy gives, at many scales."""

from typing import NamedTuple

import numpy as np
from diagnosis_cases import HEALTHY, STABILITY, Case, batches, between, network, pick

import downslope as ds

BENDS = {"mse": 2.0, "huber": 1.0, "log_cosh": 1.0, "binary_cross_entropy": 0.25}


class Linear(NamedTuple):
    objective: ds.Supervised
    sharpest: float  # no eigenvalue of the Hessian is above this, anywhere
    weight: float  # the size of the true weights


def linear(rng, loss="mse", condition=3.0, scales=1e5, noise=None) -> Linear:
    """Columns and targets at any scale, with no intercept unless the columns are near 1."""
    rows, columns = int(rng.integers(150, 600)), int(rng.integers(2, 9))
    x_scale, y_scale = (
        pick(rng, 1.0, between(rng, 1 / scales, scales)),
        between(rng, 1 / scales, scales),
    )
    turn = np.linalg.qr(rng.normal(size=(columns, columns)))[0]
    weights = turn.T @ rng.choice([-1.0, 1.0], columns)
    X = rng.normal(size=(rows, columns)) * np.geomspace(1, condition**-0.5, columns) @ turn
    signal = X @ weights
    if loss == "binary_cross_entropy":
        y, y_scale, name = rng.random(rows) < 1 / (1 + np.exp(-signal)), 1.0, loss
    else:
        y = y_scale * (signal + (noise or between(rng, 0.02, 0.7)) * rng.normal(size=rows))
        name = {"huber": ds.Huber(y_scale), "log_cosh": ds.LogCosh(y_scale)}.get(loss, loss)
    full = np.column_stack([X, np.ones(rows)]) if x_scale == 1 else x_scale * X
    sharpest = BENDS.get(loss, 1.0) * np.linalg.eigvalsh(full.T @ full / rows)[-1]
    objective = ds.Supervised(x_scale * X, y, name, intercept=x_scale == 1)
    return Linear(objective, sharpest, y_scale / x_scale)


def against_limit(rng, problem, low, high):
    optimizer = pick(rng, *STABILITY)
    share = between(rng, low, high)
    return {"optimizer": optimizer, "lr": share * STABILITY[optimizer] / problem.sharpest}


def converged(rng):
    problem = linear(rng, pick(rng, *BENDS))
    arguments = against_limit(rng, problem, 0.2, 0.9) | {"steps": 1500}
    return Case(problem.objective, arguments, ("converged",))


def converged_adaptive(rng):
    problem = linear(rng, pick(rng, *BENDS), scales=100)
    optimizer, share = pick(rng, ("adam", 0.02), ("adagrad", 0.5), ("rmsprop", 0.003))
    arguments = {"optimizer": optimizer, "lr": share * problem.weight, "steps": 2000}
    return Case(problem.objective, arguments, ("converged",))


def healthy_batches(rng):
    problem = linear(rng, pick(rng, *BENDS))
    optimizer, share = pick(rng, ("sgd", 0.1), ("momentum", 0.01), ("nesterov", 0.01))
    arguments = {"optimizer": optimizer, "lr": share / problem.sharpest, "epochs": 60}
    return Case(problem.objective, arguments | {"batch_size": pick(rng, 16, 32, 64)}, HEALTHY)


def unfinished(rng):
    problem = linear(rng, condition=between(rng, 100, 1000), noise=0.01)
    arguments = {"lr": rng.uniform(0.4, 1.5) / problem.sharpest, "steps": int(rng.integers(5, 40))}
    return Case(problem.objective, arguments, ("improving",))


def past_the_limit(rng):
    problem = linear(rng, condition=between(rng, 1, 100))
    arguments = against_limit(rng, problem, 1.01, pick(rng, 1.1, 100))
    return Case(problem.objective, arguments | {"steps": pick(rng, 30, 200, 1000)}, ("diverged",))


def past_the_limit_in_batches(rng):
    problem = linear(rng)
    arguments = against_limit(rng, problem, 1.5, 100) | {"batch_size": pick(rng, 1, 8, 64)}
    return Case(problem.objective, arguments | {"epochs": 10}, ("diverged",))


def tiny_rate(rng):
    problem = linear(rng, pick(rng, *BENDS), condition=between(rng, 1, 30))
    arguments = against_limit(rng, problem, 1e-10, 1e-5) | batches(rng)
    return Case(problem.objective, arguments, ("too_slow",))


def tiny_adaptive_rate(rng):
    problem = linear(rng, pick(rng, "mae", *BENDS), scales=100)
    optimizer = pick(rng, "adam", "adamw", "rmsprop", "adagrad")
    arguments = {"optimizer": optimizer, "lr": between(rng, 1e-8, 2e-4) * problem.weight}
    return Case(problem.objective, arguments | batches(rng), ("too_slow",))


def at_the_limit(rng):
    problem = linear(rng, condition=between(rng, 1, 30))
    return Case(problem.objective, {"lr": 2 / problem.sharpest, "steps": 300}, ("oscillating",))


def bounded_gradient(rng):
    """These losses cannot blow up, so a large rate bounces."""
    problem = linear(rng, pick(rng, "huber", "log_cosh", "binary_cross_entropy"))
    arguments = {"lr": between(rng, 10, 30) / problem.sharpest} | batches(rng)
    return Case(problem.objective, arguments, ("oscillating",))


def dead_network(rng):
    objective = network(rng, "relu", pick(rng, "mse", "cross_entropy"))
    start = objective.start.copy()
    objective.network.layers(start)[0][1][:] = -50
    return Case(objective, {"lr": 0.05, "start": start} | batches(rng), ("stuck",))


def memorising(rng):
    X = rng.normal(size=(240, 10))
    y = between(rng, 0.3, 3) * (X[:, 0] + 1.5 * rng.normal(size=240))
    objective = ds.Supervised(X[:40], y[:40], hidden=(64,), seed=int(rng.integers(100)))
    arguments = {"optimizer": "adam", "lr": 0.01, "steps": 400, "validation": (X[40:], y[40:])}
    return Case(objective, arguments, ("overfitting",))


KINDS = [
    *(converged, converged_adaptive, healthy_batches, unfinished),
    *(past_the_limit, past_the_limit_in_batches, tiny_rate, tiny_adaptive_rate),
    *(at_the_limit, bounded_gradient, dead_network, memorising),
]
