"""What the terminal shows of a run: a line for each check as it finishes, and a summary."""

import contextlib
import os
import re
import sys
import textwrap
import threading
from collections import Counter
from pathlib import Path

from nightrig.reports.record import Check, Record, Status, Step, check_name, first_names
from nightrig.reports.run_page import duration
from nightrig.runner.messages import Progress

_COLOURS = {Status.PASSED: 32, Status.FAILED: 31, Status.ERROR: 33, Status.INTERRUPTED: 33, Status.KNOWN_FAILURE: 33}
_DIM = 2
_MAX_SUBJECTS = 24
_WORDS = {
    Status.NOT_APPLICABLE: "n/a",
    Status.NOT_SELECTED: "-",
    Status.KNOWN_FAILURE: "known",
    Status.INTERRUPTED: "STOPPED",
    Status.FAILED: "FAILED",
    Status.ERROR: "ERROR",
}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # A pod's log must not drive the terminal.


class Console:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._checks: dict[tuple[str, str, str], Status] = {}
        self._problems: set[tuple[str, str, int, str]] = set()

    def show(self, progress: Progress) -> None:
        """Print a check or a problem, unless it has been printed."""
        dag_id, check, step = progress.dag_id, progress.check, progress.problem
        if any(each and each.status in (Status.INTERRUPTED, Status.NOT_SELECTED) for each in (check, step)):
            return  # The summary says so once.
        with self._lock:
            if step and (dag_id, step.task_id, step.map_index, step.subject) not in self._problems:
                self._problems.add((dag_id, step.task_id, step.map_index, step.subject))
                _print(_line(dag_id, check) if check else f"{_label(step.status)} {dag_id}  {plain(step.task_id)}")
                _print(_explanation(step))
            elif check and self._checks.get((dag_id, check.id, check.subject)) is not check.status:
                _print(_line(dag_id, check))
            if check:
                self._checks[dag_id, check.id, check.subject] = check.status

    def show_remaining(self, record: Record) -> None:
        """Print what was not known until the end, such as the checks that did not run."""
        checks = {(check.id, check.subject): check for check in record.checks}
        for step in (*record.problems, *record.known_failures):
            self.show(Progress(dag_id=record.dag_id, check=checks.get((step.check, step.subject)), problem=step))
        any_ran = any(check.status is not Status.NOT_RUN for check in record.checks)
        if any_ran and record.verdict is not Status.INTERRUPTED:
            self._show_checks(record)
            if left_out := dict.fromkeys(each.id for each in record.checks if each.status is Status.NOT_SELECTED):
                _print(f"{_label(Status.NOT_SELECTED)} {record.dag_id}  not selected: {plain(', '.join(left_out))}")

    def _show_checks(self, record: Record) -> None:
        """Print the checks that have not been printed. One with many subjects gets a line for each status."""
        subjects = Counter(check.id for check in record.checks)
        groups: dict[tuple[str, Status], list[Check]] = {}
        for check in record.checks:
            if self._checks.get((record.dag_id, check.id, check.subject)) is not check.status:
                groups.setdefault((check.id, check.status), []).append(check)
        for (check_id, status), group in groups.items():
            if subjects[check_id] > _MAX_SUBJECTS and status is not Status.NOT_SELECTED:
                names = first_names([check.subject for check in group], 3)
                _print(f"{_label(status)} {record.dag_id}  {plain(check_name(check_id, group[0].title, names))}")
            else:
                for check in group:
                    self.show(Progress(dag_id=record.dag_id, check=check))

    def summarise(self, record: Record, report: Path) -> None:
        _print(
            f"{_label(record.verdict)} {record.dag_id}: {record.tally}, in {duration(record.ended - record.started)}"
        )
        if record.problems and record.verdict is not Status.INTERRUPTED:
            step = record.problems[0]
            _print(_indented(f"{record.heading(step)}: {step.summary.splitlines()[0] if step.summary else ''}"))
        for warning in record.warnings:
            _print(_indented(f"Warning: {warning}"))
        _print(_indented(_shown(report)))

    def show_left_out(self, dag_id: str, reason: str) -> None:
        _print(f"{_label(Status.NOT_SELECTED)} {dag_id}: not selected. {reason}")

    def show_index(self, index: Path) -> None:
        _print(f"\nAll reports: {plain(_shown(index))}")

    def say(self, text: str = "") -> None:
        _print(plain(text))


def _shown(file: Path) -> str:
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def _line(dag_id: str, check: Check) -> str:
    notes = {Status.NOT_APPLICABLE: f": {check.summary}", Status.NOT_RUN: ""}
    note = f": {check.summary}" if check.is_blocked else notes.get(check.status, f" ({duration(check.seconds)})")
    return f"{_label(check.status)} {dag_id}  {plain(check.name + note)}"


def _explanation(step: Step) -> str:
    known = [f"Known {step.known.term}: {step.known.reason}"] if step.known else []
    return _indented("\n".join([step.summary, *known, *(line.replace("\n", "\n  ") for line in step.explanation)]))


def _label(status: Status) -> str:
    text = _WORDS.get(status, status.words).ljust(7)
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{_COLOURS.get(status, _DIM)}m{text}\x1b[0m" if coloured else text


def _indented(text: str) -> str:
    return textwrap.indent(plain(text), " " * 8)


def plain(text: str) -> str:
    """Return the text without control characters, and with only characters that the terminal can encode."""
    encoding = sys.stdout.encoding or "utf-8"
    return _CONTROL.sub("", text).encode(encoding, errors="replace").decode(encoding)


def _print(text: str) -> None:
    with contextlib.suppress(OSError):  # A closed pipe or terminal must not stop the cleanup.
        print(text, flush=True)
