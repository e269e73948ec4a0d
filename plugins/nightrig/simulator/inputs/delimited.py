"""Tables in text files, as people, spreadsheets and pandas save them."""

import csv
import io
import itertools
import operator
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path

from nightrig import textfile
from nightrig.errors import SetupError

MAX_BYTES = 256 << 20
_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 50  # Lines.
_EMPTY = {"", "nan", "na", "n/a", "#n/a", "null", "none", "<na>", "<none>"}
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?P<mark>[,.'\u2019\s])\d{3}(?P<more>(?P=mark)\d{3})*(?P<tail>(?!(?P=mark))[.,]\d+)?"
)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")


def rows(path: Path, required: Sequence[str], optional: Sequence[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Each row's line number and its cells for these columns. An absent optional column gives empty cells."""
    lines = io.StringIO(read_text(path, MAX_BYTES), newline="")
    head = list(itertools.islice(lines, _HEADER_WITHIN))
    skipped, separator, header = _find_header(path, head, required)
    wanted = [*required, *optional]
    for column in wanted:
        if header.count(_plain(column)) > 1:
            raise SetupError(f"{path}:{skipped}: the column {column} is there twice; remove one")
    width = len(header)
    pick = operator.itemgetter(*(header.index(_plain(name)) if _plain(name) in header else width for name in wanted))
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
                raise SetupError(f"{path}:{first_line}: a quote here swallows the rows after it; close or remove it")
            if "".join(cells).strip():
                yield first_line, pick(cells + [""] * (width + 1 - len(cells)))
    except csv.Error as error:
        raise SetupError(f"{path}:{line + 1}: {error}; look for a quote that is never closed") from None


def text(cell: str) -> str:
    """A cell without its spaces, and empty where a tool wrote its word for a missing value."""
    cell = cell.strip()
    return "" if cell.lower() in _EMPTY else cell


def count(cell: str, column: str) -> int:
    """A whole number that is not negative, however it is spelled, unless the spelling has two readings."""
    spelled = cell.strip().removeprefix("'")
    if not spelled:
        raise SetupError(f"{column} is empty; give a whole number, or 0 for none")
    if grouped := _GROUPED.fullmatch(spelled):
        if grouped["mark"] in ",." and not (grouped["more"] or grouped["tail"]):
            raise SetupError(f"{column} is {spelled}, which can be read two ways; write it with digits only")
        spelled = spelled.replace(grouped["mark"], "")
    spelled = spelled.replace(",", ".")
    if len(spelled) > 40 or not _NUMBER.fullmatch(spelled):
        raise SetupError(f"{column} is {cell.strip()!r:.40}, not a number; give a whole number with no unit")
    value = Decimal(spelled)
    if value < 0 or value != int(value):
        problem = "negative" if value < 0 else "a fraction"
        raise SetupError(f"{column} is {cell.strip()}, which is {problem}; give a whole number, 0 or more")
    return int(value)


def read_text(path: Path, max_bytes: int) -> str:
    return textfile.read(path, max_bytes, allow_cp1252=True).removesuffix("\x1a")


def _find_header(path: Path, lines: Sequence[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The line number, separator and names of the first line that has all the columns."""
    closest, missing = 1, list(required)
    for (number, line), separator in itertools.product(enumerate(lines, 1), _SEPARATORS):
        cells = next(csv.reader([line[:100_000].rstrip("\r\n")], delimiter=separator, skipinitialspace=True), [])
        header = [_plain(cell) for cell in cells]
        absent = [column for column in required if _plain(column) not in header]
        if not absent:
            return number, separator, header
        if len(absent) < len(missing):
            closest, missing = number, absent
    raise SetupError(
        f"{path}:{closest}: no column {', '.join(missing)}; the header must name {', '.join(required)}, in any order"
    )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
