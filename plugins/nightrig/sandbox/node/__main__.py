"""The jobs that change a process's namespaces permanently, and so run as a separate program.

Usage: python -m nightrig.sandbox.node JOB [ARGUMENT...]
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from nightrig import disk
from nightrig.sandbox.layout import TRIAL_PREFIX, Layout, Plan
from nightrig.sandbox.node import cgroups, init, linux
from nightrig.sandbox.node.linux import Namespace


def supervise(state: str, listener_descriptor: str) -> None:
    """Be the node's parent. It stays outside the node's namespaces, and so can remove its cgroups afterwards."""
    os.umask(0o022)
    layout = Layout(Path(state))
    plan = Plan(**json.loads(layout.plan.read_text()))
    listener = socket.socket(fileno=int(listener_descriptor))
    groups = cgroups.choose(plan.cgroup_name, in_own_scope=plan.in_own_scope)
    disk.write(layout.cgroups, json.dumps(groups).encode())
    linux.become_root()
    linux.unshare(Namespace.PID)
    if (pid := os.fork()) == 0:
        try:
            init.run(layout, plan, groups, listener)
        except Exception as error:
            print(error, file=sys.stderr, flush=True)
        finally:
            os._exit(1)
    listener.close()
    signal.signal(signal.SIGTERM, lambda *_: os.kill(pid, signal.SIGKILL))
    disk.write(layout.init_pid, str(pid).encode())
    os.waitpid(pid, 0)
    cgroups.remove(groups)


def try_namespaces() -> None:
    linux.become_root()
    # AppArmor lets the user namespace be created and then denies everything in it, so also create these.
    linux.unshare(Namespace.MOUNT | Namespace.NETWORK | Namespace.PID)


def try_overlay(folder: str) -> None:
    linux.become_root()
    linux.unshare(Namespace.MOUNT)
    # Relative paths, because the options have no way to quote a comma.
    with tempfile.TemporaryDirectory(dir=folder, prefix=TRIAL_PREFIX) as scratch, contextlib.chdir(scratch):
        for name in ("lower", "upper", "work", "overlay"):
            Path(name).mkdir()
        linux.mount("overlay", "overlay", "overlay", options="lowerdir=lower,upperdir=upper,workdir=work")
        linux.unmount("overlay")


def delete(folder: str) -> None:
    """Delete a state folder, including the files that pods wrote under subordinate IDs."""
    linux.become_root()
    shutil.rmtree(folder)


def main(job: str, *arguments: str) -> None:
    jobs: dict[str, Callable[..., None]] = {
        "supervise": supervise,
        "try-namespaces": try_namespaces,
        "try-overlay": try_overlay,
        "delete": delete,
    }
    try:
        jobs[job](*arguments)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
