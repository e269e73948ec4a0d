"""The system calls that Python 3.11 lacks."""

import ctypes
import enum
import os
import signal
from pathlib import PurePath

_libc = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = 1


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
