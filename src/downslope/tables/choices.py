"""Which features a date or text column is worth, given what the training rows held."""

from typing import NamedTuple

import numpy as np

from downslope.tables.features import DATE_PARTS, WEEKDAYS, YEAR, Categories, Dates
from downslope.tables.limits import MAX_LEVELS
from downslope.tables.moments import Moments
from downslope.tables.tally import Tally
from downslope.tables.words import listing

_RARE_ROWS, _RARE_SHARE = 5, 0.01  # a category with less than both is pooled
_ROWS_FOR_CALENDAR = 50  # with fewer, a dozen features for each date would be fitted to noise

CONSTANT = "Left out as constant"
FILLED = "Gaps filled with the mean"


class Findings(dict[str, list[str]]):
    """Under each thing that was done, the columns that it was done to."""

    def __missing__(self, heading: str) -> list[str]:
        return self.setdefault(heading, [])

    def notes(self) -> list[str]:
        return [f"{heading}: {listing(names)}." for heading, names in self.items() if names]


class Choice(NamedTuple):
    """A column's features, with their means above their scales."""

    features: Dates | Categories
    statistics: np.ndarray


def choose_dates(
    position: int, name: str, moments: Moments, rows: float, keep_constant: bool, found: Findings
) -> Choice | None:
    """The trend, and each cycle that was seen to come round."""
    span, kept = moments.high[0] - moments.low[0], moments.varies
    kept[1:] &= rows >= _ROWS_FOR_CALENDAR
    kept[1:3] &= span >= 0.9 * YEAR
    day_of_month = DATE_PARTS.index("day of month")  # it shows only whether the dates are monthly
    kept[-len(WEEKDAYS) :] &= span >= 14 and moments.spread[day_of_month] > 2
    kept[day_of_month] = False
    kept[0] |= keep_constant
    found["Turned into date features" if kept.any() else CONSTANT].append(name)
    parts = [part for part, keep in zip(DATE_PARTS, kept, strict=True) if keep]
    return Choice(Dates(position, parts), moments.standard(kept)) if parts else None


def choose_categories(
    position: int, name: str, tally: Tally, row_weight: float, keep_constant: bool, found: Findings
) -> Choice | None:
    """A feature for each common category, and one for the rest. `row_weight` counts as one row."""
    counts = {key: tally.weights[key] / row_weight for key in sorted(+tally.weights)}
    enough = min(_RARE_ROWS, _RARE_SHARE * sum(counts.values()))
    by_size = sorted(counts, key=counts.__getitem__, reverse=True)[:MAX_LEVELS]
    common = sorted(key for key in by_size if counts[key] >= enough)
    if tally.overflow or _is_identifier(counts) or (len(counts) > 10 and not any(common)):
        found["Left out as identifiers or free text"].append(name)
        return None
    rare = sorted(counts.keys() - {*common, ""})
    sizes = [counts[key] for key in common] + [sum(map(counts.__getitem__, rare))] * bool(rare)
    if len(sizes) < 2 and not keep_constant:
        found[CONSTANT].append(name)
        return None
    found["Encoded as categories"].append(f"{name} ({len(sizes)})")
    found["Rare categories pooled"] += [f"{name} ({len(rare):,})"] * bool(rare)
    found["Gaps made a category" if "" in common else FILLED] += [name] * ("" in counts)
    found["Taken as the same category"] += tally.merged()
    levels, shares = [str(tally.label(key)) for key in common], np.array(sizes) / sum(sizes)
    baseline, shares = (levels.pop(0), shares[1:]) if len(sizes) == 2 else (None, shares)
    features = Categories(position, levels, bool(rare), baseline)
    return Choice(features, np.array([shares, np.ones(len(shares))]))


def _is_identifier(counts: dict[str, float]) -> bool:
    """Whether most cells are nearly one of a kind, so that a new row would seldom match one."""
    sizes = [count for key, count in counts.items() if key]
    distinct, filled = len(sizes), sum(sizes)
    return distinct > max(10, filled / 2) or distinct == filled > 4
