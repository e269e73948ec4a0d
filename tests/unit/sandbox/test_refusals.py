"""Where the sandbox cannot start, or is asked for nonsense, it says why and what to do, and fetches nothing."""

import platform
import shutil
import subprocess
import sys

import pytest

from nightrig.cli import main
from nightrig.errors import SetupError
from nightrig.sandbox import Sandbox, machine
from nightrig.sandbox.node import linux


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
    assert "it needs Linux, and this is macOS.\nRun nightrig in an x86-64 Debian virtual machine." in refusal()


def test_arm(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert "this is aarch64" in refusal()


def test_a_distribution_without_apt(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "no apt-get or dpkg-deb" in refusal()


def test_a_user_without_subordinate_ids_is_given_a_free_range(monkeypatch, tmp_path):
    table = tmp_path / "subuid"
    table.write_text(f"# comment\nsomeone-else:100000:65536\n{linux.user_name()}:165536:10\n")
    monkeypatch.setattr(linux, "ID_TABLES", (table, tmp_path / "absent"))
    monkeypatch.setattr(linux, "is_root", lambda: False)
    assert f"{linux.user_name()} has no 65536 subordinate IDs" in refusal()
    assert f"sudo usermod --add-subuids 165546-231081 --add-subgids 165546-231081 {linux.user_name()}" in refusal()


def test_a_user_without_newuidmap(monkeypatch):
    monkeypatch.setattr(linux, "is_root", lambda: False)
    monkeypatch.setattr(shutil, "which", lambda program: None if "idmap" in program else program)
    assert "newuidmap is not installed. Run: sudo apt-get install uidmap" in refusal()


def test_user_namespaces_that_the_kernel_really_denies(require):
    # The limit belongs to a user namespace, so setting it in a new one leaves the machine's alone.
    as_a_user = ["unshare", "--map-user=1000", "--map-group=1000", "--keep-caps"]
    require(
        shutil.which("unshare") and subprocess.run([*as_a_user, "true"], check=False).returncode == 0,
        "no user namespace can be made here",
    )
    deny = ["sh", "-c", 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"', "sh"]
    up = (
        "from nightrig.cli import main; from nightrig.sandbox import machine;"
        "machine._missing_ids = lambda: None; raise SystemExit(main(['sandbox', 'up']))"
    )
    result = subprocess.run([*as_a_user, *deny, sys.executable, "-c", up], capture_output=True, text=True, check=False)
    assert result.returncode == 2, result.stderr
    assert "user namespaces are denied, because user.max_user_namespaces is 0" in result.stderr
    assert "sudo sysctl -w user.max_user_namespaces=15000" in result.stderr
    assert "nightrig run --kubeconfig FILE" in result.stderr


@pytest.mark.parametrize(
    ("setting", "value", "fix"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", 1, "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"),
        ("kernel/unprivileged_userns_clone", 0, "sysctl -w kernel.unprivileged_userns_clone=1"),
        ("user/max_user_namespaces", 0, "sysctl -w user.max_user_namespaces=15000"),
        ("user/max_user_namespaces", 9000, "--privileged"),
    ],
)
def test_denied_namespaces_are_traced_to_their_setting(tmp_path, setting, value, fix):
    (tmp_path / setting).parent.mkdir()
    (tmp_path / setting).write_text(f"{value}\n")
    assert fix in machine.explain_denial("unshare: Operation not permitted", tmp_path, user_id=1000)


@pytest.mark.slow
def test_a_home_on_an_overlay_as_in_a_container(tmp_path, require):
    try:
        Sandbox().check_machine()
    except SetupError as error:
        require(False, str(error))
    for name in ("lower", "upper", "work", "home"):
        (tmp_path / name).mkdir()
    script = (
        "from nightrig.cli import main; from nightrig.sandbox.node import linux;"
        "linux.become_root(); linux.unshare(linux.Namespace.MOUNT);"
        "linux.mount('none', '/', flags=linux.Mount.RECURSIVE | linux.Mount.PRIVATE);"
        "linux.mount('overlay', 'home', 'overlay', options='lowerdir=lower,upperdir=upper,workdir=work');"
        "raise SystemExit(main(['sandbox', 'up']))"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 2, result.stderr
    assert f"{tmp_path}/home cannot hold them" in result.stderr
    assert "Set NIGHTRIG_HOME to a folder on a local disk" in result.stderr
    assert "nightrig run --kubeconfig FILE" in result.stderr


def test_a_folder_that_is_not_ours_is_neither_used_nor_purged(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "check", lambda state: None)
    precious = tmp_path / "documents/thesis.tex"
    precious.parent.mkdir()
    precious.write_text("years of work")
    with pytest.raises(SetupError, match="not a sandbox's"):
        Sandbox(precious.parent).up()
    Sandbox(precious.parent).down(purge=True)
    assert list(precious.parent.iterdir()) == [precious]


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "check", lambda state: None)
    (tmp_path / "file").touch()
    monkeypatch.setenv("NIGHTRIG_CACHE", str(tmp_path / "file/cache"))
    with pytest.raises(SetupError, match=r"(?s)Not a directory.*file/cache.*NIGHTRIG_CACHE"):
        Sandbox().up()


@pytest.mark.parametrize("text", ["soon", "0", "-1", "nan"])
def test_a_timeout_that_is_no_number_of_seconds(monkeypatch, text):
    monkeypatch.setenv("NIGHTRIG_SANDBOX_TIMEOUT", text)
    with pytest.raises(SetupError, match="NIGHTRIG_SANDBOX_TIMEOUT must be a whole number of seconds"):
        Sandbox().up()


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
