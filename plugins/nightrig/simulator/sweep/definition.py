"""Sweep files."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator import model, traces
from nightrig.simulator.dropin import flags
from nightrig.simulator.inputs.fields import Field
from nightrig.simulator.policies import POLICIES
from nightrig.simulator.settings import Settings, check_choice

MAX_RUNS = 100_000
_REQUIRED = ("nodes", "traces", "policies", "seeds")
_OPTIONAL = ("tune", "shuffle", "allocated_gpus", "version")
_SEEDS = re.compile(r"(?P<first>\d{1,18})(\.0+)?(?:(?:-|\.\.)(?P<last>\d{1,18}))?")
_Item = TypeVar("_Item")


class Contender(NamedTuple):
    """A policy of a sweep. `label` is its name in the tables."""

    name: str
    label: str
    settings: Settings
    file: Path | None = None  # Of a user's own policy.


class Case(NamedTuple):
    """One run of a sweep. These sort as the rows of the tables do."""

    workload: str
    policy: str  # Its label.
    seed: int


@dataclass(frozen=True)
class Sweep:
    name: str
    nodes: traces.Source
    traces: dict[str, traces.Source]  # By workload.
    policies: dict[str, Contender]  # By label: those that the file lists, and the built-in ones.
    listed: list[str]  # The labels of the former.
    seeds: list[int]
    tune: float
    shuffle: bool
    allocated_gpus: float | None  # What the real cluster had allocated, if the trace was captured from one.

    @property
    def synthetic(self) -> list[str]:
        """The names of the sources that the generator makes."""
        return [source.name for source in (self.nodes, *self.traces.values()) if source.path is None]

    def cases(self, policies: Sequence[str] = (), seeds: Sequence[int] = ()) -> list[Case]:
        """The file's runs, or those with other policies or seeds."""
        labels = dict.fromkeys(find_policy(name, self.policies.values()).label for name in policies) or self.listed
        seeds = list(dict.fromkeys(seeds)) or self.seeds
        if (count := len(self.traces) * len(labels) * len(seeds)) > MAX_RUNS:
            raise SetupError(f"that makes {count:,} runs; split the sweep into parts of at most {MAX_RUNS:,}")
        return sorted(Case(workload, label, seed) for workload in self.traces for label in labels for seed in seeds)

    def settings(self, case: Case) -> Settings:
        own = self.policies[case.policy].settings
        return dataclasses.replace(own, seed=case.seed, tune=self.tune, shuffle=self.shuffle)


def read(path: Path) -> Sweep:
    documents = yamlfile.read(path)
    if len(documents) != 1:
        raise SetupError(f"{path}:1: expected one YAML document, with the keys {', '.join(_REQUIRED)}")
    root = Field(documents[0], documents[0].value)
    keys = _keys(root, _REQUIRED, _OPTIONAL)
    if keys["version"].integer(1) != 1:
        raise keys["version"].error("this nightrig reads version 1 of sweep files; upgrade it")
    sources = _distinct(keys["traces"], "trace", lambda item: [_source(item, path)], lambda source: source.name)
    listed = _distinct(keys["policies"], "policy", lambda item: _policies(item, path), lambda policy: policy.label)
    names = {policy.name.lower() for policy in listed}
    sweep = Sweep(
        name=path.stem,
        nodes=_source(keys["nodes"], path),
        traces={source.name: source for source in sources},
        policies={policy.label: policy for policy in (*(p for p in _BUILT_IN if p.name.lower() not in names), *listed)},
        listed=[policy.label for policy in listed],
        seeds=_distinct(keys["seeds"], "seed", lambda item: item.check(parse_seeds, item.text()), str),
        tune=keys["tune"].number(0.0),
        shuffle=keys["shuffle"].flag(),
        allocated_gpus=keys["allocated_gpus"].number(0.0) if keys["allocated_gpus"].given else None,
    )
    if not 0 <= sweep.tune <= 10:
        raise keys["tune"].error(f"tune is {sweep.tune:g}; give a ratio from 0 to 10, such as 1.3 for a load of 130%")
    if (sweep.allocated_gpus or 0) < 0:
        raise keys["allocated_gpus"].error("allocated_gpus is negative; give a number of GPUs, or remove it")
    keys["seeds"].check(sweep.cases)
    return sweep


def parse_seeds(text: str) -> list[int]:
    """Seeds and ranges of them, such as `42-51, 60`."""
    seeds: list[int] = []
    for word in _words(re.sub(r"(?<=\d) (-|\.\.) (?=\d)", r"\1", text)):
        match = _SEEDS.fullmatch(word)
        span = range(int(match["first"]), int(match["last"] or match["first"]) + 1) if match else range(0)
        if not span:
            raise SetupError(f"{word!r:.40} is no seed; give a whole number, 0 or more, or a range such as 42-51")
        if len(seeds) + len(span) > MAX_RUNS:
            raise SetupError(f"{word} makes more than {MAX_RUNS:,} seeds; give fewer")
        seeds += span
    return seeds


def find_policy(name: str, known: Iterable[Contender]) -> Contender:
    """By name or label, in any letter case."""
    by_name = {policy.name: policy for policy in known}
    for policy in by_name.values():
        if name.strip().lower() in (policy.name.lower(), policy.label.lower()):
            return policy
    check_choice("policy", name, by_name)
    return by_name[name]


_BUILT_IN = [
    Contender(name, policy.paper_label or name, flags.parse_policy(f"-{name} 1000 {policy.paper_flags}"))
    for name, policy in POLICIES.items()
]


def _keys(mapping: Field, required: Sequence[str], optional: Sequence[str]) -> dict[str, Field]:
    """The mapping's fields by their lower-case keys."""
    found: dict[str, Field] = {}
    for key in mapping.mapping():
        plain = str(key).strip().lower()
        mapping[key].check(check_choice, "key", plain, [*required, *optional])
        if found.setdefault(plain, mapping[key]).keys[-1] != key:
            raise mapping[key].error(f"the key {plain} is given twice; remove one")
    fields = {key: found.get(key, mapping[key]) for key in (*required, *optional)}
    for key in required:
        if not fields[key].given:
            raise fields[key].error(f"{key} is missing; add it (needed: {', '.join(required)})")
    return fields


def _distinct(
    field: Field, what: str, parse: Callable[[Field], list[_Item]], name: Callable[[_Item], str]
) -> list[_Item]:
    """Parse a list, or a lone item, that must have entries and no two of one name."""
    found: dict[str, _Item] = {}
    for item in field.items() if isinstance(field.value, list) else [field]:
        for parsed in parse(item) if item.given else []:
            if name(parsed) in found:
                raise item.error(f"there is already a {what} called {name(parsed)}; remove or rename one")
            if len(found) == MAX_RUNS:
                raise item.error(f"there are more than {MAX_RUNS:,} entries; give fewer")
            found[name(parsed)] = parsed
    if not found:
        raise field.error(f"the list is empty; give at least one {what}")
    return list(found.values())


def _source(item: Field, sweep_file: Path) -> traces.Source:
    return item.check(traces.locate, item.text(), sweep_file.parent)


def _policies(item: Field, sweep_file: Path) -> list[Contender]:
    if not isinstance(item.value, dict):
        if item.text().endswith(".py"):
            file = _policy_file(item, sweep_file)
            return [Contender(file.stem, file.stem, Settings(), file)]
        return [item.check(find_policy, word, _BUILT_IN) for word in _words(item.text())]
    keys = _keys(item, ["name"], ["args", "file"])
    name = keys["name"].text()
    keys["name"].check(model.check_name, name)
    settings = keys["args"].check(flags.parse_policy, keys["args"].text())
    if keys["file"].given:
        if settings.weights or settings.gpu_sel != Settings.gpu_sel:
            raise keys["args"].error("a policy in a file decides alone; keep only flags for typical pods in args")
        return [Contender(name, name, settings, _policy_file(keys["file"], sweep_file))]
    return [Contender(name, name, settings) if keys["args"].given else keys["name"].check(find_policy, name, _BUILT_IN)]


def _policy_file(item: Field, sweep_file: Path) -> Path:
    file = sweep_file.parent / item.text().replace("\\", "/")
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for some names)
        raise item.error(f"there is no file {item.text()!r:.200} in {sweep_file.parent}; paths are relative to it")
    item.check(model.check_name, file.stem)
    return file


def _words(text: str) -> list[str]:
    return re.findall(r"[^,;\s]+", text)
