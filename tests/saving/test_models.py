"""Whatever is fitted to whatever table, the saved model predicts as the fitted one did."""

import csv

import commands
import numpy as np
import pytest

import downslope as ds
from downslope.tables import read_table
from downslope.training.fitting.options import Options
from downslope.training.saving.destination import Destination
from downslope.training.saving.job import Job
from downslope.training.saving.recipe import Recipe
from downslope.training.saving.saved import open_saved

LABELS = ["yes", "-1", "süß", "=1+1", 'a "b", c', "猫"]
MODELS = {
    "amount": [{}, {"hidden": (5,)}, {"loss": "huber"}, {"loss": "abs(prediction - target)^1.5"}],
    "count": [{"loss": "poisson"}, {"formula": "a*x + b"}],
    "label": [{}, {"hidden": (4, 3), "activation": "tanh"}, {"class_weight": "balanced"}],
    ("amount", "count"): [{}],
}
CASES = [(target, model) for target, models in MODELS.items() for model in models]


def random_table(path, rng):
    rows = int(rng.integers(30, 90))
    x, kinds = rng.uniform(0, 2, rows), rng.permutation(LABELS)[: rng.integers(2, 5)]
    sizes = (x * 10.0 ** rng.integers(-30, 30)).astype(str)
    columns = {
        "x": x,
        "größe (m²)": np.where(rng.random(rows) < 0.2, "", sizes),
        "town": rng.choice(["Ayr", "Ely", "", "Łódź"], rows),
        "day": np.datetime64("2020-01-01") + rng.integers(0, 900, rows),
        "amount": (x + rng.normal(size=rows)) * 10.0 ** rng.integers(-3, 4),
        "count": rng.poisson(20 * x),
        "label": rng.choice(kinds, rows),
    }
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return str(path)


@pytest.mark.parametrize("seed", range(2 * len(CASES)))
def test_any_model_comes_back_whole(tmp_path, seed):
    target, model = CASES[seed % len(CASES)]
    data = random_table(tmp_path / "table.csv", np.random.default_rng(seed))
    task = "classification" if target == "label" else "regression"
    options = Options(target=target, task=task, steps=30, seed=seed, **model)
    job = Job(Recipe(data, options), Destination(tmp_path / "run"))
    fit, written = job.finish(job.prepare())
    loaded, table = ds.load_model(written.folder), read_table(data)
    assert np.isfinite(loaded.predict_coded(table)).all()
    np.testing.assert_array_equal(loaded.predict(table), fit.model.predict(table), strict=True)
    np.testing.assert_array_equal(loaded.probabilities(table), fit.model.probabilities(table))
    assert loaded.target.classes == fit.model.target.classes
    reopened = open_saved(written.folder).reopened().run
    assert reopened.objective.value(reopened.params) == fit.run.loss


def test_a_loaded_model_predicts_the_labels_as_they_were_typed(tmp_path):
    table = tmp_path / "grades.csv"
    table.write_text("hours,grade\n1,7\n2,7\n8,+3\n9,+3\n")
    commands.fit(table, "--target", "grade", "--out", tmp_path / "run")
    assert ds.load_model(tmp_path / "run").predict({"hours": [0, 10]}).tolist() == ["7", "+3"]
