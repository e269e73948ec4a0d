"""Collect Kueue's queues as objects that a replay reads, with GPU quotas in cards."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import yaml

from nightrig.simulator.inputs import objects
from nightrig.simulator.inputs.capture.cards import GPU_RESOURCES, SHARED_GPU
from nightrig.simulator.inputs.capture.header import Header
from nightrig.simulator.inputs.capture.requests import Converter
from nightrig.simulator.inputs.objects import NVIDIA_GPU
from nightrig.simulator.inputs.validation import Milli, Model, Number, Place, Text, validate
from nightrig.simulator.model import WHOLE_GPU, Labels

GROUP = "kueue.x-k8s.io"
KINDS = ("ResourceFlavor", "WorkloadPriorityClass", "Cohort", "ClusterQueue", "LocalQueue")

_LIMITS = ("nominalQuota", "borrowingLimit", "lendingLimit")
# The fields of a spec that name another object, and its kind.
_REFERENCES = {"cohort": "Cohort", "cohortName": "Cohort", "parentName": "Cohort", "clusterQueue": "ClusterQueue"}
_WITHOUT_NAMES = ("queueingStrategy", "preemption", "flavorFungibility", "stopPolicy", "fairSharing", "admissionScope")


class _Quota(Model):
    name: Text
    nominal_quota: Milli = 0
    borrowing_limit: Milli | None = None
    lending_limit: Milli | None = None


class _FlavorQuotas(Model):
    name: Text
    resources: tuple[_Quota, ...]


class _Group(Model):
    covered_resources: tuple[Text, ...]
    flavors: tuple[_FlavorQuotas, ...]


class _Spec(Model):
    """What is read of the spec of any of the kinds."""

    resource_groups: tuple[_Group, ...] = ()
    node_labels: dict[str, Text] = {}  # noqa: RUF012 (pydantic copies it)
    cluster_queue: Text = ""


class _Object(Model):
    api_version: Text = f"{GROUP}/v1beta2"
    spec: _Spec = _Spec()
    value: Number = 0


class _Entry(NamedTuple):
    manifest: dict[str, Any]  # Without its status and the server's fields.
    parsed: _Object
    place: Place


class Queues:
    """Collects the objects of `KINDS`."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, str, str], _Entry] = {}  # By kind, namespace and name.

    def add(self, manifest: Any, header: Header, place: Place) -> None:
        parsed, kind = validate(_Object, manifest, place.at), manifest["kind"]
        if not header.metadata.name:
            raise place.error("the name is empty; give one")
        namespace = header.namespace if kind == "LocalQueue" else ""
        metadata = {"name": header.metadata.name, "namespace": namespace, "labels": header.metadata.labels}
        kept = {"apiVersion": parsed.api_version, "kind": kind, "metadata": {k: v for k, v in metadata.items() if v}}
        kept |= {key: manifest[key] for key in ("spec", "value", "description") if manifest.get(key) is not None}
        self._entries[kind, namespace, header.metadata.name] = _Entry(kept, parsed, place)

    def count(self, kind: str) -> int:
        return sum(key[0] == kind for key in self._entries)

    def has_cluster_queue(self, name: str) -> bool:
        return ("ClusterQueue", "", name) in self._entries

    def cluster_queue(self, namespace: str, local_queue: str) -> str:
        """Return the name of a LocalQueue's ClusterQueue, or nothing if it is unknown."""
        entry = self._entries.get(("LocalQueue", namespace, local_queue))
        return entry.parsed.spec.cluster_queue if entry else ""

    def priority(self, class_name: str) -> int | None:
        entry = self._entries.get(("WorkloadPriorityClass", "", class_name))
        return int(entry.parsed.value) if entry else None

    def node_labels(self, flavor: str) -> Labels:
        entry = self._entries.get(("ResourceFlavor", "", flavor))
        return tuple(sorted(entry.parsed.spec.node_labels.items())) if entry else ()

    def flavors(self, cluster_queue: str, resource: str) -> list[str]:
        """Return the flavors from which a ClusterQueue gives a resource."""
        entry = self._entries.get(("ClusterQueue", "", cluster_queue))
        groups = entry.parsed.spec.resource_groups if entry else ()
        return [flavor.name for group in groups if resource in group.covered_resources for flavor in group.flavors]

    def in_cards(self, converter: Converter, unmodelled: objects.Unmodelled) -> list[dict[str, Any]]:
        """Return the objects, with quotas for slices converted. There are none without a ClusterQueue."""
        if not self.count("ClusterQueue"):
            return []
        converted = list(self._missing_flavors(unmodelled))
        gpu_flavors = {
            flavor.name
            for entry in self._entries.values()
            for group in entry.parsed.spec.resource_groups
            if {*GPU_RESOURCES, objects.GPU_COUNT}.intersection(group.covered_resources)
            for flavor in group.flavors
        }
        for key in sorted(self._entries, key=lambda key: (KINDS.index(key[0]), key)):
            manifest, parsed, place = self._entries[key]
            manifest = copy.deepcopy(manifest)
            if parsed.spec.node_labels and key[2] in gpu_flavors:
                _select_by_model(manifest["spec"], converter.models(self.node_labels(key[2])), unmodelled, place)
            if parsed.spec.resource_groups:
                groups = manifest["spec"]["resourceGroups"]
                for group in groups:
                    self._convert_group(group, converter, unmodelled, place)
                _merge_gpu_groups(groups, unmodelled, place)
            converted.append(manifest)
        return converted

    def _missing_flavors(self, unmodelled: objects.Unmodelled) -> Iterator[dict[str, Any]]:
        users = {
            flavor.name: entry
            for entry in self._entries.values()
            for group in entry.parsed.spec.resource_groups
            for flavor in group.flavors
        }
        for name, user in sorted(users.items(), key=lambda pair: pair[0]):
            if ("ResourceFlavor", "", name) not in self._entries:
                unmodelled.note(f"its ResourceFlavor {name!r:.80} is missing; one for any node is written", user.place)
                yield {"apiVersion": user.parsed.api_version, "kind": "ResourceFlavor", "metadata": {"name": name}}

    def _convert_group(
        self, group: dict[str, Any], converter: Converter, unmodelled: objects.Unmodelled, place: Place
    ) -> None:
        """Replace each flavor's quotas for slices with one quota for `NVIDIA_GPU`, in cards."""
        for flavor in group["flavors"]:
            quotas = [quota for quota in flavor["resources"] if quota["name"] in GPU_RESOURCES]
            in_milli = []
            for quota in quotas:
                slicings = converter.slicings(quota["name"], self.node_labels(str(flavor["name"])))
                slices = {each.slices for each in slicings}
                if len(slices) > 1:
                    message = "a flavor's nodes slice their cards differently; its quota counts the largest slices"
                    unmodelled.note(message, place)
                if any(each.memory_mib for each in slicings):
                    message = "a quota of HAMi's slices limits the number of pods, which a quota in cards does not"
                    unmodelled.note(message, place)
                stated = _Quota.model_validate(quota).model_dump(by_alias=True, exclude_none=True)
                in_milli.append({key: stated[key] // min(slices) for key in _LIMITS if key in stated})
                if len(quotas) == 1 and quota["name"] == NVIDIA_GPU and min(slices) == 1:
                    in_milli.clear()  # It is in cards already, and stays as it was written.
            if in_milli:
                limited = [key for key in _LIMITS if all(key in each for each in in_milli)]
                total = {key: _quantity(sum(each[key] for each in in_milli)) for key in limited}
                position = flavor["resources"].index(quotas[0])
                flavor["resources"] = [quota for quota in flavor["resources"] if quota not in quotas]
                flavor["resources"].insert(position, {"name": NVIDIA_GPU, **total})
        covered = (NVIDIA_GPU if name == SHARED_GPU else name for name in group["coveredResources"])
        group["coveredResources"] = list(dict.fromkeys(covered))


def _select_by_model(spec: dict[str, Any], models: set[str], unmodelled: objects.Unmodelled, place: Place) -> None:
    """Make a flavor name the model of the nodes that it selects, since a trace's nodes have no labels.

    A replay takes the first label that looks like a model, and the value of one such as `gpu-type` need not be one.
    """
    if len(models) > 1 or "" in models:
        del spec["nodeLabels"]
        unmodelled.note("its nodeLabels stand for no single GPU model, so the flavor is written for any node", place)
    elif models:
        (model,), labels = models, spec["nodeLabels"]
        key = next((each for each in objects.MODEL_LABELS if labels.get(each) == model), objects.NVIDIA_MODEL)
        spec["nodeLabels"] = {key: model} | {name: value for name, value in labels.items() if name != key}


def _merge_gpu_groups(groups: list[dict[str, Any]], unmodelled: objects.Unmodelled, place: Place) -> None:
    """Join the groups of whole cards and of slices, since a resource may be in only one."""
    with_gpus = [group for group in groups if NVIDIA_GPU in group["coveredResources"]]
    if len(with_gpus) < 2:
        return
    source, *_, target = sorted(with_gpus, key=lambda group: len(group["coveredResources"]))
    unmodelled.note(f"its resource groups for {NVIDIA_GPU} and {SHARED_GPU} are joined into one", place)
    pattern = [quota for flavor in target["flavors"][:1] for quota in flavor["resources"]]
    for flavor in source["flavors"]:
        own = {quota["name"]: quota for quota in flavor["resources"] if quota["name"] == NVIDIA_GPU}
        target["flavors"].append({"name": flavor["name"], "resources": [{**own.get(q["name"], q)} for q in pattern]})
        flavor["resources"] = [quota for quota in flavor["resources"] if quota["name"] != NVIDIA_GPU]
    source["coveredResources"].remove(NVIDIA_GPU)
    if not source["coveredResources"]:
        groups.remove(source)


def _quantity(milli: int) -> str:
    return f"{milli}m" if milli % WHOLE_GPU else str(milli // WHOLE_GPU)


class Pseudonyms:
    """Gives each name a number, in the order of first use."""

    def __init__(self) -> None:
        self._by_kind: dict[str, dict[str, str]] = {}

    def of(self, kind: str, name: str) -> str:
        known = self._by_kind.setdefault(kind, {})
        return name and known.setdefault(name, f"{kind.lower()}-{len(known)}")


def anonymized(manifest: Mapping[str, Any], pseudonyms: Pseudonyms) -> dict[str, Any]:
    """Return an object with its names replaced, and without the fields that could hold others."""
    kind, metadata, spec = manifest["kind"], manifest["metadata"], manifest.get("spec", {})
    new = {key: spec[key] for key in _WITHOUT_NAMES if key in spec}
    new |= {key: pseudonyms.of(other, str(spec[key])) for key, other in _REFERENCES.items() if spec.get(key)}
    if models := {key: value for key, value in (spec.get("nodeLabels") or {}).items() if key in objects.MODEL_LABELS}:
        new["nodeLabels"] = models
    if "namespaceSelector" in spec:
        new["namespaceSelector"] = {}
    for group in spec.get("resourceGroups") or ():
        flavors = [each | {"name": pseudonyms.of("ResourceFlavor", str(each["name"]))} for each in group["flavors"]]
        new.setdefault("resourceGroups", []).append(group | {"flavors": flavors})
    names = {"name": pseudonyms.of(kind, metadata["name"])}
    if "namespace" in metadata:
        names["namespace"] = pseudonyms.of("Namespace", metadata["namespace"])
    content = {"value": manifest.get("value", 0)} if kind == "WorkloadPriorityClass" else {"spec": new}
    return {"apiVersion": manifest["apiVersion"], "kind": kind, "metadata": names, **content}


def render(manifests: list[dict[str, Any]]) -> bytes:
    return yaml.safe_dump_all(manifests, sort_keys=False).encode()
