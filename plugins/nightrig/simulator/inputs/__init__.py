"""Read nodes and pods from CSV traces or Kubernetes YAML."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from nightrig.errors import SetupError
from nightrig.simulator.inputs import csv_traces, manifests
from nightrig.simulator.model import Node, Pod

_Item = TypeVar("_Item")
_NODE_LISTS = ("nodes.csv", "openb_node_list_gpu_node.csv", "*node*.csv")
_POD_LISTS = ("pods.csv", "*pod*.csv")
_TIME_COLUMNS = ("creation_time", "scheduled_time", "deletion_time", "duration")
_log = logging.getLogger(__name__)


def read_nodes(path: Path) -> list[Node]:
    if _is_yaml(path):
        return _require_any(manifests.read(path).nodes, path, "Node")
    return csv_traces.read_nodes(_find(path, _NODE_LISTS) if path.is_dir() else path)


def read_pods(path: Path, nodes: Sequence[Node]) -> list[Pod]:
    """Return the pods in a file or folder. `nodes` are where a DaemonSet puts its pods."""
    if _is_yaml(path):
        return _require_any(manifests.read(path).pods(nodes), path, "Pod, Deployment or other workload")
    return csv_traces.read_pods(_find(path, _POD_LISTS) if path.is_dir() else path)


def read_cluster(path: Path) -> tuple[list[Node], list[Pod]]:
    """Return the nodes and pods of a folder, of one YAML file, or of a CSV pod list and the node list beside it."""
    if _is_yaml(path):
        found = manifests.read(path)
        return _require_any(found.nodes, path, "Node"), found.pods(found.nodes)
    pods = read_pods(path, [])
    return csv_traces.read_nodes(_find(path if path.is_dir() else path.parent, _NODE_LISTS)), pods


def warn_about_times(path: Path) -> None:
    """Warn if the pods at this path are a CSV trace with times, which a simulation ignores."""
    if _is_yaml(path):
        return
    file = _find(path, _POD_LISTS) if path.is_dir() else path
    if columns := csv_traces.filled_columns(file, _TIME_COLUMNS):
        _log.warning(
            "%s: its times (%s) are ignored: pods never leave and nothing waits, so the load can be far above the "
            "real one. To see how long jobs wait, use `nightrig replay --nodes FILE --jobs %s --out DIR`",
            *(file, ", ".join(columns), shlex.quote(str(file))),
        )


def check_exists(path: Path) -> None:
    """Raise an error if the path has no pod list and no YAML, without reading any."""
    if not path.exists():
        raise SetupError(f"{path}: no such file or folder; give a folder with nodes.csv and pods.csv, or with YAML")
    if path.is_dir() and not _is_yaml(path):
        _find(path, _POD_LISTS)


def _is_yaml(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in (*manifests.SUFFIXES, ".json")
    return not (path / "pods.csv").exists() and bool(manifests.files(path))


def _find(folder: Path, patterns: Sequence[str]) -> Path:
    for pattern in patterns:
        found = sorted(folder.glob(pattern))
        if len(found) > 1:
            raise SetupError(f"{folder}: {len(found)} files match {pattern}; name one, or call it {patterns[0]}")
        if found:
            return found[0]
    raise SetupError(f"{folder}: no {patterns[0]} and no YAML file here; give a folder with one or the other")


def _require_any(found: list[_Item], path: Path, kind: str) -> list[_Item]:
    if not found:
        raise SetupError(f"{path}: no {kind} in it; add one, or check the path")
    return found
