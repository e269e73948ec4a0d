"""A rehearsal in plain text: a line for each stage as it ends, and the closing summary."""

import collections
import textwrap
from collections.abc import Iterator, Sequence

from nightrig import plurals
from nightrig.rehearsal.crds import CrdChange
from nightrig.rehearsal.model import ComparedCheck, Explained, Outcome, Rehearsal, Stage
from nightrig.rehearsal.roles import RoleChange
from nightrig.reports.record import Status
from nightrig.reports.run_page import duration

_MAX_LINES = 8  # Of each list. The report has the rest.


def of_stage(stage: Stage) -> str:
    return f"== {stage.title}: {stage.status.words} ({duration(stage.seconds)})\n{_indented(stage.summary)}"


def closing(rehearsal: Rehearsal) -> str:
    sections = [
        [f"{rehearsal.title}: {rehearsal.headline}"],
        _stages(rehearsal),
        _checks(rehearsal),
        _section("Roles", list(map(_role, rehearsal.roles)), "the same permissions"),
        _crds(rehearsal.crds),
        _measurements(rehearsal),
        rehearsal.notes,
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _stages(rehearsal: Rehearsal) -> Iterator[str]:
    counts = collections.Counter(each.status.words for each in rehearsal.stages)
    yield f"Stages: {', '.join(f'{count} {words}' for words, count in counts.items())}"
    for stage in rehearsal.stages_that(Status.FAILED, Status.ERROR, Status.INTERRUPTED):
        yield _explained(f"{stage.status.upper()}  {stage.title} ({stage.id})", stage)


def _checks(rehearsal: Rehearsal) -> Iterator[str]:
    if not rehearsal.checks:
        yield "Checks: not compared, since the scenario did not run on both versions"
        return
    counts = collections.Counter(each.outcome.words for each in rehearsal.checks)
    yield f"Checks: {', '.join(f'{count} {words}' for words, count in counts.items())}"
    notable = [each for each in rehearsal.checks if each.outcome is not Outcome.SAME]
    yield from _limited(list(map(_check, notable)))


def _check(check: ComparedCheck) -> str:
    is_bad = check.outcome in (Outcome.REGRESSED, Outcome.UNDECIDED)
    heading = f"{check.outcome.words.upper() if is_bad else check.outcome.words}  {check.name}: {check.transition}"
    return _explained(heading, check) if is_bad and not check.is_consequence else _indented(heading)


def _explained(heading: str, result: Explained) -> str:
    reasons = [f"{label}: {text}" for label, text in result.explanation if label in ("Likely cause", "Roles")]
    return _indented("\n".join([heading, *map(_indented, filter(None, [result.summary, *reasons]))]))


def _role(change: RoleChange) -> str:
    verbs = [f"{word} {', '.join(each)}" for word, each in (("loses", change.lost), ("gains", change.gained)) if each]
    return f"{change.holder} {' and '.join(verbs)} on {change.place}"


def _crds(changes: Sequence[CrdChange]) -> list[str]:
    """List what may break something, and only count the fields that are added."""
    added = collections.Counter(f"{each.crd} {each.version}" for each in changes if each.change == "field added")
    lines = [
        f"{f'{each.crd} {each.version}'.strip()}: {': '.join(filter(None, [each.change, each.field, each.detail]))}"
        for each in changes
        if each.change != "field added"
    ]
    counted = [f"{place}: {plurals.count(count, 'field')} added" for place, count in added.items()]
    return _section("CRDs", [*lines, *counted], "the same versions and fields")


def _measurements(rehearsal: Rehearsal) -> list[str]:
    rows = [(each.label, *each.amounts) for each in rehearsal.measurements]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"{label:{widths[0]}}  {old:>{widths[1]}} -> {new:>{widths[2]}}" for label, old, new in rows]
    return _section("Measurements", lines, "none")


def _section(title: str, lines: Sequence[str], if_empty: str) -> list[str]:
    return [f"{title}:", *_limited(list(map(_indented, lines)))] if lines else [f"{title}: {if_empty}"]


def _limited(lines: Sequence[str]) -> Sequence[str]:
    if len(lines) <= _MAX_LINES + 1:
        return lines
    return [*lines[:_MAX_LINES], _indented(f"and {len(lines) - _MAX_LINES} more, in the report")]


def _indented(text: str) -> str:
    return textwrap.indent(text, "  ")
