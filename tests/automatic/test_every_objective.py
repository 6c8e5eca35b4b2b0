"""`descend` with no settings, on each kind of objective."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import QuantileRegressor

import downslope as ds


def unscaled(rows=400):
    """Standardised columns, the same at wild scales, and a curved target with noise of 1,000."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(rows, 4))
    y = 1e4 * (Z @ [1, -1, 0.5, 0] + np.abs(Z[:, 3]) + 0.1 * rng.normal(size=rows)) + 1e6
    return Z, (Z + 30) * [1e-5, 1, 1e3, 1e7], y


@pytest.mark.parametrize(
    ("text", "start", "minimum"),
    [
        ("x**2 + 10*y**2", [-4, 1], [0, 0]),
        ("(1 - x)**2 + 100*(y - x**2)**2", [-1.2, 1], [1, 1]),
        ("abs(x - 1) + 10*abs(y + 2)", [5, 5], [1, -2]),
        ("x*log(x) + exp(y) - y", [5, 40], [np.exp(-1), 0]),
    ],
)
def test_formulas(text, start, minimum):
    run = ds.descend(ds.Formula(text, start=dict(zip("xy", start, strict=True))))
    assert run.params == pytest.approx(minimum, abs=1e-6)


def test_a_crease_on_which_lbfgs_stalls():
    def creases(p):
        """|x - 1| + 10 |y - x**2|, many times over."""
        x, y = p.reshape(2, -1)
        side = 10 * np.sign(y - x**2)
        return sum(abs(x - 1) + side * (y - x**2)), np.append(np.sign(x - 1) - 2 * x * side, side)

    function = ds.Function(creases, np.random.default_rng(0).normal(size=220))
    run = ds.descend(function)
    assert "stalled" in run.chosen["optimizer"]
    assert run.loss < ds.descend(function, optimizer="lbfgs").loss / 2


@pytest.mark.parametrize(
    ("name", "text", "start", "certified"),
    [
        ("danwood", "b1*x**b2", [1, 5], [0.76886226176, 3.8604055871]),
        ("misra1a", "b1*(1-exp(-b2*x))", [250, 5e-4], [238.94212918, 0.00055015643181]),
    ],
)
def test_curves_reach_certified_values(shared_data, name, text, start, certified):
    data = pd.read_csv(shared_data / "nist" / f"{name}.csv")
    curve = ds.Curve(text, {"x": data.x}, data.y, start={"b1": start[0], "b2": start[1]})
    assert ds.descend(curve).params == pytest.approx(certified, rel=1e-6)


def test_a_function_of_many_parameters():
    bends = np.logspace(-1, 2, 300)
    run = ds.descend(ds.Function(lambda p: (bends @ (p - 1) ** 2, 2 * bends * (p - 1)), 0 * bends))
    assert run.params == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_least_squares_on_unscaled_columns(form):
    Z, X, y = unscaled()
    least = np.linalg.lstsq(np.c_[Z, np.ones(len(Z))], y)[1][0] / len(y)
    assert ds.descend(ds.Supervised(form(X), y)).loss == pytest.approx(least, rel=1e-9)


def test_least_absolute_error_matches_a_linear_program():
    Z, X, y = unscaled()
    least = np.abs(QuantileRegressor(alpha=0).fit(Z, y).predict(Z) - y).mean()
    assert ds.descend(ds.Supervised(X, y, "mae")).loss == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_network_on_unscaled_data_gets_near_the_noise(dtype):
    _, X, y = unscaled()
    run = ds.descend(ds.Supervised(X.astype(dtype), y, hidden=8))
    assert run.loss < 2 * 1000**2
    assert run.chosen["start"].startswith("rescaled")


def test_counts_whose_usual_start_overflows():
    Z, X, _ = unscaled()
    counts = np.random.default_rng(1).poisson(np.exp(3 + Z[:, 0]))
    network = ds.Supervised(X, counts, "poisson", hidden=4)
    assert ds.descend(network, steps=100).loss < network.lowest + 1  # the noise alone gives 0.5


def test_a_torch_network_is_trained_and_left_untouched():
    torch = pytest.importorskip("torch")
    Z, _, y = unscaled(128)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(4, 40), torch.nn.ReLU(), torch.nn.Linear(40, 1))
    before = model[0].weight.detach().clone()
    data = [torch.tensor(a, dtype=torch.float32) for a in (Z, y[:, None] / 1e4 - 100)]
    assert ds.descend(ds.TorchModel(model, torch.nn.MSELoss(), tuple(data))).loss < 0.02
    assert torch.equal(model[0].weight, before)
