"""Turn a real cluster's objects into a trace with a sweep file, and into queues and jobs for a replay."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from nightrig.errors import SetupError
from nightrig.simulator.inputs import csv_traces, manifests, objects
from nightrig.simulator.inputs.capture import cards, jobs, queues, requests
from nightrig.simulator.inputs.capture.header import Header
from nightrig.simulator.inputs.capture.jobs import Job
from nightrig.simulator.inputs.validation import Place, validate
from nightrig.simulator.model import WHOLE_GPU, Node, Pod
from nightrig.simulator.policies import POLICIES

SWEEP, JOBS, QUEUES = "sweep.yaml", "jobs.csv", "queues.yaml"
REPLAY_KINDS = {"Job": "batch"} | dict.fromkeys((*queues.KINDS, "Workload"), queues.GROUP)  # With their API groups.

_GROUPS = {"Node": "", "Pod": ""} | REPLAY_KINDS
_WITH_QUEUE = "# Only the captured pods, pending ones included. 1.3 would copy them up to 130% of the GPUs.\ntune: 0"
_WITHOUT_QUEUE = (
    "# No GPU pod was pending, so pods are copied up to 130% of the GPUs. 0 keeps the captured load.\ntune: 1.3"
)
_NAME_KEYS = ("namespace", "name")
_MAX_NAMED = 20  # Of the objects that cannot be read.
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Capture:
    """A cluster's trace, jobs and queues, with the numbers of the pods that were left out."""

    nodes: list[Node]
    pods: list[Pod]
    jobs: list[Job]
    queues: list[dict[str, Any]]
    allocated_gpus: float
    pending_gpus: float
    shared_gpus: int
    finished: int
    daemons: int

    def files(self, *, anonymous: bool) -> dict[str, bytes]:
        nodes, pods, all_jobs, all_queues = self.nodes, self.pods, self.jobs, self.queues
        if anonymous:  # Numbered by size, so that the order reveals nothing about the names.
            nodes = [node._replace(name=f"node-{number:06}") for number, node in enumerate(sorted(nodes, key=_size))]
            pods = [pod._replace(name=f"pod-{number:07}") for number, pod in enumerate(sorted(pods, key=_size))]
            pseudonyms = queues.Pseudonyms()
            all_queues = [queues.anonymized(manifest, pseudonyms) for manifest in all_queues]
            all_jobs = [
                job._replace(pod=job.pod._replace(name=f"job-{n:07}"), queue=pseudonyms.of("ClusterQueue", job.queue))
                for n, job in enumerate(all_jobs)
            ]
        sweep = (
            f"version: 1\nnodes: nodes.csv\ntraces: [pods.csv]\npolicies: [{', '.join(POLICIES)}]\nseeds: 42-51\n"
            f"shuffle: true\n{_WITH_QUEUE if self.pending_gpus else _WITHOUT_QUEUE}\n"
            f"allocated_gpus: {self.allocated_gpus}\n"
        )
        contents = csv_traces.render(nodes, pods)
        if pods:
            contents[SWEEP] = sweep.encode()
        if all_jobs:
            contents[JOBS] = jobs.render(all_jobs)
        if all_queues:
            contents[QUEUES] = queues.render(all_queues)
        return contents


def convert(found: Iterable[tuple[Any, Place]], origin: str) -> Capture:
    """Return the capture of these objects. One that cannot be read is left out, with a warning."""
    collector = _Collector()
    for manifest, place in found:
        collector.add(manifest, place)
    return collector.finish(origin)


class _Collector:
    def __init__(self) -> None:
        self._unmodelled = objects.Unmodelled(modelled=requests.RESOURCES)
        self._hosts: dict[str, cards.Host] = {}
        self._pods: list[requests.Request] = []
        self._daemons: list[requests.Request] = []
        self._jobs, self._queues = jobs.Jobs(self._unmodelled), queues.Queues()
        self._seen: set[tuple[str, str, str]] = set()
        self._problems: list[str] = []
        self._finished = 0
        # Saved output has no date, but nodes report every few minutes.
        self._latest = datetime.min.replace(tzinfo=UTC)

    def add(self, manifest: Any, place: Place) -> None:
        kind, metadata = manifests.kind_of(manifest, place), manifest.get("metadata")
        namespace, name = (str(metadata.get(key) or "") if isinstance(metadata, dict) else "" for key in _NAME_KEYS)
        if isinstance(place.document, str):  # There are no line numbers, so name the object.
            place = Place(f"{place.document}: {kind or 'object'} {'/'.join(filter(None, (namespace, name)))!r:.600}")
        group = str(manifest.get("apiVersion") or "").rpartition("/")[0]
        if kind not in _GROUPS or group not in ("", _GROUPS[kind]):
            self._unmodelled.add(f"the kind {kind}{f' of {group}' if kind in _GROUPS else ''}", place)
            return
        if name and (kind, namespace, name) in self._seen:
            raise place.error(f"the {kind} {name!r} is there twice; give each object once")
        self._seen.add((kind, namespace, name))
        try:
            self._read(kind, manifest, place)
        except SetupError as error:
            self._problems.append(f"{error}. The {kind} is left out{', with its pods' if kind == 'Node' else ''}")

    def finish(self, origin: str) -> Capture:
        converter, daemons = requests.Converter(self._hosts.values(), self._unmodelled), defaultdict(list)
        for request in self._daemons:
            daemons[request.pod.node_name].append(converter.sized(request, request.pod.node_name))
        nodes = [_without_daemons(self._hosts[name].node, daemons[name]) for name in sorted(self._hosts)]
        unread = {name for kind, _, name in self._seen if kind == "Node" and name} - self._hosts.keys()
        pods = [converter.traced(each, each.pod.node_name) for each in self._pods if each.pod.node_name not in unread]
        all_jobs = self._jobs.convert(converter, self._queues, nodes, self._latest)
        if not (nodes and (pods or all_jobs)):
            missing = "running or pending pods" if nodes else "nodes"
            problem = f"{origin}: there are no {missing}; a trace needs both nodes and pods, of all namespaces"
            raise SetupError("\n".join([problem, *self._problems[:_MAX_NAMED]]))
        all_queues = self._queues.in_cards(converter, self._unmodelled)
        self._warn()
        shared = {name for name, host in self._hosts.items() if any(each.slices > 1 for each in host.slicing.values())}
        return Capture(
            nodes=nodes,
            pods=sorted((pod._replace(memory_mib=math.ceil(pod.memory_mib)) for pod in pods), key=lambda pod: pod.name),
            jobs=all_jobs,
            queues=all_queues,
            allocated_gpus=sum(pod.num_gpu * pod.gpu_milli for pod in pods if pod.node_name) / WHOLE_GPU,
            pending_gpus=sum(pod.num_gpu * pod.gpu_milli for pod in pods if not pod.node_name) / WHOLE_GPU,
            shared_gpus=sum(node.gpu for node in nodes if node.name in shared),
            finished=self._finished,
            daemons=len(self._daemons),
        )

    def _read(self, kind: str, manifest: Any, place: Place) -> None:
        header = validate(Header, manifest, place.at)
        self._latest = max([self._latest, *header.times])
        if kind == "Node":
            host = cards.read_host(manifest, place, self._unmodelled)
            self._hosts[host.node.name] = host
        elif kind == "Pod":
            self._read_pod(manifest, header, place)
        elif kind == "Job":
            self._jobs.add_job(header, place)
        elif kind == "Workload":
            self._jobs.add_workload(header, place)
        else:
            self._queues.add(manifest, header, place)

    def _read_pod(self, manifest: Any, header: Header, place: Place) -> None:
        self._jobs.add_pod(header, place)
        if header.status.phase in ("Succeeded", "Failed"):
            self._finished += 1
            return
        template = validate(objects.Template, manifest, place.at)
        request = requests.read(template, place, template.metadata, place)
        if any(owner.kind in ("DaemonSet", "Node") for owner in header.metadata.owner_references):
            self._daemons.append(request)  # It stays on its node, so it needs no warnings.
        else:
            self._unmodelled.add_spec(template, place)
            self._pods.append(request)

    def _warn(self) -> None:
        for problem in self._problems[:_MAX_NAMED]:
            _log.warning("%s", problem)
        if len(self._problems) > _MAX_NAMED:
            _log.warning("%s more objects cannot be read, and are left out", len(self._problems) - _MAX_NAMED)
        self._unmodelled.warn()


def _without_daemons(node: Node, daemons: list[Pod]) -> Node:
    """Return the node less what its daemons ask for. They take a card away if they ask for half of it or more."""
    gpus = max(0, node.gpu - (sum(pod.num_gpu * pod.gpu_milli for pod in daemons) + WHOLE_GPU // 2) // WHOLE_GPU)
    return node._replace(
        cpu_milli=max(0, node.cpu_milli - sum(pod.cpu_milli for pod in daemons)),
        memory_mib=max(0, math.floor(node.memory_mib - sum(pod.memory_mib for pod in daemons))),
        gpu=gpus,
        model=node.model if gpus else "",
    )


def _size(item: Node | Pod) -> tuple[object, ...]:
    return item[1 : len(csv_traces.NODE_COLUMNS if isinstance(item, Node) else csv_traces.POD_COLUMNS)]
