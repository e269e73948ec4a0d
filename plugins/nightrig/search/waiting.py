"""Block until a search is done, with a progress bar. It polls, since storage cannot be watched."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator

_SHORTEST_PAUSE = 0.5
_LONGEST_PAUSE = 10
_SECONDS_BETWEEN_DIAGNOSES = 20


def until(
    is_done: Callable[[], bool],
    progress: Callable[[], tuple[int, int]],
    obstacles: Callable[[], list[str]],
    *,
    check: Callable[[], None] = lambda: None,
    title: str,
    timeout: float | None,
    show: bool,
) -> None:
    """`check` is called now and then, and raises if waiting longer is of no use."""
    began = diagnosed = time.monotonic()
    deadline = math.inf if timeout is None else began + timeout
    with _bar(title, progress) if show else contextlib.nullcontext() as update:
        while not is_done():
            now = time.monotonic()
            if now >= deadline:
                finished, total = progress()
                state = f"{title} has done {finished} of {total} candidates after {timeout:g} s, and goes on."
                raise TimeoutError("\n".join([state, *obstacles()]))
            diagnosis_is_due = now - diagnosed > _SECONDS_BETWEEN_DIAGNOSES
            if diagnosis_is_due:
                check()
                diagnosed = now
            if update:
                update(obstacles() if diagnosis_is_due else [])
            # Less and less often, so that the wait adds about a fiftieth to a search of any length.
            time.sleep(min(max(_SHORTEST_PAUSE, (now - began) / 50), _LONGEST_PAUSE, deadline - now))


@contextlib.contextmanager
def _bar(title: str, progress: Callable[[], tuple[int, int]]) -> Iterator[Callable[[list[str]], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (title, BarColumn(), MofNCompleteColumn(), "candidates", TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as bar:
        task, said = bar.add_task(title, total=None), set[str]()

        def update(remarks: list[str]) -> None:
            for remark in remarks:
                if remark not in said:
                    bar.console.print(remark, markup=False, highlight=False)
            said.update(remarks)
            finished, total = progress()
            bar.update(task, completed=finished, total=total, refresh=True)

        yield update
        update([])
