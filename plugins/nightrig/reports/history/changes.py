"""What differs between the last green run and the first red one. Pure functions."""

import json
from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from nightrig.reports.history.entry import Conditions

_ABSENT = "(none)"


class Change(BaseModel):
    what: str
    name: str = ""
    before: str
    after: str

    @property
    def title(self) -> str:
        return f"{self.what} {self.name}".strip()


def between(green: Conditions, red: Conditions) -> list[Change]:
    """What the red run did not get far enough to see is not a change."""
    changes: list[Change] = []
    if red.kubernetes:
        changes += _differences("API server", {"": green.server}, {"": red.server})
        changes += _differences("Kubernetes", {"": green.kubernetes}, {"": red.kubernetes})
        changes += _differences("CRD", green.kinds, red.kinds)
    if red.kubernetes and (red.kinds or not green.kinds):  # Preflight stops at a missing kind.
        changes += _differences("Operator", green.images, red.images)
    changes += _differences("Param", _as_text(green.params), _as_text(red.params))
    submitted = {name: digest for name, digest in green.manifests.items() if name in red.manifests}
    return [*changes, *_differences("Manifest", submitted, red.manifests)]


def _differences(what: str, before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[Change]:
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            yield Change(what=what, name=name, before=before.get(name) or _ABSENT, after=after.get(name) or _ABSENT)


def _as_text(params: Mapping[str, object]) -> dict[str, str]:
    return {name: json.dumps(value, sort_keys=True, ensure_ascii=False) for name, value in params.items()}
