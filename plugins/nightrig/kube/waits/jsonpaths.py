"""The condition `jsonpath=PATH` or `jsonpath=PATH=VALUE`, as `kubectl wait` reads it."""

import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api.schema import ANY, FieldPath
from nightrig.kube.manifests import kubectl_yaml
from nightrig.kube.objects import Object
from nightrig.kube.waits import kubectl_jsonpath

_Finder = Callable[[Any], list[Any]]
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
        try:
            self._find = _finder(self._path)
        except ValueError as error:
            raise SetupError(f"Cannot read the path in {text!r}: {error}. Correct it.") from None
        try:
            self._segments = list(map(_finder, _segments(self._path)))
        except ValueError:  # Standard JSONPath that cannot be split.
            self._segments = []
        self.fields = _fields(self._path)

    def evaluate(self, obj: Object, *, any_one: bool) -> tuple[bool, str, dict[str, bool]]:
        """Return whether it holds, what the path selects, and whether that is anything.

        Where the path goes through several items, each must have the value, or `any_one` of them.
        """
        found = self._find(obj)
        if not found:
            return False, f"{self._path} is absent", {self._path: False}
        seen = f"{self._path} is {objects.shortened(' '.join(map(_as_json, found)), 200)}"
        matches = [self._wanted is None or _matches(each, self._wanted) for each in found]
        if not any_one and (lacking := _count_lacking(self._segments, obj)):
            return False, f"{seen}, and absent from {lacking} more", {self._path: True}
        return any(matches) if any_one else all(matches), seen, {self._path: True}


def _finder(path: str) -> _Finder:
    """Compile a path in both dialects. Raises ValueError if it is valid in neither."""
    finders, problems = [], []
    for compile_path in (kubectl_jsonpath.compile_path, _standard_finder):
        try:
            finders.append(compile_path(path))
        except ValueError as error:
            problems.append(error)
    if not finders:
        raise problems[0]
    return lambda value: next(filter(None, (find(value) for find in finders)), [])


def _leading_tokens(path: str) -> Iterator[re.Match[str]]:
    """Yield the tokens of a path, up to a recursive descent or anything that kubectl's dialect lacks."""
    position = 0
    while (token := kubectl_jsonpath.TOKEN.match(path, position)) and not token["descent"]:
        position = token.end()
        if not token["skipped"] and token["field"] != "":
            yield token


def _key(token: re.Match[str]) -> str | None:
    """Return the one key that a token selects, or None if it selects items."""
    quoted = re.fullmatch(r"""(['"])([^'"]*)\1""", token["subscript"] or "")
    name = quoted[2] if quoted else token["field"]
    return None if name in (None, "*") else name.replace("\\", "")


def _segments(path: str) -> list[str]:
    """Split a path after each part that selects items."""
    path = path if path[0] in ".[" else f".{path}"
    ends = [token.end() for token in _leading_tokens(path) if _key(token) is None]
    return [path[start:end] for start, end in itertools.pairwise([0, *ends, len(path)]) if start < end]


def _count_lacking(segments: Sequence[_Finder], value: Any) -> int:
    """Return how many of the selected items lack the rest of the path."""
    if not segments:
        return 0
    found = segments[0](value)
    return sum(_count_lacking(segments[1:], each) for each in found) if found else 1


def _fields(path: str) -> list[FieldPath]:
    """Return the fields that a path names, those in its filters included."""
    found, reached = [], []
    for token in _leading_tokens(path if path.startswith(".") else f".{path}"):
        key = _key(token)
        if key and token["subscript"] and "." in key:  # The two dialects read such a key differently.
            break
        reached.append(key or ANY)
        tested = re.findall(r"(?<![\w$\]\\])((?:\.[A-Za-z]\w*)+)(?![\w\\/-])", _unquoted(token["filter"] or ""))
        found += [(*reached, *each.split(".")[1:]) for each in tested]
    return [tuple(reached), *found]


def _unquoted(text: str) -> str:
    """Return a filter without its strings and regular expressions."""
    return re.sub(rf"{kubectl_jsonpath.QUOTED}|/[^/]*/", "", text)


def _standard_finder(path: str) -> _Finder:
    """Compile a path by RFC 9535, which adds `&&` and `['a.b/c']`. It is used when kubectl's finds nothing."""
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
    # Given text, findall would parse it as JSON.
    return lambda value: (
        [] if isinstance(value, str) else [each for each in compiled.findall(value) if each is not None]
    )


def _matches(value: Any, wanted: str) -> bool:
    """Compare as text: as kubectl prints the value, without quotes and blanks around it, or exactly as JSON."""
    unquoted = re.sub(r"""(?s)\A(['"])(.+)\1\Z""", r"\2", wanted)
    trimmed = wanted.strip("'\"")
    return _as_json(value) == unquoted or (bool(trimmed) and _as_printed(value).strip() == trimmed.strip())


def _as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _as_printed(value: Any) -> str:
    if value is None:
        return "<nil>"
    if type(value) in (int, float) and isinstance(number := kubectl_yaml.json_number(value), float):
        return kubectl_yaml.format_float(number)
    return _as_json(value)
