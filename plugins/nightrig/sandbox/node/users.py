"""The user namespace in which an ordinary user is root, with subordinate IDs for the users of pods."""

import os
import pwd
import subprocess
from pathlib import Path

from nightrig.sandbox.node import linux

ID_COUNT = 65536
ID_TABLES = (Path("/etc/subuid"), Path("/etc/subgid"))


def is_root() -> bool:
    return os.geteuid() == 0


def name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def first_subordinate_id(table: Path) -> int | None:
    ours = (name(), str(os.geteuid()))
    return next((first for owner, first, count in _ranges(table) if owner in ours and count >= ID_COUNT), None)


def first_unassigned_id() -> int:
    return max([100_000, *(first + count for table in ID_TABLES for _, first, count in _ranges(table))])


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
        linux.unshare(linux.Namespace.USER)
        _, complaint = mapper.communicate("\n")
    if mapper.returncode:
        raise OSError(complaint.strip())


def _ranges(table: Path) -> list[tuple[str, int, int]]:
    rows = [line.strip().split(":") for line in table.read_text().splitlines()] if table.exists() else []
    return [(row[0], int(row[1]), int(row[2])) for row in rows if len(row) == 3 and (row[1] + row[2]).isdigit()]
