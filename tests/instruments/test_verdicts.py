"""Each verdict, on runs whose outcome is known, and the fix that comes with it."""

import json
import pickle
import re

import numpy as np
import pytest
import torch
from torch import nn

import downslope as ds
from downslope.engine import progress
from downslope.instruments.diagnosis import has_diverged, verdict_of

TWO_ROWS = [[-10.0], [10.0]], [-30.0, 30.0]


def diagnosed(objective, **arguments):
    """The diagnosis, once its fix has been seen to end lower and its words to be fit to read."""
    run = ds.descend(objective, **arguments)
    diagnosis = run.diagnosis
    assert verdict_of(run) == diagnosis.verdict
    assert has_diverged(run) == (diagnosis.verdict == "diverged")
    assert not re.search(r"\b(nan|inf|None)\b|e\+|[{}]", str(diagnosis))
    if diagnosis.fix and diagnosis.verdict != "overfitting":
        fixed = ds.descend(objective, **arguments | diagnosis.fix)
        assert np.isfinite(fixed.loss) and not run.loss <= fixed.loss
    return diagnosis


def kinds(diagnosis):
    return {finding.kind for finding in diagnosis.findings}


@pytest.fixture
def waves():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.1 * rng.normal(size=400)


@pytest.mark.parametrize(("lr", "verdict"), [(0.001, "too_slow"), (0.9, "diverged")])
def test_a_failure_on_the_reference_line_gets_a_rate_that_converges(line, lr, verdict):
    objective = ds.Supervised(*line)
    diagnosis = diagnosed(objective, lr=lr, steps=200)
    assert diagnosis.verdict == verdict and diagnosis.fix.keys() == {"lr"}
    assert diagnosed(objective, steps=200, **diagnosis.fix).verdict == "converged"


def test_the_words_for_the_reference_line(line):
    objective = ds.Supervised(*line)
    assert diagnosed(objective, lr=0.9, steps=200).explanation == (
        "Diverged: the loss rose from 31.08 to 4.293e211 in 200 steps. At rate 0.9 every step "
        "overshoots: rates above 0.414 are unstable here. With lr=0.2, a trial converged to 0.0846."
    )
    healthy = diagnosed(objective, lr=0.1, steps=200)
    assert (healthy.verdict, healthy.fix, healthy.advice) == ("converged", {}, ())
    assert kinds(healthy) == {"noise_floor"}


@pytest.mark.parametrize("beta", [0.5, 0.9])
@pytest.mark.parametrize("kind", [ds.SGD, ds.Momentum, ds.Nesterov])
def test_each_rule_converges_just_below_its_limit_and_diverges_just_above(line, kind, beta):
    stability = {ds.SGD: 2, ds.Momentum: 2 + 2 * beta, ds.Nesterov: (2 + 2 * beta) / (1 + 2 * beta)}
    optimizer, limit = kind() if kind is ds.SGD else kind(beta), stability[kind] / 4.83598438
    for share, steps, verdict in (
        (0.99, 2000, "converged"),
        (1.01, 2000, "diverged"),
        (1.01, 20, "diverged"),
    ):
        arguments = {"optimizer": optimizer, "lr": share * limit, "steps": steps}
        assert diagnosed(ds.Supervised(*line), **arguments).verdict == verdict


def test_an_unscaled_column_is_named():
    x = np.arange(1000.0, 3000, 100)
    objective = ds.Supervised(x[:, None], 0.05 * x + 20, columns=["area"])
    diagnosis = diagnosed(objective, lr=0.01, steps=200)
    assert diagnosis.verdict == "diverged" and diagnosis.advice[0].startswith("Scale area")
    assert [(each.kind, each.columns) for each in diagnosis.findings] == [
        ("unscaled_columns", ("area",))
    ]
    crawling = diagnosed(objective, lr=1e-7, steps=200)
    assert crawling.verdict == "stuck" and "narrow_valley" in kinds(crawling)
    assert ds.descend(objective, steps=200, **crawling.fix).params == pytest.approx([0.05, 20])


@pytest.mark.parametrize(
    ("lr", "verdict", "found"),
    [
        (0.011, "diverged", set()),
        (0.01, "oscillating", set()),
        (0.0095, "converged", {"zigzag"}),
        (0.005, "converged", set()),
        (1e-6, "too_slow", set()),
    ],
)
def test_a_flat_or_finite_loss_fools_nobody(lr, verdict, found):
    diagnosis = diagnosed(ds.Supervised(*TWO_ROWS, intercept=False), lr=lr, steps=200)
    assert (diagnosis.verdict, kinds(diagnosis)) == (verdict, found)


@pytest.mark.parametrize("lr", [1e-4, 0.02, 0.3, 0.5])
def test_no_verdict_depends_on_the_targets_units(lr):
    x = np.linspace(0, 2, 20)
    found = [diagnosed(ds.Supervised(x, k * (3 * x + 2)), lr=lr, steps=200) for k in (1e-4, 1, 1e4)]
    assert len({each.verdict for each in found}) == 1


@pytest.mark.parametrize("arguments", [{}, {"lr": 0.1, "steps": 200}, {"lr": 50.0, "steps": 2000}])
def test_separable_classes_are_called_so(arguments):
    objective = ds.Supervised([[-2.0], [-1], [1], [2]], [0, 0, 1, 1], "binary_cross_entropy")
    diagnosis = diagnosed(objective, **arguments)
    assert diagnosis.is_healthy and kinds(diagnosis) == {"separable"}


def test_softmax_twice_is_not_blamed_on_the_rate():
    torch.manual_seed(0)
    labels = torch.arange(60) % 3
    data = 3 * torch.eye(3)[labels] + 0.1 * torch.randn(60, 3), labels
    model = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 3), nn.Softmax(dim=1))
    objective = ds.TorchModel(model, nn.CrossEntropyLoss(), data)
    diagnosis = diagnosed(objective, optimizer="adam", lr=0.05, steps=100)
    assert (diagnosis.verdict, diagnosis.fix) == ("stuck", {})
    assert "softmax_twice" in kinds(diagnosis) and "0.5514" in diagnosis.explanation


@pytest.mark.parametrize(
    ("text", "start", "verdict", "found"),
    [
        ("x^2 + (y^2 - 1)^2", (1, 0), "stuck", {"saddle"}),
        ("1 - exp(-x^2 - y^2)", (4, 4), "stuck", {"plateau"}),
        ("x^2 - y^2", (1, 0.01), "diverged", set()),
        ("x + y", (1, 0), "diverged", set()),
        ("x^2 + y^2 - 50", (0, 0), "converged", set()),
        ("x^2 + y^2 / 1000", (1, 30), "improving", {"narrow_valley"}),
    ],
)
def test_the_ground_under_a_formula(text, start, verdict, found):
    diagnosis = diagnosed(ds.Formula(text, dict(zip("xy", start, strict=True))), lr=0.1, steps=100)
    assert (diagnosis.verdict, kinds(diagnosis)) == (verdict, found)


def test_a_step_out_of_the_domain_is_not_called_growth():
    diagnosis = diagnosed(ds.Formula("x - log(x)", {"x": 3}), lr=10, steps=50)
    assert diagnosis.verdict == "diverged" and "undefined" in diagnosis.explanation


@pytest.mark.parametrize(("factor", "verdict"), [(-2, "diverged"), (0, "stuck")])
def test_a_wrong_gradient_is_not_blamed_on_the_rate(factor, verdict):
    diagnosis = diagnosed(ds.Function(lambda p: (p @ p, factor * p), [1.0, 2.0]), lr=0.1, steps=50)
    assert (diagnosis.verdict, kinds(diagnosis), diagnosis.fix) == (verdict, {"wrong_gradient"}, {})
    assert "overshoot" not in diagnosis.explanation


@pytest.mark.parametrize(
    ("arguments", "verdict", "changed"),
    [
        ({"lr": 0.1, "clip": 1e-4}, "too_slow", {"clip", "lr"}),
        ({"lr": 0.01, "schedule": ds.Exponential(0.5)}, "too_slow", {"schedule", "lr"}),
        ({"lr": 0.05, "optimizer": ds.AdamW(weight_decay=1)}, "stuck", {"optimizer"}),
        ({"lr": 0.1, "optimizer": ds.Momentum(0.999)}, "oscillating", {"optimizer", "lr"}),
        ({"lr": 5.0, "clip": 1.0}, "oscillating", {"lr"}),
    ],
)
def test_the_fix_changes_the_setting_that_is_at_fault(line, arguments, verdict, changed):
    diagnosis = diagnosed(ds.Supervised(*line), steps=400, **arguments)
    assert (diagnosis.verdict, diagnosis.fix.keys()) == (verdict, changed)


def test_batch_noise_is_named(line):
    objective = ds.Supervised(*line)
    mild = diagnosed(objective, lr=0.05, batch_size=4, epochs=30)
    assert mild.verdict == "converged" and "batch_noise" in kinds(mild)
    wild = diagnosed(objective, optimizer="momentum", lr=0.3, batch_size=8, epochs=30)
    assert wild.verdict == "oscillating" and "batch_noise" in kinds(wild)


@pytest.mark.parametrize(
    ("activation", "kind"), [("relu", "dead_units"), ("tanh", "saturated_units")]
)
def test_idle_units_are_counted(waves, activation, kind):
    objective = ds.Supervised(*waves, hidden=(16,), activation=activation)
    start = objective.start.copy()
    start[4 * 16 : 5 * 16] = -50  # the hidden biases
    diagnosis = diagnosed(objective, lr=0.02, steps=200, start=start)
    assert diagnosis.verdict == "stuck" and {kind, "no_gain"} <= kinds(diagnosis)
    assert "16 of 16" in diagnosis.explanation and "start" in diagnosis.fix


def test_no_gain_points_at_the_columns_or_at_the_penalty(waves):
    noise = np.random.default_rng(1).normal(size=400)
    useless = diagnosed(ds.Supervised(waves[0], noise), lr=0.1, steps=200)
    assert useless.verdict == "converged" and useless.advice[0].startswith("Add columns")
    crushed = diagnosed(ds.Supervised(*waves, l2=200), lr=0.004, steps=2000)
    assert "no_gain" in kinds(crushed) and "l2 is 200" in crushed.advice[0]


def test_a_large_target_is_named_and_rare_columns_are_not(waves):
    X, y = waves
    rare = np.where(np.arange(400) < 3, 0.01, 0)[:, None] - [0, 0.03]
    objective = ds.Supervised(np.column_stack([X, rare]), 1e5 * y, hidden=(16,))
    diagnosis = diagnosed(objective, optimizer="adam", lr=1e-3, steps=200)
    assert (diagnosis.verdict, kinds(diagnosis)) == ("too_slow", {"unscaled_target"})


def test_an_overfitting_fix_is_judged_on_validation_rows(waves):
    X, y = waves[0], waves[1] + np.random.default_rng(1).normal(size=400)
    objective = ds.Supervised(X[:40], y[:40], hidden=(64,))
    arguments = {"optimizer": "adam", "lr": 0.01, "steps": 500, "validation": (X[40:], y[40:])}
    run = ds.descend(objective, **arguments)
    assert run.diagnosis.verdict == "overfitting"
    fixed = ds.descend(objective, **arguments | run.diagnosis.fix)
    assert (
        ds.Supervised(X[40:], y[40:], hidden=(64,)).value(fixed.params)
        < 0.7 * run.validation_losses[-1]
    )
    assert fixed.diagnosis.verdict == "converged"


@pytest.mark.parametrize("stopping", [{"early_stopping": True}, {"keep_best": True}])
def test_keeping_the_best_weights_hides_no_failure(line, waves, stopping):
    assert diagnosed(ds.Supervised(*line), lr=0.9, steps=100, **stopping).verdict == "diverged"
    network = ds.Supervised(*waves, hidden=(32,))
    arguments = {"optimizer": "adam", "batch_size": 32, "epochs": 60} | stopping
    assert not diagnosed(network, lr=3, **arguments).is_healthy
    assert diagnosed(network, lr=0.01, **arguments).is_healthy


def test_a_fix_to_an_automatic_run_repeats_what_was_chosen(waves):
    objective = ds.Supervised(*waves, hidden=(16,))
    run = ds.descend(objective, steps=20)
    assert run.diagnosis.verdict == "improving"
    fixed = ds.descend(objective, **run.diagnosis.fix)
    assert (fixed.steps, fixed.lr, fixed.schedule) == (80, run.lr, run.schedule)


def test_an_interrupted_run_is_called_so(line):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught, progress.watching(interrupt):
        ds.descend(ds.Supervised(*line), lr=0.1, steps=10**9)
    assert caught.value.run.diagnosis.verdict == "interrupted"


def test_no_trial_is_run_on_data_that_has_changed(line):
    run = ds.descend(ds.Supervised(*line), lr=0.9, steps=20)
    line[0][3] = 7
    with pytest.raises(ds.InputError, match="has changed"):
        _ = run.diagnosis


def test_a_diagnosis_survives_json_and_pickle(line):
    diagnosis = diagnosed(
        ds.Supervised(*line), lr=0.05, optimizer=ds.AdamW(0.8, weight_decay=1), steps=400
    )
    assert diagnosis.fix == {"optimizer": ds.Adam(0.8)} and diagnosis.findings
    stored = json.dumps(diagnosis.to_json(), allow_nan=False)
    assert ds.Diagnosis.from_json(json.loads(stored)) == diagnosis
    assert pickle.loads(pickle.dumps(diagnosis)) == diagnosis


def test_a_healthy_long_run_takes_few_trial_steps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 10)).astype(np.float32)
    objective = ds.Supervised(X, np.sin(X[:, 0]) * X[:, 1], hidden=(32, 32))
    run = ds.descend(objective, optimizer="adam", lr=1e-3, batch_size=32, epochs=10)
    stepper, asked = objective.stepper, []

    def counting(settings, state, trace):
        asked.append(settings.steps - state.step)
        return stepper(settings, state, trace)

    objective.stepper = counting
    assert run.diagnosis.is_healthy
    assert 0 < sum(asked) < 0.3 * run.steps


def test_lbfgs_on_a_crease_has_not_converged():
    crease = ds.Formula("abs(1 - x) + 1000*abs(y - x^2)", {"x": -1, "y": 2})
    diagnosis = diagnosed(crease, optimizer="lbfgs", steps=1000)
    assert diagnosis.verdict == "stuck" and "kink" in diagnosis.explanation


def test_batch_norms_statistics_do_not_hide_a_tiny_rate():
    torch.manual_seed(0)
    X = torch.randn(200, 5)
    model = nn.Sequential(nn.Linear(5, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 1))
    objective = ds.TorchModel(model, nn.MSELoss(), (X, 2 * X[:, :1] + X[:, 1:2] ** 2))
    assert diagnosed(objective, lr=1e-5, batch_size=20, epochs=2).verdict == "too_slow"


def test_a_short_run_is_not_converged_just_because_its_rate_has_decayed(waves):
    objective = ds.Supervised(*waves, hidden=(32,))
    arguments = {"optimizer": "adam", "lr": 0.01, "batch_size": 32, "schedule": "cosine"}
    assert diagnosed(objective, epochs=10, **arguments).verdict == "improving"
    assert diagnosed(objective, epochs=500, **arguments).verdict == "converged"
