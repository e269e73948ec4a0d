"""Count a node's physical GPUs, where time-slicing, MPS or HAMi advertise each as several."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from nightrig.simulator.inputs import objects
from nightrig.simulator.inputs.objects import NVIDIA_GPU
from nightrig.simulator.inputs.validation import Count, Flag, Model, Place, Quantity, Text, validate
from nightrig.simulator.model import Node

SHARED_GPU = "nvidia.com/gpu.shared"  # The device plugin's name for slices under `renameByDefault`.
GPU_RESOURCES = (NVIDIA_GPU, SHARED_GPU)

_CARD_COUNT = "nvidia.com/gpu.count"
_REPLICA_LABELS = ("nvidia.com/gpu.replicas", "cloud.google.com/gke-max-shared-clients-per-gpu")
_HAMI_REGISTERS = ("hami.io/node-nvidia-register", "4pd.io/node-nvidia-register")
_HAMI_FIELDS = ("id", "count", "devmem", "devcore", "type", "numa", "health")


class Slicing(NamedTuple):
    """How a node divides each card for one resource. Memory and cores are 0 unless HAMi does it."""

    slices: int = 1
    memory_mib: int = 0
    cores: int = 0


class Host(NamedTuple):
    """A node, with its GPUs counted in cards, and its slicing for each GPU resource that it offers."""

    node: Node
    slicing: Mapping[str, Slicing]


class _HamiDevice(Model):
    count: Count
    devmem: Count
    devcore: Count = 100
    type: Text = ""
    health: Flag = False  # HAMi's JSON leaves out what is false.


def read_host(manifest: Any, place: Place, unmodelled: objects.Unmodelled) -> Host:
    node = validate(Model, manifest, place.at)
    metadata, status = node.part("metadata", Model, place), node.part("status", Model, place)
    key = "allocatable" if "allocatable" in status.extra else "capacity"
    offered = _gpu_amounts(status, key, place.at("status"))
    if not offered:
        return Host(objects.node(manifest, place, unmodelled), {})
    devices = _hami_devices(metadata, place.at("metadata"))
    gpu_model = ""
    # HAMi leaves its annotation behind when it is removed, and the node then offers whole cards again.
    if devices and NVIDIA_GPU in offered and (offered[NVIDIA_GPU] > len(devices) or devices[0].count == 1):
        smallest = min(devices, key=lambda device: device.devmem)
        slicing = {NVIDIA_GPU: Slicing(smallest.count, smallest.devmem, smallest.devcore or 100)}
        cards = min(sum(device.health for device in devices), -(-offered[NVIDIA_GPU] // smallest.count))
        gpu_model = smallest.type.removeprefix("NVIDIA-").replace(" ", "-")
        if len({(device.type, device.devmem) for device in devices}) > 1:
            unmodelled.note("the node has unlike cards, which are all counted as its smallest", place)
    else:
        capacity = offered | _gpu_amounts(status, "capacity", place.at("status"))
        slicing = _time_slicing(metadata, offered, capacity, place.at("metadata"))
        cards = sum(-(-offered[name] // each.slices) for name, each in slicing.items())
        if any(offered[name] % each.slices for name, each in slicing.items()):
            unmodelled.note("the node's slices do not make whole cards, so its cards are rounded up", place)
    in_cards = manifest | {"status": {key: status.extra[key] | {NVIDIA_GPU: cards}}}
    found = objects.node(in_cards, place, unmodelled)
    return Host(found._replace(model=found.model or gpu_model), slicing)


def _gpu_amounts(status: Model, key: str, place: Place) -> dict[str, int]:
    size = status.part(key, Model, place)
    amounts = {name: size.part(name, Quantity, place.at(key)) for name in GPU_RESOURCES if name in size.extra}
    return {name: amount for name, amount in amounts.items() if amount}


def _time_slicing(
    metadata: Model, offered: Mapping[str, int], capacity: Mapping[str, int], place: Place
) -> dict[str, Slicing]:
    """Return the slicing that the labels of GPU Feature Discovery or GKE describe."""
    labels, place = metadata.part("labels", Model, place), place.at("labels")

    def number(label: str) -> int:
        return labels.part(label, Count, place) if label in labels.extra else 0

    sliced = SHARED_GPU if SHARED_GPU in offered else NVIDIA_GPU
    cards = number(_CARD_COUNT) - (capacity.get(NVIDIA_GPU, 0) if sliced == SHARED_GPU else 0)
    slices = max(map(number, _REPLICA_LABELS))
    # The labels can lag behind the device plugin, in either direction.
    if cards > 0 and capacity[sliced] % cards == 0 and (slices <= 1 or capacity[sliced] == cards):
        slices = capacity[sliced] // cards
    is_shared = sliced == SHARED_GPU or str(labels.extra.get(objects.NVIDIA_MODEL)).endswith("-SHARED")
    if is_shared and not slices:
        raise place.error(f"its GPUs are shared, but no label says into how many slices; add {_REPLICA_LABELS[0]}")
    return dict.fromkeys(offered, Slicing()) | {sliced: Slicing(slices or 1)}


def _hami_devices(metadata: Model, place: Place) -> list[_HamiDevice]:
    """Return the cards in HAMi's annotation, which is JSON or, in earlier releases, fields between commas."""
    annotations = metadata.part("annotations", Model, place)
    key = next(filter(annotations.extra.get, _HAMI_REGISTERS), None)
    if key is None:
        return []
    text, place = annotations.part(key, Text, place.at("annotations")), place.at("annotations", key)
    try:
        if text.startswith("["):
            entries = json.loads(text)
        else:
            entries = [_hami_entry(entry.split(",")) for entry in text.split(":") if entry.strip()]
        devices = [_HamiDevice.model_validate(entry) for entry in entries]
    except (ValueError, RecursionError):
        devices = []
    if not devices or not all(device.count and device.devmem for device in devices):
        raise place.error(f"{key} is {text!r:.60}, not HAMi's list of cards; restart HAMi's device plugin there")
    return devices


def _hami_entry(fields: list[str]) -> dict[str, str]:
    names = [name for name in _HAMI_FIELDS if name != "numa" or len(fields) >= len(_HAMI_FIELDS)]
    return dict(zip(names, fields, strict=False))
