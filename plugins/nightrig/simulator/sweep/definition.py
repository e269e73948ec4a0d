"""Read a sweep file, and list its runs."""

import dataclasses
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BeforeValidator, Field

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator import traces
from nightrig.simulator.experiment import flags
from nightrig.simulator.inputs.validation import Amount, Flag, Model, Number, Place, Text, parse_text, validate
from nightrig.simulator.model import check_name
from nightrig.simulator.policies import POLICIES
from nightrig.simulator.settings import Settings, check_choice

MAX_RUNS = 100_000
_MAX_SPANS = 30
_SEEDS = re.compile(r"(?P<first>\d{1,18})(\.0+)?(?:(?:-|\.\.)(?P<last>\d{1,18}))?")
_Item = TypeVar("_Item")
_Model = TypeVar("_Model", bound=Model)
_OneOrMore = Annotated[list[_Item | None], BeforeValidator(lambda value: value if type(value) is list else [value])]
_TextOrMapping = Annotated[Any, BeforeValidator(lambda value: value if isinstance(value, dict) else parse_text(value))]


class _SweepFile(Model):
    nodes: Text
    traces: _OneOrMore[Text]
    policies: _OneOrMore[_TextOrMapping]
    seeds: _OneOrMore[Text]
    tune: Number = 0.0
    shuffle: Flag = False
    allocated_gpus: Amount | None = Field(default=None, alias="allocated_gpus")
    version: Number = 1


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
        if (count := len(self.traces) * len(labels) * len(seeds)) > MAX_RUNS:
            raise SetupError(f"that makes {count:,} runs; split the sweep into parts of at most {MAX_RUNS:,}")
        return sorted(Case(workload, label, seed) for workload in self.traces for label in labels for seed in seeds)

    def settings(self, case: Case) -> Settings:
        own = self.policies[case.policy].settings
        return dataclasses.replace(own, seed=case.seed, tune=self.tune, shuffle=self.shuffle)


def read(path: Path) -> Sweep:
    documents = yamlfile.read(path)
    if len(documents) != 1:
        raise SetupError(f"{path}:1: expected one YAML document, with the keys nodes, traces, policies, seeds")
    file, at = _validate(_SweepFile, documents[0].value, Place(documents[0]))
    if file.version != 1:
        raise at("version").error("this nightrig reads version 1 of sweep files; upgrade it")
    if not 0 <= file.tune <= 10:
        raise at("tune").error(f"tune is {file.tune:g}; give a ratio from 0 to 10, such as 1.3 for a load of 130%")
    if (file.allocated_gpus or 0) < 0:
        raise at("allocated_gpus").error("allocated_gpus is negative; give a number of GPUs, or remove it")
    with at("nodes").in_errors():
        nodes = traces.locate(file.nodes, path.parent)
    sources = _by_name(partial(at, "traces"), file.traces, "trace", lambda text, _: [traces.locate(text, path.parent)])
    listed = _by_name(partial(at, "policies"), file.policies, "policy", partial(_policies, path))
    names = {policy.name.lower() for policy in listed.values()}
    sweep = Sweep(
        name=path.stem,
        nodes=nodes,
        traces=sources,
        policies={policy.label: policy for policy in _BUILT_IN if policy.name.lower() not in names} | listed,
        listed=list(listed),
        seeds=list(_by_name(partial(at, "seeds"), file.seeds, "seed", lambda text, _: parse_seeds(text))),
        tune=file.tune,
        shuffle=file.shuffle,
        allocated_gpus=file.allocated_gpus,
    )
    with at("seeds").in_errors():
        sweep.cases()
    return sweep


def parse_seeds(text: str) -> list[int]:
    """Return the seeds in a text of numbers and ranges, such as `42-51, 60`."""
    seeds: list[int] = []
    for word in _words(re.sub(r"(?<=\d) (-|\.\.) (?=\d)", r"\1", text)):
        match = _SEEDS.fullmatch(word)
        span = range(int(match["first"]), int(match["last"] or match["first"]) + 1) if match else range(0)
        if match and not span:
            raise SetupError(f"the range {word} runs backwards; write {match['last']}-{match['first']}")
        if not span:
            raise SetupError(
                f"{word!r:.40} is not a seed; give whole numbers, 0 or more, or ranges, with commas between them, "
                "as in 42-51, 60"
            )
        if len(seeds) + len(span) > MAX_RUNS:
            raise SetupError(f"{word} makes more than {MAX_RUNS:,} seeds; give fewer")
        seeds += span
    return seeds


def format_seeds(seeds: Iterable[int]) -> str:
    """Return seeds as `parse_seeds` reads them, such as `42-51, 60`. A long list is cut short."""
    spans: list[list[int]] = []
    for seed in sorted(set(seeds)):
        if not spans or seed != spans[-1][-1] + 1:
            spans.append([])
        spans[-1].append(seed)
    words = [
        # Earlier releases stored negative seeds.
        f"{span[0]}{' to ' if span[0] < 0 else '-'}{span[-1]}" if len(span) > 1 else str(span[0])
        for span in spans[:_MAX_SPANS]
    ]
    more = sum(map(len, spans[_MAX_SPANS:]))
    return ", ".join(words) + (f" and {more:,} more" if more else "")


def name_seeds(seeds: Iterable[int]) -> str:
    """Return words such as "seed 42" or "seeds 42-51"."""
    distinct = set(seeds)
    return f"{'seed' if len(distinct) == 1 else 'seeds'} {format_seeds(distinct)}"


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


_BUILT_IN = tuple(
    SweepPolicy(name, policy.paper_label or name, flags.parse_policy(f"-{name} 1000 {policy.paper_flags}"))
    for name, policy in POLICIES.items()
)


def _validate(model: type[_Model], mapping: Any, place: Place) -> tuple[_Model, Callable[..., Place]]:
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


def _by_name(
    at: Callable[..., Place], items: list[Any], what: str, parse: Callable[..., list[_Item]]
) -> dict[Any, _Item]:
    """Return the entries that a list's items stand for. There must be some, and no two of one name."""
    found: dict[Any, _Item] = {}
    for index, item in enumerate(items):
        if item is None:
            continue
        with at(index).in_errors():
            for entry in parse(item, at(index)):
                name = entry.label if isinstance(entry, SweepPolicy) else getattr(entry, "name", entry)
                if name in found:
                    raise SetupError(f"there is already a {what} called {name}; remove or rename one")
                if len(found) == MAX_RUNS:
                    raise SetupError(f"there are more than {MAX_RUNS:,} entries; give fewer")
                found[name] = entry
    if not found:
        raise at().error(f"the list is empty; give at least one {what}")
    return found


def _policies(sweep_file: Path, item: Any, place: Place) -> list[SweepPolicy]:
    if isinstance(item, dict):
        return [_policy_entry(sweep_file, item, place)]
    if item.endswith(".py"):
        file = _policy_file(item, sweep_file)
        return [SweepPolicy(file.stem, file.stem, Settings(), file)]
    return [find_policy(word, _BUILT_IN) for word in _words(item)]


def _policy_entry(sweep_file: Path, item: dict[Any, Any], place: Place) -> SweepPolicy:
    entry, at = _validate(_PolicyEntry, item, place)
    with at("name").in_errors():
        check_name(entry.name)
        if entry.args is None and entry.file is None:
            return find_policy(entry.name, _BUILT_IN)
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


def _words(text: str) -> list[str]:
    return re.findall(r"[^,;\s]+", text)
