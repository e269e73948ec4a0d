"""A proxy before the real API server, for the faults that it cannot be made to show."""

import collections
import contextlib
import http.client
import json
import ssl
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from nightrig.kube.api.endpoint import Endpoint

_OF_ONE_HOP = ("host", "connection", "authorization", "content-length", "accept-encoding")


class Proxy(ThreadingHTTPServer):
    """`faults[verb]` lists what befalls the next requests with that verb: list, watch, dry run, POST, PATCH and so on.

    A fault is an HTTP status, "drop" (no reply), "lose" (carried out, but no reply), "cut" (half a reply),
    "stall" (an open connection that stays silent), "expire" (a 410 inside the watch), or a function that is called
    first and returns one of these or None. `meanwhile` is called between a write and the loss of its reply.
    """

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.faults = collections.defaultdict(list)
        self.meanwhile = lambda: None
        self.requests = collections.Counter()
        self.logins = 0
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *args):
        self.shutdown()
        self.server_close()

    def connect(self):
        self.logins += 1
        return Endpoint(self.address, self._tls, {})

    def write_kubeconfig(self, file, user):
        config = {
            "clusters": [{"name": "proxy", "cluster": {"server": self.address}}],
            "users": [{"name": "proxy", "user": user}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            "current-context": "proxy",
        }
        file.write_text(json.dumps(config))
        return file

    def arrives(self, verb, address):
        """Called first for each request, in its own thread. It may return a fault."""

    def fault_for(self, verb, headers):
        fault = self.faults[verb].pop(0) if self.faults[verb] else None
        return fault() if callable(fault) else fault


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # In chunks, as the server sends them: a client can tell a cut from an end.
    disable_nagle_algorithm = True

    def handle(self):
        upstream = self.server.upstream
        self.onward = http.client.HTTPSConnection(urllib.parse.urlsplit(upstream.server).netloc, context=upstream.tls)
        with contextlib.closing(self.onward), contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def handle_any(self):
        verb = "watch" if "watch=true" in self.path else "list" if self.command == "GET" else self.command
        verb = "dry run" if "dryRun" in self.path else verb
        self.server.requests[verb] += 1
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.arrives(verb, self.path) or self.server.fault_for(verb, self.headers)
        self.close_connection |= fault in ("drop", "lose", "cut", "stall")
        if isinstance(fault, int):
            self.reply(fault, [json.dumps({"message": f"injected {fault}"}).encode()])
        elif fault == "expire":
            self.reply(200, [b'{"type": "ERROR", "object": {"code": 410, "message": "too old"}}\n'])
        elif fault == "stall":
            self.reply(200, [], whole=False)
            self.rfile.read()  # Until the client gives up.
        elif fault == "cut":
            self.reply(200, [b'{"type": "MODIFIED", "obj'], whole=False)
        elif fault == "lose":
            self.forward(body).read()
            self.server.meanwhile()
        elif fault != "drop":
            answer = self.forward(body)
            self.reply(answer.status, iter(answer.read1, b""))
            answer.close()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

    def forward(self, body):
        headers = {key: value for key, value in self.headers.items() if key.lower() not in _OF_ONE_HOP}
        self.onward.request(self.command, self.path, body or None, {**headers, **self.server.upstream.headers})
        return self.onward.getresponse()

    def reply(self, status, chunks, whole=True):
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n" if whole else b"")

    def log_message(self, *args):
        pass
