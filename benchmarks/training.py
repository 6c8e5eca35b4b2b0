"""Training speed, side by side with scikit-learn, PyTorch and JAX. Arguments choose rows by name."""

import sys
import tracemalloc
import warnings
from dataclasses import replace
from functools import partial
from itertools import pairwise

import contenders
import numpy as np
import scipy.sparse
from contenders import Job, synthetic
from threadpoolctl import threadpool_info
from timing import Timing, print_table, race

import downslope as ds

HEADER = [
    "Work",
    "Ours",
    "Peers",
    "Gain",
    "Goal",
    "Loss: ours, peer",
    "Share of peak",
    "Memory / data",
]


def blas_peak() -> float:
    """Operations a second in a large float32 product, on all cores."""
    a = np.ones((3072, 3072), np.float32)
    return 2 * len(a) ** 3 / min(race({"": lambda: a @ a})[""].seconds)


def operations(job: Job) -> int:
    """Of one run's matrix products: forward, the weights' gradient, and back past the first layer."""
    sizes = [n * m for n, m in pairwise(job.objective().network.sizes)]
    return 2 * (3 * sum(sizes) - sizes[0]) * job.X.shape[0] * job.epochs


def further_memory(job: Job) -> float:
    """The most that training allocates, over the data's size."""
    tracemalloc.start()
    objective = contenders.downslope(job)
    objective()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / job.objective().data_bytes


def row(
    title: str, goal: float, timings: dict[str, Timing], per: dict[str, int], *rest: str
) -> list[str]:
    """Times are microseconds for each of `per` units of work."""
    micros = {name: 1e6 * timing.median / per[name] for name, timing in timings.items()}
    shown = {
        name: f"{micros[name]:,.{3 if micros[name] < 1 else 1 if micros[name] < 100 else 0}f} ±{timings[name].spread:.0%}"
        for name in timings
    }
    ours = micros.pop("ours")
    peers = ", ".join(f"{name} {shown[name]}" for name in sorted(micros, key=micros.get))
    return [
        title,
        shown["ours"],
        peers,
        f"{min(micros.values()) / ours:.1f}x",
        f"{goal:g}x",
        *rest,
        *[""] * (3 - len(rest)),
    ]


def like_losses(job: Job, ours: contenders.Layers, theirs: list[contenders.Layers]) -> str:
    """Every contender must have closed about as much of the gap from the starting loss as we did."""
    start, reached = job.loss_of(job.start()), job.loss_of(ours)
    others = [job.loss_of(layers) for layers in theirs]
    if any(abs(other - reached) > 0.1 * (start - reached) for other in others):
        sys.exit(f"{job.title}: the losses are not alike: {reached} against {others}")
    return f"{reached:.3f}, {others[0]:.3f}"


def training(
    job: Job, goal: float, peak: float, peers: dict, slow_rows: int | None = None
) -> list[str]:
    """Peers that are far behind run on the first `slow_rows` rows; their loss is not compared."""
    short = replace(job, X=job.X[:slow_rows], y=job.y[:slow_rows], epochs=1) if slow_rows else job
    jobs = {"ours": job} | {name: short if name.endswith("*") else job for name in peers}
    makers = {"ours": contenders.downslope} | peers
    timings = race({name: makers[name](jobs[name]) for name in jobs})
    whole = sorted(
        (name for name in peers if jobs[name] is job), key=lambda name: timings[name].median
    )
    losses = like_losses(job, timings["ours"].result, [timings[name].result for name in whole])
    share = f"{operations(job) / timings['ours'].median / peak:.0%}" if job.hidden else ""
    steps = {name: jobs[name].steps for name in jobs}
    return row(job.title, goal, timings, steps, losses, share, f"{further_memory(job):.2f}")


def sweep(job: Job, peak: float) -> list[str]:
    rates, objective = np.geomspace(1e-4, 3e-3, 16).tolist(), job.objective()
    settings = {"optimizer": "adam", "batch_size": job.batch_size, "epochs": job.epochs}
    ours = lambda: objective.network.layers(ds.compare(objective, lr=rates, **settings)[-1].params)  # noqa: E731
    timings = race({"ours": ours, "JAX": contenders.jax_scan(job, rates)})
    losses = like_losses(job, timings["ours"].result, [timings["JAX"].result])
    share = f"{16 * operations(job) / timings['ours'].median / peak:.0%}"
    return row(
        "16 rates at once on 16-64-64-26",
        4,
        timings,
        dict.fromkeys(timings, job.steps),
        losses,
        share,
    )


def reference_line() -> list[str]:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 100)
    y = 3 * x + 2 + rng.normal(0, 0.3, 100)
    objective = ds.Supervised(x[:, None], y)

    def plain_loop() -> float:
        w, b, losses = 0.0, 0.0, []
        for _ in range(200):
            error = w * x + b - y
            losses.append(np.mean(error**2))
            w, b = w - 0.1 * 2 * np.mean(error * x), b - 0.1 * 2 * np.mean(error)
        return losses[-1]

    calls = {
        "ours": lambda: ds.descend(objective, optimizer="sgd", lr=0.1, steps=200).losses[-1],
        "NumPy": plain_loop,
    }
    timings = race({name: repeated(call, 100) for name, call in calls.items()})
    losses = ", ".join(f"{timing.result:.5f}" for timing in timings.values())
    return row(
        "The reference line, 200 steps, float64 (a call)",
        10,
        timings,
        dict.fromkeys(calls, 100),
        losses,
    )


def predictions(rows: int) -> list[str]:
    from sklearn.neural_network import MLPClassifier

    X, y = synthetic(1_000_000, 16, 26)
    with warnings.catch_warnings(action="ignore"):
        theirs = MLPClassifier((64, 64), max_iter=2).fit(X[:5000], y[:5000])
    ours = ds.Classifier(hidden=(64, 64), epochs=2).fit(X[:5000], y[:5000])
    calls = 1000 if rows == 1 else 1
    models = {"ours": ours, "scikit-learn": theirs}
    timings = race(
        {name: repeated(partial(model.predict, X[:rows]), calls) for name, model in models.items()}
    )
    return row(
        f"predict, 16-64-64-26, {rows:,} rows (a call)".replace(" 1 rows", " one row"),
        2,
        timings,
        dict.fromkeys(models, calls),
    )


def repeated(call, times: int):
    return lambda: [call() for _ in range(times)][-1]


def logistic(optimizer: str, lr: float, batch_size: int) -> Job:
    title = f"Logistic, 512,000 x 50, {optimizer}, batch {batch_size}"
    return Job(
        title, *synthetic(512_000, 50, 2), (), optimizer, lr, batch_size, 1, "binary_cross_entropy"
    )


def network(sizes: tuple[int, ...], rows: int, batch_size: int, epochs: int) -> Job:
    title = f"{'-'.join(map(str, sizes))}, adam, batch {batch_size}"
    return Job(
        title, *synthetic(rows, sizes[0], sizes[-1]), sizes[1:-1], "adam", 1e-3, batch_size, epochs
    )


def sparse_logistic() -> Job:
    rng, rows, columns, filled = np.random.default_rng(0), 200_000, 100_000, 50
    indices = np.sort(rng.integers(columns, size=(rows, filled), dtype=np.int32)).ravel()
    starts = np.arange(rows + 1, dtype=np.int32) * filled
    X = scipy.sparse.csr_array(
        (rng.standard_normal(rows * filled, np.float32), indices, starts), (rows, columns)
    )
    y = (X @ rng.standard_normal(columns) > 0).astype(int)
    return Job(
        "Sparse logistic, 200,000 x 100,000, sgd",
        X,
        y,
        (),
        "sgd",
        0.05,
        1,
        2,
        "binary_cross_entropy",
    )


def main() -> None:
    peak = blas_peak()
    blas = {library["architecture"] for library in threadpool_info() if "architecture" in library}
    print(f"BLAS kernel: {', '.join(blas)}. Matrix-product peak: {peak / 1e9:.0f} GFLOP/s.")
    print("Microseconds a step, as median ± half the range of 5. *: timed on part of the rows.\n")
    jax, sklearn, torch = contenders.jax_scan, contenders.scikit_learn, contenders.pytorch
    slow = {"scikit-learn*": sklearn, "PyTorch*": torch}
    every = {"JAX": jax, **slow, "compiled PyTorch*": partial(torch, compiled=True)}
    rows = {
        "logistic-1": lambda: training(
            logistic("sgd", 1e-3, 1),
            4,
            peak,
            {"scikit-learn": sklearn, "JAX": jax, "PyTorch*": torch},
            2000,
        ),
        "logistic-32": lambda: training(
            logistic("adam", 1e-3, 32), 4, peak, {"JAX": jax, **slow}, 32_000
        ),
        "small": lambda: training(
            network((16, 64, 64, 26), 64_000, 32, 4), 2.5, peak, every, 32_000
        ),
        "wide": lambda: training(network((784, 128, 10), 64_000, 64, 2), 2, peak, every, 32_000),
        "large": lambda: training(
            network((784, 512, 256, 10), 51_200, 256, 1), 1.4, peak, every, 25_600
        ),
        "sweep": lambda: sweep(network((16, 64, 64, 26), 64_000, 32, 1), peak),
        "line": reference_line,
        "sparse": lambda: training(sparse_logistic(), 2, peak, {"scikit-learn": sklearn}),
        "predict-one": lambda: predictions(1),
        "predict-many": lambda: predictions(1_000_000),
    }
    print_table(HEADER, (rows[name]() for name in sys.argv[1:] or rows))


if __name__ == "__main__":
    main()
