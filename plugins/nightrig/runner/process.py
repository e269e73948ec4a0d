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
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nightrig.reports.record import Record
from nightrig.runner import airflow_home
from nightrig.runner.messages import ChildMessage, Plan, Progress, RunRequest


class ChildProcess:
    """A process that loads its file at once. Its scenarios run after `start`."""

    def __init__(self, request: RunRequest, on_progress: Callable[[Progress], None], *, verbose: bool) -> None:
        self._dag_id = request.dag_id
        self.problem = ""  # Why its scenarios were never started.
        self.records: dict[str, Record] = {}
        self._plans: list[Plan] = []
        self._planned = threading.Event()
        self._lock = threading.Lock()
        self._home = Path(tempfile.mkdtemp(prefix=airflow_home.PREFIX))
        self.log = self._home / "airflow.log"
        read_end, write_end = os.pipe()
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.child", str(write_end)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                pass_fds=[write_end],
                env=airflow_home.environment(self._home) | airflow_home.bundle_setting(request.file),
                start_new_session=True,  # Ctrl-C reaches only the parent, which calls `interrupt`.
            )
        os.close(write_end)
        self._threads = [threading.Thread(target=self._receive, args=(read_end, on_progress), daemon=True)]
        if verbose:
            self._threads.append(threading.Thread(target=self._echo_log, daemon=True))
        for thread in self._threads:
            thread.start()
        self._send(request.model_dump_json())

    @property
    def plans(self) -> list[Plan]:
        """The file's scenarios, or a guess if the child has not sent them."""
        return self._plans or [Plan(dag_id=self._dag_id)]

    def wait_for_plans(self) -> list[Plan]:
        self._planned.wait()
        return self._plans or [Plan(dag_id=self._dag_id, problem=self.crash_report())]

    def start(self, connection: dict[str, Any] | None = None) -> None:
        """Run the scenarios, with these extras for the default connection."""
        self._send(json.dumps(connection))

    def interrupt(self, problem: str = "") -> None:
        """Make a running scenario clean up and report, and keep any other from starting."""
        with self._lock, contextlib.suppress(BrokenPipeError):
            if self._process.stdin and not self._process.stdin.closed:
                self.problem = problem
                self._process.stdin.close()

    def kill(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)

    def wait(self) -> None:
        self._process.wait()
        for thread in self._threads:
            thread.join()

    def crash_report(self) -> str:
        last_lines = self.log.read_text(errors="replace").strip().splitlines()[-1:]
        report = "Airflow ended without a verdict. Its log, beside the report, ends: " + "".join(last_lines)[-500:]
        is_full = "disk is full" in report or shutil.disk_usage(self._home).free < 2**20
        return f"{report}\nMake room in {self._home.parent}, or set TMPDIR." if is_full else report

    def discard(self) -> None:
        self.kill()
        self._process.wait()
        shutil.rmtree(self._home, ignore_errors=True)

    def _send(self, line: str) -> None:
        with self._lock, contextlib.suppress(BrokenPipeError):
            if self._process.stdin and not self._process.stdin.closed:
                self._process.stdin.write(line.encode() + b"\n")
                self._process.stdin.flush()

    def _receive(self, descriptor: int, on_progress: Callable[[Progress], None]) -> None:
        try:
            with os.fdopen(descriptor, "rb") as channel:
                for line in (each for each in channel if each.endswith(b"\n")):  # A kill may cut the last one.
                    message = ChildMessage.model_validate_json(line)
                    self._plans = message.plans or self._plans
                    self._planned.set()
                    if message.record:
                        self.records[message.record.dag_id] = message.record
                    if message.progress:
                        on_progress(message.progress)
        finally:
            self._planned.set()

    def _echo_log(self) -> None:
        with self.log.open(errors="replace") as log:
            ended = False
            while not ended:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    ended = self._process.wait(0.2) is not None
                sys.stderr.write(log.read())
