"""Build a pod that sends requests from inside the cluster, and judge what it reports in its log."""

import asyncio
import base64
import contextlib
import json
import re
import sys
import urllib.parse
from collections.abc import AsyncIterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from nightrig import paths
from nightrig.errors import CheckFailed, Inconclusive, SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.endpoint import Connect
from nightrig.kube.api.errors import ApiError, ignore_status
from nightrig.kube.api.kinds import POD, Kind
from nightrig.kube.evidence import container_statuses
from nightrig.kube.manifests import Manifest
from nightrig.kube.objects import Object
from nightrig.kube.patterns import Pattern
from nightrig.redaction import without_login

_IMAGE = f"python:{sys.version_info.major}.{sys.version_info.minor}-slim"  # As for a search, so one image serves both.
_SERVICE = Kind("v1", "Service", "services")
_SERVICE_HOST = re.compile(r"([a-z0-9-]+)(?:\.([a-z0-9-]+)(?:\.svc(?:\..*)?)?)?")
_CANNOT_START = ("ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError")
_GRACE_SECONDS = 45  # For the pod's last attempt, and for reading its log.
_SHOWN = 500


class Reading(BaseModel):
    """What the pod saw at one attempt. include/workloads/probe/probe.py writes these."""

    outcome: Literal["answered", "connected", "broken", "unconnected", "blocked", "unresolved", "end"]
    detail: str = ""
    status: int | None = None
    body: str = ""  # In base64.

    @property
    def content(self) -> bytes:
        return base64.b64decode(self.body)

    def __str__(self) -> str:
        if self.outcome != "answered":
            return self.detail
        text = objects.shortened(self.content.decode(errors="replace").strip(), _SHOWN)
        return f"HTTP {self.status}, with the body: {text}" if text else f"HTTP {self.status}, with no body"


@dataclass(frozen=True)
class Probe:
    """A request and the answer that it must get. Without a `status`, there must be no connection."""

    url: str
    status: int | None
    pattern: Pattern | None
    timeout: float
    verify_tls: bool = True

    @property
    def expected(self) -> str:
        if self.status is None:
            return "no connection"
        return f"HTTP {self.status}" + (f", with a body that matches {self.pattern}" if self.pattern else "")

    @property
    def shown_url(self) -> str:
        """The URL without its query, which may hold a key."""
        address, mark, _ = self.url.partition("?")
        return f"{address}?…" if mark else address

    def is_met_by(self, reading: Reading) -> bool:
        if self.status is None:
            return reading.outcome == "blocked"
        return reading.status == self.status and (not self.pattern or bool(self.pattern.search(reading.content)))

    def failure(self, last: Reading) -> CheckFailed | Inconclusive:
        """Return the error for a probe that ended with this reading."""
        details: dict[str, Any] = {"expected": self.expected, "last_seen": str(last)}
        if self.status is not None:
            seen = f"it answered HTTP {last.status}" if last.status else last.detail
            seen += " with another body" if last.status == self.status else ""
            return CheckFailed(f"{self.shown_url} did not answer as expected in {self.timeout:g} s: {seen}.", **details)
        if last.outcome == "connected":
            return CheckFailed(f"{self.shown_url} still accepts connections after {self.timeout:g} s.", **details)
        return Inconclusive(
            f"Cannot tell whether {self.shown_url} is blocked: {last}. Check the URL, and that the pod may reach DNS.",
            **details,
        )

    def manifest(self, name: str, labels: Mapping[str, str]) -> Manifest:
        (loaded,) = manifests.load(paths.include() / "manifests/probe/pod.yaml")
        pod, program = loaded.body, (paths.include() / "workloads/probe/probe.py").read_text()
        pod["metadata"] |= {"name": name, "labels": {**pod["metadata"]["labels"], **labels}}
        connect_only = self.status is None
        request = {"url": self.url, "timeout": self.timeout, "connect_only": connect_only, "verify": self.verify_tls}
        # Kubernetes would read $(NAME) as a reference to a variable.
        words = [each.replace("$", "$$") for each in ("python3", "-I", "-c", program, json.dumps(request))]
        pod["spec"]["containers"][0] |= {"image": _IMAGE, "command": words}
        return Manifest(pod, "the probe's pod")


def validate_url(url: Any) -> None:
    try:
        parts = urllib.parse.urlsplit(url if isinstance(url, str) else "")
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"[\s\x00-\x1f\x7f]", url) or not re.fullmatch(r"[\w.:%-]+", str(parts.hostname)):
        raise SetupError(
            f"url is {without_login(repr(url))}. Give one such as http://web:8080/healthz, with no blanks."
        )
    if "@" in parts.netloc:
        raise SetupError("url has a user or a password, which the probe's pod would show. Leave them out.")


def require_service_port(cluster: Cluster, namespace: str, url: str) -> None:
    """Refuse a port that the URL's Service lacks, since no connection to it would prove nothing."""
    parts = urllib.parse.urlsplit(url)
    port, service = parts.port or (443 if parts.scheme == "https" else 80), None
    if host := _SERVICE_HOST.fullmatch(parts.hostname or ""):
        with ignore_status(403):
            service = cluster.get(_SERVICE, host[2] or namespace, host[1])
    if service and service["spec"].get("clusterIP") not in (None, "", "None"):
        ports = [each["port"] for each in service["spec"].get("ports") or []]
        if port not in ports:
            raise SetupError(
                f"{objects.title(service)} has no port {port}, so a failed connection to {url} would prove nothing. "
                f"Use one of: {', '.join(map(str, ports))}."
            )


def has_started(pod: Object) -> bool:
    return objects.get_in(pod, "status", "phase") in ("Running", "Succeeded", "Failed")


def cannot_start(pod: Object) -> bool:
    return any(objects.get_in(each, "state", "waiting", "reason") in _CANNOT_START for each in container_statuses(pod))


async def follow(probe: Probe, pod: Object, connect: Connect) -> Reading:
    """Return the first reading that meets the probe, or else the last one."""
    from nightrig.kube.api.session import Session  # aiohttp is too slow to import while a DAG is parsed.

    path, problem = POD.path(objects.namespace(pod), objects.name(pod)), "it did not report in time"
    async with contextlib.aclosing(Session(connect)) as session:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(probe.timeout + _GRACE_SECONDS):
                while True:
                    try:
                        async with session.request("GET", f"{path}/log?container=probe&follow=true") as reply:
                            result = await _read(probe, reply.content.iter_any())
                        if isinstance(result, Reading):
                            return result
                        problem = f"its log ends early: {result}"
                        async with session.request("GET", path) as reply:
                            if objects.get_in(json.loads(await reply.read()), "status", "phase") != "Running":
                                break
                    except ApiError as error:
                        problem = str(error)
                        if error.status == 404:
                            break
                    await asyncio.sleep(1)
    raise Inconclusive(f"Cannot tell what {objects.title(pod)} saw of {probe.url}: {problem}")


async def _read(probe: Probe, chunks: AsyncIterable[bytes]) -> Reading | str:
    """Return the deciding reading or, if the log has none, its last other line."""
    last, other, pending = None, "nothing was logged", b""
    async for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            try:
                reading = Reading.model_validate_json(line)
            except ValidationError:
                other = objects.shortened(line.decode(errors="replace"), _SHOWN)
                continue
            if reading.outcome == "end":
                return last or other
            if probe.is_met_by(reading):
                return reading
            last = reading
    return other
