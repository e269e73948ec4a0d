"""The one list-then-watch loop. A trigger awaits it; a worker runs it through `asyncio.run`."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Sequence

import aiohttp

from nightrig.errors import SetupError
from nightrig.kube.endpoint import Connect
from nightrig.kube.failures import ApiError
from nightrig.kube.waits.progress import Progress
from nightrig.kube.waits.spec import Ending, Outcome, Wait
from nightrig.kube.waits.stream import Stream

_log = logging.getLogger(__name__)

_WATCH_SECONDS = 30  # Also how long a silently dead connection can delay the news.
_LAST_LOOK_SECONDS = 5


async def wait_for(waits: Sequence[Wait], connect: Connect) -> list[Outcome]:
    """The outcomes of all the waits but the guards, in order; or, as soon as one is not met, that one alone."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        tasks = [asyncio.create_task(_Follower(each, Stream(session, connect, each.target)).run()) for each in waits]
        awaited = [task for task, wait in zip(tasks, waits, strict=True) if not wait.is_guard]
        pending = set(tasks)
        try:
            while pending.intersection(awaited):
                done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    harmless = (Ending.MET,) if task in awaited else (Ending.TIMED_OUT, Ending.UNKNOWN)
                    if task.result().ending not in harmless:
                        return [task.result()]
            return [task.result() for task in awaited]
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


class _Follower:
    def __init__(self, wait: Wait, stream: Stream) -> None:
        self._wait = wait
        self._stream = stream
        self._progress = Progress(wait)
        self._gap = False
        self._failures = 0
        self._trouble = "the API server did not answer in time"

    async def run(self) -> Outcome:
        progress, wait = self._progress, self._wait
        if wait.first_state:
            progress.listed([wait.first_state], wait.since, time.time())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait.deadline - time.time()):
                while not progress.outcome:
                    await self._persist(self._follow)
        # The watch may have been dead for a while. Look once more before blaming the platform.
        try:
            async with asyncio.timeout(_LAST_LOOK_SECONDS):
                await self._persist(self._catch_up)
        except TimeoutError:
            return progress.outcome or progress.end(
                Ending.UNKNOWN, f"Cannot tell whether {wait.target} got there: {self._trouble}."
            )
        return progress.outcome or progress.time_out()

    async def _persist(self, step: Callable[[], Awaitable[None]]) -> None:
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
                self._progress.end(Ending.BROKEN, str(error))

    async def _recover(self, error: ApiError) -> None:
        self._trouble = str(error)
        if error.status == 404:  # The CRD is gone, and with it every object.
            self._progress.listed([], self._progress.position or "0", time.time())
        elif error.status == 410:
            self._gap = True
        elif not error.transient:
            self._progress.end(Ending.BROKEN, str(error.explained()))
        if not self._progress.outcome:
            _log.info("Watching %s: %s; going on", self._wait.target, error)
            await self._back_off(error)

    async def _back_off(self, error: ApiError) -> None:
        self._failures += 1
        await asyncio.sleep(error.pause(self._failures - 1))

    async def _list_if_needed(self) -> None:
        if self._gap or not self._progress.position:
            found, position = await self._stream.list(at="" if self._gap else self._wait.since)
            self._progress.listed(found, position, time.time(), after_gap=self._gap)
            self._gap = False

    async def _follow(self) -> None:
        """One watch, cut short when a state has held for long enough."""
        progress, began = self._progress, time.time()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(self._hold_ends()) as hold:
                await self._watch(
                    _WATCH_SECONDS, lambda: None if hold.expired() else hold.reschedule(self._hold_ends())
                )
        if progress.outcome:
            return
        if progress.hold_ends is not None and progress.hold_ends <= time.time():
            await self._catch_up()
        elif time.time() - began < 1:  # Something ends our watches at once; do not hammer it.
            await self._back_off(ApiError(0, ""))
        else:
            self._failures = 0

    async def _catch_up(self) -> None:
        """Make sure that we have seen every change up to now. Silence on a watch does not prove it."""
        progress, asked = self._progress, time.time()
        found, _ = await self._stream.list()
        reached = [progress.shows(found)]
        done = progress.proves_unchanged(found)
        while not done and not progress.outcome:
            began = time.time()
            await self._watch(1, lambda: reached.append(progress.shows(found)))
            if time.time() - began < 0.9 and not progress.outcome:
                raise ApiError(0, "the watch was cut short")
            done = any(reached)
        progress.known_complete(until=asked)

    async def _watch(self, seconds: int, after_each: Callable[[], object]) -> None:
        async with contextlib.aclosing(self._stream.watch(self._progress.position, seconds)) as events:
            async for change, obj in events:
                self._failures = 0
                self._progress.changed(change, obj, time.time())
                if self._progress.outcome:
                    return
                after_each()

    def _hold_ends(self) -> float | None:
        """On the event loop's clock."""
        ends = self._progress.hold_ends
        return None if ends is None else asyncio.get_running_loop().time() + ends - time.time()
