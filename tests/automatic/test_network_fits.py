"""Networks with no settings."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, make_friedman1

import downslope as ds
from downslope.engine import progress
from downslope.tables import as_table
from downslope.training.fitting.fit import fit_table
from downslope.training.fitting.options import Options


def clusters():
    """Three separate clusters, sorted by class."""
    y = np.repeat([0, 1, 2], 40)
    return 6 * np.eye(3)[y] + np.random.default_rng(0).normal(size=(120, 3)), y


def table_of(X, y):
    return as_table({f"x{i}": column for i, column in enumerate(X.T)} | {"y": y})


def test_a_curved_target_is_learned_to_near_its_noise():
    X, y = make_friedman1(2000, 5, noise=1, random_state=0)
    model = ds.Regressor((64, 64)).fit(X[:1000], y[:1000])
    assert np.sqrt(np.mean((model.predict(X[1000:]) - y[1000:]) ** 2)) < 1.25
    settings = {"optimizer", "lr", "schedule", "batch_size", "steps", "l2", "dropout"}
    assert settings <= model.chosen_.keys()
    assert model.diagnosis_.is_healthy


def test_noise_is_held_back_harder_than_a_clean_signal():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 6))
    clean, noise = (
        ds.Regressor((64, 64)).fit(X, y) for y in (X[:, 0] * X[:, 1], rng.normal(size=600))
    )
    assert noise.l2_ > 9 * clean.l2_
    assert noise.predict(rng.normal(size=(600, 6))).std() < 0.2


def test_four_rows_of_exclusive_or():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert ds.Classifier(16).fit(X, y).predict(X).tolist() == y


def test_sorted_classes_are_learned_and_the_arrays_left_alone():
    X, y = clusters()
    assert ds.Classifier(16).fit(X, y).score(X, y) > 0.95
    assert all(map(np.array_equal, (X, y), clusters()))


def test_a_network_takes_every_row_and_a_twin_gives_its_score():
    fit = fit_table(table_of(*clusters()), Options(target="y", hidden=16))
    assert (fit.training_rows, fit.held_out_rows) == (120, 24)
    assert np.bincount(fit.held_out[0]).tolist() == [8, 8, 8]
    assert fit.scores["accuracy"] > 0.95
    assert len(fit.validation_losses) > 1


def test_a_given_share_is_kept_out_of_training():
    fit = fit_table(table_of(*clusters()), Options(target="y", hidden=16, validation=0.25))
    assert (fit.training_rows, fit.held_out_rows, fit.twin) == (90, 30, None)


@pytest.mark.parametrize("given", [{"lr": 0.01}, {"l2": 0}, {"epochs": 3}, {"optimizer": "sgd"}])
def test_no_penalty_is_tried_where_it_would_be_out_of_place(given):
    stages = set()
    with progress.watching(lambda now: stages.update(now.stages)):
        model = ds.Classifier(16, **given).fit(*clusters())
    assert "trying penalties" not in stages
    assert model.l2_ == 0 or "epochs" in given


def test_given_settings_survive_the_trials():
    model = ds.Classifier(16, dropout=0.05, epochs=40, batch_size=10).fit(*clusters())
    run = model.run_
    assert (run.objective.network.dropout, run.steps, run.batch_size) == (0.05, 480, 10)
    assert "trials" in model.chosen_["l2"]
    assert not {"dropout", "steps", "batch_size"} & model.chosen_.keys()


def test_the_seed_decides_the_model_and_the_cores_do_not(monkeypatch):
    def weights(seed, cores):
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        return ds.Classifier(16, seed=seed).fit(*clusters()).model_.params

    assert np.array_equal(weights(1, "1"), weights(1, "4"))
    assert not np.array_equal(weights(1, "1"), weights(2, "1"))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_pixel_that_is_seldom_lit_does_not_tower_over_the_rest(form):
    X, y = load_digits(return_X_y=True)
    model = ds.Classifier(32).fit(form(X[:1200]), y[:1200])
    assert abs(model.run_.objective.X).max() < 8  # standardised, some are over 30
    assert model.score(form(X[1200:]), y[1200:]) > 0.92
