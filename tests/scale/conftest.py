import numpy as np
import polars as pl
import pytest


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """An empty working folder, and another for temporary files."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


@pytest.fixture(scope="session")
def sorted_table():
    """Makes a frame of features and three overlapping classes, sorted by class."""

    def make(rows, columns=8):
        rng = np.random.default_rng(0)
        X = rng.standard_normal((rows, columns), np.float32)
        hidden = np.tanh(2 * X @ rng.normal(size=(columns, 5)) / columns**0.5)
        y = (hidden @ rng.normal(size=(5, 3)) + rng.gumbel(size=(rows, 3))).argmax(axis=1)
        frame = pl.DataFrame(X, [f"x{i}" for i in range(columns)])
        return frame.with_columns(y=np.array(["ash", "elm", "oak"])[y]).sort(
            "y", maintain_order=True
        )

    return make
