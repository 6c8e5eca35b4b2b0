"""Random draws that depend on our seed alone, and leave the user's generators as they were."""

import random
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

# The global generators, and each private network, serve one computation at a time.
TURN = threading.RLock()
ORDER, READING = 1, 2  # keys that keep these streams of random numbers apart from dropout's


class Source(NamedTuple):
    """A generator, of any library."""

    get_state: Callable[[], Any]
    set_state: Callable[[Any], Any]
    seed: Callable[[int], Any]


def source_of(generator: torch.Generator) -> Source:
    return Source(generator.get_state, generator.set_state, generator.manual_seed)


def torch_sources(device: torch.device) -> list[Source]:
    """PyTorch's generators for the host, and for this device if it is another."""
    if device.type == "cpu":
        return [source_of(torch.default_generator)]
    module = torch.get_device_module(device)
    set_state = partial(module.set_rng_state, device=device)

    def seed(value: int) -> None:
        set_state(torch.Generator(device).manual_seed(value).get_state())

    own = Source(partial(module.get_rng_state, device), set_state, seed)
    return [source_of(torch.default_generator), own]


OTHER_SOURCES = [
    Source(random.getstate, random.setstate, random.seed),
    Source(np.random.get_state, np.random.set_state, np.random.seed),
]
HOST_SOURCES = [source_of(torch.default_generator), *OTHER_SOURCES]


def sources_of(loader: Any) -> list[Source]:
    """All that a loader may shuffle with."""
    batcher = getattr(loader, "batch_sampler", None)
    owners = loader, getattr(loader, "sampler", None), batcher, getattr(batcher, "sampler", None)
    own = {getattr(owner, "generator", None) for owner in owners}
    return HOST_SOURCES + [source_of(g) for g in own if isinstance(g, torch.Generator)]


@contextmanager
def seeded(sources: Iterable[Source], *key: int) -> Iterator[None]:
    """Within this block, draws depend on the key alone."""
    with TURN:
        states = [(source, source.get_state()) for source in sources]
        try:
            for source, _ in states:
                source.seed(hash(key) % 2**32)
            yield
        finally:
            for source, state in states:
                source.set_state(state)


def next_draws() -> tuple[float, float]:
    """A draw from each of the other sources, which tells whether anything has drawn before it."""
    return random.random(), np.random.random()  # noqa: NPY002
