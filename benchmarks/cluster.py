"""Two single-threaded Dask workers against one, and what a round of training costs."""

import pickle
import statistics
import tempfile
import time
from contextlib import contextmanager
from unittest import mock

import numpy as np
from distributed import Client
from timing import print_table, race

import downslope as ds
from downslope.engine.cluster import Cluster, local_cluster
from downslope.objectives.partitions.clustered import Clustered

ROWS, COLUMNS = 200_000, 32
SWEEP_SECONDS = 60  # on one worker
GRID = {"optimizer": ["adam", "momentum"], "lr": np.geomspace(1e-3, 0.02, 12), "batch_size": 128}
FIT = {"optimizer": "adam", "lr": 0.003, "schedule": "linear", "batch_size": 256, "epochs": 10}


def network(hidden):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, COLUMNS), np.float32)
    features = np.tanh(2 * X @ rng.normal(size=(COLUMNS, 16)) / COLUMNS**0.5)
    y = (features @ rng.normal(size=(16, 4)) + rng.gumbel(size=(ROWS, 4))).argmax(axis=1)
    return ds.Supervised(X, y, "cross_entropy", hidden)


@contextmanager
def workers(count):
    with (
        tempfile.TemporaryDirectory() as scratch,
        local_cluster(count, scratch) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def sweep(one, two):
    """Its length is set by two short ones, so that it takes about a minute on any machine."""
    objective, few = network((64, 64)), GRID | {"lr": GRID["lr"][:2]}
    for client in one, two:  # the workers load their kernels
        ds.compare(objective, **few, steps=10, client=client)
    short, longer = (
        timed(lambda n=n: ds.compare(objective, **few, epochs=n, client=one))[0] * 6
        for n in (2, 12)
    )
    epochs = max(round(2 + 10 * (SWEEP_SECONDS - short) / (longer - short)), 1)
    (slow, first), (fast, second) = (
        timed(lambda c=c: ds.compare(objective, **GRID, epochs=epochs, client=c))
        for c in (one, two)
    )
    assert all(np.array_equal(a.params, b.params) for a, b in zip(first, second, strict=True))
    name = f"compare: {len(first)} runs of {epochs} epochs, 64-64"
    return name, f"{slow:.1f} s", f"{fast:.1f} s", f"{slow / fast:.2f}x", "1.7x"


def fit(one, two):
    training, held_out = network((256, 256)).split(0.2)
    (slow, first), (fast, second) = (
        timed(lambda c=c: ds.descend(training, **FIT, client=c)) for c in (one, two)
    )
    yield "fit: 10 epochs, 256-256", f"{slow:.1f} s", f"{fast:.1f} s", f"{slow / fast:.2f}x", "none"
    alone, shared = held_out.value(first.params), held_out.value(second.params)
    yield "its held-out loss", f"{alone:.4f}", f"{shared:.4f}", f"{shared / alone - 1:+.1%}", "3%"


def rounds(client):
    """Bytes as they are pickled, without Dask's own messages; seconds with next to no work."""
    run, sizes = Cluster.run, []

    def weighed(cluster, work, parts):
        results = run(cluster, work, parts)
        sizes.append((len(pickle.dumps(work)), len(pickle.dumps(results[0]))))
        return results

    for name, hidden, settings in (
        ("a gradient, linear", (), {"lr": 0.1, "steps": 1}),
        ("16 steps of Adam, 64-64", (64, 64), {"optimizer": "adam", "lr": 0.01, "batch_size": 8}),
    ):
        shared = Clustered(network(hidden).subset(np.arange(1000)), client)

        def work(shared=shared, settings={"steps": 16} | settings):
            return ds.descend(shared, **settings)

        seconds = statistics.median(race({name: work}, repeats=15)[name].seconds)
        with mock.patch.object(Cluster, "run", weighed):
            work()
        out, back = sizes[-1]
        yield name, f"{shared.start.size:,}", f"{out:,}", f"{back:,}", f"{1000 * seconds:.0f} ms"


if __name__ == "__main__":
    with workers(1) as one, workers(2) as two:
        header = "Work", "One worker", "Two workers", "Ratio", "Goal"
        print_table(header, [sweep(one, two), *fit(one, two)])
        header = "A round of", "Parameters", "Bytes to each worker", "Bytes back", "Round trip"
        print_table(header, rounds(two))
