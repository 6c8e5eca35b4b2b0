"""From columns to features, and back from JSON."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from tables.table_forms import save

from downslope.errors import InputError
from downslope.tables import Encoder, Target, as_table, giveaways, read_table


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    values = rng.normal(3, 2, (300, 6)) * (rng.random((300, 6)) < 0.4)
    values[:, 2], values[:, 4] = 0, 5
    values[::17, 1] = np.nan
    return values


def mixed(rows=400):
    rng = np.random.default_rng(0)
    return {
        "size": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(5, 2, rows)),
        "town": rng.choice([*"ABCDEF", None], rows, p=[0.5, 0.3, 0.1, 0.004, 0.003, 0.003, 0.09]),
        "day": np.datetime64("2020-01-01") + rng.integers(0, 800, rows),
        "new": rng.random(rows) < 0.3,
    }


def test_agrees_with_scikit_learn_on_the_training_rows_alone(X):
    from sklearn.preprocessing import StandardScaler

    encoder, varying = Encoder.fit(X, np.arange(200)), [0, 1, 3, 5]
    expected = np.nan_to_num(StandardScaler().fit(X[:200, varying]).transform(X[:, varying]))
    assert_array_equal(encoder.sources, varying)
    assert_allclose(encoder.transform(X), expected, atol=1e-14)
    assert_allclose((encoder.raw(X) - encoder.shift) / encoder.scale, expected, atol=1e-14)
    narrow = encoder.transform(np.asfortranarray(X), [7, 3], np.float32)
    assert narrow.flags.c_contiguous and narrow.dtype == np.float32
    assert_allclose(narrow, expected[[7, 3]], rtol=1e-6)


def test_whole_weights_are_repeated_rows():
    columns = mixed()
    weights = np.random.default_rng(1).integers(0, 4, 400)
    columns["size"][weights.argmin()], columns["town"][weights.argmin()] = np.inf, "unweighted"
    weighted = Encoder.fit(columns, weights=weights)
    repeated = Encoder.fit({name: np.repeat(cells, weights) for name, cells in columns.items()})
    assert weighted.feature_names == repeated.feature_names
    assert_allclose(weighted.transform(mixed()), repeated.transform(mixed()), atol=1e-12)


def test_small_weights_pool_nothing_more():
    small = Encoder.fit(mixed(), weights=np.full(400, 1e-4))
    assert small.feature_names == Encoder.fit(mixed()).feature_names


@pytest.mark.parametrize("weights", [[1, 1], [1, -1, 1], [1, np.nan, 1], [0, 0, 0]])
def test_bad_weights(weights):
    with pytest.raises(InputError, match="weight"):
        Encoder.fit([[1], [2], [3]], weights=weights)


@pytest.mark.parametrize("factor", [1e-300, 1e-30, 1e30, 1e300])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_any_scale(X, factor, form):
    assert_allclose(Encoder.fit(form(X * factor)).scale / factor, Encoder.fit(X).scale, rtol=1e-13)
    assert_allclose(
        Encoder.fit(X * factor).transform(X * factor), Encoder.fit(X).transform(X), atol=1e-13
    )


def test_a_small_spread_on_a_huge_offset():
    small = np.random.default_rng(0).integers(0, 64, (100_000, 1)) / 8
    found = Encoder.fit(small + 2.0**40).transform(small + 2.0**40, dtype=np.float32)
    assert_allclose(found, (small - small.mean()) / small.std(), atol=2e-4)


def test_rounding_in_the_last_digit_is_constant():
    assert Encoder.fit([[0.3, 1], [0.1 + 0.2, 2]]).feature_names == ["column1"]


def test_constant_columns_are_kept_where_they_are_needed(X):
    assert len(Encoder.fit(X, keep_constant=True).scale) == 6
    assert_array_equal(Encoder.fit(X, center=False).transform(X)[:, 4], 5)
    assert_array_equal(Encoder.fit([[7], [7]]).transform([[7]]), [[0]])
    with pytest.raises(InputError, match="identifiers or free text: id"):
        Encoder.fit({"id": [f"n{at}" for at in range(30)]})


@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array]
)
def test_sparse_is_scaled_as_dense_is_but_not_centred(X, form):
    weights, matrix = np.arange(300) % 3, form(X)
    dense, thin = Encoder.fit(X, weights=weights), Encoder.fit(matrix, weights=weights)
    found = thin.transform(matrix, [5, 0, 17])
    assert found.format == "csr" and not thin.shift.any()
    assert_allclose(
        found.toarray() - dense.shift / dense.scale, dense.transform(X, [5, 0, 17]), atol=1e-14
    )
    assert_allclose(dense.raw(matrix).toarray(), dense.raw(X))
    assert_array_equal(matrix.toarray(), X)


def test_a_matrix_too_large_to_be_dense():
    huge = sparse.eye_array(500_000, format="csr")
    assert Encoder.fit(huge).transform(huge).nnz == 500_000


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, np.ndarray.tolist])
def test_infinity_is_named(X, form):
    encoder, X[40, 3] = Encoder.fit(X), -np.inf
    for work in Encoder.fit, encoder.transform, encoder.raw:
        with pytest.raises(InputError, match=r"row 41 \(index 40\), column 'column3'.*infinite"):
            work(form(X))


def test_a_value_past_float32_is_named():
    with pytest.raises(InputError, match=r"row 2 .*too large"):
        Encoder.fit([[0.0], [1.0]]).transform([[0.0], [1e60]], dtype=np.float32)


def test_a_clean_array_is_not_copied():
    X = np.random.default_rng(0).normal(size=(9, 3)).astype(np.float32)
    encoder = Encoder.fit(X)
    assert encoder.raw(X) is X
    assert_array_equal(encoder.raw(X * 1e30), X * 1e30)


def test_categories():
    towns = ["Ayr"] * 600 + ["Ely"] * 300 + [None] * 98 + ["Rye", "Ham"]
    encoder = Encoder.fit({"t": towns})
    assert encoder.feature_names == ["t=(missing)", "t=Ayr", "t=Ely", "t=(other)"]
    assert_array_equal(encoder.raw({"t": ["NA", " AYR", "Ely.", "new"]}), np.eye(4))
    assert "Rare categories pooled: t (2)." in encoder.notes


def test_an_unseen_category_is_the_average_one():
    encoder = Encoder.fit({"t": [*"aabc"]})
    assert_array_equal(encoder.transform({"t": ["z", None]}), np.zeros((2, 3)))


def test_capitals_are_kept_where_they_are_the_difference():
    assert len(Encoder.fit({"gene": ["AA", "Aa", "aa"] * 3}).scale) == 3
    assert len(Encoder.fit({"letter": [*"abcdeABCDE"] * 3}).scale) == 10
    assert len(Encoder.fit({"answer": [*"yYnN"] * 3}).scale) == 1


def test_a_column_that_counts_upward_stays():
    assert Encoder.fit({"id": range(50), "code": [f"c{at}" for at in range(50)]}).feature_names == [
        "id"
    ]


def test_date_features_carry_season_weekday_and_hour():
    pandas = pytest.importorskip("pandas")
    moments = pandas.date_range("2019-01-01", periods=3000, freq="7h")
    y = 3 * (moments.day_of_week == 5) + np.cos(moments.hour * np.pi / 12 + 1)
    y += np.sin(moments.day_of_year * 2 * np.pi / 365.25)
    features = Encoder.fit({"when": moments}).transform({"when": moments.astype(str)})
    fitted = features @ np.linalg.lstsq(features, y - np.mean(y))[0]
    assert_allclose(fitted, y - np.mean(y), atol=0.03)


def test_monthly_dates_get_no_weekday():
    months = np.datetime64("2015-01") + np.arange(80)
    assert Encoder.fit({"d": months}).feature_names == [
        "d (days)",
        "d (season sin)",
        "d (season cos)",
    ]


def test_a_column_of_gaps_alone_is_left_out():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": pandas.Categorical([np.nan] * 3), "b": [1, 2, 3]})
    assert Encoder.fit(frame).feature_names == ["b"]


def test_frames_lists_and_files_agree(tmp_path):
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    frame, expected = pandas.DataFrame(mixed()), Encoder.fit(mixed())
    zoned = frame.assign(day=frame.day.dt.tz_localize("Asia/Tokyo"))
    thin = polars.from_pandas(zoned)
    frame.to_parquet(tmp_path / "t.parquet")
    for data in [
        frame,
        zoned.convert_dtypes(),
        frame.astype({"town": "category"}),
        frame.astype(object),
        frame.to_numpy(),
        frame.to_numpy().tolist(),
        thin,
        polars.from_pandas(frame).cast({"town": polars.Categorical, "day": polars.Date}),
        read_table(save(tmp_path, frame.to_csv(index=False))),
        read_table(tmp_path / "t.parquet"),
    ]:
        assert_allclose(Encoder.fit(data).transform(data), expected.transform(mixed()), atol=1e-12)
        assert_allclose(expected.transform(data), expected.transform(mixed()), atol=1e-12)


def test_numbers_declared_as_categories():
    frame = pytest.importorskip("pandas").DataFrame({"zone": [1, 2, 30] * 2}, dtype="category")
    assert_array_equal(Encoder.fit(frame).raw({"zone": ["30.0", "1"]}), [[0, 0, 1], [1, 0, 0]])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2, 3], "Reshape your data"),
        ([[1, 2], [3]], "differ in length"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        (np.empty((0, 3)), "empty"),
        (np.ones((2, 2), complex), "Complex"),
        (None, "2D"),
    ],
)
def test_data_that_is_no_table(data, message):
    with pytest.raises(InputError, match=message):
        as_table(data)


def test_damaged_json_is_refused_or_harmless():
    table = as_table(mixed(60))
    target = Target.fit(table, "new")
    for fitted, use in (Encoder.fit(table), Encoder.transform), (target, Target.encode):
        refused = 0
        for saved in damaged(json.loads(json.dumps(fitted.to_json()))):
            try:
                assert np.isfinite(use(type(fitted).from_json(saved), table)).all()
            except InputError:
                refused += 1
        assert refused > 50


def damaged(saved):
    """Copies with one value, at any depth, removed or replaced."""
    yield from [None, "x", -1, 10**30, float("nan"), [], {}, [[1]]]
    keys = (
        saved
        if isinstance(saved, dict)
        else range(min(2, len(saved)))
        if isinstance(saved, list)
        else ()
    )
    for key in keys:
        without = saved.copy()
        del without[key]
        yield without
        for value in damaged(saved[key]):
            copy = saved.copy()
            copy[key] = value
            yield copy


@pytest.mark.parametrize(
    ("y", "leak"),
    [
        ("price", lambda c: np.log(c["price"])),
        ("price", lambda c: -c["price"].round(3)),
        ("grade", lambda c: np.char.add("is ", c["grade"])),
        ("grade", lambda c: np.searchsorted([*"ABC"], c["grade"]) + c["noise"] / 2),
    ],
)
def test_a_giveaway_is_pointed_out(y, leak):
    rng = np.random.default_rng(0)
    columns = {"noise": rng.random(300), "price": rng.uniform(1, 9, 300)}
    columns |= {
        "grade": rng.choice([*"ABC"], 300),
        "hint": columns["price"] + rng.normal(0, 0.5, 300),
    }

    def notes(table):
        target = Target.fit(table, y)
        return giveaways(table, Encoder.fit(table, target=target), target)

    assert notes(as_table(columns)) == []
    (note,) = notes(as_table(columns | {"leak": leak(columns)}))
    assert note.startswith("Column 'leak' gives the target away")
