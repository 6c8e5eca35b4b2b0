"""Landscapes of every kind of objective."""

import json
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import torch
import torch_zoo as zoo

import downslope as ds

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.normal(size=(300, 4)), RNG.uniform(0, 2, 300)
Y, LABELS = X @ [1, 2, 0, -1] + 3, (X[:, 0] > 0).astype(int) + (X[:, 1] > 0)
OBJECTIVES = {
    "linear": lambda: ds.Supervised(X, Y, sample_weight=WEIGHTS, l2=0.1),
    "sparse": lambda: ds.Supervised(scipy.sparse.csr_array(X), Y, "huber", intercept=False),
    "network": lambda: ds.Supervised(X, LABELS, "cross_entropy", hidden=(300, 5), l2=0.01),
    "typed loss": lambda: ds.Supervised(X, Y, "|error|^1.5", hidden=(3,), activation="tanh"),
    "formula": lambda: ds.Formula("a^2 + 3b^4 + exp(c - a) + c^2"),
    "curve": lambda: ds.Curve("a*exp(b*x) + c", {"x": X[:, 0]}, Y, [1, 0.5, 1]),
    "function": lambda: ds.Function(lambda p: (p**4 @ [1, 2, 3], 4 * p**3 * [1, 2, 3]), [1, 2, 1]),
    "pytorch": lambda: ds.TorchModel(zoo.task(zoo.normed)[0], "cross_entropy", (X, LABELS)),
}


def direct(objective, plane):
    return [[objective.value(plane.params_at(x, y)) for x in plane.xs] for y in plane.ys]


def holds_the_path(plane):
    axes = zip(plane.path.T, (plane.xs, plane.ys), strict=True)
    return all(ticks[0] <= along.min() and along.max() <= ticks[-1] for along, ticks in axes)


@pytest.mark.parametrize("directions", ["random", "pca", "curvature"])
@pytest.mark.parametrize("kind", OBJECTIVES)
def test_cells_equal_a_direct_evaluation(kind, directions):
    objective = OBJECTIVES[kind]()
    run = ds.descend(objective, optimizer="adam", lr=0.02, steps=10)
    plane = ds.landscape(objective, run, size=3, directions=directions)
    np.testing.assert_allclose(plane.values, direct(run.record.trained, plane), rtol=1e-9)
    assert plane.values[1, 1] == pytest.approx(run.loss) == plane.path_losses[-1]
    assert holds_the_path(plane)


@pytest.mark.parametrize("kind", OBJECTIVES)
def test_the_line_between_two_solutions(kind):
    objective = OBJECTIVES[kind]()
    ends = objective.start, objective.start + 0.5
    line = ds.landscape(objective, at=ends[0], to=ends[1], size=5)
    assert line.xs.tolist() == [-0.5, 0, 0.5, 1, 1.5]
    np.testing.assert_allclose(line.values[[1, 3]], [*map(objective.value, ends)], rtol=1e-9)


@pytest.mark.parametrize("lr", [0.001, 0.1, 0.9])
def test_two_parameters_give_the_true_surface_with_its_minimum(line, lr):
    objective, (x, y) = ds.Supervised(*line), line
    plane = ds.landscape(objective, ds.descend(objective, lr=lr, steps=200), size=5)
    wanted = [[np.mean((w * x[:, 0] + b - y) ** 2) for w in plane.xs] for b in plane.ys]
    np.testing.assert_allclose(plane.values, wanted)
    assert plane.xs[0] < 0 < 2.98 < plane.xs[-1] < 100 and plane.ys[0] < 0 < 2 < plane.ys[-1] < 100
    assert (plane.kind, plane.share, plane.note) == ("surface", 1, "")


def test_one_parameter_gives_the_true_curve_and_masks_what_is_undefined():
    curve = ds.landscape(ds.Formula("sqrt(x)"), size=5, view=(-2, 2))
    np.testing.assert_allclose(curve.values, [np.nan, np.nan, 0, 1, 2**0.5])
    assert (curve.ys, curve.masked) == (None, 2)
    assert "2 of 5 cells" in curve.note
    assert json.loads(json.dumps(curve.to_json(), allow_nan=False))["values"][0] is None


def test_a_projected_path_keeps_its_true_losses():
    path = [[4, 0, 0], [0, 2, 0], [0, 0, 1], [0, 0, 0]]
    plane = ds.landscape(ds.Formula("a^2 + b^2 + c^2"), path)
    np.testing.assert_allclose(plane.path_losses, [16, 4, 1, 0])
    np.testing.assert_allclose(plane.plane_losses, [16, 4, 0, 0], atol=1e-12)
    assert "95.2% of the path" in plane.note


def test_random_directions_are_as_long_as_each_filter():
    model, x, y = zoo.task(zoo.convolved)
    objective = ds.TorchModel(model, "cross_entropy", (x, y))
    plane = ds.landscape(objective, size=2)
    for direction in plane.directions:
        for part, weights in zip(
            objective.network.shaped(direction), model.parameters(), strict=True
        ):
            wanted = weights.flatten(1).norm(dim=1) if weights.ndim > 1 else 0 * weights
            torch.testing.assert_close(part.reshape(len(part), -1).norm(dim=1), wanted)
    assert not np.allclose(plane.directions, ds.landscape(objective, size=2, seed=1).directions)


def test_curvature_directions_are_the_sharpest_and_the_flattest():
    plane = ds.landscape(ds.Formula("5a^2 + b^2 + 90c^2"), directions="curvature", size=2)
    np.testing.assert_allclose(abs(plane.directions), [[0, 0, 1], [0, 1, 0]], atol=1e-6)


def test_room_beside_the_path_stops_short_of_overflow():
    path = [[0, 0, 0], [2000, 0.1, 0], [4000, 0, 0]]
    plane = ds.landscape(ds.Formula("(a/1000 - 4)^2 + cosh(b) + c^2"), path)
    assert holds_the_path(plane) and plane.values.max() < 1000


def test_a_run_that_hardly_moved_is_shown_in_its_surroundings():
    plane = ds.landscape(ds.Formula("a^2 + b^2 + c^2"), [[1, 1, 1], [1, 1, 1 + 1e-12]])
    assert np.ptp(plane.values) > 0.1


def test_memory_does_not_grow_with_the_grid():
    objective, peaks = OBJECTIVES["network"](), []
    for size in (3, 3, 25):
        tracemalloc.start()
        ds.landscape(objective, size=size)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"size": 1}, "from 2 up"),
        ({"size": 10**6}, "the limit is 2001"),
        ({"directions": "pac"}, "Did you mean 'pca'"),
        ({"directions": "pca"}, "Give a run"),
        ({"directions": np.ones((2, 3))}, "not parallel"),
        ({"run": np.ones((4, 2))}, "has 3 parameters"),
        ({"at": [1, np.nan, 1]}, "not all finite"),
        ({"to": [1, 1, 1]}, "the same point"),
        ({"view": (0, 1)}, "each axis"),
    ],
)
def test_a_mistake_is_named(options, words):
    with pytest.raises(ds.InputError, match=words):
        ds.landscape(ds.Formula("a*b*c"), **options)


@pytest.mark.parametrize("lr", [1e-300, 1e38, 1e160, 1e308])
@pytest.mark.parametrize("kind", [*OBJECTIVES, "saturating", "single", "two", "one"])
def test_any_run_can_be_drawn(kind, lr):
    more = {
        "saturating": lambda: ds.Supervised(X, Y > 3, "hinge", hidden=(3,), activation="tanh"),
        "single": lambda: ds.Supervised(X.astype(np.float32), Y > 3, "binary_cross_entropy"),
        "two": lambda: ds.Formula("sin(x) + tanh(y)"),
        "one": lambda: ds.Formula("|x|"),
    }
    objective = (OBJECTIVES | more)[kind]()
    run = ds.descend(objective, optimizer="adam", lr=lr, steps=5)
    for directions in ("random", "pca"):
        plane = ds.landscape(objective, run, size=3, directions=directions)
        assert np.isfinite(plane.xs).all() and (np.diff(plane.xs) > 0).all()
        assert 0 <= plane.share <= 1 and plane.masked < plane.values.size
