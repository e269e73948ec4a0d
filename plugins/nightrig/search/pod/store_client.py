"""The in-cluster store as an fsspec filesystem. `store_server` is the other end."""

import contextlib
import http.client
import json
import time
import urllib.parse
from collections.abc import Callable
from typing import Any

from fsspec import AbstractFileSystem

Send = Callable[[str, str, bytes | None], tuple[int, bytes]]
"""From a method, a path and a body to a status and a body."""

TOKEN_HEADER = "X-Store-Token"  # Not Authorization, which the API server's proxy does not pass on.
_RETRY_SECONDS = 300  # Long enough for the store's pod to move to another node.


class StoreFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """Whole files only, which is all that a search needs."""

    cachable = False

    def __init__(self, send: Send) -> None:
        super().__init__()
        self._send = send

    def ls(self, path: str, detail: bool = False, **options: Any) -> list[str]:
        return [f"{path}/{name}" for name in json.loads(self._request("GET", path))]

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **options: Any) -> bytes:
        return self._request("GET", path)[start:end]

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite", **options: Any) -> None:
        self._request("POST" if mode == "create" else "PUT", path, value)

    def rm(self, path: str, recursive: bool = False, maxdepth: int | None = None) -> None:
        self._request("DELETE", path)

    def _request(self, method: str, path: str, body: bytes | None = None) -> bytes:
        status, reply = self._send(method, "/" + urllib.parse.quote(path), body)
        if status == 200:
            return reply
        kind = {404: FileNotFoundError, 409: FileExistsError}.get(status, OSError)
        raise kind(f"{path}: {reply.decode(errors='replace')}")


def open_from_pod(url: str, token: str) -> tuple[StoreFileSystem, str]:
    address = urllib.parse.urlsplit(url)

    def send(method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        give_up = time.monotonic() + _RETRY_SECONDS
        while True:
            is_last_try = time.monotonic() >= give_up
            try:
                with contextlib.closing(http.client.HTTPConnection(address.netloc, timeout=120)) as connection:
                    connection.request(method, path, body, {TOKEN_HEADER: token})
                    reply = connection.getresponse()
                    return reply.status, reply.read()
            except (OSError, http.client.HTTPException):
                if is_last_try:
                    raise
                time.sleep(1)

    return StoreFileSystem(send), address.path.strip("/")
