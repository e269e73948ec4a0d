"""Runs in a pod on the node's network: a registry that is slow or fails, as the repository's name says.

`IMAGE/slow-SECONDS/ID` trickles its manifest until that long after the first pull with that ID began.
`IMAGE/flaky/ID` fails at first.
It serves no layers, since the node has those of every stand-in.
"""

import hashlib
import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

IMAGES = json.loads(os.environ["IMAGES"])
first_pulls = {}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        _, _, image, behaviour, pull_id, kind, _ = self.path.partition("?")[0].split("/")
        now = time.monotonic()
        first = first_pulls.setdefault(pull_id, now)
        if image not in IMAGES or (behaviour == "flaky" and now < first + 3):
            self.send_error(503 if image in IMAGES else 404)
            return
        body = IMAGES[image][kind].encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
        self.send_header("Docker-Content-Digest", f"sha256:{hashlib.sha256(body).hexdigest()}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            ends = first + (int(behaviour.removeprefix("slow-")) if behaviour.startswith("slow-") else 0)
            for index in range(len(body)):
                time.sleep(max(0, ends - time.monotonic()) / (len(body) - index))
                self.wfile.write(body[index : index + 1])

    do_HEAD = do_GET


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Registry).serve_forever()
