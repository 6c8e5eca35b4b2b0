"""Findings about the objective itself: its data, its model and its loss."""

from collections.abc import Iterator

import numpy as np

from downslope.instruments.diagnosis.causes import Cause
from downslope.instruments.diagnosis.examination import Examination
from downslope.instruments.diagnosis.phrases import listed, number
from downslope.instruments.diagnosis.result import Finding

OUT_OF_SCALE = 20  # times larger or smaller than the intercept's column of ones
OFF_CENTRE = 10  # spreads between a column's mean and zero
STANDARDISE = "subtract the mean and divide by the standard deviation."


def softmax_twice(exam: Examination, _: Cause) -> Iterator[Finding]:
    if "softmax_floor" in exam.facts:
        yield Finding(
            "softmax_twice",
            "Softmax is applied twice: the model ends in one, and the loss applies another. "
            f"So the loss cannot go below {exam.say(exam.facts['softmax_floor'])}.",
            advice="Remove the model's last softmax, and give the loss raw scores.",
        )


def wrong_gradient(exam: Examination, cause: Cause) -> Iterator[Finding]:
    if cause.verdict != "converged" and (mistakes := exam.gradient_mistakes):
        names = tuple(exam.objective.name_of(index) for index, _, _ in mistakes)
        _, given, measured = mistakes[0]
        yield Finding(
            "wrong_gradient",
            f"The gradient does not match the loss: at the start, its slope along {names[0]} is "
            f"given as {number(given)}, and measured as {number(measured)}.",
            names,
            f"Correct the gradient for {listed(names)}.",
        )


def unscaled_columns(exam: Examination, cause: Cause) -> Iterator[Finding]:
    facts = exam.facts
    if not _scales_may_matter(exam, cause) or "columns" not in facts:
        return
    means, spreads, varied = facts["column_means"], facts["column_spreads"], facts["column_varied"]
    sizes = np.hypot(means, spreads)
    # A column that seldom changes, such as a category's or a word's, can only be too large.
    subtle = np.maximum(1 / sizes / OUT_OF_SCALE, abs(means) / spreads / OFF_CENTRE)
    off = np.maximum(sizes / OUT_OF_SCALE, np.where(varied > 0.5, subtle, 0))
    is_flag = np.isclose(spreads**2, means * (1 - means), rtol=0.01, atol=0)  # only 0 and 1
    off = np.where((spreads > 0) & ~is_flag, off, 0)
    worst = np.argsort(-off, kind="stable")[: np.count_nonzero(off > 1)]
    if len(worst):
        names, first = tuple(facts["columns"][index] for index in worst), worst[0]
        others = f" So {'is' if len(names) == 2 else 'are'} {listed(names[1:] or [''])}."
        yield Finding(
            "unscaled_columns",
            f"The column {names[0]} is far from unit scale (mean {number(means[first])}, spread "
            f"{number(spreads[first], 3)}), which makes the rate hard to set."
            + others
            * (len(names) > 1),
            names,
            f"Scale {listed(names)}: {STANDARDISE}",
        )


def unscaled_target(exam: Examination, cause: Cause) -> Iterator[Finding]:
    """A linear model copes with any target; a network starts out with outputs near 1."""
    size = exam.facts.get("target_size", 1.0)
    is_off = size > OUT_OF_SCALE or 0 < size < 1 / OUT_OF_SCALE
    if is_off and exam.is_network and _scales_may_matter(exam, cause):
        yield Finding(
            "unscaled_target",
            f"The target is of size {number(size, 2)}, and a network is built for outputs near 1.",
            advice=f"Scale the target: {STANDARDISE}",
        )


def idle_units(exam: Examination, cause: Cause) -> Iterator[Finding]:
    if cause.verdict == "converged" and not exam.gains_nothing(exam.loss):
        return
    units = exam.facts.get("units", 0)
    least = units * (0.3 if cause.verdict == "stuck" else 0.6)
    is_the_rate = cause is Cause.KILLED or cause.verdict == "oscillating"
    if (dead := exam.facts.get("dead_units", 0)) > least:
        advice = "Against dead units, scale the inputs, start from small weights, or use tanh."
        yield Finding(
            "dead_units",
            f"{dead} of {units} units are dead: zero on every row, so no gradient reaches them.",
            advice="" if is_the_rate else advice,
        )
    if (flat := exam.facts.get("saturated_units", 0)) > least:
        advice = "Against saturated units, scale the inputs, start from small weights, or use relu."
        yield Finding(
            "saturated_units",
            f"{flat} of {units} units are saturated: flat on nearly every row, so they barely "
            "learn.",
            advice="" if is_the_rate else advice,
        )


def no_gain(exam: Examination, cause: Cause) -> Iterator[Finding]:
    is_hopeless = exam.gains_nothing(exam.best) or cause.verdict == "converged"
    if exam.gains_nothing(exam.kept_loss) and (is_hopeless or cause.verdict == "stuck"):
        plain, l2 = exam.facts["constant_loss"], exam.facts.get("l2")
        better = "hardly better" if exam.kept_loss < plain else "no better"
        first = f"Lower the penalty (l2 is {number(l2)}), add" if l2 else "Add"
        advice = f"{first} columns that bear on the target, or try another model."
        yield Finding(
            "no_gain",
            f"The model does {better} than a constant guess, whose loss is {exam.say(plain)}.",
            advice=advice if is_hopeless else "",
        )


def separable(exam: Examination, _: Cause) -> Iterator[Finding]:
    if not exam.facts.get("separable") or exam.is_network:
        return
    text = "The classes are separable: the model gets every row right."
    if exam.objective.smooth:
        yield Finding(
            "separable",
            f"{text} The loss then has no minimum, and the weights grow for as long as you train.",
            advice="Add a penalty (l2), so that the weights have a finite optimum.",
        )
    else:
        yield Finding("separable", text)


def floor(exam: Examination, cause: Cause) -> Iterator[Finding]:
    """What is left at the minimum."""
    if cause not in (Cause.MINIMUM, Cause.JITTER) or exam.facts.get("separable"):
        return
    if exam.lowest is None or exam.height(exam.best) <= 1e-6 * exam.scale:
        return
    if exam.objective.n_rows:
        penalty = ", the penalty" if exam.facts.get("l2") else ""
        yield Finding(
            "noise_floor",
            f"A loss of {exam.say(exam.best)} is the noise floor: noise in the data{penalty}, or "
            "what this model cannot express. No rate removes it.",
        )
    else:
        text = f"This minimum is a local one: elsewhere the loss is {exam.say(exam.lowest)}."
        yield Finding("local_minimum", text)


def _scales_may_matter(exam: Examination, cause: Cause) -> bool:
    """A run that has learnt most of what there was to learn has not suffered from them."""
    if cause.verdict in ("converged", "overfitting"):
        return exam.is_network and exam.gains_nothing(exam.kept_loss)
    return cause.verdict != "improving" or exam.loss - exam.best > exam.matters(exam.best)
