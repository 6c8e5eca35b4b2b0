"""What in the first rows of a new file is unlike the training rows, and so may be a mistake."""

import numpy as np

from downslope.tables.choices import Findings
from downslope.tables.encoder import Encoder
from downslope.tables.features import Categories
from downslope.tables.table import Table
from downslope.tables.words import listing, quote

_ROWS = 1000
_FAR = 20  # standard deviations

_EMPTY = "Empty here, and filled with the training mean"
_UNSEEN = "Categories that the model does not know"
_FAR_OFF = "Far outside the training values, as if in another unit"


def surprises(table: Table, encoder: Encoder) -> list[str]:
    """Notes on columns that are empty, on another scale, or of unknown categories.

    >>> from downslope.tables import as_table
    >>> encoder = Encoder.fit({"mass": [3.1, 4.2], "sex": ["f", "m"]})
    >>> for note in surprises(as_table({"mass": [3800], "sex": ["male"]}), encoder):
    ...     print(note)
    Far outside the training values, as if in another unit: mass.
    Categories that the model does not know: sex ('male').
    """
    found, schema = Findings(), encoder.schema
    places = dict(zip(encoder.sources, schema.match(table, encoder.sources), strict=True))
    for feature, position in enumerate(encoder.numbers):
        values = table.values(places[position], schema.meaning(position))[:_ROWS]
        distances = np.abs(values[~np.isnan(values)] / 2 - encoder.fill[feature] / 2)
        if not len(distances):
            found[_EMPTY].append(schema.name(position))
        elif encoder.shift.any() and np.mean(distances / _FAR > encoder.scale[feature] / 2) > 0.5:
            found[_FAR_OFF].append(schema.name(position))
    for each in encoder.expansions:
        column, name = table.column(places[each.position]), schema.name(each.position)
        if isinstance(each, Categories) and not each.pooled:
            meaning = schema.meaning(each.position)
            known = {"", *map(meaning.key, [*each.levels, each.baseline or ""])}
            labels = meaning.labels(column.take(slice(_ROWS)))[1]
            unseen = [quote(label) for label in labels if meaning.key(label) not in known]
            found[_UNSEEN] += [f"{name} ({listing(unseen, 3)})"] * bool(unseen)
    return found.notes() + _skipped_rows(table)


def _skipped_rows(table: Table) -> list[str]:
    """Predictions that are pasted beside the file would be out of step from there on."""
    if table.lines is None:
        return []
    jumps = np.flatnonzero(np.diff(table.lines) > 1)[:_ROWS] + 1
    row = next(filter(table.follows_empty_row, jumps), None)
    return (
        [f"Empty lines get no prediction; the first is above {table.locate(row)}."] if row else []
    )
