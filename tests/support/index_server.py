"""Runs in a pod: a package index under TLS, which only the proxy beside it can reach, and which may want a password."""

import base64
import os
import re
import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

WHEELS, INDEX = Path("/wheels"), ("127.0.0.1", 8443)


class Index(SimpleHTTPRequestHandler):
    def do_GET(self):
        login = os.environ.get("LOGIN")
        if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
            self.send_error(401)
        elif self.path.startswith("/simple/"):
            self.list_wheels(self.path.split("/")[2])
        else:
            super().do_GET()

    def list_wheels(self, project):
        names = [each.name for each in WHEELS.iterdir()]
        own = [each for each in names if re.sub(r"[_.]", "-", each.partition("-")[0]).lower() == project]
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write("".join(f'<a href="/{each}">{each}</a>' for each in own).encode())


class Proxy(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        with socket.create_connection(INDEX) as index:
            self.send_response(200)
            self.end_headers()
            other = {self.connection: index, index: self.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(2**16):
                other[ready].sendall(data)


if __name__ == "__main__":
    os.chdir(WHEELS)
    tls, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ThreadingHTTPServer(INDEX, Index)
    tls.load_cert_chain("/index.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever).start()
    ThreadingHTTPServer(("", 3128), Proxy).serve_forever()
