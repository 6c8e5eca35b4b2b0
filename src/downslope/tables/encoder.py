"""From a table's columns to the matrix of numbers that a model takes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from downslope.errors import InputError
from downslope.tables import stored
from downslope.tables.column import Rows
from downslope.tables.features import DATE_PARTS, Categories, Dates, Reader, number_reader
from downslope.tables.frames import as_table
from downslope.tables.rows import row_blocks, row_numbers
from downslope.tables.schema import Schema
from downslope.tables.sparse import scaled_sparse, sparse_part
from downslope.tables.table import Key, Table
from downslope.tables.target import Target


@dataclass(frozen=True, eq=False, repr=False)
class Encoder:
    """Fills gaps, expands text and dates, and standardises, as the training rows taught it.

    A feature is `(raw - shift) / scale`. Number columns come first, then the features of the
    others. Unlike scikit-learn's transformers, it leaves constant columns out, centres one-hot
    features, and gives an unseen category the average of the known ones.

    >>> homes = {"area": [50, 70, None, 90], "town": ["Ayr", "Ely", "Ely", "Ayr"]}
    >>> encoder = Encoder.fit(homes)
    >>> encoder.feature_names
    ['area', 'town=Ely']
    >>> encoder.raw({"Town": ["ely", "Rye"], "area": [None, 60]})
    array([[70. ,  1. ],
           [60. ,  0.5]])
    """

    schema: Schema
    numbers: np.ndarray  # the positions of the number columns in use
    expansions: list[Dates | Categories]
    fill: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    notes: list[str] = field(default_factory=list)

    @staticmethod
    def fit(
        table: Any,
        rows: Any = None,
        weights: Any = None,
        *,
        target: Target | Sequence[Key] | None = None,
        drop: Sequence[Key] = (),
        scale: bool = True,
        center: bool = True,
        keep_constant: bool = False,
    ) -> "Encoder":
        """Learn from these rows alone, of every column but the target's and those in `drop`.

        `weights` has one for each row of the table: 0 leaves a row out, and 3 is three copies of
        it. Without `scale` nothing is shifted or scaled; without `center` (and for a sparse
        matrix) nothing is shifted. `keep_constant` is for when later rows may vary.
        """
        from downslope.tables.survey import Survey  # which imports this module

        survey = Survey(target, drop)
        survey.add(as_table(table), rows, weights)
        return survey.encoder(scale, center, keep_constant)

    @property
    def width(self) -> int:
        """How many columns the training table had."""
        return self.schema.width

    @cached_property
    def feature_names(self) -> list[str]:
        name = self.schema.name
        expanded = [text for each in self.expansions for text in each.names(name(each.position))]
        return [*map(name, self.numbers.tolist()), *expanded]

    @cached_property
    def sources(self) -> np.ndarray:
        """For each feature, the position of its column in the training table."""
        expanded = [each.position for each in self.expansions for _ in each.names("")]
        return np.append(self.numbers, np.array(expanded, np.intp))

    def transform(self, data: Any, rows: Any = None, dtype: Any = np.float64) -> Any:
        """The features of these rows, as a new C-contiguous matrix.

        A sparse matrix gives CSR, unless this encoder centres (it was fitted on dense data); `raw`
        keeps it sparse even then.
        """
        return self._encode(as_table(data), rows, self.shift, self.scale, dtype)

    def raw(self, data: Any, rows: Any = None) -> Any:
        """The features in the table's own units, with gaps filled.

        A float array that needs nothing done is handed back as it is.
        """
        if rows is None and self._is_ready(data):
            return data
        table = as_table(data)
        if rows is None and table.header == self.schema.header and self._is_ready(table.matrix):
            return table.matrix
        return self._encode(table, rows, 0 * self.shift, np.ones_like(self.scale), np.float64)

    def _is_ready(self, data: Any) -> bool:
        if type(data) is not np.ndarray or data.dtype.char not in "fd" or not data.size:
            return False
        columns = self.schema.width - len(self.schema.targets)
        if data.shape[1:] != (columns,) or len(self.numbers) != columns:
            return False
        cells = data.ravel("K")
        return bool(np.vdot(cells, cells) < np.inf)  # the quickest test that all are finite

    def _encode(self, table: Table, rows: Any, shift: Any, scale: Any, dtype: Any) -> Any:
        rows, at = row_numbers(rows, table.rows), self.schema.match(table, self.sources)
        if table.sparse:
            if self.expansions:
                raise InputError("The model was fitted on text or dates. Pass a frame or a file.")
            part = scaled_sparse(sparse_part(table, rows, at), self.fill, scale, dtype)
            return (part.toarray() - shift / scale).astype(dtype) if shift.any() else part
        read = self._reader(table, at)
        matrix = np.empty((table.rows if rows is None else len(rows), len(scale)), dtype)
        for place, block_rows in row_blocks(rows, table.rows, len(scale)):
            block, out = read(block_rows), matrix[place].T
            with np.errstate(over="ignore"):
                np.divide(block - shift[:, None], scale[:, None], out=out, casting="same_kind")
            if not np.isfinite(out).all():
                table.refuse_infinity(block, at, block_rows)
                np.copyto(out, ((self.fill - shift) / scale)[:, None], where=np.isnan(block))
                _refuse_overflow(table, out, at, block_rows)
        return matrix

    def _reader(self, table: Table, at: np.ndarray) -> Reader:
        """A reader of all the features, whose columns are `at` these places in the table."""
        meaning, readers = self.schema.meaning, []
        if count := len(self.numbers):
            readers.append(number_reader(table, at[:count], lambda i: meaning(self.numbers[i])))
        for each in self.expansions:
            position = at[np.argmax(self.sources == each.position)]
            readers.append(each.reader(table, position, meaning(each.position)))
        if len(readers) == 1:
            return readers[0]
        return lambda rows: np.vstack([read(rows) for read in readers])

    def to_json(self) -> dict[str, Any]:
        """Plain lists and dicts, from which `from_json` makes the same encoder."""
        arrays = {
            name: getattr(self, name).tolist() for name in ("numbers", "fill", "shift", "scale")
        }
        expansions = [asdict(each) for each in self.expansions]
        return dict(arrays, schema=self.schema.to_json(), expansions=expansions, notes=self.notes)

    @classmethod
    def from_json(cls, saved: Any) -> "Encoder":
        """The saved encoder. Anything that is not one raises `InputError`."""
        with stored.loading("the columns"):
            schema = Schema.from_json(saved["schema"])
            numbers = stored.positions(saved["numbers"], schema.width)
            expansions = [_expansion_from(each, schema) for each in saved["expansions"]]
            stored.positions([each.position for each in expansions], schema.width)
            count = len(numbers) + sum(len(each.names("")) for each in expansions)
            fill, shift, scale = (
                stored.floats(saved[k], count) for k in ("fill", "shift", "scale")
            )
            stored.require(count and (scale > 0).all(), "wrong scales")
            notes = stored.list_of(saved["notes"], str)
            return cls(schema, numbers, expansions, fill, shift, scale, notes)


def _expansion_from(saved: Any, schema: Schema) -> Dates | Categories:
    if schema.meaning(saved["position"]).kind == "date":
        stored.require(set(stored.list_of(saved["parts"], str)) <= {*DATE_PARTS}, "unknown feature")
        return Dates(**saved)
    stored.list_of(saved["levels"], str)
    stored.typed(saved["pooled"], bool)
    stored.typed(saved["baseline"], str | None)
    return Categories(**saved)


def _refuse_overflow(table: Table, features: np.ndarray, at: np.ndarray, rows: Rows) -> None:
    if np.isinf(features).any():
        line, row = np.argwhere(np.isinf(features))[0]
        raise InputError(
            f"{table.locate(np.arange(table.rows)[rows][row], at[line])}: the value is too large "
            f"to compute with in {features.dtype}. Correct it, or rescale the column."
        )
