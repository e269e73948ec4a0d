"""The system calls that Python 3.11 lacks, and the user namespace in which an ordinary user is root."""

import ctypes
import enum
import os
import pwd
import signal
import subprocess
from pathlib import Path, PurePath

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = 1

ID_COUNT = 65536
ID_TABLES = (Path("/etc/subuid"), Path("/etc/subgid"))


class Namespace(enum.IntFlag):
    MOUNT = 0x0002_0000
    CGROUP = 0x0200_0000
    UTS = 0x0400_0000
    IPC = 0x0800_0000
    USER = 0x1000_0000
    PID = 0x2000_0000
    NETWORK = 0x4000_0000


class Mount(enum.IntFlag):
    DEFAULT = 0
    READ_ONLY = 1
    HARDENED = 2 | 4 | 8  # nosuid, nodev, noexec
    REMOUNT = 1 << 5
    BIND = 1 << 12
    RECURSIVE = 1 << 14
    PRIVATE = 1 << 18
    SHARED = 1 << 20


def unshare(namespaces: Namespace) -> None:
    _check(_libc.unshare(int(namespaces)), "unshare")
    if Namespace.MOUNT in namespaces:  # Keep new mounts from propagating to the machine.
        mount("none", "/", flags=Mount.RECURSIVE | Mount.PRIVATE)


def mount(
    source: str | PurePath, target: str | PurePath, kind: str = "", flags: Mount = Mount.DEFAULT, options: str = ""
) -> None:
    arguments = (os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode())
    _check(_libc.mount(*arguments), f"mount {target}")


def unmount(target: str | PurePath) -> None:
    _check(_libc.umount(os.fsencode(target)), f"unmount {target}")


def die_with_parent() -> None:
    _check(_libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)), "prctl")


def _check(result: int, action: str) -> None:
    if result != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{action}: {os.strerror(code)}")


def is_root() -> bool:
    return os.geteuid() == 0


def user_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def first_subordinate_id(table: Path) -> int | None:
    ours = (user_name(), str(os.geteuid()))
    return next((first for owner, first, count in _id_ranges(table) if owner in ours and count >= ID_COUNT), None)


def first_unassigned_id() -> int:
    return max([100_000, *(first + count for table in ID_TABLES for _, first, count in _id_ranges(table))])


def become_root() -> None:
    """Enter a new user namespace, unless we are root already. The process must have one thread."""
    if is_root():
        return
    first_user, first_group = (first_subordinate_id(table) for table in ID_TABLES)
    script = (
        f"read -r entered && newuidmap $PPID 0 {os.geteuid()} 1 1 {first_user} {ID_COUNT}"
        f" && newgidmap $PPID 0 {os.getegid()} 1 1 {first_group} {ID_COUNT}"
    )
    # Only a process outside the namespace may write its maps, so this one starts first and waits.
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as mapper:
        unshare(Namespace.USER)
        _, errors = mapper.communicate("\n")
    if mapper.returncode:
        raise OSError(errors.strip())


def _id_ranges(table: Path) -> list[tuple[str, int, int]]:
    rows = [line.strip().split(":") for line in table.read_text().splitlines()] if table.exists() else []
    return [(row[0], int(row[1]), int(row[2])) for row in rows if len(row) == 3 and (row[1] + row[2]).isdigit()]
