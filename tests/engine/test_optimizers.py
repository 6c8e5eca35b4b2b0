import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import Twin

import downslope as ds

FIRST_ORDER = [rule() for rule in ds.Optimizer.known.values() if rule is not ds.LBFGS] + [
    ds.Nesterov(0.5),
    ds.RMSProp(alpha=0.9, eps=1e-3),
    ds.AdamW(beta1=0.8, beta2=0.9, eps=1e-4, weight_decay=0.3),
]


@pytest.mark.parametrize("optimizer", FIRST_ORDER, ids=repr)
@pytest.mark.parametrize(("hidden", "batch_size"), [((), None), ((), 1), ((9, 5), 16)])
def test_a_hundred_steps_agree_with_pytorch(optimizer, hidden, batch_size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 6))
    y, loss = (np.arange(50) % 3, "cross_entropy") if hidden else (X.sum(axis=1), "mse")
    model = {"loss": loss, "hidden": hidden, "activation": "tanh", "l2": 0.01}
    objective = ds.Supervised(X, y, **model)
    settings = {"optimizer": optimizer, "lr": 0.003, "steps": 100, "batch_size": batch_size}
    run = ds.descend(objective, shuffle=False, **settings)
    params, losses = Twin(X, y, **model).descend(objective.start, **settings)
    assert_allclose(run.params, params, 1e-9, 1e-11)
    assert_allclose(run.losses, losses, 1e-9)


@pytest.mark.parametrize("hidden", [(), (4,)])
def test_clipping_shortens_the_step_and_records_the_true_length(line, hidden):
    objective = ds.Supervised(*line, hidden=hidden)
    settings = {"optimizer": "momentum", "lr": 0.05, "steps": 60, "clip": 0.7, "batch_size": 30}
    run, twin = ds.descend(objective, shuffle=False, **settings), Twin(*line, hidden=hidden)
    assert_allclose(run.params, twin.descend(objective.start, **settings)[0], 1e-9)
    first_gradient = twin.value_and_gradient(objective.start, slice(30))[1]
    assert run.gradient_norms[0] == pytest.approx(np.linalg.norm(first_gradient))


@pytest.mark.parametrize("optimizer", [ds.SGD(), ds.Momentum(), ds.Nesterov(), ds.Momentum(0.5)])
def test_each_rule_is_stable_up_to_its_stated_limit(optimizer):
    bowl = ds.Supervised([[1.0]], [1.0], intercept=False)  # its curvature is 2
    below, above = (
        ds.descend(bowl, optimizer=optimizer, lr=share * optimizer.stability / 2, steps=2000)
        for share in (0.99, 1.01)
    )
    assert below.losses[-1] < 1e-12
    assert above.losses[-1] > 1e12


def test_a_fading_memory_never_becomes_denormal():
    X = np.float32([[1, 1], [1, 0]])
    run = ds.descend(ds.Supervised(X, [1, 1]), optimizer="momentum", lr=0.1, steps=3000)
    memories = np.abs(run.record.state.memories)
    assert ((memories == 0) | (memories >= np.finfo(np.float32).tiny)).all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ds.Adam(beta1=1), "Adam's beta1 must be .* below 1"),
        (lambda: ds.Momentum("fast"), "momentum must be a finite number"),
        (lambda: ds.Optimizer.get("adamm"), "adam"),
    ],
)
def test_an_impossible_setting_is_named(make, message):
    with pytest.raises(ds.InputError, match=message):
        make()
