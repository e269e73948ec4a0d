"""Getting a release's manifests with neither Go nor Linux. The proxy is a plain file server, as Go allows."""

import asyncio
import functools
import http.server
import socket
import threading
import zipfile

import pytest

from nightrig.errors import SetupError
from nightrig.sandbox.packages import golang, goproxy

MODULE = "example.org/operator"


@pytest.fixture
def proxy(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    versions = tmp_path / "proxy" / MODULE / "@v"
    versions.mkdir(parents=True)
    with zipfile.ZipFile(versions / "v1.0.0-!r!c1.zip", "w") as archive:
        archive.writestr(f"{MODULE}@v1.0.0-RC1/deploy/all.yaml", "kind: List")
    (versions / "v2.0.0.zip").write_text("<html>Please log in</html>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "proxy")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        places = {"up": f"127.0.0.1:{server.server_port}", "down": f"127.0.0.1:{deaf.getsockname()[1]}"}
        yield lambda setting: monkeypatch.setenv("GOPROXY", setting.format(**places))
        server.shutdown()


@pytest.mark.parametrize(
    "setting", ["http://{up}/", "http://{up}/empty,http://{up},direct", "http://{down}|http://{up}"]
)
def test_a_release_comes_from_the_first_proxy_that_has_it_and_only_once(proxy, setting):
    source = golang.release(MODULE, "v1.0.0-RC1")
    for each in (setting, "off"):
        proxy(each)
        asyncio.run(goproxy.download(source))
    assert (source.folder / "deploy/all.yaml").read_text() == "kind: List"


@pytest.mark.parametrize(
    ("setting", "version", "complaint"),
    [
        ("http://me:hunter2@{up},direct", "v9.9.9", "HTTP 404"),
        ("http://me:hunter2@{down},http://{up}", "v1.0.0-RC1", "Cannot connect"),
        ("ftp://me:hunter2@{down}", "v1.0.0-RC1", "could not get"),
        ("http://{up}", "v2.0.0", "reply is not example.org/operator@v2.0.0"),
        ("off", "v1.0.0-RC1", "GOPROXY names no proxy"),
    ],
)
def test_a_failure_is_explained_without_the_password_and_leaves_no_entry(proxy, setting, version, complaint):
    proxy(setting)
    source = golang.release(MODULE, version)
    with pytest.raises(SetupError, match=complaint) as refusal:
        asyncio.run(goproxy.download(source))
    assert "hunter2" not in str(refusal.value)
    assert not source.folder.exists()
