"""Estimators that no package holds, as a notebook's would be."""

import os
import time
from pathlib import Path

from sklearn.base import BaseEstimator


class Witness(BaseEstimator):
    """Scores `value`, and notes each fit in a file. At the value `held`, it waits for the file `released`."""

    def __init__(self, value=0, folder=None, held=None, raises=()):
        self.value, self.folder, self.held, self.raises = value, folder, held, raises

    def fit(self, X, y=None):
        if self.folder:
            with Path(self.folder, "fits").open("a") as log:
                log.write(f"{self.value} {len(X)} {os.environ.get('HOSTNAME', 'local')}\n")
        while self.value == self.held and not Path(self.folder or "/nowhere", "released").exists():
            time.sleep(0.1)
        if self.value in self.raises:
            raise ArithmeticError(f"cannot fit {self.value} with {os.environ.get('PASSWORD')}")
        self.fitted_ = True
        return self

    def score(self, X, y=None):
        return float(self.value)

    def predict(self, X):
        return [self.value] * len(X)


def fits_in(folder):
    """The value, the number of samples and the pod of each fit so far."""
    log = Path(folder, "fits")
    lines = log.read_text().splitlines() if log.exists() else []
    return [(float(value), int(samples), pod) for value, samples, pod in map(str.split, lines)]
