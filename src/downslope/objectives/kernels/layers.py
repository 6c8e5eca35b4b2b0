"""A network's pass over a batch, a block of rows at a time and in two phases.

First each group of rows goes forward through the layers, to the loss, and back. Then each piece of
a layer's weights gets its gradient, and its update while it is still in the cache. A layer's input
ends in a column of ones, so that its weights and biases are one matrix.
"""

import math

from downslope.engine.batches import mix
from downslope.engine.native.memory import Struct
from downslope.engine.native.words import Doubles, Longs, Reals, call, compiled, width, zeros
from downslope.engine.scoring import score
from downslope.engine.step import Step, update
from downslope.objectives.kernels.crew import Crew, run_phase
from downslope.objectives.kernels.job import (
    GRADIENT,
    SCORES,
    Job,
    copy,
    gather_targets,
    loss_scale,
    penalise,
    prefetch_rows,
)

BLOCK = 256
GROUP = 16  # losses are summed by groups of rows, so the total is the same with any number of cores
ROWS, WEIGHTS = 0, 1  # the phases


class Layer(Struct):
    inputs: int
    outputs: int
    offset: int  # of its weights in the parameters
    source: Reals  # a block's inputs ...
    source_down: int
    source_slopes: Reals  # ... and the loss's slope by each
    result: Reals
    result_down: int
    result_slopes: Reals


class Net(Struct):
    job: Job
    layers: Layer
    depth: int
    pieces: Longs  # for each: its layer, its first row of weights, and how many
    n_pieces: int
    product: int  # kernels
    activate: int
    first_layer: int  # stands in for the first layer's products, if not 0 (see `first_layers`)
    dropout: float
    crew: Crew
    scratch: Reals  # for each worker: a panel for products, then the gradient of a piece
    scratch_size: int
    panel_size: int
    group_losses: Doubles
    piece_sums: Doubles  # for each: its penalty, and its gradient's sum of squares
    step: Step  # the rest describes the block in hand
    place: int
    count: int
    row_tasks: int
    updates: int


def network_pass(net: Net, step: Step) -> float:
    job, summed = net.job, 0.0
    net.step = step
    for place in range(0, step.count, BLOCK):
        net.place, net.count = place, min(BLOCK, step.count - place)
        groups, is_last = -(-net.count // GROUP), place + BLOCK >= step.count
        net.row_tasks = min(net.crew.workers, groups)
        run_phase(net.crew, ROWS, net.row_tasks)
        for group in range(groups):
            summed += net.group_losses[group]
        net.updates = is_last and step.may_update and math.isfinite(summed)
        if job.goal == GRADIENT or (is_last and job.l2 > 0):
            run_phase(net.crew, WEIGHTS, net.n_pieces)
    loss, squares = summed * loss_scale(job, step), 0.0
    for piece in range(net.n_pieces):
        loss += net.piece_sums[2 * piece] if job.l2 > 0 else 0.0
        squares += net.piece_sums[2 * piece + 1]
    step.updated, step.squares = net.updates, squares
    return loss


def network_task(net: Net, phase: int, task: int, worker: int) -> float:
    panel = net.scratch + worker * net.scratch_size
    if phase == WEIGHTS:
        _weigh(net, task, panel)
        return 0.0
    groups = -(-net.count // GROUP)
    first = task * groups // net.row_tasks * GROUP
    count = min((task + 1) * groups // net.row_tasks * GROUP, net.count) - first
    _forward(net, first, count, panel)
    _judge(net, first, count)
    if net.job.goal == GRADIENT:
        _backward(net, first, count, panel)
    return 0.0


@compiled
def _forward(net: Net, first: int, count: int, panel: Reals) -> None:
    job, step = net.job, net.step
    for number in range(net.depth):
        layer = net.layers + number
        source, result = (
            layer.source + first * layer.source_down,
            layer.result + first * layer.result_down,
        )
        if number == 0 and net.first_layer:
            call(net.first_layer, net, ROWS, first, count)
        else:
            if number == 0:
                _gather(job, step, net.place + first, count, source, layer.source_down)
            weights, depth = step.params + layer.offset, layer.inputs + job.intercept
            call(
                net.product,
                source,
                layer.source_down,
                1,
                weights,
                layer.outputs,
                0,
                result,
                layer.result_down,
                count,
                depth,
                layer.outputs,
                0,
                panel,
            )
        if number < net.depth - 1:
            _activate(net, number, first, count, False)


@compiled
def _gather(job: Job, step: Step, place: int, count: int, block: Reals, down: int) -> None:
    rows, columns = step.rows + place, job.columns
    ahead = 2 if columns > 16 * job.per_line else 8
    for i in range(count):
        prefetch_rows(job, rows + (i + ahead), 1, width(zeros(block)))
        copy(job.values + (job.first_row + rows[i]) * columns, block + i * down, columns)


@compiled
def _judge(net: Net, first: int, count: int) -> None:
    job, step, outputs = net.job, net.step, (net.layers + (net.depth - 1)).outputs
    if job.goal == SCORES:
        copy(job.scores + first * outputs, job.out + (net.place + first) * outputs, count * outputs)
        return
    gather_targets(job, step, net.place + first, count, first)
    for row in range(first, first + count, GROUP):
        scores, slopes = job.scores + row * outputs, job.slopes + row * outputs
        targets, weights = (
            job.block_targets + row * job.target_width,
            job.block_weights + row * job.target_width,
        )
        rows = min(GROUP, first + count - row)
        net.group_losses[row // GROUP] = score(
            job.scorer, scores, targets, weights, slopes, rows, loss_scale(job, step)
        )


@compiled
def _backward(net: Net, first: int, count: int, panel: Reals) -> None:
    for number in range(net.depth - 1, 0, -1):
        layer = net.layers + number
        slopes, weights = (
            layer.result_slopes + first * layer.result_down,
            net.step.params + layer.offset,
        )
        before = layer.source_slopes + first * layer.source_down
        call(
            net.product,
            slopes,
            layer.result_down,
            1,
            weights,
            layer.outputs,
            1,
            before,
            layer.source_down,
            count,
            layer.outputs,
            layer.inputs,
            0,
            panel,
        )
        _activate(net, number - 1, first, count, True)


@compiled
def _activate(net: Net, number: int, first: int, count: int, backward: bool) -> None:
    layer, job, step = net.layers + number, net.job, net.step
    dropout, at = net.dropout if job.is_training else 0.0, first * layer.result_down
    key = mix(mix(step.seed, -2 - number), step.number) // 2
    key += (job.first_place + net.place + first) * layer.outputs
    call(
        net.activate,
        layer.result + at,
        layer.result_slopes + at,
        layer.result_down,
        count,
        layer.outputs,
        backward,
        dropout,
        key,
    )


@compiled
def _weigh(net: Net, piece: int, panel: Reals) -> None:
    job, step = net.job, net.step
    number, first, rows = (
        net.pieces[3 * piece],
        net.pieces[3 * piece + 1],
        net.pieces[3 * piece + 2],
    )
    layer = net.layers + number
    start, gradient = layer.offset + first * layer.outputs, step.gradient
    gradient += start
    if job.goal == GRADIENT and number == 0 and net.first_layer:
        call(net.first_layer, net, WEIGHTS, 0, net.count)
    elif job.goal == GRADIENT:
        if net.updates and net.place == 0:  # nobody else will look at it
            gradient = panel + net.panel_size
        call(
            net.product,
            layer.source + first,
            1,
            layer.source_down,
            layer.result_slopes,
            layer.result_down,
            0,
            gradient,
            layer.outputs,
            rows,
            net.count,
            layer.outputs,
            net.place,
            panel,
        )
    if net.place + net.count == step.count:
        weights = min(rows, layer.inputs - first) * layer.outputs
        net.piece_sums[2 * piece] = penalise(job, step.params + start, gradient, weights)
    if net.updates:
        net.piece_sums[2 * piece + 1] = update(step, gradient, start, rows * layer.outputs)
