"""Node lists and pod lists in the paper's CSV format, as people, spreadsheets and pandas save them."""

import csv
import functools
import io
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from nightrig import textfile
from nightrig.errors import SetupError
from nightrig.simulator import files, model
from nightrig.simulator.model import Node, Pod

NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu", "model")
POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "gpu_spec")

_TOTALS = {"Total", "TOTAL", "Totals", "Grand Total", "Sum", "SUM"}  # Kubernetes' names are in lower case.
_Fields = TypeVar("_Fields")
MAX_BYTES = 256 << 20
_SEPARATORS = ",;\t| "
HEADER_WITHIN = 50  # Lines.
_EMPTY = {"", "nan", "na", "n/a", "#n/a", "null", "none", "<na>", "<none>"}
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?P<mark>[,.'\u2019\s])\d{3}(?P<more>(?P=mark)\d{3})*(?P<tail>(?!(?P=mark))[.,]\d+)?"
)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")


def read_nodes(path: Path) -> list[Node]:
    rows = read_rows(path, NODE_COLUMNS, ())
    return [Node(name, *fields) for name, fields in _parse_rows(path, rows, _node_fields, model.MAX_NODES)]


def read_pods(path: Path) -> list[Pod]:
    rows = read_rows(path, POD_COLUMNS[:-1], POD_COLUMNS[-1:])
    return [Pod(name, *fields) for name, fields in _parse_rows(path, rows, pod_fields, model.MAX_PODS)]


def filled_columns(path: Path, columns: Sequence[str]) -> list[str]:
    """Return those of a pod list's optional columns that have a value in its first thousand rows."""
    rows = [cells for _, cells in itertools.islice(read_rows(path, POD_COLUMNS[:-1], columns), 1000)]
    return [name for index, name in enumerate(columns, -len(columns)) if any(cell_text(cells[index]) for cells in rows)]


def render(nodes: Iterable[Node], pods: Iterable[Pod]) -> dict[str, bytes]:
    """Return nodes.csv and pods.csv. Their columns are the first fields of `Node` and `Pod`."""
    return {
        "nodes.csv": files.as_csv(NODE_COLUMNS, (node[: len(NODE_COLUMNS)] for node in nodes)),
        "pods.csv": files.as_csv(POD_COLUMNS, (pod[: len(POD_COLUMNS)] for pod in pods)),
    }


def _parse_rows(
    path: Path, rows: Iterator[tuple[int, tuple[str, ...]]], parse: Callable[..., _Fields], most: int
) -> Iterator[tuple[str, _Fields]]:
    parse = functools.cache(parse)  # Most rows repeat an earlier one but for the name.
    line_of: dict[str, int] = {}
    for line, cells in rows:
        name = cells[0].strip()
        try:
            check_name(name)
            if line_of.setdefault(name, line) != line:
                raise SetupError(f"the name {name!r} is already on line {line_of[name]}; rename or remove one")
            if len(line_of) > most:
                raise SetupError(f"more than {most:,} rows; keep fewer")
            yield name, parse(*cells[1:])
        except (SetupError, ValueError) as error:
            raise SetupError(f"{path}:{line}: {error}") from None
    if not line_of:
        raise SetupError(f"{path}: no rows under the header; add some")


def check_name(name: str) -> None:
    model.check_name(name)
    if name in _TOTALS:
        raise SetupError(f"{name!r} looks like a spreadsheet's row of totals; remove it, or rename it")


def _node_fields(cpu: str, memory: str, gpus: str, gpu_model: str) -> tuple[int, int, int, str]:
    count = parse_count(gpus, "gpu")
    fields = (parse_count(cpu, "cpu_milli"), parse_count(memory, "memory_mib"), count, _model(gpu_model))
    model.check_node(Node("", *fields))
    return fields


def pod_fields(cpu: str, memory: str, gpus: str, milli: str, spec: str) -> tuple[int, int, int, int, str]:
    count = parse_count(gpus, "num_gpu")
    share = parse_count(milli, "gpu_milli") if count or cell_text(milli) else 0
    fields = (parse_count(cpu, "cpu_milli"), parse_count(memory, "memory_mib"), *gpu_fields(count, share, spec))
    model.check_pod(Pod("", *fields))
    return fields


def gpu_fields(count: int, milli: int, spec: str) -> tuple[int, int, str]:
    """Return a pod's GPU request, normalized as the paper's converter does."""
    if count == 0:
        return 0, 0, ""
    return count, min(milli, model.WHOLE_GPU), "|".join(filter(None, map(_model, spec.split("|"))))


def _model(cell: str) -> str:
    """Return a model's name. pandas turns a column of models such as 2080 and 3090, with gaps, into floats."""
    name = cell_text(cell)
    return name.removesuffix(".0") if name.removesuffix(".0").isdigit() else name


def read_rows(path: Path, required: Sequence[str], optional: Sequence[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yield each row's line number and its cells for these columns. An absent optional column gives empty cells."""
    # StringIO would keep four bytes for each character.
    lines = io.TextIOWrapper(io.BytesIO(read_text(path, MAX_BYTES).encode()), encoding="utf-8", newline="")
    head = list(itertools.islice(lines, HEADER_WITHIN))
    skipped, separator, width, positions = find_columns(path, head, required, optional)
    pick = operator.itemgetter(*positions)
    reader = csv.reader(itertools.chain(head[skipped:], lines), delimiter=separator, skipinitialspace=True)
    line = skipped
    try:
        for cells in reader:
            first_line, line = line + 1, skipped + reader.line_num
            if len(cells) > width and "".join(cells[width:]).strip():
                raise SetupError(
                    f"{path}:{first_line}: {len(cells)} cells under {width} columns; "
                    f"put quotes around a cell that has {separator!r} in it"
                )
            if line > first_line and any(len(cell.splitlines()) > 1 and separator in cell for cell in cells):
                raise SetupError(f"{path}:{first_line}: a quote here runs on into the next rows; close or remove it")
            if "".join(cells).strip():
                yield first_line, pick(cells + [""] * (width + 1 - len(cells)))
    except csv.Error as error:
        raise SetupError(f"{path}:{line + 1}: {error}; look for a quote that is never closed") from None


def find_columns(
    path: Path, head: Sequence[str], required: Sequence[str], optional: Sequence[str]
) -> tuple[int, str, int, list[int]]:
    """Return the header's line, separator and width, and the columns' positions. An absent one is at the width."""
    line, separator, header = _find_header(path, head, required)
    positions = []
    for column in (*required, *optional):
        if header.count(name := _normalize(column)) > 1:
            raise SetupError(f"{path}:{line}: the column {column} is there twice; remove one")
        positions.append(header.index(name) if name in header else len(header))
    return line, separator, len(header), positions


def cell_text(cell: str) -> str:
    """Return a cell without its spaces, or nothing if it holds a tool's word for a missing value."""
    cell = cell.strip()
    return "" if cell.lower() in _EMPTY else cell


def parse_count(cell: str, name: str = "") -> int:
    """Return a whole number that is not negative, however it is spelled, unless the spelling has two readings."""
    if not cell.strip().removeprefix("'"):
        raise ValueError(f"{name} is empty; give a whole number, or 0 for none")
    value = parse_number(cell, name, "a whole number with no unit")
    if value < 0 or value != int(value):
        problem = "negative" if value < 0 else "a fraction"
        raise ValueError(f"{name} is {cell.strip()}, which is {problem}; give a whole number, 0 or more")
    return int(value)


def parse_number(cell: str, name: str, wanted: str) -> Decimal:
    """Return a number with any separators, unless it has two readings. `wanted` ends the message for other text."""
    spelled = cell.strip().removeprefix("'")
    if grouped := _GROUPED.fullmatch(spelled):
        if grouped["mark"] in ",." and not (grouped["more"] or grouped["tail"]):
            raise ValueError(f"{name} is {spelled}, which can be read two ways; write it with digits only")
        spelled = spelled.replace(grouped["mark"], "")
    spelled = spelled.replace(",", ".")
    if len(spelled) > 40 or not _NUMBER.fullmatch(spelled):
        raise ValueError(f"{name} is {cell.strip()!r:.40}, not a number; give {wanted}")
    return Decimal(spelled)


def _find_header(path: Path, lines: Sequence[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """Return the line number, separator and names of the first line that has all the columns."""
    closest, missing = 1, list(required)
    for (number, line), separator in itertools.product(enumerate(lines, 1), _SEPARATORS):
        cells = next(csv.reader([line[:100_000].rstrip("\r\n")], delimiter=separator, skipinitialspace=True), [])
        header = [_normalize(cell) for cell in cells]
        absent = [column for column in required if _normalize(column) not in header]
        if not absent:
            return number, separator, header
        if len(absent) < len(missing):
            closest, missing = number, absent
    raise SetupError(
        f"{path}:{closest}: no column {', '.join(missing)}; the header must name {', '.join(required)}, in any order"
    )


def _normalize(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def read_text(path: Path, max_bytes: int) -> str:
    """Return the text of an exported file, without the end-of-file mark that DOS tools add."""
    return textfile.read(path, max_bytes, allow_cp1252=True).removesuffix("\x1a")
