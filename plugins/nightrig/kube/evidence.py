"""Gather what explains a run, within fixed bounds: objects, events, logs and the controllers' state."""

import datetime
import heapq
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from nightrig.kube import objects
from nightrig.kube.cluster import Cluster
from nightrig.kube.failures import ApiError
from nightrig.kube.kinds import DEPLOYMENT, EVENT, POD
from nightrig.kube.objects import Object
from nightrig.kube.targets import Target

MAX_OBJECTS = 150
MAX_EVENTS = 400
MAX_LOGS = 30
_LOG_BYTES = 32 * 1024
_CONTROLLER_LOG_BYTES = 256 * 1024
_MAX_TEXT = 4000
CREDENTIAL_NAME = re.compile(r"passw|secret|token|credential|api_?key|access_?key|private_?key", re.IGNORECASE)


class Event(BaseModel):
    time: float
    type: str
    reason: str
    subject: str
    subject_uid: str
    message: str
    count: int


class Log(BaseModel):
    pod: str
    container: str
    text: str


class Controller(BaseModel):
    """An operator's Deployment. `problem` says why it could not be read."""

    name: str
    place: str = ""
    images: list[str] = []
    wanted: int = 0
    ready: int = 0
    logs: list[Log] = []
    problem: str = ""


class Evidence(BaseModel):
    objects: list[Object] = []
    events: list[Event] = []
    logs: list[Log] = []
    controllers: list[Controller] = []
    omissions: list[str] = []


def gather(cluster: Cluster, namespace: str, surveyed: Sequence[Object], *, every_event: bool = False) -> Evidence:
    """The surveyed objects with their logs and events, and no value of the namespace's Secrets."""
    first_owners_and_pods = sorted(surveyed, key=lambda each: (bool(objects.owners(each)), each["kind"] != "Pod"))
    found = cluster.whole(first_owners_and_pods[:MAX_OBJECTS])
    evidence = Evidence(objects=[_abridged(each) for each in found])
    if len(surveyed) > MAX_OBJECTS:
        evidence.omissions.append(f"Only {MAX_OBJECTS} of {len(surveyed)} objects were kept.")
    try:
        evidence.events = _events(cluster, namespace, None if every_event else surveyed)
    except ApiError as error:
        evidence.omissions.append(f"Events could not be read: {error}")
    if len(evidence.events) == MAX_EVENTS:
        evidence.omissions.append(f"Only {MAX_EVENTS} events were kept: warnings first, then the latest.")
    evidence.logs = pod_logs(cluster, found, lines=200, max_bytes=_LOG_BYTES)
    return Evidence.model_validate(hide(evidence.model_dump(), cluster.secret_values(namespace, surveyed)))


def merged(snapshots: Sequence[Evidence]) -> Evidence:
    """The latest sight of each thing in snapshots that were taken in this order."""
    events = {(each.subject_uid, each.reason, each.message): each for part in snapshots for each in part.events}
    return Evidence(
        objects=list({objects.uid(each): each for part in snapshots for each in part.objects}.values()),
        events=sorted(events.values(), key=lambda event: event.time),
        logs=list({(each.pod, each.container): each for part in snapshots for each in part.logs}.values()),
        controllers=list({(each.name, each.place): each for part in snapshots for each in part.controllers}.values()),
        omissions=list(dict.fromkeys(each for part in snapshots for each in part.omissions)),
    )


def pod_logs(cluster: Cluster, found: Sequence[Object], *, lines: int, max_bytes: int, since: str = "") -> list[Log]:
    """Of the containers that have run, those of failed pods first."""
    pods = sorted((each for each in found if each["kind"] == "Pod"), key=_has_not_failed)
    started = [(pod, container) for pod in pods for container in _started_containers(pod)]
    logs = []
    for pod, container in started[:MAX_LOGS]:
        try:
            text = cluster.log(pod, container, lines=lines, max_bytes=max_bytes, since=since)
        except ApiError as error:
            text = f"(the log could not be read: {error})"
        logs.append(Log(pod=objects.name(pod), container=container, text=text))
    return logs


def controllers(cluster: Cluster, selectors: Mapping[str, str], since: float | None = None) -> list[Controller]:
    """The Deployments with these labels, in any namespace; with `since`, their logs from then on too."""
    found = []
    for name, labels in selectors.items():
        try:
            deployments = list(cluster.each(Target(DEPLOYMENT, labels=labels)))
            found += [_controller(cluster, name, each, since) for each in deployments]
        except ApiError as error:
            found.append(Controller(name=name, problem=f"it could not be read: {error}"))
            continue
        if not deployments:
            found.append(Controller(name=name, problem=f"no Deployment in the cluster has the labels {labels}"))
    return found


def hide(value: Any, secrets: Sequence[str]) -> Any:
    """`value` with the secrets taken out of its free text. Names are spared, or a user called `worker` hides pods."""
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, objects.REDACTED)
    elif isinstance(value, list):
        return [hide(each, secrets) for each in value]
    elif isinstance(value, dict):
        spared = ("name", "pod", "container", "subject", "kind", "apiVersion", "namespace")
        return {key: each if key in spared else hide(each, secrets) for key, each in value.items()}
    return value


def container_statuses(pod: Object) -> list[Object]:
    return [
        each for key in ("initContainerStatuses", "containerStatuses") for each in objects.dig(pod, "status", key) or []
    ]


def _controller(cluster: Cluster, name: str, deployment: Object, since: float | None) -> Controller:
    controller = Controller(
        name=name,
        place=f"{objects.namespace(deployment)}/{objects.name(deployment)}",
        images=[each["image"] for each in deployment["spec"]["template"]["spec"]["containers"]],
        wanted=deployment["spec"].get("replicas", 1),
        ready=objects.dig(deployment, "status", "readyReplicas") or 0,
    )
    if since is not None:
        labels = ",".join(map("=".join, deployment["spec"]["selector"].get("matchLabels", {}).items()))
        pods = list(cluster.each(Target(POD, objects.namespace(deployment), labels=labels))) if labels else []
        start = datetime.datetime.fromtimestamp(since, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        controller.logs = pod_logs(cluster, pods[:3], lines=2000, max_bytes=_CONTROLLER_LOG_BYTES, since=start)
    return controller


def _events(cluster: Cluster, namespace: str, about: Sequence[Object] | None) -> list[Event]:
    uids = {objects.uid(each) for each in about or []}
    # A deleted pod is in no survey, but is named after its owner.
    prefixes = tuple(f"{objects.name(each)}-" for each in about or [])
    events = (
        _event(each)
        for each in cluster.each(Target(EVENT, namespace))
        if about is None
        or each["involvedObject"].get("uid") in uids
        or each["involvedObject"].get("name", "").startswith(prefixes)
    )
    kept = heapq.nlargest(MAX_EVENTS, events, key=lambda event: (event.type == "Warning", event.time))
    return sorted(kept, key=lambda event: event.time)


def _event(event: Object) -> Event:
    stamp = event.get("lastTimestamp") or event.get("eventTime") or event["metadata"]["creationTimestamp"]
    subject = event["involvedObject"]
    return Event(
        time=datetime.datetime.fromisoformat(stamp).timestamp(),
        type=event.get("type") or "Normal",
        reason=event.get("reason") or "",
        subject=f"{subject.get('kind')}/{subject.get('name')}",
        subject_uid=subject.get("uid", ""),
        message=objects.shortened(event.get("message") or "", 1000),
        count=event.get("count") or 1,
    )


def _started_containers(pod: Object) -> Iterator[str]:
    for status in container_statuses(pod):
        if status.get("state", {}).keys() & {"running", "terminated"} or status.get("lastState"):
            yield status["name"]


def _has_not_failed(pod: Object) -> bool:
    restarted = any(each.get("restartCount") for each in container_statuses(pod))
    return objects.dig(pod, "status", "phase") != "Failed" and not restarted


def _abridged(value: Any) -> Any:
    """Without long text, and without passwords that were written straight into a container's environment."""
    if isinstance(value, str):
        return objects.shortened(value, _MAX_TEXT)
    if isinstance(value, list):
        return [_abridged(each) for each in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"name", "value"} and CREDENTIAL_NAME.search(str(value["name"])):
        return {**value, "value": objects.REDACTED}
    return {key: _abridged(each) for key, each in value.items()}
