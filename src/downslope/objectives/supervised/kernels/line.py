"""A linear model with one output. It reads rows where they lie, with nothing gathered."""

from downslope.engine.native.words import (
    Lanes,
    compiled,
    doubled,
    lane_numbers,
    load,
    store,
    total,
    where,
    width,
    zeros,
)
from downslope.engine.step import Step
from downslope.objectives.supervised.kernels.job import (
    BURST,
    GRADIENT,
    SCORES,
    Job,
    copy,
    gather_targets,
    loss_scale,
    penalise,
    prefetch_rows,
    score_rows,
)
from downslope.objectives.supervised.kernels.products import dot

BLOCK = 128  # rows that are still in the cache when the gradient comes back for them
NARROW = 4


def dense_line(job: Job, step: Step) -> float:
    one = zeros(step.params)
    if job.columns <= NARROW and step.count >= 16:
        return _narrow(job, step)
    if step.size <= width(one):
        return _dense(job, step, one)
    if step.size <= 2 * width(one):
        return _dense(job, step, doubled(one))
    return _dense(job, step, doubled(doubled(one)))  # four sums at once, so that none waits


@compiled
def _dense(job: Job, step: Step, wide: Lanes) -> float:
    params, gradient, values, columns = step.params, step.gradient, job.values, job.columns
    size, scores, slopes, summed = step.size, job.scores, job.slopes, 0.0
    is_worth_asking = job.n_rows * columns > 2**16 and columns < 32 * job.per_line
    last = (size - 1) & -width(wide)
    bias = where(lane_numbers(wide) == columns - last, 1, wide)  # the intercept's input, 1
    for place in range(0, step.count, BLOCK):
        count, rows, first_row = min(BLOCK, step.count - place), step.rows + place, job.first_row
        read, job.rows_read = job.rows_read, job.rows_read + count
        for i in range(count):
            if (read + i) % BURST == 0 and is_worth_asking:
                prefetch_rows(job, rows + (i + BURST), BURST, width(wide))
            row = values + (first_row + rows[i]) * columns
            products = (load(wide, row + last, columns - last) + bias) * load(wide, params + last)
            for j in range(0, last, width(wide)):
                products += load(wide, row + j) * load(wide, params + j)
            scores[i] = total(products)
        summed += score_block(job, step, place, count)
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
        summed += score_block(job, step, place, count)
        for j in range(step.size if job.goal == GRADIENT else 0):
            gradient[j] = dot(job.slopes, block + j * BLOCK, count) + (gradient[j] if place else 0)
    return summed * loss_scale(job, step) + penalise(job, params, gradient, columns)


@compiled
def score_block(job: Job, step: Step, place: int, count: int) -> float:
    if job.goal == SCORES:
        copy(job.scores, job.out + place, count)
        return 0.0
    gather_targets(job, step, place, count, 0)
    return score_rows(job, step, 0, count)
