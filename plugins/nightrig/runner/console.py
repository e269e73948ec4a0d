"""What the terminal shows of a run: a line for each check as it finishes, and a summary."""

import contextlib
import os
import re
import sys
import textwrap
import threading
from pathlib import Path

from nightrig.reports.record import Check, Record, Status, Step
from nightrig.reports.run_page import duration
from nightrig.runner.messages import Finished

_COLOURS = {Status.PASSED: 32, Status.FAILED: 31, Status.ERROR: 33, Status.INTERRUPTED: 33}
_DIM = 2
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # A pod's log must not drive the terminal.


class Console:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._checks: dict[tuple[str, str, str], Status] = {}
        self._troubles: set[tuple[str, str, int]] = set()

    def show(self, finished: Finished) -> None:
        dag_id, check, trouble = finished.dag_id, finished.check, finished.trouble
        if any(each and each.status is Status.INTERRUPTED for each in (check, trouble)):
            return  # The summary says so once.
        with self._lock:
            if trouble and (dag_id, trouble.task_id, trouble.map_index) not in self._troubles:
                self._troubles.add((dag_id, trouble.task_id, trouble.map_index))
                _print(
                    _line(dag_id, check) if check else f"{_label(trouble.status)} {dag_id}  {plain(trouble.task_id)}"
                )
                _print(_explanation(trouble))
            elif check and self._checks.get((dag_id, check.id, check.subject)) is not check.status:
                _print(_line(dag_id, check))
            if check:
                self._checks[dag_id, check.id, check.subject] = check.status

    def catch_up(self, record: Record) -> None:
        """Show what was not known until the end, such as the checks that did not run."""
        checks = {(check.id, check.subject): check for check in record.checks}
        for step in record.problems:
            self.show(Finished(dag_id=record.dag_id, check=checks.get((step.check, step.subject)), trouble=step))
        if record.verdict is not Status.INTERRUPTED and any(
            each.status is not Status.NOT_RUN for each in record.checks
        ):
            for check in record.checks:
                self.show(Finished(dag_id=record.dag_id, check=check))

    def summarise(self, record: Record, report: Path) -> None:
        shown = report.relative_to(Path.cwd()) if report.is_relative_to(Path.cwd()) else report
        _print(
            f"{_label(record.verdict)} {record.dag_id}: {record.tally}, in {duration(record.ended - record.started)}"
        )
        if record.verdict is not Status.INTERRUPTED:
            for step in record.problems[:1]:
                _print(_indented(f"{record.heading(step)}: {step.summary.splitlines()[0] if step.summary else ''}"))
        _print(_indented(str(shown)))

    def say(self, text: str = "") -> None:
        _print(plain(text))


def _line(dag_id: str, check: Check) -> str:
    notes = {Status.NOT_APPLICABLE: f": {check.summary}", Status.NOT_RUN: ""}
    note = notes.get(check.status, f" ({duration(check.seconds)})")
    return f"{_label(check.status)} {dag_id}  {plain(check.name + note)}"


def _explanation(step: Step) -> str:
    return _indented("\n".join([step.summary, *(line.replace("\n", "\n  ") for line in step.explanation)]))


def _label(status: Status) -> str:
    word = {Status.NOT_APPLICABLE: "n/a", Status.INTERRUPTED: "STOPPED", Status.FAILED: "FAILED", Status.ERROR: "ERROR"}
    text = word.get(status, status.words).ljust(7)
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{_COLOURS.get(status, _DIM)}m{text}\x1b[0m" if coloured else text


def _indented(text: str) -> str:
    return textwrap.indent(plain(text), " " * 8)


def plain(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return _CONTROL.sub("", text).encode(encoding, errors="replace").decode(encoding)


def _print(text: str) -> None:
    with contextlib.suppress(OSError):  # A closed pipe or terminal must not stop the cleanup.
        print(text, flush=True)
