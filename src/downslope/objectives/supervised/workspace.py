"""The buffers and structs of a model's compiled pass: made once, so that no step allocates."""

import ctypes
from itertools import pairwise
from typing import Any

import numpy as np

from downslope.engine import cores
from downslope.engine.losses import Loss
from downslope.engine.losses.scoring import GROUP, buffer
from downslope.engine.native.kernels import kernel
from downslope.engine.native.memory import LINE, Array, Struct, aligned, whole_lines
from downslope.engine.step import Step
from downslope.objectives.supervised.kernels import layers, line
from downslope.objectives.supervised.kernels.activations import activation_kernel
from downslope.objectives.supervised.kernels.crew import new_crew
from downslope.objectives.supervised.kernels.first_layers import sparse_layer
from downslope.objectives.supervised.kernels.job import Job
from downslope.objectives.supervised.kernels.products import PANEL_BYTES, product
from downslope.objectives.supervised.kernels.sparse_line import sparse_line
from downslope.objectives.supervised.network import Network

MOST_WORKERS = 8  # on one step: past this, meeting costs more than sharing gains
_SLICED_INPUTS = 256  # the fewest
_PIECE = 8192  # weights in a piece, unless that is under 64 rows of them


class Workspace:
    """For one thread at a time. `kernel(model.address, step.address)` makes a pass."""

    def __init__(
        self,
        network: Network,
        real: np.dtype,
        data: np.dtype,
        sparse: bool,
        loss: Loss | None = None,
        target_width: int = 1,
        first_layer: Any = None,
        **table: Any,
    ) -> None:
        self.network, self.real, self.data = network, real, data
        inputs, outputs = network.sizes[0], network.sizes[-1]
        is_line = network.sizes[1:] == (1,) and first_layer is None
        block = line.BLOCK if is_line else layers.BLOCK
        scores, slopes, targets, weights = (buffer(block, outputs, real) for _ in range(4))
        weights[:] = 1
        self.step = Step(size=network.size)
        self.job = Job(
            columns=inputs,
            per_line=LINE // data.itemsize,
            intercept=network.intercept,
            target_width=target_width,
            scorer=loss.scorer(real, outputs, target_width) if loss else 0,
            share=1 / loss.terms(outputs) if loss else 1,
            scores=scores,
            slopes=slopes,
            block_targets=targets,
            block_weights=weights,
            **table,
        )
        self.model: Struct = self.job
        if is_line:
            self.job.set(by_column=np.ones((line.NARROW + 1) * line.BLOCK, real))
            self.kernel = kernel(sparse_line if sparse else line.dense_line, real, data)
        else:
            self.kernel = kernel(layers.network_pass, real, data)
            self.model = self._net(sparse_layer if sparse else first_layer)

    def _net(self, first_layer: Any) -> layers.Net:
        network, real = self.network, self.real
        activate = activation_kernel(network.activation.family)
        pieces = _pieces(network, whole_first=first_layer is not None)
        outputs = np.array(network.sizes[1:])[pieces[:, 0]]
        largest = int((pieces[:, 2] * outputs)[first_layer is not None :].max(initial=0))
        panel_size = PANEL_BYTES // real.itemsize
        scratch_size = panel_size + whole_lines(largest + 1, real)
        self.workers = min(cores.available(), MOST_WORKERS)
        net = layers.Net(
            job=self.job,
            layers=self._layers(gathers=first_layer is None),
            depth=len(network.sizes) - 1,
            pieces=pieces,
            n_pieces=len(pieces),
            product=kernel(product, real),
            activate=0 if network.is_linear else kernel(activate, real),
            first_layer=kernel(first_layer, real, self.data) if first_layer else 0,
            dropout=network.dropout,
            scratch=aligned(self.workers * scratch_size, real),
            scratch_size=scratch_size,
            panel_size=panel_size,
            group_losses=np.zeros(layers.BLOCK // GROUP),
            piece_sums=np.zeros(2 * len(pieces)),
        )
        task = kernel(layers.network_task, real, self.data)
        net.set(crew=new_crew(task, net.address, max(len(pieces), MOST_WORKERS)))
        return net

    def _layers(self, gathers: bool) -> Array:
        """The layers' structs, side by side. Each one's result is the next one's source."""
        network, held = self.network, self.job.held
        blocks = [self._block(network.sizes[0] if gathers else 0, has_slopes=False)]
        blocks += [self._block(units) for units in network.sizes[1:-1]]
        blocks.append((held["scores"], network.sizes[-1], held["slopes"]))
        names = ["source", "source_down", "source_slopes", "result", "result_down", "result_slopes"]
        self.layers = [
            layers.Layer(inputs=n, outputs=m, offset=offset, **dict(zip(names, a + b, strict=True)))
            for (n, m), offset, (a, b) in zip(
                pairwise(network.sizes), network.offsets, pairwise(blocks), strict=False
            )
        ]
        for layer in self.layers[not gathers :]:
            self._allow_slicing(layer)
        return np.array([np.frombuffer(layer.raw, ctypes.c_int64) for layer in self.layers])

    def _allow_slicing(self, layer: layers.Layer) -> None:
        """That pays while the slices' sums are at most half as many as the weights."""
        if layer.inputs >= _SLICED_INPUTS and layer.inputs * layer.outputs >= _PIECE:
            sums = aligned((layers.SLICES - 1) * layers.BLOCK * layer.result_down, self.real)
            layer.set(sliced_rows=layer.inputs // (2 * layers.SLICES), slices=sums)

    def _block(self, units: int, has_slopes: bool = True) -> tuple[Array, int, Array]:
        """Values, their stride and their slopes. Odd counts of lines spread over the cache."""
        per_line = LINE // self.real.itemsize
        down = (units // per_line + 1 | 1) * per_line
        values = aligned(layers.BLOCK * down, self.real)
        values[units::down] = 1
        return values, down, aligned(values.size, self.real) if has_slopes else values


def _pieces(network: Network, whole_first: bool) -> Array:
    """Cut each layer's weights into pieces of whole rows: (layer, first row, rows).

    They are in the order of their place in the layer, so that a core's pieces are its slices.
    """
    pieces = []
    for number, (inputs, outputs) in enumerate(pairwise(network.sizes)):
        rows = inputs + network.intercept
        size = rows if whole_first and number == 0 else max(64, _PIECE // outputs // 16 * 16)
        firsts = list(range(0, max(rows - 1, 1), size))  # the biases join the last piece
        pieces += [(number, first, end - first) for first, end in pairwise([*firsts, rows])]
    return np.array(sorted(pieces, key=lambda p: p[1] / (network.sizes[p[0]] + 1)), np.int64)
