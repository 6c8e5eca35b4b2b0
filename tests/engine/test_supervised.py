import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from references import Twin, targets_for

import downslope as ds

SIZES = [1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 31, 33, 64, 65, 130, 300]


def random_model(seed):
    """The arguments of a `Supervised`, with sizes on either side of each register and block."""
    rng = np.random.default_rng(seed)
    loss = str(rng.choice(list(ds.Loss.known)))
    rows, outputs = int(rng.choice([2, 15, 17, 129, 257, 600])), int(rng.choice([1, 1, 2, 17]))
    X = rng.normal(size=(rows, rng.choice(SIZES)))
    X *= (rng.random(X.shape) < 0.7) / X.shape[1] ** 0.5
    return rng, {
        "X": X,
        "y": targets_for(loss, rng, rows, outputs),
        "loss": loss,
        "hidden": rng.choice(SIZES, rng.choice([0, 0, 1, 2])).tolist(),
        "activation": str(rng.choice(["relu", "tanh", "sigmoid"])),
        "intercept": rng.random() < 0.8,
        "sample_weight": np.r_[1, rng.integers(3, size=rows - 1)] if rng.random() < 0.4 else None,
        "l2": rng.choice([0, 0.1]),
    }


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.parametrize("form", ["float64", "float32", "sparse"])
def test_any_model_agrees_with_pytorch(seed, form):
    rng, model = random_model(seed)
    twin, X = Twin(**model), model.pop("X")
    X = scipy.sparse.csr_array(X) if form == "sparse" else X.astype(form)
    objective, tolerance = ds.Supervised(X, **model), 1e-4 if form == "float32" else 1e-10
    params = objective.start + rng.normal(0, 0.05, objective.start.shape)
    for rows in (None, rng.integers(X.shape[0], size=9)):
        loss, gradient = objective(params, rows)
        expected = twin.value_and_gradient(params, slice(None) if rows is None else rows)
        assert [loss, objective.value(params, rows)] == pytest.approx([expected[0]] * 2, tolerance)
        assert_allclose(gradient, expected[1], atol=tolerance * np.abs(expected[1]).max())
        assert gradient.dtype == X.dtype


@pytest.mark.parametrize("seed", range(100, 140))
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_any_model_trains_as_in_pytorch(seed, form):
    rng, model = random_model(seed)
    twin, X = Twin(**model), model.pop("X")
    objective = ds.Supervised(form(X), **model)
    start = objective.start + rng.normal(0, 0.05, objective.start.shape)
    batch_size = int(rng.choice([1, 3, 16, 33, 260, 1000]))
    settings = {"optimizer": "momentum", "lr": 0.01, "steps": 8, "batch_size": batch_size}
    run = ds.descend(objective, start=start, shuffle=False, **settings)
    params, losses = twin.descend(start, **settings)
    assert_allclose(run.params, params, 1e-9, 1e-12)
    assert_allclose(run.losses, losses, 1e-9, 1e-12)


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("l2", [0, 0.3])
@pytest.mark.parametrize("intercept", [True, False])
def test_steps_that_touch_few_weights_equal_dense_ones(batch_size, l2, intercept):
    X = scipy.sparse.random_array((61, 900), density=0.01, format="csr", rng=0)
    model = {
        "y": np.arange(61) % 2,
        "loss": "binary_cross_entropy",
        "l2": l2,
        "intercept": intercept,
    }
    settings = {"lr": 0.9, "batch_size": batch_size, "epochs": 3, "schedule": "cosine"}
    sparse, dense = (ds.descend(ds.Supervised(x, **model), **settings) for x in (X, X.toarray()))
    for part in ("params", "losses", "gradient_norms", "path"):
        assert_allclose(getattr(sparse, part), getattr(dense, part), 1e-9, 1e-12, err_msg=part)


def test_a_sparse_matrix_is_never_made_dense():
    X = scipy.sparse.eye_array(300_000, format="csr")  # 720 GB, if it were
    run = ds.descend(
        ds.Supervised(X, np.ones(300_000), intercept=False), lr=0.5, batch_size=1, epochs=1
    )
    assert_array_equal(run.params, 1)


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("batch_size", [1, 2, None])
def test_only_the_ratios_of_weights_matter(scale, batch_size):
    objective = ds.Supervised(np.zeros((3, 0)), [0, 10, 1e6], sample_weight=scale * np.r_[3, 1, 0])
    run = ds.descend(objective, lr=0.01, schedule="linear", batch_size=batch_size, epochs=9000)
    assert run.params[0] == pytest.approx(2.5, abs=0.02)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 9}])
@pytest.mark.parametrize("batch_size", [1, 7, None])
def test_class_weights_hold_at_every_batch_size(class_weight, batch_size):
    y = np.arange(20) < 2
    objective = ds.Supervised(
        np.zeros((20, 0)), y, "binary_cross_entropy", class_weight=class_weight
    )
    run = ds.descend(
        objective, lr=0.05, schedule="linear", batch_size=batch_size, epochs=4000, start=[-2]
    )
    assert objective.predict(run.params)[0] == pytest.approx(0.5, abs=0.01)


def test_dropout_drops_its_share_in_training_only():
    objective = ds.Supervised([[1.0]], [0.0], "mae", hidden=(400,), intercept=False, dropout=0.25)
    ones = np.ones(800)
    run = ds.descend(objective, lr=1e-9, steps=200, start=ones)
    assert objective.value(ones) == objective.value(ones) == 400
    assert run.losses.mean() == pytest.approx(400, rel=0.01)
    assert run.losses.std() == pytest.approx((400 * 0.25 / 0.75) ** 0.5, rel=0.2)
    moved = ds.descend(objective, lr=1e-3, steps=1, start=ones).params.reshape(2, 400) != 1
    assert_array_equal(moved[0], moved[1])
    assert moved[0].sum() == round(run.losses[0] * 0.75)


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        np.ndarray.tolist,
        lambda X: X.astype(">f8"),
        lambda X: X.astype(int),
        lambda X: np.broadcast_to(X, X.shape),
    ],
)
def test_any_layout_of_the_numbers_gives_the_same_run(change):
    X = np.arange(12.0).reshape(4, 3)
    runs = [ds.descend(ds.Supervised(x, X[:, 0]), lr=1e-3, steps=5) for x in (X, change(X))]
    assert_array_equal(runs[0].params, runs[1].params)


def test_predictions_follow_the_documented_layout():
    rng = np.random.default_rng(0)
    X, params = rng.normal(size=(700, 3)), rng.normal(size=26)
    hidden = np.maximum(X @ params[:12].reshape(3, 4) + params[12:16], 0)
    powers = np.exp(hidden @ params[16:24].reshape(4, 2) + params[24:])
    objective = ds.Supervised(X, X[:, 0] > 0, "cross_entropy", hidden=(4,))
    assert_allclose(objective.predict(params), powers / powers.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("form", [np.float32, np.float64, scipy.sparse.csr_array])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_cell_is_named_by_row_and_column(form, value, word):
    X = np.ones((40, 3))
    X[37, 2] = value
    with pytest.raises(ds.InputError, match=f"{word} at row 37, column 2"):
        ds.Supervised(form(X), np.ones(40))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1.0]}, "X has 2 rows and y has 1"),
        ({"X": np.zeros((0, 1)), "y": []}, "no data"),
        ({"hidden": "8"}, "sequence of layer sizes"),
        ({"hidden": (0,)}, "size must be a whole number"),
        ({"hidden": (10**5, 10**5)}, "The limits are"),
        ({"activation": "gelu"}, "relu"),
        ({"l2": -1}, "l2 must be"),
        ({"sample_weight": [1, -1]}, "cannot be negative"),
        ({"sample_weight": [0, 0]}, "At least one row"),
        ({"class_weight": "balanced"}, "needs classes"),
    ],
)
def test_an_impossible_model_is_refused(arguments, message):
    with pytest.raises(ds.InputError, match=message):
        ds.Supervised(**{"X": [[0.0], [1.0]], "y": [0.0, 1.0]} | arguments)
