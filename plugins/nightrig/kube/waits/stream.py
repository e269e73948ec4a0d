"""The two asynchronous requests that a wait makes: list and watch."""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import Any

import aiohttp

from nightrig.kube import objects
from nightrig.kube.client import with_query
from nightrig.kube.cluster import PAGE_SIZE, exactly_at
from nightrig.kube.endpoint import Connect, Endpoint
from nightrig.kube.failures import ApiError
from nightrig.kube.objects import Object
from nightrig.kube.targets import Target

_GRACE_SECONDS = 5  # Silence for this long after the server should have ended a watch means a dead connection.
_LIST_SECONDS = 20


class Stream:
    def __init__(self, session: aiohttp.ClientSession, connect: Connect, target: Target) -> None:
        self._session = session
        self._connect = connect
        self._target = target
        self._endpoint: Endpoint | None = None

    async def list(self, at: str = "") -> tuple[list[Object], str]:
        """The objects and their resourceVersion: now, or exactly at `at`."""
        found: list[Object] = []
        position = exactly_at(at)
        while True:
            async with self._get({"limit": PAGE_SIZE, **position}, _LIST_SECONDS) as reply:
                page = json.loads(await reply.read())
            found += [self._clean(item) for item in page.get("items") or []]
            if not page["metadata"].get("continue"):
                return found, objects.version(page)
            position = {"continue": page["metadata"]["continue"]}

    async def watch(self, after: str, seconds: int) -> AsyncGenerator[tuple[str, Object]]:
        """Each change after a resourceVersion, until the server ends the watch."""
        query = {"watch": "true", "resourceVersion": after, "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        async with self._get(query, seconds + _GRACE_SECONDS) as reply:
            partial = b""
            async for chunk in reply.content.iter_any():  # Not by line: aiohttp refuses long ones.
                *lines, partial = (partial + chunk).split(b"\n")
                for event in map(json.loads, filter(None, lines)):
                    if event["type"] == "ERROR":  # A 410 comes this way, inside an HTTP 200.
                        raise ApiError(event["object"].get("code", 500), event["object"].get("message", ""))
                    yield event["type"], self._clean(event["object"])

    def _clean(self, item: Object) -> Object:
        return objects.sanitized(self._target.kind.complete(item))

    @contextlib.asynccontextmanager
    async def _get(self, query: Mapping[str, Any], silence: float) -> AsyncIterator[aiohttp.ClientResponse]:
        # In a thread: an exec plugin may take seconds, and a triggerer's loop is shared.
        endpoint = self._endpoint = self._endpoint or await asyncio.to_thread(self._connect)
        try:
            async with self._session.get(
                endpoint.server + with_query(self._target.path, {**self._target.query, **query}),
                headers=endpoint.headers,
                ssl=endpoint.tls,
                server_hostname=endpoint.server_name,
                proxy=endpoint.proxy,
                timeout=aiohttp.ClientTimeout(sock_connect=_GRACE_SECONDS, sock_read=silence),
            ) as reply:
                if reply.status == 401:
                    self._endpoint = None
                if reply.status >= 300:
                    raise ApiError.from_reply(reply.status, await reply.read(), reply.headers.get("Retry-After"))
                yield reply
        except (aiohttp.ClientError, OSError, json.JSONDecodeError) as error:
            self._endpoint = None
            raise endpoint.no_reply(error) from None
