"""Using the lab from tests: as its page does, and as a person does."""

import json
from contextlib import contextmanager, redirect_stdout
from io import StringIO

import httpx
from browser import watched_page

from downslope.lab.guard import TOKEN_HEADER
from downslope.lab.launch import launch

# Quiet for longer than the page ever waits before it asks its next question.
_SETTLED = """async () => {
  const { traffic } = await import("/static/api.js");
  for (let quiet = 0; quiet < 7; quiet = traffic.lanes.size ? 0 : quiet + 1) {
    await new Promise((resolve) => setTimeout(resolve, 30));
  }
}"""


def serve(source=None):
    with redirect_stdout(StringIO()):
        return launch(source, port=0, browser=False, wait=False)


def home_of(lab):
    return f"http://127.0.0.1:{lab.port}"


def client_of(lab, **headers):
    return httpx.Client(base_url=home_of(lab), headers=headers, timeout=120, trust_env=False)


def outcome(lab, route, body=b"{}"):
    """The last line of the reply: an answer or a refusal."""
    content = body if isinstance(body, bytes) else json.dumps(body)
    with client_of(lab, **{TOKEN_HEADER: lab.token}) as client:
        reply = client.post(f"/api/{route}", content=content).raise_for_status()
    return json.loads(reply.text.splitlines()[-1])


def answer(lab, route, body=b"{}"):
    reply = outcome(lab, route, body)
    assert "answer" in reply, reply
    return reply["answer"]


def scene(text, kind="formula", problem=None, start=None, **recipe):
    return {
        "problem": {"kind": kind, "text": text, **(problem or {})},
        "runs": [recipe],
        "start": start,
    }


def run_script(script, **names):
    """The runs that an exported script makes, and the losses that it prints."""
    with redirect_stdout(StringIO()) as printed:
        exec(script, names)
    lines = printed.getvalue().splitlines()
    return names["runs"], [float(line.split()[1]) for line in lines if line.startswith("loss ")]


@contextmanager
def visiting(chromium, lab, address="", **options):
    with watched_page(chromium, home_of(lab), **options) as page:
        page.goto(lab.url + address)
        page.locator("main > div > *").first.wait_for(state="attached")
        settle(page)
        yield page
        settle(page)


def settle(page):
    page.evaluate(_SETTLED)


def pick(page, menu, value):
    page.get_by_role("combobox", name=menu, exact=True).select_option(value)
    settle(page)


def press(page, button):
    page.get_by_role("button", name=button).click()
    settle(page)


def enter(page, label, value):
    page.get_by_label(label, exact=True).fill(str(value))
    settle(page)


def drag(page, grip, across, down):
    grip.scroll_into_view_if_needed()
    box = grip.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + across, y + down, steps=4)
    page.mouse.up()
    settle(page)


def download(page, button):
    with page.expect_download() as arrival:
        page.get_by_role("button", name=button).click()
    return arrival.value.path().read_bytes()
