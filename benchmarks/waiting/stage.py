"""What one tool plays against: a relay to the API server that counts its requests, and lights its ConfigMaps."""

import asyncio
import contextlib
import json
import re
import time
import urllib.parse
import uuid
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp

from nightrig.kube.api import kubeconfig
from waiting import processes
from waiting.trials import Moment, Trial

GRACE_SECONDS = 3  # For a tool to end after a state, before the state returns for good.
_TRIAL = re.compile(rb"trial-\d{4}")


class Place(NamedTuple):
    folder: Path
    kubeconfig: Path
    namespace: str


class Stage:
    def __init__(self, cluster: Path, trials: Sequence[Trial], *, watches: bool) -> None:
        self._sign_of_waiting = b"watch=true" if watches else b"GET "
        self._endpoint = kubeconfig.open_cluster(cluster).client.endpoint
        self._namespace = f"waits-{uuid.uuid4().hex[:8]}"
        self._trials = {each.name: each for each in trials}
        self._waiting: dict[str, asyncio.Event] = {}  # By the trials whose ConfigMap exists.
        self._plays: dict[str, asyncio.Task[None]] = {}
        self._requests = 0

    @contextlib.asynccontextmanager
    async def set_up(self, folder: Path) -> AsyncIterator[Place]:
        self._folder = folder
        connector = aiohttp.TCPConnector(ssl=self._endpoint.tls)
        async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as self._session:
            await self._send("POST", "", {"metadata": {"name": self._namespace}})
            server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
            try:
                yield Place(folder, _kubeconfig_for(server.sockets[0].getsockname()[1], folder), self._namespace)
                await asyncio.gather(*(play for name, play in self._plays.items() if self._waiting[name].is_set()))
            finally:
                for play in self._plays.values():  # A tool that saw its state at once has never begun to watch.
                    play.cancel()
                server.close()
                await self._send("DELETE", f"/{self._namespace}", {})

    async def _relay(self, from_tool: asyncio.StreamReader, to_tool: asyncio.StreamWriter) -> None:
        """Bytes pass as they are. In HTTP/1.1, all that a client sends before a reply begins is one request."""
        address = urllib.parse.urlsplit(self._endpoint.server)
        from_server, to_server = await asyncio.open_connection(address.hostname, address.port, ssl=self._endpoint.tls)
        request = bytearray()

        async def forward() -> None:
            with contextlib.closing(to_server), contextlib.suppress(OSError):
                while chunk := await from_tool.read(2**16):
                    request.extend(chunk)
                    to_server.write(chunk)

        forwarding = asyncio.create_task(forward())
        with contextlib.closing(to_tool), contextlib.suppress(OSError, asyncio.CancelledError):
            while chunk := await from_server.read(2**16):
                if answered := bytes(request):
                    request.clear()
                    await self._before_the_reply_to(answered)
                to_tool.write(chunk)
            await forwarding

    async def _before_the_reply_to(self, request: bytes) -> None:
        self._requests += 1
        named = _TRIAL.search(request)
        if not named:
            return
        trial = self._trials[named[0].decode()]
        line = request.partition(b"\r\n")[0]
        if trial.name in self._waiting:
            if self._sign_of_waiting in line:
                self._waiting[trial.name].set()
        elif line.startswith(b"POST") and b"/configmaps" in line and b"dryRun" not in line:
            self._waiting[trial.name] = asyncio.Event()
            if trial.moment is Moment.BETWEEN:  # The tool cannot begin its wait before it has this reply.
                await self._flash(trial)
            self._plays[trial.name] = asyncio.create_task(self._play(trial))

    async def _play(self, trial: Trial) -> None:
        requests_before = self._requests
        if trial.moment is Moment.AT_THE_WRITE:
            await self._flash(trial)
        await self._waiting[trial.name].wait()
        if trial.moment is Moment.DURING:
            meter = processes.Meter(processes.started_in(self._folder)) if trial.is_metered else None
            await asyncio.sleep(trial.after)
            trial.cost = meter.read() if meter else None
            if trial.length:
                await self._flash(trial)
        await asyncio.sleep(GRACE_SECONDS if trial.length else 0)
        trial.requests, trial.lit_for_good = self._requests - requests_before, time.time()
        await self._set(trial, "lit")

    async def _flash(self, trial: Trial) -> None:
        """It is timed from reply to reply, and lasts at least as long as the second write takes."""
        began = time.monotonic()
        await self._set(trial, "lit")
        lit = time.monotonic()
        await asyncio.sleep(began + trial.length - lit)
        await self._set(trial, "dark")
        trial.lasted = time.monotonic() - lit

    async def _set(self, trial: Trial, state: str) -> None:
        try:
            await self._send("PATCH", f"/{self._namespace}/configmaps/{trial.name}", {"data": {"state": state}})
        except aiohttp.ClientResponseError as error:
            if error.status != 404:  # The tool has seen its last state, and cleaned up.
                raise

    async def _send(self, method: str, path: str, body: Any) -> None:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        address = f"{self._endpoint.server}/api/v1/namespaces{path}"
        async with self._session.request(method, address, json=body, headers={"Content-Type": kind}) as reply:
            await reply.read()


def _kubeconfig_for(port: int, folder: Path) -> Path:
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "relay",
        "contexts": [{"name": "relay", "context": {"cluster": "relay", "user": "relay"}}],
        "clusters": [{"name": "relay", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "users": [{"name": "relay", "user": {}}],
    }
    folder.mkdir()
    (folder / "kubeconfig").write_text(json.dumps(config))
    return folder / "kubeconfig"
