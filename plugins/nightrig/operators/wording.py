"""Put a task's arguments into words, for its docs and its log.

The words are the same at every parse. They leave out what may hold a credential: the content of a manifest, a
command's arguments, and a URL's login and query. An argument may be wrong here, since preflight comes later.
"""

import functools
import inspect
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from nightrig.compat import tasks
from nightrig.kube import objects
from nightrig.redaction import names

_MAX_ITEMS = 8
_MAX_CHARACTERS = 300
_MAX_SHOWN_NUMBER = 999  # A longer one may be a PIN.
_PLAIN_PATH = re.compile(r"(/([a-z_.-]{0,16}|v\d+))*")  # A webhook's path is its password.
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*\"""")


@dataclass(frozen=True)
class Phrase:
    """Stands for an argument of a mapped operator that is known only when the task starts."""

    text: str


def value(given: Any) -> str:
    """Return a name or a number as it is, and for anything else where it comes from."""
    if isinstance(given, Phrase):
        return given.text
    if tasks.is_placeholder(given):
        return _placeholder(given)
    if isinstance(given, str | int | float):
        return objects.shortened(str(given), _MAX_CHARACTERS)
    return _result_of(given) if callable(given) else "the given value"


def listed(phrases: Iterable[str], last: str = "and") -> str:
    """Return "a, b and c". A long list is cut short."""
    items = list(dict.fromkeys(phrases))
    if len(items) > _MAX_ITEMS:
        items[_MAX_ITEMS - 1 :] = [f"{len(items) - _MAX_ITEMS + 1} more"]
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items) or "nothing"


def seconds(given: Any, params: Mapping[str, Any] | None = None) -> str:
    """Return a duration. With `params`, it is their `timeout` if that is set."""
    given = (params or {}).get("timeout") or given
    if not isinstance(given, int | float):
        return f"{value(given)} (in seconds)"
    unit, size = next((each for each in (("h", 3600), ("min", 60)) if given > 300 and not given % each[1]), ("s", 1))
    return f"{given / size:g} {unit}"


def resource(given: Any, selector: Any = "", namespace: Any = "") -> str:
    """Return what a `resource=` refers to."""
    if isinstance(selector, dict):
        selector = ",".join(f"{key}={value(each)}" for key, each in selector.items())
    labels = f" labelled {value(selector)}" if isinstance(selector, str) else f" that match {value(selector)}"

    def one(reference: Any) -> str:
        if isinstance(reference, dict):
            return _title(reference)
        if isinstance(reference, str) and "/" not in reference:
            kind, _, fields = reference.partition("?")
            kinds = value(kind) if kind.endswith("s") else f"{value(kind)} objects"
            return f"the {kinds}{f' with {fields}' if fields else labels if selector else ''}"
        return value(reference)

    return listed(map(one, _flat(given))) + (f" in namespace {value(namespace)}" if namespace else "")


def manifest(given: Any) -> str:
    """Return the objects of a `manifest=` by their kinds and names, or else where they come from."""

    def one(source: Any) -> str:
        if isinstance(source, dict):
            return _title(source)
        if not isinstance(source, str | os.PathLike):
            return value(source) if callable(source) else f"the objects in {value(source)}"
        if not re.search(r"[\n{]|: ", text := os.fspath(source)):
            return f"the objects in {value(text)}"
        documents = re.split(r"^\s*---", inspect.cleandoc(f"\n{text}"), flags=re.MULTILINE)
        return listed([*filter(None, map(_title_in_yaml, documents))] or ["the objects in its manifest"])

    return listed(map(one, _flat(given)))


def patch(given: Any) -> str:
    """Return the end of a sentence that says what a patch changes."""
    if isinstance(given, dict):
        return f", setting {listed(_fields(given, ''))}"
    if isinstance(given, list):
        return f" at {listed(value(each.get('path') if isinstance(each, dict) else each) for each in given)}"
    return f" with {'the given patch' if isinstance(given, str) else value(given)}"


def command(given: Any) -> str:
    """Return a command by its program alone."""
    words = given.split() if isinstance(given, str) else given
    if not (isinstance(words, list | tuple) and words):
        return f"a command ({value(given)})"
    program = value(words[0]).partition("=")[0].split(" ")[0] if isinstance(words[0], str) else value(words[0])
    return f"{program} (its arguments are not shown)" if len(words) > 1 else program


def url(given: Any) -> str:
    if not isinstance(given, str):
        return value(given)
    parts = urlsplit(given)
    if not parts.scheme or "@" in parts.path + parts.query + parts.fragment:  # A password with a slash in it.
        return "its URL"
    path = parts.path if _PLAIN_PATH.fullmatch(parts.path) else "/…"
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"


def pattern(given: Any) -> str:
    text = given.pattern if isinstance(given, re.Pattern) else given
    return f"/{value(text)}/" if isinstance(text, str) else value(text)


def goal(until: Iterable[Any]) -> str:
    """Return what objects are to do, such as "to exist, and then to have the condition Ready"."""

    def one(given: Any) -> str:
        text = _text(given).lower()
        verb = "to have" if text.startswith(("condition=", "jsonpath=")) else "to reach"
        return {"create": "to exist", "delete": "to be gone"}.get(text) or f"{verb} {condition(given)}"

    return ", and then ".join(map(one, until))


def condition(given: Any) -> str:
    """Return one condition of `until=` or `fail_on=` as a noun."""
    if callable(given):
        return _state(given)
    if not (text := _text(given)):
        return value(given)
    keyword, _, rest = text.partition("=")
    if keyword.lower() == "condition":
        return f"the condition {value(rest)}"
    if text.lower() in ("create", "delete"):
        return "its creation" if text.lower() == "create" else "its deletion"
    is_secret = any(each in ("data", "stringData") or names.is_credential(each) for each in re.findall(r"[\w-]+", text))
    if keyword.lower() != "jsonpath":
        return f"a state where {value(_QUOTED.sub('…', text) if is_secret else text)}"
    path, *wanted = re.split(r"(?<![=!<>])=(?!=)", rest, maxsplit=1)
    path = value(_QUOTED.sub("…", path.strip("'\"{}")) if is_secret else path.strip("'\"{}"))
    if not wanted:
        return f"any value in {path}"
    return f"{'the expected value' if is_secret else f'the value {value(wanted[0])}'} in {path}"


def function(given: Any) -> str:
    """Return a function's name, with the first sentence of its docstring."""
    name, summary = _name(given), _summary(given)
    return (f"the function {name}" if name else "an unnamed function") + (f' ("{summary}")' if summary else "")


def _placeholder(given: Any) -> str:
    if name := tasks.param_name(given):
        return f"the param {name}"
    if name := tasks.mapped_name(given):
        return f"this repetition's {name}"
    producers = tasks.producers(given)
    if tasks.is_whole_output(given) and hasattr(producers[0], "describe_output"):
        return str(producers[0].describe_output())
    return f"the output of {listed(each.task_id for each in producers)}" if producers else "the given value"


def _result_of(given: Any) -> str:
    """Return "the Job" for a function whose docstring is "Return the Job, which ...", and otherwise name it."""
    if returned := re.match(r"Returns? ((?:the|an?) [^,:;]+)", _summary(given)):
        return returned[1]
    return f"what {_name(given) or 'its function'} returns"


def _state(given: Any) -> str:
    """Name a condition function as reports do: by `described_as`, by a user's docstring, or else by its name."""
    own = _unwrapped(given)
    is_bundled = str(getattr(own, "__module__", "")).startswith("nightrig.")
    text = getattr(own, "condition_text", "") or ("" if is_bundled else _summary(own)) or _name(own).replace("_", " ")
    return f'the state "{text}"' if text else "the state that its function tests"


def _unwrapped(given: Any) -> Any:
    return _unwrapped(given.func) if isinstance(given, functools.partial) else given


def _name(given: Any) -> str:
    own = _unwrapped(given)
    return str(getattr(own, "__name__", type(own).__name__)).replace("<lambda>", "")


def _summary(given: Any) -> str:
    own = _unwrapped(given)
    paragraph = (inspect.getdoc(own) or "" if inspect.isroutine(own) else "").partition("\n\n")[0]
    sentence = re.split(r"\.\s+(?=[A-Z`])", " ".join(paragraph.split()))[0]
    return objects.shortened(sentence.rstrip(".").replace("`", ""), _MAX_CHARACTERS)


def _text(condition: Any) -> str:
    return re.sub(r"^--for(=| +)", "", condition.strip()) if isinstance(condition, str) else ""


def _flat(given: Any) -> list[Any]:
    return [each for part in given for each in _flat(part)] if isinstance(given, list | tuple) else [given]


def _title(obj: Mapping[str, Any]) -> str:
    kind, name = obj.get("kind"), objects.get_in(obj, "metadata", "name")
    if not isinstance(kind, str):
        return "the given object"
    if isinstance(name, str):
        return value(f"{kind}/{name}")
    return f"a new {kind}" if name is None else f"the {kind} named by {value(name)}"


def _title_in_yaml(document: str) -> str:
    """Read a kind and a name without parsing the YAML, which would slow every parse of the DAG."""
    kind = re.search(r"""^kind: *["']?(\w+)""", document, re.MULTILINE)
    name = re.search(r"""^metadata:\s*\{? *name: *["']?([\w.-]+)""", document, re.MULTILINE)
    return "" if not kind else f"{kind[1]}/{name[1]}" if name else f"the {kind[1]} in its manifest"


def _fields(change: Mapping[str, Any], prefix: str) -> Iterator[str]:
    """Yield the fields that a patch sets, with those values that cannot be credentials."""
    for key, each in change.items():
        path = f"{prefix}{key}"
        if isinstance(each, dict) and each:
            yield from _fields(each, f"{path}.")
        elif isinstance(each, bool):
            yield f"{path} to {str(each).lower()}"
        elif path == "status.phase" or (isinstance(each, int) and abs(each) <= _MAX_SHOWN_NUMBER):
            yield f"{path} to {value(each)}"
        else:
            yield path
