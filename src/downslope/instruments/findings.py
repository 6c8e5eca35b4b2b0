"""What else there is to see in a run, beside its verdict, and what to change in the objective."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from downslope.engine.native.memory import Array
from downslope.instruments.examination import Examination
from downslope.instruments.verdicts import Judgement, flat_spot

OUT_OF_SCALE = 20  # times larger or smaller than the intercept's column of ones
OFF_CENTRE = 10  # spreads between a column's mean and zero
NARROW = 100  # a condition number
ZIGZAG = 0.6  # of the stable rate; from a half on, plain descent crosses the valley at each step
NAMED = 3  # columns in a sentence


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str
    columns: tuple[str, ...] = ()  # the columns or parameters that cause it
    advice: str = ""  # a change to the objective

    def __str__(self) -> str:
        return self.text


def find_all(exam: Examination, judgement: Judgement) -> tuple[Finding, ...]:
    if judgement.verdict == "interrupted":
        return ()
    finders = [_softmax_twice, _unscaled_columns]
    if judgement.verdict != "diverged":
        finders += [_flat_ground, _idle_units, _no_gain, _valley, _separable, _batch_noise, _floor]
    return tuple(finding for finder in finders for finding in finder(exam, judgement))


def _softmax_twice(exam: Examination, _: Judgement) -> Iterator[Finding]:
    if "softmax_floor" in exam.facts:
        yield Finding(
            "softmax_twice",
            "Softmax is applied twice: the model ends in one, and the loss applies another. "
            f"So the loss cannot go below {exam.say(exam.facts['softmax_floor'])}.",
            advice="Remove the model's last softmax, and give the loss raw scores.",
        )


def _unscaled_columns(exam: Examination, judgement: Judgement) -> Iterator[Finding]:
    if judgement.verdict in ("converged", "overfitting") or "columns" not in exam.facts:
        return
    means, spreads = exam.facts["column_means"], exam.facts["column_spreads"]
    sizes = np.hypot(means, spreads)
    is_rare = np.isclose(spreads**2, means * (1 - means), rtol=0.01, atol=0)  # only 0 and 1
    off = np.maximum(np.maximum(sizes, 1 / sizes) / OUT_OF_SCALE, abs(means) / spreads / OFF_CENTRE)
    off = np.where((spreads > 0) & ~is_rare, off, 0)
    worst = np.argsort(-off, kind="stable")[: np.count_nonzero(off > 1)]
    if len(worst):
        names, first = tuple(exam.facts["columns"][index] for index in worst), worst[0]
        others = f", and so is {_listed(names[1:])}" if len(names) == 2 else ""
        others = f", and so are {_listed(names[1:])}" if len(names) > 2 else others
        yield Finding(
            "unscaled_columns",
            f"The column {names[0]} is far from unit scale (mean {means[first]:.4g}, spread "
            f"{spreads[first]:.3g}){others}, so no one rate suits every weight.",
            names,
            f"Scale {_listed(names)}: subtract the mean and divide by the standard deviation.",
        )


def _flat_ground(exam: Examination, judgement: Judgement) -> Iterator[Finding]:
    if judgement.verdict in ("converged", "oscillating", "overfitting"):
        return
    kind = judgement.cause if judgement.cause in ("saddle", "plateau") else flat_spot(exam)
    if kind == "saddle":
        names = _leading(exam, exam.shape.flattest)
        bend = exam.say(exam.shape.smallest)
        text = (
            f"This is a saddle: the loss bends downward along {_listed(names)} (curvature {bend})."
        )
        yield Finding(kind, text, names)
    elif kind == "plateau":
        yield Finding(kind, "This is a plateau: the ground is almost level, and shows no way down.")


def _idle_units(exam: Examination, judgement: Judgement) -> Iterator[Finding]:
    units = exam.facts.get("units", 0)
    least = units * (0.3 if judgement.verdict == "stuck" else 0.6)
    if judgement.verdict == "converged" and not exam.gains_nothing(exam.loss):
        return
    if (dead := exam.facts.get("dead_units", 0)) > least:
        yield Finding(
            "dead_units",
            f"{dead} of {units} units are dead: zero on every row, so no gradient reaches them.",
            advice="Against dead units, scale the inputs, start from small random weights or use tanh.",
        )
    if (saturated := exam.facts.get("saturated_units", 0)) > least:
        yield Finding(
            "saturated_units",
            f"{saturated} of {units} units are saturated: flat on nearly every row, so they barely learn.",
            advice="Against saturated units, scale the inputs, start from smaller weights or use relu.",
        )


def _no_gain(exam: Examination, judgement: Judgement) -> Iterator[Finding]:
    is_hopeless = exam.gains_nothing(exam.best) or judgement.verdict == "converged"
    if exam.gains_nothing(exam.loss) and (is_hopeless or judgement.verdict != "improving"):
        plain = exam.facts["constant_loss"]
        better = "hardly better" if exam.loss < plain else "no better"
        yield Finding(
            "no_gain",
            f"The model does {better} than a constant guess, whose loss is {exam.say(plain)}.",
            advice="Add columns that bear on the target, or try another model."
            if is_hopeless
            else "",
        )


def _valley(exam: Examination, judgement: Judgement) -> Iterator[Finding]:
    is_slow = judgement.cause in ("unfinished", "valley")
    if not (exam.follows_curvature and exam.bottom and (exam.is_small or is_slow)):
        return
    shape, limit = exam.shape, exam.shape.stable_rate(exam.optimizer)
    is_narrow = is_slow and NARROW < shape.condition < np.inf and not exam.facts.get("separable")
    zigzags = limit and ZIGZAG * limit < exam.last_rate < 1.1 * limit
    if not limit or not (is_narrow or zigzags):
        return
    steep, flat = _leading(exam, shape.sharpest), _leading(exam, shape.flattest)
    valley, advice = "", ""
    if is_narrow:
        valley = (
            f" The valley is narrow: {shape.condition:.3g} times as steep across, along "
            f"{_listed(steep)}, as it is lengthwise, along {_listed(flat)}."
        )
        if exam.objective.n_rows:
            advice = "Widen the valley: scale the columns, drop one that repeats others, or add a penalty."
    if zigzags:
        text = (
            f"The steps zigzag along {_listed(steep)}, as the rate is {exam.last_rate / limit:.0%} "
            f"of the stable rate, {limit:.3g}.{valley}"
        )
        yield Finding("zigzag", text, steep, advice)
    else:
        yield Finding("narrow_valley", valley.strip(), tuple(dict.fromkeys(steep + flat)), advice)


def _separable(exam: Examination, _: Judgement) -> Iterator[Finding]:
    if exam.facts.get("separable") and not exam.is_network:
        text = "The classes are separable: every row is on its right side."
        if not exam.objective.smooth:
            yield Finding("separable", text)
            return
        yield Finding(
            "separable",
            f"{text} The loss then has no minimum, and the weights grow for as long as you train.",
            advice="Add a penalty (l2), so that the weights have a finite optimum.",
        )


def _batch_noise(exam: Examination, judgement: Judgement) -> Iterator[Finding]:
    if exam.is_noisy and judgement.cause in ("jitter", "bouncing"):
        yield Finding(
            "batch_noise",
            f"Mini-batch noise holds the loss about {exam.say(exam.level - min(exam.cooled.loss, exam.loss))} "
            "above where a decaying rate or a larger batch would take it.",
        )


def _floor(exam: Examination, judgement: Judgement) -> Iterator[Finding]:
    """What is left at the minimum."""
    if judgement.cause not in ("minimum", "jitter") or exam.facts.get("separable"):
        return
    if exam.height(exam.best) <= 1e-6 * exam.scale:
        return
    left = exam.say(exam.best)
    if exam.objective.n_rows:
        yield Finding(
            "noise_floor",
            f"The {left} that remains is the noise floor: noise in the data, or what this model "
            "cannot express. No rate removes it.",
        )
    else:
        assert exam.lowest is not None
        text = f"This minimum is a local one: elsewhere the loss is {exam.say(exam.lowest)}."
        yield Finding("local_minimum", text)


def _leading(exam: Examination, direction: Array) -> tuple[str, ...]:
    """The names of the few parameters that make up most of a direction."""
    order = np.argsort(-np.abs(direction), kind="stable")[:NAMED]
    large = order[np.abs(direction[order]) >= 0.5 * abs(direction[order[0]])]
    return tuple(exam.objective.name_of(int(index)) for index in large)


def _listed(names: Iterable[str]) -> str:
    *first, last = names
    if len(first) >= NAMED:
        first, last = first[:NAMED], f"{len(first) + 1 - NAMED} more"
    return f"{', '.join(first)} and {last}" if first else last
