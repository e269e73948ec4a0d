"""Several waits side by side. A trigger awaits this; a worker runs it through `asyncio.run`."""

import asyncio
from collections.abc import Callable, Sequence

import aiohttp

from nightrig.kube.api.endpoint import Connect
from nightrig.kube.api.kinds import EVENT
from nightrig.kube.targets import Target
from nightrig.kube.waits import pulls
from nightrig.kube.waits.follower import Follower
from nightrig.kube.waits.spec import Ending, Outcome, Wait
from nightrig.kube.waits.stream import Stream


async def wait_for(waits: Sequence[Wait], connect: Connect) -> list[Outcome]:
    """The outcomes of all the waits but the guards, in order; or, as soon as one is not met, that one alone."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        return await follow(waits, lambda target: Stream(session, connect, target))


async def follow(waits: Sequence[Wait], stream_of: Callable[[Target], Stream]) -> list[Outcome]:
    followers = [_follower(each, stream_of) for each in waits]
    tasks = [asyncio.create_task(each.run()) for each in followers]
    awaited = [task for task, wait in zip(tasks, waits, strict=True) if not wait.is_guard]
    pending = set(tasks)
    try:
        while pending.intersection(awaited):
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                harmless = (Ending.MET,) if task in awaited else (Ending.TIMED_OUT, Ending.UNKNOWN)
                if task.result().ending not in harmless:
                    return [task.result()]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    # A guard's silence counts only once its watch is known to have been alive.
    guards = [follower for follower, wait in zip(followers, waits, strict=True) if wait.is_guard]
    said = await asyncio.gather(*(each.last_look() for each in guards))
    alarms = [each for each in said if each.ending is not Ending.TIMED_OUT]
    return alarms[:1] or [task.result() for task in awaited]


def _follower(wait: Wait, stream_of: Callable[[Target], Stream]) -> Follower:
    pod_events = Target(EVENT, wait.target.namespace, fields=pulls.POD_EVENTS)
    return Follower(wait, stream_of(wait.target), stream_of(pod_events) if wait.pull_allowance else None)
