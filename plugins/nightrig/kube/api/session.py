"""Asynchronous requests to an API server, over aiohttp."""

import asyncio
import contextlib
import functools
import json
import ssl
import urllib.parse
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
import aiohttp_socks

from nightrig.kube.api.endpoint import Connect, Endpoint, reconnect
from nightrig.kube.api.errors import ApiError

CONNECTION_ERRORS = (
    aiohttp.ClientError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyTimeoutError,
    EOFError,  # A SOCKS proxy hung up during its handshake.
    OSError,
)
"""Pass these to `Endpoint.connection_error`: their own messages may hold the proxy's password."""


class Session:
    """Sends one request at a time, without retries. It logs in again after a 401 or a broken connection."""

    def __init__(self, connect: Connect) -> None:
        self._connect = connect
        self._endpoint: Endpoint | None = None  # None when a login is due.
        self._http: aiohttp.ClientSession | None = None

    @contextlib.asynccontextmanager
    async def request(self, method: str, address: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield a successful reply. A refusal, or a failure while the block reads it, is raised as an `ApiError`."""
        endpoint, http = await self.log_in()
        try:
            async with http.request(method, endpoint.server + address, **options) as reply:
                if reply.status >= 300:
                    refusal = ApiError.from_reply(reply.status, await reply.read(), reply.headers.get("Retry-After"))
                    if refusal.status == 401:
                        self._endpoint = None
                    raise refusal
                yield reply
        except (*CONNECTION_ERRORS, json.JSONDecodeError) as error:
            self._endpoint = None
            raise endpoint.connection_error(error) from None

    async def aclose(self) -> None:
        if self._http:
            await self._http.close()

    async def log_in(self) -> tuple[Endpoint, aiohttp.ClientSession]:
        """Return the endpoint and its HTTP session, logging in first if that is due."""
        if not (self._endpoint and self._http):
            await self.aclose()
            # In a thread, since an exec plugin may take seconds and a triggerer's loop is shared.
            login = functools.partial(reconnect, self._connect) if self._http else self._connect
            self._endpoint = await asyncio.to_thread(login)
            self._http = open_session(self._endpoint)
        return self._endpoint, self._http


def open_session(endpoint: Endpoint) -> aiohttp.ClientSession:
    """Return a session that uses the endpoint's TLS settings, headers and proxy. Call it inside an event loop."""
    tls = _ServerNameContext(endpoint) if endpoint.server_name else endpoint.tls
    headers = list(endpoint.headers.items())
    if not endpoint.uses_socks:
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls), headers=headers, proxy=endpoint.proxy)
    url = urllib.parse.urlsplit(endpoint.proxy or "")
    username, password = endpoint.proxy_login
    connector = aiohttp_socks.ProxyConnector(
        host=url.hostname or "", port=url.port or 1080, username=username, password=password, rdns=True, ssl=tls
    )
    return aiohttp.ClientSession(connector=connector, headers=headers)


class _ServerNameContext(ssl.SSLContext):
    """Applies `tls-server-name`. A session has no setting for it, and aiohttp-socks ignores a request's."""

    def __new__(cls, endpoint: Endpoint) -> "_ServerNameContext":
        return super().__new__(cls, ssl.PROTOCOL_TLS_CLIENT)

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def wrap_bio(self, *args: Any, **options: Any) -> ssl.SSLObject:
        if options["server_hostname"] == urllib.parse.urlsplit(self._endpoint.server).hostname:  # Not the proxy.
            options["server_hostname"] = self._endpoint.server_name
        return self._endpoint.tls.wrap_bio(*args, **options)
