"""A worker: evaluate candidates until none is left and, if it is the last to finish, refit the winner."""

import contextlib
import json
import os
import pickle
import sys
import time
import traceback
import warnings
from pathlib import Path
from typing import Any

import cloudpickle

from . import claims, data, start, store_client
from .fitting import Candidate, Folds, Problem
from .folder import CLAIMS, ESTIMATOR, FAILURES, INPUTS, OUTPUTS, RESULTS, SUMMARY, Folder, open_url

_CONCLUSION = "conclusion"
_MAX_WARNINGS = 10


class Worker:
    def __init__(self, folder: Folder, index: int, workers: int, secret: str | None = None) -> None:
        """`secret` is where the user's Secret is mounted."""
        self._folder, self._index, self._workers, self._secret = folder, index, workers, secret
        inputs = pickle.loads(folder.read(INPUTS))
        for name, url in inputs["urls"].items():
            inputs["problem"][name] = data.read(url, {}, is_target=name == "y")
        self._problem = Problem(**inputs["problem"])
        self._candidates, self._parts, self._total = inputs["candidates"], inputs["parts"], inputs["total"]
        self._stored = (folder / RESULTS).numbers()

    def run(self) -> None:
        folder, units = self._folder, len(self._parts or self._candidates)
        for unit in claims.turns(folder / CLAIMS, units, self._index, self._workers, self._was_finished):
            if self._parts:
                from . import bayes  # Only a Bayesian search installs scikit-optimize.

                bayes.optimise(self._problem.search, self._parts[unit], self._evaluate)
            else:
                self._evaluate(unit, self._candidates[unit])
        is_due = len((folder / RESULTS).numbers()) == self._total and not folder.names() >= OUTPUTS
        if is_due and claims.claim(folder / CLAIMS, _CONCLUSION, self._index):
            self._conclude()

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

    def _conclude(self) -> None:
        print(f"Ranking {self._total} candidates")
        results = [pickle.loads(each) for each in (self._folder / RESULTS).read_many(range(self._total))]
        with warnings.catch_warnings(record=True) as caught:
            search = self._problem.conclude(
                [each["candidate"] for each in results], [each["folds"] for each in results]
            )
        said = list(dict.fromkeys(str(each.message) for each in caught))[:_MAX_WARNINGS]
        summary = {
            "search": search,
            "workers": [_account(index, results) for index in range(self._workers)],
            "warnings": [start.without_secrets(each, self._secret) for each in said],
        }
        # Apart, so that reading the scores does not download a large model.
        self._folder.write(ESTIMATOR, cloudpickle.dumps(vars(search).pop("best_estimator_", None)))
        self._folder.write(SUMMARY, cloudpickle.dumps(summary))


def _account(worker: int, results: list[dict[str, Any]]) -> dict[str, Any]:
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
        folder = _open(settings["folder"])
        Worker(folder, index, settings["workers"], settings["secret"]).run()
    except Exception:
        said = start.say_last_words(settings, traceback.format_exc())
        if folder:
            with contextlib.suppress(Exception):  # The storage itself may be what failed.
                (folder / FAILURES).write(index, said.encode())  # It outlasts the pod, and is not cut short.
        sys.exit(1)


def _open(url: str) -> Folder:
    if url.startswith("http://"):
        return Folder(*store_client.open_from_pod(url, os.environ["NIGHTRIG_STORE_TOKEN"]))
    return Folder(*open_url(url, {}))


if __name__ == "__main__":
    main(sys.argv[1])
