"""PID 1 of the node. When it ends, the kernel ends every daemon and pod and frees the mounts and the network.

It must import nothing once the filesystem is set up: Python itself may be under a folder that is then covered.
That is also why it polls with `http.client`, and not with the Kubernetes client.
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

from nightrig.sandbox.layout import API_PORT, ETCD_PORT, INSIDE, NODE_NAME, Layout, Plan
from nightrig.sandbox.node import cgroups, filesystem, linux
from nightrig.sandbox.node.linux import Namespace

_CONTAINER_RECORDS = Path("/var/lib/containerd/io.containerd.grpc.v1.cri")
_VOLUMES = Path("/tmp/hostpath_pv")


def run(layout: Layout, plan: Plan, groups: cgroups.Groups, listener: socket.socket) -> NoReturn:
    linux.die_with_parent()
    for group in groups.values():
        cgroups.join(Path(group))
    linux.unshare(Namespace.CGROUP | Namespace.IPC | Namespace.MOUNT | Namespace.NETWORK | Namespace.UTS)
    if groups and cgroups.is_unified():
        cgroups.subdivide(Path(groups[str(cgroups.ROOT)]), leaf="daemons")
    filesystem.set_up(layout, Path(plan.cache), groups)
    socket.sethostname(NODE_NAME)
    for command in plan.network_setup:
        subprocess.run(command, env=plan.environment, check=True)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    threading.Thread(target=_forward_api_port, args=(listener,), daemon=True).start()

    daemons = _Daemons(plan)
    _start_in_order(daemons)
    opened: set[Path] = set()
    while INSIDE.alive_lock.exists():  # Without its state folder, `down` could not stop this cluster.
        daemons.reap()
        _open_new_volumes(opened)
        _restart_collector_for_new_kinds(daemons)
        time.sleep(0.1)
    raise RuntimeError("its state folder was deleted")


class _Daemons:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, *names: str) -> None:
        for name in names:
            with (INSIDE.logs / f"{name}.log").open("ab") as log:
                command = self.plan.daemons[name]
                self._running[name] = subprocess.Popen(command, env=self.plan.environment, stdout=log, stderr=log)

    def stop(self, name: str) -> None:
        process = self._running.pop(name)
        process.terminate()
        process.wait()

    def reap(self) -> None:
        """Collect orphans, as PID 1 must. A cluster that has lost a daemon must be started again."""
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            if name := next((name for name, process in self._running.items() if process.pid == pid), None):
                log_tail = (INSIDE.logs / f"{name}.log").read_text(errors="replace").splitlines()[-8:]
                raise RuntimeError("\n".join([f"{name} ended:", *log_tail]))

    def wait_for(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self.reap()
            time.sleep(0.05)


def _start_in_order(daemons: _Daemons) -> None:
    """Start each daemon once those that it needs are up. It would retry by itself, but back off for seconds."""
    daemons.start("etcd")
    daemons.wait_for(lambda: _answers(http.client.HTTPConnection("127.0.0.1", ETCD_PORT, timeout=5), "/version"))
    daemons.start("kube-apiserver")
    _delete_old_containers(daemons)
    daemons.start("containerd")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # The default context would obey the user's SSLKEYLOGFILE.
    tls.load_verify_locations(INSIDE.pki / "ca.crt")
    tls.load_cert_chain(INSIDE.pki / "admin.crt", INSIDE.pki / "admin.key")

    def api_has(path: str) -> bool:
        return _answers(http.client.HTTPSConnection("127.0.0.1", API_PORT, timeout=5, context=tls), path)

    daemons.wait_for(lambda: api_has("/readyz"))
    daemons.start("kubelet", "kube-controller-manager", "kube-scheduler", "coredns")
    daemons.wait_for(lambda: api_has(f"/api/v1/nodes/{NODE_NAME}"))
    daemons.start("kube-proxy", "garbage-collector")


def _delete_old_containers(daemons: _Daemons) -> None:
    """Delete the last cluster's containers, which share a database with the images. The kubelet is slower."""
    if not any(_CONTAINER_RECORDS.glob("*/*")):
        return
    daemons.start("containerd-without-cri")
    address = "/run/containerd/without-cri.sock"
    daemons.wait_for(Path(address).exists)
    containers = ["ctr", "--address", address, "--namespace", "k8s.io", "containers"]
    if old := subprocess.check_output([*containers, "list", "--quiet"], env=daemons.plan.environment).split():
        subprocess.run([*containers, "delete", *old], env=daemons.plan.environment, check=True)
    daemons.stop("containerd-without-cri")
    shutil.rmtree(_CONTAINER_RECORDS)


def _restart_collector_for_new_kinds(daemons: _Daemons) -> None:
    """Restart the garbage collector. It looks for new kinds only every 30 s, and leaves their dependants until then."""
    if INSIDE.new_kinds.exists():
        INSIDE.new_kinds.unlink()
        daemons.stop("garbage-collector")
        daemons.start("garbage-collector")


def _answers(connection: http.client.HTTPConnection, path: str) -> bool:
    with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False


def _open_new_volumes(opened: set[Path]) -> None:
    """Let any user into new volumes. The host-path provisioner makes folders that only root can enter."""
    with contextlib.suppress(FileNotFoundError):
        for volume in set(_VOLUMES.iterdir()) - opened:
            volume.chmod(0o777)
            opened.add(volume)


def _forward_api_port(listener: socket.socket) -> None:
    """Relay a loopback port of the machine to the API server. It is the only way into the node's network.

    A socket stays in the network where it was made. The listener was made outside, and we connect from inside.
    """
    while True:
        with contextlib.suppress(ConnectionError):
            client, _ = listener.accept()
            threading.Thread(target=_relay, args=(client,), daemon=True).start()


def _relay(client: socket.socket) -> None:
    with client, socket.socket() as server, contextlib.suppress(OSError):
        server.connect(("127.0.0.1", API_PORT))
        replies = threading.Thread(target=_copy, args=(server, client), daemon=True)
        replies.start()
        _copy(client, server)
        replies.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(65536):
            sink.sendall(chunk)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
