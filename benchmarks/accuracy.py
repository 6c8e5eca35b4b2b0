"""A network with no settings, against scikit-learn's of the same shape and its boosted trees.

Ours gets the raw frame, and its time includes encoding and the search. The peers get filled, scaled
and one-hot columns and a scaled target, all outside their time.
"""

import time
import warnings
from statistics import geometric_mean

import numpy as np
from real_tables import FILES, Split, splits
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from timing import print_table

import downslope as ds

HIDDEN = (64, 64)
PATIENCE = 8  # seconds; trees that take longer are compared on the first split alone


def timed(model, X, y) -> float:
    started = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - started


def ours(split: Split, seed: int) -> tuple[float, float]:
    """The test error, and the seconds that fitting took."""
    model = (ds.Classifier if split.has_classes else ds.Regressor)(HIDDEN, seed=seed)
    seconds = timed(model, split.X, split.y)
    return split.error(model.predict(split.test_X)), seconds


def peer(split: Split, classifier, regressor) -> tuple[float, float]:
    X, test_X = split.scaled()
    if split.has_classes:
        seconds = timed(classifier, X, split.y)
        return split.error(classifier.predict(test_X)), seconds
    mean, spread = split.y.mean(), split.y.std()
    seconds = timed(regressor, X, (split.y - mean) / spread)
    return split.error(mean + spread * regressor.predict(test_X)), seconds


def mlp(split: Split, seed: int) -> tuple[float, float]:
    shape = {"hidden_layer_sizes": HIDDEN, "random_state": seed}
    return peer(split, MLPClassifier(**shape), MLPRegressor(**shape))


def trees(split: Split, seed: int) -> tuple[float, float]:
    kinds = HistGradientBoostingClassifier, HistGradientBoostingRegressor
    return peer(split, *(kind(random_state=seed) for kind in kinds))


def measure(file: str) -> tuple[list[float], list[float], list[float]]:
    """Mean errors, ours and the trees' as a share of the MLP's, and mean seconds."""
    parts = list(enumerate(splits(file)))
    own, peers = (np.array([run(split, seed) for seed, split in parts]) for run in (ours, mlp))
    boosted = []
    for seed, split in parts:
        if not boosted or boosted[0][1] < PATIENCE:
            boosted.append(trees(split, seed))
    errors, seconds = np.transpose([np.mean(each, axis=0) for each in (own, peers, boosted)])
    return errors, [errors[0] / errors[1], errors[2] / peers[: len(boosted), 0].mean()], seconds


def rows():
    results = []
    for file in FILES:
        errors, shares, seconds = measure(file)
        results.append([*shares, *seconds])
        ratios, times = (f"{x:.3f}" for x in shares), (f"{x:.2f}" for x in seconds)
        yield file, f"{errors[0]:.4g}", f"{errors[1]:.4g}", *ratios, *times
    own, boosted, *seconds = np.transpose(results)
    means = f"{geometric_mean(own):.3f} (goal 0.92)", f"{geometric_mean(boosted):.3f}"
    yield "Geometric mean; total", "", "", *means, *(f"{sum(x):.2f}" for x in seconds)
    share = f"{sum(seconds[0]) / sum(seconds[1]):.2f} (goal 0.25)"
    worst = f"{max(own):.3f} (goal 1.10)", f"{max(boosted):.3f}"
    yield "Worst table; share of the MLP's time", "", "", *worst, share, "", ""


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    for file in "penguins.csv", "auto-mpg.csv", "ionosphere.csv":
        ours(splits(file, 1)[0], 0)  # so that each kernel is loaded
    header = ["Table", "Our error", "MLP's error", "Ours / MLP", "Trees / MLP"]
    print_table([*header, "Ours, s", "MLP, s", "Trees, s"], rows())


if __name__ == "__main__":
    main()
