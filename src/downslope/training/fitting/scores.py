"""How a model does on held-out rows, beside a guess that ignores the columns."""

from typing import Any, NamedTuple

import numpy as np

from downslope.engine.native.memory import Array
from downslope.objectives.supervised.objective import Supervised
from downslope.training.fitting.examples import Examples
from downslope.training.fitting.problem import Problem


class Scores(NamedTuple):
    """All in the user's units."""

    model: dict[str, float]
    baseline: dict[str, float]
    truth: Array
    predictions: Array


def best_guess(objective: Any) -> Array:
    """The scores that do best on an objective's rows without looking at their columns."""
    targets = objective.targets.reshape(len(objective.targets), -1)
    outputs = objective.network.sizes[-1] if hasattr(objective, "network") else 1
    return objective.loss.best_constant(targets, objective.weights, outputs)


def guessing_loss(objective: Supervised) -> float:
    """The loss of that guess, on a sample of the rows if they are many."""
    sample, guess = slice(None, None, len(objective.targets) // 10_000 or 1), best_guess(objective)
    targets, weights = objective.targets[sample], objective.weights
    guesses = np.broadcast_to(guess, (len(targets), len(guess)))
    return objective.loss(guesses, targets, None if weights is None else weights[sample])


def score(problem: Problem, params: Array) -> Scores:
    """The scores on the problem's held-out rows. The guess is made from its training rows."""
    examples, objective, held_out = problem.validation, problem.objective, problem.held_out
    assert examples is not None
    model, outputs = problem.model(params), len(problem.scaling.shift)
    guesses = np.broadcast_to(best_guess(objective), (len(examples.y), outputs))
    scores = held_out.predict(params) if model.formula else held_out.scores(params)

    def judged(scores: Array) -> tuple[dict[str, float], Array]:
        loss = held_out.loss(scores, held_out.targets, held_out.weights) * problem.loss_unit
        predictions = model.answers(scores.reshape(len(examples.y), -1))
        measure = _of_classes if model.target.classes else _of_values
        return {"loss": loss} | measure(examples, predictions), predictions

    with np.errstate(all="ignore"):
        (own, predictions), (baseline, _) = judged(scores), judged(guesses)
    return Scores(own, baseline, examples.y, predictions)


def _of_classes(examples: Examples, predictions: Array) -> dict[str, float]:
    is_right = predictions == examples.y
    weights = np.ones(len(is_right)) if examples.weights is None else examples.weights
    right, sizes = (np.bincount(examples.y, each) for each in (is_right * weights, weights))
    recalls = right[sizes > 0] / sizes[sizes > 0]
    return {
        "accuracy": float(right.sum() / sizes.sum()),
        "balanced_accuracy": float(recalls.mean()),
    }


def _of_values(examples: Examples, predictions: Array) -> dict[str, float]:
    def mean(values: Array) -> Array:
        return np.average(values, axis=0, weights=examples.weights)

    errors = np.abs(predictions - examples.y)
    unit = errors.max() or 1.0  # so that no square overflows
    square = mean((errors / unit) ** 2).mean()
    variance = mean(((examples.y - mean(examples.y)) / unit) ** 2).mean()
    return {
        "rmse": float(unit * np.sqrt(square)),
        "mae": float(mean(errors).mean()),
        "r2": float(1 - square / variance) if variance else float(not square),
    }
