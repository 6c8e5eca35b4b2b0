"""Has the run diverged? It may have, though every number is still finite, or still falling."""

import math

from downslope.engine.vectors import length
from downslope.instruments import attainable
from downslope.instruments.diagnosis.causes import Cause
from downslope.instruments.diagnosis.examination import Examination

FAR_ABOVE = 100  # times the starting height: diverged, whether or not it is still rising
AT_THE_LIMIT = 1 + 1e-6  # a rate within rounding of the stable rate neither grows nor shrinks


def divergence(exam: Examination) -> Cause | None:
    record = exam.record
    if record.steps and record.losses[-1] < exam.start_loss and _runs_off(exam):
        return Cause.BOTTOMLESS
    if record.stop == "blew_up" or not math.isfinite(exam.loss):
        has_risen = record.steps and record.losses[-1] > 2 * abs(exam.start_loss)
        return Cause.BLEW_UP if has_risen else Cause.UNDEFINED
    if exam.loss > exam.top and exam.settings.lr <= AT_THE_LIMIT * (exam.exact_limit or 0):
        return None  # momentum can swing very high, and still be stable
    if _is_far_above(exam, exam.loss):
        return Cause.GREW
    if not exam.has_rate:
        return None
    if _is_unstable(exam):
        return Cause.UNSTABLE
    if exam.loss > exam.top and _is_far_above(exam, exam.onward.loss):
        return Cause.GREW
    return None


def _runs_off(exam: Examination) -> bool:
    """Whether the run is going down a slope that has no bottom, and that does not level off."""
    norms, record = exam.record.gradient_norms, exam.record
    if exam.objective.lowest is not None or norms[-1] < 0.99 * norms[len(norms) // 2]:
        return False
    points = record.path[[len(record.path) // 2, -2, -1]]
    if not any(attainable.falls_forever(exam.objective, point) for point in points):
        return False
    if norms[-1] > 100 * norms.min() or not math.isfinite(exam.loss):
        return True
    stride = length(exam.gradient) * (length(exam.params) or 1.0)  # a dip may lie on the way
    return exam.bottom is not None and exam.loss - exam.best > 1e6 * stride


def _is_far_above(exam: Examination, loss: float) -> bool:
    if not loss > exam.top:
        return False
    height = exam.height(exam.top)
    if exam.lowest is None:
        below = attainable.search_below(exam.objective, exam.record.start, exam.start_loss)
        height = exam.top - below.loss
    is_bottomless = exam.lowest is None and height > 1e12 * abs(exam.top) > 0
    if is_bottomless or height <= 1e-9 * abs(exam.top):  # or it began at the minimum
        height = abs(exam.top)
    return loss - exam.top > FAR_ABOVE * height


def _is_unstable(exam: Examination) -> bool:
    """Past the limit of a parabola the loss must blow up, even if it has only fallen so far."""
    norms = exam.record.gradient_norms
    is_suspect = exam.is_small or (len(norms) > 1 and norms[-1] > norms.min())
    if not (is_suspect and exam.exact_limit and exam.last_rate > AT_THE_LIMIT * exam.exact_limit):
        return False
    return bool(exam.gradient @ exam.start_shape.sharpest)
