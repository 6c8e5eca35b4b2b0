"""A file to predict for is read as the training file was, whatever its own form."""

import json
import pickle

import pytest
from numpy.testing import assert_array_equal
from tables.table_forms import HEADER, all_numbers, as_csv, clean_rows, comma, dated, prepared

from downslope.errors import InputError
from downslope.tables import Encoder, Upload, read_table


def fitted(text):
    encoder, X, _ = prepared(Upload("train.csv", text.encode()))
    return Encoder.from_json(json.loads(json.dumps(encoder.to_json()))), X


def encoded(encoder, text):
    return encoder.transform(read_table(Upload("new.csv", text.encode()), like=encoder))


@pytest.mark.parametrize("trained_header", [HEADER, None])
@pytest.mark.parametrize("header", [HEADER, None])
@pytest.mark.parametrize("width", [7, 6])
@pytest.mark.parametrize("count", [1, 2, 60])
def test_with_or_without_header_and_target(trained_header, header, width, count):
    encoder, X = fitted(as_csv(header=trained_header))
    text = as_csv([row[:width] for row in clean_rows(count)], header and header[:width])
    assert_array_equal(encoded(encoder, text), X[:count])


def test_no_header_and_the_target_first():
    encoder, X, _ = prepared(Upload("t.csv", as_csv(header=None).encode()), column=0)
    assert_array_equal(encoded(encoder, as_csv([clean_rows()[0][1:]], None)), X[:1])


def test_any_order_and_extra_columns(either_size):
    encoder, X = fitted(as_csv())
    rows = [["x", *row[-2::-1]] for row in clean_rows()]
    header = ["extra", *(name.title() for name in HEADER[-2::-1])]
    assert_array_equal(encoded(encoder, as_csv(rows, header)), X)
    assert_array_equal(encoded(pickle.loads(pickle.dumps(encoder)), as_csv()), X)


def test_a_missing_column_is_named():
    encoder, _ = fitted(as_csv())
    with pytest.raises(InputError, match=r"Missing from new\.csv: column 'town'"):
        encoded(encoder, as_csv([row[1:] for row in clean_rows()], HEADER[1:]))
    with pytest.raises(InputError, match=r"has 2 features.*expecting 6"):
        encoded(encoder, "1,2\n")


def test_the_stored_spelling_settles_a_lone_row(either_size):
    row = "town;area;price;rooms;sold;garden\nAyr;{};9;1;{};no\n"
    commas, _ = fitted(as_csv(all_numbers(comma), separator=";"))
    expected = encoded(commas, row.format("1200", "2020-02-01"))
    assert_array_equal(encoded(commas, row.format("1.200", "2020-02-01")), expected)
    for spelling, cell in ("%d/%m/%Y", "01/02/2020"), ("%m/%d/%Y", "02/01/2020"):
        encoder, _ = fitted(dated(spelling))
        assert_array_equal(encoded(encoder, row.format("1200", cell)), expected)


@pytest.mark.parametrize(
    ("trained", "new", "values"),
    [
        ("x,y\n1.5,2\n2.5,3\n", "x\n1\n\n3\n\n", [1, 2, 3]),
        ("x,y\n1.5,2\n2.5,3\n", "x,z\n1,\n,\n\n3,\n,\n", [1, 2, 3]),
        ("x,y\n1.5,2\n2.5,3\n", "x,y\n1,2\n,\n3,4\n", [1, 3]),
        ("x,y\n1.5,2\n2.5,3\n", "x\n1 200\n2 400\n", [1200, 2400]),
        ("x,y\n1.5,2\n2.5,3\n", "x;z\n1,250;0,5\n", [1.25]),
        ("x;y\n1,5;2\n2,5;3\n", "1,5\n2,5\n", [1.5, 2.5]),
        ("x;y\n1,5;2\n2,5;3\n", "x,y\n1.250,3.5\n", [1.25]),
        ("x,y\n15%,2\n25%,3\n", "x\n15\n0.5\n", [15, 0.5]),
        ("x,y\n1970-01-13,2\n1970-01-15,3\n", "x\nFeb 1, 1970\n25571\n19700104", [31, 2, 3]),
        ("x,y\nLe Havre,2\nNew York,3\n", "New York\nLe Havre\n" * 4, [1, 0] * 4),
    ],
)
def test_one_input_in_another_form(trained, new, values, either_size):
    encoder, _ = fitted(trained)
    table = read_table(Upload("new.csv", new.encode()), like=encoder)
    assert_array_equal(encoder.raw(table).ravel(), values)


def test_fractions_where_percentages_were_are_refused():
    encoder, _ = fitted("x,y\n15%,2\n25%,3\n")
    with pytest.raises(InputError, match=r"0\.2 may mean 0\.2% or 20%"):
        encoded(encoder, "x\n0.2\n")


def test_what_is_unlike_training_is_said():
    encoder, _ = fitted(as_csv())
    assert read_table(Upload("t.csv", as_csv().encode()), like=encoder).notes == []
    row = "Rye,50000,,2,2020-01-01,no,1\n"
    notes = read_table(Upload("t.csv", f"{as_csv([])}{row}\n{row}".encode()), like=encoder).notes
    assert [note.split()[-1] for note in notes] == ["area.", "price.", "('Rye').", "4)."]


def test_a_row_of_gaps_gets_a_row(either_size):
    encoder, _ = fitted("x,z,y\n1,2,3\n3,6,4\n")
    assert_array_equal(encoded(encoder, "x,z\nNA,?\n3,\n"), [[0, 0], [1, 0]])
