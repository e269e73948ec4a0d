"""Which of a scenario's checks `--only` and `--failed` stand for."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from nightrig import storage
from nightrig.reports import history, record, store
from nightrig.reports.record import Record, Status

_FINE = (Status.PASSED, Status.NOT_APPLICABLE)


def named(names: Iterable[str], checks: Collection[str]) -> list[str]:
    """Return those of the checks that are named, in any letter case."""
    wanted = {name.lower() for name in names}
    return [each for each in checks if each.lower() in wanted]


def failed(records: Iterable[Record], checks: Collection[str]) -> list[str] | None:
    """Return the checks that did not pass when they were last selected, or None if there is no record.

    `records` has the latest first. If a run went wrong outside these checks, as with a budget, all are returned.
    """
    judged: set[str] = set()
    found: set[str] | None = None
    for each in (each for each in records if not each.is_refused):
        selected = [check for check in each.checks if check.status is not Status.NOT_SELECTED]
        is_elsewhere = all(check.status in _FINE or check.id not in checks for check in selected)
        if found is None and each.verdict is not Status.PASSED and is_elsewhere:
            return list(checks)
        found = (found or set()) | ({check.id for check in selected if check.status not in _FINE} - judged)
        # A check that was only a dependency may have been run for some of its subjects.
        judged |= {check.id for check in selected} - {check.id for check in each.checks if check not in selected}
        if not each.is_partial:
            break
    return None if found is None else [each for each in checks if each in found]


def earlier_records(dag_id: str, out: Path) -> Iterator[Record]:
    """Yield a scenario's records, the latest first. The one in `out` counts, since it may be outside the history."""
    verdicts, exported = history.verdicts_of(dag_id), out / dag_id / store.RECORD
    if exported.is_file():
        latest = record.parse(exported.read_bytes(), str(exported))
        if not verdicts or latest.ended > verdicts[-1].time.timestamp():
            yield latest
    for verdict in reversed(verdicts):
        address = storage.url("runs", dag_id, verdict.folder, store.RECORD)
        with storage.translate_errors():
            try:
                content = storage.read(address)
            except FileNotFoundError:  # It was pruned.
                continue
        yield record.parse(content, storage.shown() + address.removeprefix(storage.url()))
