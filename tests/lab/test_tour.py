"""Every stop of the tour, in a real browser."""

import re
from contextlib import redirect_stdout
from io import StringIO

import pytest
from browser import overflow
from lab_user import drag, enter, press, settle, visiting
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def tab(chromium, lab):
    with visiting(chromium, lab, "#tour/9") as page:
        yield page


@pytest.fixture
def stop(tab):
    def go(number):
        tab.locator(f".stops [href='#tour/{number}']").click()
        expect(tab.locator(".stops [aria-current] b")).to_have_text(str(number))
        settle(tab)
        return tab

    return go


def part(page, name):
    return page.locator(f"[data-part={name}]")


def race_losses(page):
    return [float(cell.split()[1]) for cell in page.locator(".race .figure").all_inner_texts()]


def test_moving_the_line_moves_the_loss(stop):
    page = stop(1)
    expect(part(page, "loss")).to_have_text("4.21")
    drag(page, page.get_by_role("button", name="The left end"), 0, 100)
    assert float(part(page, "loss").inner_text()) < 4
    press(page, "Show the best line")
    expect(part(page, "loss")).to_have_text(part(page, "best").inner_text())
    assert page.locator(".square").count() == 10


def test_an_outlier_pulls_mse_most_and_confident_mistakes_cost_most(stop):
    page = stop(2)

    def slopes():
        return [float(slope) for slope in re.findall(r"\d\.\d+", part(page, "slopes").inner_text())]

    before = slopes()
    drag(page, page.get_by_role("button", name="Point 9."), 0, -170)
    mse, mae, huber = (after - slope for after, slope in zip(slopes(), before, strict=True))
    assert mse > 2 * max(mae, huber) > 0
    enter(page, "Probability given to the 7, exactly", 0.01)
    expect(part(page, "surprise")).to_contain_text("4.61")


def test_the_start_decides_the_valley(stop):
    valleys = part(page := stop(3), "valleys")
    expect(part(page, "line").locator("output")).to_have_text("step 0 · loss 5.71")
    expect(valleys.locator("output")).to_contain_text("loss 0.5")
    expect(valleys.locator(".gl-container canvas")).to_be_visible()
    drag(page, valleys.get_by_role("button", name="The starting point"), -200, 0)
    assert float(valleys.locator("output").inner_text().split()[-1]) < 1e-3


def test_one_step_with_editable_numbers(stop):
    page = stop(4)
    expect(part(page, "next")).to_have_text("4.6")
    press(page, "Take another step")
    expect(part(page, "next")).to_have_text("4.24")
    page.get_by_role("spinbutton", name="Gradient").fill("-2")
    expect(part(page, "next")).to_have_text("4.8")
    page.get_by_role("spinbutton", name="Rate").fill("0")
    expect(part(page, "fault")).to_contain_text("greater than 0")


def test_three_rates_and_the_limit(stop):
    page = stop(5)
    expect(page.locator(".limit")).to_have_text("stable limit 0.05")
    for rate, verdict in {"small": "Too slow", "right": "Converged", "large": "Diverged"}.items():
        page.get_by_role("radio", name=rate).check()
        expect(page.locator(".verdict .badge")).to_have_text(verdict)
    press(page, "Apply the fix")
    expect(page.locator(".verdict .badge")).to_have_text("Converged")


def test_batches_race_and_are_counted(stop):
    page = stop(6)
    full, mini, one = race_losses(page)
    assert full > 3 * max(mini, one)
    enter(page, "Rows in a mini-batch, exactly", 30)
    expect(page.locator(".race")).to_contain_text("Mini-batch: 40 steps")
    expect(part(page, "count")).to_contain_text("1,875 to an epoch, 18,750 in all")
    page.get_by_role("spinbutton", name="Batch size").fill("64")
    expect(part(page, "count")).to_contain_text("938 to an epoch, 9,380 in all")


def test_momentum_and_adam_win_only_where_the_valley_is_narrow(stop):
    plain, *others = race_losses(page := stop(7))
    assert plain > 100 * max(others)
    enter(page, "Narrowness, exactly", 1)
    plain, *others = race_losses(page)
    assert plain < min(others)


@pytest.mark.parametrize(
    ("rate", "verdict"), [("0.001", "Too slow"), ("0.1", "Converged"), ("0.9", "Diverged")]
)
def test_the_listing_prints_what_the_engine_shows(stop, rate, verdict):
    page = stop(8)
    page.get_by_role("radio", name=rate, exact=True).check()
    expect(page.locator(".verdict .badge")).to_have_text(verdict)
    with redirect_stdout(StringIO()) as printed:
        exec(part(page, "code").inner_text(), {})
    assert printed.getvalue().replace("e+", "e").strip() == part(page, "printed").inner_text()


def test_each_takeaway_leads_back_to_its_stop(stop):
    page = stop(9)
    expect(page.locator(".takeaways li")).to_have_count(8)
    page.get_by_role("link", name="The rate matters most").click()
    expect(page.locator("h1")).to_have_text("The learning rate")


def test_the_engine_bears_out_each_right_answer(stop):
    page = stop(10)
    answers = {
        "4": r"The new weight is 4\.",
        "Zigzags up and away": "Diverged",
        "A larger rate": r"Too slow.*rate 0\.1.*Converged.*Too slow",
        "MSE": r"MSE: slope 1\.\d+MAE: slope 2\.\d+Huber: slope 2",
        "About 4.6": r"4\.61",
        "80": "80 in all",
        "In the shallow valley": r"a loss of 0\.5\.",
        "Adam": r"loss 0\.99.*Adam.*Converged",
        "It keeps jittering": r"are (\d\.\d\d), (?!\1, \1, \1)",
    }
    *questions, last = page.locator(".question").all()
    for question, (choice, shown) in zip(questions, answers.items(), strict=True):
        question.get_by_role("button", name=choice, exact=True).click()
        expect(question.get_by_role("status").first).to_contain_text("Right.")
        expect(question.locator(".ran")).to_contain_text(re.compile(shown))
    last.get_by_role("button", name="Zero").press("Enter")
    last.get_by_role("button", name="Still 0.085").press("Enter")  # too late
    expect(last).to_contain_text(re.compile(r"Not quite.*loss 0\.0846", re.DOTALL))
    expect(part(page, "tally")).to_have_text("9 of 10 right.")


def test_the_whole_tour_by_keyboard_on_a_dark_phone(chromium, lab):
    phone = {"viewport": {"width": 390, "height": 844}, "color_scheme": "dark"}
    with visiting(chromium, lab, "#tour/1", **phone) as page:
        for number in range(1, 11):
            expect(page.locator(".stops [aria-current] b")).to_have_text(str(number))
            settle(page)
            assert overflow(page) == 0
            page.locator("[rel=next]").press("Enter")
        expect(page.locator(".verdict .badge")).to_have_text("Converged")
        assert overflow(page) == 0
