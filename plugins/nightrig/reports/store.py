"""The three files of a run, and where they are kept."""

import contextlib
import datetime
import tempfile
from pathlib import Path

from nightrig import disk, storage
from nightrig.errors import SetupError
from nightrig.kube.ownership import digest
from nightrig.reports import history, junit, run_page
from nightrig.reports.record import EarlierAttempt, Record, parse

RECORD, JUNIT, REPORT = "record.json", "junit.xml", "report.html"
ATTEMPTS = "attempts"
_LOG = "airflow.log"


def folder(dag_id: str, run_id: str, run_after: datetime.datetime) -> str:
    """Return a run's folder in the storage. The name sorts by time, and stays the same if the run is cleared."""
    stamp = run_after.astimezone(datetime.UTC).strftime("%Y%m%dT%H%M%SZ")
    return storage.url("runs", dag_id, f"{stamp}-{digest(dag_id, run_id)}")


def save(record: Record, address: str) -> None:
    """Write to `NIGHTRIG_STORAGE`, and enter the verdict in the history. An earlier attempt's files are kept."""
    try:
        files = _earlier_attempt(record, address)
        files |= {f"{address}/{name}": content for name, content in _files(record).items()}
        if not record.is_refused:
            files |= history.manifest_files(record) | history.entry_file(record, address.rpartition("/")[2])
        storage.write_all(files)
    except Exception as error:  # Each of fsspec's back ends has errors of its own.
        reason = storage.explain(getattr(error, "strerror", None) or error)
        raise SetupError(
            f"Cannot store the run's record in {storage.shown()}: {reason}. "
            "Point NIGHTRIG_STORAGE at a writable place with room."
        ) from None


def require_writable(out: Path) -> None:
    """Create a folder for `--out`, and raise `SetupError` unless files can be written in it."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise SetupError(f"Cannot write to {out}: {error.strerror}. Choose another folder with --out.") from None


def export(record: Record, directory: Path, log: str | None = None) -> None:
    """Write to a folder under `--out`. The log goes with the files, so they match even if two runs share it."""
    files = ({} if log is None else {_LOG: log.encode()}) | _files(record)
    try:
        disk.write_all({directory / name: content for name, content in files.items()})
    except OSError as error:
        raise SetupError(
            f"Cannot write to {directory}: {error.strerror}. Make room there, or choose another folder with --out."
        ) from None


def _earlier_attempt(record: Record, address: str) -> dict[str, bytes]:
    """Return copies of the files that are about to be replaced, and list that attempt in the record."""
    files = {}
    for name in (REPORT, JUNIT, RECORD):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            files[name] = storage.read(f"{address}/{name}")
    if RECORD not in files:
        return {}
    try:
        old = parse(files[RECORD], RECORD)
        attempts = [*old.earlier_attempts, EarlierAttempt(stamp=history.stamp_of(old.ended), verdict=old.verdict)]
    except SetupError:
        attempts = [EarlierAttempt(stamp=history.stamp_of(storage.last_written(address)), verdict=None)]
    record.earlier_attempts, copy = attempts, f"{address}/{ATTEMPTS}/{attempts[-1].stamp}"
    if REPORT in files:  # Its links to still earlier attempts must work from their folder.
        files[REPORT] = files[REPORT].replace(f'<a href="{ATTEMPTS}/'.encode(), b'<a href="../')
    kept = storage.list_folder(copy)  # By a writer that was killed, which may have replaced the originals.
    return {f"{copy}/{name}": content for name, content in files.items() if name not in kept}


def _files(record: Record) -> dict[str, bytes]:
    """Return the files in the order to write them. The record is last, so whoever finds it finds the others."""
    return {
        REPORT: run_page.render(record).encode(errors="replace"),
        JUNIT: junit.render(record),
        RECORD: record.model_dump_json(indent=1).encode(),
    }
