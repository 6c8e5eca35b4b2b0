"""What else there is to see in a run, beside its verdict. Those here are about how it moved."""

from collections.abc import Iterator

import numpy as np

from downslope.engine.native.memory import Array
from downslope.instruments.diagnosis import flaws, remedies
from downslope.instruments.diagnosis.causes import Cause
from downslope.instruments.diagnosis.ending import FADED
from downslope.instruments.diagnosis.examination import Examination
from downslope.instruments.diagnosis.phrases import NAMED, listed, number
from downslope.instruments.diagnosis.result import Finding
from downslope.instruments.diagnosis.standstill import flat_spot

ZIGZAG = 0.6  # of the stable rate; from a half on, plain descent crosses the valley at each step


def find_all(exam: Examination, cause: Cause) -> tuple[Finding, ...]:
    if cause is Cause.INTERRUPTED:
        return ()
    finders = [flaws.softmax_twice, flaws.wrong_gradient]
    finders += [flaws.unscaled_columns, flaws.unscaled_target]
    if cause.verdict != "diverged" and cause is not Cause.WRONG_GRADIENT:
        finders += [_flat_ground, flaws.idle_units, flaws.no_gain, _valley, _brakes]
        finders += [flaws.separable, _batch_noise, flaws.floor]
    return tuple(finding for finder in finders for finding in finder(exam, cause))


def _flat_ground(exam: Examination, cause: Cause) -> Iterator[Finding]:
    if cause.verdict in ("converged", "oscillating", "overfitting"):
        return
    spot = cause if cause in (Cause.SADDLE, Cause.PLATEAU) else flat_spot(exam)
    if spot is Cause.SADDLE:
        names, shape = _leading(exam, exam.shape.flattest), exam.shape
        yield Finding(
            "saddle",
            f"This is a {'saddle' if shape.largest >= 0 else 'peak'}: the loss bends downward "
            f"along {listed(names)} (curvature {exam.say(shape.smallest)}).",
            names,
        )
    elif spot is Cause.PLATEAU:
        text = "This is a plateau: the ground is almost level, and shows no way down."
        yield Finding("plateau", text)


def _valley(exam: Examination, cause: Cause) -> Iterator[Finding]:
    is_slow = cause in (Cause.UNFINISHED, Cause.VALLEY) and exam.has_a_minimum
    if not (exam.follows_curvature and exam.bottom and (exam.is_small or is_slow)):
        return
    shape, limit = exam.shape, exam.shape.stable_rate(exam.optimizer)
    if not limit:
        return
    steep, flat = _leading(exam, shape.sharpest), _leading(exam, shape.flattest)
    if ZIGZAG * limit < exam.last_rate < 1.1 * limit and cause is not Cause.SEESAW:
        text = (
            f"The steps zigzag along {listed(steep)}, as the rate is {exam.last_rate / limit:.0%} "
            f"of the stable rate, {number(limit, 3)}."
        )
        yield Finding("zigzag", text, steep)
    if is_slow and remedies.NARROW < shape.condition < np.inf:
        advice = "Widen the valley: scale the columns, drop any that repeat others, or add l2."
        yield Finding(
            "narrow_valley",
            f"The valley is narrow: it bends {number(shape.condition, 2)} times as sharply across "
            f"({listed(steep)}) as lengthwise ({listed(flat)}), so a safe rate is slow along it.",
            tuple(dict.fromkeys(steep + flat)),
            advice if "columns" in exam.facts else "",
        )


def _brakes(exam: Examination, cause: Cause) -> Iterator[Finding]:
    """Settings that take back what the rate gives."""
    if cause not in (Cause.SMALL_RATE, Cause.UNFINISHED):
        return
    if exam.is_overclipped:
        usual = number(float(np.median(exam.record.gradient_norms)), 2)
        clip = number(exam.settings.bounds["clip"])
        yield Finding("clipped", f"Clipping cuts most gradients from about {usual} to {clip}.")
    if exam.fades_early:
        step = exam.record.step_numbers[exam.record.rates >= FADED * exam.settings.lr].max(
            initial=0
        )
        text = f"The schedule leaves less than {FADED:.0%} of the rate after step {step + 1:,}."
        yield Finding("early_decay", text)


def _batch_noise(exam: Examination, cause: Cause) -> Iterator[Finding]:
    has_batches = exam.objective.steps_per_epoch(exam.settings.batch_size) > 1
    may_show = cause in (Cause.JITTER, Cause.BOUNCING, Cause.UNFINISHED)
    if not (has_batches and may_show) or exam.has_annealed:
        return
    floor = min(exam.cooled.loss, exam.loss)
    excess, least = exam.level - floor, 0.0
    if cause is Cause.UNFINISHED and excess > (least := exam.matters(floor) / 2):
        excess = min(excess, exam.onward.level - floor)  # the rest is progress
    if excess > least:
        yield Finding(
            "batch_noise",
            f"Mini-batch noise adds about {number(excess * exam.unit, 2)} to the loss; a decaying "
            "rate or a larger batch takes that away.",
        )


def _leading(exam: Examination, direction: Array) -> tuple[str, ...]:
    """The names of the few parameters that make up most of a direction."""
    order = np.argsort(-np.abs(direction), kind="stable")[:NAMED]
    large = order[np.abs(direction[order]) >= 0.5 * abs(direction[order[0]])]
    return tuple(exam.objective.name_of(int(index)) for index in large)
