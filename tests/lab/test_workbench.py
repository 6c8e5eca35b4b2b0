"""The workbench, in a real browser."""

import json
import re

import numpy as np
import pytest
from browser import HOSTILE, hostile_table
from commands import downslope
from lab_user import (
    download,
    drag,
    enter,
    pick,
    press,
    run_script,
    scene,
    serve,
    settle,
    visiting,
)
from playwright.sync_api import expect

import downslope as ds


@pytest.fixture(scope="module")
def page(chromium, lab):
    with visiting(chromium, lab) as page:
        yield page


def verdict(page):
    return page.locator(".verdict:not(.stale) .badge")


def path(page):
    return page.locator(".walked").last.get_attribute("d")


def readout(page):
    return page.locator(".player output")


def shown_loss(page):
    return float(readout(page).inner_text().split()[-1].replace(",", ""))


def test_every_problem_of_the_menu_draws_a_path_and_gets_a_verdict(page):
    menu = page.get_by_role("combobox", name="Problem")
    entries = [option.get_attribute("value") for option in menu.locator("option").all()]
    assert len(entries) == 20
    for entry in entries:
        pick(page, "Problem", entry)
        expect(verdict(page)).to_have_text(re.compile("Converged|Improving|Too slow"))
        assert path(page).count("L") > 5, entry
        assert page.locator(".model").is_visible() != entry.startswith(("surface", "formula"))


def test_the_path_follows_the_start_before_the_button_is_let_go(page):
    pick(page, "Problem", "surface:himmelblau")
    ring, before = page.locator(".grip.start").bounding_box(), path(page)
    page.mouse.move(ring["x"] + 16, ring["y"] + 16)
    page.mouse.down()
    page.mouse.move(ring["x"] - 90, ring["y"] - 60, steps=3)
    expect(page.locator(".walked")).not_to_have_attribute("d", before)
    page.mouse.up()
    settle(page)
    x, y = (float(page.get_by_label(f"Start {name}").input_value()) for name in "xy")
    assert x < 0 < y


def test_a_rate_past_the_limit_is_explained_and_one_button_fixes_it(page):
    pick(page, "Problem", "surface:narrow_valley")
    expect(page.locator(".limit:visible")).to_have_text("stable limit 0.1")
    pick(page, "Optimiser", "momentum")
    expect(page.locator(".limit:visible")).to_have_text("stable limit 0.19")
    enter(page, "Learning rate, exactly", 1e9)
    expect(verdict(page)).to_have_text("Diverged")
    assert not re.search(r"\b(nan|null|undefined)\b", page.locator("main").inner_text(), re.I)
    press(page, "Apply the fix")
    expect(verdict(page)).to_have_text(re.compile("Converged|Improving"))


def test_stepping_scrubbing_and_playing(page):
    pick(page, "Problem", "surface:bowl")
    press(page, "Step forward")
    expect(readout(page)).to_have_text("step 0 · loss 25")
    expect(page.locator(".workings")).to_contain_text(re.compile(r"3 . 0\.1 . 6 = 2\.4"))
    expect(page.locator(".arrow")).to_have_count(2)
    press(page, "Step forward")
    expect(readout(page)).to_have_text("step 1 · loss 16")
    page.get_by_role("slider", name="Moment").fill("45")
    expect(page.locator(".sums")).to_contain_text("From step 45 to 46")
    press(page, "Play")
    expect(readout(page)).to_contain_text("step 50")
    page.get_by_role("radio", name="3-D").check()
    expect(page.locator(".landscape .gl-container canvas")).to_be_visible()


def test_points_can_be_dragged_added_and_removed(page):
    pick(page, "Problem", "line:")
    points, fitted = page.locator(".grip.point:visible"), shown_loss(page)
    drag(page, points.first, 0, -150)
    assert shown_loss(page) > 5 * fitted
    points.first.press("Delete")
    press(page, "Add a point")
    page.locator(".model .plot").click(position={"x": 400, "y": 250})
    expect(points).to_have_count(11)
    pick(page, "Loss", "|prediction - target|^1.5")
    expect(page.get_by_label("Loss formula")).to_be_visible()


def test_pinned_runs_race(page):
    pick(page, "Problem", "surface:beale")
    press(page, "Pin this run")
    pick(page, "Optimiser", "rmsprop")
    expect(page.locator(".race th")).to_have_text(["RMSProp, rate 0.1", "Adam, rate 0.1"])
    press(page, "Race four optimisers")
    expect(page.locator(".walked")).to_have_count(4)
    press(page, "Unpin run 2")
    expect(page.locator(".race .badge")).to_have_count(3)


def test_a_bad_formula_is_pointed_at_and_can_be_mended(page):
    pick(page, "Problem", "formula:")
    enter(page, "Formula", "x^2 + sinn(y)")
    expect(page.locator(".verdict pre")).to_contain_text("Did you mean 'sin'?")
    enter(page, "Formula", "(w - 3)^2 + 7")
    expect(readout(page)).to_contain_text("loss 7")


def test_a_formula_that_is_undefined_at_its_start_can_be_started_elsewhere(page):
    pick(page, "Problem", "formula:")
    enter(page, "Formula", "u - ln(u - 2)")
    expect(page.locator(".verdict")).to_contain_text("Start elsewhere")
    enter(page, "Start u", 4)
    expect(readout(page)).to_contain_text("loss 3")


def test_a_finger_drags_the_start_without_scrolling_the_page(chromium, lab):
    phone = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
    with visiting(chromium, lab, **phone) as page:
        ring, screen = page.locator(".grip.start"), page.context.new_cdp_session(page)
        before = ring.bounding_box()
        x, y = before["x"] + 16, before["y"] + 16
        for kind, up in ("Start", 0), ("Move", 20), ("Move", 40), ("Move", 60), ("End", None):
            fingers = [] if up is None else [{"x": x, "y": y - up}]
            screen.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers}
            )
        settle(page)
        assert page.evaluate("() => scrollY") == 0
        assert before["y"] - ring.bounding_box()["y"] == pytest.approx(60, abs=3)


def test_an_upload_whose_names_look_like_markup(page):
    file = {"name": "<b>.csv", "mimeType": "text/csv", "buffer": hostile_table().encode()}
    page.locator("[type=file]").set_input_files(file)
    expect(page.get_by_role("combobox", name="Column to predict")).to_have_value(HOSTILE[2])
    expect(page.locator(".model .xtitle")).to_have_text(HOSTILE[0])
    pick(page, "Column to predict", HOSTILE[1])
    expect(page.locator(".model .xtitle")).to_contain_text(HOSTILE[1])
    assert page.locator("main :is(img, script, a)").count() == 0


def test_an_address_restores_the_set_up_and_holds_no_token(page, lab):
    pick(page, "Problem", "surface:saddle")
    drag(page, page.locator(".grip.start"), 30, -40)
    press(page, "Pin this run")
    enter(page, "Learning rate, exactly", 0.0123)
    page.wait_for_url(re.compile(r"0\.0123"))
    before = path(page), page.locator(".race th").all_inner_texts()
    assert lab.token not in page.url
    page.reload()
    expect(page.locator(".race th")).to_have_text(before[1])
    expect(page.locator(".walked").last).to_have_attribute("d", before[0])


@pytest.mark.parametrize("address", ["%7B%E0", json.dumps(scene("bowl", steps=10**9))])
def test_a_damaged_address_is_explained_above_a_working_lab(page, address):
    page.evaluate("(address) => (location.hash = `#bench/${address}`)", address)
    expect(page.get_by_role("alert")).to_contain_text("That address could not be opened")
    expect(verdict(page)).to_have_text("Converged")


def test_exports(page):
    pick(page, "Problem", "pattern:xor")
    page.get_by_text("Share and export").click()
    [run], [loss] = run_script(download(page, "Python script").decode())
    assert shown_loss(page) == float(f"{loss:.3g}")
    rows = download(page, "History as CSV").decode().splitlines()[1:]
    assert [float(row.split(",")[-3]) for row in rows] == run.losses.tolist()
    assert download(page, "PNG").startswith(b"\x89PNG")
    pick(page, "Picture to save", "loss")
    assert b"<svg" in download(page, "SVG")


def test_long_work_can_be_cancelled_and_an_overtaken_answer_is_dropped(page):
    long = scene("sample:digits", "table", {"hidden": [256] * 4}, steps=100_000)
    page.evaluate("(address) => (location.hash = `#bench/${address}`)", json.dumps(long))
    expect(page.locator("#activity")).to_contain_text("training")
    press(page, "Cancel")
    expect(page.locator(".verdict")).to_contain_text("Cancelled")
    page.get_by_label("Learning rate, exactly").fill("0.02")
    expect(page.locator("#activity")).to_be_visible()
    pick(page, "Problem", "surface:bowl")
    expect(readout(page)).to_contain_text("step 50 ")
    expect(page.locator("#activity")).to_be_hidden()


def test_the_keyboard_reaches_and_works_the_controls(page):
    pick(page, "Problem", "surface:two_valleys")
    page.get_by_role("combobox", name="Problem").focus()
    moved = []
    for _ in range(24):
        page.keyboard.press("Tab")
        name = page.evaluate("() => document.activeElement.ariaLabel") or ""
        if name == "Learning rate" or name.startswith("The starting point"):
            before = path(page)
            page.keyboard.press("Shift+ArrowLeft")
            expect(page.locator(".walked")).not_to_have_attribute("d", before)
            moved.append(name)
    assert len(moved) == 2


def test_the_theme_reaches_the_figures_and_is_remembered(page):
    press(page, "Light or dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 28)")
    expect(page.locator(".loss .main-svg").first).to_have_css("background-color", "rgb(25, 31, 41)")


def test_a_saved_run_opens_with_its_verdict_and_can_be_fixed(chromium, tmp_path):
    settings = "--lr", 0.9, "--optimizer", "sgd", "--batch-size", "full", "--epochs", 200
    downslope("fit", "sample:line", *settings, "--out", tmp_path, "--no-report", status=1)
    with serve(tmp_path) as lab, visiting(chromium, lab) as page:
        expect(verdict(page)).to_have_text("Diverged")
        press(page, "Apply the fix")
        expect(verdict(page)).to_have_text("Converged")
        assert shown_loss(page) == 0.0846


def test_a_saved_run_without_its_data_is_replayed(chromium, tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 4))
    run = ds.descend(ds.Supervised(X, X.sum(axis=1)), lr=0.01, steps=40)
    with serve(run.save(tmp_path)) as lab, visiting(chromium, lab) as page:
        expect(page.locator(".verdict")).to_have_attribute("data-verdict", run.diagnosis.verdict)
        expect(page.get_by_role("combobox", name="Optimiser")).to_be_disabled()
        assert shown_loss(page) == float(f"{run.loss:.3g}") and path(page).count("L") > 20
