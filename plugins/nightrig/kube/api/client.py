"""The blocking HTTP client, which retries temporary failures."""

import io
import json
import logging
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import urllib3

from nightrig.kube.api.endpoint import Connect, Endpoint, reconnect
from nightrig.kube.api.errors import RESTART_SECONDS, ApiError, retrying
from nightrig.redaction import without_login

_log = logging.getLogger(__name__)

JSON = "application/json"
POOL_SIZE = 32  # Connections kept open, and so the most threads that can send at once without new handshakes.

MAX_IN_FLIGHT = 16  # Well within one user's share of an API server.
_In = TypeVar("_In")
_Out = TypeVar("_Out")


class _Login(NamedTuple):
    endpoint: Endpoint
    pool: urllib3.PoolManager


class _State:
    """The login and restart time that a client shares with its copies."""

    def __init__(self) -> None:
        self.has_logged_in = False
        self.restart_ends = 0.0
        self.lock = threading.Lock()
        self.login: Future[_Login] | None = None


@dataclass(frozen=True)
class Client:
    """Retries a request that fails temporarily, for up to `retry_seconds`. Threads may share it."""

    connect: Connect
    retry_seconds: float = 45
    _state: _State = field(default_factory=_State, repr=False)

    @property
    def endpoint(self) -> Endpoint:
        return self._log_in().result().endpoint

    def connector(self) -> Connect:
        """Return a `connect` for a wait. Its first call gives this client's credentials, and later ones new ones."""
        current = [self.endpoint]
        return lambda: current.pop() if current else self.connect()

    @property
    def suspects_a_restart(self) -> bool:
        return time.monotonic() < self._state.restart_ends

    def json(self, method: str, path: str, **options: Any) -> Any:
        reply = self.request(method, path, **options)
        try:
            return json.loads(reply)
        except ValueError:
            raise ApiError(0, f"{self.endpoint.server} does not answer like a Kubernetes API server") from None

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Any = None,
        content_type: str = JSON,
        accept: str = JSON,
        headers: Mapping[str, str] | None = None,
        retry_seconds: float | None = None,
        warnings: list[str] | None = None,
    ) -> bytes:
        """Return the reply's body. `retry_seconds` overrides the client's limit, and 0 means one attempt.

        The server's warnings are added to `warnings`.
        """
        give_up = time.monotonic() + (self.retry_seconds if retry_seconds is None else retry_seconds)
        address = with_query(path, query or {})
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        length = {"Content-Length": str(len(content))} if content else {}
        headers = {"Accept": accept, "Content-Type": content_type, **length, **(headers or {})}
        login: Future[_Login] | None = None
        last_status = 0

        def send() -> bytes:
            nonlocal login
            if login and last_status in (0, 401):  # An expired client certificate shows as a broken connection.
                self._discard(login)
            login = self._log_in()
            reply = self._send(login.result(), method, address, headers, content)
            if warnings is not None:
                warnings.extend(each.removeprefix("299 - ") for each in reply.headers.getlist("Warning"))
            return reply.data

        def should_retry(error: ApiError) -> bool:
            nonlocal last_status
            # Even after the time limit, a first 401 gets one more attempt with fresh credentials.
            may_renew = error.status == 401 != last_status and retry_seconds != 0
            last_status = error.status
            if self._is_temporary(error) and (may_renew or time.monotonic() + error.retry_after < give_up):
                _log.info("%s %s: %s; trying again", method, path, error)
                return True
            return False

        return retrying(should_retry)(send)

    def _is_temporary(self, error: ApiError) -> bool:
        """Whether the error may go away by itself. Shortly after a restart, so may a 403."""
        if error.suggests_a_restart:
            self._state.restart_ends = time.monotonic() + RESTART_SECONDS
        is_early_403 = error.status == 403 and not error.from_admission and self.suspects_a_restart
        return (error.transient or is_early_403) and not error.from_conversion

    def _send(
        self, login: _Login, method: str, address: str, headers: dict[str, str], content: bytes | None
    ) -> urllib3.BaseHTTPResponse:
        endpoint, all_headers = login.endpoint, urllib3.HTTPHeaderDict()
        for name, value in endpoint.headers.items():
            # http.client sends Latin-1, and the server reads UTF-8.
            all_headers.add(name, value.encode().decode("latin-1"))
        all_headers.update(headers)
        try:
            reply = login.pool.request(
                method,
                endpoint.server + address,
                body=content and io.BytesIO(content),  # In blocks, so that the timeout is not for a whole upload.
                headers=all_headers,
                retries=False,
                # Reading must outlast a webhook's 10 seconds, or its name would never reach the report.
                timeout=urllib3.Timeout(connect=min(5, self.retry_seconds), read=min(20, self.retry_seconds)),
            )
        except urllib3.exceptions.HTTPError as error:
            raise endpoint.connection_error(error) from None
        if reply.status >= 300:
            of_secret = content is not None and "/secrets" in address
            raise ApiError.from_reply(reply.status, reply.data, reply.headers.get("Retry-After"), of_secret=of_secret)
        return reply

    def _log_in(self) -> Future[_Login]:
        """Return the current login. Threads that ask during one attempt share its result, or its failure."""
        with self._state.lock:
            if self._state.login:
                return self._state.login
            login = self._state.login = Future()
        try:
            endpoint = reconnect(self.connect) if self._state.has_logged_in else self.connect()
            self._state.has_logged_in = True
            login.set_result(_Login(endpoint, _open_pool(endpoint)))
        except BaseException as error:  # Also an interruption, or the other threads would wait for ever.
            self._discard(login)
            login.set_exception(error)
        return login

    def _discard(self, login: Future[_Login]) -> None:
        """Drop a login, unless another thread has replaced it. Its connections close when its last request ends."""
        with self._state.lock:
            if self._state.login is login:
                self._state.login = None


class _ProxyManager(urllib3.ProxyManager):
    def _set_proxy_headers(self, url: str, headers: Mapping[str, str] | None = None) -> Mapping[str, str]:
        """For an http:// server, urllib3 would join repeated headers, and so make one group of several."""
        return headers or {}


def _open_pool(endpoint: Endpoint) -> urllib3.PoolManager:
    options: dict[str, Any] = {"ssl_context": endpoint.tls, "cert_reqs": endpoint.tls.verify_mode, "maxsize": POOL_SIZE}
    if endpoint.server_name:
        options["server_hostname"] = endpoint.server_name
    if not endpoint.proxy:
        return urllib3.PoolManager(**options)
    url, (username, password) = without_login(endpoint.proxy), endpoint.proxy_login
    if endpoint.uses_socks:
        from urllib3.contrib.socks import SOCKSProxyManager

        # kubectl leaves it to the proxy to resolve the server's name, which urllib3 does only for socks5h.
        return SOCKSProxyManager(url.replace("socks5:", "socks5h:", 1), username or None, password or None, **options)
    headers = urllib3.make_headers(proxy_basic_auth=f"{username}:{password}" if username else None)
    # Like kubectl, verify an https:// proxy against the cluster's certificate-authority.
    return _ProxyManager(url, proxy_headers=headers, proxy_ssl_context=endpoint.tls, **options)


def with_query(path: str, query: Mapping[str, Any]) -> str:
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{path}?{urllib.parse.urlencode(given)}" if given else path


def map_concurrently(request: Callable[[_In], _Out], items: Iterable[_In]) -> list[_Out]:
    """Run requests in parallel and return their results in order. After an error, no further one is started."""
    pool = ThreadPoolExecutor(MAX_IN_FLIGHT)
    try:
        return list(pool.map(request, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
