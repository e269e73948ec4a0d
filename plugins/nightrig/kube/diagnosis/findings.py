"""Findings, and the merging of those that many objects share."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from nightrig.kube.evidence import Evidence
from nightrig.kube.objects import Object

_GENERATED = r"-[bcdfghjklmnpqrstvwxz2456789]{5,10}\b"  # Kubernetes leaves out vowels, and digits that look like them.
_SHORTEST_QUOTE = 30  # Unrelated errors share endings such as "not found".
_GO_STACK = re.compile(r"^goroutine \d+ [^\n]*:\n(?:\S[^\n]*\n\t[^\n]*\n?)*", re.MULTILINE)


class Finding(NamedTuple):
    """One problem of one object. `text` names `subject`, and findings with the same `key` are reported once."""

    subject: str
    key: tuple[object, ...]
    text: str


class PlatformRules(NamedTuple):
    """What a platform adds to the diagnosis. Each rule is given objects of any kind, and of any platform."""

    errors: Callable[[Object], Iterable[Finding]] = lambda obj: ()
    # Takes a suspended job, and all the objects of the evidence.
    why_suspended: Callable[[Object, Sequence[Object]], str] = lambda obj, related: ""
    # Takes the evidence and the failure's message. Returns what is wrong with the output of jobs that did not crash.
    bad_output: Callable[[Evidence, str], Iterable[Finding]] = lambda evidence, failure: ()
    # Takes the object that a check failed on, the evidence and the check's subject. Returns exhibits for the report.
    exhibits: Callable[[Object, Evidence, str], Iterable[Any]] = lambda obj, evidence, subject: ()
    kinds_without_status: Sequence[str] = ()  # Each as `Kind.group`. That one has no status is no sign of neglect.


def deduplicate(findings: Iterable[Finding]) -> list[str]:
    alike: dict[tuple[object, ...], list[Finding]] = {}
    for each in findings:
        alike.setdefault((each.subject.partition("/")[0], *each.key), []).append(each)
    return [_with_count(group[0], len({each.subject for each in group}) - 1) for group in alike.values()]


def without_repeats(causes: Iterable[str], known: Sequence[str]) -> list[str]:
    """Return the causes without those that end in a message which a known cause, or an earlier one, has too."""
    kept: list[str] = []
    for cause in causes:
        parts = normalize(cause).rstrip(").").split(": ")
        endings = (": ".join(parts[start:]) for start in range(len(parts) - 1, 0, -1))
        quote = next((each for each in endings if len(each) >= _SHORTEST_QUOTE), normalize(cause))
        if not any(quote in normalize(each) for each in (*known, *kept)):
            kept.append(cause)
    return kept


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
