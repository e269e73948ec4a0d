"""Objects as an API server or `kubectl get -o json` or `-o yaml` gives them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator.inputs import delimited, manifests
from nightrig.simulator.inputs.fields import Field

_MAX_BYTES = 1 << 30
_SPACE = re.compile(r"\s*")
_CURE = "save the output of `kubectl get nodes,pods --all-namespaces -o json`"


@dataclass(frozen=True)
class _Named:
    """Stands in for a document where there are no lines to point at."""

    name: str

    def place(self, *keys: str | int) -> str:
        return self.name


def wrap(value: Any, origin: str) -> Field:
    """An object whose errors name it."""
    whole = Field(_Named(origin), value)
    name = "/".join(filter(None, (whole["metadata"][key].text() for key in ("namespace", "name"))))
    return Field(_Named(f"{origin}: {whole['kind'].text() or 'object'} {name!r:.600}"), value)


def read(path: Path) -> Iterator[Field]:
    """The objects in a file, taken out of their lists."""
    text = delimited.read_text(path, _MAX_BYTES)
    is_json = text.lstrip().startswith("{")
    if is_json:  # Far faster than reading it as YAML, and a large cluster has hundreds of megabytes.
        documents = [Field(_Named(str(path)), value) for value in _json_values(text, path)]
    else:
        documents = [Field(document, document.value) for document in yamlfile.parse(text, str(path))]
    for document in documents:
        if not isinstance(document.value, dict) or not document["kind"].text():
            raise document.error(f"this is no Kubernetes object; {_CURE}")
        for item in manifests.listed(document) if document["kind"].text() in manifests.LISTS else [document]:
            yield wrap(item.value, str(path)) if is_json else item


def _json_values(text: str, path: Path) -> Iterator[Any]:
    """There are several if one output was appended to another."""
    decoder, position = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError) as error:
            line, problem = getattr(error, "lineno", 1), getattr(error, "msg", "it is beyond what kubectl writes")
            raise SetupError(f"{path}:{line}: not valid JSON ({problem}); {_CURE}") from None
        yield value
