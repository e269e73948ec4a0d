"""A throwaway SQLite database for Airflow, copied from a cached empty one since making it takes seconds."""

import contextlib
import sqlite3
from importlib.metadata import version
from pathlib import Path

from nightrig import disk
from nightrig.settings import Settings


def create(file: Path) -> None:
    """`file` is the one that Airflow is configured to use."""
    template = Settings().cache / "airflow" / f"empty-{version('apache-airflow-core')}.db"
    with disk.lock(template.with_suffix(".lock")):
        if template.exists():
            _copy(template, file)
            return
        from airflow.utils import db

        db.upgradedb()
        with disk.drafting(template) as draft:
            _copy(file, draft)


def _copy(source: Path, destination: Path) -> None:
    with contextlib.closing(sqlite3.connect(source)) as old, contextlib.closing(sqlite3.connect(destination)) as new:
        old.backup(new)
