"""A worker: evaluate candidates until none is left and, if it is the last to finish, refit the winner."""

import contextlib
import json
import math
import os
import pickle
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from . import claims, start, store_client
from .fitting import Candidate, Folds, Problem
from .folder import CLAIMS, ESTIMATOR, FAILURES, INPUTS, OUTPUTS, RESULTS, SUMMARY, Folder, open_url, read_data

_CONCLUSION = "conclusion"
_MAX_WARNINGS = 10


class Worker:
    def __init__(self, folder: Folder, index: int, workers: int, secret: str | None = None) -> None:
        """`secret` is where the user's Secret is mounted."""
        self._folder, self._index, self._workers, self._secret = folder, index, workers, secret
        inputs = pickle.loads(folder.read(INPUTS))
        for name, url in inputs["urls"].items():
            inputs["problem"][name] = read_data(url, {}, is_target=name == "y")
        self._problem = Problem(**inputs["problem"])
        self._candidates, self._parts, self._total = inputs["candidates"], inputs["parts"], inputs["total"]
        self._stored = (folder / RESULTS).numbers()

    def run(self) -> None:
        folder, units = self._folder, len(self._parts or self._candidates)
        for unit in claims.iter_units(folder / CLAIMS, units, self._index, self._workers, self._was_finished):
            if self._parts:
                _optimise(self._problem.search, self._parts[unit], self._evaluate)
            else:
                self._evaluate(unit, self._candidates[unit])
        is_due = len((folder / RESULTS).numbers()) == self._total and not folder.names() >= OUTPUTS
        if is_due and claims.claim(folder / CLAIMS, _CONCLUSION, self._index):
            self._write_outputs()

    def _was_finished(self, unit: int) -> bool:
        return (self._parts[unit]["numbers"][-1] if self._parts else unit) in self._stored

    def _evaluate(self, number: int, candidate: Candidate) -> Folds:
        results = self._folder / RESULTS
        if number in self._stored:
            return list(pickle.loads(results.read(number))["folds"])
        print(f"Evaluating candidate {number}")
        began = time.monotonic()
        folds = self._problem.evaluate(candidate)
        result = {
            "candidate": candidate,
            "folds": folds,
            "worker": self._index,
            "node": os.environ.get("NODE_NAME", ""),
            "seconds": time.monotonic() - began,
        }
        results.write(number, cloudpickle.dumps(result))
        return folds

    def _write_outputs(self) -> None:
        print(f"Ranking {self._total} candidates")
        results = [pickle.loads(each) for each in (self._folder / RESULTS).read_many(range(self._total))]
        with warnings.catch_warnings(record=True) as caught:
            search = self._problem.rank_and_refit(
                [each["candidate"] for each in results], [each["folds"] for each in results]
            )
        messages = list(dict.fromkeys(str(each.message) for each in caught))[:_MAX_WARNINGS]
        summary = {
            "search": search,
            "workers": [_worker_summary(index, results) for index in range(self._workers)],
            "warnings": [start.without_secrets(each, self._secret) for each in messages],
        }
        # In separate files, so that reading the scores does not download a large model.
        self._folder.write(ESTIMATOR, cloudpickle.dumps(vars(search).pop("best_estimator_", None)))
        self._folder.write(SUMMARY, cloudpickle.dumps(summary))


def _optimise(search: Any, part: dict[str, Any], evaluate: Callable[[int, Candidate], Folds]) -> None:
    """Search one part of a Bayesian space. It is seeded, so a restarted worker finds its earlier results stored."""
    from skopt import Optimizer  # Only a Bayesian search installs it.

    dimensions = part["dimensions"]
    if not dimensions:
        for number in part["numbers"]:
            evaluate(number, part["fixed"])
        return
    options = {**(search.optimizer_kwargs or {}), "random_state": part["seed"], "n_initial_points": part["initial"]}
    options.pop("n_random_starts", None)  # The older name, which would win.
    optimizer = Optimizer(list(dimensions.values()), **options)
    for number in part["numbers"]:
        point = optimizer.ask()
        values = {name: np.asarray(value).item() for name, value in zip(dimensions, point, strict=True)}
        chosen = {name: choices[values[name]] for name, choices in part["choices"].items()}
        score = _mean_score(evaluate(number, {**part["fixed"], **values, **chosen}), search.refit)
        # The surrogate takes no NaN. A candidate without a score counts as the worst so far.
        loss = -score if math.isfinite(score) else max(optimizer.yi, default=0.0)
        optimizer.tell(point, loss, fit=number != part["numbers"][-1])


def _mean_score(folds: Folds, refit: Any) -> float:
    scores = [fold["test_scores"] for fold in folds]
    chosen = [each.get(refit, next(iter(each.values()))) if isinstance(each, dict) else each for each in scores]
    return float(np.mean(chosen))


def _worker_summary(worker: int, results: list[dict[str, Any]]) -> dict[str, Any]:
    own = [each for each in results if each["worker"] == worker]
    return {
        "worker": worker,
        "nodes": sorted({each["node"] for each in own}),
        "candidates": len(own),
        "seconds": sum(each["seconds"] for each in own),
    }


def main(settings_file: str) -> None:
    settings = json.loads(Path(settings_file).read_text())
    index, folder = int(os.environ["JOB_COMPLETION_INDEX"]), None
    try:
        url = settings["folder"]
        if url.startswith("http://"):
            folder = Folder(*store_client.open_from_pod(url, os.environ["NIGHTRIG_STORE_TOKEN"]))
        else:
            folder = Folder(*open_url(url, {}))
        Worker(folder, index, settings["workers"], settings["secret"]).run()
    except Exception:
        shown = start.report_failure(settings, traceback.format_exc())
        if folder:
            with contextlib.suppress(Exception):  # The storage itself may be what failed.
                (folder / FAILURES).write(index, shown.encode())  # It outlasts the pod, and is not cut short.
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1])
