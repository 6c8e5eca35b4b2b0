"""A small loss curve, drawn in characters."""

import numpy as np
from rich.text import Text

from downslope.engine.native.memory import Array

HEIGHT, WIDTH = 5, 48
LABEL_WIDTH = 11  # of a number such as 3.82e+210, and the axis
_DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])  # a Braille character's bits, by place
_BLANK = 0x2800


def curve(steps: Array, losses: Array, last_step: int, room: int, has_unicode: bool) -> list[Text]:
    """The lines of a plot, on a log scale if the losses span more than a factor of ten.

    >>> for line in curve(np.arange(4), np.array([8.0, 4, 2, 1]), 4, 21, False): print(line)
    8 |*
      | **
      |   **
      |     ***
    1 |        **
       0  4 steps
    """
    is_finite = np.isfinite(losses)
    steps, losses, width = steps[is_finite], losses[is_finite], min(WIDTH, room - LABEL_WIDTH)
    if len(losses) < 2 or width < 10:
        return []
    down, across = _DOTS.shape if has_unicode else (1, 1)
    values, is_log = _sampled(steps, losses, width * across)
    dots = _joined(values, HEIGHT * down).reshape(HEIGHT, down, width, across)
    ends = [values.max(), values.min()]
    top, bottom = (f"{end:.3g}" for end in (np.exp(ends) if is_log else ends))
    pad, labels = max(len(top), len(bottom)), [top, *[""] * (HEIGHT - 2), bottom]
    axis = "│" if has_unicode else "|"
    lines = [
        Text.assemble((f"{label:>{pad}} {axis}", "dim"), (row, "cyan"))
        for label, row in zip(labels, _characters(dots), strict=True)
    ]
    end, scale = f"{last_step:,} steps", "log scale" * (is_log and width > 30)
    middle = scale.center(max(width - len(end) - 1, 1))
    return [*lines, Text(f"{'':{pad + 2}}0{middle}{end}", "dim")]


def _sampled(steps: Array, losses: Array, count: int) -> tuple[Array, bool]:
    """A value for each column: the first loss, and then the mean of the steps that it covers."""
    is_log = bool(losses.min() > 0 and losses.max() / 10 > losses.min())
    if len(losses) > count:
        starts = np.append(0, np.linspace(1, len(losses), count)[:-1].astype(int))
        sizes = np.diff(starts, append=len(losses))
        means = np.add.reduceat(losses / np.repeat(sizes, sizes), starts)
        return np.log(means) if is_log else means, is_log
    columns = np.linspace(steps[0], steps[-1], count)
    return np.interp(columns, steps, np.log(losses) if is_log else losses), is_log


def _joined(values: Array, height: int) -> Array:
    """A grid of dots: each column's own, and those that lead to it from the column before."""
    halves = values / 2  # whose span cannot overflow
    rows = np.rint((halves.max() - halves) / (np.ptp(halves) or 1) * (height - 1))
    before = np.append(rows[0], rows[:-1])
    reach = before + np.sign(rows - before)
    levels = np.arange(height)[:, None]
    return (np.minimum(rows, reach) <= levels) & (levels <= np.maximum(rows, reach))


def _characters(dots: Array) -> list[str]:
    if dots.shape[1] == 1:
        return ["".join(np.where(row, "*", " ")).rstrip() for row in dots[:, 0, :, 0]]
    codes = np.einsum("rdca,da->rc", dots, _DOTS)
    return ["".join(chr(_BLANK + code) if code else " " for code in row).rstrip() for row in codes]
