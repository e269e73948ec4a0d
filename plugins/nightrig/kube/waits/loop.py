"""The list-then-watch loop. A trigger awaits it, and a worker runs it through `asyncio.run`."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Sequence

from nightrig.errors import SetupError
from nightrig.kube.api.cluster import MAX_STATES, version_before
from nightrig.kube.api.endpoint import Connect
from nightrig.kube.api.errors import RESTART_SECONDS, ApiError, HistoryLost
from nightrig.kube.api.kinds import EVENT, Target
from nightrig.kube.api.session import Session
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls
from nightrig.kube.waits.progress import Progress
from nightrig.kube.waits.spec import EndReason, Outcome, Wait
from nightrig.kube.waits.stream import Listing, Stream

_log = logging.getLogger(__name__)
WATCH_SECONDS = 30  # Also how long a silently dead connection can delay a change.
LAST_LOOK_SECONDS = 30
_BACKLOG_SECONDS = 1  # A change that arrives this soon in a watch may have happened before it began.
_QUIET_SECONDS = 120  # Well within the five minutes of history that etcd keeps.
_EVENT_SECONDS = 3600  # How long an API server keeps an event, unless it is told otherwise.


async def wait_for(waits: Sequence[Wait], connect: Connect) -> list[Outcome]:
    """Return the outcomes of all waits but the guards, in order. As soon as one is not met, return only that one."""
    async with contextlib.AsyncExitStack() as stack:

        def open_stream(target: Target) -> Stream:
            session = Session(connect)
            stack.push_async_callback(session.aclose)
            return Stream(session, target)

        return await follow(waits, open_stream)


async def follow(waits: Sequence[Wait], open_stream: Callable[[Target], Stream]) -> list[Outcome]:
    watchers = [_watcher(each, open_stream) for each in waits]
    tasks = [asyncio.create_task(each.run()) for each in watchers]
    awaited = [task for task, wait in zip(tasks, waits, strict=True) if not wait.is_guard]
    pending = set(tasks)
    try:
        while pending.intersection(awaited):
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                harmless = (EndReason.MET,) if task in awaited else (EndReason.TIMED_OUT, EndReason.UNKNOWN)
                if task.result().ending not in harmless:
                    return [task.result()]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    # A guard that saw nothing counts only once its watch is known to have been alive.
    guards = [watcher for watcher, wait in zip(watchers, waits, strict=True) if wait.is_guard]
    last_looks = await asyncio.gather(*(each.last_look() for each in guards))
    alarms = [each for each in last_looks if each.ending is not EndReason.TIMED_OUT]
    return alarms[:1] or [task.result() for task in awaited]


def _watcher(wait: Wait, open_stream: Callable[[Target], Stream]) -> "Watcher":
    pod_events = Target(EVENT, wait.target.namespace, fields=pulls.POD_EVENTS)
    return Watcher(wait, open_stream(wait.target), open_stream(pod_events) if wait.pull_allowance else None)


class Watcher:
    """Feeds one wait's `Progress` with every change, through broken connections and lost history."""

    def __init__(self, wait: Wait, stream: Stream, pod_events: Stream | None = None) -> None:
        self._wait = wait
        self._stream = stream
        self._pod_events = pod_events
        self._progress = Progress(wait)
        self._gap = False
        self._failures = 0
        self._last_error = "the API server did not answer in time"
        self._up_to_date_at = wait.began or time.time()
        self._unreachable_at = 0.0
        self._moved_at = time.time()
        if wait.after_a_gap:
            self._progress.lose_history(time.time())
        if wait.first_state:
            self._progress.listed([wait.first_state], wait.since, time.time(), not_before=self._up_to_date_at)

    async def run(self) -> Outcome:
        progress = self._progress
        await self._watch_until(self._wait.deadline)
        while not progress.outcome and await self._postpone_for_pulls():
            await self._watch_until(progress.deadline)
        # The watch may have been dead for a while. Look once more before blaming the platform.
        await self._look_again()
        if not progress.outcome and progress.hold_ends and progress.may_hold_in_time:  # The change arrived late.
            await self._watch_until(progress.hold_ends + 0.01)  # A timer may go off slightly early.
            await self._look_again()
        return progress.outcome or progress.time_out()

    async def last_look(self) -> Outcome:
        await self._look_again()
        return self._progress.outcome or self._progress.time_out()

    async def _postpone_for_pulls(self) -> bool:
        """Move the deadline by the time spent pulling images, and return whether it is still to come.

        That time is read from the cluster's events, so a retry or a restart arrives at the same deadline.
        """
        wait, progress = self._wait, self._progress
        if not (wait.pull_allowance and self._pod_events):
            return False
        try:
            async with asyncio.timeout(LAST_LOOK_SECONDS):
                events = await self._list_until_answered(self._pod_events)
        except TimeoutError:
            progress.cannot_tell(self._last_error)
        except SetupError as error:
            progress.end(EndReason.BROKEN, str(error))
        else:
            extended = pulls.extended_deadline(events, wait.pull_allowance, wait.began, wait.deadline, time.time())
            progress.deadline = max(progress.deadline, extended)
        return not progress.outcome and progress.deadline > time.time()

    async def _list_until_answered(self, stream: Stream) -> list[Object]:
        self._failures = 0
        while True:
            try:
                return (await stream.list()).found
            except ApiError as error:
                self._last_error = str(error)
                await self._back_off(error)

    async def _watch_until(self, moment: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(moment - time.time()):
                while not self._progress.outcome:
                    await self._retry(self._watch_once)

    async def _look_again(self) -> None:
        self._failures = 0
        try:
            async with asyncio.timeout(LAST_LOOK_SECONDS):
                await self._retry(self._catch_up)
        except TimeoutError:
            if not self._progress.outcome:
                self._progress.cannot_tell(self._last_error)

    async def _retry(self, step: Callable[[], Awaitable[None]]) -> None:
        """Repeat a step until it ends without an error, or the wait is over."""
        while not self._progress.outcome:
            try:
                await self._list_if_needed()
                if not self._progress.outcome:
                    await step()
                return
            except ApiError as error:
                await self._recover(error)
            except SetupError as error:
                self._progress.end(EndReason.BROKEN, str(error))

    async def _recover(self, error: ApiError) -> None:
        self._last_error = str(error)
        if error.suggests_a_restart:
            self._unreachable_at = time.time()
        elif error.status in (403, 404) and time.time() < self._unreachable_at + RESTART_SECONDS:
            pass  # The server may not have read its roles and CRDs yet.
        elif error.status == 404:  # The CRD is gone, and with it every object.
            self._progress.listed([], self._progress.position or "0", time.time())
        elif error.status == 410:
            self._gap = True
        elif not error.transient:
            self._progress.end(EndReason.BROKEN, str(error.explained()))
        if not self._progress.outcome:
            _log.info("Watching %s: %s; going on", self._wait.target, error)
            await self._back_off(error)

    async def _back_off(self, error: ApiError) -> None:
        self._failures += 1
        await asyncio.sleep(error.pause(self._failures - 1))

    async def _list_if_needed(self) -> None:
        if self._gap:
            await self._recover_history()
            self._gap = False
        elif not self._progress.position:
            found, position, _ = await self._stream.list(at=self._wait.since)
            self._progress.listed(found, position, time.time(), not_before=self._up_to_date_at)

    async def _recover_history(self) -> None:
        progress, asked = self._progress, time.time()
        states = [await self._stream.list()]
        is_complete = await self._prepend_history(states, to=progress.position or self._wait.since)
        # An event is itself a record of the past, so a list has all that a watch would have brought.
        is_on_record = self._wait.target.kind == EVENT and asked < self._up_to_date_at + _EVENT_SECONDS
        if not (is_complete or is_on_record):
            progress.lose_history(time.time())
        for found, position, written in states:
            if progress.admits(written):
                progress.listed(found, position, time.time(), not_before=max(written, self._up_to_date_at))
        self._up_to_date_at = asked

    async def _prepend_history(self, states: list[Listing], to: str) -> bool:
        """Insert a named object's earlier states before its latest, and return whether they reach back to `to`.

        A restarted server cannot be watched from before the restart, but its etcd still has every state.
        """
        try:
            while self._wait.target.name and to.isdigit() and states[0].found and len(states) < MAX_STATES:
                before = version_before(states[0].found[0])
                if int(before) < int(to):
                    return True
                states.insert(0, await self._stream.list(at=before))
        except HistoryLost:
            pass
        except ApiError as error:
            if error.status != 410:
                raise
        return to in (states[0].position, "")

    async def _watch_once(self) -> None:
        """Run one watch, and end it early when a state has held for long enough."""
        progress, position = self._progress, self._progress.position
        # A server sends bookmarks only for the kinds that it caches. Without any, our position would grow too old.
        bookmark = (await self._stream.list()).position if time.time() > self._moved_at + _QUIET_SECONDS else ""
        began = time.time()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(self._hold_ends()) as hold:
                await self._watch(WATCH_SECONDS, lambda: None if hold.expired() else hold.reschedule(self._hold_ends()))
        if progress.outcome:
            return
        if progress.position != position:
            self._moved_at = time.time()
        elif bookmark and not hold.expired() and time.time() > began + WATCH_SECONDS - 1:
            progress.position, self._moved_at = bookmark, began
        if progress.hold_ends is not None and progress.hold_ends <= time.time():
            await self._catch_up()
        elif time.time() - began < 1:  # Something is closing each watch at once.
            await self._back_off(ApiError(0, ""))
        else:
            self._failures = 0

    async def _catch_up(self) -> None:
        """Make sure that every change up to now has been seen. A silent watch does not prove that."""
        progress, asked = self._progress, time.time()
        found = (await self._stream.list()).found
        reached = [progress.shows(found)]
        done = progress.proves_unchanged(found)
        while not done and not progress.outcome:
            began = time.time()
            await self._watch(1, lambda: reached.append(progress.shows(found)))
            if time.time() - began < 0.9 and not progress.outcome:
                raise ApiError(0, "the watch was cut short")
            done = any(reached)
        self._up_to_date_at = max(self._up_to_date_at, asked)
        progress.known_complete(until=asked)

    async def _watch(self, seconds: int, after_each: Callable[[], object]) -> None:
        progress, began = self._progress, time.time()
        async with contextlib.aclosing(self._stream.watch(progress.position, seconds)) as events:
            async for change, obj, written in events:
                self._failures, now = 0, time.time()
                if now > began + _BACKLOG_SECONDS:
                    self._up_to_date_at = now
                if progress.admits(written):
                    lag = max(0, began - self._up_to_date_at)
                    progress.changed(change, obj, now, not_before=max(written, now - lag))
                if progress.outcome:
                    return
                after_each()
        if time.time() > began + _BACKLOG_SECONDS:
            self._up_to_date_at = time.time()

    def _hold_ends(self) -> float | None:
        """Return when the state will have held for long enough, on the event loop's clock."""
        ends = self._progress.hold_ends
        return None if ends is None else asyncio.get_running_loop().time() + ends - time.time()
