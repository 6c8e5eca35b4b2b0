"""Well-known surfaces in x and y, which `Formula` takes by name."""

from collections.abc import Mapping
from typing import NamedTuple

View = tuple[tuple[float, float], ...]


class Surface(NamedTuple):
    name: str
    title: str
    text: str
    start: Mapping[str, float]  # the usual one
    view: View  # the range of x and of y that shows it well
    minima: tuple[tuple[float, float], ...]  # where it is lowest
    lowest: float | None  # its value there; None: it falls without end
    about: str


_SURFACES = [
    Surface(
        "bowl",
        "Bowl",
        "x^2 + y^2",
        {"x": -4.0, "y": 3.0},
        ((-5, 5), (-5, 5)),
        ((0, 0),),
        0.0,
        "Equally curved in every direction, so the gradient points straight at the bottom.",
    ),
    Surface(
        "narrow_valley",
        "Narrow valley",
        "x^2 + 10y^2",
        {"x": -4.0, "y": 1.0},
        ((-5, 5), (-2.5, 2.5)),
        ((0, 0),),
        0.0,
        "A rate that is safe across the valley is slow along it.",
    ),
    Surface(
        "two_valleys",
        "Two valleys",
        "(x^2 - 1)^2 + (3x - x^3 + 2)/8 + y^2",
        {"x": 1.7, "y": 1.2},
        ((-2, 2), (-1.5, 1.5)),
        ((-1, 0),),
        0.0,
        "The start decides whether descent ends in the deep valley or in the shallow one.",
    ),
    Surface(
        "saddle",
        "Saddle",
        "x^2 - y^2 + y^4/8",
        {"x": -2.5, "y": 0.001},
        ((-3, 3), (-3, 3)),
        ((0, 2), (0, -2)),
        -2.0,
        "The gradient vanishes in the middle, which is no minimum: the way down is sideways.",
    ),
    Surface(
        "plateau",
        "Plateau",
        "1 - exp(-(x^2 + y^2)/2)",
        {"x": -3.0, "y": 2.0},
        ((-4, 4), (-4, 4)),
        ((0, 0),),
        0.0,
        "Far from the dip the ground is almost level, so plain descent barely moves.",
    ),
    Surface(
        "rosenbrock",
        "Rosenbrock",
        "(1 - x)^2 + 100(y - x^2)^2",
        {"x": -1.2, "y": 1.0},
        ((-2, 2), (-1, 3)),
        ((1, 1),),
        0.0,
        "A curved valley that is easy to reach and slow to follow.",
    ),
    Surface(
        "himmelblau",
        "Himmelblau",
        "(x^2 + y - 11)^2 + (x + y^2 - 7)^2",
        {"x": 0.0, "y": 0.0},
        ((-5, 5), (-5, 5)),
        ((3, 2), (-2.805118, 3.131313), (-3.779310, -3.283186), (3.584428, -1.848127)),
        0.0,
        "Four minima, all equally good.",
    ),
    Surface(
        "beale",
        "Beale",
        "(1.5 - x + x*y)^2 + (2.25 - x + x*y^2)^2 + (2.625 - x + x*y^3)^2",
        {"x": 1.0, "y": 1.0},
        ((-4.5, 4.5), (-4.5, 4.5)),
        ((3, 0.5),),
        0.0,
        "Flat floors between very steep walls, so no one rate suits it all.",
    ),
    Surface(
        "rastrigin",
        "Rastrigin",
        "20 + x^2 + y^2 - 10cos(2pi*x) - 10cos(2pi*y)",
        {"x": -3.3, "y": 2.3},
        ((-5.12, 5.12), (-5.12, 5.12)),
        ((0, 0),),
        0.0,
        "A bowl covered in dimples, each of which is a local minimum.",
    ),
]
SURFACES = {surface.name: surface for surface in _SURFACES}
