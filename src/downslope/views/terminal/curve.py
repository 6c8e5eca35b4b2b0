"""A small loss curve, drawn in characters."""

import numpy as np
from rich.text import Text

from downslope.engine.native.memory import Array
from downslope.views.labels import number

HEIGHT, WIDTH = 5, 48
LABEL_WIDTH = 11  # of a number such as 3.82e+210, and the axis
_DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])  # a Braille character's bits, by place
_BLANK = 0x2800


def curve(losses: Array, steps: int, room: int, has_unicode: bool, is_noisy: bool) -> list[Text]:
    """The lines of a plot, on a log scale if the losses span more than a factor of ten.

    >>> for line in curve(np.array([8.0, 4, 2, 1]), 4, 21, False, False): print(line)
    8 |*
      | *
      |  **
      |    ***
    1 |       ***
       0  4 steps
    """
    losses, width = losses[np.isfinite(losses)], min(WIDTH, room - LABEL_WIDTH)
    if len(losses) < 2 or width < 10:
        return []
    down, across = _DOTS.shape if has_unicode else (1, 1)
    losses = _averaged(losses, width * across) if is_noisy else losses
    values, is_log = _heights(losses, width * across)
    dots = _joined(values, HEIGHT * down).reshape(HEIGHT, down, width, across)
    labels = [number(losses.max(), 3), *[""] * (HEIGHT - 2), number(losses.min(), 3)]
    pad, axis = max(map(len, labels)), "│" if has_unicode else "|"
    lines = [
        Text.assemble((f"{label:>{pad}} {axis}", "dim"), (row, "cyan"))
        for label, row in zip(labels, _characters(dots), strict=True)
    ]
    end, scale = f"{steps:,} steps", "log scale" * (is_log and width > 30)
    middle = scale.center(max(width - len(end) - 1, 1))
    return [*lines, Text(f"{'':{pad + 2}}0{middle}{end}", "dim")]


def _averaged(losses: Array, count: int) -> Array:
    """At most `count` values: the first loss, and then the means of even stretches."""
    starts = np.append(0, np.linspace(1, len(losses), min(count, len(losses)))[:-1].astype(int))
    sizes = np.diff(starts, append=len(losses))
    return np.add.reduceat(losses / np.repeat(sizes, sizes), starts)


def _heights(losses: Array, count: int) -> tuple[Array, bool]:
    """A height for each column, and whether those are logarithms. A loss of 0 lies on the floor."""
    floor = losses.min(where=losses > 0, initial=np.inf)
    is_log = bool(losses.min() >= 0 and losses.max() / 10 > floor)
    heights = np.log(np.maximum(losses, floor)) if is_log else losses / 2  # halves cannot overflow
    columns = np.linspace(0, len(losses) - 1, count)
    return np.interp(columns, np.arange(len(losses)), heights), is_log


def _joined(values: Array, height: int) -> Array:
    """A grid of dots: each column's own, and those that lead to it from the column before."""
    rows = np.rint((values.max() - values) / (np.ptp(values) or 1) * (height - 1))
    before = np.append(rows[0], rows[:-1])
    reach = before + np.sign(rows - before)
    levels = np.arange(height)[:, None]
    return (np.minimum(rows, reach) <= levels) & (levels <= np.maximum(rows, reach))


def _characters(dots: Array) -> list[str]:
    if dots.shape[1] == 1:
        return ["".join(np.where(row, "*", " ")).rstrip() for row in dots[:, 0, :, 0]]
    codes = np.einsum("rdca,da->rc", dots, _DOTS)
    return ["".join(chr(_BLANK + code) if code else " " for code in row).rstrip() for row in codes]
