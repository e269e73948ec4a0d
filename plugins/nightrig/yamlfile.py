"""Read YAML and JSON within size limits, with errors that name the file and the line.

`read` and `parse` give YAML 1.1's values, for profiles and sweeps. Manifests use `kube.manifests.kubectl_yaml`.
"""

import contextlib
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from nightrig import textfile
from nightrig.errors import SetupError

MAX_BYTES = 3 * 2**20  # What an API server accepts in one request.
MAX_DEPTH = 100
MAX_VALUES = 200_000  # 3 MiB of CRDs have 60,000.
# For everything that one task submits, and for a value that is already built.
MAX_TOTAL_BYTES = 16 * 2**20
MAX_TOTAL_SIZE = f"{MAX_TOTAL_BYTES // 2**20} MiB"
MAX_TOTAL_VALUES = 1_000_000
MERGE_TAG = "tag:yaml.org,2002:merge"
_ADVICE = {
    " *\t": "Indent with spaces, not tabs.",
    "```": "Remove the Markdown fence around it.",
    ".*\xa0": "Replace the non-breaking spaces there with plain ones.",
    " *(//|/\\*)": "Remove the comment: JSON has none, and YAML's begin with #.",
}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Builds only what JSON can hold: dates stay text, and so does a lone `=`."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: loader.construct_scalar(node))
# 12:30 stays text too, as for kubectl. PyYAML would read it in base 60, and take minutes over a long one.
for _tag in ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float"):
    _Loader.add_constructor(
        _tag,
        lambda loader, node: (
            node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](loader, node)
        ),
    )


@dataclass(frozen=True)
class Document:
    """One YAML document, which can say where its parts are written."""

    value: Any
    source: str
    _node: yaml.Node

    def place(self, *keys: str | int) -> str:
        """Return the `file:line` of the value under `keys`, or of the nearest part that exists."""
        node, line = self._node, self._node.start_mark.line
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                found = [(name, value) for name, value in node.value if name.value == key]
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                found = [(item, item) for item in node.value[key : key + 1]]
            else:
                found = []
            if not found:
                break
            node, line = found[0][1], found[0][0].start_mark.line
        return f"{self.source}:{line + 1}"


def read(path: Path, *, max_bytes: int = MAX_BYTES) -> list[Document]:
    """Return the file's documents that are not empty."""
    return parse(textfile.read(path, max_bytes), str(path))


def parse(text: str, source: str) -> list[Document]:
    """Return the documents that are not empty. A long text may have as many values as characters."""
    with _as_setup_errors(text, source):
        _check_text_size(text, source)
        return [document for document in _documents(text, source) if document.value is not None]


def events(text: str, source: str, *, max_values: int = 0) -> Iterator[yaml.Event]:
    """Yield the parser's events, once the text is known to be valid and within `max_values` or the default limit."""
    with _as_setup_errors(text, source):
        _check_text_size(text, source, max_values)
        yield from yaml.parse(text, Loader=_Loader)


def check_size(value: Any, place: str) -> None:
    """Refuse a value that would be huge when written out, as a few dicts that share references can be."""
    for _, size in _measure(_events_of(value, set()), unit=1):
        if size.depth > MAX_DEPTH:
            raise SetupError(f"{place}: nested over {MAX_DEPTH} levels deep, or inside itself. Flatten it.")
        if size.values > MAX_TOTAL_VALUES or size.length > MAX_TOTAL_BYTES:
            raise SetupError(
                f"{place}: written out, it has over {MAX_TOTAL_VALUES:,} values or {MAX_TOTAL_SIZE}. Make it smaller."
            )


def place_of(event: yaml.Event, source: str) -> str:
    """Return the `file:line` of a parser event."""
    return f"{source}:{event.start_mark.line + 1 if event.start_mark else 1}"


def repeated_key(key: str) -> str:
    """Return the message for a key that one mapping has twice."""
    return f"the key {key!r} is given twice. Remove one, or put a line with --- between two documents."


@contextlib.contextmanager
def _as_setup_errors(text: str, source: str) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        # Not str(error): it quotes the line, which may hold a secret.
        mark = error.problem_mark or error.context_mark
        line = mark.line if mark else 0
        advice = _advice_for(text.splitlines()[max(line - 1, 0) : line + 1])
        raise SetupError(f"{source}:{line + 1}: not valid YAML: {error.problem}. {advice}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise SetupError(f"{source}: not valid YAML: {str(error).splitlines()[0]}. Save it as plain text.") from None
    except LookupError:  # PyYAML raises it for `!!bool maybe`.
        raise SetupError(f"{source}: a value does not fit its !! tag. Remove the tag.") from None


def _advice_for(lines: list[str]) -> str:
    """Return advice for a syntax error, from its line and the one before, which is often the one at fault."""
    for pattern, advice in _ADVICE.items():
        if any(re.match(pattern, line) for line in lines):
            return advice
    return "Check the indentation and quotes there."


def _documents(text: str, source: str) -> Iterator[Document]:
    loader = _Loader(text)
    while loader.check_node():
        node = loader.get_node()
        _refuse_repeated_keys(node, source, set())
        yield Document(loader.construct_document(node), source, node)


def _refuse_repeated_keys(node: yaml.Node, source: str, visited: set[yaml.Node]) -> None:
    """Raise for a key that one mapping has twice. PyYAML would silently keep the last one."""
    if isinstance(node, yaml.ScalarNode) or node in visited:
        return
    visited.add(node)
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_repeated_keys(item, source, visited)
        return
    seen = set()
    for key, value in node.value:
        if isinstance(key, yaml.ScalarNode) and key.tag != MERGE_TAG:
            if key.value in seen:
                raise SetupError(f"{source}:{key.start_mark.line + 1}: {repeated_key(key.value)}")
            seen.add(key.value)
        _refuse_repeated_keys(value, source, visited)


@dataclass
class _Size:
    """The size of a value with its aliases expanded."""

    values: int = 0
    length: int = 0  # Of its scalars.
    depth: int = 0

    def add(self, part: "_Size") -> None:
        self.values += part.values
        self.length += part.length
        self.depth = max(self.depth, part.depth)


def _measure(stream: Iterable[yaml.Event], unit: int) -> Iterator[tuple[yaml.Event, _Size]]:
    """Yield each event with the total size so far. A scalar's length is counted in whole `unit`s."""
    total = _Size()
    anchors: dict[str | None, _Size] = {}
    parents: list[tuple[str | None, _Size]] = [(None, _Size())]
    for event in stream:
        if isinstance(event, yaml.CollectionStartEvent):
            anchors[event.anchor] = _Size(sys.maxsize)  # Until it ends, an alias would be inside itself.
            parents.append((event.anchor, _Size()))
            part = _Size(1)
        elif isinstance(event, yaml.ScalarEvent):
            part = anchors[event.anchor] = _Size(1, len(event.value) // unit)
        elif isinstance(event, yaml.AliasEvent):
            part = anchors.get(event.anchor) or _Size(1)
        else:
            if isinstance(event, yaml.CollectionEndEvent):
                anchor, ended = parents.pop()
                ended.depth += 1
                anchors[anchor] = ended
                parents[-1][1].add(ended)
            continue
        parents[-1][1].add(part)
        total.add(part)
        total.depth = len(parents) - 1 + part.depth
        yield event, total


def _check_text_size(text: str, source: str, max_values: int = 0) -> None:
    """Refuse a text that is too deep or too large, before anything is built from it."""
    limit = max_values or max(MAX_VALUES, len(text))
    for event, size in _measure(yaml.parse(text, Loader=_Loader), unit=64):  # 64 characters count as one more value.
        if size.depth > MAX_DEPTH:
            problem = f"nested over {MAX_DEPTH} levels deep. Flatten it."
        elif size.values + size.length <= limit:
            continue
        elif isinstance(event, yaml.AliasEvent):
            problem = f"its aliases expand to over {limit:,} values. Use fewer."
        else:
            problem = f"here it goes over {limit:,} values. Split it into several files."
        raise SetupError(f"{place_of(event, source)}: {problem}")


def _events_of(value: Any, seen: set[int]) -> Iterator[yaml.Event]:
    """Yield the events of a Python value. A list or dict that occurs again is an alias."""
    if not isinstance(value, dict | list | tuple):
        text: Any = value if isinstance(value, str | bytes) else ""
        yield yaml.ScalarEvent(None, None, (True, True), text)
    elif id(value) in seen:
        yield yaml.AliasEvent(str(id(value)))
    else:
        yield yaml.SequenceStartEvent(str(id(value)), None, True)
        for member in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _events_of(member, seen)
        yield yaml.SequenceEndEvent()
        seen.add(id(value))
