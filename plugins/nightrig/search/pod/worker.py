"""A worker: evaluate candidates until none is left and, if it is the last to finish, refit the winner."""

import contextlib
import dataclasses
import json
import math
import os
import pickle
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from . import claims, heartbeat, start, store_client
from .fitting import Candidate, Folds, Problem, Result, mean_score
from .folder import (
    CLAIMS,
    ESTIMATOR,
    FAILURES,
    INPUTS,
    OUTPUTS,
    RESULTS,
    SUMMARY,
    Folder,
    job_folder,
    open_url,
    read_data,
)

_CONCLUSION = "conclusion"
_MAX_WARNINGS = 10


class Worker:
    def __init__(self, folder: Folder, index: int, workers: int, secret: str | None = None, resumes: int = 0) -> None:
        """`secret` is where the user's Secret is mounted, and `resumes` how many Jobs came before this worker's."""
        self._folder, self._index, self._workers, self._secret = folder, index, workers, secret
        self._claims = job_folder(folder, resumes) / CLAIMS
        inputs = pickle.loads(folder.read(INPUTS))
        for name, url in inputs["urls"].items():
            inputs["problem"][name] = read_data(url, {}, is_target=name == "y")
        self._problem = Problem(**inputs["problem"])
        self._candidates, self._parts, self._total = inputs["candidates"], inputs["parts"], inputs["total"]
        self._rounds = inputs.get("rounds")  # Format 1 has none.
        self._stored = (folder / RESULTS).numbers()

    def run(self) -> None:
        if self._parts:
            for unit in self._claim_units(range(len(self._parts))):
                _optimise(self._problem.search, self._parts[unit], self._evaluate)
        elif self._rounds:
            self._run_rounds(self._rounds)
        else:
            for number in self._claim_units(range(self._total)):
                self._evaluate(number, self._candidates[number])
        is_due = self._count_results() == self._total and not self._folder.names() >= OUTPUTS
        if is_due and claims.claim(self._claims, _CONCLUSION, self._index):
            self._write_outputs()

    def _run_rounds(self, rounds: list[dict[str, Any]]) -> None:
        for index, each in enumerate(rounds):
            numbers = each["numbers"]
            candidates = self._survivors(f"round-{index}.pkl", numbers) if index else self._candidates
            if not candidates:
                return
            for number in self._claim_units(numbers):
                with heartbeat.beating(self._folder):
                    self._evaluate(number, candidates[number - numbers.start], each)

    def _survivors(self, name: str, numbers: range) -> list[Candidate]:
        """Return a later round's candidates, or none if this worker is no longer needed.

        The last worker to finish the round before chooses them. It stays, so one is always left to go on.
        """
        if name not in self._folder.names():
            if self._count_results() >= numbers.start and claims.claim(self._claims, name, self._index):
                print(f"Choosing the {len(numbers)} candidates of the next round")
                with heartbeat.beating(self._folder):
                    chosen = self._problem.survivors(self._read_results(numbers.start))
                self._folder.write(name, cloudpickle.dumps(chosen))
            elif self._index >= len(numbers):
                return []
            else:
                heartbeat.wait_for(self._folder, name)
        return list(pickle.loads(self._folder.read(name)))

    def _claim_units(self, units: range) -> Iterator[int]:
        return claims.iter_units(self._claims, len(units), self._index, self._workers, self._was_finished, units.start)

    def _was_finished(self, unit: int) -> bool:
        return (self._parts[unit]["numbers"][-1] if self._parts else unit) in self._stored

    def _count_results(self) -> int:
        return len((self._folder / RESULTS).numbers())

    def _read_results(self, count: int) -> list[Result]:
        return [pickle.loads(each) for each in (self._folder / RESULTS).read_many(range(count))]

    def _evaluate(self, number: int, candidate: Candidate, in_round: dict[str, Any] | None = None) -> Folds:
        results = self._folder / RESULTS
        if number in self._stored:
            return list(pickle.loads(results.read(number))["folds"])
        print(f"Evaluating candidate {number}")
        began = time.monotonic()
        problem = dataclasses.replace(self._problem, splits=in_round["splits"]) if in_round else self._problem
        folds = problem.evaluate(candidate)
        result = {
            "candidate": candidate,
            "folds": folds,
            "round": in_round["columns"] if in_round else {},
            "worker": self._index,
            "node": os.environ.get("NODE_NAME", ""),
            "seconds": time.monotonic() - began,
        }
        results.write(number, cloudpickle.dumps(result))
        return folds

    def _write_outputs(self) -> None:
        print(f"Ranking {self._total} candidates")
        results = self._read_results(self._total)
        with warnings.catch_warnings(record=True) as caught:
            search = self._problem.rank_and_refit(results)
        workers = max(self._workers, 1 + max(each["worker"] for each in results))  # An earlier Job may have had more.
        messages = list(dict.fromkeys(str(each.message) for each in caught))[:_MAX_WARNINGS]
        summary = {
            "search": search,
            "workers": [_worker_summary(index, results) for index in range(workers)],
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
        _, score = mean_score(evaluate(number, {**part["fixed"], **values, **chosen}), search.refit)
        # The surrogate takes no NaN. A candidate without a score counts as the worst so far.
        loss = -score if math.isfinite(score) else max(optimizer.yi, default=0.0)
        optimizer.tell(point, loss, fit=number != part["numbers"][-1])


def _worker_summary(worker: int, results: list[Result]) -> dict[str, Any]:
    own = [each for each in results if each["worker"] == worker]
    return {
        "worker": worker,
        "nodes": sorted({each["node"] for each in own}),
        "candidates": len(own),
        "seconds": sum(each["seconds"] for each in own),
    }


def main(settings_file: str) -> None:
    settings = json.loads(Path(settings_file).read_text())
    index, resumes, folder = int(os.environ["JOB_COMPLETION_INDEX"]), settings.get("resumes", 0), None
    try:
        url = settings["folder"]
        if url.startswith("http://"):
            folder = Folder(*store_client.open_from_pod(url, os.environ["NIGHTRIG_STORE_TOKEN"]))
        else:
            folder = Folder(*open_url(url, {}))
        Worker(folder, index, settings["workers"], settings["secret"], resumes).run()
    except Exception:
        shown = start.report_failure(settings, traceback.format_exc())
        if folder:
            with contextlib.suppress(Exception):  # The storage itself may be what failed.
                # It outlasts the pod, and is not cut short.
                (job_folder(folder, resumes) / FAILURES).write(index, shown.encode())
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1])
