"""Read YAML and JSON as people save it, within limits, with errors that name the file and the line.

`read` and `parse` give YAML 1.1's values, for profiles and sweeps. Manifests get kubectl's: see `kube.manifest_text`.
"""

import codecs
import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from nightrig.errors import SetupError

MAX_BYTES = 3 * 2**20  # What an API server accepts in one request.
MAX_DEPTH = 100
MAX_VALUES = 200_000  # 3 MiB of CRDs have 60,000.
_MERGE_TAG = "tag:yaml.org,2002:merge"
_CURES = {
    " *\t": "Indent with spaces, not tabs.",
    "```": "Remove the Markdown fence around it.",
    ".*\xa0": "Replace the non-breaking spaces there with plain ones.",
    " *(//|/\\*)": "Remove the comment: JSON has none, and YAML's begin with #.",
}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Builds only what JSON can hold: dates stay text, and so does a lone `=`."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: loader.construct_scalar(node))
# So does 12:30, as for kubectl. PyYAML would read it in base 60, and take minutes over a long one.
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
        """`file:line` of the value under `keys`, or of the nearest part that exists."""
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


def read(path: Path, *, max_bytes: int = MAX_BYTES, max_values: int = 0) -> list[Document]:
    """The file's documents, without the empty ones. `max_values` is as for `parse`."""
    return parse(read_text(path, max_bytes=max_bytes), str(path), max_values=max_values)


def read_text(path: Path, *, max_bytes: int = MAX_BYTES) -> str:
    """Return the text of a UTF-8 or UTF-16 file."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise SetupError(f"{path}: cannot read it ({os.strerror(error.errno or 0)}). Check the path.") from None
    if len(content) > max_bytes:
        raise SetupError(f"{path}: larger than the limit of {max_bytes / 2**20:g} MiB. Split it into several files.")
    return _decode(content, path)


def parse(text: str, source: str, *, max_values: int = 0) -> list[Document]:
    """Without `max_values`, a long text may have as many as it has characters."""
    with _as_setup_errors(text, source):
        _check_size(text, source, max_values or max(MAX_VALUES, len(text)))
        return [document for document in _documents(text, source) if document.value is not None]


def events(text: str, source: str, *, max_values: int = 0) -> Iterator[yaml.Event]:
    """Yield the parser's events, once the text is known to be valid and within the limits of `parse`."""
    with _as_setup_errors(text, source):
        _check_size(text, source, max_values or max(MAX_VALUES, len(text)))
        yield from yaml.parse(text, Loader=_Loader)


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
        cure = _cure(text.splitlines()[max(line - 1, 0) : line + 1])
        raise SetupError(f"{source}:{line + 1}: not valid YAML: {error.problem}. {cure}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise SetupError(f"{source}: not valid YAML: {str(error).splitlines()[0]}. Save it as plain text.") from None
    except LookupError:  # PyYAML's answer to `!!bool maybe`.
        raise SetupError(f"{source}: a value does not fit its !! tag. Remove the tag.") from None


def _cure(lines: list[str]) -> str:
    """Return advice for a syntax error, from its line and the one before, which is often the one at fault."""
    for pattern, cure in _CURES.items():
        if any(re.match(pattern, line) for line in lines):
            return cure
    return "Check the indentation and quotes there."


def _decode(content: bytes, path: Path) -> str:
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{path}:{line}: not UTF-8 text. Save the file as UTF-8.") from None


def _documents(text: str, source: str) -> Iterator[Document]:
    loader = _Loader(text)
    while loader.check_node():
        node = loader.get_node()
        _refuse_repeated_keys(node, source, set())
        yield Document(loader.construct_document(node), source, node)


@dataclass
class _Extent:
    """Of a value, with its aliases expanded."""

    anchor: str | None = None
    values: int = 1
    depth: int = 0


def _check_size(text: str, source: str, budget: int) -> None:
    """Measure the text as its aliases would expand, before anything is built from it."""
    total = 0
    anchored: dict[str | None, _Extent] = {}
    opened = [_Extent()]
    for event in yaml.parse(text, Loader=_Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            anchored[event.anchor] = _Extent(values=budget + 1)  # Until it ends, an alias would be inside itself.
            opened.append(_Extent(event.anchor))
            part = _Extent(values=0)
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            part = opened.pop()
            part.depth += 1
            anchored[part.anchor] = part
        elif isinstance(event, yaml.ScalarEvent):
            part = anchored[event.anchor] = _Extent(values=1 + len(event.value) // 64)
            total += part.values
        elif isinstance(event, yaml.AliasEvent):
            part = anchored.get(event.anchor) or _Extent()
            total += part.values
        else:
            continue
        opened[-1].values += part.values
        opened[-1].depth = max(opened[-1].depth, part.depth)
        line = event.start_mark.line + 1 if event.start_mark else 1
        if len(opened) - 1 + part.depth > MAX_DEPTH:
            raise SetupError(f"{source}:{line}: nested over {MAX_DEPTH} levels deep. Flatten it.")
        if total > budget:
            raise SetupError(f"{source}:{line}: {_too_many(event, budget)}")


def _too_many(last: yaml.Event, budget: int) -> str:
    if isinstance(last, yaml.AliasEvent):
        return f"its aliases expand to over {budget:,} values. Use fewer."
    return f"here it goes over {budget:,} values. Split it into several files."


def _refuse_repeated_keys(node: yaml.Node, source: str, visited: set[yaml.Node]) -> None:
    """PyYAML would silently keep the last one."""
    if isinstance(node, yaml.ScalarNode) or node in visited:
        return
    visited.add(node)
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_repeated_keys(item, source, visited)
        return
    seen = set()
    for key, value in node.value:
        if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE_TAG:
            if key.value in seen:
                raise SetupError(f"{source}:{key.start_mark.line + 1}: {repeated_key(key.value)}")
            seen.add(key.value)
        _refuse_repeated_keys(value, source, visited)


MAX_TOTAL_BYTES = 16 * 2**20
MAX_TOTAL_SIZE = f"{MAX_TOTAL_BYTES // 2**20} MiB"
MAX_TOTAL_VALUES = 1_000_000


def check_size(value: Any, place: str) -> None:
    """It takes time by the parts that `value` holds, however often each is used."""
    measured: dict[int, tuple[int, int, int]] = {}

    def measure(part: Any, level: int) -> tuple[int, int, int]:
        """Its values, the length of its texts, and its depth."""
        if not isinstance(part, dict | list | tuple):
            return 1, len(part) if isinstance(part, str | bytes) else 0, 0
        values, length, depth = measured.get(id(part), (1, 0, 1))
        if level + depth > MAX_DEPTH:
            raise SetupError(f"{place}: nested over {MAX_DEPTH} levels deep, or inside itself. Flatten it.")
        if id(part) not in measured:
            for member in (*part, *part.values()) if isinstance(part, dict) else part:
                inner = measure(member, level + 1)
                values, length, depth = values + inner[0], length + inner[1], max(depth, inner[2] + 1)
                if values > MAX_TOTAL_VALUES or length > MAX_TOTAL_BYTES:
                    raise SetupError(
                        f"{place}: written out, it has over {MAX_TOTAL_VALUES:,} values or {MAX_TOTAL_SIZE}. "
                        "Make it smaller."
                    )
            measured[id(part)] = values, length, depth
        return values, length, depth

    measure(value, 0)
