"""Large files: many chunks, float32 storage, and surprises near the end."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables.table_forms import save

from downslope.errors import InputError
from downslope.tables import (
    Encoder,
    Survey,
    Target,
    TargetSurvey,
    files,
    open_table,
    read_table,
    scan,
    scan_csv,
)

ROWS = 12_000
RNG = np.random.default_rng(0)
VALUES = np.c_[RNG.normal(size=ROWS), 1e9 + RNG.random(ROWS), RNG.random(ROWS) * 1e-300]
LABELS = np.repeat(["-1", "+1"], ROWS // 2)
LATE = ROWS - 700


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, large):
    monkeypatch.setattr(scan, "_BATCH_CELLS", 0)
    monkeypatch.setattr(scan_csv, "_BUFFER", 2**16)


def lines():
    body = [
        f"{a!r},{b!r},{c!r},{label}"
        for (a, b, c), label in zip(VALUES.tolist(), LABELS, strict=True)
    ]
    return ["Readings", "", "a,b,c,y", *body]


def saved(folder, late=None, last=(), encoding="utf-8"):
    text = [*lines(), *last, ""]
    text[3 + LATE] = late or text[3 + LATE]
    return save(folder, "\n".join(text).encode(encoding))


def test_float32_storage_harms_no_column(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_EXACT_CELLS", 10_000)
    table = read_table(saved(tmp_path), target="y")
    assert [table.column(at).numbers.itemsize for at in range(3)] == [4, 8, 8]
    expected = Encoder.fit(VALUES).transform(VALUES)
    assert_allclose(Encoder.fit(table, target="y").transform(table), expected, atol=1e-6)
    assert Target.fit(table, "y").classes == ["-1", "+1"]


def test_a_late_stray_word(tmp_path):
    with pytest.raises(InputError, match=rf"row {LATE + 1}\b.*column 'b': 'n0ne'"):
        Encoder.fit(read_table(saved(tmp_path, "1,n0ne,1,+1")))


@pytest.mark.parametrize(
    ("late", "value"),
    [
        ("#DIV/0!,1,1,+1", np.nan),
        ('"$1,200.50",1,1,+1', 1200.5),
        ("7,1", 7),
        ("8,1,1,é", 8),
        ("9,1,1,+1\r", 9),
    ],
)
def test_a_late_surprise_loses_no_row(late, value, tmp_path):
    table = read_table(saved(tmp_path, late, encoding="cp1252"))
    assert_array_equal(table.numbers("a"), np.r_[VALUES[:LATE, 0], value, VALUES[LATE + 1 :, 0]])


def test_a_late_row_of_gaps_is_kept_for_predicting(tmp_path):
    encoder = Encoder.fit(read_table(saved(tmp_path)), drop=["y"])
    path = saved(tmp_path, ",,,", last=[",,,"])
    assert_array_equal(read_table(path).numbers("a"), np.delete(VALUES[:, 0], LATE))
    expected = np.where(np.arange(ROWS) == LATE, np.nan, VALUES[:, 0])
    assert_array_equal(read_table(path, like=encoder).numbers("a"), expected)


def test_a_late_long_row(tmp_path):
    with pytest.raises(InputError, match=f"line {LATE + 4} has more cells"):
        read_table(saved(tmp_path, "1,2,3,4,5"))


@pytest.mark.parametrize(
    "last", ["Total,1,2,", "{},{},{},".format(*VALUES.sum(axis=0)), "Source: a lab"]
)
def test_a_footer_after_many_chunks(last, tmp_path):
    table = read_table(saved(tmp_path, last=[last]))
    assert_array_equal(table.numbers("a"), VALUES[:, 0])
    assert table.notes[-1].startswith(f"Dropped row {ROWS + 1}")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_one_pass_over_chunks_equals_the_whole(suffix, tmp_path):
    late_towns = np.where(np.arange(ROWS) < 5000, None, RNG.choice(["Ayr", "Ely", "Rye"], ROWS))
    days = np.datetime64("2020-01-01") + np.arange(ROWS) // 9
    columns = {"a": np.sort(VALUES[:, 0]), "town": late_towns, "day": days, "y": LABELS}
    frame, path = pytest.importorskip("pandas").DataFrame(columns), tmp_path / f"t.{suffix}"
    getattr(frame, f"to_{suffix}")(path, index=False)
    survey, targets, sizes = Survey("y"), TargetSurvey("y"), []
    opened = open_table(path, target="y")
    for chunk in opened.chunks():
        survey.add(chunk)
        targets.add(chunk)
        sizes.append(chunk.rows)
    encoder, whole = pickle.loads(pickle.dumps(survey)).encoder(), Encoder.fit(frame, target="y")
    assert opened.estimated_rows == pytest.approx(ROWS, rel=0.01)
    assert sum(sizes) == ROWS and max(sizes) <= ROWS / 4
    assert encoder.feature_names == whole.feature_names
    assert targets.target().classes == ["-1", "+1"]
    second_pass = np.vstack([encoder.transform(chunk) for chunk in opened.chunks()])
    assert_allclose(second_pass, whole.transform(frame), atol=1e-11)
