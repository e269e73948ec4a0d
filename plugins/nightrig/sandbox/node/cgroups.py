"""The node's own cgroups, which enforce pods' limits. They nest inside whatever limits we run under."""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

from nightrig.sandbox.node import linux

ROOT = Path("/sys/fs/cgroup")
_NEEDED = {"cpu", "memory", "pids"}
_V1_CPU_SHARES = 4 * 1024  # By default the whole cluster would weigh as much as one process beside it.

# For each mounted hierarchy, the node's cgroup in it.
Groups = dict[str, str]


def is_unified() -> bool:
    """Return whether this machine has cgroup v2 alone."""
    return (ROOT / "cgroup.controllers").exists()


def delegating_command() -> list[str]:
    """Return a command prefix for a systemd scope that the program may subdivide, or [] if there is none."""
    if not (is_unified() and shutil.which("systemd-run")):
        return []
    command = ["systemd-run", "--system" if linux.is_root() else "--user", "--scope", "--collect", "--quiet"]
    command += ["--property=Delegate=yes", "--description=nightrig sandbox"]
    show = f'cat "{ROOT}$(sed -n "s/^0:://p" /proc/self/cgroup)/cgroup.controllers"'
    trial = subprocess.run([*command, "sh"], input=show, capture_output=True, text=True, check=False)
    return command if set(trial.stdout.split()) >= _NEEDED else []


def choose(name: str, *, in_own_scope: bool) -> Groups:
    """Return the node's cgroups, or none if this user may not create any."""
    own = _own_groups()
    if in_own_scope:
        scope = ROOT / own[""]
        subdivide(scope, leaf="supervisor")
        return {str(ROOT): str(scope / name)}
    if not linux.is_root():
        return {}
    if is_unified():  # A cgroup that holds processes cannot hand controllers down, so be its sibling.
        return {str(ROOT): str(ROOT / Path(own[""]).parent / name)}
    groups = {}
    for _, point, kind, options, *_ in (line.split() for line in Path("/proc/mounts").read_text().splitlines()):
        if kind in ("cgroup", "cgroup2") and Path(point).is_relative_to(ROOT):
            controller = "" if kind == "cgroup2" else next(word for word in options.split(",") if word in own)
            groups[point] = str(Path(point, own[controller], name))
    return groups


def join(group: Path) -> None:
    group.mkdir(exist_ok=True)
    if not is_unified():
        for inherited in ("cpuset.cpus", "cpuset.mems"):  # A new v1 cpuset is empty and refuses processes.
            if (group / inherited).exists():
                (group / inherited).write_text((group.parent / inherited).read_text())
        if (group / "cpu.shares").exists():
            (group / "cpu.shares").write_text(str(_V1_CPU_SHARES))
    (group / "cgroup.procs").write_text("0")


def subdivide(group: Path, *, leaf: str) -> None:
    """Move out of a v2 cgroup into a child of it, and hand all of its controllers down."""
    join(group / leaf)
    controllers = (group / "cgroup.controllers").read_text().split()
    (group / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))


def remove(groups: Groups) -> None:
    deadline = time.monotonic() + 10  # A cgroup is busy until the kernel has done with its last process.
    while (left := [group for group in groups.values() if Path(group).exists()]) and time.monotonic() < deadline:
        for group in left:
            for folder, _, _ in os.walk(group, topdown=False):
                with contextlib.suppress(OSError):
                    Path(folder).rmdir()
        time.sleep(0.02)


def _own_groups() -> dict[str, str]:
    """Return our cgroup by controller, relative to the hierarchy. The key of v2 is empty."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controller: path.lstrip("/") for _, controllers, path in rows for controller in controllers.split(",")}
