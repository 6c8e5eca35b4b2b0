import csv
import io
from pathlib import Path

import numpy as np
import pytest
from commands import downslope, files_in, fit

from downslope.tables import read_table


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def run(homes):
    return fit(homes, "--target", "price", "--drop", "sold", "--out", "run", "--json").json


def test_columns_are_matched_by_name_and_every_row_gets_a_prediction(run):
    Path("new.csv").write_text("note,town,area\nx,Ely,100\ny,Ayr,50\nz,Rye,\n")
    values = [
        float(row["prediction"]) for row in rows_of(downslope("predict", "run", "new.csv").out)
    ]
    (area, ely), base = run["coefficients"].values(), run["intercept"]
    assert values[:2] == pytest.approx([100 * area + ely + base, 50 * area + base])
    assert len(values) == 3 and values[1] < values[2] < values[0]


def test_classes_come_with_their_probabilities(homes):
    fit(homes, "--target", "sold", "--out", "run")
    done = downslope("predict", "run", homes, "--out", "new/out.csv")
    assert not done.out and "80 predictions" in done.err
    for row in rows_of(Path("new/out.csv").read_text()):
        assert float(row["probability_no"]) + float(row["probability_yes"]) == pytest.approx(1)
        assert float(row[f"probability_{row['prediction']}"]) >= 0.5


@pytest.mark.parametrize(
    ("out", "complaint"),
    [
        ("new.csv", "is an input"),
        ("link.csv", "is an input"),
        ("run/../homes.csv", "is an input"),
        ("run/run.json", "part of a saved run"),
        ("run", "is a folder"),
        ("out.xlsx", "plain CSV"),
        ("new.csv/out.csv", "Cannot write"),
    ],
)
def test_out_destroys_nothing(run, out, complaint):
    Path("new.csv").write_text("town,area\nEly,100\n")
    Path("link.csv").symlink_to("new.csv")
    before = files_in(".")
    assert complaint in downslope("predict", "run", "new.csv", "--out", out, status=2).err
    assert files_in(".") == before


@pytest.mark.parametrize(
    ("text", "complaint"), [("town\nEly\n", "'area'"), ("town,area\nEly,1\nAyr,big\n", "row 2")]
)
def test_a_bad_file_leaves_earlier_predictions_whole(run, text, complaint):
    Path("new.csv").write_text(text)
    Path("out.csv").write_text("earlier")
    before = files_in(".")
    assert complaint in downslope("predict", "run", "new.csv", "--out", "out.csv", status=2).err
    assert files_in(".") == before


def test_a_link_is_written_through_and_a_private_file_stays_private(run, homes):
    Path("out.csv").touch(mode=0o600)
    Path("latest.csv").symlink_to("out.csv")
    downslope("predict", "run", homes, "--out", "latest.csv")
    assert Path("latest.csv").is_symlink() and len(rows_of(Path("out.csv").read_text())) == 80
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "words",
    [
        "penguins.csv --target species --hidden 32",
        "california_housing.csv --target median_house_value",
        "concrete.csv --target strength",
        "auto-mpg.csv --target mpg --drop name",
        "winequality-white.csv --target quality --task regression",
        "bank.csv --target y",
        "letterdata.csv --target letter --optimizer adam --lr 0.03 --epochs 3",
        "ionosphere.csv --target -1",
        "mnist_5k.csv.gz --target -1 --hidden 16 --optimizer adam --lr 0.01 --epochs 5",
        "ENB2012_data.xlsx --target Y1 --drop Y2 --sheet 0",
    ],
)
def test_public_tables_fit_and_predict(shared_data, words):
    name, *options = words.split()
    result = fit(shared_data / name, *options, "--out", "run", "--json").json
    assert result["scores"]["loss"] < 0.85 * result["baseline"]["loss"]
    predicted = [
        row["prediction"] for row in rows_of(downslope("predict", "run", shared_data / name).out)
    ]
    table = read_table(shared_data / name)
    assert len(predicted) == table.rows
    if result["task"] == "regression":
        errors = np.array(predicted, float) - table.numbers(options[1])
        assert np.mean(errors**2) == pytest.approx(result["train_loss"])
    else:
        assert set(predicted) == set(map(str, result["classes"]))
