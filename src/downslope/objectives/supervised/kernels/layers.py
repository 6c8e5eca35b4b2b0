"""A network's pass over a batch, a block of rows at a time and in two phases.

First each group of rows goes forward through the layers, to the loss, and back. Then each piece of
a layer's weights gets its gradient, and its update while it is still in the cache. A layer's input
ends in a column of ones, so that its weights and biases are one matrix.

Where a layer is long and the batch short, its products get a phase of their own: each slice of its
inputs goes to the core that updates those weights, so that sums cross between cores, not weights.
"""

import math

from downslope.engine.batches import mix
from downslope.engine.losses.scoring import GROUP
from downslope.engine.native.memory import Struct
from downslope.engine.native.words import Doubles, Longs, Reals, call, compiled, width, zeros
from downslope.engine.step import LOOK_AHEAD, Step, update
from downslope.objectives.supervised.kernels.crew import Crew, run_phase
from downslope.objectives.supervised.kernels.job import (
    GRADIENT,
    SCORES,
    Job,
    add,
    copy,
    gather_targets,
    loss_scale,
    penalise,
    prefetch_span,
    prefetch_target,
    score_rows,
)
from downslope.objectives.supervised.kernels.products import multiply

BLOCK = 256
SLICES = 4
SLICE, ROWS, WEIGHTS = 0, 1, 2  # the phases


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
    sliced_rows: int  # it is sliced in a training step of up to this many rows
    slices: Reals  # the sums from each slice but the first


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
    group_losses: Doubles  # summed in order, so that the total is the same with any cores
    piece_sums: Doubles  # for each: its penalty, and its gradient's sum of squares
    step: Step  # the rest describes the block in hand
    place: int
    count: int
    row_tasks: int
    stage: int  # a layer on the way forward, or from `depth` on, one on the way back
    end_stage: int
    updates: int


def network_pass(net: Net, step: Step) -> float:
    job, summed = net.job, 0.0
    net.step = step
    for place in range(0, step.count, BLOCK):
        net.place, net.count = place, min(BLOCK, step.count - place)
        groups, is_last = -(-net.count // GROUP), place + BLOCK >= step.count
        net.row_tasks = min(net.crew.workers, groups)
        _there_and_back(net)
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


@compiled
def _there_and_back(net: Net) -> None:
    stages = 2 * net.depth - 1 if net.job.goal == GRADIENT else net.depth
    net.stage = 0
    for stage in range(stages + 1):
        is_sliced = stage < stages and _is_sliced(net, _layer_at(net, stage))
        if stage and (is_sliced or stage == stages):
            net.end_stage = stage
            run_phase(net.crew, ROWS, net.row_tasks)
        if is_sliced:
            net.stage = stage
            run_phase(net.crew, SLICE, SLICES)


@compiled
def _layer_at(net: Net, stage: int) -> int:
    return min(stage, 2 * net.depth - 1 - stage)


@compiled
def _is_sliced(net: Net, number: int) -> bool:
    return bool(net.job.is_training) and net.count <= (net.layers + number).sliced_rows


def network_task(net: Net, phase: int, task: int, worker: int) -> float:
    panel = net.scratch + worker * net.scratch_size
    if phase == WEIGHTS:
        _weigh(net, task, panel)
        return 0.0
    if phase == SLICE:
        inputs = (net.layers + _layer_at(net, net.stage)).inputs
        size = inputs // SLICES & -16
        end = (task + 1) * size if task < SLICES - 1 else inputs
        _multiply(net, net.stage, 0, net.count, task * size, end, task, panel)
        return 0.0
    groups = -(-net.count // GROUP)
    first = task * groups // net.row_tasks * GROUP
    count = min((task + 1) * groups // net.row_tasks * GROUP, net.count) - first
    for stage in range(net.stage, net.end_stage):
        _take_stage(net, stage, first, count, panel)
    return 0.0


@compiled
def _take_stage(net: Net, stage: int, first: int, count: int, panel: Reals) -> None:
    """Take some rows through a layer. If it is sliced, its products have been made."""
    number, is_back = _layer_at(net, stage), stage >= net.depth
    layer = net.layers + number
    if stage == 0 and net.first_layer:
        call(net.first_layer, net, ROWS, first, count)
    elif not _is_sliced(net, number):
        _multiply(net, stage, first, count, 0, layer.inputs, 0, panel)
    elif not is_back:
        sums, down = layer.result + first * layer.result_down, layer.result_down
        for other in range(SLICES - 1):
            add(sums, 1.0, layer.slices + (other * BLOCK + first) * down, sums, count * down)
    if stage == net.depth - 1:
        _judge(net, first, count)
    else:
        _activate(net, number - is_back, first, count, is_back)


@compiled
def _multiply(
    net: Net, stage: int, first: int, count: int, start: int, end: int, part: int, panel: Reals
) -> None:
    """For some rows and some of a layer's inputs: their sums or, on the way back, their slopes."""
    layer = net.layers + _layer_at(net, stage)
    weights, units = net.step.params + (layer.offset + start * layer.outputs), layer.outputs
    source, result = first * layer.source_down + start, first * layer.result_down
    if stage == 0:
        _gather(net, first, count, start, end)
    if stage < net.depth:
        sums = layer.slices + (part - 1) * BLOCK * layer.result_down if part else layer.result
        a, b = (layer.source + source, layer.source_down, 1), (weights, units, 1)
        depth = end - start + (net.job.intercept if end == layer.inputs else 0)
        out = sums + result, layer.result_down
        multiply(net.product, a, b, out, (count, depth, units), 0, panel)
    else:
        a, b = (layer.result_slopes + result, layer.result_down, 1), (weights, 1, units)
        slopes = layer.source_slopes + source, layer.source_down
        multiply(net.product, a, b, slopes, (count, units, end - start), 0, panel)


@compiled
def _gather(net: Net, first: int, count: int, start: int, end: int) -> None:
    """Copy some columns of some of the block's rows from the table."""
    job, block, down = net.job, net.layers.source + start, net.layers.source_down
    rows, table = net.step.rows + net.place, job.values + (job.first_row * job.columns + start)
    lanes, ahead = width(zeros(block)), 3 if end - start > 8 * job.per_line else LOOK_AHEAD
    span = (end - start + lanes - 1) & -lanes
    for i in range(first, first + count):
        prefetch_span(job, table + rows[i + ahead] * job.columns, span)
        prefetch_target(job, job.first_row + rows[i + ahead])
        copy(table + rows[i] * job.columns, block + i * down, end - start)


@compiled
def _judge(net: Net, first: int, count: int) -> None:
    job, step, outputs = net.job, net.step, (net.layers + (net.depth - 1)).outputs
    if job.goal == SCORES:
        copy(job.scores + first * outputs, job.out + (net.place + first) * outputs, count * outputs)
        return
    gather_targets(job, step, net.place + first, count, first)
    for row in range(first, first + count, GROUP):
        rows = min(GROUP, first + count - row)
        net.group_losses[row // GROUP] = score_rows(job, step, row, rows)


@compiled
def _activate(net: Net, number: int, first: int, count: int, backward: bool) -> None:
    layer, job, step = net.layers + number, net.job, net.step
    dropout, down = net.dropout if job.is_training else 0.0, layer.result_down
    key = mix(mix(step.seed, -2 - number), step.number) // 2
    key += (job.first_place + net.place + first) * layer.outputs
    values, slopes = layer.result + first * down, layer.result_slopes + first * down
    call(net.activate, values, slopes, down, count, layer.outputs, backward, dropout, key)


@compiled
def _weigh(net: Net, piece: int, panel: Reals) -> None:
    job, step, described = net.job, net.step, net.pieces + 3 * piece
    number, first, rows = described[0], described[1], described[2]
    layer = net.layers + number
    start = layer.offset + first * layer.outputs
    gradient = step.gradient + start
    if job.goal == GRADIENT and number == 0 and net.first_layer:
        call(net.first_layer, net, WEIGHTS, 0, net.count)
    elif job.goal == GRADIENT:
        if net.updates and net.place == 0:  # nobody else will look at it
            gradient = panel + net.panel_size
        transposed = layer.source + first, 1, layer.source_down
        slopes = layer.result_slopes, layer.result_down, 1
        out, shape = (gradient, layer.outputs), (rows, net.count, layer.outputs)
        multiply(net.product, transposed, slopes, out, shape, net.place, panel)
    if net.place + net.count == step.count:
        weights = min(rows, layer.inputs - first) * layer.outputs
        net.piece_sums[2 * piece] = penalise(job, step.params + start, gradient, weights)
    if net.updates:
        net.piece_sums[2 * piece + 1] = update(step, gradient, start, rows * layer.outputs)
