"""Is the run stuck? Then there is lower ground, and going on does not lead there."""

from downslope.engine.vectors import length
from downslope.instruments.curvature import sharpness
from downslope.instruments.diagnosis import fixes, pace, remedies
from downslope.instruments.diagnosis.causes import Cause
from downslope.instruments.diagnosis.examination import Examination
from downslope.instruments.ladder import rate_at


def miswired(exam: Examination) -> Cause | None:
    """The objective itself is at fault."""
    if "softmax_floor" in exam.facts:
        return Cause.SOFTMAX_TWICE
    has_gained = exam.start_loss - exam.loss > 1e-3 * abs(exam.start_loss)
    return Cause.WRONG_GRADIENT if not has_gained and exam.gradient_mistakes else None


def never_felt_a_slope(exam: Examination) -> Cause | None:
    if not exam.bottom or exam.objective.convex or exam.record.gradient_norms.any():
        return None
    beside = exam.params + 1e-3 * (length(exam.params) or 1.0)
    is_level = not exam.shape.largest and exam.bench.value(beside) == exam.loss
    return Cause.PLATEAU if is_level and (exam.lowest is None or exam.loss > exam.lowest) else None


def lifeless(exam: Examination) -> Cause | None:
    """So many units are dead or saturated that no rate gets past a constant guess from here."""
    if not (exam.idle_share > 0.3 and exam.gains_nothing(exam.loss)):
        return None
    if exam.has_rate and not exam.gains_nothing(min(exam.cooled.loss, exam.hurried.loss)):
        return None
    if exam.idle_share < 0.5 and not _could_learn(exam):
        return None  # with nothing to learn, units fall idle at any rate
    return Cause.KILLED if pace.overshot(exam) is Cause.KILLED else Cause.LIFELESS


def held_back(exam: Examination) -> Cause | None:
    """Weight decay balances the gradient, short of the minimum."""
    decay = exam.optimizer.settings.get("weight_decay", 0)
    if not (exam.bottom and decay * exam.record.rates.mean() * exam.record.steps > 1):
        return None  # it has not had the time to
    gap = exam.loss - exam.best
    if abs(exam.loss - exam.cooled.loss) > 0.03 * gap or not exam.has_a_minimum:
        return None
    without = exam.planned(optimizer=remedies.undecayed(exam.optimizer))
    if exam.loss - exam.bench.run(without, exam.record.start).loss < gap / 2:
        return None
    return Cause.HELD_BACK if gap > max(exam.matters(exam.best), exam.scale / 10) else Cause.DECAYED


def flat_spot(exam: Examination) -> Cause | None:
    """Saddle or plateau, if the slope here is far too gentle to account for the ground below."""
    if exam.bottom is None or exam.objective.convex or _is_on_a_crease(exam):
        return None
    gap, way = exam.loss - exam.best, length(exam.bottom.params - exam.params)
    if not length(exam.gradient) * way < 0.2 * gap:
        return None
    down, up = (bend * way * way / gap for bend in (-exam.shape.smallest, exam.shape.largest))
    if down > 0.5:
        return Cause.SADDLE
    return Cause.PLATEAU if up < 0.5 or exam.shape.smallest <= 1e-3 * exam.shape.largest else None


def on_flat_ground(exam: Examination) -> Cause | None:
    if not (cause := flat_spot(exam)):
        return None
    if exam.has_rate and exam.loss - exam.onward.loss > 0.1 * (exam.loss - exam.best):
        return None
    is_slow = pace.too_slow(exam) and (exam.optimizer.adaptive or _is_far_below_the_limit(exam))
    return None if is_slow else cause


def learns_nothing(exam: Examination) -> Cause | None:
    """No better than a constant guess and not moving, though another start or rate does learn."""
    if exam.objective.convex or not exam.gains_nothing(exam.loss):
        return None
    later = exam.cooled.loss
    if not exam.gains_nothing(later) or exam.level - later > 0.05 * exam.height(exam.loss):
        return None
    return Cause.NO_GAIN if _could_learn(exam) else None


def stalled(exam: Examination) -> Cause | None:
    if exam.has_rate or exam.record.stop != "settled" or not exam.bottom:
        return None
    is_short = exam.loss - exam.best > max(10 * exam.negligible, 1e-4 * exam.scale)
    return Cause.STALLED if is_short else None


def crawling(exam: Examination) -> Cause | None:
    """Far from the bottom, at a pace that would take ten thousand such runs to get there."""
    if not (exam.bottom and exam.follows_curvature):
        return None
    gap, losses = exam.loss - exam.best, exam.record.losses
    is_crawling = len(losses) >= 20 and losses[len(losses) // 2] - exam.loss < 1e-4 * gap
    is_far = gap > exam.matters(exam.best)
    return Cause.VALLEY if is_crawling and is_far and not exam.has_annealed else None


def _is_on_a_crease(exam: Examination) -> bool:
    return not exam.objective.smooth and bool(exam.gradient.any())


def _could_learn(exam: Examination) -> bool:
    found, plain = fixes.find_fix(exam, Cause.NO_GAIN), exam.facts["constant_loss"]
    return found is not None and found.loss < plain - 0.2 * exam.height(plain)


def _is_far_below_the_limit(exam: Examination) -> bool:
    """Whether the rate would be small at the bottom too. A lucky leap off a plateau is no cure."""
    assert exam.bottom
    lr, better = exam.settings.lr, rate_at(exam.ladder.best)
    bend = sharpness(exam.objective, exam.bottom.params)
    return lr * bend < 0.02 and not (better > 1e3 * lr and better * bend < 0.1)
