"""A throwaway SQLite database for Airflow, copied from a cached empty one since making it takes seconds."""

import contextlib
import fcntl
import sqlite3
from importlib.metadata import version
from pathlib import Path

from nightrig.settings import Settings


def create(file: Path) -> None:
    """`file` is the one that Airflow is configured to use."""
    template = Settings().cache / "airflow" / f"empty-{version('apache-airflow-core')}.db"
    template.parent.mkdir(parents=True, exist_ok=True)
    with template.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if template.exists():
            _copy(template, file)
            return
        from airflow.utils import db

        db.upgradedb()
        draft = template.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        _copy(file, draft)
        draft.replace(template)


def _copy(source: Path, destination: Path) -> None:
    with contextlib.closing(sqlite3.connect(source)) as old, contextlib.closing(sqlite3.connect(destination)) as new:
        old.backup(new)
