"""Findings, and the merging of those that many objects share."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from nightrig.kube.objects import Object

_GENERATED = r"-[bcdfghjklmnpqrstvwxz2456789]{5,10}\b"  # Kubernetes leaves out vowels, and digits that look like them.
_GO_STACK = re.compile(r"^goroutine \d+ [^\n]*:\n(?:\S[^\n]*\n\t[^\n]*\n?)*", re.MULTILINE)


class Finding(NamedTuple):
    """One problem of one object. `text` names `subject`, and findings with the same `key` are reported once."""

    subject: str
    key: tuple[object, ...]
    text: str


class PlatformRules(NamedTuple):
    """What a platform adds to the diagnosis. Each rule is given objects of any kind, and of any platform."""

    errors: Callable[[Object], Iterable[Finding]] = lambda obj: ()
    why_suspended: Callable[[Object], str] = lambda obj: ""


def deduplicate(findings: Iterable[Finding]) -> list[str]:
    alike: dict[tuple[object, ...], list[Finding]] = {}
    for each in findings:
        alike.setdefault((each.subject.partition("/")[0], *each.key), []).append(each)
    return [_with_count(group[0], len({each.subject for each in group}) - 1) for group in alike.values()]


def normalize(text: str, subject: str = "") -> str:
    """Return a message without what varies between its repeats: the subject's name, generated names and numbers."""
    name = subject.partition("/")[2]
    nameless = re.sub(rf"\b{re.escape(name)}\b", "", text) if name else text
    return re.sub(rf"{_GENERATED}|[0-9a-f-]{{36}}|\d+", "", nameless)


def log_lines(log: str) -> list[str]:
    """Return a log's lines, without blank ones and without Go stack traces."""
    return [line for line in _GO_STACK.sub("", log).splitlines() if line.strip()]


def _with_count(first: Finding, others: int) -> str:
    return first.text.replace(first.subject, f"{first.subject} (and {others} more)", 1) if others else first.text
