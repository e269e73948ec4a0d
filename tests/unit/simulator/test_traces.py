import functools
import hashlib
import socket
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from nightrig import paths
from nightrig.simulator import inputs, traces
from nightrig.simulator.sweep import definition
from tests.support.simulator.shared import DATA, needs

FILES = {"first.csv": b"a,b\n1,2\n", "second.csv": b"c\n"}


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder that stands in for the repository."""
    monkeypatch.setattr(
        traces, "OPENB_SHA256", {name: hashlib.sha256(text).hexdigest() for name, text in FILES.items()}
    )
    (tmp_path / "mirror").mkdir()
    for name, text in FILES.items():
        (tmp_path / "mirror" / name).write_bytes(text)
    return tmp_path / "mirror"


@pytest.fixture
def url(mirror, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=mirror)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def fetch(cli, tmp_path):
    def run(origin, expect=0):
        finished = cli("traces", "fetch", "openb", "--from", origin, "--out", "got", expect=expect)
        return finished.err, {path.name: path.read_bytes() for path in tmp_path.glob("got/*")}

    return run


def test_only_missing_or_damaged_files_are_downloaded(fetch, url, mirror, tmp_path):
    assert fetch(url)[1] == FILES
    (mirror / "first.csv").unlink()
    (tmp_path / "got" / "second.csv").write_text("damaged")
    assert fetch(url)[1] == FILES


def test_a_file_with_another_checksum_is_not_kept(fetch, url, mirror):
    (mirror / "second.csv").write_text("altered")
    error, kept = fetch(url, expect=2)
    assert "second.csv: its checksum is not that of the published file" in error
    assert list(kept) == ["first.csv"]


def test_a_missing_file_and_a_closed_port_are_explained(fetch, url):
    assert "first.csv: cannot get it (HTTP Error 404" in fetch(url + "absent", expect=2)[0]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "give --from" in fetch(f"http://127.0.0.1:{closed.getsockname()[1]}", expect=2)[0]


def test_a_folder_serves_too_even_with_windows_line_ends(fetch, mirror):
    (mirror / "first.csv").write_bytes(FILES["first.csv"].replace(b"\n", b"\r\n"))
    assert fetch(mirror)[1] == FILES


@needs("openb")
def test_the_real_traces_pass_their_checksums_and_serve_the_papers_sweep(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_CACHE", str(tmp_path / "cache"))
    assert "Alibaba" in cli("traces", "fetch", "openb", "--from", DATA / "openb").out
    assert len(definition.read(paths.include() / "sweeps" / "paper.yaml").cases()) == 1020


def test_synthetic_files_hold_the_seeded_trace(cli, tmp_path):
    cli("traces", "synthesize", "made", "--nodes", 5, "--pods", 30, "--seed", 3)
    assert inputs.read_cluster(tmp_path / "made") == (
        traces.synthetic_nodes(5, 3),
        traces.synthetic_pods("mixed", 30, 3),
    )
    assert traces.synthetic_pods(count=30, seed=3) != traces.synthetic_pods(count=30, seed=4)


def test_synthesizing_does_not_overwrite_a_trace(cli, trace):
    before = (trace / "nodes.csv").read_bytes()
    assert "it exists, with other content" in cli("traces", "synthesize", trace, expect=2).err
    assert (trace / "nodes.csv").read_bytes() == before
