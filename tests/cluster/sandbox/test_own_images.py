"""`nightrig sandbox load`: what it brings in runs in a pod, and what it cannot bring in is explained."""

import asyncio
import gzip
import json
import socket
import subprocess
import tarfile
import uuid

import pytest

from nightrig.cli import main
from nightrig.cli import sandbox as command
from nightrig.errors import SetupError
from nightrig.sandbox import tasks
from nightrig.sandbox.images import archive, base, store
from nightrig.sandbox.images.store import full_name


@pytest.fixture
def load(sandbox, monkeypatch, capsys):
    """Run the command on the shared sandbox, and return its exit code and all that it said."""
    monkeypatch.setattr(command, "Sandbox", lambda: sandbox)
    return lambda source: (main(["sandbox", "load", str(source)]), "".join(capsys.readouterr()))


@pytest.fixture
def crane():
    program = asyncio.run(store.CRANE.ensure()) / "bin/crane"
    return lambda *arguments: [program, *arguments]


@pytest.fixture
def registry(crane):
    """The address of a real registry on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        host, port = taken.getsockname()

    async def listens():
        with socket.socket() as client:
            return client.connect_ex((host, port)) == 0

    with subprocess.Popen(crane("registry", "serve", f"--address={host}:{port}"), stderr=subprocess.DEVNULL) as server:
        try:
            asyncio.run(tasks.wait_until(listens, "the registry"))
            yield f"{host}:{port}"
        finally:
            server.kill()


@pytest.fixture
def words():
    return uuid.uuid4().hex


@pytest.fixture
def saved(tmp_path, words):
    """The archive of `my-trial:1`, which prints `words`."""
    image = archive.Image(("my-trial:1",), files={"/words": words}, command=("cat", "/words"))
    archive.write(tmp_path / "saved.tar", [image], asyncio.run(base.layer()))
    return tmp_path / "saved.tar"


@pytest.fixture
def pushed(crane, registry, saved):
    subprocess.run(crane("push", saved, f"{registry}/team/trial:1"), check=True, capture_output=True)
    return f"{registry}/team/trial:1"


@pytest.mark.cluster
def test_an_image_from_a_registry_runs(load, pushed, run_pod, words):
    code, said = load(pushed)
    assert (code, f"Loaded {pushed}\n" in said) == (0, True), said
    assert run_pod({"image": pushed}) == words


@pytest.mark.cluster
def test_a_tag_that_the_registry_lacks_is_reported_in_its_words(load, pushed):
    code, said = load(f"{pushed}.1")
    assert code == 2
    assert f"could not pull {pushed}.1" in said
    assert "MANIFEST_UNKNOWN" in said


@pytest.mark.cluster
def test_an_image_from_a_compressed_archive_runs(load, saved, run_pod, words):
    packed = saved.with_name("my trial.tar.gz")
    packed.write_bytes(gzip.compress(saved.read_bytes(), 1))
    assert load(packed) == (0, "Loaded docker.io/library/my-trial:1\n")
    assert run_pod({"image": "my-trial:1"}) == words


@pytest.mark.cluster
def test_an_image_from_an_oci_archive_runs(load, crane, pushed, run_pod, words, tmp_path):
    layout = tmp_path / "layout"
    subprocess.run(crane("pull", "--format=oci", pushed, layout), check=True, capture_output=True)
    index = json.loads((layout / "index.json").read_text())
    index["manifests"][0]["annotations"] = {"org.opencontainers.image.ref.name": "team/oci-trial:1"}
    (layout / "index.json").write_text(json.dumps(index))
    with tarfile.open(tmp_path / "oci.tar", "w") as tar:
        tar.add(layout, ".")
    assert load(tmp_path / "oci.tar") == (0, "Loaded docker.io/team/oci-trial:1\n")
    assert run_pod({"image": "team/oci-trial:1"}) == words


@pytest.mark.cluster
def test_an_image_for_another_processor_is_refused(load, crane, pushed):
    subprocess.run(crane("mutate", "--set-platform=linux/arm64", pushed), check=True, capture_output=True)
    code, said = load(pushed)
    assert code == 2
    assert "linux/amd64" in said


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("busybox", "docker.io/library/busybox:latest"),
        ("index.docker.io/busybox:1", "docker.io/library/busybox:1"),
        ("mpioperator/mpi-pi:openmpi", "docker.io/mpioperator/mpi-pi:openmpi"),
        ("localhost/trial", "localhost/trial:latest"),
        ("127.0.0.1:5000/team/trial", "127.0.0.1:5000/team/trial:latest"),
    ],
)
def test_names_are_completed_as_the_kubelet_does(short, full):
    assert full_name(short) == full


def fetch(source, scratch):
    return asyncio.run(store.fetch(str(source), scratch))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "not an image archive"), (b"FROM scratch\n", "not an image archive"), (b"\x1f\x8b\x08", "not an image")],
)
def test_a_file_that_is_no_archive_is_not_loaded(tmp_path, content, message):
    (tmp_path / "given").write_bytes(content)
    with pytest.raises(SetupError, match=message):
        fetch(tmp_path / "given", tmp_path)


def test_an_archive_without_a_name_is_not_loaded(tmp_path):
    (tmp_path / "manifest.json").write_text('[{"Config": "c", "Layers": [], "RepoTags": null}]')
    with tarfile.open(tmp_path / "given.tar", "w") as tar:
        tar.add(tmp_path / "manifest.json", "manifest.json")
    with pytest.raises(SetupError, match="does not name its image"):
        fetch(tmp_path / "given.tar", tmp_path)


@pytest.mark.parametrize(
    ("source", "message"),
    [("missing.tar", "there is no file"), ("./missing", "there is no file"), ("127.0.0.1:1/a@sha256:0", "by a tag")],
)
def test_a_source_that_cannot_be_pulled_is_not_tried(tmp_path, source, message):
    with pytest.raises(SetupError, match=message):
        fetch(source, tmp_path)
