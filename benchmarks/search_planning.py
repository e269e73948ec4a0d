"""What `fit` costs for 100,000 candidates on 500 workers: its time, and its requests to the API server.

The baseline is scikit-learn listing the same candidates, which a local search must do too. The Job is real, but a quota
keeps it from making pods. The exit code is 1 if the large search makes more requests than a tiny one.
"""

import argparse
import collections
import secrets
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.stats import loguniform
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, ParameterGrid, ParameterSampler, RandomizedSearchCV
from sklearn.svm import SVC

from nightrig.kube.api.client import Client
from nightrig.sandbox import Sandbox
from nightrig.search import ParallelSearch

CANDIDATES, WORKERS = 100_000, 500
GRID = {"C": np.logspace(-2, 3, 500), "gamma": np.logspace(-5, 0, CANDIDATES // 500)}
DISTRIBUTIONS = {"C": loguniform(0.01, 1000), "gamma": loguniform(1e-5, 1)}


def measure(search: ParallelSearch, listing) -> int:
    X, y = load_digits(return_X_y=True)
    with mock.patch.object(Client, "_send", autospec=True, side_effect=Client._send) as requests:
        began, cpu = time.perf_counter(), time.process_time()
        search.fit(X, y)
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    search.delete()
    began = time.perf_counter()
    candidates = len(list(listing))
    baseline = time.perf_counter() - began
    methods = dict(collections.Counter(call.args[2] for call in requests.call_args_list))
    ratio = f", {seconds / baseline:.1f}x the listing's {baseline:.2f} s" if candidates == CANDIDATES else ""
    print(
        f"{type(search.search).__name__}, {candidates:,} candidates: {seconds:.2f} s ({cpu:.2f} s of CPU){ratio}; "
        f"{requests.call_count} requests {methods}"
    )
    return requests.call_count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", type=Path, help="the state folder of a sandbox; default: the usual one")
    namespace = f"search-planning-{secrets.token_hex(3)}"
    with Sandbox(parser.parse_args().sandbox).borrowed() as sandbox:

        def spread(search, workers):
            return ParallelSearch(search, kubeconfig=sandbox.kubeconfig, namespace=namespace, workers=workers)

        sandbox.kubectl("create", "namespace", namespace)
        try:
            tiny = GridSearchCV(SVC(), {"C": [1, 2]})
            spread(tiny, 2).persist()  # Starts the store, which a namespace does once.
            sandbox.kubectl("-n", namespace, "create", "quota", "store-only", "--hard=pods=1")
            sandbox.kubectl("-n", namespace, "wait", "quota/store-only", "--for=jsonpath={.status.used.pods}=1")
            drawn = RandomizedSearchCV(SVC(), DISTRIBUTIONS, n_iter=CANDIDATES, random_state=0)
            few, *many = [
                measure(spread(tiny, 2), ParameterGrid(tiny.param_grid)),
                measure(spread(GridSearchCV(SVC(), GRID), WORKERS), ParameterGrid(GRID)),
                measure(spread(drawn, WORKERS), ParameterSampler(DISTRIBUTIONS, CANDIDATES, random_state=0)),
            ]
        finally:
            sandbox.kubectl("delete", "namespace", namespace, "--wait=false")
    return int(max(many) > few)


if __name__ == "__main__":
    sys.exit(main())
