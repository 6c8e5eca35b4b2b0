"""How losses become heights, whether they run to 1e210, to zero, or below it."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from downslope.engine.native.memory import Array
from downslope.views.labels import number

LARGEST = 1e300  # Plotly drops numbers near the end of the float range
DEEPEST = 1e-16  # of the first loss: below this there is only rounding to look at
TALLEST = 1e9  # times a valley's floor: walls are cut off here, or they would take every contour
WIDE = 1e3  # values that differ by more than this factor hide each other on a linear axis


def finite(values: ArrayLike) -> Array:
    """The values that can be drawn, flat."""
    given = np.asarray(values, np.float64).ravel()
    return given[np.abs(given) < LARGEST]


def drawable(values: ArrayLike) -> Array:
    """The values, with NaN (a gap) in place of those that cannot be drawn."""
    given = np.asarray(values, np.float64)
    return np.where(np.abs(given) < LARGEST, given, np.nan)


def padded(low: float, high: float, share: float = 0.05) -> tuple[float, float]:
    """A range with some air at both ends, and never an empty one."""
    air = (high - low) * share or abs(high) * share or 1.0
    return float(low - air), float(high + air)


@dataclass(frozen=True)
class LossAxis:
    """A log axis; or, where a loss is negative, a linear one or a logarithm in both directions."""

    kind: Literal["log", "linear", "signed"]
    low: float
    high: float
    unit: float = 1.0  # a signed axis is linear within about this much of zero

    @classmethod
    def holding(cls, losses: ArrayLike, first: float) -> Self:
        """The axis for these losses, of a run that began at `first`."""
        values = finite(losses)
        if not values.any():
            return cls("linear", 0.0, 0.0)
        low, high = values.min(), values.max()
        if low >= 0:
            return cls("log", max(values[values > 0].min(), min(first, high) * DEEPEST), high)
        unit = abs(first) or np.abs(values[values != 0]).min()
        return cls("signed" if max(-low, high) > WIDE * unit else "linear", low, high, unit)

    def place(self, losses: ArrayLike) -> Array:
        """What to give Plotly for these losses."""
        values = drawable(losses)
        if self.kind != "signed":
            return values
        return np.sign(values) * (np.log(np.abs(values) + self.unit) - math.log(self.unit))

    def layout(self) -> dict[str, Any]:
        if self.kind == "log":
            low, high = math.log10(self.low), math.log10(self.high)
            span = padded(low, high) if high > low else (low - 0.5, high + 0.5)
            return {"type": "log", "range": span, **log_ticks(high - low)}
        low, high = self.place([self.low, self.high])
        return {"range": padded(low, high)} | (
            self._signed_ticks() if self.kind == "signed" else {}
        )

    def _signed_ticks(self) -> dict[str, Any]:
        first, last = math.log10(self.unit) + 1, math.log10(max(-self.low, self.high))
        powers = 10 ** np.unique(np.linspace(first, last, 4).astype(int)).astype(float)
        ticks = np.concatenate([-powers, [0], powers])
        return {"tickvals": self.place(ticks), "ticktext": [number(tick) for tick in ticks]}


def log_ticks(decades: float) -> dict[str, Any]:
    """About six round labels, where Plotly would crowd a short axis and count a long one oddly."""
    if decades > 6:
        return {"dtick": next(n for n in (2, 3, 5, 10, 20, 50, 100) if decades <= 6.5 * n)}
    spacing = {"nticks": 6} if decades < 0.85 else {"dtick": "D2" if decades < 1.8 else 1}
    return spacing | {"tickformat": ",.6~g"} if decades > 1e-4 else spacing


@dataclass(frozen=True)
class Relief:
    """Heights from 0 to 1 that spend as many contours on a valley's floor as on its walls."""

    lowest: float
    floor: float  # within this much of the lowest point, height is in proportion to loss
    depth: float

    @classmethod
    def of(cls, losses: ArrayLike, floor_share: float = 0.04) -> Self:
        values = finite(losses)
        if not len(values) or values.min() == values.max():
            return cls(float(values.sum() / max(len(values), 1)), 1.0, 1.0)
        above = values - values.min()
        floor = float(np.quantile(above[above > 0], floor_share))
        return cls(values.min(), floor, math.log1p(min(float(above.max()) / floor, TALLEST)))

    def height(self, losses: ArrayLike) -> Array:
        with np.errstate(over="ignore"):
            above = np.maximum(drawable(losses) - self.lowest, 0) / self.floor
        return np.minimum(np.log1p(above) / self.depth, 1.05)

    def ticks(self) -> dict[str, Any]:
        """Tick marks that name true losses."""
        heights = np.linspace(0.06, 0.94, 5)  # a colour bar drops those beyond its outer contours
        losses = self.lowest + self.floor * np.expm1(heights * self.depth)
        digits = next((d for d in range(2, 9) if len({f"{v:.{d}g}" for v in losses}) == 5), 2)
        texts = [number(float(f"{loss:.{digits}g}"), digits) for loss in losses]
        return {"tickvals": heights, "ticktext": texts}
