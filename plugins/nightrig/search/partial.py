"""The results that a fit's workers have stored so far. Each is downloaded once."""

import collections
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from nightrig.search.pod.folder import Folder

_BATCH = 50


class Best(NamedTuple):
    """A score that sorts as a search ranks: in a halving search, a later round wins. Others have only round 0."""

    round: int
    score: float
    metric: str


class PartialResults:
    def __init__(self, search: Any, load: Callable[[bytes], Any]) -> None:
        self._search, self._load = search, load
        self._by_number: dict[int, Mapping[str, Any]] = {}
        self.best: Best | None = None

    def __len__(self) -> int:
        return len(self._by_number)

    def download(self, results: Folder, seconds: float = math.inf) -> int:
        """Download the new results, or as many as `seconds` allow. Return how many are stored."""
        stored, deadline = results.numbers(), time.monotonic() + seconds
        new = sorted(stored - self._by_number.keys(), reverse=True)  # The latest round first.
        for start in range(0, len(new), _BATCH):
            numbers = new[start : start + _BATCH]
            for number, content in zip(numbers, results.read_many(numbers), strict=True):
                self._add(number, self._load(content))
            if time.monotonic() >= deadline:
                break
        return len(stored)

    def table(self) -> dict[str, Any]:
        """Return them as `cv_results_`. Without results there are no columns, and any that is asked for is empty."""
        from nightrig.search.pod import fitting  # Importing scikit-learn takes time.

        if not self._by_number:
            return collections.defaultdict(list)
        return fitting.cv_results(self._search, [self._by_number[number] for number in sorted(self._by_number)])

    def _add(self, number: int, result: Mapping[str, Any]) -> None:
        from nightrig.search.pod import fitting

        self._by_number[number] = result
        metric, score = fitting.mean_score(result["folds"], self._search.refit)
        if not math.isnan(score):
            found = Best(result.get("round", {}).get("iter", -1) + 1, score, metric)
            self.best = max(found, self.best or found)


def best_in(cv_results: Mapping[str, Any], metric: str) -> Best | None:
    """Return the best score of a finished search."""
    scores = cv_results.get(f"mean_test_{metric}", [])
    rounds = cv_results.get("iter", [-1] * len(scores))
    found = (Best(int(index) + 1, float(score), metric) for index, score in zip(rounds, scores, strict=False))
    return max((each for each in found if not math.isnan(each.score)), default=None)
