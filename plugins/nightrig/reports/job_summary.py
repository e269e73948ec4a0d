"""Run records on the summary page of a GitHub Actions job: the verdicts first, then each failure with its causes."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from nightrig.kube.objects import shortened
from nightrig.reports.record import Record, Status, Step
from nightrig.reports.run_page import duration

_MARKS = {Status.PASSED: "✅", Status.FAILED: "❌"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LINE_LENGTH, _PART_LENGTH = 300, 3000
_CUT_SHORT = b"\nThere is no room here for the rest. The reports have it all.\n"
_MAX_BYTES = 2**20  # For all that one step writes. GitHub shows nothing of a larger summary.
_MAX_OWN_BYTES = _MAX_BYTES // 4  # Leave room for the rest of the step, which may run nightrig again.


def append(records: Sequence[Record]) -> None:
    """Add to the summary, if there is one. A failure is only a warning."""
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(name).open("ab") as file:
            text = _render(records, min(_MAX_OWN_BYTES, _MAX_BYTES - os.fstat(file.fileno()).st_size))
            file.write(text)
        problem = "" if text else "it is at GitHub's limit of 1 MiB"
    except OSError as error:
        problem = error.strerror or str(error)
    if problem:
        print(f"warning: no job summary was written to {name}: {problem}.", file=sys.stderr)


def _render(records: Sequence[Record], max_bytes: int) -> bytes:
    """Return as many whole blocks as fit, so that none is left open."""
    text = b""
    for block in _blocks(records):
        encoded = f"\n{block}\n".encode(errors="replace")
        if len(text) + len(encoded) + len(_CUT_SHORT) > max_bytes:
            return text and text + _CUT_SHORT
        text += encoded
    return text


def _blocks(records: Sequence[Record]) -> Iterator[str]:
    rows = [_row(each) for each in records]
    yield "\n".join(["## nightrig", "", "| Scenario | Verdict | Checks | Time | Against |", "| --- " * 5 + "|", *rows])
    # Take the scenarios in turn, so that one scenario's many failures do not crowd out another's first.
    problems = [
        (turn, record, step)
        for record in records
        for turn, step in enumerate([*record.problems, *record.known_failures])
    ]
    for _, record, step in sorted(problems, key=lambda each: each[0]):
        yield _problem(record, step)


def _row(record: Record) -> str:
    platform = record.platform
    against = [f"Kubernetes {platform.kubernetes}"] if platform.kubernetes else []
    against += [image for controller in platform.controllers for image in controller.images]
    cells = [
        _literal(record.dag_id),
        _status(record.verdict),
        record.tally,
        duration(record.ended - record.started),
        ", ".join(map(_literal, against)),
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _problem(record: Record, step: Step) -> str:
    known = [f"Known {step.known.term}: {step.known.reason}"] if step.known else []
    parts = [shortened(_CONTROL.sub("", each), _PART_LENGTH) for each in (step.summary, *known, *step.explanation)]
    text = "\n".join([parts[0], *(each.replace("\n", "\n  ") for each in parts[1:])])
    fence = _backticks_around(text, at_least=3)
    heading = f"### {_status(step.status)}: {_literal(record.dag_id)} {_literal(record.heading(step))}"
    return f"{heading}\n\n{fence}text\n{text}\n{fence}"


def _status(status: Status) -> str:
    return f"{_MARKS.get(status, '⚠️')} {status.words}"


def _literal(text: str) -> str:
    """Return a code span. Escaping would not keep GitHub from making links, mentions and emoji."""
    line = shortened(_CONTROL.sub("", " ".join(text.split())), _LINE_LENGTH)
    fence = _backticks_around(line, at_least=1)
    return f"{fence} {line} {fence}"


def _backticks_around(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
