import os
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public tables, which are not part of the repository."""
    folder = os.environ.get("DOWNSLOPE_DATA")
    if not folder:
        pytest.skip("set DOWNSLOPE_DATA to the folder of public tables")
    return Path(folder).resolve()


@pytest.fixture
def line():
    """The reference line: y = 3x + 2 and noise, as a one-column X and a y."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 100)
    return x[:, None], 3 * x + 2 + rng.normal(0, 0.3, 100)
