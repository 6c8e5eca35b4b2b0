"""Kernels that stand in for a network's first layer, where its input is not a dense table."""

from downslope.engine.native.words import Reals, compiled
from downslope.objectives.supervised.kernels.job import add, row_at
from downslope.objectives.supervised.kernels.layers import ROWS, Net


def sparse_layer(net: Net, phase: int, first: int, count: int) -> float:
    """For CSR rows: their sums, in the phase ROWS; otherwise the whole layer's gradient."""
    job, step, layer = net.job, net.step, net.layers
    units, forward = layer.outputs, phase == ROWS
    if not forward and net.place == 0:
        _clear(step.gradient, (layer.inputs + job.intercept) * units)
    for i in range(first, first + count):
        row = row_at(job, step, net.place + i)
        sums = layer.result + i * layer.result_down
        slopes = layer.result_slopes + i * layer.result_down
        if forward:
            _clear(sums, units)
        end = job.starts[row + 1]
        for k in range(job.starts[row], end + job.intercept):
            at = (job.indices[k] if k < end else layer.inputs) * units
            source, target = (step.params + at, sums) if forward else (slopes, step.gradient + at)
            add(target, job.values[k] if k < end else 1.0, source, target, units)
    return 0.0


def blended_layer(net: Net, _: int, first: int, count: int) -> float:
    """For a landscape: a row of the table holds two sets of sums, to be blended by `params[0]`."""
    job, step, layer = net.job, net.step, net.layers
    for i in range(first, first + count):
        sums = job.values + row_at(job, step, net.place + i) * 2 * layer.outputs
        blend = layer.result + i * layer.result_down
        add(sums, step.params[0], sums + layer.outputs, blend, layer.outputs)
    return 0.0


@compiled
def _clear(target: Reals, count: int) -> None:
    for j in range(count):
        target[j] = 0
