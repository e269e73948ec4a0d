"""Debian's tinyproxy and microsocks on loopback, and a TLS front for the first."""

import asyncio
import contextlib
import socket
import socketserver
import ssl
import subprocess
import threading
import time
import urllib.parse
from dataclasses import dataclass
from pathlib import Path
from select import select

from nightrig.sandbox.packages import debian
from tests.support.faults.control_plane import free_ports

PROGRAMS = debian.Packages("test-proxies", "100 kB, a few seconds", ("tinyproxy-bin", "microsocks"))
USER = "rig"


@dataclass(frozen=True)
class ProxyServer:
    scheme: str
    address: str
    password: str
    log: Path
    log_marker: str

    @property
    def url(self):
        return self.url_with(self.password)

    def url_with(self, password):
        return f"{self.scheme}://{USER}:{urllib.parse.quote(password, safe='')}@{self.address}"

    def connections(self):
        """The log's line for each connection that the proxy has made. It is written before any data passes."""
        return [line for line in self.log.read_text().splitlines() if self.log_marker in line]


@contextlib.contextmanager
def http_proxy(folder):
    (port,), password, log = free_ports(1), "hunter22", folder / "tinyproxy.log"
    settings = ["Listen 127.0.0.1", f"Port {port}", f"BasicAuth {USER} {password}", f'LogFile "{log}"', "Timeout 600"]
    (folder / "tinyproxy.conf").write_text("\n".join([*settings, "LogLevel Connect", ""]))
    with _running("tinyproxy", ["-d", "-c", folder / "tinyproxy.conf"], port, folder / "tinyproxy.out"):
        yield ProxyServer("http", f"127.0.0.1:{port}", password, log, "Established connection")


@contextlib.contextmanager
def socks_proxy(folder):
    (port,), password, log = free_ports(1), "hunter22/@:%", folder / "microsocks.log"
    with _running("microsocks", ["-i", "127.0.0.1", "-p", str(port), "-u", USER, "-P", password], port, log):
        yield ProxyServer("socks5", f"127.0.0.1:{port}", password, log, "connected to")


@contextlib.contextmanager
def https_proxy(plain, certificate, key):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                contextlib.suppress(OSError),
                tls.wrap_socket(self.request, server_side=True) as client,
                socket.create_connection(plain.address.split(":")) as proxy,
            ):
                other = {client: proxy, proxy: client}
                while data := (source := select(list(other), [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            address = f"127.0.0.1:{server.server_address[1]}"
            yield ProxyServer("https", address, plain.password, plain.log, plain.log_marker)
        finally:
            server.shutdown()


@contextlib.contextmanager
def _running(name, arguments, port, output):
    program = asyncio.run(PROGRAMS.ensure()) / "usr/bin" / name
    with output.open("wb") as file, subprocess.Popen([program, *arguments], stdout=file, stderr=file) as process:
        try:
            while not _is_listening(port):
                assert process.poll() is None, output.read_text()
                time.sleep(0.02)
            yield
        finally:
            process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
