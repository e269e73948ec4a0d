"""Write the simulator's output files."""

import csv
import io
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from nightrig import storage
from nightrig.errors import SetupError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write(folder: str, contents: Mapping[str, bytes]) -> None:
    """Write files into a folder given as a path or an fsspec URL. On a full disk, none of them is replaced."""
    try:
        storage.write_all({f"{folder}/{name}": content for name, content in contents.items()})
    except OSError as error:
        names, problem = ", ".join(contents), error.strerror or error
        raise SetupError(f"{folder}: cannot write {names} ({problem}); choose a folder with room and access") from None


def make_folder(folder: Path) -> None:
    """Create a folder and check that it can be written, before any long work starts."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise SetupError(f"{folder}: cannot write there ({error.strerror}); choose another folder") from None


def as_csv(header: Sequence[object], rows: Iterable[Sequence[object]]) -> bytes:
    """Return a CSV file. Text that a spreadsheet would run as a formula gets an apostrophe; None is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue().encode()


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
