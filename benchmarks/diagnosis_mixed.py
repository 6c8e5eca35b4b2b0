"""Runs of networks and formulas; schedules, rough losses, float32, sparse rows and weights."""

import numpy as np
from diagnosis_cases import HEALTHY, STABILITY, Case, batches, between, network, pick, schedule
from scipy import sparse

import downslope as ds


def healthy_network(rng):
    optimizer, lr = pick(rng, ("adam", 0.003), ("adamw", 0.01), ("sgd", 0.05), ("momentum", 0.01))
    arguments = {"optimizer": optimizer, "lr": lr, "batch_size": pick(rng, 16, 32, None)}
    objective = network(rng).replace(dropout=pick(rng, 0, 0, 0.1), l2=pick(rng, 0, 1e-4))
    return Case(objective, arguments | schedule(rng) | {"steps": pick(rng, 600, 2000)}, HEALTHY)


def healthy_with_validation(rng):
    arguments = {"optimizer": "adam", "lr": 0.005, "batch_size": 32, "epochs": 60}
    return Case(network(rng), arguments | {"early_stopping": True}, HEALTHY)


def untidy(rng, loss):
    """Offsets, weights, penalties, float32 and sparse rows."""
    rows, columns = pick(rng, 60, 300, 2000), int(rng.integers(1, 15))
    X = rng.uniform(-1.7, 1.7, (rows, columns)) * (rng.random((rows, columns)) < 0.7)
    signal = X @ rng.normal(size=(columns, 3)) / columns**0.5
    signal *= 1 / signal.std(axis=0)
    y = {
        "poisson": rng.poisson(np.exp(0.5 * signal[:, 0] + 0.5)),
        "cross_entropy": (signal + rng.gumbel(size=(rows, 3))).argmax(axis=1),
        "hinge": signal[:, 0] + rng.normal(size=rows) > 0,
    }.get(loss, signal[:, 0] + pick(rng, 0, 3) + 0.3 * rng.standard_t(3, rows))
    X = pick(rng, np.float32, np.float64, sparse.csr_array)(X)
    weights = pick(rng, None, rng.uniform(0.2, 2, rows))
    return ds.Supervised(X, y, loss, sample_weight=weights, l2=pick(rng, 0, 1e-3))


ROUGH = ("mae", "quantile", "hinge")
OTHER = ("poisson", "cross_entropy", "mse", *ROUGH)


def healthy_decaying(rng):
    optimizer, lr = pick(rng, ("adam", 0.03), ("sgd", 0.1), ("rmsprop", 0.02), ("nesterov", 0.02))
    arguments = {"optimizer": optimizer, "lr": lr, "batch_size": pick(rng, 16, 64, None)}
    arguments |= {"schedule": pick(rng, "cosine", "linear", "one_cycle"), "steps": 1500}
    return Case(untidy(rng, pick(rng, *OTHER)), arguments, HEALTHY)


def healthy_formula(rng):
    k, s, shift = between(rng, 1e-6, 1e6), between(rng, 1e-4, 1e4), pick(rng, 0, -5, 100)
    text, bend = pick(
        rng,
        ("u^2 + 4*v^2 + u*v", 8.2),
        ("(u^2 - 1)^2 + v^2", 30),
        ("log(1 + u^2) + sqrt(1 + v^2)", 2),
        ("u^4 + v^2", 30),
        ("-cos(u) - cos(v)", 1),
    )
    objective = formula(f"{shift} + {text}", k, s, *rng.uniform(0.5, 1.5, 2))
    arguments = {"optimizer": pick(rng, "sgd", "nesterov"), "lr": 0.6 * s * s / k / bend}
    return Case(objective, arguments | {"steps": pick(rng, 100, 1000)}, HEALTHY)


def formula(text, k, s, u, v):
    """k times the text, in variables that are s times as large as its u and v."""
    scaled = text.replace("u", f"(x/{s!r})").replace("v", f"(y/{s!r})")
    return ds.Formula(f"{k!r} * ({scaled})", {"x": s * u, "y": s * v})


def saddle(rng):
    k, s = between(rng, 1e-6, 1e6), between(rng, 1e-4, 1e4)
    text = pick(
        rng, "u^2 - v^2 + v^4", "u^2 + cos(v)", "u^2 - v^2", "u^2 + (v^2 - 1)^2", "u^2 + v^3"
    )
    objective = formula(text, k, s, pick(rng, 0, 1, -2), 0)
    arguments = pick(
        rng, {"lr": 0.1 * s * s / k}, {"optimizer": "momentum", "lr": 0.05 * s * s / k}
    )
    return Case(objective, arguments | {"steps": 300}, ("stuck",))


def plateau(rng):
    k, s = between(rng, 1e-3, 1e6), between(rng, 1e-4, 1e2)
    text = pick(rng, "1 - exp(-u^2 - v^2)", "tanh(u^2 + v^2)", "-1/(1 + (u^2 + v^2)^4)")
    objective = formula(text, k, s, *rng.uniform(2.5, 5, 2))
    return Case(objective, {"lr": 0.2 * s * s / k, "steps": 200}, ("stuck",))


def zero_network(rng):
    objective = network(rng)
    arguments = pick(rng, {"lr": 0.05}, {"optimizer": "adam", "lr": 0.01})
    return Case(objective, arguments | {"start": 0 * objective.start} | batches(rng), ("stuck",))


def exploding_network(rng):
    arguments = {"optimizer": pick(rng, *STABILITY), "lr": between(rng, 5, 1000)} | batches(rng)
    return Case(network(rng, "tanh", "mse"), arguments, ("diverged",))


def wrecked_network(rng):
    """So large a rate may bounce, blow up or kill the units. It is never healthy."""
    arguments = {"optimizer": pick(rng, "adam", "rmsprop"), "lr": between(rng, 3, 100)}
    arguments |= {"batch_size": 32, "epochs": 20}
    return Case(network(rng), arguments, ("oscillating", "diverged", "stuck"))


def slow_network(rng):
    optimizer = pick(rng, "sgd", "momentum", "adam", "rmsprop")
    arguments = {"optimizer": optimizer, "lr": between(rng, 1e-9, 2e-5)} | schedule(rng)
    return Case(network(rng), arguments | batches(rng), ("too_slow",))


def slow_untidy(rng):
    optimizer = pick(rng, "sgd", "nesterov", "adam", "adagrad")
    arguments = {"optimizer": optimizer, "lr": between(rng, 1e-12, 2e-5)} | schedule(rng)
    return Case(untidy(rng, pick(rng, *OTHER)), arguments | batches(rng), ("too_slow",))


def rough_and_fast(rng):
    arguments = pick(rng, {"lr": between(rng, 8, 30)}, {"optimizer": "rmsprop", "lr": 2.0})
    objective = untidy(rng, pick(rng, "mae", "quantile"))
    return Case(objective, arguments | batches(rng), ("oscillating",))


def noisy_and_fast(rng):
    """Single rows, at a rate near their own limit: the noise is several times the noise floor."""
    columns = int(rng.integers(5, 20))
    X = rng.choice([-1.0, 1.0], (400, columns))
    y = between(rng, 1e-4, 1e4) * (X.mean(axis=1) * columns**0.5 + 0.5 * rng.normal(size=400))
    arguments = {"lr": rng.uniform(0.7, 0.85) / (columns + 1), "batch_size": 1, "epochs": 5}
    return Case(ds.Supervised(X, y), arguments, ("oscillating",))


def exploding_formula(rng):
    k, s = between(rng, 1e-6, 1e6), between(rng, 1e-4, 1e4)
    text = pick(rng, "u^4 + v^2", "cosh(u) + v^2", "u^2 + 3*v^2 - 7", "(1 - u)^2 + 100*(v - u^2)^2")
    arguments = {"lr": between(rng, 1.1, 30) * s * s / k, "steps": pick(rng, 20, 500)}
    return Case(formula(text, k, s, 2, -1), arguments, ("diverged",))


def overfitting_linear(rng):
    X = rng.normal(size=(330, 28))
    y = between(rng, 1e-5, 1e5) * (X[:, :4].sum(axis=1) + 2 * rng.normal(size=330))
    arguments = {"optimizer": "momentum", "lr": 0.02, "epochs": 500, "validation": (X[30:], y[30:])}
    return Case(ds.Supervised(X[:30], y[:30]), arguments, ("overfitting",))


def overfitting_classes(rng):
    X = rng.normal(size=(400, 8))
    y = (X[:, :3] + 1.5 * rng.normal(size=(400, 3))).argmax(axis=1)
    arguments = {
        "optimizer": "adam",
        "lr": 0.005,
        "batch_size": 16,
        "epochs": 80,
        "validation": 0.5,
    }
    return Case(ds.Supervised(X, y, "cross_entropy", (32, 32)), arguments, ("overfitting",))


KINDS = [
    *(healthy_network, healthy_network, healthy_with_validation),
    *(healthy_decaying, healthy_decaying, healthy_formula),
    *(saddle, plateau, zero_network, exploding_network, wrecked_network, slow_network),
    *(slow_untidy, rough_and_fast, noisy_and_fast, exploding_formula),
    *(overfitting_linear, overfitting_classes),
]
