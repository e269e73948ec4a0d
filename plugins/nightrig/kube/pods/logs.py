"""Follow the logs of a workload's pods until a line matches. A trigger awaits it, and so does a worker."""

import asyncio
import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import aiohttp

from nightrig.errors import NightrigError
from nightrig.kube import objects
from nightrig.kube.api.client import with_query
from nightrig.kube.api.endpoint import Connect
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import POD
from nightrig.kube.api.session import Session
from nightrig.kube.evidence import container_statuses
from nightrig.kube.objects import Object
from nightrig.kube.patterns import Pattern
from nightrig.kube.pods.log_lines import Hit, LineMatcher
from nightrig.kube.pods.spec import LogOutcome, LogWait
from nightrig.kube.pods.watching import PodWatch, container_names, has_ended
from nightrig.kube.waits.loop import LAST_LOOK_SECONDS
from nightrig.kube.waits.spec import EndReason, Observation

_MAX_FOLLOWED = 50  # With more logs than this, each is read every few seconds.
_MAX_CONNECTIONS = 64
_POLL_SECONDS = 5
_FOLLOW_SECONDS = 60  # Also how long a silently dead connection can delay a line.
_MAX_SHOWN = 3
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=5)


async def wait_for_line(wait: LogWait, connect: Connect) -> LogOutcome:
    async with PodWatch(wait.scope, connect) as watch:
        return await _Follower(wait, watch).run()


@dataclass
class _Log:
    """The log of one instance of a container."""

    pod: Object
    container: str
    is_previous: bool
    lines: LineMatcher
    is_complete: bool = False  # The instance has ended, so its log cannot grow.
    is_read: bool = False
    was_opened: bool = False
    problem: str = ""  # Why the node no longer has it.
    reader: asyncio.Task[None] | None = None
    next_read: float = 0

    def __str__(self) -> str:
        return f"{objects.title(self.pod)} ({self.container}{', before a restart' if self.is_previous else ''})"


class _Follower:
    def __init__(self, wait: LogWait, watch: PodWatch) -> None:
        self._wait, self._watch = wait, watch
        self._pattern, self._fail_on = Pattern(wait.pattern), [Pattern(each) for each in wait.fail_on]
        self._logs: dict[tuple[str, bool], _Log] = {}
        self._pods: list[Object] = []
        self._connections = asyncio.Semaphore(_MAX_CONNECTIONS)
        self._has_ended = False

    async def run(self) -> LogOutcome:
        try:
            await self._follow_until_the_deadline()
            first = self._first_hit(math.inf)
            limit = first[0].time if first else self._wait.deadline
            # Another log may have an earlier line of the other sort, or a connection may have been dead.
            needs_last_look = bool(self._fail_on) if first else not self._has_ended
            is_sure = not needs_last_look or await self._read_all(limit)
        except NightrigError as error:
            return self._outcome(EndReason.BROKEN, str(error))
        first = self._first_hit(limit)
        if first and (is_sure or not first[0].is_success):
            return self._outcome_of(*first)
        if not is_sure:
            unknown = "whether a fail_on line came first" if first else f"what {self._wait.scope} logged"
            return self._outcome(EndReason.UNKNOWN, f"Cannot tell {unknown}: {self._watch.last_error}")
        return self._outcome_without_a_hit()

    async def _follow_until_the_deadline(self) -> None:
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._wait.deadline - time.time()):
                    while not (self._first_hit(math.inf) or self._has_ended):
                        await self._advance()
        finally:
            readers = [each.reader for each in self._logs.values() if each.reader]
            for reader in readers:
                reader.cancel()
            await asyncio.gather(*readers, return_exceptions=True)

    async def _advance(self) -> None:
        """Wait for a change, and start to read each log that is due."""
        pods = await self._watch.after_a_change(2)
        for log in self._logs.values():
            if log.reader and log.reader.done():
                log.reader.result()
                log.reader = None
        unread = self._unread(pods)
        follows = len(unread) <= _MAX_FOLLOWED
        for log in unread:
            if not log.reader and (log.is_complete or time.monotonic() >= log.next_read):
                log.reader = asyncio.create_task(self._keep_reading(log, follows=follows))
        if any(each.reader for each in self._logs.values()) or unread or not all(map(has_ended, pods)):
            return
        try:
            if await self._watch.expects_no_more():
                pods = await self._watch.list_now()
                self._has_ended = all(map(has_ended, pods)) and not self._unread(pods)
        except ApiError as error:
            self._watch.tolerate(error)

    def _unread(self, pods: list[Object]) -> list[_Log]:
        """Take note of the pods' containers, and return the logs that may have more to give."""
        self._pods = pods or self._pods
        found = []
        for pod in pods:
            for container, instance, is_previous, is_complete in _instances(pod):
                if self._wait.container in ("", container):
                    new = _Log(pod, container, is_previous, LineMatcher(self._pattern, self._fail_on))
                    log = self._logs.setdefault((instance, is_previous), new)
                    log.pod, log.is_complete = pod, is_complete
                    found.append(log)
        return [each for each in found if not (each.is_read or each.lines.hit)]

    async def _keep_reading(self, log: _Log, *, follows: bool) -> None:
        try:
            async with self._connections:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_FOLLOW_SECONDS):
                        await self._read(log, follows=follows and not log.is_complete)
        except ApiError as error:
            self._watch.tolerate(error)
            await asyncio.sleep(1)
        finally:
            log.next_read = time.monotonic() + (1 if follows else _POLL_SECONDS)
            self._watch.changed.set()

    async def _read_all(self, until: float) -> bool:
        """Read every log up to a moment, and return whether that could be done."""

        async def read(log: _Log) -> None:
            async with self._connections:
                await self._read(log, follows=False, until=until)

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LAST_LOOK_SECONDS):
                while True:
                    try:
                        unread = self._unread(await self._watch.list_now())
                        results = await asyncio.gather(*map(read, unread), return_exceptions=True)
                        if failure := next(filter(None, results), None):
                            raise failure
                        return True
                    except ApiError as error:
                        self._watch.tolerate(error)
                        await asyncio.sleep(1)
        return False

    async def _read(self, log: _Log, *, follows: bool, until: float = math.inf) -> None:
        """Read a log from where it was left, to its end, its first hit or the moment `until`."""
        lines, was_complete = log.lines, log.is_complete
        lines.start_again()
        try:
            async with (
                contextlib.aclosing(Session(self._watch.connect)) as session,
                session.request("GET", _address(log, follows=follows), timeout=_TIMEOUT) as reply,
            ):
                if await self._watch.is_replaced(log.pod):  # A log is asked for by name alone.
                    raise ApiError(404, "another pod has taken its name")
                async for chunk in reply.content.iter_any():
                    lines.feed(chunk)
                    log.was_opened = log.was_opened or bool(lines.position)
                    if lines.hit or lines.position > until:
                        return
                    await asyncio.sleep(0)  # A flood must not starve the triggerer's other waits.
            if was_complete:
                lines.finish()
            log.problem = lines.problem
        except ApiError as error:
            if error.status not in (400, 404):
                raise
            log.problem = str(error)
        log.was_opened = log.was_opened or not log.problem
        log.is_read = was_complete

    def _first_hit(self, until: float) -> tuple[Hit, _Log] | None:
        hits = [(log.lines.hit, log) for log in self._logs.values() if log.lines.hit and log.lines.hit.time <= until]
        return min(hits, key=lambda each: each[0][:2], default=None)

    def _outcome_of(self, hit: Hit, log: _Log) -> LogOutcome:
        if hit.is_success:
            outcome = self._outcome(EndReason.MET, f"{log} logged: {hit.line}", [log])
            lost = [each for each in self._logs.values() if each.problem and self._fail_on]
            outcome.notes = [f"fail_on could not be tried on {each}: {each.problem}" for each in lost[:_MAX_SHOWN]]
        else:
            outcome = self._outcome(
                EndReason.FAILED, f"{log} logged a line that matches {hit.pattern}: {hit.line}", [log]
            )
        outcome.groups = hit.groups
        outcome.timeline = [Observation(time=hit.time, subject=objects.title(log.pod), text=f"logged: {hit.line}")]
        return outcome

    def _outcome_without_a_hit(self) -> LogOutcome:
        wait, logs = self._wait, list(self._logs.values())
        names = sorted({name for pod in self._pods for name in container_names(pod)})
        if wait.container and names and wait.container not in names:
            summary = f"{wait.scope} has no container {wait.container!r}. Use one of: {', '.join(names)}."
            return self._outcome(EndReason.BROKEN, summary)
        is_lost = not any(each.was_opened for each in logs) if logs else self._has_ended and not self._pods
        if is_lost:
            return self._outcome(EndReason.UNKNOWN, f"Cannot tell what {wait.scope} logged: its logs are gone.")
        if self._has_ended:
            return self._outcome(EndReason.FAILED, f"{wait.scope} ended without a line that matches {self._pattern}.")
        seconds = wait.deadline - wait.began
        summary = f"Timed out after {seconds:.0f} s: {wait.scope} logged no line that matches {self._pattern}."
        return self._outcome(EndReason.TIMED_OUT, summary)

    def _outcome(self, ending: EndReason, summary: str, about: Sequence[_Log] = ()) -> LogOutcome:
        shown = about or sorted(self._logs.values(), key=lambda each: each.lines.position)[-_MAX_SHOWN:]
        pods = [each.pod for each in about] or self._pods
        return LogOutcome(
            ending=ending,
            summary=summary,
            expected=f"a line that matches {self._pattern}",
            last_seen="\n".join([self._watch.describe(pods), *map(_ending, shown)]),
            objects=pods[:_MAX_SHOWN],
            timeline=[],
        )


def _instances(pod: Object) -> Iterator[tuple[str, str, bool, bool]]:
    """Yield each container's name with an instance's id, whether it is the previous one, and whether it has ended."""
    for status in container_statuses(pod):
        if previous := objects.get_in(status, "lastState", "terminated", "containerID"):
            yield status["name"], previous, True, True
        state = status.get("state") or {}
        if status.get("containerID") and state.keys() & {"running", "terminated"}:
            yield status["name"], status["containerID"], False, "terminated" in state or has_ended(pod)


def _address(log: _Log, *, follows: bool) -> str:
    position = log.lines.position
    query = {
        "container": log.container,
        "timestamps": "true",
        "follow": "true" if follows else "",
        "previous": "true" if log.is_previous else "",
        "sinceTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(position)) if position else "",
    }
    return with_query(POD.path(objects.namespace(log.pod), objects.name(log.pod), "log"), query)


def _ending(log: _Log) -> str:
    if log.lines.tail:
        return "\n".join([f"The log of {log} ends:", *log.lines.tail])
    return f"The log of {log} could not be read: {log.problem}" if log.problem else f"The log of {log} is empty."
