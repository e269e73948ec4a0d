"""A disk that really fills up, and a writer that is really killed."""

import contextlib
import itertools
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import Command


class SmallDisk:
    """A tmpfs in a mount namespace of its own, so that it needs no root and cannot be left mounted."""

    def __init__(self, holder, mount_point):
        self.inside = mount_point  # As `self.nightrig` sees it.
        self.path = Path(f"/proc/{holder}/root{mount_point}")
        folder, program = mount_point.parent, Path(sys.executable).with_name("nightrig")
        enter = ["nsenter", f"--target={holder}", "--user", "--mount", "--preserve-credentials", f"--wd={folder}"]
        (folder / "enter").write_text(f'#!/bin/sh\nexec {shlex.join([*enter, str(program)])} "$@"\n')
        (folder / "enter").chmod(0o755)
        self.nightrig = Command(folder / "enter", folder)

    def leave_room(self, size):
        filler = self.path / "filler"
        filler.unlink(missing_ok=True)
        free = os.statvfs(self.path)
        filler.write_bytes(bytes(free.f_bavail * free.f_frsize - size))

    def files(self):
        return {each: each.read_bytes() for each in self.path.rglob("*") if each.is_file() and each.name != "filler"}


@contextlib.contextmanager
def small_disk(mount_point):
    mount_point.mkdir()
    script = 'mount -t tmpfs -o size=4m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, mount_point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no user namespaces, so no small disk")
        yield SmallDisk(holder.pid, mount_point)


def forked(work):
    """The id of a process that does `work` and exits."""
    if pid := os.fork():
        return pid
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)


def exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def killed_at(moment, work):
    """Whether `work` was killed by SIGKILL, as it is if it gets to its call number `moment` that changes a disk."""
    calls = itertools.count()

    def profile(frame, event, function):
        changes = ("mkdir", "open", "write", "flush", "fsync", "flock", "replace", "rename", "unlink")
        if event == "c_call" and function.__name__ in changes and next(calls) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    code = exit_code(forked(lambda: (sys.setprofile(profile), work())))
    assert code in (0, -signal.SIGKILL)
    return code != 0
