"""Every kind of model gives PyTorch's own numbers, and is left as it was."""

import copy
import math
import pickle
import random
from functools import partial

import numpy as np
import pytest
import torch
import torch_zoo as zoo
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

import downslope as ds
from downslope.objectives.pytorch import nests

every_model = pytest.mark.parametrize("build", zoo.MODELS)
INSTRUMENTS = {
    "descend": lambda objective: ds.descend(objective, optimizer="adam", lr=0.01, epochs=2),
    "diagnosis": lambda objective: ds.descend(objective, lr=1e-5, steps=12).diagnosis,
    "compare": lambda objective: ds.compare(objective, lr=[0.01, 0.1], steps=6),
    "find_lr": lambda objective: ds.find_lr(objective, steps=6),
    "curvature": ds.curvature,
    "landscape": lambda objective: ds.landscape(objective, size=3),
}


@every_model
def test_loss_and_gradient_are_those_of_all_rows_in_evaluation_mode(build):
    model, x, y = zoo.task(build)
    objective = ds.TorchModel(model, nn.CrossEntropyLoss(), zoo.loader(x, y, shuffle=True))
    loss, gradient = objective(objective.start)
    wanted = F.cross_entropy(model.eval()(x), y)
    assert loss == pytest.approx(wanted.item(), rel=1e-12)
    np.testing.assert_allclose(gradient, zoo.gradient_of(wanted, model), atol=1e-12)
    np.testing.assert_array_equal(objective.start, zoo.weights_of(model))


@every_model
def test_largest_eigenvalue_is_that_of_the_dense_hessian(build):
    model, x, y = zoo.task(build)
    shape = ds.curvature(ds.TorchModel(model, F.cross_entropy, (x, y)))
    named = {name: p for name, p in model.eval().named_parameters() if p.requires_grad}

    def loss_at(vector):
        parts = vector.split([p.numel() for p in named.values()])
        weights = {n: part.view_as(p) for (n, p), part in zip(named.items(), parts, strict=True)}
        return F.cross_entropy(torch.func.functional_call(model, weights, x), y)

    with sdpa_kernel(SDPBackend.MATH):
        dense = torch.autograd.functional.hessian(loss_at, torch.tensor(zoo.weights_of(model)))
    assert shape.largest == pytest.approx(torch.linalg.eigvalsh(dense)[-1].item(), rel=1e-4)


@every_model
def test_landscape_cells_equal_the_model_with_those_weights(build):
    model, x, y = zoo.task(build)
    objective = ds.TorchModel(model, nn.CrossEntropyLoss(), zoo.loader(x, y))
    pair = np.random.default_rng(0).normal(size=(2, objective.start.size))
    plane = ds.landscape(objective, size=3, directions=pair)
    for (j, i), value in np.ndenumerate(plane.values):
        zoo.set_weights(model, plane.params_at(plane.xs[i], plane.ys[j]))
        assert value == pytest.approx(F.cross_entropy(model.eval()(x), y).item(), rel=1e-10)


@pytest.mark.parametrize("build", [zoo.convolved, zoo.Odd])
def test_training_follows_pytorch_step_for_step(build):
    model, x, y = zoo.task(build)
    batches, ours = zoo.loader(x, y, batch_size=11), copy.deepcopy(model)  # the last has one row
    objective = ds.TorchModel(ours, nn.CrossEntropyLoss(), batches)
    run = ds.descend(objective, optimizer="adam", lr=0.01, epochs=2)
    optimizer, losses = torch.optim.Adam(zoo.trained_parameters(model), 0.01), []
    for inputs, labels in [*batches, *batches]:
        optimizer.zero_grad()
        losses.append(F.cross_entropy(model(inputs), labels))
        losses[-1].backward()
        optimizer.step()
    np.testing.assert_allclose(run.losses, [loss.item() for loss in losses], rtol=1e-7)
    objective.copy_to(ours, run)
    torch.testing.assert_close(ours.state_dict(), model.state_dict(), atol=1e-7, rtol=0)


@pytest.mark.parametrize("instrument", INSTRUMENTS)
def test_no_instrument_changes_the_model_or_the_random_state(instrument):
    model, x, y = zoo.task(zoo.normed, torch.float32)
    F.cross_entropy(model(x), y).backward()
    model[0].bias.requires_grad_(False)
    batches = zoo.loader(x, y, shuffle=True, generator=torch.Generator())
    before = zoo.everything_about(model), batches.generator.get_state().tolist(), x.tolist()
    INSTRUMENTS[instrument](ds.TorchModel(model, nn.CrossEntropyLoss(), batches))
    after = zoo.everything_about(model), batches.generator.get_state().tolist(), x.tolist()
    assert after == before


@pytest.mark.parametrize("instrument", INSTRUMENTS)
@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_nothing_changes_when_the_loss_raises_midway(instrument, error):
    class Failing:
        calls_left = math.inf

        def __call__(self, outputs, labels):
            self.calls_left -= 1
            if self.calls_left == 0:
                raise error("midway")
            return F.cross_entropy(outputs, labels) + 0 * random.random()

    (model, x, y), loss_fn = zoo.task(zoo.normed), Failing()
    before = zoo.everything_about(model)
    objective = ds.TorchModel(model, loss_fn, zoo.loader(x, y))
    loss, loss_fn.calls_left = (
        objective.value(objective.start),
        1 if instrument == "curvature" else 5,
    )
    with pytest.raises(error):
        INSTRUMENTS[instrument](objective)
    assert zoo.everything_about(model) == before
    assert objective.value(objective.start) == loss


def test_a_model_in_train_mode_has_its_evaluation_loss_at_the_centre():
    model, x, y = zoo.task(zoo.normed, torch.float32)
    objective = ds.TorchModel(model, nn.CrossEntropyLoss(), zoo.loader(x, y, shuffle=True))
    first, second = (ds.landscape(objective, size=5).values for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert first[2, 2] == pytest.approx(F.cross_entropy(model.eval()(x), y).item(), rel=1e-6)


def test_a_run_is_drawn_with_its_own_buffers_unless_it_blew_up():
    model, x, y = zoo.task(zoo.normed, torch.float32)
    objective = ds.TorchModel(model, nn.MSELoss(), (x, F.one_hot(y)))
    run = ds.descend(objective, lr=0.1, steps=20)
    assert ds.landscape(objective, run, size=3).values[1, 1] == pytest.approx(run.loss, rel=1e-5)
    assert run.loss != pytest.approx(objective.value(run.params), rel=1e-3)
    plane = ds.landscape(objective, ds.descend(objective, lr=1e4, steps=50), size=3)
    assert plane.values[1, 1] == pytest.approx(objective.value(objective.start), rel=1e-5)


def test_dropout_follows_the_seed_and_resuming_is_exact():
    model, x, y = zoo.task(zoo.normed)
    objective = ds.TorchModel(model, "cross_entropy", zoo.loader(x, y, shuffle=True))
    train = partial(ds.descend, objective, optimizer="adam", lr=0.01)
    whole, halves = train(steps=14), pickle.loads(pickle.dumps(train(steps=7))).resume(steps=7)
    np.testing.assert_array_equal(whole.params, halves.params)
    assert whole.loss == halves.loss != train(steps=14, seed=1).loss


def test_a_part_left_in_evaluation_mode_stays_in_it():
    model, x, y = zoo.task(zoo.normed)
    model[1].eval(), model[2].eval()
    objective = ds.TorchModel(model, "cross_entropy", (x, y))
    assert ds.descend(objective, lr=0.1, steps=1).losses[0] == objective.value(objective.start)


def test_batch_norm_takes_a_last_batch_of_one_row():
    model, x, y = zoo.task(zoo.normed)
    objective = ds.TorchModel(model, "cross_entropy", zoo.loader(x, y, batch_size=11))
    assert np.isfinite(ds.descend(objective, lr=0.1, epochs=1).losses).sum() == 3


def test_softmax_applied_twice_is_named():
    model, x, y = zoo.task(lambda: nn.Sequential(zoo.dense(), nn.Softmax(dim=1)), torch.float32)
    objective = ds.TorchModel(model, nn.CrossEntropyLoss(), (x, y))
    run = ds.descend(objective, optimizer="adam", lr=0.05, steps=200)
    assert run.loss > 0.5514
    assert "softmax is applied twice" in run.diagnosis.explanation.lower()
    assert "lr" not in run.diagnosis.fix


def test_a_path_shows_its_true_losses():
    model = nn.Linear(3, 1, bias=False)
    objective = ds.TorchModel(model, nn.MSELoss(reduction="sum"), (torch.eye(3), torch.zeros(3)))
    plane = ds.landscape(objective, [[4, 0, 0], [0, 2, 0], [0, 0, 1], [0, 0, 0]], size=3)
    np.testing.assert_allclose(plane.path_losses, [16, 4, 1, 0])
    assert plane.share == pytest.approx(20 / 21)


def test_a_changed_model_stops_a_resume_but_copy_to_does_not():
    model, x, y = zoo.task(zoo.normed)
    objective = ds.TorchModel(model, "cross_entropy", (x, y))
    run = ds.descend(objective, lr=0.1, steps=3)
    objective.copy_to(model, run)
    assert run.resume(steps=1).steps == 4
    model[0].bias.data += 1
    with pytest.raises(ds.InputError, match="has changed"):
        run.resume(steps=1)


def test_a_change_in_large_data_is_noticed():
    x = torch.ones(300_000, 4)
    run = ds.descend(ds.TorchModel(nn.Linear(4, 1), "mse", (x, x[:, 0].clone())), lr=0.1, steps=1)
    x[123_456, 2] = 2
    with pytest.raises(ds.InputError, match="has changed"):
        run.resume(steps=1)


def test_copy_to_refuses_another_model_and_weights_that_blew_up():
    model, x, y = zoo.task()
    objective, before = ds.TorchModel(model, "cross_entropy", (x, y)), zoo.weights_of(model)
    with pytest.raises(ds.InputError, match="built differently"):
        objective.copy_to(zoo.normed(), objective.start)
    with pytest.raises(ds.InputError, match="blown up"):
        objective.copy_to(model, objective.start * np.nan)
    np.testing.assert_array_equal(zoo.weights_of(model), before)


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, partial(torch.autocast, "cpu")]
)
def test_the_callers_mode_makes_no_difference(mode):
    model, x, y = zoo.task(dtype=torch.float32)
    train = partial(ds.descend, lr=0.5, steps=3)
    with mode():
        inside = train(ds.TorchModel(model, "cross_entropy", (x, y)))
    outside = train(ds.TorchModel(model, "cross_entropy", (x, y)))
    np.testing.assert_array_equal(inside.params, outside.params)


def test_half_precision_trains_on_float32_weights():
    model, x, y = zoo.task(dtype=torch.bfloat16)
    run = ds.descend(ds.TorchModel(model, "cross_entropy", (x.float(), y)), lr=0.5, steps=30)
    assert run.params.dtype == np.float32
    assert run.losses[-1] < run.losses[0] / 2


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (nn.Linear(4, 3, device="meta"), "meta device"),
        (nn.LazyLinear(3), "lazy"),
        (nn.Linear(4, 3).requires_grad_(False), "Unfreeze"),
        (nn.Linear(5, 3), r"fails on a batch \(inputs \(23, 4\)"),
        (torch.tanh, "must be a torch.nn.Module"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused(model, words):
    with pytest.raises(ds.InputError, match=words):
        ds.TorchModel(model, nn.CrossEntropyLoss(), zoo.task()[1:])


def test_a_batch_moves_to_the_models_device():
    packed = nn.utils.rnn.pack_sequence([torch.ones(2), torch.ones(1)])
    batch = {"x": torch.ones(2).double(), "words": packed, "id": "a"}, torch.arange(2)
    inputs, labels = nests.moved(batch, torch.device("meta"), torch.float32)
    assert inputs["x"].is_meta and inputs["words"].data.is_meta and labels.is_meta
    assert inputs["words"].batch_sizes.is_cpu and inputs["id"] == "a"
    assert (inputs["x"].dtype, labels.dtype) == (torch.float32, torch.int64)


def test_no_tensor_is_made_on_a_device_of_our_choosing():
    """With another default device, a tensor that named none would not mix with the model's."""
    model, x, y = zoo.task(zoo.convolved)
    with torch.device("meta"):
        objective = ds.TorchModel(model, nn.CrossEntropyLoss(), zoo.loader(x, y))
        run = ds.descend(objective, lr=0.1, steps=3, batch_size=4)
        assert ds.landscape(objective, run, size=3).masked == 0
        assert ds.curvature(objective, at=run).largest > 0
        assert objective.facts(run.params)["units"] == 2
        objective.copy_to(model, run)


def test_work_counts_a_kernel_at_each_position():
    model = nn.Sequential(nn.Conv2d(8, 16, 3, padding=1), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    objective = ds.TorchModel(model, "cross_entropy", (torch.ones(4, 8, 10, 10), torch.arange(4)))
    assert objective.row_work == pytest.approx(8 * 16 * 9 * 100, rel=0.2)
