"""What cells and rows are taken to mean, and what is refused."""

import gzip
import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables.table_forms import as_csv, clean_rows, prepared, save

from downslope.errors import InputError
from downslope.tables import SAMPLES, Encoder, Target, Upload, read_table
from downslope.tables.dates import parse_date
from downslope.tables.limits import MAX_COLUMNS
from downslope.tables.numerals import parse_number


def read(text):
    return read_table(Upload("t.csv", text.encode()))


def column(*cells, separator=","):
    return read(as_csv([[cell, at] for at, cell in enumerate(cells)], ["x", "y"], separator))


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "1,234.5": 1234.5,
        "1.234,5": 1234.5,
        "12,34,567": 1234567,
        "0,125": 0.125,
        "-$5": -5,
        "$-5": -5,
        "($1,200.00)": -1200,
        "5-": -5,
        "\N{MINUS SIGN}3": -3,
        "EUR 7": 7,
        "12.5 %": 12.5,
        "1,5e3": 1500,
        ".5": 0.5,
        "$ (7.50)": -7.5,
        "(3.2)%": -3.2,
        " $ -  ": 0,
        "24,-": 24,
        "$1.5M": 1.5e6,
        "2B": np.nan,
        "2020_01": np.nan,
        "1,2,3": np.nan,
        "1.2.3": np.nan,
        "10-20": np.nan,
        "(5": np.nan,
    }.items(),
)
def test_number_spellings(text, value):
    assert_array_equal(parse_number(text), value)


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1.200", "3.456"], ";", [1.2, 3.456]),
        (["1,200", "3,456"], ";", [1.2, 3.456]),
        (["1,200", "3,456"], ",", [1200, 3456]),
        (["1.200", "2,5"], ";", [1200, 2.5]),
        (["1.200", "950"], ";", [1200, 950]),
        (["1,200", "0,500"], ",", [1.2, 0.5]),
        (["1.5", "2,5"], ";", [1.5, 2.5]),
    ],
)
def test_the_decimal_mark_comes_from_evidence(cells, separator, values):
    assert_array_equal(column(*cells, separator=separator).numbers("x"), values)


def test_other_columns_settle_a_decimal_mark_and_it_is_said():
    table = read("a;b\n1.200;2,5\n3.456;7,25\n")
    assert_array_equal(table.numbers("a"), [1200, 3456])
    assert "decimal comma: a ('1.200')" in Encoder.fit(table).notes[0]


def test_dates_agree_with_the_standard_library():
    rng = np.random.default_rng(1)
    for seconds in rng.integers(0, 2 * 10**9, 50).tolist():
        moment = datetime(1970, 1, 1) + timedelta(seconds=seconds)
        for spelling in [
            "%Y-%m-%d %H:%M:%S",
            "%d/%m/%y %I:%M:%S %p",
            "%a, %d %b %Y %H:%M:%S +0100",
        ]:
            found = parse_date(moment.strftime(spelling), day_first=True)
            assert found == pytest.approx(seconds / 86400, abs=1e-9)


@pytest.mark.parametrize(
    ("text", "day"),
    {
        "2021Q3": "2021-07-01",
        "Q4 2021": "2021-10-01",
        "2021-W02": "2021-01-11",
        "Feb-19": "2019-02-01",
        "3/2020": "2020-03-01",
        "14. März 2021": "2021-03-14",
        "1er août 2021": "2021-08-01",
        "3 de enero de 2021": "2021-01-03",
        "12/25/58": "1958-12-25",
    }.items(),
)
def test_date_spellings(text, day):
    assert parse_date(text) == np.datetime64(day).astype(int)


@pytest.mark.parametrize(
    "spelling",
    ["{n}.5{star}", "{n} {unit}", "{sign}{n}", "{n}/{other}/2020", "{year}-03-{n:02}"],
)
def test_numbers_or_dates_that_disagree_are_refused_and_not_made_categories(spelling):
    def cell(n, odd):
        first, second = (n, 3) if odd or "other" not in spelling else (3, n)
        parts = {"star": "*" * odd, "unit": ["kg", "lb"][odd], "sign": "$€"[odd], "year": 19 + odd}
        return spelling.format(n=first, other=second, **parts)

    with pytest.raises(InputError, match="column 'x'"):
        Encoder.fit(column(*[cell(n, n % 2) for n in range(1, 29)]))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["02134", "94110", "02134"], "category"),
        (["01", "12", "07"], "number"),
        (["0830", "1745", "0905"], "number"),
        (["00012", "00450", "00007"], "number"),
        ([f"{n:04}" for n in range(970, 1020)], "number"),
        (["20200131", "20200229", "20211201"], "date"),
        (["20200131", "20200230", "20211201"], "number"),
    ],
)
def test_digits_that_are_codes_or_dates(cells, kind, either_size):
    assert column(*cells).meaning(0).kind == kind


def test_serial_numbers_are_pointed_out():
    notes = Encoder.fit(column(*range(43_800, 44_800, 50))).notes
    assert notes == ["Read as numbers, though they may be dates that lost their format: x."]


def test_the_target_s_name_shows_the_header():
    text = b"colour,class\nred,a\ncolour,b\nred,a\n"
    assert read_table(Upload("t.csv", text), target="class").names == ["colour", "class"]


def test_dates_that_read_two_ways_are_refused_unless_something_settles_them():
    with pytest.raises(InputError, match=r"column 'x'.*01/02/2020 may have the day or the month"):
        Encoder.fit(column("01/02/2020", "03/04/2020"))
    assert_array_equal(column("01/02/1970", "01/01/1971").numbers("x"), [31, 365])
    assert_array_equal(read("a,b\n02/01/1970,13/01/1970\n03/02/1970,\n").numbers("a"), [1, 33])


@pytest.mark.parametrize(("at", "cell"), [(1, "about 5"), (3, "two"), (4, "2021-02-30"), (6, "x")])
@pytest.mark.parametrize("row", [0, 30, 59])
def test_a_stray_word_is_named_by_row_and_column(row, at, cell, tmp_path, either_size):
    rows = clean_rows()
    rows[row][at] = cell
    name = as_csv([]).strip().split(",")[at]
    with pytest.raises(InputError, match=rf"row {row + 1}\b.*column '{name}': '{cell}' is not a"):
        prepared(save(tmp_path, as_csv(rows)))


def test_a_word_that_fills_half_a_number_column_is_still_a_stray():
    with pytest.raises(InputError, match="'pending' is not a number"):
        Encoder.fit(column(*np.arange(30) / 7, *["pending"] * 40))


def test_a_few_answers_that_are_mostly_numbers_are_categories():
    assert "x=5+" in Encoder.fit(column(*["1", "2", "3", "4", "5+"] * 6)).feature_names


def test_fractions_among_percentages_are_refused():
    with pytest.raises(InputError, match=r"row 3 .*'0.15'"):
        Encoder.fit(column("12%", "30%", "0.15", "7%"))


def test_a_fault_in_a_dropped_column_is_no_fault():
    table = column(*range(30), "oops", "inf")
    assert Encoder.fit(table, drop=["X"]).feature_names == ["y"]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("town,2019,2020\nAyr,5,7\nEly,6,9\nRye,1,2\n", ["town", "2019", "2020"], 3),
        ("0,1,y\n0.5,1.5,2.5\n0.1,0.2,0.3\n", ["0", "1", "y"], 2),
        ("0,1\n1,3\n2,5\n", ["column0", "column1"], 3),
        ("1,?,a\n2,5,b\n3,6,a\n", ["column0", "column1", "column2"], 3),
        ("colour,size\nred,big\nred,small\nblue,big\n", ["colour", "size"], 3),
        ("red,big\nred,small\nblue,big\n", ["column0", "column1"], 3),
        ("x,y\n1,2\n", ["x", "y"], 1),
        ("400,410,420,y\n" + "0.1,0.3,0.2,a\n0.2,0.1,0.4,b\n" * 3, ["400", "410", "420", "y"], 6),
        ("g,2020-01-01,2020-02-01\na,1,2\nb,3,4\n", ["g", "2020-01-01", "2020-02-01"], 2),
        ("male,age\nmale,3\nfemale,4\nmale,6\n", ["male", "age"], 3),
        ("g;x;y;n\n" + "a;1,5;2,5\nb;2,5;3,5;hi\n" * 7, ["g", "x", "y", "n"], 14),
        ("# of rooms,y\n1,2\n", ["# of rooms", "y"], 1),
        ("name,a,y\nAnn,0,1\nBo,1,0\nCy,1,1\nDi,1,1\nEd,1,0\nMax,0,0\n", ["name", "a", "y"], 6),
        ("g,y\ngood,1\naverage,2\npoor,1\ngood,1\naverage,2\npoor,1\n", ["g", "y"], 6),
        ("tags,y\na;b;c,1\nd;e;f,2\n", ["tags", "y"], 2),
        ("x,z,y\n1,1,5\n3,1,6\n1,3,8\n3,3,9\n2,2,7\n", ["x", "z", "y"], 5),
        ("m,g\nm,g\n1,2\n3,4\n", ["m", "g"], 2),
        ("Site,Leeds\nRows,3\n\nx,y\n1,2\n3,4\n5,6\n", ["x", "y"], 3),
        (",a,a,A\n0,1,2,3\n", ["column0", "a", "a_2", "A"], 1),
        ("town\nNew York\nLe Havre\n", ["town"], 2),
        ("x\n1,5\n\n2,5\n\n", ["x"], 3),
        ("x,y\n1,1\n1,1\n2,2\n4,4\n", ["x", "y"], 4),
        ("brand,y\nShell,1\nTotal,2\nShell,3\nTotal,6\n", ["brand", "y"], 4),
        ("grade,y\ngood,1\npoor,2\ngood,3\naverage,5\n", ["grade", "y"], 4),
        ('a,b\n"two\nlines, here",1\nc,2\n', ["a", "b"], 2),
    ],
)
def test_header_and_rows(text, names, rows):
    table = read(text)
    assert (table.names, table.rows) == (names, rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2\n3,4,5\n6,7\n", "line 3 has more cells"),
        (b"g,x,y\nSmith, J,1.5,2\n" + b"a,1.5,2\n" * 5, "line 2 has more cells"),
        (b"x   z   y\n1.5 2   3\n2.5     4\n3.5 1   7\n", "line 3 has 2 of 3 cells"),
        (b'{"x": 1, "y": 2}\n' * 5, "not a table"),
        ("a,b\n1,2\n".encode("utf-16-le"), "encoding that is not known"),
        (b'a,b\n1,2\n"3,4\n5,6\n', "line 3 opens a quote"),
        (gzip.compress(as_csv().encode())[:200], "Cannot read"),
        (bytes(range(256)) * 9, "not a table"),
        (b"PK\3\4" + bytes(99), "as a workbook"),
        (b"PAR1" + bytes(99), "as Parquet"),
        (b"a," * MAX_COLUMNS + b"a\n", "the limit is 20,000"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_broken_files(content, message, tmp_path, either_size):
    with pytest.raises(InputError, match=message):
        read_table(save(tmp_path, content))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.csv", "No such file: absent.csv"),
        ("*.csv", "No such file"),
        (".", "has no CSV or Parquet file"),
        ("https://example.invalid/a.csv", "is a URL"),
        ("sample:wines", "Did you mean 'wine'"),
    ],
)
def test_sources_that_are_not_there(source, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        read_table(source)


def test_files_whose_columns_disagree(tmp_path):
    save(tmp_path, "a,b\n1,2\n", "1.csv")
    save(tmp_path, "a,c\n1,2\n", "2.csv")
    with pytest.raises(InputError, match=r"1\.csv, .*2\.csv lacks 'b' and has 'c' too"):
        read_table(tmp_path)


def test_a_stray_word_is_placed_in_its_own_file(tmp_path):
    save(tmp_path, "a,b\n1,2\n3,4\n", "1.csv")
    save(tmp_path, "a,b\n5,6\n7,x\n9,8\n", "2.csv")
    with pytest.raises(InputError, match=re.escape("2.csv, row 2 (line 3), column 'b'")):
        Encoder.fit(read_table(tmp_path))


def test_finding_columns():
    table = read("Body Mass,1,z\n5,6,7\n")
    assert [table.find(key) for key in ("body_mass ", "1", "0", "-1", 2)] == [0, 1, 0, 2, 2]
    with pytest.raises(InputError, match="Did you mean 'Body Mass'"):
        table.find("body mas")
    with pytest.raises(InputError, match="from 0 to 2"):
        table.find(3)


def test_names_are_not_sql(tmp_path, large):
    names = ['a"); DROP TABLE t; --', "b' OR '1"]
    frame = pytest.importorskip("pandas").DataFrame([[1.5, 2.5]], columns=names)
    frame.to_parquet(tmp_path / "t.parquet")
    for path in tmp_path / "t.parquet", save(tmp_path, frame.to_csv(index=False)):
        table = read_table(path)
        assert table.names == names and table.numbers(names[1]) == 2.5


def test_the_line_sample_is_the_reference_line(line):
    table = read_table("sample:line")
    assert_array_equal(table.numbers("x"), line[0][:, 0])
    assert_array_equal(table.numbers(table.default_target), line[1])
    assert table.leave_unscaled


@pytest.mark.parametrize("name", SAMPLES[1:])
def test_bundled_samples_are_those_of_scikit_learn(name):
    from sklearn import datasets

    expected = getattr(datasets, f"load_{name}")(
        **({"scaled": False} if name == "diabetes" else {})
    )
    table = read_table(f"sample:{name}")
    assert table.names == [*expected.feature_names, table.default_target]
    assert_array_equal(
        Encoder.fit(table, keep_constant=True).raw(table), np.c_[expected.data, expected.target]
    )


@pytest.mark.parametrize(
    ("name", "target", "classes", "options"),
    [
        ("penguins.csv", "species", 3, {}),
        ("california_housing.csv", "median_house_value", 0, {}),
        ("concrete.csv", "strength", 0, {}),
        ("auto-mpg.csv", "mpg", 0, {"na_values": "?"}),
        ("winequality-white.csv", "quality", 7, {"sep": ";"}),
        ("bank.csv", "y", 2, {}),
        ("letterdata.csv", "letter", 26, {}),
        ("ionosphere.csv", -1, 2, {"header": None}),
        ("mnist_5k.csv.gz", -1, 10, {"header": None}),
        ("ENB2012_data.xlsx", "Y1", 0, {"engine": "openpyxl"}),
    ],
)
def test_public_tables_agree_with_pandas(name, target, classes, options, shared_data):
    pandas, path = pytest.importorskip("pandas"), shared_data / name
    reader = pandas.read_excel if name.endswith("xlsx") else pandas.read_csv
    frame = reader(path, **options).dropna(how="all").dropna(how="all", axis=1)
    table = read_table(path, target=target)
    assert (table.rows, table.width) == frame.shape
    for position, (_, series) in enumerate(frame.items()):
        assert (table.meaning(position).kind == "number") == (series.dtype.kind in "if")
        if series.dtype.kind in "if":
            assert_allclose(table.numbers(position), series, rtol=1e-15)
    assert len(Target.fit(table, target).classes) == classes
