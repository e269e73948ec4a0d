"""Open an aiohttp session to an API server."""

import ssl
import urllib.parse
from typing import Any

import aiohttp
import aiohttp_socks

from nightrig.kube.api import proxies
from nightrig.kube.api.endpoint import Endpoint

CONNECTION_ERRORS = (
    aiohttp.ClientError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyTimeoutError,
    EOFError,  # A SOCKS proxy hung up during its handshake.
    OSError,
)
"""Pass these to `Endpoint.no_reply`: their own messages may hold the proxy's password."""


def open_session(endpoint: Endpoint) -> aiohttp.ClientSession:
    """Return a session that uses the endpoint's TLS settings, headers and proxy. Call it inside an event loop."""
    tls = _ServerNameContext(endpoint) if endpoint.server_name else endpoint.tls
    headers = list(endpoint.headers.items())
    if not endpoint.proxy or not proxies.is_socks(endpoint.proxy):
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls), headers=headers, proxy=endpoint.proxy)
    url = urllib.parse.urlsplit(endpoint.proxy)
    username, password = proxies.credentials(endpoint.proxy)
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
