"""Blocking requests that outlast an API server's hiccups."""

import io
import itertools
import json
import logging
import time
import urllib.parse
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import urllib3

from nightrig.kube.endpoint import Connect, Endpoint, renewed
from nightrig.kube.failures import RESTART_SECONDS, ApiError

_log = logging.getLogger(__name__)

JSON = "application/json"


class Client:
    """Repeats a request that fails for a passing reason, for up to `patience` seconds."""

    def __init__(self, connect: Connect, patience: float = 45) -> None:
        self.connect = connect
        self.patience = patience
        self._has_logged_in = False
        self._restart_ends = 0.0

    @cached_property
    def endpoint(self) -> Endpoint:
        endpoint = renewed(self.connect) if self._has_logged_in else self.connect()
        self._has_logged_in = True
        return endpoint

    @property
    def suspects_a_restart(self) -> bool:
        return time.monotonic() < self._restart_ends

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
        patience: float | None = None,
    ) -> bytes:
        give_up = time.monotonic() + (self.patience if patience is None else patience)
        address = with_query(path, query or {})
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        length = {"Content-Length": str(len(content))} if content else {}
        headers = {"Accept": accept, "Content-Type": content_type, **length, **(headers or {})}
        failures, earlier_status = itertools.count(), 0
        while True:
            try:
                return self._send(method, address, headers, content)
            except ApiError as error:
                pause = error.pause(next(failures))
                if error.suggests_a_restart:
                    self._restart_ends = time.monotonic() + RESTART_SECONDS
                is_forbidden = error.status == 403 and not error.from_admission
                is_premature = is_forbidden and self.suspects_a_restart
                is_hopeless = error.from_conversion or not (error.transient or is_premature)
                # However late it is, the credentials are not to blame until fresh ones have been refused too.
                may_renew = error.status == 401 != earlier_status and patience != 0
                if is_hopeless or (time.monotonic() + error.retry_after >= give_up and not may_renew):
                    raise
                earlier_status = error.status
                _log.info("%s %s: %s; trying again in %.1f s", method, path, error, pause)
                time.sleep(pause)
                if error.status in (0, 401):  # An expired client certificate shows as a broken connection.
                    self._forget_credentials()

    def _send(self, method: str, address: str, headers: dict[str, str], content: bytes | None) -> bytes:
        try:
            reply = self._pool.request(
                method,
                self.endpoint.server + address,
                body=content and io.BytesIO(content),  # In blocks, so that the timeout is not for a whole upload.
                headers={**self.endpoint.headers, **headers},
                retries=False,
                # Reading must outlast a webhook's 10 seconds, or its name would never reach the report.
                timeout=urllib3.Timeout(connect=min(5, self.patience), read=min(20, self.patience)),
            )
        except urllib3.exceptions.HTTPError as error:
            raise self.endpoint.no_reply(error) from None
        if reply.status >= 300:
            of_secret = content is not None and "/secrets" in address
            raise ApiError.from_reply(reply.status, reply.data, reply.headers.get("Retry-After"), of_secret=of_secret)
        return reply.data

    @cached_property
    def _pool(self) -> urllib3.PoolManager:
        endpoint = self.endpoint
        options: dict[str, Any] = {"ssl_context": endpoint.tls, "cert_reqs": endpoint.tls.verify_mode}
        if endpoint.server_name:
            options["server_hostname"] = endpoint.server_name
        if not endpoint.proxy:
            return urllib3.PoolManager(**options)
        login = urllib3.util.parse_url(endpoint.proxy).auth
        headers = urllib3.make_headers(proxy_basic_auth=login and urllib.parse.unquote(login))
        return urllib3.ProxyManager(endpoint.proxy, proxy_headers=headers, **options)

    def _forget_credentials(self) -> None:
        vars(self).pop("endpoint", None)
        if pool := vars(self).pop("_pool", None):
            pool.clear()


def with_query(path: str, query: Mapping[str, Any]) -> str:
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{path}?{urllib.parse.urlencode(given)}" if given else path
