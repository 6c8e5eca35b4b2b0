import shlex
from pathlib import Path

import numpy as np
import pytest
from commands import downslope, files_in, fit

from downslope.tables import read_table
from downslope.training.saving.saved import load_model, open_saved


def test_the_reference_line_is_printed_as_a_rule():
    done = fit("sample:line")
    assert "y = 2.98x + 2.00\n" in done.out
    assert all(part in done.out for part in ("constant guess", "converged", "log scale"))
    assert "100 rows" in done.err and "runs/line-1" in done.err and "runs/" not in done.out


def test_json_is_alone_on_standard_output_and_in_the_files_units(homes):
    result = fit(homes, "--target", "price", "--drop", "sold", "--json").json
    table = read_table(homes)
    in_ely = [line.split(",")[1] == "Ely" for line in Path(homes).read_text().split()[1:]]
    X = np.column_stack([table.numbers("area"), in_ely, np.ones(80)])
    weights, squares = np.linalg.lstsq(X, table.numbers("price"))[:2]
    assert [*result["coefficients"].values(), result["intercept"]] == pytest.approx(weights)
    assert result["train_loss"] == pytest.approx(squares[0] / 80)
    assert (result["rows"], result["task"], result["loss"]) == (80, "regression", "mse")
    assert {"optimizer", "lr", "verdict", "explanation", "fix", "folder"} <= result.keys()


def test_a_rule_has_the_digits_that_its_cancelling_terms_need():
    years = np.arange(2000, 2020)
    Path("t.csv").write_text("year,y\n" + "".join(f"{x},{1.23456 * (x - 2000)}\n" for x in years))
    right = fit("t.csv", "--target", "y").out.split("y = ")[1].split("\n")[0]
    slope, intercept = right.split(" * year ")
    printed = float(slope) * years + float(intercept.replace(" ", ""))
    assert printed == pytest.approx(1.23456 * (years - 2000), abs=0.25)


def test_what_is_typed_reaches_the_run(homes):
    typed = (
        "--target price --hidden 8,4 --activation tanh --dropout 0.1 --l2 0.001 --clip 2 --seed 3 "
        "--loss huber:500 --optimizer adam:beta1=0.8,eps=1e-6 --schedule cosine:0.1:warmup=5 "
        "--lr 0.02 --batch-size 16 --epochs 7 --validation 25% --out run"
    )
    assert "0.02 on standardised columns" in fit(homes, *typed.split()).out
    saved = open_saved("run").reopened()
    settings, objective = saved.run.settings, saved.run.objective
    assert (settings.optimizer.beta1, settings.optimizer.eps, settings.lr) == (0.8, 1e-6, 0.02)
    assert (settings.schedule.end, settings.schedule.warmup, settings.clip) == (0.1, 5, 2)
    assert (settings.batch_size, settings.steps, settings.seed) == (16, 7 * 4, 3)
    assert (saved.model.hidden, saved.model.loss.delta) == ((8, 4), 500)
    assert (objective.network.activation.name, objective.network.dropout) == ("tanh", 0.1)
    assert (objective.l2, objective.n_rows) == (0.001, 60)


def test_weights_of_rows_and_of_classes():
    Path("t.csv").write_text("x,w,y\n0,3,0\n0,1,10\n1,1,5\n1,0,1e6\n")
    result = fit("t.csv", "--target", "y", "--task", "regression", "--weight", "w", "--json").json
    assert (result["intercept"], result["coefficients"]) == (
        pytest.approx(2.5),
        {"x": pytest.approx(2.5)},
    )
    Path("c.csv").write_text("x,y\n" + "0,no\n0,yes\n1,no\n1,yes\n" * 3)
    result = fit("c.csv", "--target", "y", "--class-weight", "yes=4", "--l2", "0", "--json").json
    assert result["intercept"] == pytest.approx(np.log(4))


def test_a_name_may_hold_a_comma():
    rows = "".join(f"{x},{x % 3},{x % 2},{2 * x + 0.5}\n" for x in range(9))
    Path("t.csv").write_text(f'x,"a, b",c,"Price, EUR"\n{rows}')
    result = fit("t.csv", "--target", "Price, EUR", "--drop", "a, b", "--drop", "c", "--json").json
    assert result["coefficients"] == {"x": pytest.approx(2)}
    assert fit("t.csv", "--target", "x,c", "--json").json["target"] == ["x", "c"]


def test_a_formula_with_a_validation_file():
    Path("t.csv").write_text("t,y\n" + "".join(f"{t},{3 * np.exp(-t / 2)}\n" for t in range(8)))
    words = "t.csv --target y --formula a*exp(-b*t) --start a=1,b=1 --validation t.csv"
    out = fit(*words.split()).out
    assert "a = 3\n" in out and "b = 0.5\n" in out and "8 held-out rows" in out


@pytest.mark.parametrize(
    ("words", "verdict"),
    [
        ("fit sample:line --lr 0.9 --steps 200", "diverged"),
        ("fit sample:line --lr 0.001 --epochs 200", "too_slow"),
        ("fit sample:line --lr 0.1 --epochs 5", "improving"),
        ("minimize x^2+(y^2-1)^2 --start x=1,y=0 --lr 0.1 --steps 200", "stuck"),
    ],
)
def test_the_printed_fix_is_a_command_that_ends_lower(words, verdict):
    words = [*words.split(), "--no-report"]
    out = downslope(*words, status=int(verdict == "diverged")).out
    assert f"{verdict}:" in out
    fix, _, gone = out.split("\nFix ")[1].split("\n")[0].removesuffix(")").partition("(and no ")
    before = downslope(*words, "--json", status=int(verdict == "diverged")).json
    if gone:
        del words[words.index(gone) : words.index(gone) + 2]
    after = downslope(*words, *shlex.split(fix), "--json").json
    key = "train_loss" if words[0] == "fit" else "loss"
    assert after[key] < before[key]


def test_a_diverged_run_replaces_no_model():
    fit("sample:line", "--out", "run")
    before = files_in("run")
    result = fit("sample:line", "--lr", "50", "--steps", "900", "--out", "run", "--json", status=1)
    assert (result.json["verdict"], result.json["train_loss"]) == ("diverged", None)
    assert before.items() <= files_in("run").items()
    assert "diverged" in downslope("predict", result.json["folder"], "sample:line", status=2).err
    fit("sample:line", "--out", "run")
    assert not Path(result.json["folder"]).exists()


def test_each_run_without_out_gets_a_fresh_folder():
    folders = [fit("sample:line", "--json").json["folder"] for _ in range(2)]
    assert folders == ["runs/line-1", "runs/line-2"]


def test_the_report_is_written_and_no_file_of_the_users_is_touched():
    Path("run/run.checkpoint").mkdir(parents=True)
    for name in ("report.html", "notes.json", "arrays.npz", "run.checkpoint/run.json"):
        Path("run", name).write_text("mine")
    theirs = files_in("run")
    for _ in range(2):
        assert "run/report-2.html" in downslope("fit", "sample:line", "--out", "run").err
    assert "onverged" in Path("run/report-2.html").read_text()
    fit("sample:line", "--out", "run")
    assert theirs.items() <= files_in("run").items() and not Path("run/report-2.html").exists()


def test_a_users_own_run_json_is_refused_before_any_work():
    Path("run.json").write_text('{"mine": 1}')
    assert "run.json was not written by Downslope" in fit("absent.csv", "--out", ".", status=2).err
    assert files_in(".") == {"run.json": b'{"mine": 1}'}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "No data was given"),
        ("absent.csv --target y", "No such file: absent.csv"),
        ("homes.csv", "target"),
        ("homes.csv --target prize", "Did you mean 'price'"),
        ("homes.csv --target price --out homes.csv", "is a file"),
        ("homes.csv --target price --out homes.csv/run", "is a file"),
        ("homes.csv --target price --validation absent.csv", "No such file"),
        ("homes.csv --target price --loss binary_cross_entropy", "too many to be classes"),
        ("homes.csv --target price --activation tanh", "--hidden"),
        ("homes.csv --target price --out=", "empty"),
        ("sample:line --batch-size 0", "--batch-size must be"),
        ("sample:line --lr fast", "--lr takes a number"),
        ("sample:line --lr -1", "above 0"),
        ("sample:line --lr nan", "finite"),
        ("sample:line --lr 0.1,0.2", "compare"),
        ("sample:line --optimizer sgd,adam", "compare"),
        ("sample:line --optimizer adamm", "Did you mean 'adam'"),
        ("sample:line --optimizer adam:beta=0.5", "Did you mean 'beta"),
        ("sample:line --optimizer sgd:1", "no settings"),
        ("sample:line --loss quantile:2", "below 1"),
        ("sample:line --hidden 8,x", "--hidden"),
        ("sample:line --hidden 0", "layer"),
        ("sample:line --hidden 900000,900000", "parameters"),
        ("sample:line --hidden 8 --activation rulu", "Did you mean 'relu'"),
        ("sample:line --batch-size half", "--batch-size"),
        ("sample:line --epochs 0", "epochs"),
        ("sample:line --epochs x", "--epochs"),
        ("sample:line --steps 5 --epochs 5", "Both"),
        ("sample:line --validation 1.5", "below 1"),
        ("sample:line --formula a*x --start a", "a=1,b=2"),
        ("sample:line --formula a*x+)", "^"),
        ("homes.csv --target price --sheet 2", "sheet"),
        ("sample:line --rate 1", "No such option"),
        ("--resume absent", "no such folder"),
    ],
)
def test_bad_input_gets_a_short_error_and_leaves_nothing(homes, words, complaint):
    done = fit(*words.split(), status=2)
    assert complaint in done.err and "Error:" in done.err and not done.out
    assert [path.name for path in Path().iterdir()] == [homes]


def test_a_run_is_reopened_from_anywhere_while_its_data_is_unchanged(homes, monkeypatch, tmp_path):
    fit(homes, "--target", "sold", "--out", "run")
    monkeypatch.chdir("run")
    saved = open_saved(".").reopened()
    assert saved.is_live and saved.run.objective.value(saved.run.params) == saved.run.loss
    with (tmp_path / homes).open("a") as file:
        file.write("50,Ayr,no,105000\n")
    with pytest.raises(ValueError, match="has changed"):
        open_saved(".").reopened()
    assert load_model(".").predict({"area": [139], "town": ["Ayr"], "price": [283000]}) == ["yes"]


def test_a_fix_for_an_automatic_network_keeps_its_penalty():
    words = "sample:digits", "--hidden", "16", "--epochs", "1"
    (line,) = (line for line in fit(*words).out.splitlines() if line.startswith("Fix"))
    before, after = (fit(*words, *more, "--json").json for more in ([], line.split()[1:]))
    assert after["l2"] == pytest.approx(before["l2"], rel=0.01)
    assert before["l2"] > 0
    assert after["train_loss"] < before["train_loss"]
