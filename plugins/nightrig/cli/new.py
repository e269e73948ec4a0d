"""`nightrig new`: write a working scenario with its manifest."""

import argparse
import importlib.util
import keyword
import re
import shlex
from pathlib import Path
from string import Template

from nightrig import paths
from nightrig.errors import SetupError

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*")
_MAX_LENGTH = 100
_IMPORTED = ("scenario", "ApplyOperator", "ConditionSensor", "HttpProbeOperator")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="writes NAME.py and NAME.yaml; it may start with a folder")


def execute(args: argparse.Namespace) -> int:
    path = Path(args.name)
    stem = path.name.removesuffix(".py")
    dag_id = _dag_id(stem)
    files = {suffix: path.with_name(stem + suffix) for suffix in (".py", ".yaml")}
    written: list[Path] = []
    try:
        if taken := [each for each in files.values() if each.exists() or each.is_symlink()]:
            raise SetupError(f"{taken[0]} exists already, and is left alone. Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        for suffix, file in files.items():
            template = Template((paths.include() / f"new/scenario{suffix}.template").read_text())
            with file.open("x") as stream:
                written.append(file)
                stream.write(template.substitute(name=dag_id, manifest=files[".yaml"].name))
    except OSError as error:
        for file in written:
            file.unlink()
        raise SetupError(f"Cannot write {error.filename or path}: {error.strerror}. Choose another folder.") from None
    print(f"Wrote {files['.py']} and {files['.yaml']}. Run it with:\n  nightrig run {shlex.quote(str(files['.py']))}")
    return 0


def _dag_id(stem: str) -> str:
    if not _NAME.fullmatch(stem) or len(stem) > _MAX_LENGTH:
        raise SetupError(
            f"{stem!r} cannot name a scenario. Use up to {_MAX_LENGTH} letters and digits, starting with a letter, "
            "with a single _ or - between words."
        )
    name = stem.replace("-", "_")
    if name in paths.dag_names():
        raise SetupError(f"{name} is a bundled scenario. Choose another name.")
    # The file's folder goes on Python's path, where it would hide a module of its name.
    if keyword.iskeyword(name) or name in _IMPORTED or importlib.util.find_spec(stem):
        raise SetupError(f"{name} already means something to Python. Choose another name, such as {name}_check.")
    return name
