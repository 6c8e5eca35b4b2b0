"""A linear model with one output. It reads rows where they lie, with nothing gathered."""

from downslope.engine.native.words import (
    Lanes,
    compiled,
    doubled,
    lane_numbers,
    load,
    prefetch,
    store,
    total,
    where,
    width,
    zeros,
)
from downslope.engine.optimizers import SGD
from downslope.engine.step import Step, sum_of_squares
from downslope.objectives.kernels.job import (
    BURST,
    GRADIENT,
    SCORES,
    Job,
    copy,
    gather_targets,
    loss_scale,
    penalise,
    prefetch_rows,
    prefetch_span,
    prefetch_target,
    row_at,
    score_rows,
)
from downslope.objectives.kernels.products import dot

BLOCK = 128  # rows that are still in the cache when the gradient comes back for them
NARROW = 4
_SPARSE_BURST = BURST // 2
_plain_rule = SGD.rule


def dense_line(job: Job, step: Step) -> float:
    one = zeros(step.params)
    if job.columns <= NARROW and step.count >= 16:
        return _narrow(job, step)
    if step.size <= width(one):
        return _dense(job, step, one)
    return _dense(job, step, doubled(doubled(one)))  # four sums at once, so that none waits


@compiled
def _dense(job: Job, step: Step, wide: Lanes) -> float:
    params, gradient, values, columns = step.params, step.gradient, job.values, job.columns
    size, scores, slopes, summed = step.size, job.scores, job.slopes, 0.0
    is_large = job.n_rows * columns > 2**16
    last = (size - 1) & -width(wide)
    bias = where(lane_numbers(wide) == columns - last, 1, wide)  # the intercept's input, 1
    for place in range(0, step.count, BLOCK):
        count, rows, first_row = min(BLOCK, step.count - place), step.rows + place, job.first_row
        read, job.rows_read = job.rows_read, job.rows_read + count
        for i in range(count):
            if (read + i) % BURST == 0 and is_large:
                prefetch_rows(job, rows + (i + BURST), BURST, width(wide))
            row = values + (first_row + rows[i]) * columns
            products = (load(wide, row + last, columns - last) + bias) * load(wide, params + last)
            for j in range(0, last, width(wide)):
                products += load(wide, row + j) * load(wide, params + j)
            scores[i] = total(products)
        summed += _score_block(job, step, place, count)
        if job.goal == GRADIENT:
            for j in range(0, size, width(wide)):
                sums, one = wide, bias if j == last else wide
                for i in range(count):
                    row = values + (first_row + rows[i]) * columns
                    sums += slopes[i] * (load(wide, row + j, columns - j) + one)
                sums = where(lane_numbers(wide) < size - j, sums, 0)
                store(gradient + j, sums + load(wide, gradient + j) if place else sums)
    return summed * loss_scale(job, step) + penalise(job, params, gradient, columns)


@compiled
def _narrow(job: Job, step: Step) -> float:
    """A few columns would leave most lanes empty, so here the lanes run down the rows."""
    params, gradient, columns, block = step.params, step.gradient, job.columns, job.by_column
    zero, scores, summed = zeros(params), job.scores, 0.0
    for place in range(0, step.count, BLOCK):
        count, rows = min(BLOCK, step.count - place), step.rows + place
        for j in range(columns):
            values = job.values + (job.first_row * columns + j)
            for i in range(count):
                block[j * BLOCK + i] = values[rows[i] * columns]
        for i in range(0, count, width(zero)):
            sums = zero
            for j in range(step.size):
                sums += params[j] * load(zero, block + (j * BLOCK + i))
            store(scores + i, sums)
        summed += _score_block(job, step, place, count)
        for j in range(step.size if job.goal == GRADIENT else 0):
            gradient[j] = dot(job.slopes, block + j * BLOCK, count) + (gradient[j] if place else 0)
    return summed * loss_scale(job, step) + penalise(job, params, gradient, columns)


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
        summed += _score_block(job, step, place, count)
        for i in range(count if job.goal == GRADIENT else 0):
            row, slope = row_at(job, step, place + i), job.slopes[i]
            bias_slope += slope
            for k in range(starts[row], starts[row + 1]):
                gradient[indices[k]] += slope * values[k]
    loss = summed * loss_scale(job, step)
    if is_lazy:
        return loss + _update_touched(job, step, bias_slope) if loss - loss == 0 else loss
    if job.goal == GRADIENT and job.intercept:
        gradient[columns] = bias_slope
    return loss + penalise(job, params, gradient, columns)


@compiled
def _score_block(job: Job, step: Step, place: int, count: int) -> float:
    if job.goal == SCORES:
        copy(job.scores, job.out + place, count)
        return 0.0
    gather_targets(job, step, place, count, 0)
    return score_rows(job, step, 0, count)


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
        step.shrink, step.shrunk, job.weight_squares = (
            1.0,
            job.columns,
            sum_of_squares(params, job.columns),
        )
    before = step.shrink if l2 else 1.0
    keep = 1 - rate * l2
    step.shrink = before * keep
    indices, stride, squares, overlap = job.indices, rate / step.shrink, 0.0, 0.0
    for place in range(step.count):
        row = row_at(job, step, place)
        for k in range(job.starts[row], job.starts[row + 1]):
            j = indices[k]
            weight, slope, gradient[j] = params[j], gradient[j], 0
            squares += slope * slope
            overlap += slope * weight
            params[j] = _plain_rule(None, weight, slope, 0, 0, stride, 0)[0]  # type: ignore[arg-type]
    step.updated, step.squares = 1, squares
    if job.intercept:
        params[job.columns] = _plain_rule(None, params[job.columns], bias_slope, 0, 0, rate, 0)[0]  # type: ignore[arg-type]
        step.squares += bias_slope * bias_slope
    if not l2:
        return 0.0
    length, overlap = job.weight_squares, overlap * before
    step.squares = max(step.squares + l2 * (2 * overlap + l2 * length), 0.0)
    job.weight_squares = keep * (keep * length - 2 * rate * overlap) + rate * rate * squares
    return l2 / 2 * length
