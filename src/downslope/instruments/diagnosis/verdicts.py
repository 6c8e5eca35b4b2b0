"""From measurements to a verdict: a list of questions, of which the first to say yes decides."""

from collections.abc import Callable

import numpy as np

from downslope.instruments.diagnosis import fixes, overfitting, pace, standstill
from downslope.instruments.diagnosis.causes import Cause
from downslope.instruments.diagnosis.divergence import divergence
from downslope.instruments.diagnosis.examination import Examination
from downslope.instruments.diagnosis.result import HEALTHY


def judge(exam: Examination) -> Cause:
    answers = (question(exam) for question in _QUESTIONS)
    cause = next(filter(None, answers), Cause.UNFINISHED)
    return Cause.VALIDATED if _validation_overrules(exam, cause) else cause


def at_the_bottom(exam: Examination) -> Cause | None:
    gap = max(exam.loss, exam.level) - exam.best
    if exam.has_a_minimum or (exam.bottom and exam.lowest is None):
        return Cause.MINIMUM if gap <= exam.negligible else None
    return Cause.PERFECT if exam.lowest is not None and gap <= 1e-3 * exam.scale else None


def _interrupted(exam: Examination) -> Cause | None:
    return Cause.INTERRUPTED if exam.record.stop == "interrupted" else None


def _overfitting(exam: Examination) -> Cause | None:
    if exam.kept.settings.keep_best or exam.record.held_out is None:
        return None
    learnable = exam.height(exam.facts.get("constant_loss", exam.start_loss))
    return Cause.OVERFITTING if overfitting.is_overfitting(exam.record, learnable) else None


def _settled(exam: Examination) -> Cause | None:
    """As near to the bottom as noise lets it come, or with nothing more to gain from going on."""
    if not exam.has_rate:
        return Cause.LEVEL if exam.record.stop == "settled" else None
    if exam.bottom is None:
        return Cause.LEVEL if _has_levelled_off(exam) else None
    gap = exam.loss - exam.best
    if exam.follows_curvature or gap > exam.matters(exam.best):
        return None
    is_close = gap <= min(10 * exam.negligible, 0.05 * (exam.top - exam.best))
    is_close |= exam.loss >= exam.start_loss  # it began at the bottom
    if is_close:
        return Cause.JITTER
    # Cooling travels a quarter as far as going on, so if it ends far lower, the gap is noise.
    left, later = exam.cooled.loss - exam.best, exam.onward.level - exam.best
    return Cause.JITTER if 2 * left < min(max(gap, exam.level - exam.best), later) else None


def _has_levelled_off(exam: Examination) -> bool:
    losses = exam.record.losses
    small = max(1e-3 * exam.scale, 0.02 * exam.height(exam.loss))
    if len(losses) < 8 or not exam.top - exam.loss > 10 * small:
        return False
    second, third, fourth = (float(part.mean()) for part in np.array_split(losses, 4)[1:])
    fall = third - fourth
    if exam.has_annealed:  # the loss sheds its noise then, which is no sign of more to come
        small = max(small, 0.02 * exam.scale)
        if exam.record.epochs < 30 or exam.record.steps < 500:  # any run ends flat: look back
            fall = second - fourth
    return fall <= small and exam.level - exam.cooled.loss <= small


def _validation_overrules(exam: Examination, cause: Cause) -> bool:
    """Whether early stopping has settled the matter, whatever the last steps were like.

    An alarm stands if its fix does clearly better on the validation rows too.
    """
    record, checks = exam.record, exam.record.validation
    is_final = cause.verdict in ("interrupted", "diverged", "overfitting")
    if is_final or cause is Cause.SOFTMAX_TWICE:
        return False
    if not (exam.went_back or record.stop == "patience"):
        return False
    if cause.verdict in HEALTHY:
        has_turned = record.stop == "patience" or checks.best_step < 0.8 * record.steps
        return has_turned or cause.verdict == "converged"
    fix = fixes.find_fix(exam, cause)
    margin = max(0.1 * exam.height(checks.best_loss), 0.01 * exam.scale)
    if fix and fix.validation_loss < checks.best_loss - margin:
        return False
    return not (cause.verdict == "stuck" and exam.gains_nothing(exam.kept_loss))


_QUESTIONS: tuple[Callable[[Examination], Cause | None], ...] = (
    _interrupted,
    divergence,
    _overfitting,
    standstill.miswired,
    standstill.never_felt_a_slope,
    at_the_bottom,
    standstill.lifeless,
    pace.bouncing,
    standstill.on_flat_ground,
    standstill.stalled,
    standstill.held_back,
    pace.too_slow,
    pace.overshot,
    standstill.learns_nothing,
    _settled,
    standstill.crawling,
)
