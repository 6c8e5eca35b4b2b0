"""One least-squares problem, posed in five ways: every instrument must tell the same story."""

import numpy as np
import pytest
import torch
from torch import nn

import downslope as ds


def as_formula(X, y):
    x = X[:, 0]
    xx, x1, xy, y1, yy = (float(np.mean(each)) for each in (x * x, x, x * y, y, y * y))
    text = f"{xx}*w^2 + 2*{x1}*w*b + b^2 - 2*{xy}*w - 2*{y1}*b + {yy}"
    return ds.Formula(text, {"w": 0, "b": 0})


def as_curve(X, y):
    return ds.Curve("w*x + b", {"x": X[:, 0]}, y, start={"w": 0, "b": 0})


def as_function(X, y):
    full = np.column_stack([X, np.ones(len(X))])

    def loss_and_gradient(params):
        errors = full @ params - y
        return np.mean(errors**2), 2 * errors @ full / len(y)

    return ds.Function(loss_and_gradient, [0.0, 0.0])


def as_torch_model(X, y):
    model = nn.Linear(1, 1).double()
    nn.utils.vector_to_parameters(torch.zeros(2).double(), model.parameters())
    return ds.TorchModel(model, nn.MSELoss(), (torch.tensor(X), torch.tensor(y)[:, None]))


@pytest.fixture(params=[ds.Supervised, as_formula, as_curve, as_function, as_torch_model])
def objective(request, line):
    return request.param(*line)


def test_curvature_and_rate(objective):
    shape, found = ds.curvature(objective), ds.find_lr(objective)
    assert (shape.smallest, shape.largest) == pytest.approx((0.30395116, 4.83598438))
    assert found.limit == pytest.approx(0.41356627) and 0.15 <= found.lr < 0.4


def test_verdicts(objective):
    runs = ds.compare(objective, lr=[0.001, 0.1, 0.9], steps=200)
    assert runs.verdicts == ("too_slow", "converged", "diverged")
    assert "rates above 0.414 are unstable here" in runs[2].diagnosis.explanation
    assert ds.descend(objective, steps=200, **runs[2].diagnosis.fix).loss < 0.08461


def test_every_optimizer_takes_the_same_steps(objective, line):
    arguments = {"optimizer": list(ds.Optimizer.known), "lr": 0.05, "steps": 30}
    ours, reference = (ds.compare(each, **arguments) for each in (objective, ds.Supervised(*line)))
    for run, expected in zip(ours, reference, strict=True):
        assert run.params == pytest.approx(expected.params, rel=1e-5)


def test_no_instrument_changes_a_pytorch_model():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 1))
    data = torch.randn(32, 3), torch.randn(32, 1)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    random_state = torch.get_rng_state()
    objective = ds.TorchModel(model, nn.MSELoss(), data)
    ds.curvature(objective)
    ds.find_lr(objective, "adam", steps=30)
    assert ds.descend(objective, lr=30.0, steps=20).diagnosis.verdict == "diverged"
    assert all(torch.equal(value, before[name]) for name, value in model.state_dict().items())
    assert torch.equal(torch.get_rng_state(), random_state) and model.training
    assert all(parameter.grad is None for parameter in model.parameters())
