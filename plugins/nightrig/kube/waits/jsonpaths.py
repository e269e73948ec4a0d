"""The condition `jsonpath=PATH` or `jsonpath=PATH=VALUE`, as `kubectl wait` reads it.

kubectl's dialect of JSONPath is that of client-go's `util/jsonpath`.
"""

import functools
import json
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.manifests import kubectl_yaml
from nightrig.kube.objects import Object

Step = Callable[[list[Any]], list[Any]]
"""Maps the values that the path has reached so far to the next ones."""

_NAME = r"(?:\\.|[^\\ \t\r\n.,\[\]$@{}])*"
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_TOKEN = re.compile(
    rf"""(?P<skipped>[ @$])
    | \[\?\((?P<filter>(?:{_QUOTED}|[^)"'])*)\)\]
    | \[(?P<subscript>[^\]]*)\]
    | (?P<descent>\.\.)(?!\.\.)(?P<descendant>(?=\w){_NAME})?
    | (?!\.\.)\.(?P<field>{_NAME})""",
    re.VERBOSE,
)
_COMPARISON = re.compile(r"([^!<>=]+)([!<>=]+)(.+)")
_SLICE = re.compile(r"(-?\d+)?:(-?\d+)?(?::(\d+)?)?")
_ESCAPE = re.compile(r"""(?:\\x[0-9a-fA-F]{2}|\\[0-3][0-7]{2})+|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.""")
_OPERATORS = ("==", "!=", "<", "<=", ">", ">=")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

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
    """Compile a path in kubectl's dialect. A part that does not fit the value, such as an index, selects nothing."""
    steps = _parse(path if path.startswith(".") else f".{path}")
    return lambda obj: _follow(steps, [obj])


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
    return lambda obj: [each for each in compiled.findall(obj) if each is not None]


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


def _follow(steps: Sequence[Step], values: list[Any]) -> list[Any]:
    for step in steps:
        values = step(values)
    return values


def _parse(text: str) -> list[Step]:
    steps: list[Step] = []
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            raise ValueError(f"unexpected {text[position:]!r}")
        position = token.end()
        if token["filter"] is not None:
            steps.append(_filter(token["filter"]))
        elif token["subscript"] is not None:
            steps.append(_union([_subscript(each.strip(" ")) for each in token["subscript"].split(",")]))
        elif token["descent"]:
            steps.append(lambda values: [each for value in values for each in _descend(value)])
        if (name := token["descendant"] or token["field"]) is not None:
            steps.append(_field(name))
    return steps


def _field(name: str) -> Step:
    if name == "*":
        return lambda values: [member for value in values for member in _members(value)]
    key = name.replace("\\", "")
    return lambda values: [each[key] for each in values if isinstance(each, dict) and key in each]


def _members(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _descend(value: Any) -> Iterator[Any]:
    if isinstance(value, str | dict | list) and value:
        yield value
        for member in _members(value):
            yield from _descend(member)


def _union(parts: Sequence[Step]) -> Step:
    return lambda values: [each for part in parts for each in part(values)]


def _subscript(text: str) -> Step:
    if key := re.fullmatch(r"'([^']*)'", text):  # It is a path too: a dot in it must be escaped.
        return functools.partial(_follow, _parse(f".{key[1]}"))
    if re.fullmatch(r"(-?\d+)?", text):
        index = int(text or 0)
        chosen = slice(index, index + 1 or None)
    elif bounds := _SLICE.fullmatch(":" if text == "*" else text):
        chosen = slice(*(None if each is None else int(each) for each in bounds.groups()))
    else:
        raise ValueError(f"[{text}] is not an index, a slice or a key in single quotes")
    if chosen.step == 0:
        raise ValueError(f"the step in [{text}] is 0")
    return lambda values: [item for each in values if isinstance(each, list) for item in each[chosen]]


def _filter(text: str) -> Step:
    comparison = _COMPARISON.fullmatch(text)
    if comparison and comparison[2] not in _OPERATORS:
        raise ValueError(f"{comparison[2]} is not one of {', '.join(_OPERATORS)}")
    operands = [_operand(each) for each in (comparison.group(1, 3) if comparison else [text])]

    def matches(item: Any) -> bool:
        found = [each([item]) for each in operands]
        return _compare(comparison[2], *found) if comparison else bool(found[0])

    return lambda values: [item for each in values if isinstance(each, list) for item in each if matches(item)]


def _compare(sign: str, lefts: list[Any], rights: list[Any]) -> bool:
    if sign == "!=":  # `kubectl wait` cannot split a condition that has it. As in RFC 9535, an absent field differs.
        return not _compare("==", lefts, rights)
    if len(lefts) != 1 or len(rights) != 1:
        return False
    types = {type(lefts[0]), type(rights[0])}
    is_ordered = types == {str} or types <= {int, float}
    if sign == "==":
        return (is_ordered or len(types) == 1) and lefts == rights
    return is_ordered and _ORDERINGS[sign](lefts[0], rights[0])


def _operand(text: str) -> Step:
    word = text.strip(" ")
    constant: str | int | float
    if re.fullmatch(_QUOTED, word):
        constant = _ESCAPE.sub(_unescape, word[1:-1])
    elif word in ("true", "false"):
        constant = word == "true"
    elif re.fullmatch(r"[-+]?\d+", word):
        constant = int(word)
    elif re.fullmatch(r"[-+]?\d+\.\d*|[-+]\.\d+", word):
        constant = float(word)
    elif re.fullmatch(r"\w[\w-]*", word):
        raise ValueError(f"{word} needs quotes if it is text, or @. before it if it is a field")
    else:
        return functools.partial(_follow, _parse(word))
    return lambda values: [constant]


def _unescape(escape: re.Match[str]) -> str:
    if not re.match(r"""\\([abfnrtv\\"']|[xuU0-3].)""", escape[0]):
        raise ValueError(f"{escape[0]} is not an escape")
    text = escape[0].encode().decode("unicode_escape")
    return text if escape[0][1] in "uU" else text.encode("latin-1").decode(errors="replace")
