"""Small tables that need no download."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from downslope.errors import unknown
from downslope.tables.column import Column
from downslope.tables.table import Table

SAMPLES = ("line", "digits", "diabetes", "wine")

_WINE = (
    "alcohol malic_acid ash alcalinity_of_ash magnesium total_phenols flavanoids "
    "nonflavanoid_phenols proanthocyanins color_intensity hue od280/od315_of_diluted_wines proline"
)


def sample_table(name: str) -> Table:
    """A noisy line, or one of the tables that scikit-learn ships, in its original units.

    >>> sample_table("line")
    <Table of 100 rows and 2 columns from sample:line>
    """
    if name not in SAMPLES:
        raise unknown("sample", name, SAMPLES)
    names, X, y = _line() if name == "line" else _bundled(name)
    return Table(
        [Column(np.ascontiguousarray(values)) for values in (*X.T, y)],
        header=names,
        source=f"sample:{name}",
        default_target=names[-1],
        leave_unscaled=name == "line",
    )


def _line() -> tuple[list[str], np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 100)
    return ["x", "y"], x[:, None], 3 * x + 2 + rng.normal(0, 0.3, 100)


def _bundled(name: str) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Read scikit-learn's own file: to import its loader would take over a second."""
    spec = find_spec("sklearn")
    assert spec and spec.origin, "scikit-learn is a dependency"
    folder = Path(spec.origin).parent / "datasets" / "data"
    if name == "diabetes":
        names = ["age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6", "target"]
        X = np.loadtxt(folder / "diabetes_data_raw.csv.gz")
        return names, X, np.loadtxt(folder / "diabetes_target.csv.gz")
    if name == "digits":
        names = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
        cells = np.loadtxt(folder / "digits.csv.gz", delimiter=",")
    else:
        names, cells = (
            _WINE.split(),
            np.loadtxt(folder / "wine_data.csv", delimiter=",", skiprows=1),
        )
    return [*names, "target"], cells[:, :-1], cells[:, -1].astype(int)
