"""The two asynchronous requests that a wait makes: list and watch."""

import asyncio
import contextlib
import datetime
import email.utils
import functools
import json
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import Any, NamedTuple

import aiohttp

from nightrig.kube import objects
from nightrig.kube.api import proxies
from nightrig.kube.api.client import with_query
from nightrig.kube.api.cluster import PAGE_SIZE, exactly_at
from nightrig.kube.api.endpoint import Connect, Endpoint, renewed
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import Target
from nightrig.kube.api.session import CONNECTION_ERRORS, open_session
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
    def __init__(self, session: aiohttp.ClientSession, connect: Connect, target: Target) -> None:
        self._session = session
        self._connect = self._login = connect
        self._target = target
        self._endpoint: Endpoint | None = None
        self._server_is_ahead: float | None = None  # In seconds, at most.

    async def list(self, at: str = "") -> Listing:
        """The objects and their resourceVersion: now, or exactly at `at`."""
        found: list[Object] = []
        position, written = exactly_at(at), 0.0
        while True:
            async with self._get({"limit": PAGE_SIZE, **position}, _LIST_SECONDS) as reply:
                page = json.loads(await reply.read())
            found += [self._clean(item) for item in page.get("items") or []]
            written = max([written, *map(self._written, page.get("items") or [])])
            if not page["metadata"].get("continue"):
                return Listing(found, objects.version(page), written)
            position = {"continue": page["metadata"]["continue"]}

    async def watch(self, after: str, seconds: int) -> AsyncGenerator[Change]:
        """Each change after a resourceVersion, until the server ends the watch."""
        query = {"watch": "true", "resourceVersion": after, "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        async with self._get(query, seconds + _GRACE_SECONDS) as reply:
            partial = b""
            async for chunk in reply.content.iter_any():  # Not by line: aiohttp refuses long ones.
                *lines, partial = (partial + chunk).split(b"\n")
                for event in map(json.loads, filter(None, lines)):
                    if event["type"] == "ERROR":  # A 410 comes this way, inside an HTTP 200.
                        raise ApiError(event["object"].get("code", 500), event["object"].get("message", ""))
                    yield Change(event["type"], self._clean(event["object"]), self._written(event["object"]))
        if partial:
            raise ApiError(0, "the watch was cut short")

    def _written(self, item: Object) -> float:
        """The server stamps each writer's fields with the second of their last change."""
        stamps = [each["time"] for each in objects.get_in(item, "metadata", "managedFields") or [] if "time" in each]
        if not stamps or self._server_is_ahead is None:
            return 0
        return min(time.time(), datetime.datetime.fromisoformat(max(stamps)).timestamp() - self._server_is_ahead)

    def _clean(self, item: Object) -> Object:
        return objects.sanitized(self._target.kind.complete(item))

    @contextlib.asynccontextmanager
    async def _get(self, query: Mapping[str, Any], silence: float) -> AsyncIterator[aiohttp.ClientResponse]:
        # In a thread: an exec plugin may take seconds, and a triggerer's loop is shared.
        endpoint = self._endpoint = self._endpoint or await asyncio.to_thread(self._login)
        self._login, asked = functools.partial(renewed, self._connect), time.time()
        # SOCKS is a setting of a session's connector, so it cannot go through the shared session.
        is_socks = proxies.is_socks(endpoint.proxy)
        try:
            async with (
                open_session(endpoint) if is_socks else contextlib.nullcontext(self._session) as session,
                session.get(
                    endpoint.server + with_query(self._target.path, {**self._target.query, **query}),
                    headers=list(endpoint.headers.items()),
                    ssl=True if is_socks else endpoint.tls,
                    server_hostname=endpoint.server_name,
                    proxy=None if is_socks else endpoint.proxy,
                    timeout=aiohttp.ClientTimeout(sock_connect=_GRACE_SECONDS, sock_read=silence),
                ) as reply,
            ):
                if reply.status >= 300:
                    refusal = ApiError.from_reply(reply.status, await reply.read(), reply.headers.get("Retry-After"))
                    self._endpoint = None if refusal.status == 401 else endpoint
                    raise refusal
                date = email.utils.parsedate_tz(reply.headers.get("Date"))  # It lacks the fraction of its second.
                self._server_is_ahead = email.utils.mktime_tz(date) + 1 - asked if date else None
                yield reply
        except (*CONNECTION_ERRORS, json.JSONDecodeError) as error:
            self._endpoint = None
            raise endpoint.no_reply(error) from None
