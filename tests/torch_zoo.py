"""Small PyTorch models of the kinds that users have, and a record of all that must not change."""

import random

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.utils.data import DataLoader, TensorDataset

ROWS, CLASSES = 23, 3


def dense(*middle, outputs=CLASSES):
    return nn.Sequential(nn.Linear(4, 5), *middle, nn.Tanh(), nn.Linear(5, outputs))


def normed():
    model = dense(nn.BatchNorm1d(5), nn.Dropout(0.3))
    model(torch.randn(9, 4))  # so that the running statistics are not the initial ones
    return model


def convolved():
    return nn.Sequential(
        *(nn.Unflatten(1, (1, 2, 2)), nn.Conv2d(1, 2, 3, padding=2), nn.BatchNorm2d(2)),
        *(nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8, CLASSES)),
    )


class Viewing(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = nn.Conv2d(1, 2, 1), nn.Linear(8, CLASSES)

    def forward(self, x):
        return self.head(self.conv(x.view(-1, 1, 2, 2)).tanh().view(len(x), -1))


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(2, 4), nn.Linear(4, CLASSES)
        self.block = nn.TransformerEncoderLayer(4, 2, 4, activation="gelu", batch_first=True)

    def forward(self, x):
        return self.head(self.block(self.embed(x.view(-1, 2, 2))).mean(dim=1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.LSTM(1, 2, batch_first=True), nn.Linear(2, CLASSES)

    def forward(self, x):
        return self.head(self.cell(x[..., None])[0][:, -1])


class Odd(nn.Module):
    """Frozen, tied and unused parameters."""

    def __init__(self):
        super().__init__()
        self.first, self.twin, self.unused = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(1, 1)
        self.head = nn.Linear(4, CLASSES)
        self.twin.weight = self.first.weight
        self.head.weight.requires_grad_(False)

    def forward(self, x):
        return self.head(self.twin(self.first(x).tanh()).tanh())


MODELS = [dense, normed, convolved, Viewing, Attending, Recurrent, Odd]


def task(build=dense, dtype=torch.float64):
    """A model in train mode, inputs and labels."""
    torch.manual_seed(0)
    inputs = torch.randn(ROWS, 4, dtype=dtype)
    return build().to(dtype), inputs, (inputs[:, 0] > 0).long() + (inputs[:, 1] > 0).long()


def loader(*tensors, batch_size=5, **options):
    return DataLoader(TensorDataset(*tensors), batch_size, **options)


def trained_parameters(model):
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def weights_of(model):
    return parameters_to_vector(trained_parameters(model)).detach().numpy()


def set_weights(model, vector):
    vector_to_parameters(torch.tensor(vector), trained_parameters(model))


def gradient_of(loss, model):
    slopes = torch.autograd.grad(loss, trained_parameters(model), materialize_grads=True)
    return parameters_to_vector(slope.contiguous() for slope in slopes).numpy()


def everything_about(model):
    """Weights, buffers, gradients, modes, hooks and random states, as plain values."""
    return (
        {name: tensor.tolist() for name, tensor in model.state_dict().items()},
        [(id(p), p.requires_grad, p.grad is None or p.grad.tolist()) for p in model.parameters()],
        [(m.training, len(m._forward_pre_hooks), sorted(vars(m))) for m in model.modules()],
        torch.get_rng_state().tolist(),
        random.getstate(),
        repr(np.random.get_state()[1:3]),  # noqa: NPY002
        torch.is_grad_enabled(),
    )
