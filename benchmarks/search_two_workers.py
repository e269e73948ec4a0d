"""Two workers on a cluster against local `n_jobs=2`, on a search that takes about two minutes on one core.

The cluster's time runs from `fit` to the downloaded winner. Unless the namespace already has one, it includes starting
the store. The exit code is 1 if the ratio is over its target.
"""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from nightrig.sandbox import Sandbox
from nightrig.search import ParallelSearch

TARGET = 1.25


def forests(seeds: int) -> GridSearchCV:
    """The costliest candidates have ten times the trees of the cheapest."""
    grid = {"n_estimators": [10, 30, 100], "max_features": [4, 16], "random_state": list(range(seeds))}
    return GridSearchCV(RandomForestClassifier(), grid, cv=5)


def seconds_for(work) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


@contextlib.contextmanager
def cluster(kubeconfig: Path | None) -> Iterator[Path]:
    if kubeconfig:
        yield kubeconfig
    else:
        with Sandbox().borrowed() as sandbox:
            yield sandbox.kubeconfig


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="the search's size, as its time on one core")
    parser.add_argument("--kubeconfig", type=Path, help="a cluster on this machine; default: the sandbox")
    parser.add_argument("--namespace", default="default")
    args = parser.parse_args()
    X, y = load_digits(return_X_y=True)
    with threadpool_limits(1):
        per_seed = seconds_for(lambda: forests(1).set_params(refit=False).fit(X, y))
    seeds = max(1, round(args.seconds / per_seed))
    local = forests(seeds).set_params(n_jobs=2)
    print(f"{6 * seeds} candidates, about {seeds * per_seed:.0f} s on one core; load {os.getloadavg()[0]:.1f}")

    local_seconds = seconds_for(lambda: local.fit(X, y))
    with cluster(args.kubeconfig) as kubeconfig:
        spread = ParallelSearch(clone(local), kubeconfig=kubeconfig, namespace=args.namespace, workers=2)
        store_seconds = seconds_for(spread.persist)
        spread_seconds = store_seconds + seconds_for(lambda: spread.fit(X, y).wait().best_estimator_)
        np.testing.assert_array_equal(spread.cv_results_["mean_test_score"], local.cv_results_["mean_test_score"])
        for each in spread.workers_:
            print(f"worker {each['worker']}: {each['candidates']} candidates in {each['seconds']:.1f} s")
        spread.delete()

    ratio = spread_seconds / local_seconds
    print(f"local n_jobs=2: {local_seconds:.1f} s; two workers: {spread_seconds:.1f} s")
    print(f"{store_seconds:.1f} s of that started the store, which a namespace does once")
    print(f"ratio: {ratio:.2f} (target: at most {TARGET})")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
