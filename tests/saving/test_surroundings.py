"""Read-only installs, damaged compile caches, second processes, threads, fork and spawn."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from commands import files_in, process

import downslope as ds

COMPILING = "is compiling"
LINE = ["fit", "sample:line", "--lr", "0.1", "--steps", "200", "--no-report", "--json"]


def fit_the_line(folder, **env):
    """Gives whether anything was compiled."""
    done = process(*LINE, "--out", folder / "run", env={k: str(v) for k, v in env.items()})
    assert done.json["coefficients"]["x"] == pytest.approx(2.980081522)
    return COMPILING in done.err


def test_the_cache_spares_a_second_process_and_is_mended_when_damaged(tmp_path):
    cache = tmp_path / "cache"
    assert fit_the_line(tmp_path, NUMBA_CACHE_DIR=cache)
    compiled = files_in(cache)
    assert not fit_the_line(tmp_path, NUMBA_CACHE_DIR=cache)
    assert files_in(cache) == compiled
    cut, flipped, emptied = sorted(compiled, key=lambda name: len(compiled[name]))[:3]
    (cache / cut).write_bytes(compiled[cut][:100])
    (cache / flipped).write_bytes(compiled[flipped][:-200] + bytes(199) + b"\xff")
    (cache / emptied).write_bytes(b"")
    assert fit_the_line(tmp_path, NUMBA_CACHE_DIR=cache)
    assert not fit_the_line(tmp_path, NUMBA_CACHE_DIR=cache)


def test_a_read_only_install_with_nowhere_to_cache(tmp_path):
    install, blocked = tmp_path / "install", tmp_path / "a file"
    without_bytecode = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(ds.__file__).parent, install / "downslope", ignore=without_bytecode)
    for path in [install, *install.rglob("*")]:
        path.chmod(0o555)
    blocked.touch()  # no folder can be made below a file, even by a user whom modes do not bind
    before = files_in(install)
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    assert fit_the_line(tmp_path, PYTHONPATH=install, PYTHONDONTWRITEBYTECODE=1, **homes)
    assert files_in(install) == before


def weights(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 6)).astype(np.float32)
    network = ds.Supervised(X, X[:, 0] * X[:, 1], hidden=(16,), seed=seed)
    runs = ds.compare(network, optimizer="adam", lr=[0.01, 0.03], batch_size=16, epochs=20)
    return np.concatenate([run.params for run in runs]).tolist()


def test_threads_give_what_one_thread_gives():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(weights, [0, 1, 2, 3] * 2)) == list(map(weights, range(4))) * 2


POOLS = """
import json, multiprocessing, threading
from test_surroundings import weights

if __name__ == "__main__":
    found = {"parent": weights(0)}
    done = threading.Event()
    threading.Thread(target=lambda: [weights(1) for _ in iter(done.is_set, True)]).start()
    try:
        for method in {"fork", "spawn"} & set(multiprocessing.get_all_start_methods()):
            with multiprocessing.get_context(method).Pool(1) as pool:
                found[method] = pool.apply_async(weights, [0]).get(100)
    finally:
        done.set()
    print(json.dumps(found))
"""


def test_forked_and_spawned_children_train_while_their_parent_does():
    here = Path(__file__).parent
    env = {"PYTHONPATH": os.pathsep.join([str(here), str(here.parent)]), "OMP_NUM_THREADS": "2"}
    command = [sys.executable, "-c", POOLS]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=True)
    found = json.loads(done.stdout)
    assert "spawn" in found and all(each == weights(0) for each in found.values())
