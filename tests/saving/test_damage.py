"""A folder that is damaged, foreign or newer gets our own error, and loading runs no code."""

import json
import pickle
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from commands import downslope, files_in, fit

from downslope import InputError
from downslope.tables import read_table
from downslope.training.saving.folder import write_folder
from downslope.training.saving.manifest import read_folder
from downslope.training.saving.saved import load_model, open_saved

VERSION_1 = Path(__file__).with_name("version_1")


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(VERSION_1, tmp_path / "run"))


def use_every_part(folder):
    saved = open_saved(folder)
    predictions = saved.require_model().predict(read_table("sample:line"))
    return predictions, saved.run.losses, saved.run.path, saved.run.diagnosis, saved.recipe


def test_version_1_is_read_as_it_always_was():
    before, saved = files_in(VERSION_1), open_saved(VERSION_1)
    assert saved.model.predict({"x": [0, 1]}) == pytest.approx([1.998162519, 4.978244041])
    assert saved.run.losses[[0, 10, 50]] == pytest.approx(
        [31.07960519, 0.08949796727, 0.08501404464]
    )
    assert (saved.run.diagnosis.verdict, saved.source) == ("converged", "sample:line")
    assert files_in(VERSION_1) == before


def test_line_ends_and_spacing_are_no_damage(folder):
    facts = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(facts, indent=4), newline="\r\n")
    assert load_model(folder).intercept == pytest.approx(1.998162519)


@pytest.mark.parametrize("seed", range(60))
def test_damaged_bytes_never_give_another_model(folder, seed):
    rng = random.Random(seed)
    path = rng.choice(sorted(folder.iterdir()))
    data = bytearray(path.read_bytes())
    at = rng.randrange(len(data))
    data[at : rng.choice([at + 1, at + 40, None])] = rng.choice([b"", b"7", rng.randbytes(9)])
    path.write_bytes(data)
    try:
        predictions = use_every_part(folder)[0]
    except InputError as error:
        assert str(folder) in str(error)
    else:
        np.testing.assert_array_equal(predictions, use_every_part(VERSION_1)[0])


def places_in(value):
    """Every container in a JSON value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


def test_wrong_values_under_a_right_checksum_give_our_own_error(folder, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    refused = 0
    for seed in range(300):
        rng, contents = random.Random(seed), read_folder(VERSION_1)
        del contents.facts["arrays"], contents.facts["summary"]
        if seed % 3:
            container, key = rng.choice(list(places_in(contents.facts))[3:])
            container[key] = rng.choice([None, -1, 0, 10**30, "x", [], {}, [[]], 0.5, True])
        else:
            wrong = [
                np.zeros(0),
                np.zeros((3, 3)),
                np.array("x"),
                np.full(2, np.nan),
                np.ones(2, int),
            ]
            contents.arrays[rng.choice(sorted(contents.arrays))] = rng.choice(wrong)
        contents.facts["diverged"] = False
        write_folder(folder, contents)
        try:
            assert np.isfinite(use_every_part(folder)[0]).all(), seed
        except InputError:
            refused += 1
    assert refused > 100


class Tripwire:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_is_never_loaded(folder, tmp_path, monkeypatch):
    contents, wire = read_folder(folder), Tripwire(tmp_path / "tripped")
    del contents.facts["arrays"]
    contents.arrays["model.params"] = np.array([wire], object)
    savez = np.savez
    monkeypatch.setattr(np, "savez", lambda file, allow_pickle, **arrays: savez(file, **arrays))
    write_folder(folder, contents)
    with pytest.raises(InputError, match="damaged"):
        load_model(folder)
    assert not wire.path.exists()
    pickle.loads(pickle.dumps(wire))
    assert wire.path.exists()


def test_missing_arrays_are_named(folder):
    next(folder.glob("*.npz")).unlink()
    assert ".npz is missing" in downslope("predict", folder, "sample:line", status=2).err


def test_a_newer_run_is_neither_read_nor_replaced(folder):
    manifest = folder / "run.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 1', '"format_version": 2'))
    before = files_in(folder)
    assert "Upgrade" in downslope("predict", folder, "sample:line", status=2).err
    assert "newer" in fit("sample:line", "--out", folder, status=2).err
    assert files_in(folder) == before


@pytest.mark.parametrize("text", [None, "", "[]", '{"format": "other"}', "[" * 100_000])
def test_a_foreign_folder_is_called_one(tmp_path, text):
    if text is not None:
        (tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match="is not a saved run"):
        open_saved(tmp_path)


def test_a_damaged_run_of_ours_can_be_trained_again(folder):
    manifest = folder / "run.json"
    manifest.write_bytes(manifest.read_bytes()[:500])
    fit("sample:line", "--out", folder)
    assert load_model(folder).intercept == pytest.approx(1.997762, abs=1e-6)
    assert len(list(folder.glob("*.npz"))) == 1
