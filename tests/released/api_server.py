"""A stand-in for the API server, since tests of stored files should need no cluster."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def serving(kubeconfig, items=()):
    """Answer every GET with `items` and accept every POST. Write `kubeconfig`, and yield the list of posted objects."""
    posted = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path in ("/api", "/apis"):  # A search asks whether this is OpenShift.
                self.reply({"kind": "APIGroupDiscoveryList", "items": []})
            else:
                self.reply({"metadata": {"resourceVersion": "8"}, "items": list(items)})

        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.reply(posted[-1])

        def reply(self, content):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        config = {
            "clusters": [{"name": "a", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "users": [{"name": "a", "user": {}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "current-context": "a",
        }
        kubeconfig.write_text(json.dumps(config))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield posted
        finally:
            server.shutdown()
