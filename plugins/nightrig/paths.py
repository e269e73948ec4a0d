"""Where nightrig keeps its state and finds the files that ship with it."""

import os
from pathlib import Path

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


def _bundled(folder: str) -> Path:
    in_wheel = _PACKAGE / "_bundled" / folder
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent.parent / folder


def _from_environment(own: str, xdg: str, fallback: str) -> Path:
    if chosen := os.environ.get(own):
        return Path(chosen).expanduser().resolve()
    return Path(os.environ.get(xdg) or Path.home() / fallback).resolve() / "nightrig"
