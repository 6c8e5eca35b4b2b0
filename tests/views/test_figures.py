"""The figures show the run's own numbers, on axes that can be read."""

import json
import math

import numpy as np
import pytest
from plotly.graph_objects import Figure

import downslope as ds
from downslope.views import fits, theme
from downslope.views.histories import MOST_POINTS, History, chart
from downslope.views.labels import number
from downslope.views.pages import to_json
from downslope.views.scales import Relief


@pytest.fixture
def model(line):
    return ds.Supervised(*line)


def test_training_and_validation_are_drawn_on_a_log_axis(model):
    run = ds.descend(model, lr=0.1, steps=60, validation=0.2)
    figure = run.figure()
    training, validation = figure.data
    assert figure.layout.yaxis.type == "log"
    assert np.array_equal(training.y, run.losses)
    assert np.array_equal(validation.y, run.validation_losses)


def test_a_loss_of_1e210_is_in_range_with_a_handful_of_labels(model):
    axis = ds.descend(model, lr=0.9, steps=200).figure().layout.yaxis
    low, high = axis.range
    assert low < math.log10(31) and high > math.log10(3.8e210)
    assert 3 <= (high - low) / axis.dtick <= 8


def test_a_run_that_explodes_does_not_flatten_the_others(model):
    figure = ds.compare(model, lr=[0.001, 0.1, 0.9], steps=200).figure()
    assert figure.layout.yaxis.range[1] < 4
    assert "reaches 3.8e210" in figure.data[2].name


def test_a_long_history_is_thinned_but_keeps_its_ends_and_its_spike():
    losses = np.linspace(9, 1, 100_000)
    losses[54_321] = 500
    band, curve = chart([History("run", np.arange(len(losses)), losses)])["data"]
    assert len(curve["y"]) <= MOST_POINTS
    assert (curve["y"][0], curve["y"][-1], band["y"].max()) == (9, 1, 500)


@pytest.mark.parametrize("seed", range(40))
def test_any_losses_give_a_valid_figure_that_holds_the_first(seed):
    rng = np.random.default_rng(seed)
    odd = [0.0, -1.0, -1e250, 1e-300, 1e308, np.inf, np.nan]
    losses = 10 ** rng.uniform(-3, 3, rng.choice([1, 2, 50, 3000]))
    losses[1:][rng.random(len(losses) - 1) < 0.4] = rng.choice(odd)
    spec = chart([History("run", np.arange(len(losses)), losses)])
    figure = Figure(json.loads(to_json(spec)))
    (low, high), first = figure.layout.yaxis.range, figure.data[-1].y[0]
    assert low < (math.log10(first) if figure.layout.yaxis.type == "log" else first) < high


def test_the_rate_figure_marks_the_limit(model):
    [limit] = ds.find_lr(model).figure().layout.shapes
    assert limit.x0 == pytest.approx(0.41356627, rel=1e-3) and limit.name == "limit 0.414"


@pytest.mark.parametrize("kind", ["contour", "surface"])
def test_the_ball_plays_from_the_start_to_the_end(model, kind):
    run = ds.descend(model, lr=0.1, steps=80)
    figure = ds.landscape(model, run, size=11).figure(kind=kind)
    first, last = (frame.data[0] for frame in (figure.frames[0], figure.frames[-1]))
    assert figure.data[0].type == kind
    assert (first.x[0], first.y[0]) == (0, 0)
    assert (last.x[0], last.y[0]) == pytest.approx(run.params)


def test_a_path_that_has_left_the_map_is_not_drawn_over_it(model):
    run = ds.descend(model, lr=0.42, steps=200)
    plane = ds.landscape(model, run, size=5, view=[(-5, 10), (-5, 10)])
    assert np.abs(run.path).max() > 1000 > 20 > np.nanmax(np.abs(plane.figure().data[1].x))


@pytest.mark.parametrize("wall", [1e3, 1e290])
def test_a_valley_keeps_contours_however_high_its_walls_and_ticks_are_true(wall):
    floor = np.linspace(1, 50, 99)
    relief = Relief.of([*floor, wall, np.nan])
    assert np.ptp(relief.height(floor)) > 0.1
    ticks = relief.ticks()
    named = [float(text.replace(",", "")) for text in ticks["ticktext"]]
    assert relief.height(named) == pytest.approx(ticks["tickvals"], abs=0.01)


def test_the_confusion_matrix_equals_scikit_learns():
    from sklearn.metrics import confusion_matrix

    truth, said = np.random.default_rng(0).integers(0, 4, (2, 60))
    [cells] = fits.confusion(truth, said, "abcd")["data"]
    counts = [[int(text or 0) for text in row] for row in cells["text"]]
    assert counts == confusion_matrix(truth, said).tolist()


def test_residuals_are_truth_minus_prediction():
    dots, _ = fits.residuals(np.array([3.0, 1.0]), np.array([2.0, 4.0]), "y")["data"]
    assert (dots["x"].tolist(), dots["y"].tolist()) == ([2, 4], [1, -3])


def contrast(*colours):
    """The ratio that WCAG 2 defines."""

    def luminance(colour):
        shares = np.array(list(bytes.fromhex(colour[1:]))) / 255
        linear = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722]

    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.parametrize("palette", theme.PALETTES.values(), ids=list(theme.PALETTES))
def test_words_can_be_read_in_both_themes(palette):
    for pen in ("ink", "muted", "accent", "good", "fair", "bad"):
        assert min(contrast(palette[pen], palette[paper]) for paper in ("paper", "card")) >= 4.5


def test_an_unknown_theme_is_named(model):
    with pytest.raises(ds.InputError, match="Did you mean 'dark'"):
        ds.descend(model, lr=0.1, steps=3).figure(theme="drak")


@pytest.mark.parametrize(
    ("value", "text"), [(-0.0, "0"), (310.0, "310"), (1.5e-7, "1.5e-7"), (12345.6, "12,346")]
)
def test_numbers_for_people(value, text):
    assert number(value) == text
