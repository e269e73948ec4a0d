"""Read the objects in saved output of kubectl."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator.inputs import csv_traces, manifests
from nightrig.simulator.inputs.validation import Place

_MAX_BYTES = 1 << 30
_SPACE = re.compile(r"\s*")
_FIX = "save the output of `kubectl get nodes,pods --all-namespaces -o json`"


def read(path: Path) -> Iterator[tuple[Any, Place]]:
    """Yield the objects that `kubectl get -o json` or `-o yaml` wrote to a file, taken out of their lists."""
    text = csv_traces.read_text(path, _MAX_BYTES)
    if text.lstrip().startswith("{"):  # A JSON parser is far faster, and a large cluster has hundreds of megabytes.
        documents = [(value, Place(str(path))) for value in _json_values(text, path)]
    else:
        documents = [(document.value, Place(document)) for document in yamlfile.parse(text, str(path))]
    for document, place in documents:
        if not isinstance(document, dict) or not (kind := manifests.kind_of(document, place)):
            raise place.error(f"this is not a Kubernetes object; {_FIX}")
        yield from manifests.list_items(document, place) if kind.endswith("List") else [(document, place)]


def _json_values(text: str, path: Path) -> Iterator[Any]:
    """Yield the values in a text. There are several if one output was appended to another."""
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError) as error:
            line, problem = getattr(error, "lineno", 1), getattr(error, "msg", "too deep, or a huge number")
            raise SetupError(f"{path}:{line}: not valid JSON ({problem}); {_FIX}") from None
        yield value
