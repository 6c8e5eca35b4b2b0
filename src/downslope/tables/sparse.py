"""Sparse matrices, which are scaled but never centred, so that their zeros stay unstored."""

from typing import Any

import numpy as np

from downslope.tables.features import is_every
from downslope.tables.table import Table


def sparse_part(table: Table, rows: np.ndarray | None, positions: np.ndarray) -> Any:
    """These rows and columns of a sparse table, as CSR. An infinity among them is refused."""
    part = table.matrix if rows is None else table.matrix[rows]
    if not is_every(positions, table.width):
        part = part[:, positions]
    if np.isinf(part.data).any():
        cell = np.isinf(part.data).argmax()
        row = int(np.searchsorted(part.indptr, cell, side="right")) - 1
        raise table.infinity_error(
            row if rows is None else rows[row], positions[part.indices[cell]]
        )
    return part


def scaled_sparse(part: Any, fill: np.ndarray, scale: np.ndarray, dtype: Any) -> Any:
    """A new CSR matrix with gaps filled and each column divided by its scale."""
    values = part.data.astype(float)
    gaps = np.isnan(values)
    values[gaps] = fill[part.indices[gaps]]
    values /= scale[part.indices]
    cells = values.astype(dtype, copy=False), part.indices.copy(), part.indptr.copy()
    return type(part)(cells, shape=part.shape)
