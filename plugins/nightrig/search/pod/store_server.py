"""The default storage: one volume, served over HTTP, so that it need not be one that many nodes can mount.

Searches load pickles from here, so every request must carry the token. Usage: store_server.py FOLDER PORT
"""

import hmac
import json
import os
import shutil
import signal
import sys
import tempfile
import urllib.parse
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_BLOCK = 1024 * 1024


class Server(ThreadingHTTPServer):
    request_queue_size = 1024  # Hundreds of workers start at once.

    def __init__(self, address: tuple[str, int], root: Path, token: str) -> None:
        super().__init__(address, _Handler)
        self.root, self.token = root, token


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 120

    def do_GET(self) -> None:
        self._serve(self._read)

    def do_PUT(self) -> None:
        self._serve(lambda path: self._write(path, os.replace))

    def do_POST(self) -> None:
        self._serve(lambda path: self._write(path, os.link))  # A link fails if the file exists.

    def do_DELETE(self) -> None:
        self._serve(self._delete)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Three lines for each candidate would drown the errors."""

    def _serve(self, action: Callable[[Path], None]) -> None:
        parts = urllib.parse.unquote(self.path).strip("/").split("/")
        if not hmac.compare_digest(self.headers.get("X-Store-Token", "").encode(), self.server.token.encode()):
            self._reply(403, b"the store's token is wrong")
        elif any(not part or part.startswith(".") or "\0" in part for part in parts):
            self._reply(400, b"not a path in the store")
        else:
            try:
                action(self.server.root.joinpath(*parts))
            except OSError as error:
                # Not a 5xx, which the driver would repeat: a full volume stays full.
                status = {FileNotFoundError: 404, FileExistsError: 409}.get(type(error), 422)
                self._reply(status, str(error.strerror or error).encode())

    def _read(self, path: Path) -> None:
        if path.is_dir():
            self._reply(200, json.dumps([each.name for each in path.iterdir()]).encode())
            return
        with path.open("rb") as file:
            self._begin(200, os.fstat(file.fileno()).st_size)
            shutil.copyfileobj(file, self.wfile, _BLOCK)

    def _write(self, path: Path, publish: Callable[[Path, Path], None]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.server.root, prefix=".upload-") as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as file:
                left = int(self.headers.get("Content-Length", 0))
                while left:
                    if not (block := self.rfile.read(min(left, _BLOCK))):
                        raise ConnectionError("the upload was cut short")
                    left -= file.write(block)
                file.flush()
                os.fsync(file.fileno())
            publish(draft, path)
        self._reply(200, b"")

    def _delete(self, path: Path) -> None:
        shutil.rmtree(path)
        self._reply(200, b"")

    def _reply(self, status: int, body: bytes) -> None:
        self._begin(status, len(body))
        self.wfile.write(body)

    def _begin(self, status: int, length: int) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Content-Length", str(length))
        self.end_headers()


def main(folder: str, port: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # A container's first process has no default handler.
    for abandoned in Path(folder).glob(".upload-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    Server(("", int(port)), Path(folder), os.environ["NIGHTRIG_STORE_TOKEN"]).serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
