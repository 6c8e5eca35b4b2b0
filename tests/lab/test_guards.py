"""Who is let in, how much may be asked, and how the lab starts and stops."""

import json
import signal
import socket
import subprocess
import threading

import httpx
import psutil
import pytest
from commands import COMMAND, downslope
from lab_user import answer, client_of, home_of, outcome, scene, serve

import downslope as ds
from downslope.lab import launch, limits
from downslope.lab.guard import TOKEN_HEADER


def test_it_listens_on_loopback_only(lab):
    connections = psutil.Process().net_connections()
    listening = [each.laddr for each in connections if each.status == psutil.CONN_LISTEN]
    assert [ip for ip, port in listening if port == lab.port] == ["127.0.0.1"]


@pytest.mark.parametrize("headers", [{}, {TOKEN_HEADER: "wrong"}, {TOKEN_HEADER: ""}])
def test_nothing_is_served_without_the_token(lab, headers):
    with client_of(lab, **headers) as client:
        replies = [client.get(path) for path in ("/", "/?token=é", "/static/main.js")]
        replies.append(client.post("/api/catalogue"))
    assert {reply.status_code for reply in replies} == {403}
    assert all("needs its token" in reply.text for reply in replies)


@pytest.mark.parametrize(
    "header", [{"Host": "other.invalid"}, {"Origin": "http://other.invalid"}, {"Origin": "null"}]
)
def test_another_host_or_origin_is_refused_even_with_the_token(lab, header):
    with client_of(lab, **{TOKEN_HEADER: lab.token}) as client:
        assert client.post("/api/catalogue", headers={"Origin": home_of(lab)}).status_code == 200
        assert client.post("/api/catalogue", headers=header).status_code == 403


def test_the_cookie_opens_the_page_but_is_not_the_token_and_computes_nothing(lab):
    with client_of(lab) as client:
        first = client.get(lab.url)
        assert lab.token not in first.text + first.headers["set-cookie"]
        assert "default-src 'self'" in first.headers["content-security-policy"]
        assert client.get("/").status_code == 200
        assert client.post("/api/catalogue").status_code == 403


def test_each_launch_has_a_token_of_its_own(lab):
    with serve() as other, client_of(other, **{TOKEN_HEADER: lab.token}) as client:
        assert client.post("/api/catalogue").status_code == 403


def test_a_table_cannot_be_named_by_its_path(lab, tmp_path):
    (path := tmp_path / "private.csv").write_text("x,y\n1,2\n2,4\n3,6\n")
    refusal = outcome(lab, "paths", scene(str(path), "table"))["refusal"]
    assert "does not have that table" in refusal


def test_an_upload_is_not_written_where_its_name_points(lab, tmp_path):
    entry = answer(lab, f"upload?name={tmp_path}/mine.csv", b"x,y\n1,2\n2,4\n3,6\n")
    assert (entry["title"], entry["columns"]) == ("mine.csv", ["x", "y"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("paths", scene("bowl", steps=limits.MAX_STEPS + 1), "steps: should be less"),
        ("landscape", scene("bowl") | {"grid": limits.MAX_GRID + 1}, "grid: should be less"),
        ("paths", scene("bowl") | {"runs": [{}] * (limits.MAX_RUNS + 1)}, "runs: should have"),
        ("paths", scene("xor", "pattern", {"hidden": [limits.MAX_UNITS + 1]}), "hidden: should"),
        ("paths", scene("9**9**9**9 + x"), "beyond 1.8e308"),
        ("paths", scene("bowl", lr=-1), "lr"),
        ("paths", scene("bowl", optimizer="adamm"), "Did you mean 'adam'"),
        ("paths", scene("bowl", settings={"beta": 1}), "beta"),
        ("paths", scene("bowl", start=[1, 2, 3]), "2"),
        ("paths", b"{", "JSON"),
        ("paths", b" " * (limits.MAX_REQUEST_BYTES + 1), "200,000 bytes at most"),
        ("upload?name=big.csv", b"1" * (limits.MAX_UPLOAD_BYTES + 1), "20 MB at most"),
        ("upload?name=empty.csv", b"", "empty.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_are_refused_in_plain_words(lab, route, body, words):
    refusal = outcome(lab, route, body)["refusal"]
    assert words in refusal and "terminal" not in refusal


def test_long_work_reports_progress_blocks_nothing_and_ends_when_the_page_hangs_up():
    calls, is_slow = [], threading.Event()

    def bowl(params):
        calls.append(1)
        if is_slow.is_set():
            threading.Event().wait(0.002)
        return params @ params, 2 * params

    run = ds.descend(ds.Function(bowl, [1.0, 2.0]), lr=0.1, steps=5)
    is_slow.set()
    long = json.dumps(scene("", "given", lr=1e-6, steps=limits.MAX_STEPS))
    with serve(run) as lab, client_of(lab, **{TOKEN_HEADER: lab.token}) as client:
        with client.stream("POST", "/api/paths", content=long) as reply:
            lines = reply.iter_lines()
            assert any(json.loads(line)["progress"]["share"] for line in lines)
            assert answer(lab, "paths", scene("bowl"))["runs"]
        # A user's function serves one question at a time, so this waits for the other to end.
        assert answer(lab, "paths", scene("", "given", steps=3))["end"] == 3
    assert len(calls) < limits.MAX_STEPS / 4


def test_a_taken_port_is_refused_if_asked_for_and_avoided_if_not(monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in downslope("lab", "--port", port, "--no-browser", status=2).err
        monkeypatch.setattr(launch, "USUAL_PORT", port)
        with launch.launch(browser=False, wait=False) as lab:
            assert lab.port != port and lab.url in capsys.readouterr().out


def test_a_missing_source_is_named(tmp_path):
    failed = downslope("lab", tmp_path / "nowhere.csv", "--port", 0, "--no-browser", status=2)
    assert "nowhere.csv" in failed.err


def test_the_command_serves_until_ctrl_c():
    command = [*COMMAND, "lab", "sample:wine", "--port", "0", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert "Guided tour" in httpx.get(url, trust_env=False, timeout=60).text
            server.send_signal(signal.SIGINT)
            _, errors = server.communicate(timeout=30)
        finally:
            server.kill()
    assert server.returncode == 0 and not errors
