"""A run's checks, arranged by check and subject."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from nightrig.reports.record import Check, Record, Status, Step

_MAX_COLUMNS = 24
_OBJECT_STATE = re.compile(r"\S+/\S+: |event ")


@dataclass(frozen=True)
class Cell:
    number: int
    check: Check
    steps: list[Step]

    @property
    def remarks(self) -> list[str]:
        """The sentences that its passing steps add below their summaries."""
        lines = (line for step in self.steps if step.status is Status.PASSED for line in step.summary.splitlines()[1:])
        return [line for line in dict.fromkeys(lines) if line.endswith(".") and not _OBJECT_STATE.match(line)]


@dataclass(frozen=True)
class Row:
    id: str
    title: str
    cells: dict[str, Cell] = field(default_factory=dict)  # By subject.

    @property
    def by_status(self) -> list[tuple[Status, list[Cell]]]:
        """The cells of each status that occurs, the problems first."""
        groups = defaultdict(list)
        for cell in self.cells.values():
            groups[cell.check.status].append(cell)
        return sorted(groups.items(), key=lambda group: (not group[0].is_problem, group[0] is Status.PASSED))


@dataclass(frozen=True)
class Matrix:
    subjects: list[str]
    rows: list[Row]

    @classmethod
    def of(cls, record: Record) -> "Matrix":
        steps = defaultdict(list)
        for step in sorted(record.steps, key=lambda each: each.ended):
            steps[step.check, step.subject].append(step)
        rows: dict[str, Row] = {}
        for number, check in enumerate(record.checks):
            row = rows.setdefault(check.id, Row(check.id, check.title))
            row.cells[check.subject] = Cell(number, check, steps[check.id, check.subject])
        # A check of the whole run spans all columns, unless it has subjects too.
        named = dict.fromkeys(subject for row in rows.values() if list(row.cells) != [""] for subject in row.cells)
        return cls(list(named), list(rows.values()))

    @property
    def has_columns(self) -> bool:
        return 1 < len(self.subjects) <= _MAX_COLUMNS

    @property
    def cells(self) -> list[Cell]:
        return [cell for row in self.rows for cell in row.cells.values()]

    @property
    def statuses(self) -> list[Status]:
        present = {cell.check.status for cell in self.cells}
        return [status for status in Status if status in present]

    @property
    def remarks(self) -> dict[str, list[Cell]]:
        return _by_text((remark, cell) for cell in self.cells for remark in cell.remarks)

    @property
    def reasons(self) -> dict[str, list[Cell]]:
        """Why checks are not applicable."""
        return _by_text((cell.check.summary, cell) for cell in self.cells if cell.check.status is Status.NOT_APPLICABLE)


def _by_text(pairs: Iterable[tuple[str, Cell]]) -> dict[str, list[Cell]]:
    found = defaultdict(list)
    for text, cell in pairs:
        found[text].append(cell)
    return found
