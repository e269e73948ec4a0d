"""Where the sandbox cannot start, or is asked for nonsense, it says why and what to do, and fetches nothing."""

import asyncio
import platform
import shutil
import tarfile

import pytest

from nightrig.cli import main
from nightrig.errors import SetupError
from nightrig.sandbox import Sandbox, machine
from nightrig.sandbox.images import loading
from nightrig.sandbox.node import users


@pytest.fixture(autouse=True)
def empty_home_and_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("NIGHTRIG_CACHE", str(tmp_path / "cache"))
    yield
    assert not (tmp_path / "cache").exists()


def refusal():
    with pytest.raises(SetupError) as caught:
        Sandbox().up()
    assert "nightrig run --kubeconfig FILE" in str(caught.value)
    return str(caught.value)


def test_macos(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    assert "this is macOS" in refusal()


def test_arm(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert "this is aarch64" in refusal()


def test_a_distribution_without_apt(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "no apt-get or dpkg-deb" in refusal()


def test_a_user_without_subordinate_ids_is_given_a_free_range(monkeypatch, tmp_path):
    table = tmp_path / "subuid"
    table.write_text(f"# comment\nsomeone-else:100000:65536\n{users.name()}:165536:10\n")
    monkeypatch.setattr(users, "ID_TABLES", (table, tmp_path / "absent"))
    monkeypatch.setattr(users, "is_root", lambda: False)
    assert f"sudo usermod --add-subuids 165546-231081 --add-subgids 165546-231081 {users.name()}" in refusal()


def test_a_user_without_newuidmap(monkeypatch):
    monkeypatch.setattr(users, "is_root", lambda: False)
    monkeypatch.setattr(shutil, "which", lambda program: None if "idmap" in program else program)
    assert "sudo apt-get install uidmap" in refusal()


@pytest.mark.parametrize(
    ("setting", "value", "cure"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", 1, "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"),
        ("kernel/unprivileged_userns_clone", 0, "sysctl -w kernel.unprivileged_userns_clone=1"),
        ("user/max_user_namespaces", 0, "sysctl -w user.max_user_namespaces=15000"),
        ("user/max_user_namespaces", 9000, "--privileged"),
    ],
)
def test_denied_namespaces_are_traced_to_their_setting(tmp_path, setting, value, cure):
    (tmp_path / setting).parent.mkdir()
    (tmp_path / setting).write_text(f"{value}\n")
    assert cure in machine.explain_denial("unshare: Operation not permitted", tmp_path, user_id=1000)


def test_a_folder_that_is_not_ours_is_neither_used_nor_purged(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "check", lambda: None)
    precious = tmp_path / "documents/thesis.tex"
    precious.parent.mkdir()
    precious.write_text("years of work")
    with pytest.raises(SetupError, match="not a sandbox's"):
        Sandbox(precious.parent).up()
    Sandbox(precious.parent).down(purge=True)
    assert list(precious.parent.iterdir()) == [precious]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["status"], 1, "not running"),
        (["down"], 0, "stopped"),
        (["kubeconfig"], 0, "home/sandbox/kubeconfig"),
        (["kubectl", "--", "get", "pods"], 2, "nightrig sandbox up"),
        (["up", "--with", "mpi"], 2, "Did you mean mpi-operator?"),
    ],
)
def test_commands_on_a_sandbox_that_was_never_started(arguments, code, message, capsys):
    assert main(["sandbox", *arguments]) == code
    assert message in "".join(capsys.readouterr())


def fetch(source, scratch):
    return asyncio.run(loading.fetch(str(source), scratch))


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
