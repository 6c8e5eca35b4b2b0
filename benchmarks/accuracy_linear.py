"""Linear models with no settings: the gap to a direct solver, and test error beside a peer."""

import warnings

import numpy as np
import pandas as pd
from real_tables import FILES, Split, splits
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from timing import data_folder, print_table

import downslope as ds

CERTIFIED = {  # by NIST: the intercept, then the coefficients
    "norris": [-0.262323073774029, 1.00211681802045],
    "longley": [
        *(-3482258.63459582, 15.0618722713733, -0.0358191792925910, -2.02022980381683),
        *(-1.03322686717359, -0.0511041056535807, 1829.15146461355),
    ],
}
MOST_FOR_NEWTON = 1000  # parameters


def direct_solution(objective: ds.Supervised, has_classes: bool) -> np.ndarray:
    """The parameters that another solver finds for the same columns and penalty."""
    X, y = objective.X.astype(float), objective.targets[:, 0]
    strength = objective.l2 * len(X)
    if not has_classes:
        model = Ridge(alpha=strength / 2, solver="svd" if strength else "lsqr", tol=1e-15)
    else:
        solver = "newton-cholesky" if objective.start.size <= MOST_FOR_NEWTON else "newton-cg"
        model = LogisticRegression(C=1 / strength if strength else np.inf, solver=solver, tol=1e-11)
    model.fit(X, y)
    return np.append(model.coef_.T, model.intercept_)


def measure(split: Split) -> tuple[float, float, ds.Regressor | ds.Classifier]:
    """Our test error, the peer's, and our model."""
    kinds = (ds.Classifier, LogisticRegression) if split.has_classes else (ds.Regressor, Ridge)
    X, test_X = split.scaled()
    ours, peer = kinds[0]().fit(split.X, split.y), kinds[1]().fit(X, split.y)
    return split.error(ours.predict(split.test_X)), split.error(peer.predict(test_X)), ours


def real_tables():
    for file in FILES:
        parts = splits(file)
        own, peers, models = zip(*map(measure, parts), strict=True)
        run = models[0].run_
        best = run.objective.value(direct_solution(run.objective, parts[0].has_classes))
        errors = f"{np.mean(own):.4g}", f"{np.mean(peers):.4g}", f"{sum(own) / sum(peers):.3f}"
        penalised = f"{sum(model.l2_ > 0 for model in models)} of {len(models)}"
        yield file, f"{run.loss / best - 1:.1e}", penalised, *errors


def nist():
    for name, certified in CERTIFIED.items():
        frame = pd.read_csv(data_folder() / "nist" / f"{name}.csv")
        model = ds.Regressor().fit(frame.drop(columns="y"), frame.y)
        worst = np.abs(np.append(model.intercept_, model.coef_) / certified - 1).max()
        yield name, f"{-np.log10(worst):.1f}"


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", LinAlgWarning)  # one-hot columns add up to the intercept
    header = ["Table", "Loss above a direct solver's (goal 1e-6)", "Splits with a penalty"]
    print_table([*header, "Our error", "Peer's error", "Ratio (goal 1.02)"], real_tables())
    print_table(["NIST problem", "Right digits in the worst coefficient (goal 6)"], nist())


if __name__ == "__main__":
    main()
