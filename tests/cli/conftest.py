import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)


@pytest.fixture
def homes(tmp_path):
    """A file in which price = 2000 area + 30000 (if in Ely) + 5000, with a little noise."""
    rng = np.random.default_rng(0)
    areas, in_ely = rng.uniform(40, 140, 80).round(1), rng.random(80) < 0.5
    prices = (2000 * areas + 30000 * in_ely + 5000 + rng.normal(0, 300, 80)).round()
    sold = np.where(areas + rng.normal(0, 12, 80) > 90, "yes", "no")
    rows = zip(areas, np.where(in_ely, "Ely", "Ayr"), sold, prices, strict=True)
    lines = ["area,town,sold,price", *(",".join(map(str, row)) for row in rows)]
    (tmp_path / "homes.csv").write_text("\n".join(lines) + "\n")
    return "homes.csv"
