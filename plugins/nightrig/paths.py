"""Find the files that ship with nightrig, and those that a param names."""

import os
from pathlib import Path

from nightrig.errors import SetupError, did_you_mean
from nightrig.settings import Settings

_PACKAGE = Path(__file__).resolve().parent


def include() -> Path:
    """Return the folder of the bundled manifests, workloads and sweeps."""
    return _bundled("include")


def dags() -> Path:
    """Return the folder of the bundled DAG files."""
    return _bundled("dags")


def dag_names() -> list[str]:
    return sorted(file.stem for file in dags().glob("*.py"))


def dag_file(name: str) -> Path:
    """Return the file of a bundled scenario."""
    if name not in (known := dag_names()):
        raise SetupError(f"There is no scenario {name!r}.{did_you_mean(name, known)} There are: {', '.join(known)}.")
    return dags() / f"{name}.py"


def user_file(text: str, default_folder: Path) -> Path:
    """Return the file or folder that a param names, under `default_folder` or a folder in `NIGHTRIG_FOLDERS`.

    Other paths are refused, because the right to trigger a DAG must not give access to the worker's disk.
    """
    folders = [*Settings().folders, default_folder.resolve()]
    candidates = [] if "\0" in text else [Path(os.path.realpath(folder / text)) for folder in folders]
    allowed = [each for each in candidates if any(each.is_relative_to(folder) for folder in folders)]
    if not allowed:
        raise SetupError(f"{text!r} is outside the folders that a run may read. Add its folder to NIGHTRIG_FOLDERS.")
    found = next((each for each in allowed if os.path.exists(each)), None)  # noqa: PTH110 (Path.exists may raise)
    if found is None:
        raise SetupError(f"There is no {allowed[0]}. Correct the path.")
    return found


def require_in_user_folders(path: str) -> None:
    """Refuse a param's path to write to, unless it is under a folder in `NIGHTRIG_FOLDERS`."""
    if "\0" in path or not any(map(Path(os.path.realpath(path)).is_relative_to, Settings().folders)):
        raise SetupError(f"{path!r} is outside the folders that a run may use. Add its folder to NIGHTRIG_FOLDERS.")


def _bundled(folder: str) -> Path:
    in_wheel = _PACKAGE / "_bundled" / folder
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent.parent / folder
