"""Run a command in a pod, like `kubectl exec`, and judge how it ended."""

import asyncio
import contextlib
import json
import urllib.parse
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import aiohttp

from nightrig.errors import CheckFailed, Inconclusive, SetupError
from nightrig.kube import objects
from nightrig.kube.api import session
from nightrig.kube.api.endpoint import Connect, Endpoint
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import POD
from nightrig.kube.evidence import container_statuses
from nightrig.kube.objects import Object
from nightrig.kube.patterns import Pattern, Scanner
from nightrig.kube.pods.spec import PodScope
from nightrig.kube.pods.watching import PodWatch, container_names, has_ended

_PROTOCOL = "v4.channel.k8s.io"  # Each message starts with its channel's number.
_STDOUT, _STDERR, _STATUS = b"\1", b"\2", b"\3"
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_LAST_LOOK_SECONDS = 10


@dataclass
class Execution:
    """One command in one container. `status` is the server's word on how it ended, if that came."""

    pod: Object
    container: str
    stdout: Scanner
    stderr: Scanner
    status: Object | None = None
    has_started: bool = False
    has_timed_out: bool = False

    @property
    def exit_code(self) -> int | None:
        if objects.get_in(self.status, "status") == "Success":
            return 0
        causes = objects.get_in(self.status, "details", "causes") or []
        return next((int(each["message"]) for each in causes if each.get("reason") == "ExitCode"), None)


@dataclass(frozen=True)
class Command:
    scope: PodScope
    words: Sequence[str]
    container: str
    pattern: Pattern | None
    timeout: float


async def run(command: Command, connect: Connect, require_owned: Callable[[Object], None]) -> Execution:
    """Wait for a running container, and run the command in it. It is never started twice."""
    execution: Execution | None = None
    async with PodWatch(command.scope, connect) as watch:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(command.timeout) as limit:
                while not (execution and execution.has_started):
                    try:
                        if execution := await _choose(command, watch):
                            await asyncio.to_thread(require_owned, execution.pod)
                            await _execute(await asyncio.to_thread(watch.connect), command.words, execution)
                    except ApiError as error:
                        watch.tolerate(error)
        if execution and execution.has_started:
            execution.has_timed_out = limit.expired()
            return execution
        raise await _why_not_started(command, watch)


async def _choose(command: Command, watch: PodWatch) -> Execution | None:
    """Return an execution for a running container, in a ready pod if there is one."""
    pods = await watch.after_a_change(2)
    for pod in sorted(pods, key=lambda each: (not objects.is_true(each, "Ready"), objects.name(each))):
        if container := _running_container(pod, command.container):
            return Execution(pod, container, Scanner(command.pattern), Scanner(command.pattern))
    names = sorted({name for pod in pods for name in container_names(pod)})
    first, *others = command.scope.roots
    are_all_alike = first.kind.is_built_in and first.name and not others  # Otherwise a later pod may have it.
    if are_all_alike and names and command.container not in ("", *names):
        raise SetupError(f"{command.scope} has no container {command.container!r}. Use one of: {', '.join(names)}.")
    if all(map(has_ended, pods)) and await watch.expects_no_more():
        raise CheckFailed(
            f"{command.scope} has ended or is gone, so no command can run in it.",
            expected="a running container",
            last_seen=watch.describe(pods),
        )
    return None


def _running_container(pod: Object, wanted: str) -> str:
    names, default = container_names(pod), objects.get_in(pod, "metadata", "annotations", _DEFAULT_CONTAINER)
    name = wanted or (default if default in names else names[0])
    is_running = any(each["name"] == name and "running" in each.get("state", {}) for each in container_statuses(pod))
    return name if is_running and not objects.is_terminating(pod) else ""


async def _why_not_started(command: Command, watch: PodWatch) -> Exception:
    with contextlib.suppress(ApiError, TimeoutError):
        pods = await asyncio.wait_for(watch.list_now(), _LAST_LOOK_SECONDS)
        if not any(_running_container(each, command.container) for each in pods):
            wanted = f"running container {command.container}".strip()
            return CheckFailed(
                f"Timed out after {command.timeout:g} s: {command.scope} has no {wanted}.",
                expected=f"a {wanted}",
                last_seen=watch.describe(pods),
            )
    return Inconclusive(f"The command could not be started in {command.scope}: {watch.last_error}")


async def _execute(endpoint: Endpoint, words: Sequence[str], execution: Execution) -> None:
    """Raise `ApiError` only if the command has certainly not started."""
    query = {"container": execution.container, "stdout": "true", "stderr": "true", "command": words}
    path = POD.path(objects.namespace(execution.pod), objects.name(execution.pod), "exec")
    address = f"{endpoint.server}{path}?{urllib.parse.urlencode(query, doseq=True)}"
    try:
        async with session.open_session(endpoint) as client:
            channels = await client.ws_connect(address, protocols=[_PROTOCOL])
            execution.has_started = True
            await _receive(channels, execution)
    except aiohttp.WSServerHandshakeError as error:
        refusal = f"pods/exec on {objects.title(execution.pod)} was refused (HTTP {error.status})"
        # With these two, the container has stopped or the pod has gone since we looked.
        raise ApiError(500 if error.status in (400, 404) else error.status, refusal) from None
    except session.CONNECTION_ERRORS as error:
        execution.has_started = execution.has_started or isinstance(error, aiohttp.ServerDisconnectedError)
        if not execution.has_started:
            raise endpoint.connection_error(error) from None


async def _receive(channels: aiohttp.ClientWebSocketResponse, execution: Execution) -> None:
    streams, status = {_STDOUT: execution.stdout, _STDERR: execution.stderr}, b""
    while (message := await channels.receive()).type is aiohttp.WSMsgType.BINARY:
        channel, content = message.data[:1], message.data[1:]
        if channel == _STATUS:
            status += content
        elif channel in streams:
            streams[channel].feed(content)
        await asyncio.sleep(0)  # So that endless output cannot hold off the timeout.
    with contextlib.suppress(ValueError):
        execution.status = json.loads(status)
