"""Running the command line from tests, in this process or in one of its own."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from downslope.cli.main import run

COMMAND = [sys.executable, "-m", "downslope"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self.out, parse_constant=refuse)


def downslope(*words, status=0):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        outcome = Outcome(run([str(word) for word in words]), out.getvalue(), err.getvalue())
    assert outcome.status == status, outcome
    return outcome


def fit(*words, status=0):
    return downslope("fit", *words, "--no-report", status=status)


def process(*words, status=0, env=None, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    command, env = [*COMMAND, *map(str, words)], os.environ | (env or {})
    done = subprocess.run(command, env=env, timeout=120, **options)
    outcome = Outcome(done.returncode, (done.stdout or b"").decode(), (done.stderr or b"").decode())
    assert outcome.status == status and "Traceback" not in outcome.err, outcome
    return outcome


def files_in(folder):
    """Every file below a folder, with its bytes."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}
