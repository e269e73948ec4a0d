"""The two asynchronous requests that a wait makes: list and watch."""

import contextlib
import email.utils
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import Any, NamedTuple

import aiohttp

from nightrig.kube import objects
from nightrig.kube.api.client import with_query
from nightrig.kube.api.cluster import PAGE_SIZE, exactly_at
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import Target
from nightrig.kube.api.session import Session
from nightrig.kube.objects import Object

_GRACE_SECONDS = 5  # Silence for this long after the server should have ended a watch means a dead connection.
_LIST_SECONDS = 20


class Listing(NamedTuple):
    found: list[Object]
    position: str
    written: float  # On our clock, a time before which the latest of them was certainly not written; 0 if unknown.


class Change(NamedTuple):
    type: str
    object: Object
    written: float


class Stream:
    def __init__(self, session: Session, target: Target) -> None:
        self._session = session
        self._target = target
        self._server_is_ahead: float | None = None  # In seconds, at most.

    async def list(self, at: str = "") -> Listing:
        """Return the objects and their resourceVersion: now, or exactly at `at`."""
        found: list[Object] = []
        position, written = exactly_at(at), 0.0
        while True:
            async with self._get({"limit": PAGE_SIZE, **position}, _LIST_SECONDS) as reply:
                page = json.loads(await reply.read())
            found += [self._sanitized(item) for item in page.get("items") or []]
            written = max([written, *map(self._written, page.get("items") or [])])
            if not page["metadata"].get("continue"):
                return Listing(found, objects.version(page), written)
            position = {"continue": page["metadata"]["continue"]}

    async def watch(self, after: str, seconds: int) -> AsyncGenerator[Change]:
        """Yield each change after a resourceVersion, until the server ends the watch."""
        query = {"watch": "true", "resourceVersion": after, "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        async with self._get(query, seconds + _GRACE_SECONDS) as reply:
            partial = b""
            async for chunk in reply.content.iter_any():  # Not by line: aiohttp refuses long ones.
                *lines, partial = (partial + chunk).split(b"\n")
                for event in map(json.loads, filter(None, lines)):
                    if event["type"] == "ERROR":  # A 410 comes this way, inside an HTTP 200.
                        raise ApiError(event["object"].get("code", 500), event["object"].get("message", ""))
                    yield Change(event["type"], self._sanitized(event["object"]), self._written(event["object"]))
        if partial:
            raise ApiError(0, "the watch was cut short")

    def _written(self, item: Object) -> float:
        """Return the earliest time, on our clock, at which the item may have been written, from its `managedFields`."""
        stamps = [each["time"] for each in objects.get_in(item, "metadata", "managedFields") or [] if "time" in each]
        if not stamps or self._server_is_ahead is None:
            return 0
        return min(time.time(), objects.epoch_seconds(max(stamps)) - self._server_is_ahead)

    def _sanitized(self, item: Object) -> Object:
        return objects.sanitized(self._target.kind.complete(item))

    @contextlib.asynccontextmanager
    async def _get(self, query: Mapping[str, Any], silence: float) -> AsyncIterator[aiohttp.ClientResponse]:
        address = with_query(self._target.path, {**self._target.query, **query})
        timeout = aiohttp.ClientTimeout(sock_connect=_GRACE_SECONDS, sock_read=silence)
        await self._session.log_in()  # First, so that the time it takes is not mistaken for a difference of clocks.
        asked = time.time()
        async with self._session.request("GET", address, timeout=timeout) as reply:
            date = email.utils.parsedate_tz(reply.headers.get("Date"))  # It lacks the fraction of its second.
            self._server_is_ahead = email.utils.mktime_tz(date) + 1 - asked if date else None
            yield reply
