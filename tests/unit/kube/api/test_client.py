"""The blocking client and the asynchronous session, against a stub server on loopback."""

import asyncio
import collections
import contextlib
import dataclasses
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.endpoint import Endpoint
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.session import Session

PODS = {"resource": "pods", "responseKind": {"kind": "Pod"}, "scope": "Namespaced"}
CORE = {"metadata": {}, "versions": [{"version": "v1", "resources": [PODS]}]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests[self.path] += 1
        body = json.dumps({"kind": "APIGroupDiscoveryList", "items": [CORE] if self.path == "/api" else []}).encode()
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class Stub(ThreadingHTTPServer):
    """Answers every path with a discovery document, and with the next of `statuses`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.statuses, self.requests, self.logins = [], collections.Counter(), 0

    def connect(self):
        self.logins += 1
        return Endpoint(f"http://127.0.0.1:{self.server_port}", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), {})


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(ApiError, "pause", lambda self, failures: 0)
    with Stub() as stub:
        threading.Thread(target=stub.serve_forever, args=(0.01,), daemon=True).start()
        yield stub
        stub.shutdown()


def test_a_view_shares_the_login_and_discovery(server):
    cluster = Cluster(server.connect)
    view = cluster.with_retry_seconds(30)
    assert view.kinds.named("pods") == cluster.kinds.named("pod")
    assert (server.logins, server.requests["/api"]) == (1, 1)
    cluster.kinds.refresh()
    view.kinds.named("pods")
    assert server.requests["/api"] == 2


def test_a_view_leaves_the_clusters_retry_time_alone(server):
    cluster = Cluster(server.connect)
    server.statuses = [500] * 10**5
    with pytest.raises(ApiError, match="500"):
        cluster.with_retry_seconds(0.5).kinds.named("pods")
    assert cluster.client.retry_seconds == 45
    with pytest.raises(dataclasses.FrozenInstanceError):
        cluster.client.retry_seconds = 1


@pytest.mark.parametrize(("statuses", "logins"), [([500, 429], 1), ([401, 500], 2), ([503, 403], 1)])
def test_a_temporary_failure_is_retried(server, statuses, logins):
    server.statuses = list(statuses)
    assert Cluster(server.connect).client.json("GET", "/api")
    assert (server.requests["/api"], server.logins) == (3, logins)


@pytest.mark.parametrize(("status", "retry_seconds"), [(403, None), (404, None), (500, 0), (401, 0)])
def test_another_failure_is_raised_at_once(server, status, retry_seconds):
    server.statuses = [status]
    with pytest.raises(ApiError, match=str(status)):
        Cluster(server.connect).client.json("GET", "/api", retry_seconds=retry_seconds)


@pytest.mark.parametrize(("status", "logins"), [(500, 1), (401, 2)])
def test_a_session_logs_in_again_only_after_a_401(server, status, logins):
    async def get_twice():
        async with contextlib.aclosing(Session(server.connect)) as session:
            with pytest.raises(ApiError, match=str(status)):
                async with session.request("GET", "/api"):
                    pass
            async with session.request("GET", "/api") as reply:
                return reply.status

    server.statuses = [status]
    assert (asyncio.run(get_twice()), server.logins) == (200, logins)
