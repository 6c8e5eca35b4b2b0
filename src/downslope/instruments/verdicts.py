"""From measurements to a verdict: a list of questions, of which the first to say yes decides.

Every threshold is a share of some loss of the problem itself, so none depends on its units.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from downslope.instruments import attainable, fixes, overfitting
from downslope.instruments.curvature import sharpness
from downslope.instruments.examination import MUCH_LARGER, Examination
from downslope.instruments.ladder import rate_at
from downslope.instruments.lanczos import length

FAR_ABOVE = 100  # times the starting height: diverged, whether or not it is still rising


AT_THE_LIMIT = 1 + 1e-6  # a rate within rounding of the stable rate neither grows nor shrinks


class Judgement(NamedTuple):
    verdict: str
    cause: str  # finer than the verdict: it picks the words, and the fixes to try


def judge(exam: Examination) -> Judgement:
    found = (question(exam) for question in _QUESTIONS)
    return next(filter(None, found), Judgement("improving", "unfinished"))


def _interrupted(exam: Examination) -> Judgement | None:
    return Judgement("interrupted", "interrupted") if exam.record.stop == "interrupted" else None


def _diverged(exam: Examination) -> Judgement | None:
    record = exam.record
    if record.steps and record.losses[-1] < exam.start_loss and _runs_off(exam):
        return Judgement("diverged", "bottomless")
    if record.stop == "blew_up" or not math.isfinite(exam.loss):
        return Judgement("diverged", "blew_up")
    if exam.loss > exam.top and exam.settings.lr <= AT_THE_LIMIT * (exam.exact_limit or 0):
        return None  # momentum can swing very high, and still be stable
    if _is_far_above(exam, exam.loss):
        return Judgement("diverged", "grew")
    if not exam.has_rate or exam.went_back:
        return None
    if _is_unstable(exam):
        return Judgement("diverged", "unstable")
    if exam.loss > exam.top and _is_far_above(exam, exam.onward.loss):
        return Judgement("diverged", "grew")
    return None


def _runs_off(exam: Examination) -> bool:
    """Whether the run is gathering speed down a slope that has no bottom."""
    norms, record = exam.record.gradient_norms, exam.record
    if exam.objective.lowest is not None or not norms[-1] > 100 * norms.min():
        return False
    points = record.path[[len(record.path) // 2, -2, -1]]
    return any(attainable.falls_forever(exam.objective, point) for point in points)


def _is_far_above(exam: Examination, loss: float) -> bool:
    if not loss > exam.top:
        return False
    height = exam.height(exam.top)
    if exam.lowest is None:
        below = attainable.search_below(exam.objective, exam.record.start, exam.start_loss)
        height = exam.top - below.loss
    return loss - exam.top > FAR_ABOVE * height


def _is_unstable(exam: Examination) -> bool:
    """Past the limit of a parabola the loss must blow up, even if it has only fallen so far."""
    norms = exam.record.gradient_norms
    is_suspect = exam.is_small or (len(norms) > 1 and norms[-1] > norms.min())
    if not (is_suspect and exam.exact_limit and exam.last_rate > AT_THE_LIMIT * exam.exact_limit):
        return False
    return bool(exam.gradient @ exam.start_shape.sharpest)


def _overfitting(exam: Examination) -> Judgement | None:
    if exam.settings.keep_best or not overfitting.is_overfitting(exam.record):
        return None
    return Judgement("overfitting", "overfitting")


def _miswired(exam: Examination) -> Judgement | None:
    return Judgement("stuck", "softmax_twice") if "softmax_floor" in exam.facts else None


def at_the_bottom(exam: Examination) -> Judgement | None:
    gap = max(exam.loss, exam.level) - exam.best
    if exam.bottom is None:
        is_done = exam.lowest is not None and gap <= 1e-3 * exam.scale
        return Judgement("converged", "perfect") if is_done else None
    if _never_felt_a_slope(exam):
        return Judgement("stuck", "plateau")
    return Judgement("converged", "minimum") if gap <= negligible(exam) else None


def _never_felt_a_slope(exam: Examination) -> bool:
    if exam.objective.convex or exam.record.gradient_norms.any() or exam.shape.largest:
        return False
    is_level = exam.bench.value(exam.params + 1e-3 * (length(exam.params) or 1.0)) == exam.loss
    return is_level and (exam.lowest is None or exam.loss > exam.lowest)


def negligible(exam: Examination) -> float:
    """A gap to the minimum that nobody would train on for."""
    assert exam.bottom
    drop, height = exam.top - exam.best, exam.height(exam.best) if exam.objective.n_rows else 0.0
    rounding = 10 * float(np.finfo(exam.params.dtype).eps) * abs(exam.best)
    beside_noise = max(min(1e-3 * height, 0.05 * drop), 1e-6 * height)
    # A steep wall at the start makes any gap look small, so the way left must be short as well.
    left = length(exam.bottom.params - exam.params)
    is_near = left <= 0.02 * length(exam.bottom.params - exam.record.start)
    return max(rounding, beside_noise, 1e-5 * exam.scale if is_near else 1e-12 * drop)


def matters(exam: Examination, floor: float) -> float:
    """The least excess over the loss `floor` that is worth an alarm.

    It lies between the noise that remains and all that there was to learn, on a log scale.
    """
    height, drop = exam.height(floor) if exam.objective.n_rows else 0.0, exam.top - exam.best
    share = 0.002 if _has_a_minimum(exam) else 0.05
    between = max(
        0.15 * math.sqrt(height) * math.sqrt(exam.scale), share * exam.scale, 0.02 * height
    )
    return min(between, 0.3 * drop)


def _lifeless(exam: Examination) -> Judgement | None:
    """So many units are dead or saturated that no rate gets past a constant guess from here."""
    facts = exam.facts
    idle = facts.get("dead_units", 0) + facts.get("saturated_units", 0)
    if not (idle > 0.3 * facts.get("units", 0) and exam.gains_nothing(exam.loss)):
        return None
    trials = (lambda: exam.cooled, lambda: exam.hurried) if exam.has_rate else ()
    if all(exam.gains_nothing(trial().loss) for trial in trials):
        return Judgement("stuck", "lifeless")
    return None


def _oscillating(exam: Examination) -> Judgement | None:
    """The rate holds the loss up: a falling rate brings it down, and going on does not."""
    if not exam.has_rate or exam.went_back or exam.last_rate < 0.02 * exam.settings.lr:
        return None
    is_exact = exam.follows_curvature and _has_a_minimum(exam)
    if exam.level - exam.best <= (negligible(exam) if is_exact else matters(exam, exam.best)):
        return None
    floor = exam.cooled.loss
    excess, later = exam.level - floor, exam.onward.level - floor
    least = negligible(exam) if is_exact else max(matters(exam, floor), 0.01 * exam.height(floor))
    if excess > least and later > 0.3 * excess:
        return Judgement("oscillating", "bouncing")
    return None


def flat_spot(exam: Examination) -> str | None:
    """Saddle or plateau, if the slope here is far too gentle to account for the ground below."""
    if exam.bottom is None or exam.objective.convex:
        return None
    gap, way = exam.loss - exam.best, length(exam.bottom.params - exam.params)
    if not length(exam.gradient) * way < 0.2 * gap:
        return None
    down, up = (bend * way * way / gap for bend in (-exam.shape.smallest, exam.shape.largest))
    if down > 0.5:
        return "saddle"
    return "plateau" if up < 0.5 or exam.shape.smallest <= 1e-3 * exam.shape.largest else None


def _on_flat_ground(exam: Examination) -> Judgement | None:
    if not (kind := flat_spot(exam)):
        return None
    if exam.has_rate and exam.loss - exam.onward.loss > 0.1 * (exam.loss - exam.best):
        return None
    is_slow = _too_slow(exam) and (exam.optimizer.adaptive or _is_far_below_the_limit(exam))
    return None if is_slow else Judgement("stuck", kind)


def _is_far_below_the_limit(exam: Examination) -> bool:
    """Whether the rate would be small at the bottom too. A lucky leap off a plateau is no cure."""
    assert exam.bottom
    lr = exam.settings.lr
    is_leap = rate_at(exam.ladder.best) > 1e3 * lr
    bend = sharpness(exam.objective, exam.bottom.params)
    return lr * bend < 0.02 and not (is_leap and rate_at(exam.ladder.best) * bend < 0.1)


def _too_slow(exam: Examination) -> Judgement | None:
    if not exam.has_rate or exam.went_back:
        return None
    gap = exam.loss - exam.best if exam.bottom or exam.lowest is not None else math.inf
    # With no minimum in sight, a larger rate nearly always ends lower, if only by memorising.
    share = 0.01 if _has_a_minimum(exam) else 0.3
    least = max(matters(exam, exam.best), share * exam.scale)
    least = min(least, 0.3 * (exam.top - exam.best))
    if gap <= least:
        return None
    if abs(exam.start_loss - exam.loss) > 1e-3 * gap and not _gains_by_hurrying(exam):
        return None
    scores, lr = exam.ladder.scores, exam.settings.lr
    larger = [scores[rung].level for rung in scores if rate_at(rung) >= MUCH_LARGER / 2 * lr]
    is_better = exam.loss - min(larger, default=math.inf) > least
    return Judgement("too_slow", "small_rate") if is_better else None


def _has_a_minimum(exam: Examination) -> bool:
    bottom = exam.bottom
    if bottom is None or exam.facts.get("separable"):
        return False
    return exam.objective.convex or bottom.is_settled or not exam.objective.n_rows


def _gains_by_hurrying(exam: Examination) -> bool:
    trial, held_out = exam.hurried, exam.record.held_out
    if not trial.level < exam.loss:
        return False
    if held_out is None:
        return True
    judge = held_out.with_buffers(trial.record.state.buffers)
    return judge.value(trial.record.params) < exam.record.validation.best_loss


def _knocked_off(exam: Examination) -> Judgement | None:
    """Early steps were so wild that the run never recovered, though it is calm by now."""
    if not exam.has_rate or exam.went_back or exam.loss - exam.best <= matters(exam, exam.best):
        return None
    was_wild = exam.record.losses.max() - exam.top > 5 * (exam.top - exam.best)
    if not (was_wild or exam.loss > exam.top):
        return None
    ladder = exam.ladder
    reached, is_lower = (
        ladder.scores[ladder.best].level,
        rate_at(ladder.best) < exam.settings.lr / 3,
    )
    if is_lower and exam.loss - reached > max(
        matters(exam, min(reached, exam.loss)), 0.1 * exam.scale
    ):
        return Judgement("oscillating", "overshot")
    return None


def _learns_nothing(exam: Examination) -> Judgement | None:
    """No better than a constant guess and not moving, though another start or rate does learn."""
    if exam.objective.convex or exam.went_back or not exam.gains_nothing(exam.loss):
        return None
    later, plain = exam.cooled.loss, exam.facts["constant_loss"]
    if not exam.gains_nothing(later) or exam.level - later > 0.05 * exam.height(exam.loss):
        return None
    found = fixes.find_fix(exam, "no_gain")
    is_learnable = found and found.loss < plain - 0.2 * exam.height(plain)
    return Judgement("stuck", "no_gain") if is_learnable else None


def _settled(exam: Examination) -> Judgement | None:
    """As near to the bottom as noise lets it come, or with nothing more to gain from going on."""
    if exam.went_back or exam.record.stop == "patience":
        return Judgement("converged", "validated")
    if not exam.has_rate:
        is_settled = exam.record.stop == "settled" and exam.bottom is None
        return Judgement("converged", "level") if is_settled else None
    if exam.bottom is None:
        return Judgement("converged", "level") if _has_levelled_off(exam) else None
    gap = exam.loss - exam.best
    if exam.follows_curvature or gap > matters(exam, exam.best):
        return None
    is_jitter = exam.onward.level - exam.best > 0.5 * gap > exam.cooled.loss - exam.best
    is_close = gap <= min(10 * negligible(exam), 0.05 * (exam.top - exam.best))
    if is_jitter or is_close:
        return Judgement("converged", "jitter")
    is_still = abs(exam.loss - exam.cooled.loss) < 0.01 * gap
    is_held = is_still and exam.optimizer.settings.get("weight_decay")
    return Judgement("converged", "decay") if is_held else None


def _has_levelled_off(exam: Examination) -> bool:
    losses = exam.record.losses
    small = max(1e-3 * exam.scale, 0.02 * exam.height(exam.loss))
    if len(losses) < 8 or np.subtract(*map(np.mean, np.array_split(losses, 4)[2:])) > small:
        return False
    return exam.level - exam.cooled.loss <= small and exam.top - exam.loss > 10 * small


def _crawling(exam: Examination) -> Judgement | None:
    """Far from the bottom, at a pace that would take ten thousand such runs to get there."""
    if not (exam.bottom and exam.follows_curvature):
        return None
    gap, losses = exam.loss - exam.best, exam.record.losses
    is_crawling = losses[len(losses) // 2] - exam.loss < 1e-4 * gap and len(losses) >= 20
    return Judgement("stuck", "valley") if is_crawling and gap > matters(exam, exam.best) else None


_QUESTIONS: tuple[Callable[[Examination], Judgement | None], ...] = (
    _interrupted,
    _diverged,
    _overfitting,
    _miswired,
    at_the_bottom,
    _lifeless,
    _oscillating,
    _on_flat_ground,
    _too_slow,
    _knocked_off,
    _learns_nothing,
    _settled,
    _crawling,
)
