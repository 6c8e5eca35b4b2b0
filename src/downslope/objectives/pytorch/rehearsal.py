"""One forward pass and its loss, with every PyTorch call looked at."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from downslope.errors import InputError
from downslope.objectives.pytorch import nests
from downslope.objectives.pytorch.batch import Piece
from downslope.objectives.pytorch.listeners import Call, Listener, broadcast_in
from downslope.objectives.pytorch.loss import labels_counted_in
from downslope.objectives.pytorch.network import Network

ENTRY_WORK = 10  # multiply-adds of a matrix product that take as long as writing one entry


@dataclass
class Rehearsal:
    loss: Tensor = field(init=False)
    sizes: list[int] = field(default_factory=lambda: [1])  # in bytes, of each tensor on the way
    work: float = 0.0
    broadcast: InputError | None = None
    changes_batch: bool = False
    reads_originals: bool = False
    _label_means: int = 0

    @property
    def counts_labels(self) -> bool:
        return self._label_means == 1

    def measure(self, call: Call) -> None:
        results = [tensor for tensor in nests.tensors(call.result) if tensor.grad_fn is not None]
        self.sizes += [tensor.numel() * tensor.element_size() for tensor in results]
        self.work += ENTRY_WORK * sum(tensor.numel() for tensor in results)
        self._label_means += labels_counted_in(call) is not None
        if results and results[0].ndim > 1 and "embedding" not in call.name:
            given = nests.tensors(call.arguments)
            weights = sum(t.numel() for t in given if isinstance(t, nn.Parameter) and t.ndim > 1)
            width = results[0].shape[1 if "conv" in call.name else -1]
            self.work += weights * results[0].numel() / max(width, 1)  # once at each position

    def refuse_broadcast(self, call: Call) -> None:
        if error := broadcast_in(call):
            raise error

    def note_broadcast(self, call: Call) -> None:
        """Inside a model, the lengths may agree by chance."""
        self.broadcast = self.broadcast or broadcast_in(call)


def rehearse(spare: Network, piece: Piece) -> Rehearsal:
    seen, (inputs, targets) = Rehearsal(), nests.each(torch.clone, piece[:2])
    seen.sizes += [tensor.numel() * tensor.element_size() for tensor in nests.tensors(inputs)]
    in_model = Listener(after=seen.measure)
    if spare.criterion.function is None:
        in_model.before = seen.note_broadcast
    with spare.running(gradients=True), spare.seeded(0):
        with in_model:
            outputs = spare.way(spare.model, inputs)
        with Listener(seen.refuse_broadcast, seen.measure), spare.redirect() as redirect:
            seen.loss = spare.criterion(outputs, targets)
    seen.reads_originals = redirect.was_needed
    seen.changes_batch = not nests.are_same((inputs, targets), piece[:2])
    return seen
