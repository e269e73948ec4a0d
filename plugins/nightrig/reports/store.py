"""The three files of a run, and where they are kept."""

import datetime
from pathlib import Path

from nightrig import storage
from nightrig.errors import SetupError
from nightrig.kube.ownership import digest
from nightrig.reports import junit, run_page
from nightrig.reports.history import ledger
from nightrig.reports.record import Record

RECORD, JUNIT, REPORT = "record.json", "junit.xml", "report.html"


def folder(dag_id: str, run_id: str, run_after: datetime.datetime) -> str:
    """Sorts by time, and stays the same when a run is cleared and run again."""
    stamp = run_after.astimezone(datetime.UTC).strftime("%Y%m%dT%H%M%SZ")
    return storage.url("runs", dag_id, f"{stamp}-{digest(dag_id, run_id)}")


def keep(record: Record, address: str) -> None:
    """Write to `NIGHTRIG_STORAGE`, and enter the verdict in the history."""
    try:
        for name, content in _files(record).items():
            storage.write(f"{address}/{name}", content)
        ledger.add(record, address.rpartition("/")[2])
    except Exception as error:  # Each of fsspec's back ends has errors of its own.
        raise SetupError(
            f"Cannot store the run's record: {error}. Point NIGHTRIG_STORAGE at a writable place."
        ) from None


def export(record: Record, directory: Path) -> None:
    for name, content in _files(record).items():
        storage.write_file(directory / name, content)


def _files(record: Record) -> dict[str, bytes]:
    """The record comes last, so that whoever finds it finds the others too."""
    return {
        REPORT: run_page.render(record).encode(errors="replace"),
        JUNIT: junit.render(record),
        RECORD: record.model_dump_json(indent=1).encode(),
    }
