"""A start for a curve that was given none: from all ones, exp(-b*x) is flat where x is large."""

from typing import TYPE_CHECKING

import numpy as np

from downslope.engine.driver import train
from downslope.engine.native.memory import Array
from downslope.engine.optimizers import LBFGS
from downslope.engine.settings import Settings
from downslope.objectives.curve.newton import walk_together

if TYPE_CHECKING:
    from downslope.objectives.curve.objective import Curve

SAMPLE_ROWS, JUDGED_ROWS = 128, 4096
MOST_PARAMETERS = 20  # past this, random guesses find nothing
ROUNDS = (600, 6), (100, 15), (12, 60)  # how many guesses go on, and for how many trials
NEAR = 1.01  # losses within this ratio are equally good


@np.errstate(all="ignore")
def chosen_start(curve: "Curve") -> Array:
    """All ones, unless a seeded search ends clearly lower than descent from there."""
    ones = np.ones(len(curve.names))
    if ones.size > MOST_PARAMETERS:
        return ones
    judge = curve.sample(JUDGED_ROWS)
    sample = judge.sample(SAMPLE_ROWS)
    guesses = np.vstack([ones, _guesses(sample, ROUNDS[0][0] - 1)])
    for count, trials in ROUNDS:
        found = walk_together(sample.around, guesses[:count], trials)
        guesses = found.params[np.argsort(found.loss)]  # NaN goes last
    losses = np.array([judge.value(guess) for guess in guesses])
    if not np.isfinite(losses).any():
        return ones
    floor, best = judge.lowest or 0.0, np.nanmin(losses)
    bar = best + (NEAR - 1) * abs(best - floor) + 1e-12 * sample.targets.var()
    settings = Settings(LBFGS(), lr=1.0, steps=200, ceiling=np.inf)
    if judge.value(train(judge, settings, start=ones).params) <= bar:
        return ones
    return min(guesses[losses <= bar], key=_oddness)


def _guesses(sample: "Curve", count: int) -> Array:
    """Each parameter is, at random, a value of the data, or a size that such values suggest."""
    rng = np.random.default_rng(0)
    kinds = [10 ** rng.uniform(-1, 0.7, (2, count)).ravel(), 10 ** rng.uniform(-5, 5, count)]
    for column in [*sample.columns.values(), sample.targets]:
        spans = (np.ptp(column) or 1.0) * 10 ** rng.uniform(-1.5, 0.5, count)
        kinds += [rng.choice(column, count), spans]
        kinds += [] if column is sample.targets else [1 / spans, 1 / spans]
    guesses = rng.choice(np.concatenate(kinds), (count, len(sample.names)))
    return np.where(rng.random(guesses.shape) < 0.15, -guesses, guesses)


def _oddness(params: Array) -> tuple[int, float]:
    """Of fits that are equally good, such as a wave and its aliases, the plainest is meant."""
    return int((params < 0).sum()), float(abs(params).sum())
