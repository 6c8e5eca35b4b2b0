"""Training speed, beside scikit-learn, PyTorch and JAX. Arguments choose rows by name."""

import sys
import warnings
from functools import partial

import numpy as np
import scipy.sparse
from contenders import Job, jax_scan, pytorch, scikit_learn, synthetic
from races import HEADER, like_losses, print_preface, row, share_of_peak, training
from timing import print_table, race

import downslope as ds

BINARY = "binary_cross_entropy"
FOR_ONE_ROW = {"scikit-learn": scikit_learn, "JAX": jax_scan, "PyTorch*": pytorch}
FOR_BATCHES = {"JAX": jax_scan, "scikit-learn*": scikit_learn, "PyTorch*": pytorch}
FOR_NETWORKS = FOR_BATCHES | {"compiled PyTorch*": partial(pytorch, compiled=True)}


def logistic(optimizer: str, batch_size: int) -> Job:
    title = f"Logistic, 512,000 x 50, {optimizer}, batch {batch_size}"
    return Job(title, *synthetic(512_000, 50, 2), (), optimizer, 1e-3, batch_size, 1, BINARY)


def network(sizes: tuple[int, ...], rows: int, batch_size: int, epochs: int) -> Job:
    title = f"{'-'.join(map(str, sizes))}, adam, batch {batch_size}"
    X, y = synthetic(rows, sizes[0], sizes[-1])
    return Job(title, X, y, sizes[1:-1], "adam", 1e-3, batch_size, epochs)


def sparse_logistic() -> Job:
    rng, rows, columns, filled = np.random.default_rng(0), 200_000, 100_000, 50
    values = rng.standard_normal(rows * filled, np.float32)
    indices = np.sort(rng.integers(columns, size=(rows, filled), dtype=np.int32)).ravel()
    starts = np.arange(rows + 1, dtype=np.int32) * filled
    X = scipy.sparse.csr_array((values, indices, starts), (rows, columns))
    y = (X @ rng.standard_normal(columns) > 0).astype(int)
    return Job("Sparse logistic, 200,000 x 100,000, sgd", X, y, (), "sgd", 0.05, 1, 2, BINARY)


def sweep(job: Job) -> list[str]:
    rates, objective = np.geomspace(1e-4, 3e-3, 16).tolist(), job.objective()
    settings = {"optimizer": "adam", "batch_size": job.batch_size, "epochs": job.epochs}

    def ours():
        runs = ds.compare(objective, lr=rates, **settings)
        return objective.network.layers(max(runs, key=lambda run: run.lr).params)

    timings = race({"ours": ours, "JAX": jax_scan(job, rates)})
    losses = like_losses(job, timings["ours"].result, [timings["JAX"].result])
    share, steps = (
        share_of_peak(job, timings["ours"].median / 16),
        dict.fromkeys(timings, job.steps),
    )
    return row("16 rates at once on 16-64-64-26", 4, timings, steps, losses, share)


def reference_line() -> list[str]:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 100)
    y = 3 * x + 2 + rng.normal(0, 0.3, 100)

    def ours() -> float:
        return ds.descend(ds.Supervised(x[:, None], y), lr=0.1, steps=200).losses[-1]

    def plain_loop() -> float:
        w, b, losses = 0.0, 0.0, []
        for _ in range(200):
            error = w * x + b - y
            losses.append(np.mean(error**2))
            w, b = w - 0.1 * 2 * np.mean(error * x), b - 0.1 * 2 * np.mean(error)
        return losses[-1]

    timings = race({"ours": repeated(ours, 100), "NumPy": repeated(plain_loop, 100)})
    losses = ", ".join(f"{timing.result:.5f}" for timing in timings.values())
    title = "The reference line, 200 steps, float64 (a call)"
    return row(title, 10, timings, dict.fromkeys(timings, 100), losses)


def predictions(rows: int, calls: int, title: str) -> list[str]:
    from sklearn.neural_network import MLPClassifier

    X, y = synthetic(1_000_000, 16, 26)
    with warnings.catch_warnings(action="ignore"):
        theirs = MLPClassifier((64, 64), max_iter=2).fit(X[:5000], y[:5000])
    ours = ds.Classifier(hidden=(64, 64), epochs=2).fit(X[:5000], y[:5000])
    work = {
        "ours": partial(ours.predict, X[:rows]),
        "scikit-learn": partial(theirs.predict, X[:rows]),
    }
    timings = race({name: repeated(call, calls) for name, call in work.items()})
    return row(f"predict, 16-64-64-26, {title} (a call)", 2, timings, dict.fromkeys(work, calls))


def repeated(call, times: int):
    return lambda: [call() for _ in range(times)][-1]


ROWS = {
    "logistic-1": lambda: training(logistic("sgd", 1), 4, FOR_ONE_ROW, 2000),
    "logistic-32": lambda: training(logistic("adam", 32), 4, FOR_BATCHES, 32_000),
    "small": lambda: training(network((16, 64, 64, 26), 64_000, 32, 4), 2.5, FOR_NETWORKS, 32_000),
    "wide": lambda: training(network((784, 128, 10), 64_000, 64, 2), 2, FOR_NETWORKS, 32_000),
    "large": lambda: training(
        network((784, 512, 256, 10), 51_200, 256, 1), 1.4, FOR_NETWORKS, 25_600
    ),
    "sweep": lambda: sweep(network((16, 64, 64, 26), 64_000, 32, 2)),
    "line": reference_line,
    "sparse": lambda: training(sparse_logistic(), 2, {"scikit-learn": scikit_learn}),
    "predict-one": lambda: predictions(1, 1000, "one row"),
    "predict-many": lambda: predictions(1_000_000, 1, "a million rows"),
}

if __name__ == "__main__":
    print_preface()
    print_table(HEADER, (ROWS[name]() for name in sys.argv[1:] or ROWS))
