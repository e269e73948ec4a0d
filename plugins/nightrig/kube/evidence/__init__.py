"""Gather what explains a run: objects, events, logs and the controllers' state, with credentials redacted."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Mapping, Sequence

from nightrig.errors import Inconclusive
from nightrig.kube import last_lines, objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import DEPLOYMENT, EVENT, POD, Target
from nightrig.kube.evidence import limits
from nightrig.kube.evidence.limits import Collector, shorten_middle
from nightrig.kube.evidence.model import Controller, Event, Evidence, Log
from nightrig.kube.objects import Object
from nightrig.kube.times import stamps

__all__ = ["Collector", "Controller", "Event", "Evidence", "Log", "shorten_middle"]  # Re-exported from the submodules.

_MAX_OBJECTS = 150
_BATCH = 8
_MAX_LOGS = 30
_MAX_DEPLOYMENTS = 10
_LOG_BYTES = 32 * 1024
_CONTROLLER_LOG_BYTES = 256 * 1024
_STUCK_OR_FAILED = "status.phase!=Running,status.phase!=Succeeded"

_MAX_EVENTS = 400


def gather(
    cluster: Cluster,
    namespace: str,
    listed: Sequence[Object],
    *,
    every_event: bool = False,
    deleted: Sequence[Object] = (),
) -> Evidence:
    """Return the listed objects with their logs and events. Credentials are redacted.

    :param deleted: the last states of pods that are gone or going. They are kept as given, without a log.
    """
    gone = set(map(objects.uid, deleted))
    listed = [each for each in listed if objects.uid(each) not in gone]
    cluster.redactor.learn([*deleted])
    cluster.learn_credentials(namespace, [*listed, *deleted])
    chosen = _rank_objects(cluster, namespace, listed)[:_MAX_OBJECTS]
    # Fetch a few at a time, as each may be a megabyte.
    found = (
        each for start in range(0, len(chosen), _BATCH) for each in cluster.get_full(chosen[start : start + _BATCH])
    )
    whole = map(last_lines.without_cut_words, itertools.chain(deleted, found))
    shrunk = [limits.shrink_object(each) for each in whole]
    evidence = Evidence(objects=limits.take_within(shrunk, limits.SNAPSHOT.objects))
    if len(listed) > _MAX_OBJECTS or len(evidence.objects) < len(shrunk):
        evidence.omissions.append(f"Only {len(evidence.objects)} of {len(listed)} objects were kept.")
    kept, pod_events = set(map(objects.uid, shrunk)), stamps.PodEvents()
    left_out = [each for each in listed if objects.uid(each) not in kept] if len(listed) > _MAX_OBJECTS else []
    evidence.stamps = stamps.of_objects(shrunk) + _stamps_of(cluster, namespace, left_out)
    try:
        evidence.events, total = _read_events(cluster, namespace, None if every_event else listed, pod_events)
        evidence.stamps += pod_events.stamps()
        if total > len(evidence.events):
            evidence.omissions.append(
                f"Only {len(evidence.events)} of {total:,} events were kept: warnings first, then the latest."
            )
    except ApiError as error:
        evidence.omissions.append(f"Events could not be read: {error}")
    present = [each for each in evidence.objects if objects.uid(each) not in gone]
    logs = pod_logs(cluster, present, lines=200, max_bytes=_LOG_BYTES)
    evidence.logs = limits.fit_logs(logs, limits.SNAPSHOT.logs)
    return cluster.redactor.hide(evidence)


def pod_logs(
    cluster: Cluster, found: Sequence[Object], *, lines: int, max_bytes: int, since: str = "", strict: bool = False
) -> list[Log]:
    """Return the logs of the containers that have run, failed pods first. `strict` reads all of them or raises."""
    pods = sorted((each for each in found if each["kind"] == "Pod"), key=_has_not_failed)
    started = [(pod, container) for pod in pods for container in _started_containers(pod)]
    logs = []
    for pod, container in started[: None if strict else _MAX_LOGS]:
        try:
            text = cluster.log(pod, container, lines=lines, max_bytes=max_bytes, since=since)
        except ApiError as error:
            if strict and error.transient:
                raise
            if strict:
                raise Inconclusive(f"Cannot tell what {objects.title(pod)} logged: {error}") from None
            text = f"(the log could not be read: {error})"
        logs.append(Log(pod=objects.name(pod), container=container, text=text))
    return logs


def controllers(cluster: Cluster, selectors: Mapping[str, str], since: float | None = None) -> list[Controller]:
    """Return the Deployments with these labels, in any namespace. With `since`, add their logs from then on."""
    found = []
    for name, labels in selectors.items():
        try:
            deployments = list(
                itertools.islice(cluster.iter_objects(Target(DEPLOYMENT, labels=labels)), _MAX_DEPLOYMENTS)
            )
            found += [_controller(cluster, name, each, since) for each in deployments]
        except ApiError as error:
            found.append(Controller(name=name, problem=f"it could not be read: {error}"))
            continue
        if not deployments:
            found.append(Controller(name=name, problem=f"no Deployment in the cluster has the labels {labels}"))
    return limits.fit_controllers(found, limits.SNAPSHOT.controller_logs)


def container_statuses(pod: Object) -> list[Object]:
    return [
        each
        for key in ("initContainerStatuses", "containerStatuses")
        for each in objects.get_in(pod, "status", key) or []
    ]


def _rank_objects(cluster: Cluster, namespace: str, listed: Sequence[Object]) -> list[Object]:
    """Sort owners first, then pods. If not all may fit, some failed or pending pods come before them."""
    troubled: set[str] = set()
    pods = tuple(objects.uid(each) for each in listed if each["kind"] == "Pod")
    if pods and len(listed) > limits.OBJECTS_THAT_FIT:
        with contextlib.suppress(ApiError):
            found = cluster.iter_objects(Target(POD, namespace, fields=_STUCK_OR_FAILED, uids=pods), metadata_only=True)
            troubled = set(map(objects.uid, itertools.islice(found, _MAX_LOGS)))
    return sorted(
        listed,
        key=lambda each: (objects.uid(each) not in troubled, bool(objects.owners(each)), each["kind"] != "Pod"),
    )


def _controller(cluster: Cluster, name: str, deployment: Object, since: float | None) -> Controller:
    controller = Controller(
        name=name,
        place=f"{objects.namespace(deployment)}/{objects.name(deployment)}",
        images=[each["image"] for each in deployment["spec"]["template"]["spec"]["containers"]],
        wanted=deployment["spec"].get("replicas", 1),
        ready=objects.get_in(deployment, "status", "readyReplicas") or 0,
    )
    if since is not None:
        labels = ",".join(map("=".join, deployment["spec"]["selector"].get("matchLabels", {}).items()))
        pods = cluster.iter_objects(Target(POD, objects.namespace(deployment), labels=labels)) if labels else []
        start = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(since))
        controller.logs = pod_logs(
            cluster, list(itertools.islice(pods, 3)), lines=2000, max_bytes=_CONTROLLER_LOG_BYTES, since=start
        )
    return controller


def _started_containers(pod: Object) -> Iterator[str]:
    for status in container_statuses(pod):
        if status.get("state", {}).keys() & {"running", "terminated"} or status.get("lastState"):
            yield status["name"]


def _has_not_failed(pod: Object) -> bool:
    restarted = any(each.get("restartCount") for each in container_statuses(pod))
    return objects.get_in(pod, "status", "phase") != "Failed" and not restarted


def _stamps_of(cluster: Cluster, namespace: str, listed: Sequence[Object]) -> list[stamps.Stamps]:
    """Return the timestamps of objects that are not kept whole. It takes one listing for each kind."""
    wanted = list(filter(stamps.may_be_workload, listed))[: stamps.MAX_OBJECTS]
    uids, found = set(map(objects.uid, wanted)), []
    for kind in set(map(cluster.kinds.of, wanted)):
        with contextlib.suppress(ApiError):
            present = cluster.iter_objects(Target(kind, namespace))
            found += stamps.of_objects(each for each in present if objects.uid(each) in uids)
    return found


def _read_events(
    cluster: Cluster, namespace: str, about: Sequence[Object] | None, pod_events: stamps.PodEvents
) -> tuple[list[Event], int]:
    """Return the most useful events, oldest first, and how many there were. `about=None` means any object."""
    uids = {objects.uid(each) for each in about or []}
    # A deleted pod is in no list, but is named after its owner.
    prefixes = tuple(f"{objects.name(each)}-" for each in about or [])
    kept: list[Event] = []
    total = 0
    for each in cluster.iter_objects(Target(EVENT, namespace)):
        subject = each["involvedObject"]
        if about is None or subject.get("uid") in uids or subject.get("name", "").startswith(prefixes):
            kept.append(_event(each))
            pod_events.add(each)
            total += 1
        if len(kept) > 2 * _MAX_EVENTS:
            kept = limits.rank_events(kept)[:_MAX_EVENTS]
    kept = limits.take_within(limits.rank_events(kept)[:_MAX_EVENTS], limits.SNAPSHOT.events)
    return sorted(kept, key=lambda event: event.time), total


def _event(event: Object) -> Event:
    stamp = event.get("lastTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"]
    subject = event["involvedObject"]
    return Event(
        time=objects.epoch_seconds(stamp),
        type=event.get("type") or "Normal",
        reason=objects.shortened(event.get("reason") or "", 200),
        subject=f"{subject.get('kind')}/{subject.get('name')}",
        subject_uid=subject.get("uid", ""),
        message=objects.shortened(event.get("message") or "", 1000),
        count=event.get("count") or 1,
        version=0 if event.get("series") else objects.version_number(objects.version(event)),
    )
