"""The engine's losses, optimisers and models, as PyTorch has them."""

import numpy as np
import torch
from torch.nn import functional

import downslope as ds

ROW_LOSSES = {
    "mse": lambda loss, s, t: functional.mse_loss(s, t, reduction="none"),
    "mae": lambda loss, s, t: functional.l1_loss(s, t, reduction="none"),
    "huber": lambda loss, s, t: functional.huber_loss(s, t, reduction="none", delta=loss.delta),
    "log_cosh": lambda loss, s, t: loss.delta**2 * torch.log(torch.cosh((s - t) / loss.delta)),
    "quantile": lambda loss, s, t: torch.maximum(
        loss.quantile * (t - s), (loss.quantile - 1) * (t - s)
    ),
    "poisson": lambda loss, s, t: functional.poisson_nll_loss(s, t, reduction="none"),
    "binary_cross_entropy": lambda loss, s, t: functional.binary_cross_entropy_with_logits(
        s, t, reduction="none"
    ),
    "cross_entropy": lambda loss, s, t: functional.cross_entropy(
        s,
        t[:, 0].long() if t.shape[1] == 1 else t,
        reduction="none",
        label_smoothing=loss.label_smoothing,
    )[:, None],
    "hinge": lambda loss, s, t: torch.relu(1 - (2 * t - 1) * s),
}

RULES = {
    "sgd": lambda rule, p, lr: torch.optim.SGD(p, lr),
    "momentum": lambda rule, p, lr: torch.optim.SGD(p, lr, rule.momentum),
    "nesterov": lambda rule, p, lr: torch.optim.SGD(p, lr, rule.momentum, nesterov=True),
    "adagrad": lambda rule, p, lr: torch.optim.Adagrad(p, lr, eps=rule.eps),
    "rmsprop": lambda rule, p, lr: torch.optim.RMSprop(p, lr, rule.alpha, rule.eps),
    "adam": lambda rule, p, lr: torch.optim.Adam(p, lr, (rule.beta1, rule.beta2), rule.eps),
    "adamw": lambda rule, p, lr: torch.optim.AdamW(
        p, lr, (rule.beta1, rule.beta2), rule.eps, rule.weight_decay
    ),
}


def row_losses(loss, scores, targets):
    loss = ds.Loss.get(loss)
    targets = torch.tensor(np.asarray(targets, float)).reshape(len(scores), -1)
    return ROW_LOSSES[loss.name](loss, scores, targets).mean(dim=1)


def targets_for(loss, rng, rows, outputs=1):
    """Random targets that this loss accepts."""
    loss = ds.Loss.get(loss)
    if loss.name == "cross_entropy":
        return rng.permutation(np.arange(rows) % max(outputs, 2))
    if loss.task == "classification":
        return rng.integers(2, size=(rows, outputs))
    return (
        rng.poisson(2, (rows, outputs))
        if loss.name == "poisson"
        else rng.normal(size=(rows, outputs))
    )


class Twin:
    """The arguments of a `Supervised`, as a function of a flat tensor."""

    def __init__(
        self,
        X,
        y,
        loss="mse",
        hidden=(),
        activation="relu",
        intercept=True,
        sample_weight=None,
        l2=0.0,
    ):
        self.X, self.y, self.loss = torch.tensor(np.asarray(X, float)), np.asarray(y), loss
        is_softmax = ds.Loss.get(loss).name == "cross_entropy" and self.y.ndim == 1
        self.widths = [*hidden, self.y.max() + 1 if is_softmax else self.y[0].size]
        self.activation, self.intercept, self.l2 = getattr(torch, activation), intercept, l2
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        self.weights = torch.tensor(weights / weights.mean())

    def __call__(self, params, rows=slice(None)):
        values, penalty = self.X[rows], 0
        for number, width in enumerate(self.widths):
            values = self.activation(values) if number else values
            size = values.shape[1] * width
            values = values @ params[:size].reshape(-1, width)
            values = values + params[size : size + width] if self.intercept else values
            penalty += self.l2 / 2 * params[:size].square().sum()
            params = params[size + width * self.intercept :]
        assert not len(params)
        return (self.weights[rows] * row_losses(self.loss, values, self.y[rows])).mean() + penalty

    def value_and_gradient(self, params, rows=slice(None)):
        params = torch.tensor(np.asarray(params, float), requires_grad=True)
        loss = self(params, rows)
        return loss.item(), torch.autograd.grad(loss, params)[0].numpy()

    def descend(self, start, optimizer, lr, steps, batch_size=None, clip=None):
        """The weights and the losses, with the rows taken in their own order."""
        params = torch.tensor(np.asarray(start, float), requires_grad=True)
        rule = ds.Optimizer.get(optimizer)
        stepper, size, losses = RULES[rule.name](rule, [params], lr), batch_size or len(self.X), []
        for step in range(steps):
            first = step % -(-len(self.X) // size) * size
            stepper.zero_grad()
            loss = self(params, slice(first, first + size))
            loss.backward()
            if clip:
                params.grad *= min(1, clip / params.grad.norm())
            stepper.step()
            losses.append(loss.item())
        return params.detach().numpy(), np.array(losses)
