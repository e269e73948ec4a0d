"""Describe an error from importing a DAG file by its file, its line and its message, without a traceback."""

import re
import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path

from nightrig.errors import NightrigError

_FRAME = re.compile(r'^  File "(.+)", line (\d+).*\n(?:    .*\n)*', re.MULTILINE)
_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parents[1]),
)


def describe(file: Path, error: BaseException) -> str:
    """Describe an exception that importing `file` raised in this process."""
    frames = [(each.filename, each.lineno or 1) for each in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and Path(error.filename).is_file():
        problem = f"not valid Python: {error.msg}. Correct it."
        return _message(file, [*frames, (error.filename, error.lineno or 1)], problem)
    problem = str(error) if isinstance(error, NightrigError) else f"{type(error).__name__}: {error}"
    return _message(file, frames, problem)


def recorded_by_airflow(file: Path) -> str:
    """Describe why Airflow, which imports the file again to run it, refused it. Empty if it did not."""
    from airflow.models.errors import ParseImportError
    from airflow.utils.session import create_session

    with create_session(scoped=False) as session:
        recorded = session.query(ParseImportError.stacktrace).limit(1).scalar()
    if not recorded:
        return ""
    frames = list(_FRAME.finditer(recorded))
    problem = recorded[frames[-1].end() if frames else 0 :].strip()
    return _message(file, [(each[1], int(each[2])) for each in frames], f"Airflow cannot load it: {problem}")


def _message(file: Path, frames: Sequence[tuple[str, int]], problem: str) -> str:
    """Name the innermost line of the user's own code and, if that is in another file, the line that led there."""
    in_file = [f"{name}:{line}" for name, line in frames if name == str(file)]
    own = [f"{name}:{line}" for name, line in frames if name == str(file) or _is_users_module(name)]
    if not own:
        return f"{file}: {problem}"
    return f"{own[-1]}: {problem}" + (f" (reached from {in_file[-1]})" if in_file and own[-1] != in_file[-1] else "")


def _is_users_module(name: str) -> bool:
    path = Path(name)
    is_installed = "site-packages" in path.parts or any(path.is_relative_to(each) for each in _LIBRARIES)
    return path.is_absolute() and not is_installed
