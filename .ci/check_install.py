"""Install from a built wheel and from a git URL, outside the checkout, and run the main job."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def run(*command: object, folder: Path) -> str:
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    words = list(map(str, command))
    return subprocess.check_output(words, cwd=folder, env=env, text=True)


def check_main_job(scripts: Path, folder: Path) -> None:
    downslope = scripts / "downslope"
    fit = "fit", "sample:digits", "--hidden", "32", "--out", "run", "--json"
    result = json.loads(run(downslope, *fit, folder=folder))
    predictions = run(downslope, "predict", "run", "sample:digits", folder=folder)
    assert result["verdict"] != "diverged", result
    assert len(predictions.splitlines()) == result["rows"] + 1
    assert (folder / "run" / "report.html").exists()


def check_files(scripts: Path, folder: Path) -> None:
    """Templates and scripts are installed too, not only Python."""
    where = "import downslope; print(downslope.__path__[0])"
    installed = Path(run(scripts / "python", "-c", where, folder=folder).strip())
    assert installed.is_relative_to(folder), installed
    listing = "git", "ls-tree", "-r", "--name-only", "HEAD:src/downslope"
    names = subprocess.check_output(listing, cwd=CHECKOUT, text=True).splitlines()
    assert not [name for name in names if not (installed / name).exists()]


with tempfile.TemporaryDirectory() as name:
    folder = Path(name).resolve()
    scripts = folder / "venv" / "bin"
    run(sys.executable, "-m", "venv", "venv", folder=folder)
    pip = scripts / "pip", "--quiet"
    run(*pip, "wheel", "--no-deps", CHECKOUT, folder=folder)
    for source in (*folder.glob("*.whl"), f"git+{CHECKOUT.as_uri()}"):
        run(*pip, "install", "--no-compile", source, folder=folder)
        check_files(scripts, folder)
        check_main_job(scripts, folder)
        run(*pip, "uninstall", "--yes", "downslope", folder=folder)
        print(f"Installed from {source}, it runs the main job.")
