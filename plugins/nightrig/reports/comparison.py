"""Two stored runs, check by check."""

import datetime

from pydantic import BaseModel, computed_field

from nightrig.errors import SetupError
from nightrig.reports import changes, history
from nightrig.reports.changes import Change
from nightrig.reports.history import Verdict
from nightrig.reports.record import Status, check_name
from nightrig.reports.runs import Run, Runs
from nightrig.settings import Settings

FORMAT = 1
LATEST, PREVIOUS = "latest", "previous"


class ComparedRun(Run):
    dag_id: str


class ComparedCheck(BaseModel):
    """A status is None if that run did not have the check. A summary is given for a failure."""

    check: str
    subject: str
    title: str
    before: Status | None
    after: Status | None
    before_summary: str
    after_summary: str

    @computed_field  # type: ignore[prop-decorator]
    @property
    def differs(self) -> bool:
        return self.before is not self.after

    @property
    def name(self) -> str:
        return check_name(self.check, self.title, self.subject)


class Comparison(BaseModel):
    format: int = FORMAT
    before: ComparedRun
    after: ComparedRun
    checks: list[ComparedCheck]  # Those that differ come first.
    changes: list[Change]

    @property
    def headline(self) -> str:
        count = sum(each.differs for each in self.checks)
        of_all = f"{len(self.checks)} check{'s' * (len(self.checks) != 1)}"
        return f"{count} of {of_all} differ{'s' * (count == 1)}" if count else "No check differs"


def find(dag_id: str, name: str) -> Verdict | None:
    """Return the run that a run id, a folder, a stamp, a date, `latest` or `previous` names."""
    listing = history.listing_of(dag_id)
    if name in (LATEST, PREVIOUS):
        runs = list({each.folder: each for each in listing.counted}.values())
        found = runs if name == LATEST else runs[:-1]
        return found[-1] if found else None
    verdicts = [*listing.dated, *listing.future]
    found = [each for each in verdicts if name in (each.folder, each.stamp) or each.is_of(name)]
    if not found and (date := _as_date(name)):
        zone = Settings().timezone
        found = [each for each in listing.counted if each.time.astimezone(zone).date() == date]
    return found[-1] if found else None


def compare(before: Verdict, after: Verdict) -> Comparison:
    entries = history.read([before, after])
    for verdict, entry in entries.items():
        if entry.problem:
            raise SetupError(f"history/{verdict.dag_id}/{verdict.name} cannot be compared. {entry.problem}")
    first, second = entries[before], entries[after]
    old, new = first.results, second.results
    checks = [
        ComparedCheck(
            check=check,
            subject=subject,
            title=second.title(check) or first.title(check),
            before=old.get((check, subject)),
            after=new.get((check, subject)),
            before_summary=first.failure(check, subject).summary,
            after_summary=second.failure(check, subject).summary,
        )
        for check, subject in new | old
    ]

    def described(verdict: Verdict) -> ComparedRun:
        run = Runs(history.listing_of(verdict.dag_id), Settings().timezone).run(verdict, entries[verdict])
        return ComparedRun(**dict(run), dag_id=verdict.dag_id)

    return Comparison(
        before=described(before),
        after=described(after),
        checks=sorted(checks, key=lambda each: not each.differs),
        changes=changes.between(before, after, entries),
    )


def _as_date(text: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        return None
