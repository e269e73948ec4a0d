"""Launch, watch and kill the node's processes, from outside."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Coroutine
from typing import Any

from nightrig import disk
from nightrig.errors import SetupError
from nightrig.sandbox import progress, tasks
from nightrig.sandbox.layout import Layout
from nightrig.sandbox.node import cgroups, linux

_SECONDS_TO_END = 60


async def launch(layout: Layout) -> None:
    """Start a node that outlives this process. It is not yet ready when this returns."""
    from nightrig.sandbox.node import config  # Only a start pays for importing cryptography.

    for folder in (layout.boot, layout.logs):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    scope = cgroups.delegating_command()
    if not (scope or linux.is_root()):
        progress.say("no cgroup is delegated to this user, so pods' CPU and memory limits will not be enforced")
    with _listen(layout) as listener, (layout.logs / "node.log").open("wb") as log:
        await config.write(layout, layout.api_port(), in_own_scope=bool(scope))
        async with tasks.locked(layout.alive_lock) as alive:
            supervisor = subprocess.Popen(  # noqa: ASYNC220  (asyncio would end it along with the loop.)
                [*scope, sys.executable, "-m", __package__, "supervise", layout.root, str(listener.fileno())],
                pass_fds=[listener.fileno(), alive.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                start_new_session=True,
            )
    threading.Thread(target=supervisor.wait, daemon=True).start()  # Leaves no zombie if it ends before we do.


async def run_while_alive(layout: Layout, step: Coroutine[Any, Any, None]) -> None:
    """Run `step`. If the node dies, raise at once with its log, where `step` would wait until its timeout."""
    task = asyncio.create_task(step)
    try:
        while disk.is_locked(layout.alive_lock):
            if task.done():
                return task.result()
            await asyncio.wait([task], timeout=0.1)
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    reason = (layout.logs / "node.log").read_text(errors="replace").strip() or "it was killed"
    raise SetupError(f"the sandbox stopped: {reason}\nIts logs are in {layout.logs}.")


def kill(layout: Layout) -> None:
    """Kill the node and wait until nothing of it is left. Its state is discarded, so it needs no graceful stop."""
    layout.ready.unlink(missing_ok=True)
    deadline, killed = time.monotonic() + _SECONDS_TO_END, False
    while disk.is_locked(layout.alive_lock):
        if not killed and layout.init_pid.exists():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(layout.init_pid.read_text()), signal.SIGKILL)
            killed = True
        if time.monotonic() > deadline:
            raise SetupError(
                f"the sandbox has not ended after {_SECONDS_TO_END} s. Look for a stuck process under the one "
                f"whose number is in {layout.init_pid}."
            )
        time.sleep(0.02)
    if layout.cgroups.exists():  # Still there if the supervisor was killed.
        cgroups.remove(json.loads(layout.cgroups.read_text()))


def _listen(layout: Layout) -> socket.socket:
    """Listen on the last start's port if that is free, so that copies of the kubeconfig keep working."""
    try:
        return socket.create_server(("127.0.0.1", layout.api_port()))
    except (OSError, ValueError):
        listener = socket.create_server(("127.0.0.1", 0))
        layout.port.write_text(str(listener.getsockname()[1]))
        return listener
