"""Wait for a fit, with a progress bar."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator

from nightrig.search import job, partial
from nightrig.search.job import SearchFailed
from nightrig.search.tracking import WAS_CANCELLED, Tracker

_SHORTEST_PAUSE = 0.5
_LONGEST_PAUSE = 10
_SECONDS_BETWEEN_DIAGNOSES = 20
_DOWNLOAD_SECONDS = 2  # For each redrawing. Thousands of new results must not delay a timeout.


def wait(tracker: Tracker, timeout: float | None, progress: bool) -> None:
    name, namespace, began = tracker.options.task_name, tracker.location.namespace, time.monotonic()
    deadline, diagnosed = math.inf if timeout is None else began + timeout, began
    with _progress_bar(tracker) if progress else contextlib.nullcontext() as update:
        while not _is_done_unless_cancelled(tracker):
            now = time.monotonic()
            if now >= deadline:
                done, total = tracker.progress()
                state = f"{name} has done {done} of {total} candidates after {timeout:g} s, and goes on."
                raise TimeoutError("\n".join([state, *job.start_problems(namespace, tracker.fit)]))
            diagnosis_is_due = now - diagnosed > _SECONDS_BETWEEN_DIAGNOSES
            if diagnosis_is_due:
                if failure := job.pull_failure(namespace, tracker.fit):
                    raise failure
                diagnosed = now
            if update:
                update(job.start_problems(namespace, tracker.fit) if diagnosis_is_due else [])
            # Storage cannot be watched. Poll less and less often, to add about a fiftieth to any search's time.
            time.sleep(min(max(_SHORTEST_PAUSE, (now - began) / 50), _LONGEST_PAUSE, deadline - now))


def _is_done_unless_cancelled(tracker: Tracker) -> bool:
    if tracker.cancelled():
        raise SearchFailed(f"{tracker.options.task_name} {WAS_CANCELLED}.")
    return tracker.done()


@contextlib.contextmanager
def _progress_bar(tracker: Tracker) -> Iterator[Callable[[list[str]], None]]:
    """Yield a function that redraws the bar, and prints those of the given problems that are new."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    name, best = tracker.options.task_name, TextColumn("{task.description}", markup=False)
    columns = (name, BarColumn(), MofNCompleteColumn(), "candidates", best, TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as bar:
        task, printed = bar.add_task("", total=tracker.fit.candidates), set[str]()

        def update(problems: list[str]) -> None:
            for problem in problems:
                if problem not in printed:
                    bar.console.print(problem, markup=False, highlight=False)
            printed.update(problems)
            finished = tracker.download_results(_DOWNLOAD_SECONDS)
            bar.update(task, completed=finished, description=_describe_best(tracker, finished), refresh=True)

        yield update
        update([])


def _describe_best(tracker: Tracker, finished: int) -> str:
    best, is_behind = tracker.partial.best, len(tracker.partial) < finished
    if best and is_behind and tracker.has_outputs():
        best, is_behind = partial.best_in(tracker.summary["search"].cv_results_, best.metric), False
    if best is None:
        return ""
    in_round = f" in round {best.round}" if best.round else ""
    among = f" among {len(tracker.partial)}" if is_behind else ""
    return f"best {best.metric} {best.score:.4g}{in_round}{among}"
