"""The public tables as frames, their splits, and scikit-learn's usual way to prepare them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import data_folder

# file: the target, whether it holds classes, and what pandas must be told
FILES = {
    "penguins.csv": ("species", True, {}),
    "california_housing.csv": ("median_house_value", False, {}),
    "concrete.csv": ("strength", False, {}),
    "auto-mpg.csv": ("mpg", False, {"na_values": "?", "usecols": lambda name: name != "name"}),
    "winequality-white.csv": ("quality", False, {"sep": ";"}),
    "bank.csv": ("y", True, {"sep": None, "engine": "python"}),
    "letterdata.csv": ("letter", True, {}),
    "ionosphere.csv": (34, True, {"header": None}),
    "mnist_5k.csv.gz": (784, True, {"header": None}),
}


def usual_encoder() -> ColumnTransformer:
    """Fills gaps, standardises numbers and makes text one-hot."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    return ColumnTransformer(
        [("numbers", numbers, make_column_selector(dtype_include="number"))],
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


@dataclass(frozen=True)
class Split:
    """Four fifths of a table to train on, and a fifth to test on."""

    X: pd.DataFrame
    test_X: pd.DataFrame
    y: np.ndarray
    test_y: np.ndarray
    has_classes: bool

    def error(self, predictions: np.ndarray) -> float:
        """The share misclassified, or the RMSE."""
        if self.has_classes:
            return float(np.mean(predictions != self.test_y))
        return float(np.sqrt(np.mean((predictions - self.test_y) ** 2)))

    def scaled(self) -> tuple[np.ndarray, np.ndarray]:
        encoder = usual_encoder()
        return encoder.fit_transform(self.X), encoder.transform(self.test_X)


def splits(file: str, count: int = 5) -> list[Split]:
    target, has_classes, reading = FILES[file]
    frame = pd.read_csv(data_folder() / file, **reading)
    y = frame.pop(target).to_numpy()
    frame.columns = frame.columns.map(str)
    strata = y if has_classes else None
    return [
        Split(
            *train_test_split(frame, y, test_size=0.2, random_state=seed, stratify=strata),
            has_classes,
        )
        for seed in range(count)
    ]
