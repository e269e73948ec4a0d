"""What differs between the versions, params and manifests of two runs."""

import difflib
import json
from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from nightrig.reports import history
from nightrig.reports.entry import Entry
from nightrig.reports.history import Verdict
from nightrig.reports.record import Versions, first_names

_ABSENT = "(none)"
_MAX_DIFF_LINES = 200


class Change(BaseModel):
    what: str
    name: str = ""
    before: str
    after: str
    diff: str = ""  # Of a manifest, if the history has both texts. `before` and `after` are its digests.

    @property
    def title(self) -> str:
        return f"{self.what} {self.name}".strip()


def between(before: Verdict, after: Verdict, entries: Mapping[Verdict, Entry]) -> list[Change]:
    """Return what differs, leaving out what one of the runs did not get far enough to see."""
    first, second = entries[before], entries[after]
    if first.problem or second.problem:
        return []
    old, new = first.conditions, second.conditions
    changes: list[Change] = []
    if old.kubernetes and new.kubernetes:
        changes += _differences("API server", {"": old.server}, {"": new.server})
        changes += _differences("Kubernetes", {"": old.kubernetes}, {"": new.kubernetes})
        changes += _differences("CRD", old.kinds, new.kinds)
        if bool(old.kinds) == bool(new.kinds):  # Preflight stops at a missing kind.
            changes += _differences("Operator", old.images, new.images)
    changes += _version_changes(old.versions, new.versions)
    changes += _differences("Param", _as_text(old.params), _as_text(new.params))
    for change in _differences("Manifest", old.manifests, new.manifests):
        was_not_reached = (change.before == _ABSENT and not first.is_complete) or (
            change.after == _ABSENT and not after.is_green
        )
        if not was_not_reached:
            change.diff = _diff(_text(before, change.before), _text(after, change.after))
            changes.append(change)
    return changes


def _differences(what: str, before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[Change]:
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            yield Change(what=what, name=name, before=before.get(name) or _ABSENT, after=after.get(name) or _ABSENT)


def _version_changes(before: Versions, after: Versions) -> Iterator[Change]:
    """Yield one change for all the subjects that went from one version to another, of those that both runs saw."""
    for component, versions in after.items():
        for old, earlier in before.get(component, {}).items():
            for new, subjects in versions.items():
                if old != new and (moved := sorted(set(earlier).intersection(subjects))):
                    yield Change(what=component, name=f"on {first_names(moved)}", before=old, after=new)


def _as_text(params: Mapping[str, object]) -> dict[str, str]:
    return {name: json.dumps(value, sort_keys=True, ensure_ascii=False) for name, value in params.items()}


def _text(verdict: Verdict, digest: str) -> str | None:
    return "" if digest == _ABSENT else history.manifest_text(verdict.dag_id, digest)


def _diff(before: str | None, after: str | None) -> str:
    if before is None or after is None:
        return ""
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]
    rest = [f"… and {len(lines) - _MAX_DIFF_LINES} more lines"] if len(lines) > _MAX_DIFF_LINES else []
    return "\n".join([*lines[:_MAX_DIFF_LINES], *rest])
