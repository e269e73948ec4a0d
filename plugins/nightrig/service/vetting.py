"""The settings that the service takes from the shell, checked now and not at two in the morning."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from nightrig import paths, schedules, settings, storage
from nightrig.errors import SetupError, did_you_mean
from nightrig.reports.history import ledger

_NOTIFY = "NIGHTRIG_NOTIFY"


def settings_for_service(own_dags: Path) -> dict[str, str]:
    settings.timezone()
    settings.retention()
    settings.waits_are_deferred()
    _vet_schedules(own_dags)
    _vet_storage()
    if os.environ.get(_NOTIFY):
        _vet_notifiers(own_dags)
    return absolute_settings()


def absolute_settings() -> dict[str, str]:
    """The service works in a folder of its own, where a relative path would mean something else."""
    chosen = {name: value for name, value in os.environ.items() if name.startswith("NIGHTRIG_") and value}
    chosen |= {"NIGHTRIG_HOME": str(paths.home())}
    if "NIGHTRIG_CACHE" in chosen:
        chosen["NIGHTRIG_CACHE"] = str(paths.cache())
    if "NIGHTRIG_STORAGE" in chosen and storage.is_local():
        chosen["NIGHTRIG_STORAGE"] = _absolute(storage.shown())
    if folders := chosen.get("NIGHTRIG_FOLDERS"):
        chosen["NIGHTRIG_FOLDERS"] = os.pathsep.join(_absolute(each) for each in folders.split(os.pathsep) if each)
    return chosen


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().resolve())


def _vet_schedules(own_dags: Path) -> None:
    files = [*paths.dags().glob("*.py"), *own_dags.rglob("*.py")]
    known = [schedules.SETTING, *(schedules.setting_for(file.stem) for file in files)]
    for name, value in os.environ.items():
        if name.startswith(schedules.SETTING) and value.strip():
            schedules.from_setting(name)
            if name.partition("__")[0] not in known:  # Only a guess, since a DAG need not be named after its file.
                print(f"warning: {name} matches no DAG file's name.{did_you_mean(name, known)}", file=sys.stderr)


def _vet_storage() -> None:
    probe = storage.url("probe")
    with ledger.explaining():
        storage.write(probe, b"")
    ledger.remove(probe)


def _vet_notifiers(own_dags: Path) -> None:
    """In a process with an empty Airflow home, since importing Airflow reads the user's own and writes there."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, own_dags],
            env={**inherited, "AIRFLOW_HOME": home},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise SetupError(done.stderr.strip().rpartition("\n")[2])


if __name__ == "__main__":
    from nightrig.runtime import notifying

    sys.path.append(sys.argv[1])
    try:
        notifying.configured()
    except SetupError as error:
        sys.exit(str(error))
