"""Kill processes at random moments of saving, and check that a whole run is always left.

    python benchmarks/kills.py [KILLS]

The exit status is 1 if a run was lost. It needs `fork`, so it does not run on Windows.
"""

import multiprocessing
import random
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
from timing import print_table

from downslope import InputError
from downslope.training.fitting.fit import fit_problem
from downslope.training.fitting.options import Options
from downslope.training.saving.folder import write_folder
from downslope.training.saving.recipe import Recipe
from downslope.training.saving.run_contents import contents_of_fit
from downslope.training.saving.saved import open_saved

FORK = multiprocessing.get_context("fork")


def fitted(seed):
    """A fit of some megabytes, and what is saved of it."""
    options = Options(hidden=64, optimizer="adam", lr=0.01, epochs=5, batch_size=32, seed=seed)
    recipe = Recipe("sample:digits", options)
    fit = fit_problem(recipe.prepare())
    return fit, contents_of_fit(fit, recipe)


def save_forever(folder, fits, first, finished):
    """Save the fits in turn, each under a number, and note each number once it is saved."""
    for number in count(first):
        contents = fits[number % len(fits)][1]
        contents.facts["number"] = number
        write_folder(folder, contents)
        finished.value = number


def is_whole(folder, fits, numbers):
    """Whether the folder holds a save with one of these numbers, in every part."""
    try:
        saved = open_saved(folder)
        number = saved.contents.facts["number"]
        fit = fits[number % len(fits)][0]
        pairs = (saved.model.params, fit.model.params), (saved.run.path, fit.run.path)
    except InputError:
        return False
    return number in numbers and all(np.array_equal(*pair) for pair in pairs)


def trial(fits, writers, kills):
    """The kills that left a file half written or not yet in use; 1 if a run was lost."""
    rng, midway = random.Random(writers), 0
    with tempfile.TemporaryDirectory() as name:
        folder, held = Path(name), 0
        fits[0][1].facts["number"] = held
        began = time.perf_counter()
        write_folder(folder, fits[0][1])
        seconds, tidy = time.perf_counter() - began, len(list(folder.iterdir()))
        for _ in range(kills):
            firsts = [rng.randrange(2**40) for _ in range(writers)]
            done = [FORK.RawValue("q", first - 1) for first in firsts]
            jobs = zip(firsts, done, strict=True)
            children = [
                FORK.Process(target=save_forever, args=(folder, fits, *job)) for job in jobs
            ]
            for child in children:
                child.start()
            time.sleep(rng.uniform(0, 4 * min(seconds, 0.05)))
            for child in children:
                child.kill()
            for child in children:
                child.join()
            finished = [
                each.value for each, first in zip(done, firsts, strict=True) if each.value >= first
            ]
            allowed = {each.value + 1 for each in done} | set(finished or [held])
            midway += len(list(folder.iterdir())) > tidy
            if not is_whole(folder, fits, allowed):
                return midway, 1
            held = open_saved(folder).contents.facts["number"]
    return midway, 0


def main(kills=200):
    fits = [fitted(seed) for seed in range(3)]
    rows = [(writers, kills, *trial(fits, writers, kills), 0) for writers in (1, 2)]
    print_table(["Writers at once", "Kills", "Left a stray file", "Runs lost", "Goal"], rows)
    sys.exit(any(lost for *_, lost, _ in rows))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
