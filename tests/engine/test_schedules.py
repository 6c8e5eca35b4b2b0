import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.optim import lr_scheduler

import downslope as ds

PAIRS = [
    ("constant", lambda rule: lr_scheduler.ConstantLR(rule, 1)),
    ("step", lambda rule: lr_scheduler.StepLR(rule, 20)),
    (ds.Step(every=7, gamma=0.5), lambda rule: lr_scheduler.StepLR(rule, 7, 0.5)),
    (ds.Exponential(0.95), lambda rule: lr_scheduler.ExponentialLR(rule, 0.95)),
    ("linear", lambda rule: lr_scheduler.LinearLR(rule, 1, 0, 60)),
    (ds.Cosine(end=0.1), lambda rule: lr_scheduler.CosineAnnealingLR(rule, 60, 0.01)),
    ("one_cycle", lambda rule: lr_scheduler.OneCycleLR(rule, 0.1, 60, cycle_momentum=False)),
]


@pytest.mark.parametrize(("schedule", "theirs"), PAIRS)
def test_rates_agree_with_pytorch(line, schedule, theirs):
    rule = torch.optim.SGD([torch.zeros(1)], 0.1)
    scheduler, rates = theirs(rule), []
    for _ in range(60):
        rates += scheduler.get_last_lr()
        rule.step()
        scheduler.step()
    run = ds.descend(ds.Supervised(*line), lr=0.1, schedule=schedule, steps=60)
    assert_allclose(run.rates, rates, 1e-9)


@pytest.mark.parametrize("schedule", ds.Schedule.known.values())
@pytest.mark.parametrize("warmup", [10, 0.2])
def test_warm_up_comes_first_and_the_schedule_spans_the_rest(schedule, warmup):
    factors = schedule(warmup=warmup).factors(np.arange(50), 50)
    plain = schedule().factors(np.arange(40), 40)
    assert_allclose(factors, [*np.arange(1, 11) / 10 * plain[0], *plain])


def test_the_recorded_rate_is_the_one_applied(line):
    objective = ds.Supervised(*line)
    run = ds.descend(objective, lr=0.1, schedule=ds.Cosine(warmup=3), steps=10)
    gradients = [objective(point)[1] for point in run.path[:-1]]
    assert_allclose(np.diff(run.path, axis=0), -run.rates[:, None] * gradients, 1e-9)
