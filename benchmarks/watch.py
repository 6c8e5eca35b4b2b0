"""What `ds.watch` costs a PyTorch loop, in time and in memory. Setting it up is counted too."""

import statistics
import tracemalloc
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import torch
from timing import print_table, race
from torch import nn

import downslope as ds

ROWS, BATCH, STEPS = 10_000, 64, 2_000
OPTIMIZERS = {
    "SGD": partial(torch.optim.SGD, lr=0.01),
    "Adam": torch.optim.Adam,
    "Fused Adam": partial(torch.optim.Adam, fused=True),
}
torch.manual_seed(0)
INPUTS, LABELS = torch.randn(ROWS, 784), torch.randint(10, (ROWS,))


def loop(new_optimizer: Callable, is_watched: bool, steps: int = STEPS) -> None:
    """Train 784-128-10 with no DataLoader, whose own cost would hide ours."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    optimizer, loss_fn = new_optimizer(model.parameters()), nn.CrossEntropyLoss()
    data = INPUTS, LABELS
    with ds.watch(model, optimizer, loss_fn, data) if is_watched else nullcontext() as watcher:
        for _ in range(steps):
            rows = torch.randint(ROWS, (BATCH,))
            optimizer.zero_grad()
            loss = loss_fn(model(INPUTS[rows]), LABELS[rows])
            loss.backward()
            optimizer.step()
            if watcher:
                watcher.record(loss)


def overhead(name: str) -> list[str]:
    work = partial(loop, OPTIMIZERS[name])
    plain, watched = race(
        {"plain": partial(work, False), "watched": partial(work, True)}, 7
    ).values()
    ratio = statistics.median(b / a for a, b in zip(plain.seconds, watched.seconds, strict=True))
    steps = [f"{timing.median / STEPS * 1e6:.0f} µs" for timing in (plain, watched)]
    return [name, *steps, f"{ratio - 1:+.1%}", "under 10%"]


def memory(steps: int) -> list[str]:
    """The watcher keeps all that it notes in NumPy arrays, which tracemalloc sees."""
    tracemalloc.start()
    loop(OPTIMIZERS["SGD"], True, steps)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f"{steps:,}", f"{peak / 2**20:.1f} MiB", "bounded"]


def main() -> None:
    header = [
        f"784-128-10, batch {BATCH}, {STEPS:,} steps",
        "A step",
        "Watched",
        "Overhead",
        "Goal",
    ]
    print_table(header, map(overhead, OPTIMIZERS))
    print_table(["Steps", "The watcher's peak memory", "Goal"], map(memory, (300, 3_000, 30_000)))


if __name__ == "__main__":
    main()
