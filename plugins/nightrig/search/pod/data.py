"""Read an `X` or a `y` that was given as a URL."""

import io
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np

from .folder import open_url

SUFFIXES = (".npy", ".parquet", ".csv", ".pkl")


def read(url: str, options: Mapping[str, Any], *, is_target: bool) -> Any:
    filesystem, path = open_url(url, options)
    file = io.BytesIO(filesystem.cat_file(path))
    if url.endswith(".pkl"):
        return pickle.load(file)
    if url.endswith(".npy"):
        return np.load(file)
    import pandas as pd

    table = pd.read_parquet(file) if url.endswith(".parquet") else pd.read_csv(file)
    return table.squeeze("columns") if is_target else table
