"""A throwaway Airflow home: its environment variables, its database and its connection to the cluster."""

import contextlib
import json
import os
import sqlite3
import sys
import tempfile
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nightrig import disk
from nightrig.compat import execution
from nightrig.profiles.model import DEFAULT_CONNECTION
from nightrig.settings import Settings

PREFIX = "nightrig-airflow-"
DATABASE = "airflow.db"


def environment(home: Path) -> dict[str, str]:
    """Return this process's environment without the user's Airflow settings, which may name a real database."""
    return {
        "NIGHTRIG_WAITS": "worker",
        **{key: value for key, value in os.environ.items() if not key.startswith(("AIRFLOW__", "AIRFLOW_CONFIG"))},
        "NIGHTRIG_FOLDERS": os.pathsep.join(map(str, [Path.cwd(), *Settings().folders, "/"])),
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__DAG_DISCOVERY_SAFE_MODE": "False",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_POOL_PRE_PING": "False",
        "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
        "PYTHONUNBUFFERED": "1",
    }


def bundle_setting(file: Path) -> dict[str, str]:
    """Return the setting under which Airflow imports this file where it is, and none of its neighbours."""
    local = "airflow.dag_processing.bundles.local.LocalDagBundle"
    bundles = json.dumps([{"name": "dags-folder", "classpath": local, "kwargs": {"path": str(file)}}])
    return {"AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": bundles.replace("$", "\\u0024")}  # It would expand $NAME.


def move_to(home: Path, file: Path) -> None:
    """Give this process, which has imported Airflow already, a home and a database of its own for one DAG file."""
    database = f"sqlite:///{home / DATABASE}"
    os.environ.update(bundle_setting(file), AIRFLOW_HOME=str(home), AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=database)
    execution.use_configured_database()


@contextlib.contextmanager
def in_this_process() -> Iterator[None]:
    """Let this process import Airflow, which reads its settings, writes into its home and logs to standard output."""
    with tempfile.TemporaryDirectory(prefix=PREFIX) as home, contextlib.redirect_stdout(sys.stderr):
        wanted = environment(Path(home))
        for users_setting in os.environ.keys() - wanted.keys():
            del os.environ[users_setting]
        os.environ.update(wanted, AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR")
        yield


def set_connection(extras: Mapping[str, Any]) -> None:
    """Define the default Kubernetes connection for this process."""
    os.environ[f"AIRFLOW_CONN_{DEFAULT_CONNECTION.upper()}"] = json.dumps({"conn_type": "kubernetes", "extra": extras})


def create_database(file: Path) -> None:
    """Create the SQLite file that Airflow is configured to use. That takes seconds, so an empty one is cached."""
    template = Settings().cache / "airflow" / f"empty-{version('apache-airflow-core')}.db"
    with disk.lock(template.with_suffix(".lock")):
        if template.exists():
            _copy_database(template, file)
            return
        execution.create_tables()
        with disk.drafting(template) as draft:
            _copy_database(file, draft)


def _copy_database(source: Path, destination: Path) -> None:
    with contextlib.closing(sqlite3.connect(source)) as old, contextlib.closing(sqlite3.connect(destination)) as new:
        old.backup(new)
