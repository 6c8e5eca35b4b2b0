"""A user's own loop, watched."""

import copy
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
import torch_zoo as zoo
from torch import nn, optim
from torch.nn import functional as F

import downslope as ds

SGD = partial(optim.SGD, lr=0.1)


def train(model, optimizer, batches, watcher, loss_fn=F.cross_entropy, early=False, schedule=None):
    losses = []
    for inputs, targets in batches:
        optimizer.zero_grad()
        loss = loss_fn(model(inputs), targets)
        loss.backward()
        if watcher and early:
            watcher.record(loss.item())
        optimizer.step()
        if watcher and not early:
            watcher.record(loss)
        if schedule:
            schedule.step()
        losses.append(loss.item())
    return losses


def watched(model, optimizer, data, steps, loss_fn=F.cross_entropy, **options):
    with ds.watch(model, optimizer, loss_fn, data) as watcher:
        train(model, optimizer, [data] * steps, watcher, loss_fn, **options)
    return watcher.run


def test_the_loop_runs_exactly_as_it_would_unwatched():
    ends = []
    for is_watched in (False, True):
        model, x, y = zoo.task(zoo.normed)
        optimizer, batches = optim.Adam(model.parameters()), zoo.loader(x, y, shuffle=True)
        watch = partial(ds.watch, model, optimizer, F.cross_entropy, batches, validation=(x, y))
        with watch() if is_watched else nullcontext() as watcher:
            losses = [train(model, optimizer, batches, watcher) for _ in range(3)]
        state, _, *rest = zoo.everything_about(model)
        ends.append((losses, state, rest, len(optimizer._optimizer_step_pre_hooks)))
    assert ends[0] == ends[1]
    run, loss = watcher.run, F.cross_entropy(model.eval()(x), y).item()
    assert (run.losses.tolist(), run.epochs) == (np.ravel(losses).tolist(), 3)
    assert run.validation_steps.tolist() == [5, 10, 15]
    assert [run.loss, run.validation_losses[-1]] == pytest.approx([loss, loss])


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize(
    "new_optimizer",
    [
        partial(SGD, weight_decay=0.1),
        partial(SGD, momentum=0.8, nesterov=True),
        partial(optim.Adam, lr=0.01, betas=(0.8, 0.9)),
        partial(optim.AdamW, lr=0.01, weight_decay=0.3),
        partial(optim.RMSprop, alpha=0.9),
        optim.Adagrad,
    ],
)
def test_a_watched_run_can_be_repeated_and_resumed(new_optimizer, early):
    model, x, y = zoo.task(zoo.Odd)
    optimizer = new_optimizer(model.parameters())
    run = watched(model, optimizer, (x, y), 8, early=early)
    again = ds.descend(run.objective, optimizer=run.optimizer, lr=run.lr, steps=8)
    used = [not run.objective.name_of(i).startswith("unused") for i in range(run.params.size)]
    np.testing.assert_allclose(run.losses, again.losses)
    np.testing.assert_allclose(run.path[:, used], again.path[:, used], atol=1e-9)
    later = train(model, optimizer, [(x, y)] * 4, None)
    np.testing.assert_allclose(run.resume(steps=4).losses[8:], later)


@pytest.mark.parametrize(
    ("lr", "verdict"), [(0.001, "too_slow"), (0.1, "converged"), (0.9, "diverged")]
)
def test_the_verdict_and_a_fix_that_works_in_pytorch(line, lr, verdict):
    data = torch.tensor(line[0]).float(), torch.tensor(line[1]).float()[:, None]

    def run_at(rate):
        model = nn.Linear(1, 1)
        zoo.set_weights(model, np.float32([0, 0]))
        return watched(model, optim.SGD(model.parameters(), rate), data, 200, F.mse_loss)

    run = run_at(lr)
    assert run.diagnosis.verdict == verdict
    assert run_at(run.diagnosis.fix.get("lr", lr)).loss == pytest.approx(0.0846, rel=0.01)
    assert ds.landscape(run.objective, run, size=5).masked == 0


def test_a_watched_run_has_a_report(tmp_path):
    model, x, y = zoo.task(zoo.normed, torch.float32)
    run = watched(model, SGD(model.parameters()), (x, y), 10)
    assert "Sequential" in run.report(tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("new_schedule", "name"),
    [
        (partial(optim.lr_scheduler.CosineAnnealingLR, T_max=30), "cosine"),
        (partial(optim.lr_scheduler.StepLR, step_size=10, gamma=0.5), "step"),
        (partial(optim.lr_scheduler.ExponentialLR, gamma=0.9), "exponential"),
    ],
)
def test_a_scheduler_is_recognised(new_schedule, name):
    model, x, y = zoo.task()
    optimizer = SGD(model.parameters())
    run = watched(model, optimizer, (x, y), 30, schedule=new_schedule(optimizer))
    assert (run.schedule.name, run.lr, run.notes) == (name, 0.1, ())
    again = ds.descend(run.objective, lr=0.1, schedule=run.schedule, steps=30)
    np.testing.assert_allclose(run.rates, again.rates)


def test_accumulated_batches_are_one_step():
    model, x, y = zoo.task()
    optimizer, whole = SGD(model.parameters()), F.cross_entropy(model(x[:8]), y[:8]).item()
    with ds.watch(model, optimizer, F.cross_entropy, (x, y)) as watcher:
        for rows in (slice(4), slice(4, 8)):
            watcher.record(loss := F.cross_entropy(model(x[rows]), y[rows]))
            (loss / 2).backward()
        optimizer.step()
    assert (watcher.run.losses.tolist(), watcher.run.batch_size) == ([pytest.approx(whole)], 8)


def test_steps_with_no_recorded_loss_still_count():
    model, x, y = zoo.task()
    optimizer = SGD(model.parameters())
    with ds.watch(model, optimizer, F.cross_entropy, (x, y)) as watcher:
        for step in range(9):
            train(model, optimizer, [(x, y)], watcher if step % 3 == 1 else None)
    assert watcher.run.steps == 9
    assert "6 steps had no recorded loss" in watcher.run.notes[0]


def test_an_error_passes_through_and_leaves_the_run_so_far():
    model, x, y = zoo.task()
    optimizer = SGD(model.parameters())
    with pytest.raises(KeyError), ds.watch(model, optimizer, F.cross_entropy, (x, y)) as watcher:
        train(model, optimizer, [(x, y)] * 2, watcher)
        early = watcher.run
        train(model, optimizer, [(x, y)], watcher)
        raise KeyError
    assert (early.steps, watcher.run.steps, watcher.run.stop) == (2, 3, "interrupted")
    assert not model._forward_pre_hooks


def test_only_what_the_optimiser_holds_is_a_parameter():
    model, x, y = zoo.task()
    run = watched(model, optim.NAdam(model[-1].parameters()), (x, y), 3)
    np.testing.assert_array_equal(run.params, zoo.weights_of(model[-1]))
    assert run.notes == ("Downslope has no NAdam, so its trials use adam.",)


def test_the_path_is_thinned_and_true():
    model, x, y = zoo.task(lambda: nn.Sequential(nn.Linear(4, 20_000), nn.Linear(20_000, 3)))
    twin, data = copy.deepcopy(model), (x[:2], y[:2])
    run = watched(model, optim.SGD(model.parameters(), 1e-4), data, 60)
    assert len(run.path) <= 13
    train(twin, optim.SGD(twin.parameters(), 1e-4), [data] * run.path_steps[2], None)
    np.testing.assert_array_equal(run.path[2], zoo.weights_of(twin))


def test_a_missing_zero_grad_is_noted():
    model, x, y = zoo.task()
    optimizer = SGD(model.parameters())
    optimizer.zero_grad = lambda: None
    assert "zero_grad" in watched(model, optimizer, (x, y), 3).notes[0]


def test_mistakes_in_using_it_are_named():
    model, x, y = zoo.task()
    with pytest.raises(ds.InputError, match="none of this model's parameters"):
        ds.watch(model, SGD(zoo.dense().parameters()), F.cross_entropy, (x, y))
    with pytest.raises(ds.InputError, match="needs a torch"):
        ds.watch(model, "adam", F.cross_entropy, (x, y))
    optimizer = SGD(model.parameters())
    with pytest.raises(ds.InputError, match="use up this iterator"):
        ds.watch(model, optimizer, F.cross_entropy, iter([(x, y)]))
    with ds.watch(model, optimizer, F.cross_entropy, (x, y)) as watcher:
        train(model, optimizer, [(x, y)] * 3, None)
    with pytest.raises(ds.InputError, match=r"watcher\.record\(loss\)"):
        _ = watcher.run
