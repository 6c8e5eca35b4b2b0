"""A plane of losses, side by side with loss-landscape-3d and loss-landscapes.

Install those two with `pip install --no-deps`. Each contender starts from the model and the data,
draws its own filter-normalised directions, and is handed all rows as one batch, which is its best.
"""

import copy
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import loss_landscape_3d
import loss_landscapes
import loss_landscapes.metrics
import numpy as np
import torch
from timing import print_table, race
from torch import nn

import downslope as ds

LOSS = nn.CrossEntropyLoss()
Data = tuple[torch.Tensor, torch.Tensor]


def dense_task() -> tuple[nn.Module, Data]:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    return model, (torch.rand(2000, 784), torch.randint(10, (2000,)))


def convolved_task() -> tuple[nn.Module, Data]:
    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(16 * 7 * 7, 10)),
    )
    images, labels = torch.rand(256, 1, 28, 28), torch.randint(10, (256,))
    LOSS(model(images), labels).backward()
    torch.optim.SGD(model.parameters(), lr=0.1).step()  # loss-landscapes fails on a bias of 0
    return model.eval(), (images, labels)


def as_supervised(_: nn.Module, data: Data) -> ds.Objective:
    return ds.Supervised(data[0].numpy(), data[1].numpy(), "cross_entropy", hidden=(128,))


def as_torch_model(model: nn.Module, data: Data) -> ds.Objective:
    return ds.TorchModel(model, LOSS, data)


def peers(model: nn.Module, data: Data, size: int) -> dict[str, Callable[[], object]]:
    def three_d() -> object:
        ticks, center = np.linspace(-1, 1, size), copy.deepcopy(model.state_dict())
        pair = loss_landscape_3d.generate_random_directions(model, normalize=True)
        calculator = loss_landscape_3d.LossLandscapeCalculator(model, [data], LOSS)
        return calculator.calculate(ticks, ticks, *pair, center_state=center)

    @torch.no_grad()
    def landscapes() -> object:
        metric = loss_landscapes.metrics.Loss(LOSS, *data)
        return loss_landscapes.random_plane(model, metric, steps=size, deepcopy_model=True)

    return {"loss-landscape-3d": three_d, "loss-landscapes": landscapes}


def worst_error(objective: ds.Objective, plane: ds.Landscape) -> float:
    """Of the cells on the diagonal, against a direct evaluation."""
    places = zip(plane.xs, plane.ys, strict=True)
    direct = [objective.value(plane.params_at(x, y)) for x, y in places]
    return float(abs(plane.values.diagonal() / direct - 1).max())


def speeds(title: str, task: Callable, size: int, goals: dict[Callable, int]) -> list[list[str]]:
    model, data = task()
    others = peers(model, data, size)
    ours = {
        build.__name__: lambda build=build: ds.landscape(build(model, data), size=size)
        for build in goals
    }
    timings = race(ours | others, repeats=3)
    best = min(timings[name].median for name in others)
    rows = []
    for build, goal in goals.items():
        objective, own = build(model, data), timings[build.__name__]
        rows.append(
            [
                f"{title}, {size} x {size}, as a {type(objective).__name__}",
                f"{own.median:.2f} s",
                ", ".join(f"{name} {timings[name].median:.2f} s" for name in others),
                f"{best / own.median:.1f}x",
                f"{goal}x",
                f"{worst_error(objective, own.result):.0e}",
            ]
        )
    return rows


def print_peak(build: str, size: int) -> None:
    """The most memory that this process has held, in MiB, once it has drawn one plane."""
    import resource

    ds.landscape(globals()[build](*dense_task()), size=size)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)


def memory(build: Callable) -> list[str]:
    peaks = []
    for size in (11, 81):
        code = f"import landscape; landscape.print_peak({build.__name__!r}, {size})"
        peaks.append(
            float(subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent))
        )
    return [
        build.__name__.replace("_", " "),
        *(f"{peak:.0f} MiB" for peak in peaks),
        f"{peaks[1] / peaks[0] - 1:+.1%}",
        "none",
    ]


def main() -> None:
    peaks = [*map(memory, (as_supervised, as_torch_model))]  # first: a child inherits our peak
    print_table(
        ["Plane", "Ours", "Peers", "Gain", "Goal", "Largest error in a cell"],
        speeds("784-128-10, 2,000 rows", dense_task, 41, {as_supervised: 10, as_torch_model: 3})
        + speeds("Small CNN, 256 images", convolved_task, 21, {as_torch_model: 1}),
    )
    print_table(
        ["Peak memory of the process", "11 x 11", "81 x 81", "Growth", "Goal"],
        peaks,
    )


if __name__ == "__main__":
    main()
