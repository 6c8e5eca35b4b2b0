from pathlib import Path

import pytest
from commands import downslope, files_in, fit

import downslope as ds

THREE_RATES = [
    "compare",
    "sample:line",
    "--optimizer",
    "sgd",
    "--lr",
    "0.001,0.1,0.9",
    "--steps",
    "200",
]


def test_three_rates_on_the_reference_line():
    done = downslope(*THREE_RATES)
    assert [line.split() for line in done.out.splitlines() if line[:1].isdigit()] == [
        ["1", "0.1", "0.08460467672", "2.980081522", "1.998162519", "converged"],
        ["2", "0.001", "4.592857934", "1.766581113", "1.348043863", "too_slow"],
        ["3", "0.9", "3.819989951e210", "-3.333212861e105", "-2.577687759e105", "diverged"],
    ]
    assert Path("runs/compare-line-1/report.html").exists()


def test_a_compared_run_is_the_one_that_fit_gives(homes):
    shared = [homes, "--target", "price", "--steps", "60", "--json", "--no-report"]
    grid = [
        "--optimizer",
        "sgd,adam:beta1=0.8,eps=1e-6",
        "--lr",
        "0.03,1e9",
        "--batch-size",
        "8,full",
    ]
    rows = downslope("compare", *shared, *grid).json["runs"]
    assert [row["rank"] for row in rows] == list(range(1, 9)) and not Path("runs").exists()
    best = rows[0]
    typed = [
        "--optimizer",
        best["optimizer"],
        "--lr",
        best["lr"],
        "--batch-size",
        best["batch_size"],
    ]
    alone = downslope("fit", *shared, *typed).json
    assert (alone["coefficients"], alone["train_loss"]) == (best["coefficients"], best["loss"])


def test_with_batches_the_loss_shown_is_the_one_that_runs_are_ranked_by():
    words = ["compare", "sample:line", "--lr", "0.01,0.1", "--batch-size", "4", "--epochs", "3"]
    rows = downslope(*words, "--no-report", "--json").json["runs"]
    lines = [line.split() for line in downslope(*words, "--no-report").out.splitlines()]
    shown = [float(line[2]) for line in lines if line[:1] in (["1"], ["2"])]
    assert shown == pytest.approx([row["loss"] for row in rows])


def test_the_best_runs_options_give_that_run_in_fit():
    words = [
        "compare",
        "sample:diabetes",
        "--optimizer",
        "sgd,adam",
        "--steps",
        "40",
        "--no-report",
    ]
    best = downslope(*words).out.split("\nBest")[1].split()
    alone = fit("sample:diabetes", *best, "--steps", "40", "--json").json
    assert alone["train_loss"] == downslope(*words, "--json").json["runs"][0]["loss"]


def test_a_comparison_needs_a_list():
    assert "nothing to compare" in downslope("compare", "sample:line", status=2).err


def test_a_comparison_with_no_survivor_exits_1():
    done = downslope(
        "compare", "sample:line", "--lr", "1,9", "--steps", "900", "--no-report", status=1
    )
    assert "every run diverged" in done.out and "nan" not in done.out


def test_a_comparison_leaves_a_saved_run_and_its_report_alone():
    downslope("fit", "sample:line", "--out", "run")
    before = files_in("run")
    downslope(*THREE_RATES, "--out", "run")
    assert before.items() <= files_in("run").items() and Path("run/comparison.html").exists()


def test_minimize_finds_a_named_surfaces_minimum_and_saves_the_run():
    result = downslope("minimize", "rosenbrock", "--json").json
    assert result["params"] == pytest.approx({"x": 1, "y": 1})
    assert ds.Run.load(result["folder"]).params == pytest.approx([1, 1])
    assert Path(result["folder"], "report.html").exists()


def test_a_formula_may_begin_with_a_minus():
    out = downslope("minimize", "-1/cosh(x - 2)", "--start", "x=1", "--no-report").out
    assert "x = 2\n" in out and "value is -1\n" in out


def test_minimize_that_diverges_exits_1_and_replaces_no_model():
    fit("sample:line", "--out", "run")
    before = files_in("run")
    words = ["minimize", "x^2", "--lr", "1.5", "--steps", "50", "--out", "run", "--no-report"]
    assert "--lr" in downslope(*words, status=1).out
    assert before.items() <= files_in("run").items()


def test_a_typo_in_a_formula_is_pointed_at():
    *_, text, pointer = downslope("minimize", "x^2 + $y", status=2).err.rstrip().splitlines()
    assert text[pointer.index("^")] == "$"
