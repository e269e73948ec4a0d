"""The real Go and the real conda installer, cut off in the middle of a download from a server on loopback."""

import asyncio
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import threading
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from nightrig.errors import SetupError
from nightrig.sandbox import tasks
from nightrig.sandbox.packages import cache, conda, golang

pytestmark = pytest.mark.slow


class Registry(ThreadingHTTPServer):
    """Serves `files`. Of the one that `stalls`, it sends half and then nothing more."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Download)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests = {}, Counter()
        self.stalls, self.has_stalled, self.closing = None, threading.Event(), threading.Event()

    def interrupt(self, step, stalls, once=lambda: True):
        async def cut_off():
            async def is_time():
                return self.has_stalled.is_set() and once()

            await tasks.wait_until(is_time, "the download")
            raise InterruptedError

        self.stalls = stalls
        with pytest.raises(InterruptedError):
            asyncio.run(tasks.gather(step, cut_off()))
        self.stalls = None


class Download(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server
        registry.requests[self.path] += 1
        if (content := registry.files.get(self.path)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.path == registry.stalls:
            self.wfile.write(content[: len(content) // 2])
            registry.has_stalled.set()
            registry.closing.wait()
        else:
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with Registry() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def go_proxy(registry, tmp_path, monkeypatch):
    """An empty cache but for the compiler, and a proxy with a program that needs one library."""
    compiler = asyncio.run(golang.GO.ensure())
    monkeypatch.setenv("NIGHTRIG_CACHE", str(tmp_path / "cache"))
    golang.GO.path.parent.mkdir(parents=True)
    golang.GO.path.symlink_to(compiler)
    monkeypatch.setenv("GOPROXY", registry.url)
    monkeypatch.setenv("GOSUMDB", "off")
    library = {"go.mod": "module example.test/words\n", "words.go": 'package words\nconst Hello = "hello"\n'}
    program = {
        "go.mod": "module example.test/greeter\nrequire example.test/words v1.0.0\n",
        "cmd/main.go": 'package main\nimport "example.test/words"\nfunc main() { println(words.Hello) }\n',
    }
    for module, files in {"example.test/words": library, "example.test/greeter": program}.items():
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, text in files.items():
                archive.writestr(f"{module}@v1.0.0/{name}", text)
        registry.files |= {
            f"/{module}/@v/list": b"v1.0.0\n",
            f"/{module}/@v/v1.0.0.info": b'{"Version": "v1.0.0"}',
            f"/{module}/@v/v1.0.0.mod": files["go.mod"].encode(),
            f"/{module}/@v/v1.0.0.zip": packed.getvalue(),
        }
    return registry


def build_greeter(version):
    return golang.build(golang.release("example.test/greeter", version), {"greeter": "cmd"}, "little")


def test_a_go_build_resumes_with_what_it_had_downloaded_and_then_cleans_up(go_proxy):
    go_proxy.interrupt(build_greeter("v1.0.0"), stalls="/example.test/words/@v/v1.0.0.zip")
    assert not list(cache.root().glob("programs/*"))

    folder = asyncio.run(build_greeter("v1.0.0"))

    assert subprocess.run([folder / "greeter"], capture_output=True, check=True).stderr == b"hello\n"
    assert go_proxy.requests["/example.test/greeter/@v/v1.0.0.zip"] == 1
    assert not [*cache.root().glob("go-releases*"), *cache.root().glob("drafts/*")]


def test_a_release_that_does_not_exist_is_explained(go_proxy):
    with pytest.raises(SetupError, match=r"(?s)could not get greeter v9\.9\.9: .*Check that this release exists"):
        asyncio.run(build_greeter("v9.9.9"))


@pytest.fixture
def channel(registry, tmp_path, monkeypatch):
    """An empty cache, and the content of the one file in each package that stands in for conda-forge's."""
    monkeypatch.setenv("NIGHTRIG_CACHE", str(tmp_path / "cache"))
    redirected = (
        "import sys; from nightrig.sandbox.packages import conda_installer as installer;"
        f"installer.CHANNEL = '{registry.url}/mirror'; installer.main(*sys.argv[1:])"
    )
    monkeypatch.setattr(conda, "_INSTALLER", (sys.executable, "-c", redirected))
    contents, index = {"small": b"a few words", "large": os.urandom(1_000_000)}, {}
    for name, content in contents.items():
        record = {"name": name, "version": "1", "build": "0", "build_number": 0, "subdir": "noarch", "depends": []}
        listing = {"paths_version": 1, "paths": [{"_path": name, "path_type": "hardlink"}]}
        files = {"info/index.json": json.dumps(record).encode(), "info/paths.json": json.dumps(listing).encode()}
        registry.files[f"/mirror/noarch/{name}-1-0.tar.bz2"] = package = packed({**files, name: content})
        index[f"{name}-1-0.tar.bz2"] = {**record, "sha256": hashlib.sha256(package).hexdigest()}
    registry.files["/mirror/noarch/repodata.json"] = json.dumps({"packages": index}).encode()
    return contents


def packed(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2", compresslevel=1) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_a_conda_install_keeps_whole_packages_and_fetches_a_broken_one_again(registry, channel):
    environment = conda.Environment("pair", "little", ("small", "large"))

    def one_is_installed_and_one_half_unpacked():
        return any(cache.root().glob("drafts/*/*/small")) and any(cache.root().glob("conda/packages/*/large"))

    registry.interrupt(
        environment.ensure(), stalls="/mirror/noarch/large-1-0.tar.bz2", once=one_is_installed_and_one_half_unpacked
    )
    assert not environment.path.exists()

    folder = asyncio.run(environment.ensure())

    assert {name: (folder / name).read_bytes() for name in channel} == channel
    assert registry.requests["/mirror/noarch/small-1-0.tar.bz2"] == 1


def test_a_package_that_the_channel_lacks_is_explained(channel):
    with pytest.raises(SetupError, match=r"(?s)could not install lost: .*absent.*Check the network"):
        asyncio.run(conda.Environment("lost", "little", ("absent",)).ensure())
