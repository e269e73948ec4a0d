"""etcd and an API server on loopback, for the faults that would hit everyone on a shared sandbox.

Unlike the sandbox's, this server caches watches, as a real cluster's does. A restart empties that cache.
"""

import asyncio
import contextlib
import json
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import jwt

from nightrig.kube import objects
from nightrig.kube.api import kubeconfig
from nightrig.sandbox.node import pki, programs

_ISSUER = "https://kubernetes.default.svc"
_START_SECONDS = 300


class ControlPlane:
    def __init__(self, folder):
        self.folder, self.pki, self._running = folder, folder / "pki", {}
        self._etcd_port, self._peer_port, self._port = free_ports(3)
        self._etcd = f"http://127.0.0.1:{self._etcd_port}"
        pki.ensure(self.pki)
        pki.write_kubeconfig(folder / "admin", self.pki, "admin", self._port)
        self.admin = kubeconfig.open_cluster(folder / "admin")

    def start(self):
        asyncio.run(programs.KUBERNETES.ensure())
        self._start(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{self._peer_port}",
            "--heartbeat-interval=20",
            "--election-timeout=100",
        )
        self._await("etcd", f"{self._etcd}/health")
        self.start_api_server()

    def start_api_server(self):
        self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            "--etcd-compaction-interval=0",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self._port}",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--authorization-mode=RBAC",
            f"--client-ca-file={self.pki}/ca.crt",
            f"--tls-cert-file={self.pki}/apiserver.crt",
            f"--tls-private-key-file={self.pki}/apiserver.key",
            f"--service-account-issuer={_ISSUER}",
            f"--service-account-key-file={self.pki}/service-accounts.key",
            f"--service-account-signing-key-file={self.pki}/service-accounts.key",
        )
        self._await("kube-apiserver", f"https://127.0.0.1:{self._port}/readyz")

    def kill(self, *names):
        for name in names or list(self._running):
            process = self._running.pop(name)
            process.kill()
            process.wait()

    def compact(self, version):
        """Have etcd forget what came before this resourceVersion."""
        request = {"revision": version, "physical": True}
        httpx.post(f"{self._etcd}/v3/kv/compaction", json=request, trust_env=False, timeout=60).raise_for_status()

    def create(self, body):
        kind = self.admin.kinds.of(body)
        return self.admin.client.json("POST", kind.path(objects.namespace(body)), body=body)

    def token(self, account, lasts):
        """As the server would issue it, though that issues none for less than ten minutes."""
        name, ends = objects.name(account), int(time.time() + lasts)
        about = {"namespace": "default", "serviceaccount": {"name": name, "uid": objects.uid(account)}}
        times = {"iat": ends - 7200, "nbf": ends - 7200, "exp": ends}
        claims = {"iss": _ISSUER, "aud": [_ISSUER], "sub": f"system:serviceaccount:default:{name}", **times}
        return jwt.encode({**claims, "kubernetes.io": about}, (self.pki / "service-accounts.key").read_text(), "ES256")

    def kubeconfig_for(self, token_file):
        config = json.loads((self.folder / "admin").read_text())
        config["users"][0]["user"] = {"tokenFile": str(token_file)}
        token_file.with_suffix(".kubeconfig").write_text(json.dumps(config))
        return token_file.with_suffix(".kubeconfig")

    def _start(self, name, *flags):
        with (self.folder / f"{name}.log").open("ab") as log:
            program = programs.KUBERNETES.path / "bin" / name
            self._running[name] = subprocess.Popen([program, *flags], stdout=log, stderr=log, env={})

    def _await(self, name, address):
        give_up = time.monotonic() + _START_SECONDS
        with httpx.Client(verify=self.admin.client.endpoint.tls, trust_env=False) as http:
            while self._running[name].poll() is None and time.monotonic() < give_up:
                with contextlib.suppress(httpx.TransportError):
                    if http.get(address).is_success:
                        return
                time.sleep(0.1)
        raise AssertionError(f"{name} did not start:\n{(self.folder / f'{name}.log').read_text()[-2000:]}")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Webhook(HTTPServer):
    """It denies an object whose data says so. Until it is opened, its port refuses connections."""

    def __init__(self, pki_folder):
        super().__init__(("127.0.0.1", 0), _Reviewer, bind_and_activate=False)
        self.server_bind()
        self.denials = 0
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(pki_folder / "apiserver.crt", pki_folder / "apiserver.key")
        self._thread = threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True)

    def open(self):
        self.server_activate()
        self.socket = self._tls.wrap_socket(self.socket, server_side=True)
        self._thread.start()

    def __exit__(self, *args):
        if self._thread.is_alive():
            self.shutdown()
        self.server_close()


class _Reviewer(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        allowed = objects.get_in(request, "object", "data", "state") != "forbidden"
        self.server.denials += not allowed
        status = {} if allowed else {"status": {"code": 403, "message": "that state is forbidden"}}
        reply = json.dumps({**review, "response": {"uid": request["uid"], "allowed": allowed, **status}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *args):
        pass
