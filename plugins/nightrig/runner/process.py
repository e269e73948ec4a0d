"""The command's handle on one child process."""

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

from nightrig.reports.record import Record
from nightrig.runner.messages import Finished, Go, News, Order, Plan
from nightrig.settings import Settings


class Child:
    """Starts at once, and loads its file. Its scenarios run after `go`."""

    def __init__(self, order: Order, on_finished: Callable[[Finished], None], *, verbose: bool) -> None:
        self._dag_id = order.dag_id
        self.problem = ""  # Why it was never told to go.
        self.records: dict[str, Record] = {}
        self._plans: list[Plan] = []
        self._planned = threading.Event()
        self._lock = threading.Lock()
        self._home = Path(tempfile.mkdtemp(prefix="nightrig-airflow-"))
        self.log = self._home / "airflow.log"
        news, its_end = os.pipe()
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.child", str(its_end)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=subprocess.STDOUT,
                pass_fds=[its_end],
                env=environment(self._home) | _bundle_of(order.file),
                start_new_session=True,  # Ctrl-C is ours to pass on, at a moment when it is safe.
            )
        os.close(its_end)
        self._threads = [threading.Thread(target=self._listen, args=(news, on_finished), daemon=True)]
        self._threads += [threading.Thread(target=self._echo_log, daemon=True)] if verbose else []
        for thread in self._threads:
            thread.start()
        self._send(order.model_dump_json())

    @property
    def plans(self) -> list[Plan]:
        """As far as they are known."""
        return self._plans or [Plan(dag_id=self._dag_id)]

    def await_plans(self) -> list[Plan]:
        self._planned.wait()
        return self._plans or [Plan(dag_id=self._dag_id, problem=self.crash_report())]

    def go(self, go: Go) -> None:
        self._send(go.model_dump_json())

    def interrupt(self, problem: str = "") -> None:
        """A running scenario cleans up and reports; one that has not begun never does."""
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
        said = "Airflow ended without a verdict. Its log, beside the report, ends: " + "".join(last_lines)[-500:]
        is_full = "disk is full" in said or shutil.disk_usage(self._home).free < 2**20
        return f"{said}\nMake room in {self._home.parent}, or set TMPDIR." if is_full else said

    def discard(self) -> None:
        self.kill()
        self._process.wait()
        shutil.rmtree(self._home, ignore_errors=True)

    def _send(self, line: str) -> None:
        with self._lock, contextlib.suppress(BrokenPipeError):
            if self._process.stdin and not self._process.stdin.closed:
                self._process.stdin.write(line.encode() + b"\n")
                self._process.stdin.flush()

    def _listen(self, descriptor: int, on_finished: Callable[[Finished], None]) -> None:
        try:
            with os.fdopen(descriptor, "rb") as channel:
                for line in (each for each in channel if each.endswith(b"\n")):  # A kill may cut the last one.
                    news = News.model_validate_json(line)
                    self._plans = news.plans or self._plans
                    self._planned.set()
                    if news.record:
                        self.records[news.record.dag_id] = news.record
                    if news.finished:
                        on_finished(news.finished)
        finally:
            self._planned.set()

    def _echo_log(self) -> None:
        with self.log.open(errors="replace") as log:
            ended = False
            while not ended:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    ended = self._process.wait(0.2) is not None
                sys.stderr.write(log.read())


def _bundle_of(file: Path) -> dict[str, str]:
    """Return the setting under which Airflow imports this file where it is, and none of its neighbours."""
    local = "airflow.dag_processing.bundles.local.LocalDagBundle"
    bundles = json.dumps([{"name": "dags-folder", "classpath": local, "kwargs": {"path": str(file)}}])
    return {"AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": bundles.replace("$", "\\u0024")}  # It would expand $NAME.


def environment(home: Path) -> dict[str, str]:
    """Without the user's Airflow settings, which may point at a real deployment's database."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("AIRFLOW__", "AIRFLOW_CONFIG"))}
    return {
        "NIGHTRIG_WAITS": "worker",
        **inherited,
        "NIGHTRIG_FOLDERS": os.pathsep.join([str(Path.cwd()), *map(str, Settings().folders), "/"]),
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__DAG_DISCOVERY_SAFE_MODE": "False",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0",
        "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
        "PYTHONUNBUFFERED": "1",
    }
