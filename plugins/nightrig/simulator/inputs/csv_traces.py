"""Node lists and pod lists in the format of the paper's traces."""

import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from nightrig.errors import SetupError
from nightrig.simulator import files, model
from nightrig.simulator.inputs import delimited
from nightrig.simulator.model import Node, Pod

NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu", "model")
POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "gpu_spec")

_TOTALS = {"Total", "TOTAL", "Totals", "Grand Total", "Sum", "SUM"}  # Kubernetes' names are in lower case.
_Fields = TypeVar("_Fields")


def read_nodes(path: Path) -> list[Node]:
    rows = delimited.rows(path, NODE_COLUMNS, ())
    return [Node(name, *fields) for name, fields in _named(path, rows, _node_fields, model.MAX_NODES)]


def read_pods(path: Path) -> list[Pod]:
    rows = delimited.rows(path, POD_COLUMNS[:-1], POD_COLUMNS[-1:])
    return [Pod(name, *fields) for name, fields in _named(path, rows, _pod_fields, model.MAX_PODS)]


def render(nodes: Iterable[Node], pods: Iterable[Pod]) -> dict[str, bytes]:
    """nodes.csv and pods.csv. Their columns are the first fields of each type."""
    return {
        "nodes.csv": files.as_csv(NODE_COLUMNS, (node[: len(NODE_COLUMNS)] for node in nodes)),
        "pods.csv": files.as_csv(POD_COLUMNS, (pod[: len(POD_COLUMNS)] for pod in pods)),
    }


def _named(
    path: Path, rows: Iterator[tuple[int, tuple[str, ...]]], parse: Callable[..., _Fields], most: int
) -> Iterator[tuple[str, _Fields]]:
    parse = functools.cache(parse)  # Most rows repeat an earlier one but for the name.
    line_of: dict[str, int] = {}
    for line, cells in rows:
        name = cells[0].strip()
        try:
            model.check_name(name)
            if line_of.setdefault(name, line) != line:
                raise SetupError(f"the name {name!r} is already on line {line_of[name]}; rename or remove one")
            if len(line_of) > most:
                raise SetupError(f"more than {most:,} rows; keep fewer")
            if name in _TOTALS:
                raise SetupError(f"{name!r} looks like a spreadsheet's row of totals; remove it, or rename it")
            yield name, parse(*cells[1:])
        except SetupError as error:
            raise SetupError(f"{path}:{line}: {error}") from None
    if not line_of:
        raise SetupError(f"{path}: no rows under the header; add some")


def _node_fields(cpu: str, memory: str, gpus: str, gpu_model: str) -> tuple[int, int, int, str]:
    count = delimited.count(gpus, "gpu")
    fields = (delimited.count(cpu, "cpu_milli"), delimited.count(memory, "memory_mib"), count, _model(gpu_model))
    model.check_node(Node("", *fields))
    return fields


def _pod_fields(cpu: str, memory: str, gpus: str, milli: str, spec: str) -> tuple[int, int, int, int, str]:
    count = delimited.count(gpus, "num_gpu")
    share = delimited.count(milli, "gpu_milli") if count or delimited.text(milli) else 0
    fields = (delimited.count(cpu, "cpu_milli"), delimited.count(memory, "memory_mib"), *gpu_fields(count, share, spec))
    model.check_pod(Pod("", *fields))
    return fields


def gpu_fields(count: int, milli: int, spec: str) -> tuple[int, int, str]:
    """A pod's GPU request, tidied as the paper's converter does."""
    if count == 0:
        return 0, 0, ""
    return count, min(milli, model.WHOLE_GPU), "|".join(filter(None, map(_model, spec.split("|"))))


def _model(cell: str) -> str:
    """pandas turns a column of models such as 2080 and 3090, with gaps, into floats."""
    name = delimited.text(cell)
    return name.removesuffix(".0") if name.removesuffix(".0").isdigit() else name
