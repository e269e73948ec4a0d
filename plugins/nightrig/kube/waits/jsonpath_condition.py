"""The condition `jsonpath=PATH` or `jsonpath=PATH=VALUE`, as `kubectl wait` reads it."""

import json
import re
from collections.abc import Callable
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import objects, scalars
from nightrig.kube.objects import Object
from nightrig.kube.waits import kubectl_jsonpath

_Finder = Callable[[Object], list[Any]]

_BRACED = re.compile(r"""(['"]?)\{(?P<path>.+?)\}\1(?:==?(?P<value>.+))?""", re.DOTALL)
_BARE = re.compile(
    r"""(['"]?)(?P<path>(?:\[\?\((?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^)"'])*\)\]|(?!\[\?\()[^={}])+?)"""
    r"""\1(?:==?(?P<value>.+))?""",
    re.DOTALL,
)


class JsonPathCondition:
    """`text` is the whole condition, for errors, and `argument` is what follows `jsonpath=`."""

    def __init__(self, text: str, argument: str) -> None:
        if quoted := re.fullmatch(r"""(['"])((?:(?!\1).)+)\1""", argument):  # As typed for a shell.
            argument = quoted[2]
        match = _BRACED.fullmatch(argument) or _BARE.fullmatch(argument)
        if not match:
            raise SetupError(f"Cannot read the condition {text!r}. Write jsonpath={{.status.phase}}=Running.")
        self._path, self._wanted = match["path"].removeprefix("$") or "$", match["value"]
        self._finders: list[_Finder] = []
        problems = []
        for compile_path in (_kubectl_finder, _standard_finder):
            try:
                self._finders.append(compile_path(self._path))
            except ValueError as error:
                problems.append(error)
        if not self._finders:
            raise SetupError(f"Cannot read the path in {text!r}: {problems[0]}. Correct it.")

    def evaluate(self, obj: Object) -> tuple[bool, str]:
        """Return whether it holds, and what the path selects. If that is several values, each must match."""
        found = next(filter(None, (find(obj) for find in self._finders)), [])
        if len(found) > 1:
            found = [each for each in found if each is not None]
        if not found:
            return False, f"{self._path} is absent"
        holds = self._wanted is None or all(_matches(each, self._wanted) for each in found)
        return holds, f"{self._path} is {objects.shortened(' '.join(map(_as_json, found)), 200)}"


def _kubectl_finder(path: str) -> _Finder:
    return kubectl_jsonpath.Path(path).find


def _standard_finder(path: str) -> _Finder:
    """RFC 9535 has what kubectl lacks, such as `&&` and `['a.b/c']`. It is asked when kubectl's finds nothing."""
    import jsonpath

    # kubectl escapes the dots in a key, where standard JSONPath quotes the key.
    standard = re.sub(
        r"\.((?:[\w/-]|\\\.)*(?:\\\.|/)(?:[\w/-]|\\\.)*)(?=$|[.\[])",
        lambda key: "[" + json.dumps(key[1].replace("\\.", ".")) + "]",
        path if path[0] in ".[" else f".{path}",
    )
    try:
        compiled = jsonpath.compile(f"${standard}")
    except jsonpath.JSONPathError as error:
        raise ValueError(error.args[0]) from None
    return lambda obj: [each for each in compiled.findall(obj) if each is not None]


def _matches(value: Any, wanted: str) -> bool:
    """Values are compared as text: as kubectl prints them, without quotes and blanks around, or exactly as JSON."""
    unquoted = re.sub(r"""(?s)\A(['"])(.+)\1\Z""", r"\2", wanted)
    trimmed = wanted.strip("'\"")
    return _as_json(value) == unquoted or (bool(trimmed) and _as_printed(value).strip() == trimmed.strip())


def _as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _as_printed(value: Any) -> str:
    if value is None:
        return "<nil>"
    if type(value) in (int, float) and isinstance(number := scalars.json_number(value), float):
        return scalars.format_float(number)
    return _as_json(value)
