"""The three files of a run, and where they are kept."""

import datetime
from pathlib import Path

from nightrig import disk, storage
from nightrig.errors import SetupError
from nightrig.kube.ownership import digest
from nightrig.reports import history, junit, run_page
from nightrig.reports.record import Record

RECORD, JUNIT, REPORT = "record.json", "junit.xml", "report.html"


def folder(dag_id: str, run_id: str, run_after: datetime.datetime) -> str:
    """Return a run's folder in the storage. The name sorts by time, and stays the same if the run is cleared."""
    stamp = run_after.astimezone(datetime.UTC).strftime("%Y%m%dT%H%M%SZ")
    return storage.url("runs", dag_id, f"{stamp}-{digest(dag_id, run_id)}")


def save(record: Record, address: str) -> None:
    """Write to `NIGHTRIG_STORAGE`, and enter the verdict in the history."""
    files = {f"{address}/{name}": content for name, content in _files(record).items()}
    try:
        storage.write_all(files | history.entry_file(record, address.rpartition("/")[2]))
    except Exception as error:  # Each of fsspec's back ends has errors of its own.
        raise SetupError(
            f"Cannot store the run's record in {storage.shown()}: {getattr(error, 'strerror', None) or error}. "
            "Point NIGHTRIG_STORAGE at a writable place with room."
        ) from None


def export(record: Record, directory: Path, log: Path | None = None) -> None:
    """Write to a folder under `--out`. The log goes with the files, so they match even if two runs share it."""
    files = ({log.name: log.read_bytes()} if log else {}) | _files(record)
    try:
        disk.write_all({directory / name: content for name, content in files.items()})
    except OSError as error:
        raise SetupError(
            f"Cannot write to {directory}: {error.strerror}. Make room there, or choose another folder with --out."
        ) from None


def _files(record: Record) -> dict[str, bytes]:
    """Return the files in the order to write them. The record is last, so whoever finds it finds the others."""
    return {
        REPORT: run_page.render(record).encode(errors="replace"),
        JUNIT: junit.render(record),
        RECORD: record.model_dump_json(indent=1).encode(),
    }
