"""What every pass over a table's rows needs, whichever model makes it."""

from downslope.engine.losses.scoring import Scorer
from downslope.engine.native.memory import Struct
from downslope.engine.native.words import (
    Data,
    Ints,
    Longs,
    Pointer,
    Reals,
    call,
    compiled,
    load,
    prefetch,
    store,
    total,
    width,
    zeros,
)
from downslope.engine.step import Step

SCORES, LOSS, GRADIENT = 0, 1, 2  # how far a pass goes
BURST = 16  # rows that are asked for together, one burst before they are needed


class Job(Struct):
    values: Data  # the table, row by row; or the values of a CSR matrix ...
    indices: Ints  # ... with their columns ...
    starts: Longs  # ... and where each row begins
    n_rows: int
    columns: int
    per_line: int  # values in a cache line
    targets: Reals
    weights: Reals
    has_weights: int
    target_width: int
    intercept: int
    l2: float
    scorer: Scorer
    share: float  # of one loss in its row's mean
    goal: int
    is_training: int
    first_row: int  # added to each of the step's row numbers
    first_place: int  # when a batch comes in parts: rows before this part ...
    batch_size: int  # ... and rows in all; otherwise 0
    scores: Reals  # these four hold one block of rows
    slopes: Reals
    block_targets: Reals
    block_weights: Reals
    by_column: Reals  # a narrow table's block, and a column of ones
    out: Reals  # for the goal SCORES
    rows_read: int  # by a linear model, which keeps its bursts going from step to step
    is_lazy: int  # a sparse step may leave untouched weights alone ...
    weight_squares: float  # ... and keeps track of their sum of squares


@compiled
def row_at(job: Job, step: Step, place: int) -> int:
    """The table row at a place in the batch, or a little past its end."""
    return min(job.first_row + step.rows[place], job.n_rows - 1)


@compiled
def loss_scale(job: Job, step: Step) -> float:
    """What turns a batch's sum into its mean.

    Weights have a mean of 1 over the table, not over the batch: one heavy row alone must still
    take a longer step than one light row alone.
    """
    return job.share / (job.batch_size if job.batch_size else step.count)


@compiled
def prefetch_rows(job: Job, rows: Ints, count: int, lanes: int) -> None:
    """Shuffled rows miss the cache and the page tables. Asked for together, their waits overlap.

    They will be read `lanes` at a time, and a load waits even for the part that is masked off.
    """
    for i in range(count):
        row = job.first_row + rows[i]
        prefetch_span(job, job.values + row * job.columns, (job.columns + lanes - 1) & -lanes)
        prefetch_target(job, row)


@compiled
def prefetch_span(job: Job, start: Pointer, count: int) -> None:
    done, count = 0, min(count, 64 * job.per_line)
    while done < count:
        prefetch(start + done)
        done += job.per_line
    prefetch(start + (count - 1))


@compiled
def prefetch_target(job: Job, row: int) -> None:
    if job.goal != SCORES:
        prefetch(job.targets + row * job.target_width)
    if job.has_weights:
        prefetch(job.weights + row)


@compiled
def gather_targets(job: Job, step: Step, place: int, count: int, slot: int) -> None:
    """Copy the targets and weights of `count` rows of the batch into the block."""
    size, targets, weights = job.target_width, job.targets, job.weights
    block_targets, block_weights = job.block_targets + slot * size, job.block_weights + slot * size
    rows, first_row = step.rows + place, job.first_row
    for i in range(count):
        block_targets[i * size] = targets[(first_row + rows[i]) * size]
    if size > 1:
        for i in range(count):
            copy(targets + (first_row + rows[i]) * size, block_targets + i * size, size)
    if job.has_weights:
        for i in range(count):
            weight, zero = weights[first_row + rows[i]], zeros(weights)
            for j in range(0, size, width(zero)):
                store(block_weights + i * size + j, zero + weight, size - j)


@compiled
def score_rows(job: Job, step: Step, slot: int, count: int) -> float:
    """The summed loss of some of the block's rows, whose slopes are filled in."""
    scorer, at, target = job.scorer, slot * job.scorer.outputs, slot * job.target_width
    scores, slopes, scale = job.scores + at, job.slopes + at, loss_scale(job, step)
    targets, weights = job.block_targets + target, job.block_weights + target
    return call(scorer.kernel, scorer, scores, targets, weights, slopes, count, scale)


@compiled
def copy(source: Pointer, target: Reals, count: int) -> None:
    zero = zeros(target)
    for i in range(0, count, width(zero)):
        store(target + i, load(zero, source + i, count - i), count - i)


@compiled
def add(base: Pointer, factor: float, more: Pointer, target: Reals, count: int) -> None:
    """target = base + factor * more"""
    zero = zeros(target)
    for j in range(0, count, width(zero)):
        left = count - j
        store(target + j, load(zero, base + j, left) + factor * load(zero, more + j, left), left)


@compiled
def penalise(job: Job, weights: Reals, gradient: Reals, count: int) -> float:
    """The L2 penalty of some weights. If a gradient is wanted, theirs gains the penalty's."""
    l2, squares = job.l2, zeros(weights)
    if l2 == 0:
        return 0.0
    for i in range(0, count, width(squares)):
        weight = load(squares, weights + i, count - i)
        squares += weight * weight
        if job.goal == GRADIENT:
            store(gradient + i, load(squares, gradient + i, count - i) + l2 * weight, count - i)
    return l2 / 2 * total(squares)
