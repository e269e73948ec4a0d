"""Turn the Jobs and Kueue Workloads that a cluster still has into jobs for a replay."""

import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from nightrig.simulator import files
from nightrig.simulator.inputs import csv_traces, objects
from nightrig.simulator.inputs.capture import requests
from nightrig.simulator.inputs.capture.header import Header
from nightrig.simulator.inputs.capture.queues import GROUP, Queues
from nightrig.simulator.inputs.objects import Template
from nightrig.simulator.inputs.validation import Count, Flag, Model, Number, Place, Text, validate
from nightrig.simulator.model import Node, Pod

_COLUMNS = (*csv_traces.POD_COLUMNS, "creation_time", "duration", "replicas", "queue", "priority")
_UNKNOWN_SECONDS = 3600  # The duration of a waiting job where no job has ever run.


class Job(NamedTuple):
    pod: Pod
    created: datetime
    duration: int
    replicas: int
    queue: str
    priority: int
    state: str  # finished, running or waiting.


class _JobSpec(Model):
    template: Template
    parallelism: Count = 1
    completions: Count | None = None
    suspend: Flag = False


class _PodSet(Model):
    name: Text = "main"
    count: Count = 1
    template: Template


class _WorkloadSpec(Model):
    pod_sets: tuple[_PodSet, ...]
    queue_name: Text = ""
    priority: Number | None = None
    active: Flag = True


class _Assignment(Model):
    name: Text = "main"
    count: Count | None = None
    flavors: dict[str, Text] = {}  # noqa: RUF012 (pydantic copies it)


class _Admission(Model):
    cluster_queue: Text = ""
    pod_set_assignments: tuple[_Assignment, ...] = ()


class _Pods(NamedTuple):
    """Pods that are alike."""

    request: requests.Request
    replicas: int
    flavor: str = ""  # Of their GPUs, once they are admitted.


class _FirstPod(NamedTuple):
    """The pod of a Job that got a node first. These sort so."""

    started: datetime
    waited: timedelta
    node_name: str


@dataclass
class _Record:
    """What a Job or a Workload says."""

    namespace: str
    name: str
    place: Place
    owners: list[tuple[str, str]]  # Kind and name.
    created: datetime
    started: datetime | None
    ended: datetime | None
    pods: list[_Pods]
    local_queue: str
    is_paused: bool
    priority: int | None = None
    priority_class: str = ""
    cluster_queue: str = ""
    workload: str = ""  # The Workload that a Job names.
    node_name: str = ""


class Jobs:
    """Collects Jobs, Workloads and what the pods of Jobs add to them."""

    def __init__(self, unmodelled: objects.Unmodelled) -> None:
        self._unmodelled = unmodelled
        self._jobs: dict[tuple[str, str], _Record] = {}  # These are all by namespace and name.
        self._workloads: dict[tuple[str, str], _Record] = {}
        self._first_pods: dict[tuple[str, str], _FirstPod] = {}
        self._pod_priorities: dict[tuple[str, str], int] = {}

    def add_job(self, header: Header, place: Place) -> None:
        spec, labels = header.part("spec", _JobSpec, place), header.metadata.labels
        count = spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)
        pods = _Pods(self._request(spec.template, place.at("spec", "template"), header, place), count)
        ended = header.status.completion_time or header.since("Complete", "Failed")
        started = None if spec.suspend and not ended else header.status.start_time
        queue = labels.get(f"{GROUP}/queue-name", "")
        record = _record(header, place, started, ended, [pods], queue, is_paused=spec.suspend and not queue)
        annotations = spec.template.metadata.part("annotations", Model, place.at("spec", "template", "metadata")).extra
        record.workload = str(labels.get(f"{GROUP}/prebuilt-workload-name") or annotations.get(f"{GROUP}/workload", ""))
        record.priority_class = labels.get(f"{GROUP}/priority-class", "")
        self._jobs[record.namespace, record.name] = record

    def add_workload(self, header: Header, place: Place) -> None:
        spec = header.part("spec", _WorkloadSpec, place)
        admission = header.status.part("admission", _Admission, place.at("status"))
        assignments = {each.name: each for each in admission.pod_set_assignments}
        pods = []
        for index, pod_set in enumerate(spec.pod_sets):
            request = self._request(pod_set.template, place.at("spec", "podSets", index, "template"), header, place)
            assigned = assignments.get(pod_set.name, _Assignment())
            pods.append(
                _Pods(request, assigned.count or pod_set.count, assigned.flavors.get(request.choice.resource, ""))
            )
        started, ended = header.since("Admitted"), header.since("Finished")
        record = _record(header, place, started, ended, pods, spec.queue_name, is_paused=not spec.active)
        record.cluster_queue = admission.cluster_queue
        record.priority = None if spec.priority is None else int(spec.priority)
        self._workloads[record.namespace, record.name] = record

    def add_pod(self, header: Header, place: Place) -> None:
        for owner in header.metadata.owner_references:
            if owner.kind != "Job":
                continue
            key, spec = (header.namespace, owner.name), header.part("spec", Model, place)
            self._pod_priorities[key] = int(validate(Number, spec.extra.get("priority", 0), place.at("spec").at))
            if node_name := spec.part("nodeName", Text, place.at("spec")):
                created, started = header.metadata.creation_timestamp, header.status.start_time
                waited = max(started - created, timedelta()) if created and started else timedelta()
                pod = _FirstPod(started or datetime.max.replace(tzinfo=UTC), waited, node_name)
                self._first_pods[key] = min(self._first_pods.get(key, pod), pod)

    def convert(
        self, converter: requests.Converter, queues: Queues, nodes: Collection[Node], now: datetime
    ) -> list[Job]:
        """Return the jobs in the order of their creation. `now` is when the cluster was captured."""
        found, names = [], set()
        for record in self._merged():
            queue = record.cluster_queue or queues.cluster_queue(record.namespace, record.local_queue)
            if problem := _why_left_out(record, queue, queues):
                self._unmodelled.note(f"{problem}, so it is left out of jobs.csv", record.place)
                continue
            pod, replicas = self._gang(record, converter, queues, queue, nodes)
            name = f"{record.namespace}/{record.name}"
            while name in names:  # A Workload can have the name of an unrelated Job.
                name += "-workload"
            names.add(name)
            seconds = max(1, round(((record.ended or now) - record.started).total_seconds())) if record.started else 0
            state = "finished" if record.ended else "running" if record.started else "waiting"
            priority = queues.priority(record.priority_class) if record.priority_class else None
            priority = record.priority if priority is None else priority
            queue = queue or record.local_queue
            found.append(Job(pod._replace(name=name), record.created, seconds, replicas, queue, priority or 0, state))
        return sorted(_with_estimates(found), key=lambda job: (job.created, job.pod.name))

    def _request(self, template: Template, place: Place, header: Header, owner_place: Place) -> requests.Request:
        self._unmodelled.add_spec(template, place)
        owner = Model.model_validate(
            {"name": header.metadata.name, "namespace": header.namespace, **header.metadata.extra}
        )
        return requests.read(template, place, owner, owner_place)

    def _merged(self) -> list[_Record]:
        """Return one record for each job. A Workload stands for its Job, and for the Jobs that its owner made."""
        by_owner: dict[tuple[str, str, str], _Record] = {}
        for workload in sorted(self._workloads.values(), key=lambda record: record.created):
            kind, name = workload.owners[0] if workload.owners else ("Workload", workload.name)
            # A TrainJob's Jobs belong to a JobSet of its name. Of several Workloads of one job, the newest counts.
            by_owner[workload.namespace, "JobSet" if kind == "TrainJob" else kind, name] = workload
        alone = []
        for key, job in self._jobs.items():
            self._apply_pods(job)
            if (job.namespace, "Job", job.name) in by_owner:
                workload = by_owner[job.namespace, "Job", job.name]
                workload.name, workload.created, workload.node_name = job.name, job.created, job.node_name
                workload.ended = workload.ended or job.ended
                workload.started = workload.started or (job.started if job.ended else None)
            elif (key[0], job.workload) not in self._workloads and not any(
                (job.namespace, *owner) in by_owner for owner in job.owners
            ):
                alone.append(job)
        return [*alone, *by_owner.values()]

    def _apply_pods(self, job: _Record) -> None:
        """A Job's start time is when its pods were created, so take off what they then waited for a node."""
        key = (job.namespace, job.name)
        job.priority = self._pod_priorities.get(key)
        if first := self._first_pods.get(key):
            job.node_name = first.node_name
            job.started = job.started and job.started + first.waited
        elif key in self._pod_priorities and not job.ended:
            job.started = None

    def _gang(
        self, record: _Record, converter: requests.Converter, queues: Queues, queue: str, nodes: Collection[Node]
    ) -> tuple[Pod, int]:
        sets = []
        for request, count, flavor in record.pods:
            flavors = [flavor] if flavor else queues.flavors(queue, request.choice.resource)
            if count:
                sets.append(
                    (converter.traced(request, record.node_name, tuple(map(queues.node_labels, flavors))), count)
                )
        if len({pod[1:6] for pod, _ in sets}) > 1:
            self._unmodelled.note(
                "its pod sets differ, and are written as equal pods with the same total", record.place
            )
        return equal_pods(sets, nodes)


def equal_pods(sets: Sequence[tuple[Pod, int]], nodes: Collection[Node]) -> tuple[Pod, int]:
    """Return one pod and a number of replicas that ask for about as much in all as these pods and counts.

    The pod with the most GPU is repeated until the GPUs add up, and the CPU and memory of all are spread over those.
    """
    main, _ = max(sets, key=lambda each: (each[0].num_gpu * each[0].gpu_milli, each[0].cpu_milli * each[1]))
    replicas = sum(count for _, count in sets)
    if main.num_gpu:
        total = sum(pod.num_gpu * pod.gpu_milli * count for pod, count in sets)
        replicas = math.ceil(total / (main.num_gpu * main.gpu_milli))
    spread = main._replace(
        cpu_milli=math.ceil(sum(pod.cpu_milli * count for pod, count in sets) / replicas),
        memory_mib=math.ceil(sum(pod.memory_mib * count for pod, count in sets) / replicas),
    )
    # A launcher's share must not push a worker that fills its node over the edge.
    if len(sets) > 1 and not any(_fits(spread, node) for node in nodes):
        return main._replace(memory_mib=math.ceil(main.memory_mib)), replicas
    return spread, replicas


def render(jobs: Iterable[Job]) -> bytes:
    width = len(csv_traces.POD_COLUMNS)
    rows: Iterable[Sequence[Any]] = (
        (*job.pod[:width], f"{job.created.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}", *job[2:6]) for job in jobs
    )
    return files.as_csv(_COLUMNS, rows)


def _record(
    header: Header,
    place: Place,
    started: datetime | None,
    ended: datetime | None,
    pods: list[_Pods],
    queue: str,
    *,
    is_paused: bool,
) -> _Record:
    metadata = header.metadata
    if metadata.creation_timestamp is None:
        raise place.at("metadata").error("creationTimestamp is missing; give the object as the cluster returns it")
    owners = [(owner.kind, owner.name) for owner in metadata.owner_references]
    created = metadata.creation_timestamp
    return _Record(header.namespace, metadata.name, place, owners, created, started, ended, pods, queue, is_paused)


def _why_left_out(record: _Record, queue: str, queues: Queues) -> str:
    if not any(pods.replicas for pods in record.pods):
        return "it has no pods"
    if record.ended and not record.started:
        return "it ended without starting"
    if record.is_paused and not record.ended:
        return "it is paused, and waits for no queue"
    if record.local_queue and queues.count("ClusterQueue") and not queues.has_cluster_queue(queue):
        return f"its queue {record.local_queue!r:.80} leads to no ClusterQueue of the capture"
    return ""


def _with_estimates(jobs: Sequence[Job]) -> list[Job]:
    """Give each unfinished job the median duration of its queue's finished jobs, or its time so far if that is more."""
    finished = defaultdict(list)
    for job in jobs:
        if job.state == "finished":
            finished[job.queue].append(job.duration)
    known = [seconds for each in finished.values() for seconds in each] or [
        job.duration for job in jobs if job.duration
    ]
    medians = {queue: statistics.median_high(seconds) for queue, seconds in finished.items()}
    overall = statistics.median_high(known or [_UNKNOWN_SECONDS])
    return [
        job if job.state == "finished" else job._replace(duration=max(job.duration, medians.get(job.queue, overall)))
        for job in jobs
    ]


def _fits(pod: Pod, node: Node) -> bool:
    return pod.cpu_milli <= node.cpu_milli and pod.memory_mib <= node.memory_mib and pod.num_gpu <= node.gpu
