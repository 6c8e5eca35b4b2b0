"""The estimators against scikit-learn's: predicting, data frames, small chunks, and overhead."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from real_tables import usual_encoder
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier, SGDRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from timing import print_table, race

import downslope as ds
from downslope.tables import Encoder

HIDDEN = (64, 64)
Work = Callable[[], object]
Row = tuple[str, Work, Work, float]  # what is done, by us and by the peer, and the speed-up wanted


def table(rows: int, columns: int = 16) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, a target of numbers, and one of three classes."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns), np.float32)
    y = X @ rng.standard_normal(columns, np.float32) + rng.standard_normal(rows, np.float32)
    return X, y, np.digitize(y, [-2, 2])


def mixed_frame(X: np.ndarray) -> pd.DataFrame:
    """The same with gaps in one column, and two columns turned into text."""
    frame = pd.DataFrame(X.astype(float)).add_prefix("x")
    frame["x0"] = frame.x0.where(frame.x3 < 2)
    for name in "x1", "x2":
        frame[name] = "kind " + (3 * frame[name]).round().clip(-5, 5).astype(int).astype(str)
    return frame


def many(count: int, work: Callable[..., object], *arguments: object) -> Work:
    return lambda: [work(*arguments) for _ in range(count)]


def predicting() -> Iterator[Row]:
    X, y, labels = table(1_000_000)
    for name, ours, peer, target in [
        ("Regressor", ds.Regressor(HIDDEN), MLPRegressor(hidden_layer_sizes=HIDDEN), y),
        ("Classifier", ds.Classifier(HIDDEN), MLPClassifier(HIDDEN), labels),
    ]:
        models = [model.fit(X[:1000], target[:1000]) for model in (ours, peer)]
        one, all_rows = (
            [many(n, m.predict, at) for m in models] for n, at in [(1000, X[:1]), (1, X)]
        )
        yield f"{name}.predict, one row, 1,000 times", *one, 2
        yield f"{name}.predict, a million rows", *all_rows, 2


def frames() -> Iterator[Row]:
    for rows in 1000, 100_000:
        X, y, labels = table(rows)
        frame = mixed_frame(X)
        for name, ours, last, target in [
            ("Regressor", ds.Regressor(), Ridge(), y),
            ("Classifier", ds.Classifier(), LogisticRegression(), labels),
        ]:
            models = ours, make_pipeline(usual_encoder(), last)
            fits = [many(1, model.fit, frame, target) for model in models]
            yield f"{name}.fit, a frame of {rows:,} rows", *fits, 1
        yield f"predict, a frame of {rows:,} rows", *[many(1, m.predict, frame) for m in models], 1


def chunks() -> Iterator[Row]:
    X, y, labels = table(6400)

    def stream(make: Callable[[], object], target: np.ndarray, size: int) -> Work:
        more = {"classes": [0, 1, 2]} if target is labels else {}

        def work() -> None:
            model = make()
            for at in range(0, min(len(X), 1000 * size), size):
                model.partial_fit(X[at : at + size], target[at : at + size], **more)

        return work

    for name, ours, peer, target in [
        ("linear regression", ds.Regressor, SGDRegressor, y),
        ("linear classes", ds.Classifier, SGDClassifier, labels),
        ("network", lambda: ds.Classifier(HIDDEN), lambda: MLPClassifier(HIDDEN), labels),
    ]:
        for size in 1, 32:
            streams = [stream(make, target, size) for make in (ours, peer)]
            yield f"partial_fit, {name}, chunks of {size}", *streams, 1


def sparse_chunks() -> Iterator[Row]:
    for columns in 2000, 2**18:
        X = sparse.random_array((5000, columns), density=30 / columns, format="csr", rng=0)
        labels = X @ np.random.default_rng(0).standard_normal(columns) > 0
        parts = [(X[at : at + 100], labels[at : at + 100]) for at in range(0, 5000, 100)]

        def stream(make: Callable[[], object], parts=parts) -> None:
            model = make()
            for part in parts:
                model.partial_fit(*part, classes=[False, True])

        streams = [many(1, stream, make) for make in (ds.Classifier, SGDClassifier)]
        yield f"partial_fit, {columns:,} sparse columns, chunks of 100", *streams, 1


def overhead() -> Iterator[Row]:
    """The peer is `descend` after the same encoding. To add 20% is to be 0.83 times as fast."""
    for rows, hidden, epochs in (100_000, (), 10), (20_000, HIDDEN, 10), (1000, HIDDEN, 50):
        X, y, _ = table(rows)
        given = {"optimizer": "adam", "lr": 1e-3, "batch_size": 32, "epochs": epochs}

        def by_hand(X=X, y=y, hidden=hidden, given=given) -> object:
            features = Encoder.fit(X).transform(X, dtype=np.float32)
            return ds.descend(ds.Supervised(features, y / y.std(), hidden=hidden), **given)

        ours = many(1, ds.Regressor(hidden, l2=0, dropout=0, **given).fit, X, y)
        yield f"Regressor.fit against descend, {rows:,} rows, hidden={hidden}", ours, by_hand, 0.83


def measured(name: str, ours: Work, peer: Work, goal: float) -> list[str]:
    times = race({"ours": ours, "peer": peer})
    ours_ms, peer_ms = (1000 * timing.median for timing in times.values())
    return [name, f"{ours_ms:.1f}", f"{peer_ms:.1f}", f"{peer_ms / ours_ms:.2f}x", f"{goal}x"]


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    parts = predicting, frames, chunks, sparse_chunks, overhead
    rows = (measured(*row) for part in parts for row in part())
    print_table(["Work", "Ours, ms", "Peer, ms", "Speed-up", "Goal"], rows)


if __name__ == "__main__":
    main()
