"""Train PyTorch models at `find_lr`'s rate, at torch-lr-finder's, and at the best of a fine grid.

Both finders run with their defaults, and neither is told how long the training will be. All
training is a plain PyTorch loop from the same weights, on the same batches.
"""

import contextlib
import copy
import io
import math
import sys
import time
from functools import partial
from itertools import chain, islice, repeat
from typing import NamedTuple

import matplotlib
import numpy as np
import torch
from sklearn import datasets
from timing import print_table
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torch_lr_finder import LRFinder

import downslope as ds

STEPS, BATCH = 300, 32
OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "momentum": partial(torch.optim.SGD, momentum=0.9),
    "rmsprop": torch.optim.RMSprop,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
}


class Task(NamedTuple):
    name: str
    optimizer: str
    model: nn.Module
    X: torch.Tensor
    y: torch.Tensor

    @property
    def loss(self):
        return nn.MSELoss() if self.y.is_floating_point() else nn.CrossEntropyLoss()

    def loader(self):
        return DataLoader(TensorDataset(self.X, self.y), BATCH, shuffle=True, drop_last=True)


class RowReader(nn.Module):
    """Reads an 8 x 8 digit as a sequence of rows, with a GRU or with attention."""

    def __init__(self, attends):
        super().__init__()
        self.embed, self.places = nn.Linear(8, 16), nn.Parameter(0.1 * torch.randn(8, 16))
        kind = (
            partial(nn.TransformerEncoderLayer, 16, 2, 32, 0)
            if attends
            else partial(nn.GRU, 16, 16)
        )
        self.reader = kind(batch_first=True)
        self.attends, self.out = attends, nn.Linear(16, 10)

    def forward(self, images):
        read = self.reader(self.embed(images.view(-1, 8, 8)) + self.places)
        return self.out(read.mean(dim=1) if self.attends else read[0][:, -1])


def tasks(seed):
    torch.manual_seed(seed)
    pixels, labels = datasets.load_digits(return_X_y=True)
    digits = torch.tensor(pixels / 16).float(), torch.tensor(labels)
    raw, outcome = datasets.load_diabetes(return_X_y=True, scaled=False)
    diabetes = torch.tensor(raw).float(), torch.tensor(outcome).float()[:, None]
    points = torch.rand(2000, 4) * 4 - 2
    waves = points, (torch.sin(2 * points[:, :1]) * points[:, 1:2] + 0.1 * torch.randn(2000, 1))

    def mlp(inputs, outputs, *middle):
        return nn.Sequential(nn.Linear(inputs, 48), *middle, nn.Linear(48, outputs))

    convolution = nn.Unflatten(1, (1, 8, 8)), nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten()
    normalised = nn.BatchNorm1d(48), nn.ReLU(), nn.Dropout(0.2)
    return [
        Task("MLP, digits", "momentum", mlp(64, 10, nn.ReLU()), *digits),
        Task("CNN, digits", "adam", nn.Sequential(*convolution, nn.Linear(288, 10)), *digits),
        Task("BatchNorm and dropout, digits", "sgd", mlp(64, 10, *normalised), *digits),
        Task("GRU, digits", "rmsprop", RowReader(attends=False), *digits),
        Task("Transformer, digits", "adamw", RowReader(attends=True), *digits),
        Task("Autoencoder, digits", "adam", mlp(64, 64, nn.Tanh()), digits[0], digits[0]),
        Task("MLP, waves", "momentum", mlp(4, 1, nn.Tanh()), *waves),
        Task("Linear, unscaled diabetes", "sgd", nn.Linear(10, 1), *diabetes),
    ]


def trained(task, lr, steps=STEPS):
    """The loss on all rows, averaged over five points in the last fifth of the training."""
    model, loss_fn, losses = copy.deepcopy(task.model), task.loss, []
    optimizer = OPTIMIZERS[task.optimizer](model.parameters(), lr=lr)
    torch.manual_seed(0)
    epochs = (torch.randperm(len(task.X)).split(BATCH)[:-1] for _ in repeat(None))
    for step, rows in enumerate(islice(chain.from_iterable(epochs), steps), 1):
        optimizer.zero_grad()
        loss = loss_fn(model.train()(task.X[rows]), task.y[rows])
        if not loss.isfinite():
            return math.inf
        loss.backward()
        optimizer.step()
        if step > 0.8 * steps and not (steps - step) % (steps // 25):
            with torch.no_grad():
                losses.append(loss_fn(model.eval()(task.X), task.y).item())
    return float(np.nan_to_num(np.mean(losses), nan=np.inf, posinf=np.inf))


def best_of_a_grid(task):
    """Every decade from 1e-7 to 10, and then six rates a decade around the best of those."""
    losses = {power: trained(task, 10.0**power) for power in range(-7, 2)}
    middle = min(losses, key=losses.get)
    fine = (middle + sixths / 6 for sixths in range(-5, 6) if sixths)
    losses |= {power: trained(task, 10.0**power) for power in fine}
    best = min(losses, key=losses.get)
    return 10.0**best, losses[best]


def ours(task):
    return ds.find_lr(ds.TorchModel(task.model, task.loss, task.loader()), task.optimizer).lr


def theirs(task):
    """Its suggestion, the steepest point of a sweep from 1e-7 to 10; None if it makes none."""
    model = copy.deepcopy(task.model)
    finder = LRFinder(model, OPTIMIZERS[task.optimizer](model.parameters(), lr=1e-7), task.loss)
    torch.manual_seed(0)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        finder.range_test(task.loader())
        drawn = finder.plot()
    return float(drawn[1]) if isinstance(drawn, tuple) else None


def timed(finder, task):
    began = time.perf_counter()
    return finder(task), time.perf_counter() - began


def main():
    matplotlib.use("agg")
    torch.set_num_threads(1)
    rows, factors, wins, blow_ups = [], [], 0, 0
    for task in tasks(seed=int(sys.argv[1]) if len(sys.argv) > 1 else 0):
        (our_lr, our_time), (their_lr, their_time) = timed(ours, task), timed(theirs, task)
        best_lr, best_loss = best_of_a_grid(task)
        our_loss = trained(task, our_lr)
        their_loss = trained(task, their_lr) if their_lr else math.inf
        factors.append(max(our_lr / best_lr, best_lr / our_lr))
        wins += our_loss < their_loss
        blow_ups += not our_loss < task.loss(task.model(task.X), task.y).item()
        results = (our_lr, our_loss), (their_lr or math.nan, their_loss), (best_lr, best_loss)
        cells = [f"{lr:.2g}: {loss:.4g}" for lr, loss in results]
        seconds = f"{our_time:.1f} / {their_time:.1f}"
        rows.append([f"{task.name} ({task.optimizer})", *cells, f"{factors[-1]:.1f}x", seconds])
    header = ["Task", "find_lr (rate: loss)", "torch-lr-finder", "Best of the grid"]
    print_table([*header, "From the best rate", "Seconds, ours / theirs"], rows)
    summary = [
        ["Runs at our rate that diverged", blow_ups, "none"],
        ["Farthest from the best rate", f"{max(factors):.1f}x", "3x or less"],
        ["Ends lower than torch-lr-finder", f"{wins} of {len(rows)}", "most"],
    ]
    print_table(["find_lr", "Measured", "Goal"], summary)


if __name__ == "__main__":
    main()
