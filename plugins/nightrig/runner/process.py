"""Start, message and stop one child process of `nightrig run`."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from nightrig.redaction import Redactor
from nightrig.reports.record import Record
from nightrig.runner import airflow_home
from nightrig.runner.messages import Channel, ChildMessage, Plan, Progress, RunRequest


def start_children(
    requests: Sequence[RunRequest], on_progress: Callable[[Progress], None], *, verbose: bool
) -> Iterator["ChildProcess"]:
    """Yield a child for each request. The files of one folder share their modules, and so one import of Airflow."""
    groups: dict[object, list[ChildProcess]] = {}
    for index, request in enumerate(requests):
        child = ChildProcess(request)
        groups.setdefault(request.file.parent if sys.platform == "linux" else index, []).append(
            child
        )  # macOS: no fork.
        yield child
    for group in groups.values():
        channels = [child.channel for child in group]
        with channels[0].log.open("ab") as log:
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    __package__,
                    json.dumps([each.model_dump(mode="json") for each in channels]),
                ],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                pass_fds=[end for each in channels for end in (each.from_parent, each.to_parent)],
                env=airflow_home.environment(channels[0].home),
                start_new_session=True,  # Ctrl-C reaches only the parent, which calls `interrupt`.
            )
        for child in group:
            child.attach(process, on_progress, verbose=verbose)


class ChildProcess:
    """The process that runs one file's scenarios after `start`. Until then, other files may share it."""

    def __init__(self, request: RunRequest) -> None:
        self._request = request
        self.problem = ""  # Why its scenarios were never started.
        self.records: dict[str, Record] = {}
        self.redactor = Redactor.from_environment(request.conf)
        self._plans: list[Plan] = []
        self._planned = threading.Event()
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._threads: list[threading.Thread] = []
        (from_parent, to_child), (self._from_child, to_parent) = os.pipe(), os.pipe()
        self._to_child = os.fdopen(to_child, "wb")
        home = Path(tempfile.mkdtemp(prefix=airflow_home.PREFIX))
        self.channel = Channel(from_parent=from_parent, to_parent=to_parent, home=home)
        self.channel.log.touch()

    def attach(
        self, process: subprocess.Popen[bytes], on_progress: Callable[[Progress], None], *, verbose: bool
    ) -> None:
        """Send the request to a process that has inherited the channel, and listen to it."""
        self._process = process
        os.close(self.channel.from_parent)
        os.close(self.channel.to_parent)
        self._threads.append(threading.Thread(target=self._receive, args=(on_progress,), daemon=True))
        if verbose:
            self._threads.append(threading.Thread(target=self._echo_log, args=(process,), daemon=True))
        for thread in self._threads:
            thread.start()
        self._send(self._request.model_dump_json())

    @property
    def plans(self) -> list[Plan]:
        """The file's scenarios, or a guess if the child has not sent them."""
        return self._plans or [Plan(dag_id=self._request.dag_id)]

    @property
    def has_crashed(self) -> bool:
        """Whether it ended before it had loaded its file."""
        return self._planned.is_set() and not self._plans

    def wait_for_plans(self) -> list[Plan]:
        self._planned.wait()
        return self._plans or [Plan(dag_id=self._request.dag_id, problem=self.crash_report())]

    def start(self, connection: dict[str, Any] | None = None) -> None:
        """Run the scenarios, with these extras for the default connection."""
        self._send(json.dumps(connection))

    def interrupt(self, problem: str = "") -> None:
        """Make a running scenario clean up and report, and keep any other from starting."""
        with self._lock, contextlib.suppress(BrokenPipeError):
            if not self._to_child.closed:
                self.problem = problem
                self._to_child.close()

    def kill(self) -> None:
        """End the process, and those that were forked with it."""
        if self._process and self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)

    def wait(self) -> None:
        if self._process:
            self._process.wait()
        for thread in self._threads:
            thread.join()

    def read_log(self) -> str:
        """Return the child's output, redacted. It has lines that passed through no task's own redaction."""
        return self.redactor.hide(self.channel.log.read_text(errors="replace"))

    def crash_report(self) -> str:
        last_lines = self.read_log().strip().splitlines()[-1:]
        report = "Airflow ended without a verdict. Its log, beside the report, ends: " + "".join(last_lines)[-500:]
        is_full = "disk is full" in report or shutil.disk_usage(self.channel.home).free < 2**20
        return f"{report}\nMake room in {self.channel.home.parent}, or set TMPDIR." if is_full else report

    def discard(self) -> None:
        self.interrupt()
        self.kill()
        if self._process:
            self._process.wait()
        shutil.rmtree(self.channel.home, ignore_errors=True)

    def _send(self, line: str) -> None:
        with self._lock, contextlib.suppress(BrokenPipeError):
            if not self._to_child.closed:
                self._to_child.write(line.encode() + b"\n")
                self._to_child.flush()

    def _receive(self, on_progress: Callable[[Progress], None]) -> None:
        try:
            with os.fdopen(self._from_child, "rb") as channel:
                for line in (each for each in channel if each.endswith(b"\n")):  # A kill may cut the last one.
                    message = ChildMessage.model_validate_json(line)
                    self.redactor.add(message.credentials)
                    self._plans = message.plans or self._plans
                    self._planned.set()
                    if message.record:
                        self.records[message.record.dag_id] = message.record
                    if message.progress:
                        on_progress(message.progress)
        finally:
            self._planned.set()

    def _echo_log(self, process: subprocess.Popen[bytes]) -> None:
        with self.channel.log.open(errors="replace") as log:
            ended, pending = False, ""
            while not ended:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    ended = process.wait(0.2) is not None
                lines, newline, pending = (pending + log.read()).rpartition("\n")  # Half a credential would show.
                sys.stderr.write(self.redactor.hide(lines + newline + (pending if ended else "")))
