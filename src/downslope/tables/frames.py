"""Tables from what is already in memory: arrays, lists, sparse matrices and frames."""

import sys
from collections.abc import Mapping
from datetime import date, timedelta
from numbers import Number
from typing import Any

import numpy as np

from downslope.errors import InputError
from downslope.tables.column import Column
from downslope.tables.limits import check_width
from downslope.tables.table import Table
from downslope.tables.words import unique_names

_NUMERIC = "biuf"


def as_table(data: Any, vector: bool = False) -> Table:
    """A table over an array, list of rows, sparse matrix, dict of columns or frame.

    Numbers are not copied. With `vector`, one-dimensional data is a single column.

    >>> as_table([[1.5, "red"], [None, "blue"]]).numbers(0)
    array([1.5, nan])
    """
    if isinstance(data, Table):
        return data
    if type(data) is np.ndarray:
        return _from_array(data, vector)
    if _is_a(data, "pandas", "DataFrame"):
        return _from_pandas(data)
    if _is_a(data, "polars", "LazyFrame"):
        data = data.collect()
    if _is_a(data, "polars", "DataFrame"):
        return _from_columns(data.columns, data.get_columns())
    if _is_a(data, "scipy.sparse", "sparray") or _is_a(data, "scipy.sparse", "spmatrix"):
        return _from_sparse(data)
    if _is_a(data, "pyarrow", "Table"):
        return _from_columns(data.column_names, data.columns)
    if isinstance(data, Mapping):
        return _from_columns(list(data), list(data.values()))
    if vector and (_is_a(data, "pandas", "Series") or _is_a(data, "polars", "Series")):
        return _from_columns([data.name or None], [data])
    return _from_array(_as_array(data), vector)


def _is_a(data: object, library: str, kind: str) -> bool:
    """`isinstance` that imports nothing: whoever has such an object has its library loaded."""
    return isinstance(data, getattr(sys.modules.get(library), kind, ()))


def _as_array(data: Any) -> np.ndarray:
    if np.ma.isMaskedArray(data):
        gap: Any = np.nan if data.dtype.kind in _NUMERIC else None
        return np.where(data.mask, gap, data.data)
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("The rows differ in length. Give each row the same columns.") from None
    # NumPy turns the numbers of a mixed list into text; keep each cell as it is.
    return np.array(data, object) if array.dtype.kind == "U" and isinstance(data, list) else array


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(
            f"Expected a 2D table of rows and columns, but got {len(shape)}D data of shape {shape}."
            " Reshape your data: reshape(-1, 1) makes one column, reshape(1, -1) one row."
        )
    if not all(shape):
        missing = "feature(s)" if shape[0] else "sample(s)"
        raise InputError(
            f"The data is empty: 0 {missing} (shape={shape}) while a minimum of 1 is required."
        )


def _refuse_complex(data: Any) -> None:
    if data.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass real and imaginary parts as columns.")


def _from_array(array: np.ndarray, vector: bool) -> Table:
    if array.dtype.names:
        return _from_columns(list(array.dtype.names), [array[name] for name in array.dtype.names])
    if vector and array.ndim == 1:
        array = array[:, None]
    _check_shape(array.shape)
    if array.dtype.kind in _NUMERIC:
        return Table(matrix=array)
    return _from_columns([None] * array.shape[1], list(array.T))


def _from_sparse(matrix: Any) -> Table:
    _check_shape(matrix.shape)
    _refuse_complex(matrix)
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return Table(matrix=rows)


def _from_pandas(frame: Any) -> Table:
    _check_shape(frame.shape)
    dtypes = set(frame.dtypes)
    if len(dtypes) == 1 and isinstance(only := dtypes.pop(), np.dtype) and only.kind in _NUMERIC:
        return Table(matrix=frame.to_numpy(), header=_header(frame.columns.tolist()))
    return _from_columns(list(frame.columns), [series for _, series in frame.items()])


def _header(names: list) -> list[str] | None:
    """The names as text, unless they are absent or mere positions."""
    if all(name in (None, position) for position, name in enumerate(names)):
        return None
    return unique_names([str(name) for name in names])


def _from_columns(names: list, cells: list) -> Table:
    check_width(len(cells), "The data")
    columns = [as_column(each) for each in cells]
    lengths = {len(column) for column in columns}
    if len(lengths) > 1:
        raise InputError(f"The columns differ in length, from {min(lengths)} to {max(lengths)}.")
    _check_shape((max(lengths, default=0), len(columns)))
    return Table(columns, header=_header(names))


def as_column(cells: Any) -> Column:
    """The column for a list, a one-dimensional array, or a pandas or Polars series."""
    if _is_a(cells, "pandas", "Series"):
        return _pandas_column(cells)
    if _is_a(cells, "polars", "Series"):
        return _polars_column(cells)
    array = _as_array(cells)
    _refuse_complex(array)
    if array.ndim != 1:
        raise InputError(f"A column must be a flat sequence, but one has shape {array.shape}.")
    if array.dtype.kind in _NUMERIC:
        return Column(array)
    if array.dtype.kind == "M":
        microseconds = array.astype("datetime64[us]") - np.datetime64(0, "us")
        return Column(microseconds / np.timedelta64(1, "D"), declared="date")
    if array.dtype.kind == "m":
        return Column(array / np.timedelta64(1, "s"))
    return object_column(array.tolist())


def _pandas_column(series: Any) -> Column:
    if series.dtype.name == "category":
        labels, codes = series.cat.categories, series.cat.codes.to_numpy(np.int32)
        if labels.dtype.kind in _NUMERIC and len(labels):
            numbers = labels.to_numpy()[codes]
            gaps = codes < 0
            return Column(
                np.where(gaps, np.nan, numbers) if gaps.any() else numbers, None, (), "category"
            )
        return Column(None, codes, [str(label) for label in labels], "category")
    if getattr(series.dtype, "tz", None):
        series = series.dt.tz_localize(None)
    if series.dtype.kind in _NUMERIC and series.hasnans:
        return Column(series.to_numpy(float, na_value=np.nan))
    if series.dtype.name in ("str", "string"):
        codes, labels = series.factorize()
        return Column(codes=codes.astype(np.int32), texts=labels.tolist())
    return as_column(series.to_numpy())


def _polars_column(series: Any) -> Column:
    kind = series.dtype.base_type().__name__
    if kind in ("Categorical", "Enum"):
        column = object_column(series.to_list())
        return Column(column.numbers, column.codes, column.texts, "category")
    if kind in ("Int128", "UInt128"):  # which NumPy lacks
        series = series.cast(float)
    if getattr(series.dtype, "time_zone", None):
        series = series.dt.replace_time_zone(None)
    return (
        object_column(series.to_list())
        if series.dtype.is_nested()
        else as_column(series.to_numpy())
    )


def object_column(cells: list) -> Column:
    """The column for Python objects of any mixture of types."""
    kinds = set(map(type, cells))
    if kinds <= {str}:
        return Column.of_text(cells)
    if kinds in ({int}, {bool}) and (whole := np.array(cells)).dtype.kind in _NUMERIC:
        return Column(whole)
    if kinds <= {float, type(None)}:
        return Column(np.array(cells, float))
    numeric = {kind for kind in kinds if issubclass(kind, Number | np.bool_ | timedelta)}
    text = Column.of_text(["" if type(cell) in numeric else _as_text(cell) for cell in cells])
    numbers = np.array([_as_number(cell) if type(cell) in numeric else np.nan for cell in cells])
    return Column(numbers, text.codes, text.texts) if not np.isnan(numbers).all() else text


def _as_text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return "" if cell is None else cell.isoformat() if isinstance(cell, date) else str(cell)


def _as_number(cell: Any) -> float:
    if isinstance(cell, complex):
        _refuse_complex(np.array(cell))
    try:
        return cell.total_seconds() if isinstance(cell, timedelta) else float(cell)
    except OverflowError:
        return np.inf
