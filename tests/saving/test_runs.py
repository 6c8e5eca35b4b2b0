"""Runs saved from Python come back as they were, and go on as if they had never stopped."""

import numpy as np
import pytest
from commands import files_in

import downslope as ds
from downslope.training.saving.saved import load_model, load_run, open_saved

HISTORIES = (
    "params",
    "losses",
    "rates",
    "gradient_norms",
    "path",
    "path_steps",
    "validation_losses",
)


def assert_same(run, other):
    for name in HISTORIES:
        np.testing.assert_array_equal(getattr(run, name), getattr(other, name), strict=True)
    assert (run.settings, run.stop, run.epochs) == (other.settings, other.stop, other.epochs)


def classes(seed=0, rows=60):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, (X[:, 0] > 0).astype(int) + (X[:, 1] > 0.5)


def test_five_epochs_saved_and_five_more_equal_ten(tmp_path):
    def network():
        return ds.Supervised(*classes(), "cross_entropy", hidden=(8,), dropout=0.1)

    settings = {"optimizer": "adam", "lr": 0.01, "batch_size": 16}
    ds.descend(network(), **settings, epochs=5).save(tmp_path)
    resumed = ds.Run.load(tmp_path, network()).resume(epochs=5)
    assert_same(resumed, ds.descend(network(), **settings, epochs=10))


@pytest.mark.parametrize("seed", range(16))
def test_any_run_comes_back_whole(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    X, y = classes(seed, int(rng.integers(20, 90)))
    objective = ds.Supervised(
        X.astype(pick("f4", "f8")), y, pick("mse", "cross_entropy"), pick((), (4,))
    )
    run = ds.descend(
        objective,
        optimizer=pick("sgd", ds.Adam(beta1=0.8)),
        lr=pick(1e-3, 0.05, 0.05, 1e6),
        schedule=pick("constant", ds.Cosine(warmup=3), "step"),
        batch_size=pick(None, 1, 7),
        steps=pick(1, 2, 33, 2500),
        validation=pick(None, 0.1, 0.25),
        keep_best=pick(None, None, True),
        seed=seed,
    )
    run.save(tmp_path)
    loaded = ds.Run.load(tmp_path)
    assert_same(loaded, run)
    np.testing.assert_equal(loaded.loss, run.loss)
    assert loaded.diagnosis.to_json() == run.diagnosis.to_json()
    if run.stop != "blew_up":
        assert_same(ds.Run.load(tmp_path, objective).resume(steps=9), run.resume(steps=9))


def test_validation_data_is_asked_for_again(tmp_path):
    objective, held = ds.Supervised(*classes()), classes(1)
    run = ds.descend(objective, lr=0.1, steps=5, validation=held, keep_best=True)
    run.save(tmp_path)
    with pytest.raises(ds.InputError, match="validation"):
        load_run(tmp_path, objective).resume(steps=5)
    with pytest.raises(ds.InputError, match="has changed"):
        load_run(tmp_path, objective, classes(2))
    assert_same(load_run(tmp_path, objective, held).resume(steps=5), run.resume(steps=5))


def test_other_data_is_refused_and_none_is_explained(tmp_path, line):
    X, y = line
    ds.descend(ds.Supervised(X, y), lr=0.1, steps=5).save(tmp_path)
    with pytest.raises(ds.InputError, match="has changed"):
        ds.Run.load(tmp_path, ds.Supervised(X, y + 1e-9))
    with pytest.raises(ds.InputError, match=r"Run\.load\(folder, objective\)"):
        ds.Run.load(tmp_path).resume(steps=1)
    with pytest.raises(ds.InputError, match="not fitted to a table"):
        load_model(tmp_path)


def test_a_run_is_saved_even_if_its_data_has_changed(tmp_path, line):
    X, y = line
    run = ds.descend(ds.Supervised(X, y), lr=0.1, steps=5)
    X[0] += 1
    assert_same(ds.Run.load(run.save(tmp_path)), run)


def test_a_formula_needs_no_objective(tmp_path):
    run = ds.descend(ds.Formula("x^2 + 10y^2", {"y": 1, "x": -4}), lr=0.01, steps=20)
    assert_same(ds.Run.load(run.save(tmp_path)).resume(steps=20), run.resume(steps=20))


def test_a_loaded_run_can_be_saved_again(tmp_path, line):
    run = ds.descend(ds.Supervised(*line))
    copy = ds.Run.load(ds.Run.load(run.save(tmp_path / "one")).save(tmp_path / "two"))
    assert_same(copy, run)
    assert (copy.diagnosis.verdict, copy.chosen) == ("converged", run.chosen)


def test_a_diverged_run_goes_beside_a_sound_one(tmp_path, line):
    good, bad = (ds.descend(ds.Supervised(*line), lr=lr, steps=200) for lr in (0.1, 0.9))
    before = files_in(good.save(tmp_path))
    assert_same(ds.Run.load(bad.save(tmp_path)), bad)
    assert before.items() <= files_in(tmp_path).items()


def test_no_training_row_is_stored(tmp_path):
    X, y = classes()
    ds.descend(ds.Supervised(X, y + X[:, 2]), lr=0.1, steps=50).save(tmp_path)
    stored = b"".join(files_in(tmp_path).values())
    assert not any(x.tobytes() in stored or str(x)[:12].encode() in stored for x in X.ravel())


def test_a_pytorch_run_can_be_replayed(tmp_path):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    layers = torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 3)
    X, y = map(torch.tensor, classes())
    objective = ds.TorchModel(
        torch.nn.Sequential(*layers), torch.nn.CrossEntropyLoss(), (X.float(), y)
    )
    run = ds.descend(objective, lr=0.1, steps=20)
    saved = open_saved(run.save(tmp_path))
    assert_same(saved.run, run)
    assert not saved.is_live and saved.run.diagnosis.verdict == run.diagnosis.verdict
    assert saved.landscape.path_losses[-1] == pytest.approx(run.loss, rel=1e-5)
