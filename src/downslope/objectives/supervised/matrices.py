"""The one gate through which a user's matrix reaches the kernels."""

from typing import Any

import numpy as np

from downslope.engine import checks
from downslope.engine.native.memory import Array
from downslope.errors import InputError
from downslope.objectives.supervised.kernels.checksum import scan


def is_sparse(X: Any) -> bool:
    return type(X) is not np.ndarray and hasattr(X, "tocsr")


def as_matrix(X: Any) -> Any:
    """A C-ordered array or a CSR matrix, of float32 or float64. It is copied only if need be."""
    matrix = _as_csr(X) if is_sparse(X) else checks.floats("X", X)
    if matrix.ndim == 1:
        matrix = matrix.reshape(-1, 1)
    if matrix.ndim != 2:
        raise InputError(
            f"X has the shape {matrix.shape}. Give a matrix, with a row for each example."
        )
    if max(matrix.shape) >= 2**31:
        raise InputError(f"X has the shape {matrix.shape}. The limit is 2**31 rows or columns.")
    return matrix if is_sparse(matrix) else np.ascontiguousarray(matrix)


def filled(X: Any) -> float:
    """The stored values in an average row."""
    return X.nnz / max(X.shape[0], 1) if is_sparse(X) else X.shape[1]


def pointers(X: Any) -> dict[str, Any]:
    """A matrix as the fields of a `Job`."""
    if not is_sparse(X):
        return {"values": X, "n_rows": len(X)}
    return {
        "values": np.ascontiguousarray(X.data),
        "indices": np.ascontiguousarray(X.indices, np.int32),
        "starts": np.ascontiguousarray(X.indptr, np.int64),
        "n_rows": X.shape[0],
    }


def checksums(X: Any) -> list[tuple[int, bool]]:
    """What `scan` says of each array in a matrix, the values first."""
    arrays = [X.data, X.indices, X.indptr] if is_sparse(X) else [X]
    return [scan(np.ascontiguousarray(array)) for array in arrays]


def first_flaw(X: Any) -> tuple[int, int, float]:
    """The row, column and value of the first entry that is not finite."""
    values: Array = X.data if is_sparse(X) else X.reshape(-1)
    at = int(np.argmin(np.isfinite(values)))
    if is_sparse(X):
        return int(np.searchsorted(X.indptr, at, "right")) - 1, X.indices[at], values[at]
    return *divmod(at, X.shape[1]), values[at]


def _as_csr(X: Any) -> Any:
    matrix = X.tocsr()
    if matrix.dtype not in (np.float32, np.float64):
        matrix = matrix.astype(checks.floats("X", matrix.data[:1]).dtype)
    indices = matrix.indices  # kernels follow these without looking
    if len(indices) and not 0 <= indices.min() <= indices.max() < matrix.shape[-1]:
        raise InputError("X is a damaged sparse matrix: a column index lies outside it.")
    return matrix
