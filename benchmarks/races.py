"""A training job, raced against its peers and checked, as one row of a table."""

import sys
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import pairwise

import contenders
import numpy as np
from contenders import Job, Layers
from threadpoolctl import threadpool_info
from timing import Timing, race

HEADER = ["Work", "Ours", "Peers", "Gain", "Goal", "Loss: ours, peer", "Of peak", "Memory / data"]
LEAST_DATA = 4e6  # bytes; beside less, the model's own arrays are most of the memory


@cache
def blas_peak() -> float:
    """Operations a second in a large float32 product, on all cores."""
    a = np.ones((3072, 3072), np.float32)
    return 2 * len(a) ** 3 / min(race({"": lambda: a @ a})[""].seconds)


def print_preface() -> None:
    blas = {library["architecture"] for library in threadpool_info() if "architecture" in library}
    print(f"BLAS kernel: {', '.join(blas)}. Matrix-product peak: {blas_peak() / 1e9:.0f} GFLOP/s.")
    print("Microseconds a step, as median ± half the range of 5. *: timed on part of the rows.\n")


def training(job: Job, goal: float, peers: dict[str, Callable], rows: int = 0) -> list[str]:
    """Peers marked * are far behind: they run on the first `rows`, with no check of loss."""
    short = replace(job, X=job.X[:rows], y=job.y[:rows], epochs=1)
    makers = {"ours": contenders.downslope} | peers
    jobs = {name: short if name.endswith("*") else job for name in makers}
    timings = race({name: make(jobs[name]) for name, make in makers.items()})
    theirs = [timings[name].result for name in peers if jobs[name] is job]
    losses = like_losses(job, timings["ours"].result, theirs)
    steps = {name: jobs[name].steps for name in jobs}
    share = share_of_peak(job, timings["ours"].median)
    return row(job.title, goal, timings, steps, losses, share, further_memory(job))


def row(
    title: str, goal: float, timings: dict[str, Timing], per: dict[str, int], *rest: str
) -> list[str]:
    """Times are microseconds for each of `per` units of work."""
    micros = {name: 1e6 * timing.median / per[name] for name, timing in timings.items()}
    shown = {name: f"{_rounded(micros[name])} ±{timings[name].spread:.0%}" for name in timings}
    ours = micros.pop("ours")
    peers = ", ".join(f"{name} {shown[name]}" for name in sorted(micros, key=micros.get))
    cells = [
        title,
        shown["ours"],
        peers,
        f"{min(micros.values()) / ours:.1f}x",
        f"{goal:g}x",
        *rest,
    ]
    return cells + [""] * (len(HEADER) - len(cells))


def like_losses(job: Job, ours: Layers, theirs: list[Layers]) -> str:
    """Every contender must close about as much of the gap from the starting loss as we do."""
    start, reached = job.loss_of(job.start()), job.loss_of(ours)
    others = [job.loss_of(layers) for layers in theirs]
    if any(abs(other - reached) > 0.1 * (start - reached) for other in others):
        sys.exit(f"{job.title}: the losses are not alike: {reached} against {others}")
    return f"{reached:.3f}, {others[0]:.3f}"


def share_of_peak(job: Job, seconds: float) -> str:
    """Of the products forward, for the weights' gradient, and back as far as the first layer."""
    sizes = [n * m for n, m in pairwise(job.objective().network.sizes)]
    operations = 2 * (3 * sum(sizes) - sizes[0]) * job.X.shape[0] * job.epochs
    peak = blas_peak() * 4 / job.X.dtype.itemsize
    return f"{operations / seconds / peak:.0%}" if job.hidden else ""


def further_memory(job: Job) -> str:
    """The most that training allocates, over the data's size."""
    if (size := job.objective().data_bytes) < LEAST_DATA:
        return ""
    tracemalloc.start()
    contenders.downslope(job)()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / size:.2f}"


def _rounded(micros: float) -> str:
    return f"{micros:,.{3 if micros < 1 else 1 if micros < 100 else 0}f}"
