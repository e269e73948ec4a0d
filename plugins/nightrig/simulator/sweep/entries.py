"""Read the keys and lists of a sweep file, with errors that name the line."""

import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator

from nightrig.errors import SetupError
from nightrig.simulator.inputs.validation import Model, Place, parse_text, validate
from nightrig.simulator.settings import check_choice

MAX_RUNS = 100_000
_Item = TypeVar("_Item")
_Model = TypeVar("_Model", bound=Model)
OneOrMore = Annotated[list[_Item | None], BeforeValidator(lambda value: value if type(value) is list else [value])]
TextOrMapping = Annotated[Any, BeforeValidator(lambda value: value if isinstance(value, dict) else parse_text(value))]


def validate_keys(model: type[_Model], mapping: Any, place: Place) -> tuple[_Model, Callable[..., Place]]:
    """Validate a mapping whose keys are in any letter case. Return it, and a function that locates its parts."""
    validate(Model, mapping, place.at)
    spelling: dict[str, Any] = {}
    for key in mapping:
        with place.at(key).in_errors():
            check_choice("key", name := str(key).strip().lower(), model.model_fields)
            if spelling.setdefault(name, key) != key:
                raise SetupError(f"the key {name} is given twice; remove one")

    def locate(name: str, *index: int) -> Place:
        key = spelling.get(name, name)
        return place.at(key, *index) if isinstance(mapping.get(key), list) else place.at(key)

    return validate(model, {name: mapping[key] for name, key in spelling.items()}, locate), locate


def by_name(
    at: Callable[..., Place], items: list[Any], what: str, parse: Callable[..., list[_Item]]
) -> dict[Any, _Item]:
    """Return the entries that a list's items stand for. There must be some, and no two of one name."""
    found: dict[Any, _Item] = {}
    for index, item in enumerate(items):
        if item is None:
            continue
        with at(index).in_errors():
            for entry in parse(item, at(index)):
                name = getattr(entry, "label", getattr(entry, "name", entry))
                if name in found:
                    raise SetupError(f"there is already a {what} called {name}; remove or rename one")
                if len(found) == MAX_RUNS:
                    raise SetupError(f"there are more than {MAX_RUNS:,} entries; give fewer")
                found[name] = entry
    if not found:
        raise at().error(f"the list is empty; give at least one {what}")
    return found


def words(text: str) -> list[str]:
    return re.findall(r"[^,;\s]+", text)


def check_version(version: float, place: Place) -> None:
    if version != 1:
        raise place.error("this nightrig reads version 1 of sweep files; upgrade it")


def check_run_count(count: int) -> None:
    if count > MAX_RUNS:
        raise SetupError(f"that makes {count:,} runs; split the sweep into parts of at most {MAX_RUNS:,}")
