"""Read Kueue's objects, in `v1beta2` or `v1beta1`, and warn by name about each field that a replay does not model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, AliasChoices, Field

from nightrig import yamlfile
from nightrig.errors import SetupError
from nightrig.simulator.inputs import csv_traces, manifests
from nightrig.simulator.inputs.objects import Unmodelled
from nightrig.simulator.inputs.validation import Milli, Model, Place, Text, validate
from nightrig.simulator.model import MAX_MODELS, MIB

# The resources that a job asks for, with the thousandths in one unit of its request. A file uses one of the GPUs.
_GPUS = ("nvidia.com/gpu", "amd.com/gpu", "alibabacloud.com/gpu-count")
_OTHER_RESOURCES = {"cpu": 1, "memory": 1000 * MIB, "pods": 1000}
# As in nvidia.com/gpu.product, cloud.google.com/gke-accelerator and alibabacloud.com/gpu-card-model.
_MODEL_LABEL = re.compile(r"(.*(gpu|accelerator)[^/]*(model|product|type|name)|.*accelerator|model)", re.IGNORECASE)
_DEFAULTS = (
    ("stopPolicy", "None"),
    ("fairSharing", {"weight": 1}),
    ("fairSharing", {"weight": "1"}),
    ("admissionScope", {"admissionMode": "NoAdmissionFairSharing"}),
)
_Spec = TypeVar("_Spec", bound=Model)


def parse_priority(text: str) -> int:
    value = csv_traces.parse_number(text, "priority", "a whole number")
    if value != int(value) or not -(2**31) <= value < 2**31:
        raise ValueError(f"priority is {text}; give a whole number from {-(2**31):,} to {2**31 - 1:,}")
    return int(value)


def _one_of(*choices: str, **older: str) -> AfterValidator:
    """Accept the choices in any letter case, and the `older` names of some."""
    known = {name.lower(): older.get(name, name) for name in (*choices, *older)}

    def check(text: str) -> str:
        if text.lower() not in known:
            raise ValueError(f"is {text!r:.60}; write one of {', '.join(choices)}")
        return known[text.lower()]

    return AfterValidator(check)


def _check_priority(text: str) -> int:
    try:
        return parse_priority(text)
    except ValueError as error:
        raise ValueError(str(error).removeprefix("priority")) from None


_Priority = Annotated[Text, AfterValidator(_check_priority)]
_SEARCH = ("MayStopSearch", "TryNextFlavor")


class ResourceQuota(Model):
    name: Text
    nominal_quota: Milli
    borrowing_limit: Milli | None = None
    lending_limit: Milli | None = None


class FlavorQuotas(Model):
    name: Text
    resources: tuple[ResourceQuota, ...]


class ResourceGroup(Model):
    covered_resources: tuple[Text, ...]
    flavors: tuple[FlavorQuotas, ...]


class _BorrowWithinCohort(Model):
    policy: Annotated[Text, _one_of("Never", "LowerPriority")] = "Never"
    max_priority_threshold: _Priority | None = None


class _Preemption(Model):
    within_cluster_queue: Annotated[Text, _one_of("Never", "LowerPriority", "LowerOrNewerEqualPriority")] = "Never"
    reclaim_within_cohort: Annotated[Text, _one_of("Never", "LowerPriority", "Any")] = "Never"
    borrow_within_cohort: _BorrowWithinCohort = _BorrowWithinCohort()


class _Fungibility(Model):
    when_can_borrow: Annotated[Text, _one_of(*_SEARCH, Borrow="MayStopSearch")] = "MayStopSearch"
    when_can_preempt: Annotated[Text, _one_of(*_SEARCH, Preempt="MayStopSearch")] = "TryNextFlavor"
    preference: Annotated[Text, _one_of("BorrowingOverPreemption", "PreemptionOverBorrowing")] = ""


class Cohort(Model):
    """The spec of a Cohort."""

    parent: Text = Field(default="", validation_alias="parentName")
    resource_groups: tuple[ResourceGroup, ...] = ()


class ClusterQueue(Cohort):
    """The spec of a ClusterQueue. Like a cohort it holds quota, and its parent is its cohort."""

    parent: Text = Field(default="", validation_alias=AliasChoices("cohortName", "cohort"))
    queueing_strategy: Annotated[Text, _one_of("BestEffortFIFO", "StrictFIFO")] = "BestEffortFIFO"
    preemption: _Preemption = _Preemption()
    flavor_fungibility: _Fungibility = _Fungibility()


class _Flavor(Model):
    node_labels: Model = Model()


class _LocalQueue(Model):
    cluster_queue: Text


class _Metadata(Model):
    name: Text
    namespace: Text = "default"


@dataclass(frozen=True)
class Queues:
    """The objects of a file, by name. Many replays can share them."""

    source: str = ""
    cluster_queues: dict[str, ClusterQueue] = field(default_factory=dict)
    cohorts: dict[str, Cohort] = field(default_factory=dict)  # With those that are only named.
    flavors: dict[str, str] = field(default_factory=dict)  # Each one's GPU model, or "" for all nodes.
    local_queues: dict[str, str] = field(default_factory=dict)  # By namespace/name: its ClusterQueue.
    priority_classes: dict[str, int] = field(default_factory=dict)
    # A sentence on each thing that is ignored. The repr identifies stored replays, so wording stays out of it.
    unmodelled: list[str] = field(default_factory=list, repr=False, compare=False)

    @property
    def resources(self) -> dict[str, int]:
        """Return the names of a job's four resources, each with the thousandths in one unit of its request."""
        groups = [group for queue in self.cluster_queues.values() for group in queue.resource_groups]
        covered = {name for group in groups for name in group.covered_resources}
        return {next((name for name in _GPUS if name in covered), _GPUS[0]): 1, **_OTHER_RESOURCES}

    def model_groups(self, queue: Cohort) -> list[ResourceGroup]:
        """Return the groups that jobs use and whose flavors are tied to GPU models."""
        used = (group for group in queue.resource_groups if self.resources.keys() & group.covered_resources)
        return [group for group in used if any(self.flavors[flavor.name] for flavor in group.flavors)]


def read(path: Path, *, warn: bool = True) -> Queues:
    """Read a file, or a folder of YAML files."""
    reader = _Reader(Queues(str(path)))
    for source in manifests.files(path) if path.is_dir() else [path]:
        for document in yamlfile.read(source, max_bytes=manifests.MAX_BYTES):
            reader.add(document.value, Place(document))
    if not reader.found.cluster_queues:
        raise SetupError(f"{path}: no ClusterQueue in it; add one, or leave the queues out for a replay with no quota")
    reader.check()
    reader.found.unmodelled.extend(reader.unmodelled.messages())
    if warn:
        reader.unmodelled.warn()
    return reader.found


class _Reader:
    def __init__(self, found: Queues) -> None:
        self.found = found
        self.unmodelled = Unmodelled()
        self._places: dict[tuple[str, str], Place] = {}

    def add(self, manifest: Any, place: Place) -> None:
        kind = manifests.kind_of(manifest, place)
        if not kind:
            raise place.error("this is not a Kubernetes object; give it a kind, such as ClusterQueue")
        if kind.endswith("List"):
            for item, item_place in manifests.list_items(manifest, place):
                self.add(item, item_place)
        elif kind in (
            "ClusterQueue",
            "Cohort",
            "ResourceFlavor",
            "LocalQueue",
            "WorkloadPriorityClass",
            "PriorityClass",
        ):
            self._add_object(kind, validate(Model, manifest, place.at), place)
        elif kind != "Namespace":
            self.unmodelled.add(f"the kind {kind}", place)

    def check(self) -> None:
        """Check what the objects say about each other, and the rules of Kueue's own validation."""
        found = self.found
        holders = [("Cohort", *item) for item in found.cohorts.items()]
        for kind, name, spec in holders + [("ClusterQueue", *item) for item in found.cluster_queues.items()]:
            place = self._places[kind, name].at("spec")
            self._check_groups(spec, place.at("resourceGroups"))
            if isinstance(spec, ClusterQueue):
                self._check_queue(spec, place)
            seen, parent = set(), spec.parent
            while parent:
                if parent in seen:
                    raise place.error(f"the Cohort {parent!r} is its own ancestor; change a parentName")
                seen.add(parent)
                parent = found.cohorts.setdefault(parent, Cohort()).parent

    def _add_object(self, kind: str, manifest: Model, place: Place) -> None:
        metadata, found = manifest.part("metadata", _Metadata, place), self.found
        name = f"{metadata.namespace}/{metadata.name}" if kind == "LocalQueue" else metadata.name
        with place.at("metadata", "name").in_errors():
            csv_traces.check_name(metadata.name)
        if earlier := self._places.get((kind, name)):
            raise place.error(f"the {kind} {name!r} is already at {earlier}; rename or remove one")
        self._places[kind, name] = place
        if kind.endswith("PriorityClass"):
            value = int(manifest.part("value", _Priority, place))
            if kind != "PriorityClass" or name not in found.priority_classes:
                found.priority_classes[name] = value
            return
        for key in manifest.extra.keys() - {"apiVersion", "kind", "metadata", "spec", "status"}:
            self.unmodelled.add(f"a {kind}'s {key}", place.at(key))
        if kind == "ClusterQueue":
            found.cluster_queues[name] = self._spec(kind, ClusterQueue, manifest, place)
        elif kind == "Cohort":
            found.cohorts[name] = self._spec(kind, Cohort, manifest, place)
        elif kind == "LocalQueue":
            found.local_queues[name] = self._spec(kind, _LocalQueue, manifest, place).cluster_queue
        else:
            labels = self._spec(kind, _Flavor, manifest, place).node_labels
            found.flavors[name] = self._gpu_model(labels, place.at("spec", "nodeLabels"))

    def _spec(self, kind: str, model: type[_Spec], manifest: Model, place: Place) -> _Spec:
        spec = manifest.part("spec", model, place)
        for keys in _other_fields(spec):
            path = ".".join(key for key in keys if isinstance(key, str))
            self.unmodelled.add(f"a {kind}'s spec.{path}", place.at("spec", *keys))
        return spec

    def _gpu_model(self, labels: Model, place: Place) -> str:
        chosen = next(filter(_MODEL_LABEL.fullmatch, labels.extra), None)
        for key in labels.extra.keys() - {chosen}:
            self.unmodelled.add(f"the node label {key} (a flavor selects nodes only by GPU model)", place.at(key))
        return labels.part(chosen, Text, place) if chosen else ""

    def _check_queue(self, queue: ClusterQueue, place: Place) -> None:
        preemption = queue.preemption
        if preemption.borrow_within_cohort.policy != "Never" and preemption.reclaim_within_cohort == "Never":
            raise place.at("preemption").error("borrowWithinCohort needs reclaimWithinCohort; set it, or remove this")
        if len(self.found.model_groups(queue)) > 1:
            problem = "flavors with a GPU model in two resource groups are not modelled; put them into one group"
            raise place.at("resourceGroups").error(problem)

    def _check_groups(self, spec: Cohort, place: Place) -> None:
        resources, flavors = list[str](), list[str]()
        for index, group in enumerate(spec.resource_groups):
            if not 0 < len(group.flavors) <= MAX_MODELS:
                raise place.at(index).error(f"this group has {len(group.flavors)} flavors; give 1 to {MAX_MODELS}")
            for name in group.covered_resources:
                _add_once(resources, name, "resource", place.at(index, "coveredResources"))
                if name not in self.found.resources:
                    self.unmodelled.add(f"the resource {name}", place.at(index, "coveredResources"))
            for position, flavor in enumerate(group.flavors):
                _add_once(flavors, flavor.name, "flavor", place.at(index, "flavors", position))
                self._check_flavor(spec, group, flavor, place.at(index, "flavors", position))

    def _check_flavor(self, spec: Cohort, group: ResourceGroup, flavor: FlavorQuotas, place: Place) -> None:
        if flavor.name not in self.found.flavors:
            raise place.error(f"there is no ResourceFlavor {flavor.name!r}; add it, or correct the name")
        if sorted(quota.name for quota in flavor.resources) != sorted(group.covered_resources):
            covered = ", ".join(group.covered_resources)
            raise place.at("resources").error(f"give one quota for each of coveredResources ({covered}), and no other")
        for index, quota in enumerate(flavor.resources):
            for key, limit in (("borrowingLimit", quota.borrowing_limit), ("lendingLimit", quota.lending_limit)):
                if limit is not None and not spec.parent:
                    parent = "cohortName" if isinstance(spec, ClusterQueue) else "parentName"
                    raise place.at("resources", index, key).error(f"{key} needs a cohort; set {parent}, or remove it")
            if isinstance(spec, ClusterQueue) and (quota.lending_limit or 0) > quota.nominal_quota:
                raise place.at("resources", index, "lendingLimit").error("lendingLimit is above nominalQuota; lower it")


def _add_once(seen: list[str], name: str, what: str, place: Place) -> None:
    if name in seen:
        raise place.error(f"the {what} {name!r} is listed twice in resourceGroups; remove one")
    seen.append(name)


def _other_fields(spec: Model) -> Iterator[tuple[str | int, ...]]:
    """Yield the keys that lead to each field that is not read, unless it is empty or has its default."""
    for key, value in spec.extra.items():
        if value not in ({}, [], "") and (key, value) not in _DEFAULTS:
            yield (key,)
    for name, described in type(spec).model_fields.items():
        value, key = getattr(spec, name), str(described.alias)
        if isinstance(value, tuple):
            for index, item in enumerate(value):
                if isinstance(item, Model):
                    yield from ((key, index, *keys) for keys in _other_fields(item))
        elif isinstance(value, Model) and type(value) is not Model:
            yield from ((key, *keys) for keys in _other_fields(value))
