"""The precision that a job gets, and whether it fits in memory."""

from typing import Any

import numpy as np

from downslope.engine.optimizers import LBFGS
from downslope.errors import InputError
from downslope.objectives.supervised.network import MAX_PARAMETERS, Network
from downslope.tables import Encoder
from downslope.training.fitting.examples import Examples
from downslope.training.fitting.model import Encoding
from downslope.training.fitting.options import Options

SMALL_TABLE = 4_000_000  # values
_COPIES = 48  # of the parameters: a run's path, or the history that L-BFGS keeps, and its state
_ALWAYS_FITS = 2**27  # bytes


def precisions(options: Options, examples: Examples, encoder: Encoder) -> tuple[Any, Any]:
    """The dtype to keep the features in, and the one to compute in."""
    if options.hidden:
        return np.float32, np.float32
    given = getattr(examples.table.matrix, "dtype", None)
    if given == np.float32 and not isinstance(options.request.optimizer, LBFGS | None):
        return np.float32, np.float32
    is_small = _values(examples, encoder) <= SMALL_TABLE
    return np.float64 if is_small or given == np.float64 else np.float32, np.float64


def require_room(options: Options, examples: Examples, encoding: Encoding) -> None:
    """Refuse a job whose features and model cannot fit in the memory that is free."""
    encoder, outputs = encoding.encoder, len(encoding.scaling.shift)
    storage = precisions(options, examples, encoder)[0]
    size = Network((len(encoder.scale), *options.hidden, outputs)).size
    if size > MAX_PARAMETERS:
        raise InputError(
            f"This model would have {size:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Use fewer or smaller layers, or fewer columns."
        )
    data = _values(examples, encoder) * np.dtype(storage).itemsize
    model = _COPIES * size * (4 if options.hidden else 8)
    if data + model > _ALWAYS_FITS:
        import psutil

        if data + model > (free := psutil.virtual_memory().available):
            raise InputError(
                f"This fit needs about {(data + model) / 1e9:.1f} GB of memory ({data / 1e9:.1f} "
                f"for the features, {model / 1e9:.1f} for the model), and {free / 1e9:.1f} GB is "
                "free. Use fewer rows, columns or hidden units."
            )


def _values(examples: Examples, encoder: Encoder) -> int:
    """In the whole table, so that all its parts are kept in one precision."""
    table = examples.table
    return table.matrix.nnz if table.sparse else max(table.rows, len(examples)) * len(encoder.scale)
