"""The training loop: the only one, for every objective and every update rule."""

import math

from downslope.engine.batches import Order, begin_epoch, draw_until, mix
from downslope.engine.native.memory import Struct
from downslope.engine.native.words import Doubles, Reals, call, compiled
from downslope.engine.step import Step, sum_of_squares, update

RAN, BLEW_UP, SETTLED = 0.0, 1.0, 2.0


class Loop(Struct):
    step: Step
    order: Order
    gradient_kernel: int
    model: int
    batch_size: int
    steps_per_epoch: int
    epoch_origin: int
    lr: float
    factors: Doubles  # the schedule's, for the steps to come
    is_scheduled: int
    clip: float
    ceiling: float
    tolerance: float
    sums: Doubles  # the fields of a Trace
    points: Reals
    bin_steps: int
    stride: int


def take_steps(loop: Loop, count: int) -> float:
    step, order = loop.step, loop.order
    batch = (step.number - loop.epoch_origin) % loop.steps_per_epoch
    sums, in_bin = loop.sums + 3 * (step.number // loop.bin_steps), step.number % loop.bin_steps
    until_sample, outcome = -step.number % loop.stride, RAN
    for taken in range(count):
        if batch == 0 or taken == 0:
            begin_epoch(order, mix(mix(step.seed, -1), step.number - batch))
        first_row = batch * loop.batch_size
        step.rows = order.rows + first_row
        step.count = min(loop.batch_size, order.count - first_row)
        draw_until(order, first_row + step.count)
        step.rate = loop.lr * loop.factors[taken] if loop.is_scheduled else loop.lr
        if until_sample == 0:
            _copy_params(step, loop.points + step.number // loop.stride * step.size)
            until_sample = loop.stride

        step.updated = 0
        loss = call(loop.gradient_kernel, loop.model, step)
        if not (math.isfinite(loss) and loss <= loop.ceiling):
            outcome = BLEW_UP
            break
        norm = math.sqrt(step.squares) if step.updated else _clip_and_update(step, loop.clip)

        sums[0] += loss
        sums[1] += step.rate
        sums[2] += norm
        step.number += 1
        batch, in_bin, until_sample = batch + 1, in_bin + 1, until_sample - 1
        if in_bin == loop.bin_steps:
            sums, in_bin = sums + 3, 0
        if batch == loop.steps_per_epoch:
            batch = 0
        if step.shrunk and (batch == 0 or step.shrink < 1e-6):
            _apply_shrink(step)
        if norm <= loop.tolerance:
            outcome = SETTLED
            break
    _apply_shrink(step)
    return outcome


@compiled
def _clip_and_update(step: Step, clip: float) -> float:
    gradient, size = step.gradient, step.size
    if clip == math.inf:
        return _length(gradient, size, update(step, gradient, 0, step.padded_size))
    norm = _length(gradient, size, sum_of_squares(gradient, size))
    if norm > clip:
        for i in range(size):
            gradient[i] *= clip / norm
    update(step, gradient, 0, step.padded_size)
    return norm


@compiled
def _length(gradient: Reals, size: int, squares: float) -> float:
    if 1e-30 < squares < math.inf:
        return math.sqrt(squares)
    longest = summed = 0.0  # the squares may have left float32's range, or float64's
    for i in range(size):
        longest = max(longest, abs(gradient[i]))
    if longest == 0:
        return squares
    for i in range(size):
        summed += (gradient[i] / longest) ** 2
    return longest * math.sqrt(summed)


@compiled
def _copy_params(step: Step, target: Reals) -> None:
    params, shrink, shrunk = step.params, step.shrink, step.shrunk
    for i in range(step.size):
        target[i] = params[i] * shrink if i < shrunk else params[i]


@compiled
def _apply_shrink(step: Step) -> None:
    if step.shrunk:
        _copy_params(step, step.params)
        step.shrunk = 0
