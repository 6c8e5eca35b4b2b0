"""What each instrument costs, from a line to a PyTorch CNN, beside the run that it looks at."""

from functools import partial

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from timing import print_table, race
from torch import nn

import downslope as ds
from downslope.instruments.diagnosis import diagnose

DIAGNOSIS_SECONDS, DIAGNOSIS_SHARE = 0.25, 0.5  # a healthy run's may cost the larger of these


def classes(rng, rows, columns, count):
    X = rng.standard_normal((rows, columns), np.float32)
    scores = X[:, :16] @ rng.normal(size=(min(columns, 16), count))
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def problems():
    """A name, an objective and the settings of a healthy run."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    x = rng.uniform(0, 2, 100)
    yield (
        "Line, 100 rows",
        ds.Supervised(x, 3 * x + 2 + rng.normal(0, 0.3, 100)),
        {"lr": 0.1, "steps": 200},
    )
    rosenbrock = ds.Formula("(1 - x)^2 + 100*(y - x^2)^2", {"x": -1.2, "y": 1})
    yield "Rosenbrock", rosenbrock, {"optimizer": "momentum", "lr": 1e-3, "steps": 1000}
    curve = ds.Curve("a*exp(-b*x)", {"x": x}, 2 * np.exp(-1.5 * x), start={"a": 1, "b": 1})
    yield "Curve, 100 rows", curve, {"lr": 0.3, "steps": 500}
    adam = {"optimizer": "adam", "lr": 1e-3, "batch_size": 64}
    logistic = ds.Supervised(*classes(rng, 500_000, 50, 2), "binary_cross_entropy")
    yield "Logistic, 500,000 x 50", logistic, adam | {"epochs": 5}
    words = sparse.random_array((100_000, 50_000), density=1e-3, format="csr", rng=rng)
    labels = words @ rng.normal(size=50_000) > 0
    by_row = {"lr": 0.1, "batch_size": 1, "epochs": 5}
    yield (
        "Sparse, 100,000 x 50,000",
        ds.Supervised(words, labels, "binary_cross_entropy", l2=1e-6),
        by_row,
    )
    small = ds.Supervised(*classes(rng, 20_000, 16, 26), "cross_entropy", (64, 64))
    yield "16-64-64-26, 20,000 rows", small, adam | {"epochs": 30}
    wide = ds.Supervised(*classes(rng, 4000, 784, 10), "cross_entropy", (128,))
    yield "784-128-10, 4,000 rows", wide, adam | {"epochs": 30}
    X, y = map(torch.tensor, classes(rng, 2000, 144, 10))
    layers = nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.ReLU(), nn.Flatten()
    model = nn.Sequential(*layers, nn.Linear(512, 10))
    cnn = ds.TorchModel(model, nn.CrossEntropyLoss(), (X.view(-1, 1, 12, 12), y))
    yield "PyTorch CNN, 2,000 images", cnn, adam | {"epochs": 30}


def costs(name, objective, settings):
    healthy = ds.descend(objective, **settings)
    slow = ds.descend(objective, **settings | {"lr": 1e-4 * settings["lr"]})
    works = {
        "run": partial(ds.descend, objective, **settings),
        "healthy": partial(diagnose, healthy),
        "slow": partial(diagnose, slow),
        "find_lr": partial(ds.find_lr, objective, healthy.optimizer, healthy.batch_size),
        "curvature": partial(ds.curvature, objective),
    }
    times = race(works, repeats=1)
    assert times["healthy"].result.is_healthy and times["slow"].result.fix, name
    goal = max(DIAGNOSIS_SECONDS, DIAGNOSIS_SHARE * times["run"].median)
    cells = [f"{1e3 * times[work].median:,.1f}" for work in works]
    return [name, *cells[:2], f"{1e3 * goal:,.0f}", *cells[2:]]


def with_scipy(model, X, y):
    """Both extreme eigenvalues as they are usually found: ARPACK on autograd's products."""
    weights = list(model.parameters())
    slopes = torch.autograd.grad(
        nn.functional.cross_entropy(model(X), y), weights, create_graph=True
    )
    flat = nn.utils.parameters_to_vector(slopes)

    def times(vector):
        product = torch.autograd.grad(
            flat, weights, torch.tensor(vector).float(), retain_graph=True
        )
        return torch.cat([part.flatten() for part in product]).double().numpy()

    hessian = LinearOperator((len(flat), len(flat)), times, dtype=float)
    return eigsh(hessian, 2, which="BE", tol=1e-4, return_eigenvectors=False).max()


def curvature_rows():
    torch.manual_seed(0)
    X, y = map(torch.tensor, classes(np.random.default_rng(0), 2000, 784, 10))
    model = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    as_torch = ds.TorchModel(model, nn.CrossEntropyLoss(), (X, y))
    native = ds.Supervised(X.numpy(), y.numpy(), "cross_entropy", (128,))
    params = torch.cat([each.detach().t().flatten() for each in model.parameters()]).numpy()
    contenders = {
        "SciPy's eigsh on PyTorch's products": partial(with_scipy, model, X, y),
        "curvature, TorchModel": lambda: ds.curvature(as_torch).largest,
        "curvature, Supervised": lambda: ds.curvature(native, params).largest,
    }
    times = race(contenders, repeats=3)
    peer = next(iter(times.values()))
    for name, each in times.items():
        ratio = [f"{peer.median / each.median:.1f}x", "1x"] if each is not peer else ["", ""]
        yield [name, f"{each.result:.6f}", f"{1e3 * each.median:,.0f}", *ratio]


if __name__ == "__main__":
    header = ["Milliseconds", "The run", "Its diagnosis", "Goal", "Diagnosis and fix if too slow"]
    print_table([*header, "find_lr", "curvature"], (costs(*each) for each in problems()))
    header = ["784-128-10, 2,000 rows", "Largest eigenvalue", "Milliseconds", "Speed", "Goal"]
    print_table(header, curvature_rows())
