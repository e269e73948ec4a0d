"""The node's view of the files: the machine's own, with every place that Kubernetes writes to replaced."""

import os
import shutil
from pathlib import Path, PurePath

from nightrig.sandbox.layout import INSIDE, STATE_ON_NODE, Layout
from nightrig.sandbox.node import cgroups, linux
from nightrig.sandbox.node.linux import Mount

# The kubelet sets these for the whole machine, namespaces or not, unless it reads these values.
_KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def set_up(layout: Layout, cache: Path, groups: cgroups.Groups) -> None:
    """Make the node's mounts, in a new mount namespace. They hide the machine's /tmp, /run and /var/lib."""
    linux.mount("proc", "/proc", "proc", Mount.HARDENED)
    _replace_writable_folders(layout, cache)
    _confine_sys(groups)
    _confine_sysctls()
    linux.mount("none", "/", flags=Mount.RECURSIVE | Mount.SHARED)  # For mountPropagation, within the node only.


def _replace_writable_folders(layout: Layout, cache: Path) -> None:
    shutil.rmtree(layout.node_disk, ignore_errors=True)
    places: dict[PurePath, Path] = {STATE_ON_NODE: layout.root, STATE_ON_NODE.with_name("cache"): cache}
    places |= {Path("/", name): layout.node_disk / name for name in ("tmp", "var/lib", "var/log")}
    places[Path("/var/lib/containerd")] = layout.image_store
    for source in places.values():
        source.mkdir(parents=True, exist_ok=True)
    # Open them all first: the state or the cache may lie under a folder that is about to be covered.
    handles = {target: os.open(source, os.O_PATH) for target, source in places.items()}
    resolver = Path("/etc/resolv.conf").resolve()
    linux.mount("tmpfs", "/run", "tmpfs", options="mode=755")
    for target, handle in handles.items():
        _bind_and_close(handle, Path(target))
    if resolver.is_relative_to("/run"):
        resolver.parent.mkdir(parents=True, exist_ok=True)
        resolver.touch()
    if resolver.exists():
        linux.mount(INSIDE.boot / "resolv.conf", resolver, flags=Mount.BIND)


def _confine_sys(groups: cgroups.Groups) -> None:
    """Mount a read-only /sys that shows our network, with the node's cgroups as the roots of their hierarchies."""
    aliases = {link: link.readlink() for link in cgroups.ROOT.iterdir() if link.is_symlink()}
    # With no cgroups of its own, the kubelet still wants to read the machine's.
    visible = groups or {str(cgroups.ROOT): str(cgroups.ROOT)}
    handles = {Path(point): os.open(group, os.O_PATH) for point, group in visible.items()}
    linux.mount("sysfs", "/sys", "sysfs", Mount.HARDENED)
    _make_read_only("/sys")
    if cgroups.ROOT not in handles:
        linux.mount("tmpfs", cgroups.ROOT, "tmpfs", options="mode=755")
        for link, target in aliases.items():
            link.symlink_to(target)
    for point, handle in handles.items():
        _bind_and_close(handle, point)


def _confine_sysctls() -> None:
    for folder in ("/proc/sys", "/proc/sys/net"):  # The second belongs to our namespace and stays writable.
        linux.mount(folder, folder, flags=Mount.BIND)
    _make_read_only("/proc/sys")
    for name, value in _KUBELET_SYSCTLS.items():
        real, shown = Path("/proc/sys", name), Path("/run/nightrig/sysctls", name)
        if real.exists():
            shown.parent.mkdir(parents=True, exist_ok=True)
            shown.write_text(f"{value}\n")
            linux.mount(shown, real, flags=Mount.BIND)


def _make_read_only(point: str) -> None:
    linux.mount("none", point, flags=Mount.REMOUNT | Mount.BIND | Mount.READ_ONLY | Mount.HARDENED)


def _bind_and_close(handle: int, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    linux.mount(f"/proc/self/fd/{handle}", target, flags=Mount.BIND | Mount.RECURSIVE)
    os.close(handle)
