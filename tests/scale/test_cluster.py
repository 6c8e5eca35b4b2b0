"""Fits, comparisons and landscapes on Dask worker processes, one of which may be killed."""

import os
import pickle
import socket
import subprocess
import sys
from contextlib import contextmanager
from itertools import count

import numpy as np
import psutil
import pytest
import scipy.sparse
from commands import downslope, fit
from distributed import Client, LocalCluster

import downslope as ds
from downslope.engine import cluster, progress
from downslope.objectives.partitions.clustered import Clustered
from downslope.training.fitting.options import Options
from downslope.training.saving.recipe import Recipe

ADAM = {"optimizer": "adam", "lr": 0.01, "batch_size": 64, "schedule": "linear"}


@contextmanager
def own_cluster(folder, workers):
    """As a user would start one, but on the loopback interface and on ports that are free."""
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=str(folder),
            silence_logs=50,
        ) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with own_cluster(tmp_path_factory.mktemp("dask"), 2) as client:
        yield client


@pytest.fixture(scope="module")
def table(sorted_table):
    frame = sorted_table(8000)
    return frame.drop("y").to_numpy().astype(float), frame["y"].rank("dense").to_numpy() - 1


@contextmanager
def killing_a_worker(client, at_report):
    """Kill a worker that holds data, once the work has told of its progress so many times."""
    client.wait_for_workers(2)
    reports, pids, killed = count(1), client.run(os.getpid), []

    def kill(_):
        if next(reports) == at_report:
            holder = next(address for address, keys in client.has_what().items() if keys)
            killed.append(psutil.Process(pids[holder]))
            killed[0].kill()

    with progress.watching(kill):
        yield
    assert killed and not psutil.wait_procs(killed, timeout=30)[1]
    client.wait_for_workers(2)


@contextmanager
def counting_calls(monkeypatch, name):
    calls, method = [], getattr(cluster.Cluster, name)
    with monkeypatch.context() as patch:
        patch.setattr(cluster.Cluster, name, lambda *a, **k: calls.append(a) or method(*a, **k))
        yield calls


def test_a_linear_fit_is_that_of_one_process_though_a_worker_dies(client, table):
    weights = np.random.default_rng(0).exponential(size=8000)
    objective = ds.Supervised(*table, "cross_entropy", sample_weight=weights, l2=1e-3)
    alone, shared = ds.descend(objective), ds.descend(objective, client=client)
    np.testing.assert_allclose(shared.params, alone.params, atol=1e-6)
    assert shared.objective is objective and shared.diagnosis.verdict == "converged"
    with killing_a_worker(client, at_report=2):
        assert np.array_equal(ds.descend(objective, client=client).params, shared.params)


def test_a_network_is_as_good_as_in_one_process_though_a_worker_dies(client, table, monkeypatch):
    objective = ds.Supervised(*table, "cross_entropy", hidden=(16, 16))
    settings = ADAM | {"epochs": 8, "validation": 0.25}
    alone = ds.descend(objective, **settings)
    with counting_calls(monkeypatch, "run") as rounds, counting_calls(monkeypatch, "keep") as sent:
        shared = ds.descend(objective, **settings, client=client)
    assert shared.validation_losses[-1] == pytest.approx(alone.validation_losses[-1], rel=0.03)
    assert shared.steps == alone.steps > 10 * len(rounds) > 0 and len(sent) == 2
    assert shared.losses[-100:].mean() == pytest.approx(alone.losses[-100:].mean(), rel=0.03)
    assert np.array_equal(shared.path[0], objective.start)
    with killing_a_worker(client, at_report=20):
        assert np.array_equal(
            ds.descend(objective, **settings, client=client).params, shared.params
        )


def test_ctrl_c_on_a_cluster_resumes_exactly(client, table):
    shared = Clustered(ds.Supervised(*table, "cross_entropy", hidden=8), client)

    def interrupt(now):
        if now.done > 40:
            raise KeyboardInterrupt

    with progress.watching(interrupt), pytest.raises(KeyboardInterrupt) as caught:
        ds.descend(shared, steps=100, **ADAM)
    assert 40 < caught.value.run.steps < 100
    whole = ds.descend(shared, steps=100, **ADAM)
    assert np.array_equal(caught.value.run.resume().params, whole.params)


def test_a_network_that_blows_up_on_the_workers_is_a_result(client, table):
    objective = ds.Supervised(table[0], table[0][:, 0], hidden=8)
    run = ds.descend(objective, lr=50, batch_size=32, epochs=1, client=client)
    assert run.stop == "blew_up" and run.diagnosis.verdict == "diverged"
    assert np.isfinite(run.losses).all() and len(run.losses) == run.steps


@pytest.mark.parametrize("kind", ["full batch", "mini-batch", "sparse", "curve", "few rows"])
def test_other_fits_are_those_of_one_process(kind, client, line):
    X, y = line
    objective, settings = {
        "full batch": (ds.Supervised(X, y, hidden=4), {"lr": 0.05, "steps": 10}),
        "mini-batch": (ds.Supervised(X, y), ADAM | {"epochs": 5}),
        "sparse": (ds.Supervised(scipy.sparse.csr_array(X), y, "huber"), {}),
        "curve": (ds.Curve("a*exp(b*x)", {"x": X[:, 0]}, y), {}),
        "few rows": (ds.Supervised(X[:3], y[:3]), {}),
    }[kind]
    shared = ds.descend(objective, **settings, client=client)
    np.testing.assert_allclose(shared.params, ds.descend(objective, **settings).params, rtol=1e-6)


def test_instruments_work_on_partitions(client, line):
    shared = Clustered(ds.Supervised(*line), client)
    shape, rows = ds.curvature(shared), np.array([3, 99])
    assert (shape.smallest, shape.largest) == pytest.approx((0.30395116, 4.83598438))
    np.testing.assert_allclose(
        ds.landscape(shared, size=5).values, ds.landscape(shared.home, size=5).values, rtol=1e-6
    )
    assert shared.value([0, 0], rows) == pytest.approx(np.mean(line[1][rows] ** 2))


def assert_identical(shared, alone):
    assert len(shared) == len(alone) and shared.labels == alone.labels
    for ours, theirs in zip(shared, alone, strict=True):
        for name in "params", "losses", "path", "validation_losses":
            assert np.array_equal(getattr(ours, name), getattr(theirs, name), equal_nan=True)
        assert ours.diagnosis == theirs.diagnosis


def test_comparisons_are_identical_though_a_worker_dies(client, table, monkeypatch):
    objective = ds.Supervised(*table, "cross_entropy", hidden=8)
    grid = {"optimizer": ["sgd", "adam"], "lr": [1e-4, 0.01, 1, 100], "batch_size": 64}
    grid |= {"epochs": 2, "validation": 0.2}
    alone = ds.compare(objective, **grid)
    with counting_calls(monkeypatch, "keep") as sent:
        shared = ds.compare(objective, **grid, client=client)
    assert_identical(shared, alone)
    assert len(sent) == 2  # the rows to train on, and those to validate on
    assert np.array_equal(shared[1].resume(steps=5).params, alone[1].resume(steps=5).params)
    with killing_a_worker(client, at_report=1):
        assert_identical(ds.compare(objective, **grid, client=client), alone)


def test_landscapes_are_identical_though_a_worker_dies(client, table):
    objective = ds.Supervised(*table, "cross_entropy", hidden=16, l2=0.01)
    alone = ds.landscape(objective, size=15)
    assert np.array_equal(ds.landscape(objective, size=15, client=client).values, alone.values)
    lines = [ds.landscape(objective, to=0 * objective.start, client=c) for c in (None, client)]
    assert np.array_equal(lines[0].values, lines[1].values)
    with killing_a_worker(client, at_report=1):
        assert np.array_equal(ds.landscape(objective, size=15, client=client).values, alone.values)


@pytest.mark.parametrize(
    "objective",
    [
        ds.Formula("x**2 + 10*y**2", {"x": -4, "y": 1}),
        ds.Function(lambda p: (p @ p, 2 * p), [1, 2.0]),
    ],
    ids=["formula", "function"],
)
def test_any_objective_can_be_compared_and_mapped(objective, client):
    grid = {"lr": [0.01, 0.5], "steps": 20}
    assert_identical(ds.compare(objective, **grid, client=client), ds.compare(objective, **grid))
    planes = [ds.landscape(objective, size=7, client=each) for each in (None, client)]
    assert np.array_equal(planes[0].values, planes[1].values)
    with pytest.raises(ds.InputError, match="Supervised or a Curve"):
        ds.descend(objective, client=client)


def test_an_estimator_fits_on_a_cluster_and_keeps_no_tie_to_it(client, table):
    alone, shared = ds.Classifier().fit(*table), ds.Classifier().fit(*table, client=client)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(shared)).coef_, alone.coef_, atol=1e-6)


@pytest.mark.parametrize("sees_the_disk", [True, False])
def test_a_streamed_table_reaches_the_workers(sees_the_disk, client, sorted_table, monkeypatch):
    sorted_table(5000).with_row_index("w").write_parquet("table.parquet")
    options = Options(target="y", weight="w", hidden=8)
    objective = Recipe("table.parquet", options, memory=1000).prepare().objective
    objective.part_rows = 300
    if not sees_the_disk:
        monkeypatch.setattr(cluster.Cluster, "all_agree", lambda *_: False)
    earlier = client.nbytes(summary=False)  # what other tests have left there
    shared, params = Clustered(objective, client), objective.start
    sent = [size for key, size in client.nbytes(summary=False).items() if key not in earlier]
    assert (max(sent) > 50_000) != sees_the_disk
    np.testing.assert_allclose(shared(params)[1], objective(params)[1], atol=1e-6)
    losses = [ds.descend(each, epochs=4, **ADAM).loss for each in (shared, objective)]
    assert losses[0] == pytest.approx(losses[1], rel=0.03)
    grid = {"lr": [0.01, 0.1], "batch_size": 64, "steps": 100}
    assert_identical(ds.compare(objective, **grid, client=client), ds.compare(objective, **grid))


def test_commands_join_a_scheduler_and_leave_it_running(client):
    where = "--cluster", client.scheduler.address
    alone, shared = (fit("sample:diabetes", "--json", *more).json for more in ((), where))
    assert shared["coefficients"] == pytest.approx(alone["coefficients"], rel=1e-6)
    words = "compare", "sample:line", "--lr", "0.001,0.1,0.9", "--steps", "200", "--no-report"
    assert downslope(*words, *where).out == downslope(*words).out
    assert len(client.nthreads()) == 2


def test_a_local_cluster_is_private_and_leaves_nothing_behind(scratch, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    me = psutil.Process()
    others, ports = set(me.children()), {each.laddr for each in me.net_connections()}
    with cluster.connected("local") as client:
        worker = psutil.Process(*client.run(os.getpid).values())
        sockets = [*me.net_connections(), *worker.net_connections()]
        listening = {each.laddr for each in sockets if each.status == "LISTEN"} - ports
        assert worker not in others and {address.ip for address in listening} == {"127.0.0.1"}
        assert client.scheduler.address.startswith("tls://")
        assert not client.cluster.scheduler.http_application.applications  # no dashboard
        assert all(folder.stat().st_mode & 0o077 == 0 for folder in scratch.iterdir())
    assert not worker.is_running() and not any(scratch.iterdir())


def test_an_unreachable_scheduler_is_named(monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    message = " ".join(fit("sample:line", "--cluster", address, status=2).err.split())
    assert f"No Dask scheduler answers at '{address}'" in message


@pytest.mark.parametrize("typed", ["", "locl", "4", "tcp://"])
def test_what_is_no_address_is_refused_without_trying_it(typed):
    assert (
        "local, or a scheduler's address" in fit("sample:line", f"--cluster={typed}", status=2).err
    )


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "dask[distributed]" in fit("sample:line", "--cluster", "local", status=2).err


def test_workers_with_another_version_are_refused(client, line, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99")
    with pytest.raises(ds.InputError, match="Install version 99"):
        ds.descend(ds.Supervised(*line), client=client)


def test_a_client_that_cannot_serve_is_refused(tmp_path, line, monkeypatch):
    objective = ds.Supervised(*line)
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.1)
    with pytest.raises(ds.InputError, match=r"must be a dask\.distributed\.Client, not a str"):
        ds.compare(objective, lr=[0.1], client="local")
    with own_cluster(tmp_path, 0) as idle, pytest.raises(ds.InputError, match="no worker"):
        ds.descend(objective, client=idle)
    with pytest.raises(ds.InputError, match="closed"):
        ds.landscape(objective, client=idle)


def test_a_lost_connection_is_a_clear_error(client, line):
    with Client(client.scheduler.address, set_as_default=False) as second:
        shared = Clustered(ds.Supervised(*line), second)
    with pytest.raises(ds.DownslopeError, match="connection to the Dask scheduler was lost"):
        shared.value(shared.start)


def test_without_a_cluster_dask_is_never_imported():
    script = """import sys, downslope as ds
from downslope.cli.main import run
line = ds.Supervised([[1.0], [2.0]], [2.0, 4.0])
ds.compare(line, lr=[0.1], steps=5), ds.landscape(line, ds.descend(line))
assert run(["fit", "sample:line", "--memory", "1kB", "--no-report"]) == 0
sys.exit("dask" in sys.modules or "distributed" in sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
