"""Read and write manifests, in YAML or JSON, exactly as kubectl understands them.

kubectl's rules for scalars are go-yaml v2's, which are neither YAML 1.1 nor 1.2.
"""

import base64
import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple, NoReturn

import yaml

from nightrig import yamlfile
from nightrig.errors import SetupError

Scalar = str | int | float | bool | None

_WHITESPACE = re.compile(r"\s*")
# kubectl takes \' between double quotes, and libyaml does not. This noncharacter hides the backslash from it.
_BACKSLASH = "\ufdd0"

_TAG_PREFIX = "tag:yaml.org,2002:"
_INT64 = range(-(2**63), 2**63)
_KEYWORDS: dict[str, Scalar] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **dict.fromkeys((".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"), math.inf),
    **dict.fromkeys(("-.inf", "-.Inf", "-.INF"), -math.inf),
}
_INTEGERS = (
    (re.compile(r"([-+]?)(0|[1-9][0-9]{0,19})"), 10),
    (re.compile(r"([-+]?)0[oO]?([0-7]+)"), 8),
    (re.compile(r"([-+]?)0[xX]([0-9a-fA-F]+)"), 16),
    (re.compile(r"([-+]?)0[bB]([01]+)"), 2),
    (re.compile(r"0b([-+])([01]+)"), 2),
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_TYPES_BY_TAG = {"bool": (bool,), "int": (int,), "float": (float, int), "null": (type(None),)}


class Document(NamedTuple):
    """The JSON value of one document, and the `file:line` where it begins."""

    value: Any
    place: str


def parse(text: str, source: str, *, max_values: int = 0) -> list[Document]:
    """Return the documents that are not empty. `max_values` limits YAML, as for `yamlfile.events`."""
    if text.lstrip().startswith("{"):
        try:
            return [each for each in _json_documents(text, source) if each.value is not None]
        except (ValueError, RecursionError):
            pass  # Like kubectl, try YAML. It may be flow style, and otherwise the error from there names the line.
    return [each for each in _YamlReader(text, source, max_values).documents() if each.value is not None]


def dump(value: Any, *, sort_keys: bool = False) -> str:
    """Return one YAML document, with several lines of text as a block, and without aliases."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=sort_keys, width=120)


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> Any:
        if "\n" in value:
            style = "|"
        elif tag.endswith(":str") and not isinstance(resolve(value), str):
            style = "'"  # PyYAML quotes only what it would misread itself, so not `1e-5`, `0o17` or `y`.
        return super().represent_scalar(tag, value, style)


def _json_documents(text: str, source: str) -> Iterator[Document]:
    """Yield each JSON document. There may be several in a row, as jq prints them."""
    decoder = json.JSONDecoder(
        object_pairs_hook=_json_object, parse_int=_parse_number, parse_float=_parse_number, parse_constant=_not_json
    )
    start, end, line = 0, 0, 1
    while (space := _WHITESPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        value, end = decoder.raw_decode(text, start)
        yield Document(value, f"{source}:{line}")


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    built = dict(pairs)
    if len(built) < len(pairs):
        raise ValueError("a key is given twice")
    return built


def _parse_number(text: str) -> int | float:
    is_integer = text.lstrip("-").isdigit() and len(text) <= 20
    return json_number(int(text) if is_integer else float(text))


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


class _YamlReader:
    """Builds values from the parser's events, since PyYAML's own rules for anchors, merges and keys differ too."""

    def __init__(self, text: str, source: str, max_values: int) -> None:
        self._hides_backslashes = "\\'" in text and _BACKSLASH not in text
        if self._hides_backslashes:
            text = re.sub(r"\\[\\']", lambda pair: pair[0].replace("\\'", f"{_BACKSLASH}'"), text)
        # kubectl splits the documents line by line, and ends each line: a block at the end of a file gains a newline.
        text = re.sub(r"(?m)^---#", "--- #", text if text.endswith("\n") else text + "\n")
        self._events = yamlfile.events(text, source, max_values=max_values)
        self._source = source
        self._anchors: dict[str | None, Any] = {}

    def documents(self) -> Iterator[Document]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                first = next(self._events)
                yield Document(self._value(first), yamlfile.place_of(first, self._source))

    def _value(self, event: yaml.Event) -> Any:
        value = self._node(event)
        if type(value) not in (int, float):
            return value
        if not math.isfinite(value):
            raise self._error(event, "JSON has no infinity and no NaN. Write a finite number, or quote it.")
        return json_number(value)

    def _node(self, event: yaml.Event) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(event, "this alias has no anchor before it in its document. Add one, or quote it.")
            return self._anchors[event.anchor]
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(each) for each in self._members()]
        else:
            value = self._mapping()
        self._anchors[getattr(event, "anchor", None)] = value
        return value

    def _members(self) -> Iterator[yaml.Event]:
        """Yield the first event of each item, or of each key, of the collection that has just begun."""
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _scalar(self, event: yaml.ScalarEvent) -> Scalar:
        text: str = event.value
        if self._hides_backslashes:
            text = text.replace(_BACKSLASH, "" if event.style == '"' else "\\")
        if event.tag is None:
            return text if event.style else resolve(text)
        try:
            return resolve_tagged(text, event.tag)
        except ValueError:
            raise self._error(event, "a value does not fit its !! tag. Remove the tag.") from None

    def _mapping(self) -> dict[str, Any]:
        built: dict[str, Any] = {}
        written = set()
        for event in self._members():
            if isinstance(event, yaml.ScalarEvent) and _is_merge_key(event):
                built |= self._merged(next(self._events))  # It overrides the keys above it, unlike in PyYAML.
                continue
            key = self._key(event)
            if key in written:  # kubectl would silently keep the last one.
                raise self._error(event, yamlfile.repeated_key(key))
            written.add(key)
            built[key] = self._value(next(self._events))
        return built

    def _key(self, event: yaml.Event) -> str:
        key = self._node(event)
        if isinstance(key, dict | list):
            raise self._error(event, "a key is a list or a mapping. Quote it or, if this is a template, render it.")
        try:
            return json_key(key)
        except ValueError:
            raise self._error(event, "a key is null, or too large a number. Quote it.") from None

    def _merged(self, event: yaml.Event) -> dict[str, Any]:
        value = self._value(event)
        mappings = value if isinstance(event, yaml.SequenceStartEvent) else [value]
        if not all(isinstance(each, dict) for each in mappings):
            raise self._error(event, "<< merges a mapping, or a list of mappings. Give it one, such as *defaults.")
        return {key: member for each in reversed(mappings) for key, member in each.items()}

    def _error(self, event: yaml.Event, problem: str) -> SetupError:
        return SetupError(f"{yamlfile.place_of(event, self._source)}: {problem}")


def _is_merge_key(event: yaml.ScalarEvent) -> bool:
    return event.value == "<<" and (event.implicit[0] or event.tag == yamlfile.MERGE_TAG)


def resolve(text: str) -> Scalar:
    """Return the value of a scalar that has no quotes and no tag."""
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if (integer := _integer(digits)) is not None:
        return integer
    # After a leading dot, an underscore must stand between two digits. Otherwise it may stand anywhere.
    is_float = _FRACTION.fullmatch(text) if text[0] == "." else _FLOAT.fullmatch(digits)
    return float(digits) if is_float and math.isfinite(float(digits)) else text


def resolve_tagged(text: str, tag: str) -> Scalar:
    """Return the value of a scalar with a tag. Raise ValueError if it does not fit; an unknown tag gives text."""
    name = tag.removeprefix(_TAG_PREFIX)
    if name == "binary":
        return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="replace")
    if name not in _TYPES_BY_TAG:
        return text
    value = resolve(text)
    if type(value) not in _TYPES_BY_TAG[name]:
        raise ValueError(f"not a {name}")
    if name != "float" or not isinstance(value, int):
        return value
    if value not in _INT64:
        raise ValueError("not a float")
    return float(value)


def json_number(number: int | float) -> int | float:
    """Return the number as kubectl sends it: a whole one is an integer if 64 bits hold it, so `1e3` counts replicas."""
    if isinstance(number, float) and number.is_integer():
        number = int(Decimal(repr(number)))
    return number if isinstance(number, int) and number in _INT64 else float(number)


def json_key(value: Scalar) -> str:
    """Return the text that a mapping's key becomes. Raise ValueError for one that kubectl refuses."""
    if value is None or (isinstance(value, int) and value not in _INT64):
        raise ValueError("not a JSON key")
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, float):
        return str(value)
    import numpy as np  # Slow to import, and such keys are rare.

    with np.errstate(over="ignore"):
        single = float(str(np.float32(value)))  # The shortest decimal that identifies it in 32 bits.
    return format_float(single) if math.isfinite(single) else str(single).replace("inf", ".inf").replace("nan", ".nan")


def format_float(number: float) -> str:
    """Return a finite number as Go prints it, such as `0.5`, `1e-05` or `1.5e+06`."""
    shortest = Decimal(repr(number)).normalize()
    exponent = shortest.adjusted()
    return f"{shortest:f}" if -4 <= exponent < 6 else f"{shortest.scaleb(-exponent):f}e{exponent:+03d}"


def _integer(text: str) -> int | None:
    for pattern, base in _INTEGERS:
        if match := pattern.fullmatch(text):
            value = int(match[1] + match[2], base)
            return value if value in _INT64 or (not match[1] and value < 2**64) else None
    return None
