"""The probe's program against a server on loopback, and how its readings are judged."""

import contextlib
import runpy
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nightrig import paths
from nightrig.errors import CheckFailed, Inconclusive
from nightrig.kube.patterns import Pattern
from nightrig.kube.pods.probes import Probe, Reading

PROGRAM = runpy.run_path(str(paths.include() / "workloads/probe/probe.py"))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", "/")
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(self.path.encode())
            while self.path == "/endless":
                self.wfile.write(b"x" * 65536)

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def address():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def attempt(url, connect_only=False):
    return Reading(**PROGRAM["attempt"]({"url": url, "connect_only": connect_only, "verify": True}))


def test_the_path_is_sent_as_written_and_a_redirect_is_not_followed(address):
    assert attempt(f"http://{address}/$(a);b%20?c=é").content == b"/$(a);b%20?c=%C3%A9"
    assert attempt(f"http://{address}/moved").status == 302


def test_an_endless_body_is_cut(address):
    assert len(attempt(f"http://{address}/endless").content) == 1024 * 1024


def test_a_wrong_body_is_shown(address):
    probe, reading = Probe("u", 200, Pattern("^ok$"), 1), attempt(f"http://{address}/other")
    assert not probe.is_met_by(reading)
    assert probe.failure(reading).last_seen == "HTTP 200, with the body: /other"


def test_only_a_lasting_failure_to_connect_proves_that_there_is_no_connection(address):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refused = attempt(f"http://127.0.0.1:{closed.getsockname()[1]}", connect_only=True)
    connected = attempt(f"https://{address}", connect_only=True)
    unresolved = Reading(outcome="unresolved")
    probe = Probe("u", None, None, 1)
    assert (refused.outcome, connected.outcome) == ("unconnected", "connected")
    assert not any(map(probe.is_met_by, (refused, connected, unresolved)))
    assert (type(probe.failure(connected)), type(probe.failure(unresolved))) == (CheckFailed, Inconclusive)
