"""The task, the classes, and the predictions file."""

import csv
import io
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables.table_forms import as_csv, save

from downslope.errors import InputError
from downslope.tables import Target, read_table, write_predictions


def written(target, *arrays):
    file = io.StringIO()
    write_predictions(file, target, *arrays)
    return list(csv.reader(io.StringIO(file.getvalue())))


@pytest.mark.parametrize(
    ("y", "task", "ambiguous"),
    [
        ([0.5, 1.5, 0.5, 1.5], "regression", False),
        (list(range(30)) * 9, "regression", False),
        ([70, 75, 80, 85, 85], "regression", False),
        ([0, 0, 1, 1], "classification", True),
        (list(range(10)) * 9, "classification", True),
        (["a", "b", "c"], "classification", False),
        ([True, False], "classification", False),
        (["TRUE", "false", "true"], "classification", False),
    ],
)
def test_the_task(y, task, ambiguous):
    target = Target.fit(y)
    assert (target.task, target.ambiguous) == (task, ambiguous)


def test_a_given_task_is_obeyed():
    assert_array_equal(Target.fit([0, 0, 1], task="regression").encode([0, 1]), [0.0, 1.0])
    assert Target.fit([0.5, 2.5], task="classification").classes == [0.5, 2.5]
    assert Target.fit(["1", "2", "x"], task="classification").classes == ["1", "2", "x"]


@pytest.mark.parametrize(
    "labels",
    [["-1", "+1"], ["+", "-"], ["no", "yes"], ["False", "True"], ["2", "010"], ["None", "mild"]],
)
def test_labels_come_back_as_typed(labels, tmp_path, either_size):
    table = read_table(save(tmp_path, as_csv(list(enumerate(labels * 3)), ["x", "y"])), target="y")
    target = Target.from_json(json.loads(json.dumps(Target.fit(table, "y").to_json())))
    assert target.classes == labels
    assert target.decode(target.encode(table)).tolist() == labels * 3


@pytest.mark.parametrize("y", [[3, -1, 3], [True, False], ["b", "a", "C"], [2**60, 2**60 + 1]])
def test_array_labels_keep_their_type(y):
    target, (classes, indices) = (
        Target.fit(y, task="classification"),
        np.unique(y, return_inverse=True),
    )
    assert_array_equal(target.decode(np.arange(len(classes))), classes, strict=True)
    assert_array_equal(target.encode(y), indices)


def test_spellings_of_one_class_are_merged_and_gaps_dropped():
    for y in ["Yes", "no", "yes ", "NA", "Yes"], ["1", "0", "1.0", "none", "1"]:
        target = Target.fit(y)
        assert set(target.classes) == {y[0], y[1]}
        assert_array_equal(target.rows(y), [0, 1, 2, 4])
        assert (
            target.notes[0] == "Dropped 1 row with no target." and "same class" in target.notes[1]
        )


def test_several_targets():
    columns = {"a": [1, 2, None], "x": [0, 0, 0], "b": [4, 5, 6]}
    target = Target.fit(columns, ["b", "a"])
    assert_array_equal(target.encode(columns, target.rows(columns)), [[4, 1], [5, 2]])
    assert written(target, [[0.1, 1e300]]) == [["prediction_b", "prediction_a"], ["0.1", "1e+300"]]


def test_declared_classes_and_an_unseen_label():
    target = Target.fit(["ash"], classes=["oak", "ash", "elm"])
    assert_array_equal(target.encode(["oak", "ash"]), [2, 0])
    with pytest.raises(InputError, match=r"row 2 .*'yew' is not among"):
        target.encode(["oak", "yew"])


def test_a_row_with_no_weight_makes_no_class():
    assert Target.fit(["a", "b", "c"], weights=[1, 0, 2]).classes == ["a", "c"]


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        (["a", "a", "a"], None, "only one class, 'a'"),
        ([1, 1, 1], None, "only one class"),
        ([None, None], None, "has no values"),
        ([1.5, np.inf], None, "row 2 .*infinite"),
        (["a", "b"], "regression", "row 1 .*'a' is not a number"),
        (["2020-01-01", "2020-01-02"], None, "holds dates"),
        ([f"id{at}" for at in range(50)], None, "too many to be classes"),
        (np.arange(30_003) // 3, "classification", "the limit is 10,000"),
        ([1, 2], "regresion", "Did you mean 'regression'"),
    ],
)
def test_refusals(y, task, message):
    with pytest.raises(InputError, match=message):
        Target.fit(y, task=task)


def test_no_cell_of_the_predictions_is_a_formula():
    labels = ["=1+1", "@cmd", "+x", "-2+3", "-1", "+2.5", 'say "a, b"', "x;=1"]
    target = Target.fit(labels)
    header, *rows = written(target, target.encode(labels), np.eye(8))
    assert [row[0] for row in rows] == ["'" + each for each in labels[:4]] + labels[4:]
    assert header == ["prediction", *(f"probability_{label}" for label in target.classes)]


def test_many_predictions_are_written_in_full():
    values = np.random.default_rng(0).lognormal(0, 50, 120_000)
    assert_array_equal(np.array(written(Target.fit(values), values)[1:], float)[:, 0], values)
    shares = np.random.default_rng(0).dirichlet([1, 1], 60_000)
    rows = written(Target.fit([0, 1], task="classification"), shares.argmax(axis=1), shares)
    assert_allclose(np.array(rows[1:], float), np.c_[shares.argmax(axis=1), shares], rtol=1e-8)
