"""Read a sweep file, and list its runs."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from pydantic import Field

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator import traces
from nightrig.simulator.inputs.validation import Amount, Flag, Model, Number, Place, Text
from nightrig.simulator.settings import Settings
from nightrig.simulator.sweep import entries
from nightrig.simulator.sweep import policies as policy_lists
from nightrig.simulator.sweep.entries import OneOrMore, TextOrMapping, by_name
from nightrig.simulator.sweep.policies import SweepPolicy, find_policy
from nightrig.simulator.sweep.replays import definition as replays
from nightrig.simulator.sweep.replays.definition import ReplaySweep
from nightrig.simulator.sweep.seeds import parse_seeds


class _SweepFile(Model):
    nodes: Text
    traces: OneOrMore[Text]
    policies: OneOrMore[TextOrMapping]
    seeds: OneOrMore[Text]
    tune: Number = 0.0
    shuffle: Flag = False
    allocated_gpus: Amount | None = Field(default=None, alias="allocated_gpus")
    version: Number = 1


class Case(NamedTuple):
    """One run of a sweep. These sort as the rows of the tables do."""

    workload: str
    policy: str  # Its label.
    seed: int


@dataclass(frozen=True)
class Sweep:
    """A sweep that fills a cluster with pods, as the paper does."""

    kind: ClassVar[str] = "allocation"
    name: str
    nodes: traces.Source
    traces: dict[str, traces.Source]  # By workload.
    policies: dict[str, SweepPolicy]  # By label: those that the file lists, and the built-in ones.
    listed: list[str]  # The labels that the file lists.
    seeds: list[int]
    tune: float
    shuffle: bool
    allocated_gpus: float | None  # What the real cluster had allocated, if the trace was captured from one.

    @property
    def synthetic(self) -> list[str]:
        """The names of the synthetic sources."""
        return [source.name for source in (self.nodes, *self.traces.values()) if source.path is None]

    def cases(self, policies: Sequence[str] = (), seeds: Sequence[int] = ()) -> list[Case]:
        """Return the file's runs, or the runs with these policies or seeds instead."""
        labels = dict.fromkeys(find_policy(name, self.policies.values()).label for name in policies) or self.listed
        seeds = list(dict.fromkeys(seeds)) or self.seeds
        entries.check_run_count(len(self.traces) * len(labels) * len(seeds))
        return self.cases_of((label, seed) for label in labels for seed in seeds)

    def cases_of(self, pairs: Iterable[tuple[str, int]]) -> list[Case]:
        """Return the runs of these pairs of a policy and a seed."""
        return sorted(Case(workload, *pair) for pair in pairs for workload in self.traces)

    def settings(self, case: Case) -> Settings:
        own = self.policies[case.policy].settings
        return dataclasses.replace(own, seed=case.seed, tune=self.tune, shuffle=self.shuffle)


def read(path: Path) -> Sweep | ReplaySweep:
    documents = yamlfile.read(path)
    if len(documents) != 1:
        raise SetupError(
            f"{path}:1: expected one YAML document, with the keys nodes, traces, policies, seeds or, for replays, "
            "nodes, jobs, target"
        )
    read_kind = replays.read if replays.has_replays(documents[0].value) else _read_allocation
    return read_kind(path, documents[0])


def _read_allocation(path: Path, document: yamlfile.Document) -> Sweep:
    file, at = entries.validate_keys(_SweepFile, document.value, Place(document))
    entries.check_version(file.version, at("version"))
    if not 0 <= file.tune <= 10:
        raise at("tune").error(f"tune is {file.tune:g}; give a ratio from 0 to 10, such as 1.3 for a load of 130%")
    if (file.allocated_gpus or 0) < 0:
        raise at("allocated_gpus").error("allocated_gpus is negative; give a number of GPUs, or remove it")
    with at("nodes").in_errors():
        nodes = traces.locate(file.nodes, path.parent)
    sources = by_name(partial(at, "traces"), file.traces, "trace", lambda text, _: [traces.locate(text, path.parent)])
    policies, listed = policy_lists.read(path, partial(at, "policies"), file.policies, as_in_paper=True)
    sweep = Sweep(
        name=path.stem,
        nodes=nodes,
        traces=sources,
        policies=policies,
        listed=listed,
        seeds=list(by_name(partial(at, "seeds"), file.seeds, "seed", lambda text, _: parse_seeds(text))),
        tune=file.tune,
        shuffle=file.shuffle,
        allocated_gpus=file.allocated_gpus,
    )
    with at("seeds").in_errors():
        sweep.cases()
    return sweep
