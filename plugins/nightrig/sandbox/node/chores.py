"""Jobs that change a process's namespaces for good, and so run as a program of their own."""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

from nightrig.sandbox.layout import TRIAL_PREFIX
from nightrig.sandbox.node import linux, users
from nightrig.sandbox.node.linux import Mount, Namespace


def main(chore: str, *arguments: str) -> None:
    users.become_root()
    if chore == "try-namespaces":
        # AppArmor lets the user namespace be created and then denies everything in it, so go as far as a mount.
        linux.unshare(Namespace.MOUNT | Namespace.NETWORK | Namespace.PID)
        linux.mount("none", "/", flags=Mount.RECURSIVE | Mount.PRIVATE)
    elif chore == "try-overlay":
        _try_overlay(arguments[0])
    elif chore == "delete":  # Files that pods wrote belong to subordinate IDs.
        shutil.rmtree(arguments[0])
    else:
        raise ValueError(chore)


def _try_overlay(folder: str) -> None:
    linux.unshare(Namespace.MOUNT)
    linux.mount("none", "/", flags=Mount.RECURSIVE | Mount.PRIVATE)
    # Relative paths, because the options have no way to quote a comma.
    with tempfile.TemporaryDirectory(dir=folder, prefix=TRIAL_PREFIX) as scratch, contextlib.chdir(scratch):
        for name in ("lower", "upper", "work", "overlay"):
            Path(name).mkdir()
        linux.mount("overlay", "overlay", "overlay", options="lowerdir=lower,upperdir=upper,workdir=work")
        linux.unmount("overlay")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(str(error))
