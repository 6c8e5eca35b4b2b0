"""Any loss, on data of any form, comes to its value on all rows."""

import math
import random
from functools import partial

import numpy as np
import pytest
import torch
import torch_zoo as zoo
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset

import downslope as ds
from downslope.objectives.pytorch import probe

WEIGHTS = torch.tensor([1.0, 5.0, 0.2], dtype=torch.float64)
ADDITIVE = {
    "mean": nn.CrossEntropyLoss(),
    "sum": nn.CrossEntropyLoss(reduction="sum"),
    "none": nn.CrossEntropyLoss(WEIGHTS, reduction="none"),
    "class weights": nn.CrossEntropyLoss(WEIGHTS, label_smoothing=0.1),
    "ignored": partial(F.cross_entropy, ignore_index=1),
    "own mean": lambda o, t: (o[:, 0] - t).abs().mean(),
    "own sum": lambda o, t: (o[:, 0] - t).square().sum(),
    "own rows": lambda o, t: (o[:, 0] - t).square(),
    "own weights": lambda o, t: F.cross_entropy(o, t, WEIGHTS, ignore_index=0),
    "margin sum": nn.MultiMarginLoss(reduction="sum"),
}
NOT_ADDITIVE = {
    "root": lambda o, t: (o[:, 0] - t).square().mean().sqrt(),
    "masked": lambda o, t: (o[:, 0].square() * (t > 0)).sum() / (t > 0).sum(),
}


class Stream(IterableDataset):
    def __init__(self, *tensors):
        self.tensors = tensors

    def __iter__(self):
        return zip(*self.tensors, strict=True)


FORMS = {
    "tensors": lambda x, y: (x, y),
    "arrays": lambda x, y: (x.numpy(), y.numpy()),
    "dataset": TensorDataset,
    "loader": partial(zoo.loader, shuffle=True, drop_last=True),
    "single rows": partial(zoo.loader, batch_size=1),
    "subset": lambda x, y: DataLoader(Subset(TensorDataset(x, y), range(22, -1, -1)), 5),
    "on demand": lambda x, y: DataLoader(list(zip(x, y, strict=True)), 5),
    "dicts": lambda x, y: DataLoader(
        [{"image": x[i], "id": "a", "label": y[i]} for i in range(23)], 5
    ),
    "two keys": lambda x, y: {"species": y, "features": x},
}
WHOLE_BATCHES = {
    "list": lambda x, y: list(zip(x.split(5), y.split(5), strict=True)),
    "generator": lambda x, y: zip(x.split(5), y.split(5), strict=True),
    "stream": lambda x, y: DataLoader(Stream(x, y), 5),
    "own groups": lambda x, y: DataLoader(
        list(zip(x, y, strict=True)), batch_sampler=[range(20), range(20, 23)]
    ),
}


def check(model, loss_fn, data, wanted):
    objective = ds.TorchModel(model, loss_fn, data)
    loss, gradient = objective(objective.start)
    assert loss == pytest.approx(wanted.item(), rel=1e-12)
    np.testing.assert_allclose(gradient, zoo.gradient_of(wanted, model), atol=1e-12)
    assert ds.landscape(objective, size=3).values[1, 1] == pytest.approx(loss, rel=1e-12)
    return objective


@pytest.mark.parametrize("form", FORMS | WHOLE_BATCHES)
@pytest.mark.parametrize("loss_fn", ADDITIVE.values(), ids=ADDITIVE)
def test_batches_add_up_to_all_rows(loss_fn, form):
    model, x, y = zoo.task()
    check(model, loss_fn, (FORMS | WHOLE_BATCHES)[form](x, y), loss_fn(model(x), y).mean())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("loss_fn", NOT_ADDITIVE.values(), ids=NOT_ADDITIVE)
def test_a_loss_that_does_not_add_up_sees_all_rows_at_once(loss_fn, form):
    model, x, y = zoo.task()
    check(model, loss_fn, FORMS[form](x, y), loss_fn(model(x), y))


@pytest.mark.parametrize("loss_fn", ADDITIVE.values(), ids=ADDITIVE)
def test_data_too_large_for_one_pass_is_cut(loss_fn, monkeypatch):
    monkeypatch.setattr(probe, "WHOLE_BYTES", 1000)
    monkeypatch.setattr(probe, "HOST_CHUNK_BYTES", 1)
    model, x, y = zoo.task()
    objective = check(model, loss_fn, zoo.loader(x, y), loss_fn(model(x), y).mean())
    assert len(list(objective.pieces())) > 1
    vector = np.ones(objective.start.size)
    whole = ds.TorchModel(model, loss_fn, [(x, y)]).hessian(objective.start)(vector)
    np.testing.assert_allclose(objective.hessian(objective.start)(vector), whole, atol=1e-6)


@pytest.mark.parametrize("loss_fn", [nn.MSELoss(), lambda o, t: (o - t).square().mean()])
def test_a_short_last_batch_counts_by_its_rows(loss_fn):
    residuals = torch.tensor([[1.0], [1], [1], [1], [4]])
    objective = ds.TorchModel(
        nn.Linear(1, 1), loss_fn, zoo.loader(residuals, residuals, batch_size=4)
    )
    assert objective.value([0, 0]) == 4


def test_a_loss_that_compares_rows_keeps_its_batches():
    def contrastive(outputs, _):
        return F.cross_entropy(outputs @ outputs.T, torch.arange(len(outputs)))

    model, x, y = zoo.task()
    wanted = sum(contrastive(model(part), None) * len(part) for part in x.split(5)) / len(x)
    check(model, contrastive, zoo.loader(x, y), wanted)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(5, 3, dtype=torch.float64)

    def forward(self, input_ids, labels):
        scores = self.words(input_ids)
        return {"loss": F.cross_entropy(scores.flatten(0, 1), labels.flatten()), "logits": scores}


def test_a_models_own_loss_on_padded_batches_counts_by_label():
    def pad(rows):
        labels = pad_sequence([row % 3 for row in rows], True, -100)
        return {"input_ids": pad_sequence(rows, True), "labels": labels, "source": "test"}

    model, rows = Tagger(), [torch.arange(length) % 5 for length in (1, 2, 9, 3, 7)]
    wanted = model(torch.cat(rows)[None], torch.cat(rows)[None] % 3)["loss"]
    check(model, None, DataLoader(rows, 2, collate_fn=pad), wanted)


def test_rows_of_different_sizes_stay_apart():
    model = nn.Sequential(nn.Conv1d(1, 1, 1), nn.AdaptiveAvgPool1d(1), nn.Flatten(0)).double()
    rows = [(torch.rand(1, length).double(), 1.0) for length in (2, 3, 4)]
    wanted = sum((model(signal[None]) - 1).square() for signal, _ in rows) / 3
    check(model, nn.MSELoss(), DataLoader(rows), wanted)


class Pair(nn.Bilinear):
    def forward(self, left, right):
        return super().forward(left, right)


class WholeBatch(nn.Bilinear):
    def forward(self, batch):
        return super().forward(batch["left"], batch["right"])


def test_several_inputs_reach_the_model_as_it_wants_them():
    _, x, y = zoo.task()
    pair, whole = Pair(4, 4, 3).double(), WholeBatch(4, 4, 3).double()
    batch = {"right": -x, "left": x + 1, "index": y, "labels": y}
    for data in (zoo.loader(x + 1, -x, y), ((x + 1, -x), y), batch):
        check(pair, F.cross_entropy, data, F.cross_entropy(pair(x + 1, -x), y))
    check(whole, F.cross_entropy, batch, F.cross_entropy(whole(batch), y))


def test_a_model_that_changes_its_batch_gets_a_copy():
    model, x, y = zoo.task(lambda: nn.Sequential(nn.ReLU(inplace=True), zoo.dense()))
    before = x.clone()
    check(model, F.cross_entropy, (x, y), F.cross_entropy(model(x.clone()), y))
    assert torch.equal(x, before)


@pytest.mark.parametrize(
    "loss_fn", [nn.MSELoss(), F.l1_loss, nn.HuberLoss(), "log_cosh", "|p - y|"]
)
def test_a_column_of_predictions_meets_a_vector_of_targets(loss_fn):
    targets = torch.tensor([1.0, 2, 3])
    objective = ds.TorchModel(nn.Linear(1, 1), loss_fn, (targets[:, None], targets))
    assert objective.value([1, 0]) == 0


@pytest.mark.parametrize(
    "loss_fn",
    [lambda o, t: (o - t).square().mean(), lambda o, t: F.mse_loss(o, t), nn.PoissonNLLLoss()],
)
def test_a_loss_that_would_broadcast_is_refused(loss_fn):
    targets = torch.tensor([1.0, 2, 3])
    with pytest.raises(ds.InputError, match=r"shape \(3, 1\) with targets of shape \(3,\)"):
        ds.TorchModel(nn.Linear(1, 1), loss_fn, (targets[:, None], targets))


def test_a_broadcast_in_a_models_own_loss_is_refused():
    class Own(nn.Linear):
        def forward(self, x, y):
            return (super().forward(x) - y).square().mean()

    with pytest.raises(ds.InputError, match="broadcast"):
        ds.TorchModel(Own(1, 1), None, (torch.ones(3, 1), torch.ones(3)))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("mse", F.mse_loss),
        (ds.Huber(delta=0.3), partial(F.huber_loss, delta=0.3)),
        ("poisson", F.poisson_nll_loss),
        ("binary_cross_entropy", F.binary_cross_entropy_with_logits),
        ("(prediction - target)^4", lambda o, t: (o - t).pow(4).mean()),
    ],
)
def test_our_own_losses_work_on_a_pytorch_model(ours, theirs):
    model, x, y = zoo.task(partial(zoo.dense, outputs=1))
    targets = (y > 0).double()[:, None]
    objective = check(model, ours, zoo.loader(x, targets), theirs(model(x), targets))
    wanted = ds.curvature(ds.TorchModel(model, theirs, (x, targets))).largest
    assert ds.curvature(objective).largest == pytest.approx(wanted, rel=1e-4)


def test_a_penalty_that_reaches_for_the_model_follows_the_weights():
    model, x, y = zoo.task()

    def penalised(outputs, labels):
        return F.cross_entropy(outputs, labels) + sum(p.square().sum() for p in model.parameters())

    objective = ds.TorchModel(model, penalised, zoo.loader(x, y))
    plane, before = ds.landscape(objective, size=3), zoo.everything_about(model)
    run = ds.descend(objective, lr=0.1, steps=10)
    assert zoo.everything_about(model) == before
    for params, loss in ((run.params, run.loss), (plane.params_at(1, 1), plane.values[2, 2])):
        zoo.set_weights(model, params)
        assert loss == pytest.approx(penalised(model(x), y).item())


def test_a_loss_that_runs_the_model_must_be_handed_it():
    model, x, y = zoo.task(zoo.normed)

    def twice(outputs, labels, model=model):
        return F.cross_entropy(outputs + model(x.mean(dim=0).expand(2, 4))[0], labels)

    before = zoo.everything_about(model)
    with pytest.raises(ds.InputError, match=r"functools\.partial"):
        ds.TorchModel(model, twice, (x, y))
    assert zoo.everything_about(model) == before
    check(model.eval(), partial(twice, model=model), (x, y), twice(model(x), y))


@pytest.mark.parametrize(
    "loss_fn",
    [
        nn.BCELoss(),
        lambda o, t: F.binary_cross_entropy(o, t),
        lambda o, t: -torch.distributions.Normal(o, 1).log_prob(t).mean(),
    ],
)
def test_weights_that_are_not_finite_give_nan_and_no_error(loss_fn):
    model = nn.Sequential(nn.Linear(1, 1), nn.Sigmoid())
    objective = ds.TorchModel(model, loss_fn, (torch.ones(4, 1), torch.ones(4, 1)))
    assert math.isnan(objective([math.inf, -math.inf])[0])
    assert "column_means" in objective.facts(np.array([math.inf, -math.inf]))


@pytest.mark.parametrize("form", ["tensors", "loader", "on demand", "list"])
def test_a_bad_value_is_named_by_its_row(form):
    (model, x, y), form = zoo.task(), (FORMS | WHOLE_BATCHES)[form]
    with pytest.raises(ds.InputError, match=r"has 3 at row 17 .* labels go from 0 to 2"):
        ds.TorchModel(model, F.cross_entropy, form(x, y.index_fill(0, torch.tensor(17), 3)))
    x[13, 2] = math.nan
    with pytest.raises(ds.InputError, match="inputs has NaN at row 13, column 2"):
        ds.TorchModel(model, F.cross_entropy, form(x, y))


def test_gaps_that_the_loss_masks_are_allowed():
    def masked(outputs, targets):
        known = ~targets.isnan()
        return F.mse_loss(outputs[known], targets[known])

    model, x, _ = zoo.task()
    targets = x[:, :3].clone().fill_diagonal_(math.nan)
    check(model, masked, zoo.loader(x, targets), masked(model(x), targets))


@pytest.mark.parametrize(
    ("loss_fn", "data", "words"),
    [
        (nn.MSELoss, FORMS["tensors"], "as nn.MSELoss"),
        (lambda o, t: o.sum().item(), FORMS["tensors"], "not float"),
        (lambda o, t: o.detach().sum(), FORMS["tensors"], "no gradient"),
        (None, lambda x, y: x, "Give a loss_fn"),
        (F.cross_entropy, lambda x, y: x, "must be .inputs, targets"),
        (F.cross_entropy, lambda x, y: (x, y[1:]), r"inputs \(23, 4\), targets \(22,\)"),
        (F.cross_entropy, lambda x, y: (x, y / 2), "not whole"),
        (F.cross_entropy, lambda x, y: (x[:0], y[:0]), "no rows"),
        (F.cross_entropy, lambda x, y: {"a": x, "b": y}, "Which of 'a', 'b'"),
        (F.cross_entropy, lambda x, y: iter([]), "used up"),
        (F.cross_entropy, lambda x, y: "table.csv", "data is a str"),
    ],
)
def test_a_loss_or_data_that_cannot_be_used_is_refused(loss_fn, data, words):
    model, x, y = zoo.task()
    with pytest.raises(ds.InputError, match=words):
        ds.TorchModel(model, loss_fn, data(x, y))


@pytest.mark.parametrize("form", ["tensors", "loader", "list"])
def test_held_out_rows_are_apart_from_those_trained_on(form):
    model, x, y = zoo.task()
    objective = ds.TorchModel(model, F.cross_entropy, (FORMS | WHOLE_BATCHES)[form](x, y))
    kept, held = ([row for p in part.pieces() for row in p.rows] for part in objective.split(0.3))
    assert held and sorted(kept + held) == list(range(23))
    assert len(ds.descend(objective, lr=0.1, epochs=3, validation=0.3).validation_losses) == 3


@pytest.mark.parametrize("draw", [random.random, random.Random(0).random])
def test_random_augmentation_is_no_change_in_the_data(draw):
    class Shaken(TensorDataset):
        def __getitem__(self, row):
            return self.tensors[0][row] + draw(), self.tensors[1][row]

    (model, x, y), before = zoo.task(), random.getstate()
    objective = ds.TorchModel(model, F.cross_entropy, DataLoader(Shaken(x, y), 5))
    assert ds.descend(objective, lr=0.1, steps=2).resume(steps=1).steps == 3
    assert random.getstate() == before


def test_tensors_that_only_work_whole_are_one_batch():
    class Graph(nn.Linear):
        def forward(self, nodes, links):
            return links @ super().forward(nodes)

    (_, x, y), model = zoo.task(), Graph(4, 3).double()
    links = (x @ x.T > 1).double()
    check(model, F.cross_entropy, (x, links, y), F.cross_entropy(model(x, links), y))


def test_a_model_may_take_gradients_of_its_own():
    class Force(nn.Sequential):
        def forward(self, x):
            energy = super().forward(x.requires_grad_()).sum()
            return torch.autograd.grad(energy, x, create_graph=True)[0]

    model, x, _ = zoo.task(lambda: Force(*zoo.dense()))
    check(model, F.mse_loss, (x, -x), F.mse_loss(model(x.clone()), -x))
    assert not x.requires_grad
