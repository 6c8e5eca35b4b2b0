"""1,000 generated problems with no settings, at scales from 1e-8 to 1e8: none may diverge."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from timing import print_table

import downslope as ds
from downslope.errors import DivergedError

LOSSES = ["mse", "mae", "huber", "log_cosh", "quantile", "poisson"]
CLASS_LOSSES = ["binary_cross_entropy", "cross_entropy", "hinge"]
ROUTES = ["estimator, linear", "estimator, network", "descend, linear", "descend, network"]
COUNT = 1000


class Case(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    loss: str
    route: str


def generate(seed: int) -> Case:
    """Correlated columns, each with a scale of its own; some have offsets or heavy tails."""
    rng = np.random.default_rng(seed)
    rows, columns = int(10 ** rng.uniform(1.3, 3)), int(rng.integers(1, 13))
    plain = rng.standard_t(rng.choice([3, 30]), (rows, columns))
    plain += rng.choice([0, 2]) * rng.standard_normal((rows, 1))
    signal = plain @ rng.standard_normal(columns)
    signal = signal / signal.std() + rng.choice([0, 0.3]) * rng.standard_normal(rows)
    loss = (LOSSES + CLASS_LOSSES)[seed // len(ROUTES) % 9]
    if loss in CLASS_LOSSES:
        cuts = [1 / 3, 2 / 3] if loss == "cross_entropy" else [rng.uniform(0.2, 0.8)]
        y = np.digitize(signal, np.quantile(signal, cuts))
    elif loss == "poisson":
        y = rng.poisson(5 * np.exp(signal.clip(-3, 3))) * 10 ** rng.uniform(-8, 8)
    else:
        y = (signal + rng.choice([0, 10])) * 10 ** rng.uniform(-8, 8)
    X = (plain + rng.choice([0, 0, 100], columns)) * 10 ** rng.uniform(-8, 8, columns)
    return Case(X.astype(rng.choice(["f4", "f8"])), y, loss, ROUTES[seed % len(ROUTES)])


def train(case: Case) -> ds.Run:
    hidden = (16,) if "network" in case.route else ()
    if "descend" in case.route:
        return ds.descend(ds.Supervised(case.X, case.y, case.loss, hidden))
    kind = ds.Classifier if case.loss in CLASS_LOSSES else ds.Regressor
    return kind(hidden, loss=case.loss).fit(case.X, case.y).run_


def outcome(case: Case) -> tuple[bool, bool]:
    """Whether it diverged, and whether it did better than the best constant guess."""
    try:
        run = train(case)
    except DivergedError:
        return True, False
    objective = run.objective
    constant = objective.loss.best_constant(objective.targets, None, objective.network.sizes[-1])
    scores = objective.scores(run.params).astype(float)
    guessing = objective.loss(np.broadcast_to(constant, scores.shape), objective.targets)
    diverged = run.stop == "blew_up" or not run.loss <= objective.value(run.path[0])
    return diverged, objective.loss(scores, objective.targets) < guessing


def main() -> None:
    outcomes = defaultdict(list)
    for case in map(generate, range(COUNT)):
        outcomes[case.route].append(outcome(case))
    rows = ([route, len(found), *np.sum(found, axis=0)] for route, found in outcomes.items())
    print_table(["Route", "Problems", "Diverged (goal 0)", "Better than a constant guess"], rows)


if __name__ == "__main__":
    main()
