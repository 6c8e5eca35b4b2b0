"""A linear model with one output, on sparse rows."""

from typing import Any

from downslope.engine.native.words import compiled, prefetch
from downslope.engine.optimizers import SGD
from downslope.engine.step import Step, sum_of_squares
from downslope.objectives.supervised.kernels.job import (
    BURST,
    GRADIENT,
    Job,
    loss_scale,
    penalise,
    prefetch_span,
    prefetch_target,
    row_at,
)
from downslope.objectives.supervised.kernels.line import BLOCK, score_block

_SPARSE_BURST = BURST // 2
_plain_rule: Any = SGD.rule


def sparse_line(job: Job, step: Step) -> float:
    params, gradient, columns = step.params, step.gradient, job.columns
    values, indices, starts, summed = job.values, job.indices, job.starts, 0.0
    is_lazy = job.is_lazy and step.may_update
    if job.goal == GRADIENT and not is_lazy:
        for j in range(step.size):
            gradient[j] = 0
    shrink, bias_slope = step.shrink if step.shrunk else 1.0, 0.0
    for place in range(0, step.count, BLOCK):
        count = min(BLOCK, step.count - place)
        read, job.rows_read = job.rows_read, job.rows_read + count
        for i in range(count):
            if (read + i) % _SPARSE_BURST == 0:
                _prefetch_sparse(job, step, place + i)
            row, product = row_at(job, step, place + i), 0.0
            for k in range(starts[row], starts[row + 1]):
                product += values[k] * params[indices[k]]
            job.scores[i] = shrink * product + (params[columns] if job.intercept else 0)
        summed += score_block(job, step, place, count)
        for i in range(count if job.goal == GRADIENT else 0):
            row, slope = row_at(job, step, place + i), job.slopes[i]
            bias_slope += slope
            if not (is_lazy and step.count == 1):  # a lone row is its own gradient
                for k in range(starts[row], starts[row + 1]):
                    gradient[indices[k]] += slope * values[k]
    loss = summed * loss_scale(job, step)
    if is_lazy:
        return loss + _update_touched(job, step, bias_slope) if loss - loss == 0 else loss
    if job.goal == GRADIENT and job.intercept:
        gradient[columns] = bias_slope
    return loss + penalise(job, params, gradient, columns)


@compiled
def _prefetch_sparse(job: Job, step: Step, place: int) -> None:
    for ahead in range(place + _SPARSE_BURST, place + 2 * _SPARSE_BURST):
        row = row_at(job, step, ahead)
        start, count = job.starts[row], job.starts[row + 1] - job.starts[row]
        prefetch_span(job, job.values + start, count)
        prefetch_span(job, job.indices + start, count)
        prefetch_target(job, row)
        prefetch(job.starts + row_at(job, step, ahead + _SPARSE_BURST))


@compiled
def _update_touched(job: Job, step: Step, bias_slope: float) -> float:
    """A step of plain descent in time that does not grow with the columns. Gives the penalty.

    The penalty shrinks every weight alike, so that is kept as one factor, `step.shrink`.
    """
    params, gradient, l2, rate = step.params, step.gradient, job.l2, step.rate
    if l2 and not step.shrunk:
        step.shrink, step.shrunk = 1.0, job.columns
        job.weight_squares = sum_of_squares(params, job.columns)
    before = step.shrink if l2 else 1.0
    keep = 1 - rate * l2
    step.shrink = before * keep
    values, indices, is_lone = job.values, job.indices, step.count == 1
    stride, squares, overlap = rate / step.shrink, 0.0, 0.0
    for place in range(step.count):
        row = row_at(job, step, place)
        for k in range(job.starts[row], job.starts[row + 1]):
            j = indices[k]
            if is_lone:
                slope = bias_slope * values[k]
            else:
                slope, gradient[j] = gradient[j], 0
            weight = params[j]
            squares += slope * slope
            overlap += slope * weight
            params[j] = _plain_rule(None, weight, slope, 0, 0, stride, 0)[0]
    step.updated, step.squares = 1, squares
    if job.intercept:
        params[job.columns] = _plain_rule(None, params[job.columns], bias_slope, 0, 0, rate, 0)[0]
        step.squares += bias_slope * bias_slope
    if not l2:
        return 0.0
    length, overlap = job.weight_squares, overlap * before
    step.squares = max(step.squares + l2 * (2 * overlap + l2 * length), 0.0)
    job.weight_squares = keep * (keep * length - 2 * rate * overlap) + rate * rate * squares
    return l2 / 2 * length
