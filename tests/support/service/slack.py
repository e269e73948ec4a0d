"""A webhook on loopback, and the settings that send nightrig's notifications to it through Airflow's Slack provider."""

import contextlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.service import plain

NOTIFIER = {
    "classpath": "airflow.providers.slack.notifications.slack_webhook.SlackWebhookNotifier",
    "kwargs": {"slack_webhook_conn_id": "slack", "text": "{{ nightrig.slack }}"},
}
SECRET_PATH = "/services/T0/B0/CANARYhook"
_PACKAGES = ("apache-airflow-providers-slack==9.11.1", "slack-sdk==3.53.0")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.messages.append((self.path, body["text"]))
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")


@contextlib.contextmanager
def serving(folder):
    """Yield the list of paths and texts received, and the settings. The provider is installed into `folder`."""
    plain.uv("pip", "install", "--python", sys.executable, "--target", folder, "--no-deps", *_PACKAGES)
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.messages = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        connection = {"conn_type": "slackwebhook", "password": f"http://127.0.0.1:{server.server_port}{SECRET_PATH}"}
        no_proxy = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), "")
        try:
            yield server.messages, {"PYTHONPATH": str(folder), "AIRFLOW_CONN_SLACK": json.dumps(connection), **no_proxy}
        finally:
            server.shutdown()
