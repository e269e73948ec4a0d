"""Report progress on standard error: a spinner on a terminal, plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display_lock = threading.Lock()


def say(text: str, *, on: str = "sandbox") -> None:
    print(f"{on}: {text}", file=sys.stderr, flush=True)


@contextmanager
def step(title: str, cost: str | None = None, *, on: str = "sandbox") -> Iterator[None]:
    """Show a step while it lasts. A long one names its `cost`, in size and time, before it begins."""
    began = time.monotonic()
    announcement = f"{title} ({cost})" if cost else title
    if sys.stderr.isatty():
        with _spinner(announcement):
            yield
    else:
        if cost:
            say(f"{announcement} ...", on=on)
        yield
    say(f"{title}: done in {time.monotonic() - began:.0f} s", on=on)


@contextmanager
def _spinner(text: str) -> Iterator[None]:
    with _display_lock:
        display = _display()
        line = display.add_task(text, total=None)
        display.start()
    try:
        yield
    finally:
        with _display_lock:
            display.remove_task(line)
            if not display.tasks:
                display.stop()


@cache
def _display() -> "Progress":
    """Return the display for standard error. All threads share it, since two would overwrite each other."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    return Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
