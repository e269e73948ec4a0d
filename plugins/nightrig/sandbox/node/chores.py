"""Jobs that change a process's namespaces for good, and so run as a program of their own."""

import shutil
import sys

from nightrig.sandbox.node import linux, users
from nightrig.sandbox.node.linux import Mount, Namespace


def main(chore: str, *arguments: str) -> None:
    users.become_root()
    if chore == "try-namespaces":
        # AppArmor lets the user namespace be created and then denies everything in it, so go as far as a mount.
        linux.unshare(Namespace.MOUNT | Namespace.NETWORK | Namespace.PID)
        linux.mount("none", "/", flags=Mount.RECURSIVE | Mount.PRIVATE)
    elif chore == "delete":  # Files that pods wrote belong to subordinate IDs.
        shutil.rmtree(arguments[0])
    else:
        raise ValueError(chore)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(str(error))
