"""Turn what a pod asks for in slices into a fraction of a card, and its choice of nodes into GPU models."""

import functools
from collections.abc import Collection
from typing import NamedTuple

from nightrig.simulator.inputs import objects
from nightrig.simulator.inputs.capture.cards import SHARED_GPU, Host, Slicing
from nightrig.simulator.inputs.objects import NVIDIA_GPU, Template
from nightrig.simulator.inputs.validation import Model, Place, Quantity, validate
from nightrig.simulator.model import MAX_GPUS, WHOLE_GPU, Labels, Pod

_HAMI_RESOURCES = ("nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores")
RESOURCES = (SHARED_GPU, *_HAMI_RESOURCES)  # Those that a capture models, and other input does not.
_HAMI_GIVEN = "hami.io/vgpu-devices-allocated"
_HAMI_TYPES = "nvidia.com/use-gputype"
_HAMI_NOT_TYPES = "nvidia.com/nouse-gputype"


class _Ask(NamedTuple):
    """A container's request: slices, and under HAMi what it needs of each one's card."""

    slices: int
    memory_mib: int
    memory_percent: int
    cores: int


class _Choice(NamedTuple):
    """What limits a pod's GPU nodes. An empty resource stands for any."""

    selector: Labels = ()
    resource: str = ""
    needs_hami: bool = False
    types: tuple[str, ...] = ()
    not_types: tuple[str, ...] = ()


class Request(NamedTuple):
    """A pod as it was read. Its GPUs can be counted only when the nodes are known."""

    pod: Pod
    place: Place
    choice: _Choice
    asks: tuple[_Ask, ...]  # By container.
    ends_first: tuple[bool, ...]


def read(template: Template, place: Place, owner: Model, owner_place: Place) -> Request:
    """Return the request of a pod, or of a template under its owner's name."""
    pod = objects.from_template(template, place, owner, owner_place)
    annotations = template.metadata.part("annotations", Model, place.at("metadata")).extra
    inherited = owner.part("annotations", Model, owner_place.at("metadata")).extra
    asks, resource = [], NVIDIA_GPU
    for container in template.spec.all_containers:
        stated = container.resources.limits.extra | container.resources.requests.extra
        shared, *of_card = (
            validate(Quantity, stated[name], place.at("spec", name).at) if name in stated else 0 for name in RESOURCES
        )
        resource = SHARED_GPU if shared else resource
        # HAMi's webhook adds one GPU to a container that asks only for memory or cores.
        asks.append(_Ask(shared or container.resources.request("gpus") or int(any(of_card)), *of_card))
    if objects.GPU_COUNT in inherited | annotations or not any(ask.slices for ask in asks):
        return Request(pod, place, _Choice(pod.node_selector), (), ())
    if (slices := objects.peak(template.spec.ends_first, [ask.slices for ask in asks])) > MAX_GPUS:
        raise place.at("spec").error(f"it asks for {slices:,} GPUs or slices; the limit is {MAX_GPUS}")
    needs_hami = any(any(ask[1:]) for ask in asks)
    if not any(ask.memory_mib or ask.memory_percent for ask in asks):
        asks = [ask._replace(memory_mib=_given_memory(str(annotations.get(_HAMI_GIVEN)))) for ask in asks]
    types, not_types = (_words(annotations.get(key, "")) for key in (_HAMI_TYPES, _HAMI_NOT_TYPES))
    choice = _Choice(pod.node_selector, resource, needs_hami, types, not_types)
    return Request(pod, place, choice, tuple(asks), template.spec.ends_first)


class Converter:
    """Converts requests and quotas for one cluster's nodes."""

    def __init__(self, hosts: Collection[Host], unmodelled: objects.Unmodelled) -> None:
        self._hosts = {host.node.name: host for host in hosts if host.node.gpu}
        self._without_gpus = [host for host in hosts if not host.node.gpu]
        self._unmodelled = unmodelled
        self._gpu_spec = functools.cache(self._find_gpu_spec)
        self._slicings = functools.cache(self._find_slicings)

    def sized(self, request: Request, node_name: str, flavors: tuple[Labels, ...] = ()) -> Pod:
        """Return the pod with its GPUs in cards: those of its node, or else of the nodes that it could go to.

        `flavors` are the node labels of the Kueue flavors that it may get.
        """
        if not request.asks:
            return request.pod
        host = self._hosts.get(node_name)
        own = host.slicing.get(request.choice.resource) if host else None
        slicings = {own} if own else self._slicings(request.choice, flavors)
        sizes = {objects.peak(request.ends_first, [_milli(ask, each) for ask in request.asks]) for each in slicings}
        if len(sizes) > 1:
            message = "it has no node, and its share of a card depends on the node; the largest is taken"
            self._unmodelled.note(message, request.place)
        milli = max(sizes)
        if milli % WHOLE_GPU and (milli > WHOLE_GPU or any(ask.slices > 1 and any(ask[1:]) for ask in request.asks)):
            message = "a trace cannot hold shares of several cards; they are added up, and above one card rounded up"
            self._unmodelled.note(message, request.place)
        return request.pod._replace(num_gpu=-(-milli // WHOLE_GPU), gpu_milli=min(milli, WHOLE_GPU))

    def traced(self, request: Request, node_name: str, flavors: tuple[Labels, ...] = ()) -> Pod:
        """Return the sized pod with GPU models in place of its choice of nodes, since a trace has no labels."""
        pod = self.sized(request, node_name, flavors)
        spec, exact = pod.gpu_spec, False
        if pod.num_gpu and not spec:
            spec, exact = self._gpu_spec(request.choice)
        if pod.node_selector and not exact:
            what = "nodeSelector, beyond a GPU pod's choice of models,"
            self._unmodelled.add(what, request.place.at("spec", "nodeSelector"))
        return pod._replace(name=pod.key, gpu_spec=spec)

    def slicings(self, resource: str, selector: Labels) -> Collection[Slicing]:
        """Return the ways in which the nodes with these labels slice a resource."""
        return self._slicings(_Choice(selector, resource), ())

    def models(self, selector: Labels) -> set[str]:
        """Return the models of the GPU nodes with these labels, and "" if a model would only exclude CPU nodes."""
        chosen = self._chosen(_Choice(selector))
        is_general = len(chosen) == len(self._hosts) and any(_has(host, selector) for host in self._without_gpus)
        return {host.node.model for host in chosen} | ({""} if is_general else set())

    def _chosen(self, choice: _Choice) -> list[Host]:
        hosts = list(self._hosts.values())
        if choice.resource:  # Nodes with Alibaba's count of GPUs have no slicing, and take requests for whole ones.
            hosts = [host for host in hosts if choice.resource in (host.slicing or [NVIDIA_GPU])]
        if choice.needs_hami:
            hosts = [host for host in hosts if any(each.memory_mib for each in host.slicing.values())] or hosts
        return [host for host in hosts if _has(host, choice.selector) and _is_of_type(host.node.model, choice)]

    def _find_slicings(self, choice: _Choice, flavors: tuple[Labels, ...]) -> set[Slicing]:
        chosen = self._chosen(choice)
        in_flavors = [host for host in chosen if any(_has(host, labels) for labels in flavors)]
        return {host.slicing.get(choice.resource, Slicing()) for host in in_flavors or chosen} or {Slicing()}

    def _find_gpu_spec(self, choice: _Choice) -> tuple[str, bool]:
        """Return a `gpu_spec`, and whether it selects exactly the same nodes."""
        everywhere = [host.node.model for host in self._hosts.values()]
        selected = [host.node.model for host in self._chosen(choice)]
        models = set(selected)
        if not models:
            return "absent" if everywhere or choice.selector else "", True
        if "" in models or models == set(everywhere):
            return "", len(selected) == len(everywhere)
        return "|".join(sorted(models)), len(selected) == sum(model in models for model in everywhere)


def _milli(ask: _Ask, slicing: Slicing) -> int:
    """Return a container's milli-GPU. It is rounded down, so that pods that share a card still fit on one."""
    if not ask.slices:
        return 0
    if not slicing.memory_mib:
        return max(1, WHOLE_GPU * ask.slices // slicing.slices)
    # Under HAMi each slice is on a card of its own, and takes all of its memory unless it asks for less.
    memory = WHOLE_GPU * ask.memory_mib // slicing.memory_mib if ask.memory_mib else 10 * (ask.memory_percent or 100)
    cores = WHOLE_GPU if ask.cores >= 100 else WHOLE_GPU * ask.cores // slicing.cores
    return ask.slices * min(WHOLE_GPU, max(1, memory, cores, WHOLE_GPU // slicing.slices))


def _given_memory(annotation: str) -> int:
    """Return the MiB that HAMi gave the pod on its first card, which shows a cluster's own default, or 0."""
    fields = annotation.split(",")
    return int(fields[2]) if len(fields) > 3 and fields[2].isdecimal() and len(fields[2]) < 10 else 0


def _words(annotation: object) -> tuple[str, ...]:
    return tuple(filter(None, (word.strip().upper().replace(" ", "-") for word in str(annotation).split(","))))


def _has(host: Host, labels: Labels) -> bool:
    return set(labels) <= host.node.all_labels.items()


def _is_of_type(model: str, choice: _Choice) -> bool:
    """Match as HAMi does, by part of the name."""
    is_wanted = not choice.types or any(word in model.upper() for word in choice.types)
    return is_wanted and not any(word in model.upper() for word in choice.not_types)
