"""Connect to a pod's port through the kubelet, like `kubectl port-forward` but with no listening port."""

import asyncio
import contextlib
import http.client
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import aiohttp

from nightrig.kube.api import session
from nightrig.kube.api.endpoint import Endpoint
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import POD

# Each message starts with its channel's number. The first message on a channel only repeats the port.
_PROTOCOL = "v4.channel.k8s.io"
_DATA = b"\0"
BLOCK_BYTES = 256 * 1024


@contextlib.contextmanager
def connect(endpoint: Endpoint, namespace: str, pod: str, port: int, *, timeout: float) -> Iterator[socket.socket]:
    """Yield a blocking socket that leads to the port. A failure of the connection leaves the block as an `ApiError`.

    `timeout` limits each silence, not the whole transfer.
    """
    path = f"{POD.path(namespace, pod, 'portforward')}?ports={port}"
    near, far = socket.socketpair()
    near.settimeout(timeout)
    # In a thread, because the caller's may have a running event loop, as a notebook's does.
    pool = ThreadPoolExecutor(1, thread_name_prefix="port-forward")
    relay = pool.submit(asyncio.run, _relay(endpoint, path, far, timeout))
    pool.shutdown(wait=False)
    try:
        with near:
            yield near
    except (OSError, http.client.HTTPException) as error:
        relay.result()  # If the relay failed, its error says why.
        reason = "no reply in time" if isinstance(error, TimeoutError) else "the connection was closed"
        raise ApiError(0, f"port-forward to Pod/{pod}: {reason}") from None


async def _relay(endpoint: Endpoint, path: str, far: socket.socket, seconds: float) -> None:
    """Copy between the socket and a WebSocket until either is closed."""
    reader, writer = await asyncio.open_connection(sock=far, limit=BLOCK_BYTES)
    try:
        async with session.open_session(endpoint) as client:
            async with asyncio.timeout(seconds):
                channels = await client.ws_connect(endpoint.server + path, protocols=[_PROTOCOL])
            copies = [
                asyncio.create_task(_to_pod(reader, channels, seconds)),
                asyncio.create_task(_from_pod(channels, writer)),
            ]
            await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
            for each in copies:
                each.cancel()
            for outcome in await asyncio.gather(*copies, return_exceptions=True):
                if isinstance(outcome, Exception):
                    raise outcome
    except aiohttp.WSServerHandshakeError as error:
        raise ApiError(error.status, f"the port-forward was refused (HTTP {error.status})") from None
    except session.CONNECTION_ERRORS as error:
        raise endpoint.connection_error(error) from None
    finally:
        writer.close()
        with contextlib.suppress(OSError):
            await writer.wait_closed()


async def _to_pod(reader: asyncio.StreamReader, channels: aiohttp.ClientWebSocketResponse, seconds: float) -> None:
    while block := await reader.read(BLOCK_BYTES):
        async with asyncio.timeout(seconds):
            await channels.send_bytes(_DATA + block)


async def _from_pod(channels: aiohttp.ClientWebSocketResponse, writer: asyncio.StreamWriter) -> None:
    opened = set()
    while (message := await channels.receive()).type is aiohttp.WSMsgType.BINARY:
        channel, content = message.data[:1], message.data[1:]
        if channel not in opened:
            opened.add(channel)
        elif channel == _DATA:
            writer.write(content)
            await writer.drain()
        else:
            raise ApiError(0, content.decode(errors="replace"))
