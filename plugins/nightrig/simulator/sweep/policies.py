"""The policies that a sweep file lists: built-in ones, mixes of them, and Python files."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from nightrig.errors import SetupError
from nightrig.simulator.experiment import flags
from nightrig.simulator.inputs.validation import Model, Place, Text
from nightrig.simulator.model import check_name
from nightrig.simulator.policies import POLICIES
from nightrig.simulator.settings import Settings, check_choice
from nightrig.simulator.sweep import entries


class _PolicyEntry(Model):
    name: Text
    args: Text | None = None
    file: Text | None = None


class SweepPolicy(NamedTuple):
    """A policy of a sweep. `label` is its name in the tables."""

    name: str
    label: str
    settings: Settings
    file: Path | None = None  # Of a user's own policy.


_PLAIN = tuple(SweepPolicy(name, name, Settings(weights={name: 1000})) for name in POLICIES)
_AS_IN_PAPER = tuple(
    SweepPolicy(name, policy.paper_label or name, flags.parse_policy(f"-{name} 1000 {policy.paper_flags}"))
    for name, policy in POLICIES.items()
)


def read(
    sweep_file: Path, at: Callable[..., Place], items: list[Any], *, as_in_paper: bool
) -> tuple[dict[str, SweepPolicy], list[str]]:
    """Return the listed and the built-in policies by label, and the labels of the listed ones.

    With `as_in_paper`, built-in policies have the paper's labels and flags.
    """
    built_in = _AS_IN_PAPER if as_in_paper else _PLAIN
    listed = entries.by_name(at, items, "policy", partial(_policies, sweep_file, built_in))
    names = {policy.name.lower() for policy in listed.values()}
    return {policy.label: policy for policy in built_in if policy.name.lower() not in names} | listed, list(listed)


def find_policy(name: str, known: Iterable[SweepPolicy]) -> SweepPolicy:
    """Return the policy with this name or label, in any letter case."""
    by_name = {policy.name: policy for policy in known}
    for policy in by_name.values():
        if name.strip().lower() in (policy.name.lower(), policy.label.lower()):
            return policy
    spellings = {text.lower() for policy in by_name.values() for text in (policy.name, policy.label)}
    if len(parts := _split_into(name.split(), spellings)) > 1:
        raise SetupError(f"a comma is missing in {name!r:.100}; write {', '.join(parts)!r:.200}")
    check_choice("policy", name, by_name)
    return by_name[name]


def _split_into(words: Sequence[str], names: Collection[str]) -> list[str]:
    """Return the words joined into the given lower-case names, which may have spaces, or [] if they do not fit."""
    parts: list[str] = []
    pending: list[str] = []
    for word in words:
        pending.append(word)
        if (name := " ".join(pending)).lower() in names:
            parts.append(name)
            pending = []
    return [] if pending else parts


def _policies(sweep_file: Path, built_in: Sequence[SweepPolicy], item: Any, place: Place) -> list[SweepPolicy]:
    if isinstance(item, dict):
        return [_policy_entry(sweep_file, built_in, item, place)]
    if item.endswith(".py"):
        file = _policy_file(item, sweep_file)
        return [SweepPolicy(file.stem, file.stem, Settings(), file)]
    return [find_policy(word, built_in) for word in entries.words(item)]


def _policy_entry(sweep_file: Path, built_in: Sequence[SweepPolicy], item: dict[Any, Any], place: Place) -> SweepPolicy:
    entry, at = entries.validate_keys(_PolicyEntry, item, place)
    with at("name").in_errors():
        check_name(entry.name)
        if entry.args is None and entry.file is None:
            return find_policy(entry.name, built_in)
    with at("args").in_errors():
        settings = flags.parse_policy(entry.args or "")
        if entry.file is None:
            return SweepPolicy(entry.name, entry.name, settings)
        if settings.weights or settings.gpu_sel != Settings.gpu_sel:
            raise SetupError("a policy in a file decides alone; keep only flags for typical pods in args")
    with at("file").in_errors():
        return SweepPolicy(entry.name, entry.name, settings, _policy_file(entry.file, sweep_file))


def _policy_file(text: str, sweep_file: Path) -> Path:
    file = sweep_file.parent / text.replace("\\", "/")
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for some names)
        raise SetupError(f"there is no file {text!r:.200} in {sweep_file.parent}; paths are relative to it")
    check_name(file.stem)
    return file
