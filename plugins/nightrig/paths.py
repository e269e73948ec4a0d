"""Where nightrig keeps its state and finds the files that ship with it."""

import os
from pathlib import Path

from nightrig.errors import SetupError

_PACKAGE = Path(__file__).resolve().parent


def home() -> Path:
    """State: the sandbox, Airflow's files and, by default, stored results."""
    return _from_environment("NIGHTRIG_HOME", "XDG_STATE_HOME", ".local/state")


def cache() -> Path:
    """Downloads and builds. Safe to delete while nothing runs."""
    return _from_environment("NIGHTRIG_CACHE", "XDG_CACHE_HOME", ".cache")


def include() -> Path:
    """The bundled manifests, workloads and sweeps."""
    return _bundled("include")


def dags() -> Path:
    """The bundled DAG files."""
    return _bundled("dags")


def user_file(text: str, default_folder: Path) -> Path:
    """The file or folder that a param names, under `default_folder` or a folder in `NIGHTRIG_FOLDERS`.

    Whoever may trigger a DAG need not be someone who may read the worker's disk.
    """
    folders = [*_user_folders(), default_folder.resolve()]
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
    if "\0" in path or not any(map(Path(os.path.realpath(path)).is_relative_to, _user_folders())):
        raise SetupError(f"{path!r} is outside the folders that a run may use. Add its folder to NIGHTRIG_FOLDERS.")


def _user_folders() -> list[Path]:
    listed = os.environ.get("NIGHTRIG_FOLDERS", "").split(os.pathsep)
    return [Path(each).expanduser().resolve() for each in listed if each]


def _bundled(folder: str) -> Path:
    in_wheel = _PACKAGE / "_bundled" / folder
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent.parent / folder


def _from_environment(own: str, xdg: str, fallback: str) -> Path:
    if chosen := os.environ.get(own):
        return Path(chosen).expanduser().resolve()
    return Path(os.environ.get(xdg) or Path.home() / fallback).resolve() / "nightrig"
