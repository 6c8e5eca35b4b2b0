"""What the suites of generated runs share. None uses an instrument, so every cause is known."""

from typing import Any, NamedTuple

import numpy as np

import downslope as ds

HEALTHY = ("converged", "improving")
STABILITY = {"sgd": 2.0, "momentum": 3.8, "nesterov": 3.8 / 2.8}


class Case(NamedTuple):
    objective: ds.Objective
    arguments: dict[str, Any]
    right: tuple[str, ...]  # the verdicts that count as right
    resumed_steps: int = 0  # taken by `resume`, at the end

    def run(self) -> ds.Run:
        if not self.resumed_steps:
            return ds.descend(self.objective, **self.arguments)
        first = self.arguments | {"steps": self.arguments["steps"] - self.resumed_steps}
        return ds.descend(self.objective, **first).resume(steps=self.resumed_steps)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def between(rng, low, high):
    """Uniform on a log scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def batches(rng):
    return pick(rng, {"steps": 200}, {"batch_size": pick(rng, 8, 32, 64), "epochs": 10})


def network(rng, activation=None, loss=None):
    rows, columns = pick(rng, 200, 500, 1000), int(rng.integers(2, 12))
    X = rng.normal(size=(rows, columns)).astype(pick(rng, np.float32, np.float64))
    signal = np.tanh(X @ rng.normal(size=(columns, 6)) / columns**0.5) @ rng.normal(size=(6, 3))
    signal = signal / signal.std(axis=0) + between(rng, 0.03, 0.5) * rng.normal(size=(rows, 3))
    loss = loss or pick(rng, "mse", "huber", "cross_entropy", "binary_cross_entropy")
    y = {"cross_entropy": signal.argmax(axis=1), "binary_cross_entropy": signal[:, 0] > 0}
    hidden, activation = pick(rng, (8,), (32,), (16, 16)), activation or pick(rng, "relu", "tanh")
    return ds.Supervised(X, y.get(loss, signal[:, 0]), loss, hidden, activation)


def schedule(rng):
    return {
        "schedule": pick(rng, "constant", "cosine", "linear", "step", "one_cycle", "exponential")
    }
