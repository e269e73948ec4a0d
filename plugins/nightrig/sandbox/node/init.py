"""PID 1 of the node. When it ends, the kernel ends every daemon and pod and frees the mounts and the network.

It must import nothing once the filesystem is arranged: Python itself may be under a folder that is then covered.
"""

import contextlib
import encodings.idna  # noqa: F401  (Sockets import it on first use.)
import http.client
import os
import shutil
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from nightrig.sandbox.layout import API_PORT, ETCD_PORT, NODE_NAME, STATE_ON_NODE, Layout
from nightrig.sandbox.node import cgroups, doorway, filesystem, linux
from nightrig.sandbox.node.linux import Namespace
from nightrig.sandbox.node.plan import Plan

_INSIDE = Layout(Path(STATE_ON_NODE))
_CONTAINER_RECORDS = Path("/var/lib/containerd/io.containerd.grpc.v1.cri")
_VOLUMES = Path("/tmp/hostpath_pv")


class NodeFailed(Exception):
    pass


def run(layout: Layout, plan: Plan, groups: cgroups.Groups, listener: socket.socket) -> NoReturn:
    linux.die_with_parent()
    for group in groups.values():
        cgroups.join(Path(group))
    linux.unshare(Namespace.CGROUP | Namespace.IPC | Namespace.MOUNT | Namespace.NETWORK | Namespace.UTS)
    if groups and cgroups.is_unified():
        cgroups.subdivide(Path(groups[str(cgroups.ROOT)]), leaf="daemons")
    filesystem.arrange(layout, Path(plan.cache), groups)
    socket.sethostname(NODE_NAME)
    os.environ.clear()
    os.environ.update(plan.environment)
    for command in plan.network_setup:
        subprocess.run(command, check=True)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    threading.Thread(target=doorway.serve, args=(listener,), daemon=True).start()

    daemons = _Daemons(plan.daemons)
    _start_in_order(daemons)
    opened: set[Path] = set()
    while _INSIDE.alive_lock.exists():  # With its state deleted, nobody could ever stop this cluster.
        daemons.reap()
        _open_new_volumes(opened)
        _learn_new_kinds(daemons)
        time.sleep(0.1)
    raise NodeFailed("its state folder was deleted")


class _Daemons:
    def __init__(self, commands: dict[str, list[str]]) -> None:
        self._commands = commands
        self._running: dict[int, tuple[str, subprocess.Popen[bytes]]] = {}

    def start(self, *names: str) -> None:
        for name in names:
            with (_INSIDE.logs / f"{name}.log").open("ab") as log:
                process = subprocess.Popen(self._commands[name], stdout=log, stderr=log)
            self._running[process.pid] = (name, process)

    def stop(self, name: str) -> None:
        (process,) = (process for known, process in self._running.values() if known == name)
        del self._running[process.pid]
        process.terminate()
        process.wait()

    def reap(self) -> None:
        """Collect orphans, as PID 1 must. A cluster that has lost a daemon ends, to be started anew."""
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            if pid in self._running:
                name, _ = self._running[pid]
                last_words = (_INSIDE.logs / f"{name}.log").read_text(errors="replace").splitlines()[-8:]
                raise NodeFailed("\n".join([f"{name} ended:", *last_words]))

    def wait_for(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self.reap()
            time.sleep(0.05)


def _start_in_order(daemons: _Daemons) -> None:
    """Each would wait for the one before by itself, but with a back-off that costs seconds."""
    daemons.start("etcd")
    daemons.wait_for(lambda: _answers(http.client.HTTPConnection("127.0.0.1", ETCD_PORT, timeout=5), "/version"))
    daemons.start("kube-apiserver")
    _forget_old_containers(daemons)
    daemons.start("containerd")
    tls = ssl.create_default_context(cafile=_INSIDE.pki / "ca.crt")
    tls.load_cert_chain(_INSIDE.pki / "admin.crt", _INSIDE.pki / "admin.key")

    def api_has(path: str) -> bool:
        return _answers(http.client.HTTPSConnection("127.0.0.1", API_PORT, timeout=5, context=tls), path)

    daemons.wait_for(lambda: api_has("/readyz"))
    daemons.start("kubelet", "kube-controller-manager", "kube-scheduler", "coredns")
    daemons.wait_for(lambda: api_has(f"/api/v1/nodes/{NODE_NAME}"))
    daemons.start("kube-proxy", "garbage-collector")


def _forget_old_containers(daemons: _Daemons) -> None:
    """containerd keeps images and containers in one database, and the kubelet would be slow to clear the latter."""
    if not any(_CONTAINER_RECORDS.glob("*/*")):
        return
    daemons.start("containerd-without-cri")
    address = "/run/containerd/without-cri.sock"
    daemons.wait_for(Path(address).exists)
    containers = ["ctr", "--address", address, "--namespace", "k8s.io", "containers"]
    if old := subprocess.run([*containers, "list", "--quiet"], capture_output=True, check=True).stdout.split():
        subprocess.run([*containers, "delete", *old], check=True)
    daemons.stop("containerd-without-cri")
    shutil.rmtree(_CONTAINER_RECORDS)


def _learn_new_kinds(daemons: _Daemons) -> None:
    """The garbage collector looks for new kinds every 30 s, and until then leaves a deleted object's dependants."""
    if _INSIDE.new_kinds.exists():
        _INSIDE.new_kinds.unlink()
        daemons.stop("garbage-collector")
        daemons.start("garbage-collector")


def _answers(connection: http.client.HTTPConnection, path: str) -> bool:
    with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False


def _open_new_volumes(opened: set[Path]) -> None:
    """The host-path provisioner makes folders that only root can enter."""
    with contextlib.suppress(FileNotFoundError):
        for volume in set(_VOLUMES.iterdir()) - opened:
            volume.chmod(0o777)
            opened.add(volume)
