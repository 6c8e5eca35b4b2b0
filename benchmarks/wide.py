"""Every loss, optimiser, activation and precision, on shapes that the engine was not tuned to.

Arguments choose rows by a part of their title.
"""

import sys
from collections.abc import Iterator

import contenders
import numpy as np
from contenders import Job, synthetic
from races import HEADER, print_preface, training
from timing import print_table

import downslope as ds


def job(
    sizes,
    batch_size,
    steps,
    loss=None,
    optimizer="adam",
    activation="relu",
    dtype="float32",
    epochs=1,
):
    inputs, *hidden, outputs = sizes
    loss = ds.Loss.get(loss or ("cross_entropy" if outputs > 1 else "mse"))
    classes = max(outputs, 2) if loss.task == "classification" else 1
    X, y = synthetic(steps * batch_size // epochs, inputs, classes, np.dtype(dtype))
    y = np.round(np.abs(y)) if loss.name == "poisson" else y
    batch = f"all {batch_size:,} rows" if steps == epochs else f"batch {batch_size}"
    late = f", {epochs:,} epochs" if 1 < epochs < steps else ""
    model = "-".join(map(str, sizes)) + (f", {activation}" if hidden else "")
    title = f"{model}, {loss.name}, {optimizer}, {batch}, {dtype}{late}"
    return Job(
        title, X, y, tuple(hidden), optimizer, 1e-3, batch_size, epochs, loss.name, activation
    )


def jobs() -> Iterator[Job]:
    for loss in ds.Loss.known:
        yield job((27, 6 if loss == "cross_entropy" else 1), 50, 4000, loss)
    for optimizer in sorted(ds.Optimizer.known.keys() - {"lbfgs"}):
        yield job((37, 100, 50, 7), 50, 1500, optimizer=optimizer)
    for activation in ("relu", "tanh", "sigmoid"):
        for dtype in ("float32", "float64"):
            yield job((20, 96, 96, 5), 100, 700, activation=activation, dtype=dtype)
    yield job((3, 7, 1), 5, 30_000)
    yield job((30, 40, 3), 1, 30_000, optimizer="sgd")
    yield job((100, 1000, 3), 17, 1000)
    yield job((1000, 33, 33, 1), 200, 300)
    yield job((8, 1024, 1024, 1), 32, 60)
    yield job((50, 300, 300, 300, 1), 500, 40)
    yield job((60, 200, 200, 4), 4096, 10)
    yield job((300, 100), 128, 500)
    yield job((3000, 1), 24, 1000)
    yield job((40, 3), 8, 20_000, dtype="float64")
    yield job((20, 1), 200_000, 50, epochs=50)
    yield job((54, 7), 50_000, 30, epochs=30, dtype="float64")
    yield job((10, 30, 1), 1000, 2000, epochs=2000)
    yield job((400, 150, 10), 5000, 15, epochs=15)
    yield job((12, 50, 50, 3), 40, 40_000, epochs=4000)


def peers(job: Job) -> dict:
    """PyTorch's cost for each call keeps it out of the race until steps are long."""
    is_large = job.batch_size * job.objective().start.size > 2e7
    return {"JAX": contenders.jax_scan} | ({"PyTorch": contenders.pytorch} if is_large else {})


if __name__ == "__main__":
    print_preface()
    chosen = (job for job in jobs() if any(part in job.title for part in sys.argv[1:] or [""]))
    print_table(HEADER, (training(job, 1, peers(job)) for job in chosen))
