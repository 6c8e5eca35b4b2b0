"""Each kind of report, opened in a real browser with no network."""

import json
import re
import shlex
from contextlib import contextmanager

import numpy as np
import pytest
from browser import HOSTILE, hostile_table, overflow, watched_page
from commands import downslope
from playwright.sync_api import expect
from plotly.graph_objects import Figure
from scipy.sparse import csr_array

import downslope as ds

PHONE = {"viewport": {"width": 390, "height": 844}, "color_scheme": "dark"}
KINDS = {
    "fit sample:diabetes": ("Converged", "Loss, Landscape, Predictions"),
    "fit sample:wine": ("Converged", "Loss, Landscape, Confusion matrix"),
    "fit sample:line --formula a*x+b": ("Converged", "Loss, Landscape, The fit, Predictions"),
    "compare sample:line --lr 0.001,0.1,0.9 --steps 200": ("Converged", "Loss, Landscape, The fit"),
    "minimize '(w - 2)^2 - 5' --start w=9": ("Converged", "Loss, Landscape"),
    "minimize x^2+y^2 --start x=1,y=2 --lr 9 --steps 900": ("Diverged", "Loss, Landscape"),
}


@contextmanager
def opened(chromium, path, **options):
    with watched_page(chromium, path.as_uri(), offline=True, **options) as page:
        page.goto(path.as_uri())
        for plot in page.locator(".plot").all():
            expect(plot.locator(".main-svg").first).to_be_visible()
        yield page


@pytest.mark.parametrize("command", KINDS)
def test_each_command_writes_a_report_with_the_verdict_on_top(chromium, tmp_path, command):
    verdict, pictures = KINDS[command]
    downslope(*shlex.split(command), "--out", tmp_path, status=int(verdict == "Diverged"))
    with opened(chromium, tmp_path / "report.html", **PHONE) as page:
        expect(page.locator(".card").first.locator(".badge")).to_have_text(verdict)
        assert ("Fix: lr=" in page.locator(".verdict").inner_text()) == (verdict == "Diverged")
        assert ", ".join(page.locator("figure h2").all_inner_texts()).startswith(pictures)
        assert not re.search(r"\bnan\b", page.locator("main").inner_text(), re.IGNORECASE)
        assert overflow(page) == 0


def test_the_path_plays_on_the_map_and_in_3d_and_the_theme_switches(chromium, tmp_path):
    run = ds.descend(ds.Formula("bowl"), lr=0.1, steps=8)
    with opened(chromium, run.report(tmp_path / "report.html")) as page:
        plot = page.get_by_role("group", name="Landscape")
        page.get_by_role("slider", name="Step").fill("0")
        assert plot.evaluate("(plot) => [plot.data[2].x, plot.data[2].y]") == [[-4], [3]]
        page.get_by_role("radio", name="3-D").check()
        expect(plot.locator(".gl-container canvas")).to_be_visible()
        page.get_by_role("button", name="Play").click()
        expect(page.locator("output")).not_to_have_text("step 8")
        expect(page.locator("output")).to_have_text("step 8")
        page.get_by_role("button", name="Light / dark").click()
        expect(page.locator(".main-svg").first).to_have_css("background-color", "rgb(25, 31, 41)")


@pytest.mark.parametrize("target", [1, 2], ids=["numbers", "classes"])
def test_names_that_look_like_markup_stay_text(chromium, tmp_path, target):
    (table := tmp_path / "<i>.csv").write_text(hostile_table())
    downslope("fit", table, "--target", HOSTILE[target], "--out", tmp_path / "run")
    with opened(chromium, tmp_path / "run" / "report.html") as page:
        expect(page.locator("h1")).to_have_text(f"Predicting {HOSTILE[target]} from <i>.csv")
        assert HOSTILE[1] in " ".join(page.locator(".plot text").all_text_contents())
        assert page.locator("main :is(img, a, i, script:not([type]))").count() == 0


def test_a_pytorch_run(chromium, tmp_path):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    X, model = torch.randn(40, 3), torch.nn.Linear(3, 1)
    objective = ds.TorchModel(model, torch.nn.MSELoss(), (X, X.sum(1, keepdim=True)))
    run = ds.descend(objective, lr=0.1, steps=30)
    with opened(chromium, run.report(tmp_path / "report.html")) as page:
        expect(page.locator("h1")).to_have_text("Linear (PyTorch), 4 parameters")
        expect(page.locator("figcaption").nth(1)).to_contain_text("of the path")


def test_results_display_themselves_in_a_notebook(chromium, tmp_path):
    bowl = ds.Formula("bowl")
    runs = ds.compare(bowl, lr=[0.01, 0.1], steps=20)
    results = [runs.best, runs, ds.landscape(bowl, runs.best, size=9)]
    (notebook := tmp_path / "notebook.html").write_text(
        "<meta charset=utf-8>" + "".join(result._repr_html_() for result in results), "utf-8"
    )
    with opened(chromium, notebook) as page:
        for index in range(len(results)):
            expect(page.frame_locator("iframe").nth(index).locator(".ytitle")).to_be_visible()


def test_a_run_whose_data_has_changed_still_shows_its_history(tmp_path, line):
    X, y = line
    run = ds.descend(ds.Supervised(X, y), lr=0.1, steps=20)
    X += 1
    text = run.report(tmp_path / "report.html").read_text("utf-8")
    assert "has changed since this run" in text and repr(float(run.losses[7])) in text


def test_a_loaded_run_keeps_its_verdict_and_its_history(tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 4))
    ds.descend(ds.Supervised(X, X.sum(axis=1)), lr=5, steps=20).save(tmp_path)
    text = ds.Run.load(tmp_path).report(tmp_path / "report.html").read_text("utf-8")
    assert 'data-verdict="diverged" aria-label' in text and "<h2>Loss</h2>" in text


def test_a_place_that_cannot_be_written_to_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ds.InputError, match="file"):
        ds.descend(ds.Formula("bowl"), lr=0.1, steps=3).report(tmp_path / "file" / "report.html")


def odd_objectives():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(30, 2)), rng.uniform(0, 1, 30)
    return {
        "flat": ds.Formula("0x + 0y"),
        "bottomless": ds.Formula("x - y^2"),
        "one row": ds.Supervised([[1.0]], [2.0]),
        "two targets": ds.Supervised(X[:, :1], X),
        "sparse": ds.Supervised(csr_array(X), X[:, 0] > 0, "hinge", sample_weight=weights),
        "two labels": ds.Supervised(X, X > 0, "binary_cross_entropy"),
        "float32": ds.Supervised(X.astype(np.float32), X[:, 0], hidden=(3,)),
        "curve": ds.Curve("a*u + b*v^2", {"u": X[:, 0], "v": X[:, 1]}, weights),
    }


@pytest.mark.parametrize("lr", [0.05, 1e20])
@pytest.mark.parametrize("name", odd_objectives())
def test_an_odd_run_gets_valid_figures_and_no_bare_nan(tmp_path, name, lr):
    run = ds.descend(odd_objectives()[name], lr=lr, steps=25)
    text = run.report(tmp_path / "report.html").read_text("utf-8")
    main = text[text.index("<main") : text.index("</main>")]
    pictures = re.findall(r'<script type="application/json">(.*?)</script>', main)
    figures = [Figure(spec) for views in pictures for spec in json.loads(views).values()]
    assert figures and not re.search(r"\bnan\b", main, re.IGNORECASE)
