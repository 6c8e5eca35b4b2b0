"""Is the rate too large, or too small? Only a trial at another rate can say so."""

import math

import numpy as np

from downslope.engine.schedules import Constant
from downslope.instruments.diagnosis.causes import Cause
from downslope.instruments.diagnosis.examination import MUCH_LARGER, Examination
from downslope.instruments.ladder import rate_at


def bouncing(exam: Examination) -> Cause | None:
    """The rate holds the loss up: a falling rate brings it down, and going on does not."""
    if not exam.has_rate or exam.has_annealed:
        return None
    is_exact = exam.follows_curvature and exam.has_a_minimum
    if exam.level - exam.best <= (exam.negligible if is_exact else exam.matters(exam.best)):
        return None
    floor = exam.cooled.loss
    excess, least = exam.level - floor, exam.negligible if is_exact else exam.matters(floor)
    if not (excess > least and exam.onward.level - floor > 0.3 * excess):
        return None
    if not is_exact and excess < 3 * least and _gain_by_slowing(exam, exam.level) < least / 2:
        return None  # some bouncing is the price of any constant rate, and this one is the best
    late = exam.record.losses[-10:]
    is_flat = len(late) > 2 and np.ptp(late) < 1e-6 * excess
    return Cause.SEESAW if is_flat else Cause.BOUNCING


def overshot(exam: Examination) -> Cause | None:
    """The run was thrown about, and a lower rate ends far lower, whether or not it has calmed."""
    reached = max(exam.loss, exam.level)
    if not exam.has_rate or reached - exam.best <= exam.matters(exam.best):
        return None
    throw = (exam.record.losses.max() - exam.top) / (exam.top - exam.best or math.inf)
    is_rough = throw > 0.5 or reached - exam.cooled.loss > exam.matters(exam.cooled.loss)
    is_wild = exam.loss > exam.top or throw > (100 if exam.is_noisy else 5)
    if not (is_wild or (is_rough and exam.calmed.level < reached)):
        return None
    gain = _gain_by_slowing(exam, reached)
    share = 0.02 if exam.has_a_minimum else 0.1
    if not gain > max(exam.matters(reached - gain), share * exam.scale):
        return None
    return Cause.KILLED if exam.idle_share > 0.8 and throw > 0 else Cause.OVERSHOT


def too_slow(exam: Examination) -> Cause | None:
    """A much larger rate does much better."""
    if not exam.has_rate:
        return None
    gap = exam.loss - exam.best if exam.bottom or exam.lowest is not None else math.inf
    # BatchNorm's running statistics move the loss at any rate, so that part is left out.
    has_buffers = exam.objective.start_buffers.size
    unmoved = exam.objective.value(exam.record.start) if has_buffers else exam.start_loss
    least, gained = _much_better(exam), abs(unmoved - exam.loss)
    is_idle = gained < 0.01 * min(gap, exam.top - exam.best) or not gained
    if is_idle:  # it has hardly begun, so any real gain counts
        least = min(least, 0.03 * exam.scale)
    if gap <= least:
        return None
    if exam.fades_early:
        steady = exam.climb(schedule=Constant())
        return Cause.SMALL_RATE if exam.loss - steady.scores[steady.best].level > least else None
    if not (is_idle or _gains_by_hurrying(exam)):
        return None
    scores, lr = exam.ladder.scores, exam.settings.lr
    larger = [scores[rung].level for rung in scores if rate_at(rung) >= MUCH_LARGER / 2 * lr]
    gain = exam.loss - min(larger, default=math.inf)
    return Cause.SMALL_RATE if gain > least else None


def _much_better(exam: Examination) -> float:
    """The gain that makes a larger rate worth an alarm."""
    if exam.has_a_minimum:
        # Where the bend fades on the way down, the last tenth is slow at any rate that is safe.
        share = 0.1 if exam.objective.n_rows and not exam.objective.quadratic else 0.01
        noise = exam.noise_in(exam.best)
        least = np.clip(noise / 2, share * exam.scale, 0.2 * exam.scale)
        least = min(least, max(10 * noise, 0.01 * exam.scale))
    else:  # a larger rate then nearly always ends lower, if only by memorising
        least = 0.3 * exam.scale
    return min(max(least, exam.matters(exam.best)), 0.3 * (exam.top - exam.best))


def _gain_by_slowing(exam: Examination, reached: float) -> float:
    """How much lower the best rate ends, if that is below the run's."""
    ladder = exam.ladder
    is_lower = rate_at(ladder.best) < 0.8 * exam.settings.lr
    return reached - ladder.scores[ladder.best].level if is_lower else 0.0


def _gains_by_hurrying(exam: Examination) -> bool:
    trial, held_out = exam.hurried, exam.record.held_out
    if not trial.level < exam.loss:
        return False
    if held_out is None:
        return True
    judge = held_out.with_buffers(trial.record.state.buffers)
    return judge.value(trial.record.params) < exam.record.validation.best_loss
