import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from references import row_losses, targets_for

import downslope as ds

LOSSES = [loss() for loss in ds.Loss.known.values()] + [
    ds.Huber(delta=0.3),
    ds.LogCosh(delta=2),
    ds.Quantile(0.9),
    ds.CrossEntropy(label_smoothing=0.1),
]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=repr)


@every_loss
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 2e-5)])
@pytest.mark.parametrize(("rows", "outputs"), [(1, 2), (37, 3), (40, 35)])
def test_value_and_gradient_agree_with_pytorch(loss, dtype, tolerance, rows, outputs):
    rng = np.random.default_rng(rows)
    scores = rng.normal(0, 3, (rows, outputs)).astype(dtype)
    targets = targets_for(loss, rng, rows, outputs).astype(dtype)
    theirs = torch.tensor(scores.astype(float), requires_grad=True)
    each = row_losses(loss, theirs, targets)
    each.mean().backward()
    assert_allclose(loss.each(scores, targets), each.detach(), tolerance, tolerance)
    assert loss(scores, targets) == pytest.approx(each.mean().item(), rel=tolerance)
    assert_allclose(loss.gradient(scores, targets), theirs.grad, tolerance, tolerance / rows)


@every_loss
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extreme_scores_give_finite_results(loss, dtype):
    top = 80 if loss.name == "poisson" else 1e15  # past that, a Poisson mean is itself too large
    scores = np.array([[top, -1e15], [-1e15, top], [0, 1e-30]], dtype)
    targets = targets_for(loss, np.random.default_rng(0), 3, 2)
    assert np.isfinite(loss.each(scores, targets)).all()
    assert np.isfinite(loss.gradient(scores, targets)).all()


@every_loss
def test_no_constant_beats_the_best_constant(loss):
    rng = np.random.default_rng(1)
    targets, outputs = loss.targets(targets_for(loss, rng, 51, 3))
    weights = rng.uniform(0.5, 2, 51)
    best = loss.best_constant(targets, weights, outputs)

    def cost(constant):
        return loss(np.tile(constant, (51, 1)), targets, weights)

    assert all(cost(best) <= cost(best + rng.normal(0, 0.05, 3)) + 1e-12 for _ in range(30))
    assert loss.lowest(targets, weights, outputs) <= cost(best)


@every_loss
def test_a_loss_is_a_plain_value(loss):
    assert pickle.loads(pickle.dumps(loss)) == ds.Loss.from_json(loss.to_json()) == loss


def test_a_confident_answer_costs_nothing_or_its_whole_score():
    loss, score = ds.BinaryCrossEntropy(), np.float32([200])
    assert [loss(score, [1]), loss(score, [0])] == [0, 200]
    assert [*loss.gradient(score, [1]), *loss.gradient(score, [0])] == [0, 1]


@pytest.mark.parametrize("scores", [(-1000, -1001, -1002), (1002, 1001, 1000)])
def test_softmax_ignores_a_shift(scores):
    assert_allclose(ds.CrossEntropy().predict(scores), [0.66524, 0.24473, 0.09003], atol=5e-6)
    assert ds.CrossEntropy()(scores, [1]) == pytest.approx(-np.log(0.24473), abs=1e-5)


def test_cross_entropy_takes_probabilities_as_targets():
    rng, loss = np.random.default_rng(0), ds.CrossEntropy(label_smoothing=0.2)
    scores, targets = rng.normal(size=(9, 20)), rng.dirichlet(np.ones(20), 9)
    assert_allclose(loss.each(scores, targets), row_losses(loss, torch.tensor(scores), targets))


def test_cross_entropy_of_plain_probabilities():
    chances = [[0.7, 0.3, 0.0], [0.5, 0.25, 0.25]]
    expected = -(np.log(0.7) + np.log(0.25)) / 2
    assert ds.CrossEntropy().from_probabilities(chances, [0, 2]) == pytest.approx(expected)
    assert ds.CrossEntropy().from_probabilities(chances, [2, 2]) == np.inf
    assert ds.BinaryCrossEntropy().from_probabilities([0.7, 0.75], [1, 0]) == pytest.approx(
        expected
    )


def test_a_column_is_never_broadcast_against_a_vector():
    assert ds.MSE()([[1.0], [2.0], [3.0]], [1, 2, 3]) == 0
    with pytest.raises(ds.InputError, match="do not match"):
        ds.MSE()([[1.0, 2.0, 3.0]], [1, 2, 3])


def test_log_cosh_keeps_its_digits_near_zero():
    assert ds.LogCosh()([1e-9], [0]) == pytest.approx(0.5e-18, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("loss", "targets", "message"),
    [
        ("poisson", [1, -2], "-2 at row 1.*counts"),
        ("binary_cross_entropy", [0, 2], "2 at row 1.*from 0 to 1"),
        ("cross_entropy", [0, 1.5], "1.5 at row 1.*class numbers"),
        ("cross_entropy", [[0.5, 0.5], [0.5, 0.1]], "row 1.*add up to 1"),
        ("hinge", [-1, 0], "0 at row 1.*-1 and 1"),
        ("mse", [1, np.nan], "NaN at row 1"),
        ("mse", ["a", "b"], "real numbers"),
    ],
)
def test_a_target_outside_the_range_is_named(loss, targets, message):
    with pytest.raises(ds.InputError, match=message):
        ds.Supervised([[0.0], [1.0]], targets, loss)


def test_a_loss_of_ones_own_trains_like_a_built_in_one(line):
    @dataclass(frozen=True)
    class Squared(ds.Loss):
        name = "squared"

        def formula(self, score, target):
            return (score - target) ** 2, 2 * (score - target)

    own, built_in = (
        ds.descend(ds.Supervised(*line, loss, hidden=(3,)), lr=0.01, batch_size=7, epochs=2)
        for loss in (Squared(), "mse")
    )
    assert_allclose(own.params, built_in.params, 1e-12)
