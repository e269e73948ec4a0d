"""The text with which a task introduces itself, in its docs and at the start of its log."""

import contextlib
from collections.abc import Callable, Mapping


def paragraphs(titles: Mapping[str, str], check: object, subject: str, work: str) -> list[str]:
    """Return the task's check and what it does, each on one line."""
    if not (check and isinstance(check, str)):
        return [" ".join(f"{work} It serves no check of its own.".split())]
    title = f": {str(titles[check]).rstrip('.')}" if check in titles else ""
    return [" ".join(each.split()) for each in (f"Check {check}{f' [{subject}]' if subject else ''}{title}.", work)]


def sentences(describe: Callable[[], str]) -> str:
    """Return a step's description. An argument too wrong to describe is left for its validation to explain."""
    with contextlib.suppress(Exception):
        return describe()
    return "What it does cannot be told from its arguments."
