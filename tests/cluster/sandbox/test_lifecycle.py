"""Starting, sharing and stopping, each on a sandbox of its own."""

import asyncio
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from nightrig.errors import SetupError
from nightrig.sandbox import Sandbox, parse_addon
from nightrig.sandbox.images import archive, base

pytestmark = pytest.mark.cluster

NIGHTRIG = Path(sys.executable).with_name("nightrig")
OPERATOR = ("-n", "mpi-operator", "deployment/mpi-operator")


@pytest.fixture
def home(tmp_path):
    """Awkward on purpose: it has a space, and is too long for the address of a socket."""
    return tmp_path / f"my home {'x' * 110}"


@pytest.fixture
def own(home, require):
    sandbox = Sandbox(home / "sandbox")
    try:
        sandbox.check_machine()
    except SetupError as error:
        require(False, str(error))
    yield sandbox
    sandbox.down(purge=True)
    assert not (home / "sandbox").exists()


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def mounts():
    return set(Path("/proc/mounts").read_text().splitlines())


MOUNTS_AT_FIRST = mounts() if sys.platform == "linux" else set()


def machine_settings():
    """Those that a kubelet changes for the whole machine if it can."""
    return [Path("/proc/sys", name).read_text() for name in ("vm/overcommit_memory", "kernel/panic")]


class Footprint:
    """What a running node holds of this machine."""

    def __init__(self, home):
        boot = home / "sandbox/boot"
        init = Path("/proc", (boot / "init.pid").read_text())
        self.port = int((home / "sandbox/port").read_text())
        self.supervisor = int((init / "stat").read_text().rpartition(")")[2].split()[1])
        self.processes = self._with_descendants(init)
        self.programs = {name for process in self.processes if (name := self._name(process))}
        self.cgroups = [Path(group) for group in json.loads((boot / "cgroups.json").read_text()).values()]

    def _with_descendants(self, process):
        parents = {}
        for other in Path("/proc").glob("[0-9]*"):
            if status := self._status(other):
                parents[other] = Path("/proc", status[1])
        family = [process]
        for member in family:
            family.extend(child for child, parent in parents.items() if parent == member)
        return family

    @staticmethod
    def _status(process):
        try:
            return (process / "stat").read_text().rpartition(")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            return None

    @staticmethod
    def _name(process):
        try:
            return (process / "comm").read_text().strip()
        except (FileNotFoundError, ProcessLookupError):
            return None

    def _runs(self, process):
        return (self._status(process) or "Z")[0] != "Z"

    def assert_gone(self):
        assert not [process for process in self.processes if self._runs(process)]
        assert not [group for group in self.cgroups if group.exists()]
        assert not [
            line for line in mounts() - MOUNTS_AT_FIRST if re.search("home|nightrig|containerd|kubelet|cni", line)
        ]
        with socket.socket() as client:
            assert client.connect_ex(("127.0.0.1", self.port)) != 0
        wait_until(lambda: not self._runs(Path(f"/proc/{self.supervisor}")))  # Its own exit is what ends `down`.


def test_a_restart_after_a_kill_keeps_only_images_and_down_leaves_nothing(own, home, tmp_path):
    # Ours has this name too, and the user's must win.
    image = archive.Image(("busybox:1.36",), files={"/words": "mine"}, command=("sleep", "3600"))
    archive.write(tmp_path / "image.tar", [image], asyncio.run(base.layer()))
    settings = machine_settings()
    own.up()
    own.load(tmp_path / "image.tar")
    own.kubectl("run", "old", "--image=registry.k8s.io/pause:3.10")
    own.kubectl("wait", "pod/old", "--for=condition=Ready", "--timeout=180s")
    first = Footprint(home)

    os.kill(first.supervisor, signal.SIGKILL)
    wait_until(lambda: not own.running)
    own.up()

    assert own.kubectl("get", "pods", "-oname") == ""
    own.kubectl("run", "new", "--image=busybox:1.36")
    own.kubectl("wait", "pod/new", "--for=condition=Ready", "--timeout=180s")
    assert own.kubectl("exec", "new", "--", "cat", "/words") == "mine"
    second = Footprint(home)
    assert {"etcd", "kubelet", "pause", "sleep"} <= second.programs

    with own.borrowed():
        pass
    assert own.running  # It was started to stay.

    own.down()
    assert not own.running
    second.assert_gone()
    first.assert_gone()
    assert machine_settings() == settings


def test_borrowers_share_a_cluster_that_nobody_repairs_and_the_last_one_stops(own, home):
    script = "import sys; from nightrig.sandbox import Sandbox\nwith Sandbox().borrowed(): print(flush=True); input()"
    with own.borrowed([parse_addon("mpi-operator")]):
        footprint = Footprint(home)
        own.kubectl("scale", *OPERATOR, "--replicas=0")
        own.install([parse_addon("mpi-operator")])
        own.install([parse_addon("mpi-operator@v0.8.2")])
        assert own.kubectl("get", *OPERATOR, "-ojsonpath={.spec.replicas}") == "0"

        own.install([parse_addon("mpi-operator@v0.6.0")])
        own.install([parse_addon("mpi-operator")])
        assert own.addons == {"mpi-operator": "v0.6.0"}
        shown = "-ojsonpath={.status.readyReplicas} {.spec.template.spec.containers[0].image}"
        assert own.kubectl("get", *OPERATOR, shown) == "1 mpioperator/mpi-operator:v0.6.0"

        environment = {**os.environ, "NIGHTRIG_HOME": str(home)}
        other = subprocess.Popen(
            [sys.executable, "-c", script], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        other.stdout.readline()
    assert own.running
    other.communicate(b"\n")
    assert not own.running
    footprint.assert_gone()


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_an_interrupted_start_leaves_nothing(own, home, interruption):
    as_a_background_job = ["env", "--ignore-signal=INT", "--default-signal=HUP", f"NIGHTRIG_HOME={home}"]
    starter = subprocess.Popen([*as_a_background_job, NIGHTRIG, "sandbox", "up"])
    wait_until(lambda: (home / "sandbox/logs/containerd.log").exists() or starter.poll() is not None)
    footprint = Footprint(home)
    starter.send_signal(interruption)
    assert starter.wait() == 130
    footprint.assert_gone()


@pytest.mark.soak
def test_a_checkout_is_rebuilt_when_it_changes_and_its_crash_is_explained(own, tmp_path):
    own.up([parse_addon("mpi-operator")])
    checkout = shutil.copytree(own.source("mpi-operator"), tmp_path / "my clone")
    addition = checkout / "cmd/mpi-operator/addition.go"

    addition.write_text('package main\n\nfunc init() { println("built from the checkout") }\n')
    own.install([parse_addon(f"mpi-operator={checkout}")])
    assert "built from the checkout" in own.kubectl("logs", *OPERATOR)

    addition.write_text('package main\n\nfunc init() { panic("a bug of mine") }\n')
    with pytest.raises(SetupError, match=r"(?s)keeps crashing.*a bug of mine"):
        own.install([parse_addon(f"mpi-operator={checkout}")])

    addition.write_text("package main\n\nfunc init() { misspelt() }\n")
    with pytest.raises(SetupError, match=r"(?s)could not build.*undefined: misspelt"):
        own.install([parse_addon(f"mpi-operator={checkout}")])
