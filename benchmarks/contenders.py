"""The same training job, written for each library at its best.

A contender is prepared outside the timing (data moved, code compiled). What is timed is one call
that shuffles, trains and returns the layers, as (weights, biases) pairs.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import downslope as ds

Layers = list[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Job:
    title: str
    X: Any
    y: np.ndarray
    hidden: tuple[int, ...]
    optimizer: str
    lr: float
    batch_size: int
    epochs: int
    loss: str = "cross_entropy"
    activation: str = "relu"

    @property
    def steps(self) -> int:
        return self.epochs * -(-self.X.shape[0] // self.batch_size)

    def objective(self) -> ds.Supervised:
        return ds.Supervised(self.X, self.y, self.loss, self.hidden, self.activation)

    def start(self) -> Layers:
        objective = self.objective()
        return objective.network.layers(objective.start)

    def loss_of(self, layers: Layers) -> float:
        return self.objective().value(
            np.concatenate([np.ravel(a) for pair in layers for a in pair])
        )


def synthetic(
    rows: int, columns: int, classes: int, dtype=np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """Normal columns, and the noisy labels of a hidden linear rule. One class: a number."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns), dtype)
    scores = X @ rng.standard_normal((columns, classes), dtype) * 2 / columns**0.5
    scores += rng.gumbel(size=scores.shape)
    return X, scores.argmax(axis=1) if classes > 1 else scores[:, 0].astype(dtype)


def downslope(job: Job) -> Callable[[], Layers]:
    objective = job.objective()
    settings = {"optimizer": job.optimizer, "lr": job.lr, "batch_size": job.batch_size}
    return lambda: objective.network.layers(
        ds.descend(objective, epochs=job.epochs, **settings).params
    )


def scikit_learn(job: Job) -> Callable[[], Layers]:
    from sklearn import config_context
    from sklearn.linear_model import SGDClassifier
    from sklearn.neural_network import MLPClassifier

    shared = {"max_iter": job.epochs, "random_state": 0}
    if job.batch_size == 1 and not job.hidden:
        model = SGDClassifier(
            "log_loss", penalty=None, learning_rate="constant", eta0=job.lr, tol=None, **shared
        )
    else:
        rate = {"solver": job.optimizer, "learning_rate_init": job.lr, "batch_size": job.batch_size}
        model = MLPClassifier(job.hidden, alpha=0, n_iter_no_change=10**9, **rate, **shared)

    def train() -> Layers:
        with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
            model.fit(job.X, job.y)
        if hasattr(model, "coefs_"):
            return list(zip(model.coefs_, model.intercepts_, strict=True))
        return [(model.coef_, model.intercept_)]

    return train


def pytorch(job: Job, compiled: bool = False) -> Callable[[], Layers]:
    import torch
    from torch.nn import functional

    X, y, start = torch.from_numpy(job.X), torch.from_numpy(job.y), job.start()
    y = y if job.loss == "cross_entropy" else y.to(X.dtype)[:, None]
    criterion = {
        "mse": functional.mse_loss,
        "binary_cross_entropy": functional.binary_cross_entropy_with_logits,
        "cross_entropy": functional.cross_entropy,
    }[job.loss]

    def loss(layers, inputs, targets):
        for weights, biases in layers[:-1]:
            inputs = torch.addmm(biases, inputs, weights).relu_()
        return criterion(torch.addmm(layers[-1][1], inputs, layers[-1][0]), targets)

    loss = torch.compile(loss) if compiled else loss

    def train() -> Layers:
        layers = [[torch.tensor(a, requires_grad=True) for a in pair] for pair in start]
        rule = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[job.optimizer]
        optimizer = rule([a for pair in layers for a in pair], lr=job.lr, fused=True)
        for _ in range(job.epochs):
            is_full = job.batch_size == len(X)
            for rows in [...] if is_full else torch.randperm(len(X)).split(job.batch_size):
                optimizer.zero_grad()
                loss(layers, X[rows], y[rows]).backward()
                optimizer.step()
        return [(w.detach().numpy(), b.detach().numpy()) for w, b in layers]

    return train


def jax_scan(job: Job, rates: list[float] | None = None) -> Callable[[], Layers]:
    """The whole run in one compiled scan. Several rates go under vmap, and the last is given."""
    import jax
    import optax

    jax.config.update("jax_enable_x64", job.X.dtype == np.float64)
    criterion, rule = _optax_loss(job.loss), _optax_rule(job.optimizer)
    activation = {"relu": jax.nn.relu, "tanh": jax.nn.tanh, "sigmoid": jax.nn.sigmoid}[
        job.activation
    ]

    def loss(layers, inputs, targets):
        for weights, biases in layers[:-1]:
            inputs = activation(inputs @ weights + biases)
        scores = inputs @ layers[-1][0] + layers[-1][1]
        return criterion(scores if scores.shape[1] > 1 else scores[:, 0], targets).mean()

    def run(lr, layers, X, y, batches):
        optimizer = rule(lr)

        def step(carried, rows):
            layers, state = carried
            batch = (X, y) if job.batch_size == len(X) else (X[rows], y[rows])
            value, gradient = jax.value_and_grad(loss)(layers, *batch)
            updates, state = optimizer.update(gradient, state, layers)
            return (optax.apply_updates(layers, updates), state), value

        return jax.lax.scan(step, (layers, optimizer.init(layers)), batches)

    compiled = jax.jit(jax.vmap(run, (0, None, None, None, None)) if rates else run)
    labels = job.y.astype(np.int32 if job.loss == "cross_entropy" else job.X.dtype)
    given = jax.device_put((np.array(rates or job.lr, job.X.dtype), job.start(), job.X, labels))

    def train() -> Layers:
        rng, rows = np.random.default_rng(0), len(job.X)
        if job.batch_size == rows:
            batches = np.zeros((job.epochs, 1), np.int32)
        else:
            order = [rng.permutation(rows).astype(np.int32) for _ in range(job.epochs)]
            batches = np.concatenate(order).reshape(-1, job.batch_size)
        with jax.enable_x64(job.X.dtype == np.float64):
            (layers, _), _ = jax.block_until_ready(compiled(*given, batches))
        return [
            tuple(np.asarray(a)[-1] if rates else np.asarray(a) for a in pair) for pair in layers
        ]

    return train


def _optax_loss(name: str) -> Callable:
    import jax.numpy as jnp
    import optax

    return {
        "mse": optax.squared_error,
        "mae": lambda score, target: abs(score - target),
        "huber": optax.huber_loss,
        "log_cosh": optax.log_cosh,
        "quantile": lambda score, target: abs(score - target) / 2,
        "poisson": lambda score, target: jnp.exp(score) - target * score,
        "binary_cross_entropy": optax.sigmoid_binary_cross_entropy,
        "cross_entropy": optax.softmax_cross_entropy_with_integer_labels,
        "hinge": lambda score, target: optax.hinge_loss(score, 2 * target - 1),
    }[name]


def _optax_rule(name: str) -> Callable:
    """With PyTorch's defaults, which are ours."""
    import optax

    return {
        "sgd": optax.sgd,
        "momentum": lambda lr: optax.sgd(lr, 0.9),
        "nesterov": lambda lr: optax.sgd(lr, 0.9, nesterov=True),
        "adagrad": lambda lr: optax.adagrad(lr, 0.0, 1e-20),
        "rmsprop": lambda lr: optax.rmsprop(lr, 0.99, eps_in_sqrt=False),
        "adam": optax.adam,
        "adamw": lambda lr: optax.adamw(lr, weight_decay=0.01),
    }[name]
