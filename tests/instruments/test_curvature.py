"""Curvature against dense Hessians from PyTorch and against closed forms."""

import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

import downslope as ds
from downslope.engine.differences import hessian_by_differences
from downslope.instruments.lanczos import extremes

TORCH_LOSSES = {
    "mse": functional.mse_loss,
    "huber": functional.huber_loss,
    "log_cosh": lambda scores, y, reduction: (scores - y).cosh().log(),
    "poisson": functional.poisson_nll_loss,
    "binary_cross_entropy": functional.binary_cross_entropy_with_logits,
    "cross_entropy": lambda s, y, reduction: functional.cross_entropy(
        s, y[:, 0].long(), reduction=reduction
    ),
}


def dense_extremes(loss_of, params):
    hessian = torch.autograd.functional.hessian(loss_of, torch.tensor(params), vectorize=True)
    return np.linalg.eigvalsh(hessian.numpy())[[0, -1]], hessian.numpy()


def test_the_reference_line(line):
    shape = ds.curvature(ds.Supervised(*line))
    assert (shape.smallest, shape.largest) == pytest.approx((0.30395116, 4.83598438))
    assert (shape.stable_rate(), shape.best_rate) == pytest.approx((0.41356627, 0.38910994))
    assert shape.condition == pytest.approx(4.83598438 / 0.30395116)
    assert shape.stable_rates == pytest.approx(
        {"sgd": 0.41356627, "momentum": 3.8 / 4.83598438, "nesterov": 3.8 / 2.8 / 4.83598438}
    )


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
@pytest.mark.parametrize("loss", TORCH_LOSSES)
def test_a_network_matches_its_dense_hessian(loss, activation):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(40, 4)), rng.uniform(0, 2, 40)
    y = rng.integers(2 if loss == "binary_cross_entropy" else 3, size=40).astype(float)
    objective = ds.Supervised(X, y, loss, (6, 5), activation, sample_weight=weights, l2=0.01)
    params = objective.start + 0.1 * rng.normal(size=objective.start.size)

    def loss_of(flat):
        values, penalty, sizes = torch.tensor(X), 0, (4, 6, 5, 3 if loss == "cross_entropy" else 1)
        for depth in range(3):
            inputs, outputs = sizes[depth : depth + 2]
            block, flat = flat[: (inputs + 1) * outputs], flat[(inputs + 1) * outputs :]
            block = block.view(-1, outputs)
            values = (getattr(torch, activation)(values) if depth else values) @ block[:-1] + block[
                -1
            ]
            penalty = penalty + 0.005 * block[:-1].square().sum()
        each = TORCH_LOSSES[loss](values, torch.tensor(y)[:, None], reduction="none").flatten()
        return each @ torch.tensor(weights / weights.sum()) + penalty

    expected, hessian = dense_extremes(loss_of, params)
    shape = ds.curvature(objective, at=params)
    assert (shape.smallest, shape.largest) == pytest.approx(expected, rel=1e-4)
    assert shape.sharpest @ hessian @ shape.sharpest == pytest.approx(expected[1], rel=1e-4)
    assert shape.flattest @ hessian @ shape.flattest == pytest.approx(expected[0], rel=1e-4)


def test_a_float32_pytorch_model_matches_its_dense_hessian():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Tanh(), nn.Flatten(), nn.Linear(18, 3))
    images, labels = torch.randn(30, 1, 5, 5), torch.randint(3, (30,))
    objective = ds.TorchModel(model, nn.CrossEntropyLoss(), (images, labels))
    named = dict(model.named_parameters())

    def loss_of(flat):
        parts = flat.split([each.numel() for each in named.values()])
        weights = {name: part.view_as(named[name]) for name, part in zip(named, parts, strict=True)}
        scores = torch.func.functional_call(model, weights, images.double())
        return functional.cross_entropy(scores, labels)

    expected, _ = dense_extremes(loss_of, objective.start.astype(float))
    shape = ds.curvature(objective)
    assert (shape.smallest, shape.largest) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_badly_conditioned_table_gets_its_smallest_eigenvalue(form):
    X = np.random.default_rng(0).normal(size=(300, 150)) * np.geomspace(1, 1e-3, 150)
    shape = ds.curvature(ds.Supervised(form(X), X[:, 0], intercept=False))
    expected = np.linalg.eigvalsh(2 * X.T @ X / 300)[[0, -1]]
    assert (shape.smallest, shape.largest) == pytest.approx(expected, rel=1e-4)


def test_lanczos_restarts_when_its_basis_is_full():
    values = np.linspace(-1, 3, 900)
    found = extremes(lambda vector: values * vector, 900, (1e-6, 1e-6), most=600)
    assert found.values == pytest.approx([-1, 3], rel=1e-8)
    assert np.abs(found.vectors[[0, 1], [0, -1]]) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("point", [(-1.2, 1.0), (1.0, 1.0), (0.0, 0.0), (1e-17, 1e-12)])
def test_differences_find_their_own_step(point, dtype):
    def rosenbrock_slope(params):
        x, y = params.astype(dtype)
        return np.array([2 * (x - 1) - 400 * x * (y - x * x), 200 * (y - x * x)])

    x, y = point
    exact = np.array([[2 - 400 * y + 1200 * x * x, -400 * x], [-400 * x, 200]])
    times = hessian_by_differences(rosenbrock_slope, np.array(point))
    measured = np.array([times(vector) for vector in np.eye(2)])
    assert np.abs(measured - exact).max() < 5e-4 * np.abs(exact).max()


def test_a_function_whose_parameters_differ_in_scale():
    def steep_and_far(p):
        return (p[0] / 1e6) ** 4 + np.cosh(1e3 * p[1]), [
            4e-24 * p[0] ** 3,
            1e3 * np.sinh(1e3 * p[1]),
        ]

    shape = ds.curvature(ds.Function(steep_and_far, [1e6, 1e-3]))
    assert shape.largest == pytest.approx(1e6 * np.cosh(1), rel=1e-4)


def test_a_saddle_shows_the_way_down():
    shape = ds.curvature(ds.Formula("x^2 - 3*y^2", {"x": 0, "y": 0}))
    assert (shape.smallest, shape.largest) == pytest.approx((-6, 2))
    assert shape.flattest == pytest.approx([0, 1], abs=1e-9)
    assert shape.best_rate is None and "not a minimum" in shape.note


@pytest.mark.parametrize("loss", ["mae", "quantile", "hinge"])
def test_a_loss_of_flat_facets_has_no_stable_rate(line, loss):
    X, y = line
    shape = ds.curvature(ds.Supervised(X, y > 5, loss))
    assert shape.stable_rates == {} and "no curvature" in shape.note


def test_adams_limit_is_that_of_the_hessian_it_has_divided():
    bowl = ds.Formula("x^2 + 10*y^2", {"x": -4, "y": 1})
    assert ds.curvature(bowl).stable_rate("adam") is None
    run = ds.descend(bowl, optimizer="adam", lr=1e-9, steps=1)  # it divides by the first gradient
    assert ds.curvature(bowl, at=run).stable_rate("adam") == pytest.approx(38 / max(2 / 8, 20 / 20))


def test_bad_input_is_refused(line):
    objective = ds.Supervised(*line)
    with pytest.raises(ds.InputError, match="needs an objective"):
        ds.curvature(line)
    with pytest.raises(ds.InputError, match="flat vector of 2"):
        ds.curvature(objective, at=[1.0])
    with pytest.raises(ds.InputError, match="not a finite number"):
        ds.curvature(objective, at=[np.inf, 0])
