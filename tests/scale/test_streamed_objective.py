"""Rows on disk give what the same rows give in memory."""

import os
import pickle
import stat
from pathlib import Path

import numpy as np
import pytest

import downslope as ds
from downslope.engine.driver import train
from downslope.engine.settings import Settings
from downslope.objectives.holdout import Picker, split_rows
from downslope.objectives.partitions import shuffle
from downslope.objectives.partitions.rows import Rows, rows_of
from downslope.objectives.partitions.spool import Spool
from downslope.objectives.partitions.streamed import Streamed

ROWS = 1003


def on_disk(objective, part_rows=128):
    arrays = rows_of(objective, np.arange(objective.n_rows))
    spools = Rows(*(None if a is None else Spool(a.shape, a.dtype) for a in arrays))
    for spool, array in zip(spools, arrays, strict=True):
        if spool is not None:
            spool[0:] = array
    streamed = Streamed(objective.subset(np.arange(5)), spools, "rows")
    streamed.part_rows = part_rows
    return streamed


def example(kind):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(ROWS, 3)) + 2, rng.exponential(size=ROWS)
    y = X @ [1, -2, 0.5] + rng.normal(size=ROWS)
    if kind == "curve":
        return ds.Curve("a*exp(b*x)", {"x": X[:, 0]}, 3 + y**2, {"a": 1, "b": 0.1}, "mse", weights)
    if kind == "poisson":
        return ds.Supervised(X, rng.poisson(X[:, 0] ** 2), "poisson", sample_weight=weights)
    if kind == "network":
        classes = np.digitize(y, [-2, 0])
        return ds.Supervised(X, classes, "cross_entropy", 6, "tanh", sample_weight=weights, l2=0.1)
    return ds.Supervised(X, y, l2=0.01)


@pytest.mark.parametrize("kind", ["line", "poisson", "network", "curve"])
def test_every_measure_is_that_of_the_rows_in_memory(kind):
    whole, rng = example(kind), np.random.default_rng(1)
    streamed, rows = on_disk(whole), rng.choice(ROWS, 50)
    params, across, up = rng.normal(0, 0.2, (3, whole.start.size))
    ticks = np.linspace(-1, 1, 3)
    for measure in (
        lambda each: each.value(params),
        lambda each: each.value_and_gradient(params)[1],
        lambda each: each.value(params, rows),
        lambda each: each.value(params, rows[::-2]),
        lambda each: each.value_and_gradient(params, rows)[1],
        lambda each: each.subset(rows[:9]).value(params),
        lambda each: each.hessian(params)(up),
        lambda each: each.plane(params, across, up, ticks, ticks),
        lambda each: each.lowest,
    ):
        np.testing.assert_allclose(measure(streamed), measure(whole), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("kind", ["line", "poisson", "curve"])
def test_the_automatic_fit_is_the_same(kind):
    whole = example(kind)
    run = ds.descend(on_disk(whole))
    np.testing.assert_allclose(run.params, ds.descend(whole).params, rtol=1e-6)
    assert run.diagnosis.verdict == "converged"


def test_full_batch_steps_are_the_same():
    whole = example("network")
    runs = [
        ds.descend(each, optimizer="adam", lr=0.05, steps=20) for each in (whole, on_disk(whole))
    ]
    np.testing.assert_allclose(runs[1].losses, runs[0].losses, rtol=1e-10)


@pytest.mark.parametrize("batch_size", [1, 17, 128, 300])
def test_an_epoch_takes_every_row_once_and_in_a_fresh_order(batch_size):
    """With one weight for each row, a step moves just the weights of its own rows."""
    rows = 301
    streamed = on_disk(ds.Supervised(np.eye(rows), np.ones(rows), intercept=False), 128)
    steps = -(-rows // batch_size)
    settings = Settings(ds.SGD(), 1e-3, 2 * steps, batch_size, path_points=2 * steps + 2)
    taken = np.diff(train(streamed, settings).path, axis=0) != 0
    for epoch in taken[:steps], taken[steps:]:
        assert (epoch.sum(axis=0) == 1).all()
        assert epoch.sum(axis=1)[:-1].tolist() == [batch_size] * (steps - 1)
    assert batch_size > 17 or (taken[:steps] != taken[steps:]).any()


@pytest.mark.parametrize("batch_size", [16, 200])
@pytest.mark.parametrize("pause", [3, 8, 70])
def test_a_run_resumes_exactly(batch_size, pause):
    streamed = on_disk(example("network"))
    settings = {"optimizer": "adam", "lr": 0.01, "batch_size": batch_size}
    resumed = ds.descend(streamed, steps=pause, **settings).resume(steps=100 - pause)
    assert np.array_equal(resumed.params, ds.descend(streamed, steps=100, **settings).params)


def test_a_split_has_weights_of_its_own_and_no_penalty_on_the_held_out_rows():
    whole = example("network")
    training, held_out = on_disk(whole).split(0.25)
    kept, params = np.arange(training.n_rows), whole.start
    assert (training.n_rows, held_out.n_rows) == (752, 251)
    assert training.value(params) == pytest.approx(whole.subset(kept).value(params))
    rest = whole.subset(np.arange(752, ROWS)).replace(l2=0)
    assert held_out.value(params) == pytest.approx(rest.value(params))


def test_rows_outside_the_table_are_refused():
    streamed = on_disk(example("line"))
    with pytest.raises(ds.InputError, match="from 0 to 1002"):
        streamed.value(streamed.start, np.array([ROWS]))


def shuffled(rows, room, chunk, seed=0):
    spools = [Spool((rows,), int), Spool((rows, 2), float)]
    shuffler = shuffle.Shuffler(spools, range(rows), seed, room)
    for first in range(0, rows, chunk):
        numbers = np.arange(first, min(first + chunk, rows))
        shuffler.add([numbers, np.column_stack([numbers, -numbers])])
    shuffler.finish()
    assert np.array_equal(spools[1][:], np.outer(spools[0][:], [1, -1]))
    return spools[0][:]


@pytest.mark.parametrize("rows", [1, 7, 100, 2011])
def test_a_shuffle_keeps_every_row_and_depends_on_the_seed_alone(rows, monkeypatch):
    monkeypatch.setattr(shuffle, "PILE_BYTES", 1000)
    order = shuffled(rows, room=0, chunk=13)
    assert sorted(order) == list(range(rows))
    assert np.array_equal(order, shuffled(rows, room=5000, chunk=1000))
    assert rows == 1 or not np.array_equal(order, shuffled(rows, room=0, chunk=13, seed=1))


def test_any_stretch_of_shuffled_rows_is_a_fair_sample(monkeypatch):
    monkeypatch.setattr(shuffle, "PILE_BYTES", 24_000)  # 20 piles, which every period below divides
    stretches = shuffled(20_000, room=10_000, chunk=999).reshape(-1, 400)
    for group in stretches < 5000, stretches % 2 == 0, stretches % 20 < 5:
        assert np.abs(group.mean(axis=1) - group.mean()).max() < 0.1  # 4 standard errors


@pytest.mark.parametrize("chunk", [1000, 16_385])
def test_rows_held_out_in_chunks_are_those_held_out_at_once(chunk):
    classes = np.random.default_rng(0).choice(3, 50_000, p=[0.9, 0.0999, 0.0001])
    picker = Picker(np.bincount(classes).tolist(), 0.2, seed=3)
    marks = [picker.pick(classes[first : first + chunk]) for first in range(0, 50_000, chunk)]
    held = np.flatnonzero(np.concatenate(marks))
    assert np.array_equal(held, split_rows(50_000, 0.2, 3, classes)[1])
    assert np.abs(np.bincount(classes[held]) - 0.2 * np.bincount(classes)).max() <= 1


def test_a_spool_is_private_and_its_pickle_holds_no_rows(scratch):
    spool = Spool((10_000,), float)
    spool[0:] = np.arange(10_000)
    assert stat.S_IMODE(Path(spool.path).stat().st_mode) == 0o600
    assert os.path.realpath(spool.path).startswith(str(scratch))
    assert len(sent := pickle.dumps(spool)) < 1000
    assert pickle.loads(sent)[9998:].tolist() == [9998, 9999]
