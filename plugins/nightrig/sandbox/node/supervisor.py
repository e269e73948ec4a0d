"""The node's parent. It stays outside the node's namespaces, and so can remove its cgroups when it has ended."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

from nightrig import disk
from nightrig.sandbox.layout import Layout
from nightrig.sandbox.node import cgroups, init, linux, users
from nightrig.sandbox.node.plan import Plan


def main(state: str, listener_descriptor: str) -> None:
    os.umask(0o022)
    layout = Layout(Path(state))
    plan = Plan.read(layout.plan)
    listener = socket.socket(fileno=int(listener_descriptor))
    groups = cgroups.choose(plan.cgroup_name, in_own_scope=plan.in_own_scope)
    disk.write(layout.cgroups, json.dumps(groups).encode())
    users.become_root()
    linux.unshare(linux.Namespace.PID)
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


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(str(error))
