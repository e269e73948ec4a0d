"""A proxy before the real API server, for the faults that it cannot be made to show."""

import collections
import contextlib
import http.client
import json
import ssl
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from nightrig.kube.endpoint import Endpoint


class Proxy(ThreadingHTTPServer):
    """`faults[verb]` lists what befalls the next requests with that verb: list, watch, POST, PATCH or DELETE.

    A fault is an HTTP status, "drop" (no reply), "lose" (carried out, but no reply), "cut" (half an event),
    "expire" (a 410 inside the watch), or a function that is called first and returns one of these or None.
    """

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.faults = collections.defaultdict(list)
        self.requests = collections.Counter()
        self.logins = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def connect(self):
        self.logins += 1
        return Endpoint(f"http://127.0.0.1:{self.server_port}", ssl.create_default_context(), {})


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        verb = "watch" if "watch=true" in self.path else "list" if self.command == "GET" else self.command
        verb = "dry run" if "dryRun" in self.path else verb
        self.server.requests[verb] += 1
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.faults[verb].pop(0) if self.server.faults[verb] else None
        fault = fault() if callable(fault) else fault
        if isinstance(fault, int):
            self.reply(fault, json.dumps({"message": f"injected {fault}"}))
        elif fault == "cut":
            self.reply(200, '{"type": "MODIFIED", "obj')
        elif fault == "expire":
            self.reply(200, json.dumps({"type": "ERROR", "object": {"code": 410, "message": "too old"}}) + "\n")
        elif fault != "drop":
            self.forward(body, silently=fault == "lose")

    do_GET = do_POST = do_PATCH = do_DELETE = handle_any

    def reply(self, status, text):
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(text.encode())

    def forward(self, body, silently):
        upstream = self.server.upstream
        connection = http.client.HTTPSConnection(urllib.parse.urlsplit(upstream.server).netloc, context=upstream.tls)
        headers = {key: self.headers[key] for key in ("Accept", "Content-Type") if key in self.headers}
        with contextlib.closing(connection), contextlib.suppress(OSError, http.client.HTTPException):
            connection.request(self.command, self.path, body, {**headers, **upstream.headers})
            answer = connection.getresponse()
            if not silently:
                self.reply(answer.status, "")
                while chunk := answer.read1():
                    self.wfile.write(chunk)

    def log_message(self, *args):
        pass
