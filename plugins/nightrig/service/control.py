"""Start and stop the service's supervisor, and check the service's health."""

import contextlib
import datetime
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import psutil
import urllib3

from nightrig import disk
from nightrig.errors import SetupError
from nightrig.service import configuration
from nightrig.service.layout import HOST, Launch, Layout

_START_SECONDS = 900  # Half a minute is usual; a machine that is busy building may need far more.
_STOP_SECONDS = 90
_PARTS = ("metadatabase", "scheduler", "dag_processor", "triggerer")


@contextlib.contextmanager
def command_lock(layout: Layout) -> Iterator[None]:
    """Hold the lock that lets one `up` or `down` run at a time."""
    layout.create()
    notice = "Waiting for another `nightrig up` or `nightrig down` to end."
    with disk.lock(layout.command_lock, on_wait=lambda: print(notice, file=sys.stderr)):
        yield


def is_running(layout: Layout) -> bool:
    """Return whether the supervisor is alive. It holds a lock, which the kernel releases when it dies."""
    return disk.is_locked(layout.alive_lock)


def free_port(wanted: int = 0) -> int:
    """Return `wanted` if it is free, or any free port for 0."""
    try:
        with socket.create_server((HOST, wanted)) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "There is no such port"
        raise SetupError(f"Cannot listen on port {wanted}: {reason}. Choose another with --port.") from None


def start(layout: Layout, launch: Launch) -> None:
    """Start the service and wait until every part is healthy. On any failure nothing is left running."""
    stop(layout)  # A crash may have left processes.
    layout.save_launch(launch)
    configuration.prepare(layout)
    layout.failure.unlink(missing_ok=True)
    began = datetime.datetime.now(datetime.UTC).isoformat()
    try:
        supervisor = _launch(layout)
        deadline = time.monotonic() + _START_SECONDS
        while waiting := unhealthy_parts(launch, began):
            if supervisor.poll() is not None:
                reason = layout.failure.read_text() if layout.failure.exists() else f"See the logs in {layout.logs}."
                raise SetupError(f"The service did not start. {reason}")
            if time.monotonic() > deadline:
                raise SetupError(f"Not healthy after {_START_SECONDS} s: {', '.join(waiting)}. See {layout.logs}.")
            time.sleep(0.5)
        layout.ready.touch()
    except BaseException:
        stop(layout)
        raise


def stop(layout: Layout) -> None:
    """Stop the service and wait until none of its processes is left."""
    layout.ready.unlink(missing_ok=True)
    if not layout.session.exists():
        return
    session = int(layout.session.read_text())
    if is_running(layout):
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(session).terminate()
        deadline = time.monotonic() + _STOP_SECONDS
        while is_running(layout) and time.monotonic() < deadline:
            time.sleep(0.1)
    while left := list(_processes(layout, session)):
        for process in left:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        time.sleep(0.1)
    layout.session.unlink()


def unhealthy_parts(launch: Launch, since: str = "") -> list[str]:
    """Return the parts that are not healthy. A heartbeat from before `since`, an ISO time in UTC, does not count."""
    try:
        # The first request to the tasks' API makes the server build it, which blocks it for many seconds.
        _get_json(f"{launch.address}/execution/health")
        health = _get_json(f"{launch.address}/api/v2/monitor/health")
    except (urllib3.exceptions.HTTPError, ValueError):
        return ["api-server"]
    return [name.replace("_", "-") for name in _PARTS if not _is_healthy(name, health.get(name) or {}, since)]


def _launch(layout: Layout) -> subprocess.Popen[bytes]:
    with disk.lock(layout.alive_lock) as alive, layout.log("supervisor").open("ab") as log:
        supervisor = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.supervisor", layout.root],
            pass_fds=[alive.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=layout.root,
            start_new_session=True,
        )
    layout.session.write_text(str(supervisor.pid))
    return supervisor


def _processes(layout: Layout, session: int) -> Iterator[psutil.Process]:
    """Yield the service's processes. A session's id may be reused after a reboot, so the folder must match too."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == session and f"{process.cwd()}/".startswith(f"{layout.root}/"):
                yield process
                yield from process.children(recursive=True)  # Some have sessions of their own.


def _get_json(url: str) -> Any:
    reply = urllib3.request("GET", url, headers={"Connection": "close"}, timeout=30, retries=False)  # Never by proxy.
    if reply.status != 200:
        raise urllib3.exceptions.HTTPError(reply.status)
    return reply.json()


def _is_healthy(name: str, part: dict[str, Any], since: str) -> bool:
    return part.get("status") == "healthy" and str(part.get(f"latest_{name}_heartbeat", since)) >= since
