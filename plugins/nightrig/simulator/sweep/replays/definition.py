"""Read a sweep file that holds replays, and list its runs."""

import contextlib
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator import traces
from nightrig.simulator.inputs.validation import Model, Number, Place, Text
from nightrig.simulator.queueing import DEFAULT_POLICY
from nightrig.simulator.sweep import entries
from nightrig.simulator.sweep import policies as policy_lists
from nightrig.simulator.sweep.entries import OneOrMore, TextOrMapping, by_name
from nightrig.simulator.sweep.policies import SweepPolicy, find_policy
from nightrig.simulator.sweep.replays import clusters as cluster_lists
from nightrig.simulator.sweep.replays.clusters import Variants
from nightrig.simulator.sweep.seeds import RECORDED, parse_seeds

MAX_COMBINATIONS = 200  # Each is a row of the answer, which goes through XCom.
NO_QUEUES = "none"
_OWN_KEYS = frozenset({"jobs", "target", "clusters", "queues", "arrival_rates"})
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_TIME = re.compile(
    r"(\d{1,12}(?:\.\d+|,\d\d?)?) *(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?) *"
)


class _SweepFile(Model):
    nodes: Text | None = None
    jobs: Text
    target: Text
    clusters: OneOrMore[TextOrMapping] | None = None
    queues: OneOrMore[Text] = Field(default=[NO_QUEUES])
    policies: OneOrMore[TextOrMapping] = Field(default=[DEFAULT_POLICY])
    arrival_rates: OneOrMore[Text] = Field(default=["1"], alias="arrival_rates")
    seeds: OneOrMore[Text] | None = None
    version: Number = 1


class Combination(NamedTuple):
    """A choice of every variant but the number of nodes. Each gets an answer."""

    cluster: str
    queues: str
    arrival_rate: float
    policy: str


class ReplayCase(NamedTuple):
    """One replay."""

    combination: Combination
    change: int  # The nodes added or, if negative, removed.
    seed: int

    @property
    def policy(self) -> str:
        return self.combination.policy


@dataclass(frozen=True)
class ReplaySweep:
    kind: ClassVar[str] = "replays"
    name: str
    jobs: traces.Source
    synthetic: list[str]  # The names of the synthetic sources.
    target: float  # In seconds.
    clusters: dict[str, Variants]
    queues: dict[str, Path | None]
    arrival_rates: list[float]
    policies: dict[str, SweepPolicy]  # By name: those that the file lists, and the built-in ones.
    listed: list[str]
    seeds: list[int]

    def cases(self, policies: Sequence[str] = (), seeds: Sequence[int] = ()) -> list[ReplayCase]:
        """Return the file's runs, or those with these policies or seeds instead. The recorded jobs always run."""
        labels = dict.fromkeys(find_policy(name, self.policies.values()).label for name in policies) or self.listed
        seeds = list(dict.fromkeys([RECORDED, *(seeds or self.seeds)]))
        others = len(self.queues) * len(self.arrival_rates) * len(labels)
        if (count := len(self.clusters) * others) > MAX_COMBINATIONS:
            raise SetupError(
                f"the clusters, queues, policies and arrival rates make {count:,} combinations; split the sweep into "
                f"parts of at most {MAX_COMBINATIONS}"
            )
        entries.check_run_count(sum(len(each.changes) for each in self.clusters.values()) * others * len(seeds))
        return self.cases_of((label, seed) for label in labels for seed in seeds)

    def cases_of(self, pairs: Iterable[tuple[str, int]]) -> list[ReplayCase]:
        """Return the runs of these pairs of a policy and a seed."""
        return sorted(
            ReplayCase(combination, change, seed)
            for policy, seed in pairs
            for combination in self.combinations([policy])
            for change in self.clusters[combination.cluster].changes
        )

    def combinations(self, policies: Sequence[str]) -> list[Combination]:
        """Return the combinations with these policies, in the order of the file."""
        return [
            Combination(cluster, queues, rate, policy)
            for cluster in self.clusters
            for queues in self.queues
            for rate in self.arrival_rates
            for policy in policies
        ]


def has_replays(document: Any) -> bool:
    return isinstance(document, dict) and any(str(key).strip().lower() in _OWN_KEYS for key in document)


def read(path: Path, document: yamlfile.Document) -> ReplaySweep:
    file, at = entries.validate_keys(_SweepFile, document.value, Place(document))
    entries.check_version(file.version, at("version"))
    if file.nodes is None and file.clusters is None:
        raise at("nodes").error("nodes is missing; give a node list, or add nodes of a shape under clusters")
    with at("nodes").in_errors():
        nodes = None if file.nodes is None else traces.locate(file.nodes, path.parent)
        base = nodes.read_nodes() if nodes else []
    with at("jobs").in_errors():
        jobs = traces.locate(file.jobs, path.parent)
        if jobs.path is None and jobs.name != "synthetic_jobs":
            raise SetupError(f"{file.jobs} has no times; write synthetic:jobs")
    with at("target").in_errors():
        target = _parse_target(file.target)
    clusters = {"as it is": Variants("as it is", base)}
    if file.clusters is not None:
        read_entry = partial(cluster_lists.read, base)
        clusters = by_name(partial(at, "clusters"), file.clusters, "cluster", lambda *entry: [read_entry(*entry)])
    policies, listed = policy_lists.read(path, partial(at, "policies"), file.policies, as_in_paper=False)
    rates = by_name(partial(at, "arrival_rates"), file.arrival_rates, "rate", lambda text, _: _parse_rates(text))
    seeds = by_name(partial(at, "seeds"), file.seeds, "seed", lambda text, _: parse_seeds(text)) if file.seeds else {}
    sweep = ReplaySweep(
        name=path.stem,
        jobs=jobs,
        synthetic=[source.name for source in (nodes, jobs) if source and source.path is None],
        target=target,
        clusters=clusters,
        queues=_queue_files(path, partial(at, "queues"), file.queues),
        arrival_rates=list(rates),
        policies=policies,
        listed=listed,
        seeds=list(seeds),
    )
    with at("seeds").in_errors():
        sweep.cases()
    return sweep


def _parse_target(text: str) -> float:
    """Return the seconds in a time such as `1h 30m`. A bare number is seconds."""
    spelled = f"{text}s" if re.fullmatch(r"[\d.]+", text) else text.lower()
    if not spelled or _TIME.sub("", spelled):
        raise SetupError(
            f"target is {text!r:.40}; give the longest acceptable 95th percentile of waiting, such as 90s, 30m or 2h"
        )
    return math.fsum(float(number.replace(",", ".")) * _SECONDS[unit[0]] for number, unit in _TIME.findall(spelled))


def _parse_rates(text: str) -> list[float]:
    """Return the numbers in a text. A comma between digits is a decimal one."""
    rates = []
    for word in re.split(r"[,;]\s+|;|\s+", text):
        rate = math.nan
        with contextlib.suppress(ValueError):
            rate = float(word.lower().removesuffix("x").replace(",", "."))
        if not 0.001 <= rate <= 1000:
            raise SetupError(
                f"{word!r:.40} is not an arrival rate; give numbers from 0.001 to 1000, as in [1, 1.5] for the "
                "recorded rate and half as much again"
            )
        rates.append(rate)
    return rates


def _queue_files(sweep_file: Path, at: Callable[..., Place], items: list[str | None]) -> dict[str, Path | None]:
    """Return the files by their stems or, where two have the same stem, by their paths as written."""
    texts = [NO_QUEUES if text is None or text.lower() == NO_QUEUES else text for text in items]
    stems = [Path(text.replace("\\", "/")).stem for text in texts]

    def locate(text: str, _: Place) -> list[traces.Source]:
        if text == NO_QUEUES:
            return [traces.Source(NO_QUEUES, None)]
        source = traces.locate(text, sweep_file.parent)
        if source.path is None:
            raise SetupError(f"{text} has no queues; give a file of Kueue's objects, or none")
        is_ambiguous = stems.count(source.name) > 1 or source.name == NO_QUEUES
        return [traces.Source(text if is_ambiguous else source.name, source.path)]

    return {name: source.path for name, source in by_name(at, texts, "variant of the queues", locate).items()}
