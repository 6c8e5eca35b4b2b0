"""Every ordinary way to save a table gives the clean file's matrix, target and model."""

import io
import os
import subprocess
import sys
from datetime import date

import numpy as np
import pytest
from commands import downslope, fit
from numpy.testing import assert_allclose, assert_array_equal
from tables.table_forms import (
    HEADER,
    TEXT_FORMS,
    as_csv,
    changed,
    clean_rows,
    prepared,
    save,
    sometimes,
    totals,
)

from downslope.errors import InputError
from downslope.tables import Target, Upload, read_table


@pytest.fixture(scope="module")
def clean():
    return prepared(Upload("clean.csv", as_csv().encode()))


def assert_same(found, clean):
    assert_allclose(found[1], clean[1], rtol=0, atol=1e-12)
    assert_array_equal(found[2], clean[2])


def typed_rows():
    return [
        [town, float(area), int(price), int(rooms), date.fromisoformat(sold), garden, float(offer)]
        for town, area, price, rooms, sold, garden, offer in clean_rows()
    ]


def workbook(path, **sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_clean_file_is_read_as_written(clean):
    encoder, X, y = clean
    numbers = np.array([row[1:4] for row in clean_rows()], float)
    assert encoder.feature_names[:6] == [
        *["area", "price", "rooms"],
        *["town=Ayr", "town=Le Havre", "town=Málaga"],
    ]
    assert_allclose(X[:, :3], (numbers - numbers.mean(axis=0)) / numbers.std(axis=0), atol=1e-14)
    assert_array_equal(y, [float(row[-1]) for row in clean_rows()])


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_form(form, clean, tmp_path, either_size):
    path = save(tmp_path, TEXT_FORMS[form]())
    encoder, X, _ = found = prepared(path)
    assert_same(found, clean)
    again = read_table(path, like=encoder)
    assert_array_equal(encoder.transform(again, Target.fit(again, -1).rows(again)), X)


def fitted(path, folder):
    """The coefficients and intercept that `fit` finds, and what `predict` then gives."""
    found = fit(path, "--target", "-1", "--json", "--out", folder / "run").json
    predictions = downslope("predict", folder / "run", path).out.split()[1:]
    return [*found["coefficients"].values(), found["intercept"]], np.array(predictions, float)


@pytest.fixture(scope="module")
def clean_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return fitted(save(folder, as_csv()), folder)


def test_the_clean_model_is_the_least_squares_one(clean, clean_model):
    X, y = np.c_[clean[1], np.ones(60)], clean[2]
    assert_allclose(clean_model[1], X @ np.linalg.lstsq(X, y, rcond=1e-9)[0], rtol=1e-6)


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_form_through_the_command_line(form, clean_model, tmp_path):
    weights, predictions = fitted(save(tmp_path, TEXT_FORMS[form]()), tmp_path)
    if form == "row with no target":
        predictions = np.delete(predictions, 20)
    assert_allclose(weights, clean_model[0], rtol=1e-8)
    assert_allclose(predictions, clean_model[1], rtol=1e-8)


@pytest.mark.parametrize(
    "gap", ["NA", "?", "null", "#DIV/0!", "NaN", "n/a", "-", "None", " ", "#WERT!", "####"]
)
def test_gap_markers_are_empty_cells(gap, tmp_path, either_size):
    def with_gaps(mark):
        change = {name: sometimes(lambda _: mark) for name in ("area", "sold")}
        return prepared(save(tmp_path, as_csv(changed(**change))))

    found = with_gaps(gap)
    assert_same(found, with_gaps(""))
    assert "area (9)" in " ".join(found[0].notes)


@pytest.mark.parametrize(
    "name", ["a b/été (2).CSV", "s[1].csv", "it's*.Txt", "a=1/data", "x.csv.gz"]
)
def test_any_path(name, clean, tmp_path, either_size):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    save(tmp_path, "a,b\n1,2\n", "s1.csv")  # what `s[1].csv` would match as a pattern
    assert_same(prepared(save(tmp_path, as_csv(), name)), clean)


def test_standard_input(clean, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(as_csv().encode("utf-16"))))
    assert_same(prepared("-"), clean)


def test_an_ascii_locale_and_no_heavy_import(tmp_path):
    script = (
        "import sys; from downslope.tables import *; table = read_table(sys.argv[1]);"
        "print(ascii(Target.fit(table, 'town').classes), Encoder.fit(table).transform(table).ndim,"
        "{'duckdb', 'pandas', 'polars', 'pyarrow', 'scipy'} & set(sys.modules))"
    )
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-c", script, save(tmp_path, as_csv(), "été.csv")]
    done = subprocess.run(command, env=ascii_only, capture_output=True, text=True, check=True)
    assert done.stdout == "['Ayr', 'Le Havre', 'M\\xe1laga'] 2 set()\n"


def test_parquet(clean, tmp_path):
    frame = pytest.importorskip("pandas").DataFrame(typed_rows(), columns=HEADER)
    frame.index = [f"row {at}" for at in frame.index]
    frame.astype({"town": "category", "rooms": "uint8"}).to_parquet(tmp_path / "s[1].PARQUET")
    assert_same(prepared(tmp_path / "s[1].PARQUET"), clean)


def test_excel_with_a_title_and_a_total(clean, tmp_path):
    rows = [["Homes"], [], HEADER, *typed_rows(), [], totals()]
    path = workbook(tmp_path / "homes.XLSX", cover=[["About"]], data=[[None, *row] for row in rows])
    assert_same(prepared(path), clean)
    assert "Read the sheet 'data', not 'cover'." in read_table(path).notes


def test_excel_with_merged_titles_names_and_cells(tmp_path):
    rows = [["Sales"], [], ["Region", "Size", None, "Price"], [None, "Area", "Rooms", None]]
    rows += [["North", 50, 2, 1.5], [None, 60, 3, 2.5], ["South", 70, 1, 3.5], [None, 80, 5, 4.5]]
    path = workbook(tmp_path / "a.xlsx", sales=rows)
    book = pytest.importorskip("openpyxl").load_workbook(path)
    for cells in ["A1:D1", "A3:A4", "B3:C3", "D3:D4", "A5:A6", "A7:A8"]:
        book.active.merge_cells(cells)
    book.save(path)
    table = read_table(path)
    assert table.names == ["Region", "Area", "Rooms", "Price"]
    assert_array_equal(Target.fit(table, "Region").encode(table), [0, 0, 1, 1])


def test_choice_of_sheet(clean, tmp_path):
    path = workbook(
        tmp_path / "a.xlsx", old=[["a", "b"], *[[1, 2]] * 9], new=[HEADER, *typed_rows()]
    )
    assert read_table(path).names == ["a", "b"]
    assert_same(prepared(path, sheet="New"), clean)
    assert_same(prepared(path, sheet=-1), clean)
    with pytest.raises(InputError, match=r"Unknown sheet 'neu'.*old, new"):
        read_table(path, sheet="neu")


def test_partitions_are_columns(tmp_path):
    frame = pytest.importorskip("pandas").DataFrame(typed_rows(), columns=HEADER)
    frame.to_parquet(tmp_path / "homes", partition_cols=["town"])
    (tmp_path / "homes" / "_SUCCESS").touch()
    table = read_table(tmp_path / "homes", target="town")
    target = Target.fit(table, "town")
    towns = dict(zip(table.numbers("price"), target.decode(target.encode(table)), strict=True))
    assert towns == dict(zip(frame.price, frame.town, strict=True))
    assert "town" not in read_table(tmp_path / "homes" / "town=Ayr").names


def test_pieces_with_a_header_in_the_first_alone(clean, tmp_path):
    save(tmp_path, as_csv(clean_rows()[:30]), "a.csv")
    save(tmp_path, as_csv(clean_rows()[30:], None), "b.csv")
    save(tmp_path, "", "c.csv")
    assert_same(prepared(tmp_path), clean)


def test_folder_and_pattern_of_mixed_files(clean, tmp_path, either_size):
    rows = clean_rows()
    save(tmp_path, as_csv(rows[:20]), "part1.csv")
    save(tmp_path, as_csv([row[::-1] for row in rows[20:40]], HEADER[::-1], ";"), "part2.csv")
    frame = pytest.importorskip("pandas").DataFrame(typed_rows()[40:], columns=HEADER)
    frame.to_parquet(tmp_path / "part10.parquet")
    save(tmp_path, "not a table", "README.md")
    assert_same(prepared(tmp_path), clean)
    assert_same(prepared(str(tmp_path / "part*")), clean)
