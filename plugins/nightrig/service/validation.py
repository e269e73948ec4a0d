"""Validate the settings that the service takes from the shell, before a nightly run needs them."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from nightrig import paths, schedules, storage
from nightrig.errors import SetupError, did_you_mean
from nightrig.reports import known_failures_file
from nightrig.settings import SCHEDULE, Settings


def validate(own_dags: Path) -> None:
    Settings().validate("timezone", "retention", "defer_waits")
    _validate_schedules(own_dags)
    known_failures_file.read()
    with storage.translate_errors():
        storage.write(storage.url("probe"), b"")
    storage.remove(storage.url("probe"))
    if Settings().notify:
        _validate_notifiers(own_dags)


def _validate_schedules(own_dags: Path) -> None:
    files = [*paths.dags().glob("*.py"), *own_dags.rglob("*.py")]
    known = [SCHEDULE, *(schedules.variable_for(file.stem) for file in files)]
    for name, text in Settings().schedules.items():
        schedules.parse(text, name)
        if name.partition("__")[0] not in known:  # Only a guess, since a DAG need not be named after its file.
            print(f"warning: {name} matches no DAG file's name.{did_you_mean(name, known)}", file=sys.stderr)


def _validate_notifiers(own_dags: Path) -> None:
    """Build them in a process with an empty Airflow home, since importing Airflow would write into the user's."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, own_dags],
            env={**inherited, **Settings().export(), "AIRFLOW_HOME": home},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise SetupError(done.stderr.strip().rpartition("\n")[2])


if __name__ == "__main__":
    from nightrig.reports import notifications

    sys.path.append(sys.argv[1])
    try:
        notifications.notifiers()
    except SetupError as error:
        sys.exit(str(error))
