"""Runs as people make them: real tables, curves, PyTorch models, clipping and early stopping."""

from functools import cache

import numpy as np
import torch
from diagnosis_cases import HEALTHY, STABILITY, Case, between, pick, schedule
from scipy import sparse
from sklearn import datasets
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import downslope as ds

LOSSES = {
    "diabetes": "mse",
    "wine": "cross_entropy",
    "iris": "cross_entropy",
    "digits": "cross_entropy",
    "breast_cancer": "binary_cross_entropy",
}
ALARMS = ("oscillating", "diverged", "stuck")


@cache
def table(name, scaled=True):
    options = {"scaled": False} if name == "diabetes" else {}
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True, **options)
    if not scaled:
        return X, y
    X = X / 16 if name == "digits" else (X - X.mean(axis=0)) / X.std(axis=0)
    return X, (y - y.mean()) / y.std() if name == "diabetes" else y


def model(rng, names=tuple(LOSSES), hidden=((), (32,), (24, 24))):
    name = pick(rng, *names)
    X, y = table(name)
    weights = pick(rng, None, None, rng.integers(0, 4, len(y)))
    more = {"sample_weight": weights, "l2": pick(rng, 0, 1e-4, 1e-2), "seed": int(rng.integers(99))}
    return ds.Supervised(
        X.astype(pick(rng, "f4", "f8")), y, LOSSES[name], pick(rng, *hidden), **more
    )


def usual(rng):
    """Settings from any tutorial."""
    optimizer, lr = pick(rng, ("adam", 0.01), ("adamw", 0.005), ("sgd", 0.1), ("momentum", 0.01))
    return {"optimizer": optimizer, "lr": lr, "batch_size": 32, "steps": pick(rng, 1000, 3000)}


def sharpest(X):
    full = np.column_stack([X, np.ones(len(X))])
    return 2 * np.linalg.eigvalsh(full.T @ full / len(X))[-1]


def healthy_table(rng):
    arguments = usual(rng) | schedule(rng) | {"clip": pick(rng, None, 1.0)}
    return Case(model(rng), arguments, HEALTHY)


def healthy_resumed(rng):
    return Case(model(rng), usual(rng), HEALTHY, int(between(rng, 1, 500)))


def healthy_automatic(rng):
    arguments = pick(
        rng, {}, {"optimizer": "lbfgs", "steps": pick(rng, 3, 30)}, {"optimizer": "adam"}
    )
    return Case(model(rng, ("diabetes", "wine", "iris")), arguments, HEALTHY)


def healthy_early_stopping(rng):
    stopping = pick(rng, {"early_stopping": True}, {"keep_best": True, "validation": 0.25})
    return Case(model(rng), usual(rng) | stopping, HEALTHY)


def healthy_fine_tuning(rng):
    objective, arguments = model(rng), usual(rng)
    start = ds.descend(objective, **arguments).params
    later = {"start": start, "lr": arguments["lr"] / pick(rng, 1, 10), "steps": 200}
    return Case(objective, arguments | later, HEALTHY)


def healthy_short_or_long(rng):
    X, y = table("diabetes")
    arguments = {"lr": rng.uniform(0.5, 1.5) / sharpest(X), "steps": pick(rng, 1, 2, 5, 10)}
    long = {"lr": 1e-3, "batch_size": 2, "steps": 300_000}
    return Case(ds.Supervised(X, y), pick(rng, arguments, arguments, long), HEALTHY)


def words(rng):
    X = sparse.random_array((2000, 3000), density=0.005, format="csr", rng=rng)
    y = X @ rng.normal(size=3000) + 0.5 * rng.logistic(size=2000) > 0
    return ds.Supervised(X, y, pick(rng, "binary_cross_entropy", "hinge"), l2=1e-4)


def healthy_sparse(rng):
    return Case(
        words(rng), {"lr": 0.2, "batch_size": 1, "epochs": 20, "schedule": "linear"}, HEALTHY
    )


def curve(rng):
    x = rng.uniform(0.1, 3, pick(rng, 25, 200))
    text, y = pick(
        rng,
        ("a*exp(-b*x)", 2 * np.exp(-1.5 * x)),
        ("a*x/(b + x)", 2 * x / (0.6 + x)),
        ("a*sin(b*x)", 1.5 * np.sin(1.3 * x)),
    )
    return ds.Curve(text, {"x": x}, y + 0.05 * rng.normal(size=len(x)), start={"a": 1, "b": 1})


def healthy_curve(rng):
    arguments = pick(
        rng, {}, {"lr": 0.1, "steps": 500}, {"optimizer": "adam", "lr": 0.03, "steps": 300}
    )
    return Case(curve(rng), arguments, HEALTHY)


def pytorch(rng, last=(), kinds=("mlp", "norm", "conv")):
    torch.manual_seed(int(rng.integers(99)))
    kind = pick(rng, *kinds)
    X, y = (torch.tensor(part[:400]) for part in table("digits"))
    bend = pick(rng, nn.ReLU, nn.GELU, nn.Tanh, nn.LeakyReLU)
    layers = {
        "mlp": [nn.Linear(64, 24), bend(), nn.Linear(24, 10)],
        "norm": [nn.Linear(64, 24), nn.BatchNorm1d(24), bend(), nn.Dropout(0.1), nn.Linear(24, 10)],
        "conv": [nn.Unflatten(1, (1, 8, 8)), nn.Conv2d(1, 4, 3), bend(), nn.Flatten()],
    }[kind] + [nn.Linear(144, 10)] * (kind == "conv")
    data = DataLoader(TensorDataset(X.float(), y), 40, shuffle=True)
    return ds.TorchModel(nn.Sequential(*layers, *last), nn.CrossEntropyLoss(), data)


def healthy_pytorch(rng):
    optimizer, lr = pick(rng, ("adam", 0.01), ("momentum", 0.05), ("sgd", 0.3))
    return Case(pytorch(rng), {"optimizer": optimizer, "lr": lr, "epochs": 10}, HEALTHY)


def failed_pytorch(rng):
    if rng.random() < 0.2:
        arguments = {"optimizer": "adam", "lr": 0.01, "epochs": 6}
        return Case(pytorch(rng, [nn.Softmax(dim=1)]), arguments, ("stuck",))
    arguments, right = pick(
        rng,
        ({"optimizer": pick(rng, "sgd", "adam"), "lr": between(rng, 1e-8, 3e-5)}, ("too_slow",)),
        ({"optimizer": "momentum", "lr": between(rng, 30, 1000)}, ALARMS),
    )
    return Case(pytorch(rng), arguments | {"epochs": 4}, right)


def unscaled_table(rng):
    X, y = table(pick(rng, "diabetes", "wine", "breast_cancer"), scaled=False)
    arguments = {"optimizer": pick(rng, *STABILITY), "lr": pick(rng, 0.1, 0.01, 0.001)}
    arguments |= {"batch_size": pick(rng, None, 16), "steps": pick(rng, 5, 300)}
    return Case(ds.Supervised(X, y), arguments, ("diverged",))


def diverged_behind_validation(rng):
    X, y = table("diabetes")
    arguments = {"lr": between(rng, 2.6, 10) / sharpest(X), "steps": 200}
    stopping = pick(rng, {"early_stopping": True}, {"keep_best": True}, {"validation": 0.1})
    return Case(ds.Supervised(X, y + 3), arguments | stopping, ("diverged",))


def diverged_short_or_resumed(rng):
    X, y = table("diabetes")
    arguments = {"lr": between(rng, 2.05, 4) / sharpest(X), "steps": pick(rng, 2, 3, 10, 100)}
    return Case(ds.Supervised(X, y), arguments, ("diverged",), pick(rng, 0, 1))


def diverged_under_a_schedule(rng):
    X, y = table("diabetes")
    arguments = {"lr": between(rng, 8, 50) / sharpest(X), "steps": pick(rng, 100, 1000)}
    arguments["schedule"] = pick(rng, "cosine", "one_cycle", "linear", ds.Constant(warmup=0.5))
    return Case(ds.Supervised(X, y), arguments, ("diverged",))


def diverged_function(rng):
    size = pick(rng, 1, 5, 300)
    bends, shift = between(rng, 1e-6, 1e6) * rng.uniform(0.1, 1, size), pick(rng, 0, -3, 50)
    bowl = ds.Function(lambda p: (p @ (bends * p) / 2 + shift, bends * p), rng.normal(size=size))
    return Case(bowl, {"lr": between(rng, 2.2, 20) / bends.max(), "steps": 60}, ("diverged",))


def slow_table(rng):
    arguments = usual(rng) | {"steps": pick(rng, 20, 300), "clip": pick(rng, None, 1.0)}
    arguments["lr"] *= between(rng, 1e-7, 1e-3)
    stopping = pick(rng, {}, {}, {"early_stopping": True}, {"validation": 0.2})
    return Case(model(rng), arguments | stopping, ("too_slow",))


def slow_elsewhere(rng):
    objective = pick(rng, curve, words)(rng)
    arguments = {"optimizer": pick(rng, "sgd", "adam"), "lr": between(rng, 1e-9, 1e-5)}
    return Case(objective, arguments | {"steps": 100, "batch_size": 20}, ("too_slow",))


def braked(rng):
    """The rate is fine, but clipping or a schedule takes it all back."""
    brake = pick(rng, {"clip": between(rng, 1e-8, 1e-4)}, {"schedule": ds.Exponential(0.3)})
    return Case(model(rng), {"lr": 0.02, "steps": 200} | brake, ("too_slow",))


def clipped_and_fast(rng):
    objective = model(rng, ("diabetes",), ((),))
    arguments = {"lr": between(rng, 1, 3), "clip": 1.0, "batch_size": pick(rng, None, 32)}
    return Case(objective, arguments | {"steps": 400}, ("oscillating",))


def wrecked_table(rng):
    arguments = usual(rng) | {"optimizer": "adam", "lr": between(rng, 3, 30), "steps": 500}
    objective = model(rng, ("diabetes", "digits"), ((32,), (24, 24)))
    return Case(objective, arguments | pick(rng, {}, {"early_stopping": True}), ALARMS)


def overfitting_table(rng):
    X, y = table("diabetes")
    rows = rng.permutation(len(y))
    seen, unseen = rows[:80], rows[80:]
    objective = ds.Supervised(X[seen], y[seen], hidden=(48, 48), seed=int(rng.integers(99)))
    arguments = {"optimizer": "adam", "lr": 0.003, "epochs": 200, "batch_size": pick(rng, 16, None)}
    return Case(objective, arguments | {"validation": (X[unseen], y[unseen])}, ("overfitting",))


def saturated(rng):
    name = pick(rng, "wine", "diabetes")
    X, y = table(name)
    activation = pick(rng, "tanh", "sigmoid")
    objective = ds.Supervised(X + 1e4, y, LOSSES[name], (16,), activation)
    return Case(objective, {"lr": 0.02, "batch_size": 32, "epochs": 30}, ("stuck",))


def wrong_gradient(rng):
    factor, size = pick(rng, 0.0, -1e-3), pick(rng, 1, 4)
    function = ds.Function(lambda p: (p @ p + 1, factor * p), rng.normal(size=size))
    return Case(function, pick(rng, {}, {"lr": 0.1, "steps": 50}), ("stuck",))


KINDS = [
    *(healthy_table, healthy_resumed, healthy_automatic, healthy_early_stopping),
    *(healthy_fine_tuning, healthy_short_or_long, healthy_sparse, healthy_curve, healthy_pytorch),
    *(unscaled_table, diverged_behind_validation, diverged_short_or_resumed),
    *(diverged_under_a_schedule, diverged_function, slow_table, slow_elsewhere, braked),
    *(clipped_and_fast, wrecked_table, overfitting_table, saturated, wrong_gradient),
    *(failed_pytorch, failed_pytorch),
]
