"""What the lab computes, against known values, the library and its own exports."""

import csv
import json
import math
import random
import re

import numpy as np
import pytest
from commands import fit
from lab_user import answer, outcome, run_script, scene, serve

import downslope as ds
from downslope.lab.patterns import PATTERNS
from downslope.objectives.surfaces import SURFACES

POINTS = {"points": [[0, 2.1], [1, 4.8], [2, 8.3], [3, 10.9]]}
RULES = [name for name in ds.Optimizer.known if name != "lbfgs"]
ROUTES = ["paths", "landscape", "model", "step", "diagnoses", "rate", "script", "history"]


def noisy_line(lr):
    return scene("sample:line", "table", lr=lr, steps=200)


@pytest.mark.parametrize(
    ("lr", "end", "verdict"),
    [
        (0.001, [1.766581113, 1.348043863], "too_slow"),
        (0.1, [2.980081522, 1.998162519], "converged"),
        (0.9, [-3.333212861e105, -2.577687759e105], "diverged"),
    ],
)
def test_the_reference_line(lab, lr, end, verdict):
    assert answer(lab, "paths", noisy_line(lr))["runs"][0]["points"][-1] == pytest.approx(end)
    [diagnosis] = answer(lab, "diagnoses", noisy_line(lr))
    assert diagnosis["verdict"] == verdict
    if verdict != "converged":
        fixed = noisy_line(lr) | {"runs": [diagnosis["fix"]["recipe"]]}
        assert answer(lab, "diagnoses", fixed)[0]["verdict"] == "converged"


@pytest.mark.parametrize(
    ("name", "bound"), [("sgd", 2), ("momentum", 3.8), ("nesterov", 3.8 / 2.8)]
)
def test_the_limit_is_the_chosen_optimisers(lab, name, bound):
    found = answer(lab, "rate", scene("x^2 + 10y^2", optimizer=name, start=[-4, 1]))
    assert found["limit"] == pytest.approx(bound / 20, rel=1e-3)


def test_the_limit_is_where_a_run_stops_settling_not_only_where_it_blows_up(lab):
    limit = answer(lab, "rate", scene("himmelblau", start=[-0.4, -4.2]))["limit"]
    bottom = [-3.779310, -3.283186]
    for share, settles in (0.97, True), (1.03, False):
        near = scene("himmelblau", start=np.add(bottom, 0.01).tolist(), lr=share * limit)
        assert (answer(lab, "paths", near)["runs"][0]["loss"] < 1e-6) == settles


def test_rivals_all_make_headway_and_none_leaps_off_the_map(lab):
    asked = scene("narrow_valley", steps=60)
    runs = answer(lab, "paths", asked | {"runs": answer(lab, "rivals", asked)})["runs"]
    assert len(runs) == 4
    assert all(max(run["losses"]) <= 52 and run["loss"] < 0.5 for run in runs)


def calculated(typeset):
    """The value of a line of arithmetic as the page shows it."""
    python = typeset.replace("\N{MULTIPLICATION SIGN}", "*").replace("\N{MINUS SIGN}", "-")
    python = re.sub(r"√([\d.e-]+)", r"√(\1)", python).replace("√", "sqrt")
    return eval(python.replace("²", "**2").replace("^", "**"), {"sqrt": math.sqrt})


@pytest.mark.parametrize("optimizer", RULES)
def test_a_steps_arithmetic_adds_up_to_the_next_point_of_the_path(lab, optimizer):
    recipe = {"optimizer": optimizer, "lr": 0.05, "batch_size": 2, "schedule": "cosine", "clip": 9}
    asked = scene("", "points", POINTS, steps=20, **recipe) | {"time": 3}
    path, worked = answer(lab, "paths", asked)["runs"][0]["points"], answer(lab, "step", asked)
    assert [each["next"] for each in worked["parameters"]] == pytest.approx(path[4])
    assert worked["arrows"]["step"] == pytest.approx(np.subtract(path[4], path[3]))
    for line in (line for each in worked["parameters"] for line in each["lines"]):
        assert calculated(line["sum"]) == pytest.approx(calculated(line["result"]), rel=2e-4)


def test_the_arrows_of_gradient_and_momentum_add_up_to_the_step(lab):
    asked = scene("x^2 + 10y^2", optimizer="momentum", lr=0.02, start=[-4, 1]) | {"time": 1}
    arrows = answer(lab, "step", asked)["arrows"]
    assert arrows["momentum"] == pytest.approx([0.9 * 0.16, 0.9 * -0.4])
    assert np.add(arrows["gradient"], arrows["momentum"]) == pytest.approx(arrows["step"])


@pytest.mark.parametrize(
    "asked",
    [
        scene("beale", optimizer="adam", settings={"beta1": 0.8}, start=[0.5, -1]),
        scene("sin(w) + w^2/9", optimizer="lbfgs"),
        scene("", "points", POINTS | {"loss": "huber", "loss_settings": {"delta": 0.3}}),
        scene("a*x^b + c", "points", POINTS | {"loss": "|p - y|^1.5"}, start=[1, 1, 0]),
        scene("moons", "pattern", {"hidden": [4], "seed": 3}, batch_size=16, schedule="cosine"),
        scene("sample:diabetes", "table", {"hidden": [4]}, batch_size=32, optimizer="adam"),
        scene("sample:wine", "table", {"task": "regression"}, clip=0.5),
    ],
    ids=lambda asked: asked["problem"]["text"],
)
def test_the_script_gives_the_same_numbers(lab, asked):
    asked = asked | {"runs": [*asked["runs"], {"optimizer": "momentum", "lr": 0.002, "steps": 9}]}
    _, losses = run_script(answer(lab, "script", asked))
    assert losses == [run["loss"] for run in answer(lab, "paths", asked)["runs"]]


def test_the_history_has_a_row_for_each_step(lab):
    rows = list(csv.DictReader(answer(lab, "history", noisy_line(0.1)).splitlines()))
    losses = [float(rows[step]["loss"]) for step in (0, 10, 50)]
    assert len(rows) == 200 and float(rows[0]["param bias"]) == 0
    assert losses == pytest.approx([31.07960519, 0.08949796727, 0.08501404464])


def test_no_cell_of_the_history_is_a_spreadsheet_formula(lab):
    key = answer(lab, "upload?name=t.csv", b"=1+1,y\n1,2.5\n2,4.1\n3,6.7\n4,8.2\n")["key"]
    header = next(csv.reader(answer(lab, "history", scene(key, "table")).splitlines()))
    assert "param =1+1" in header


def random_scene(rng):
    asked = rng.choice(
        [
            scene(rng.choice([*SURFACES, "ln(x) + y", "sqrt(w)", "a*b*c", "exp(x^2)", "0x"])),
            scene("", "points", {"points": [[1, 1]] * rng.choice([1, 3])}),
            scene("a/(x - b)", "points", POINTS | {"loss": "mae"}),
            scene(rng.choice(list(PATTERNS)), "pattern", {"hidden": rng.choice([[], [3]])}),
        ]
    )
    asked["runs"] = [
        {
            "optimizer": rng.choice(["sgd", "momentum", "adam", "lbfgs"]),
            "lr": 10.0 ** rng.choice([-300, -3, -1, 1, 30, 300]),
            "steps": rng.choice([1, 2, 40]),
            "batch_size": rng.choice([None, None, None, 1, 999]),
        }
        for _ in range(rng.choice([1, 2]))
    ]
    looks = {"view": rng.choice(["contour", "surface"]), "clock": rng.choice(["step", "epoch"])}
    return asked | looks | {"time": rng.choice([0, 1, 1e9]), "grid": 9}


@pytest.mark.parametrize("seed", range(40))
def test_any_scene_is_answered_or_refused_and_never_with_a_bare_nan(lab, seed, caplog):
    asked = random_scene(random.Random(seed))
    for route in ROUTES:
        reply = outcome(lab, route, asked)
        assert not caplog.text, (route, asked)
        assert route == "history" or not re.search(r"\bnan\b", json.dumps(reply), re.I), asked


def given(lab):
    opened = answer(lab, "catalogue")["given"]
    return {"problem": {"kind": "given", "seed": opened["seed"]}, "runs": [opened["recipe"]]}


def test_a_saved_fit_is_shown_in_its_own_units_and_can_be_trained_again(tmp_path):
    fitted = fit("sample:diabetes", "--out", tmp_path, "--json").json
    with serve(tmp_path) as lab:
        loss = answer(lab, "paths", given(lab))["runs"][0]["loss"]
        assert loss == pytest.approx(fitted["train_loss"])
        assert run_script(answer(lab, "script", given(lab)))[1] == [pytest.approx(loss)]
        again = answer(lab, "paths", scene("", "given", lr=0.2, steps=3000))
        assert again["runs"][0]["loss"] == pytest.approx(loss, rel=1e-3)


def test_a_saved_fit_whose_table_has_changed_is_replayed(tmp_path):
    (table := tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{i},{i * i}\n" for i in range(30)))
    fit(table, "--target", "y", "--out", tmp_path / "run")
    table.write_text(table.read_text().replace("841", "900"))
    with serve(tmp_path / "run") as lab:
        problem = answer(lab, "paths", given(lab))["problem"]
        assert not problem["is_live"] and "changed" in problem["about"]
        assert "replayed but not retrained" in outcome(lab, "paths", scene("", "given"))["refusal"]


def test_a_pytorch_run_opens_from_python_and_its_model_is_left_alone(capsys):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 1)
    )
    X, before = torch.randn(40, 3), {k: v.clone() for k, v in model.state_dict().items()}
    objective = ds.TorchModel(model, torch.nn.MSELoss(), (X, X.sum(1, keepdim=True)))
    run = ds.descend(objective, lr=0.05, batch_size=10, steps=12)
    with run.lab(port=0, browser=False, wait=False) as lab:
        assert answer(lab, "paths", given(lab))["runs"][0]["loss"] == run.loss
        assert len(answer(lab, "landscape", given(lab) | {"grid": 5})["trails"][0]["points"]) == 13
        assert answer(lab, "step", given(lab) | {"time": 5})["step"] == 5
        again = scene("", "given", lr=0.05, batch_size=10, steps=12)
        assert answer(lab, "paths", again)["runs"][0]["loss"] == run.loss
    assert all(torch.equal(before[name], value) for name, value in model.state_dict().items())
