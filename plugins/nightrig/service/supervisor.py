"""The process that outlives `nightrig up`: it starts the parts, restarts one that dies, and stops them on SIGTERM."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from nightrig.errors import SetupError
from nightrig.service import configuration, postgres
from nightrig.service.layout import Layout

_AIRFLOW = (sys.executable, "-P", "-m", f"{__package__}.component")
_COMPONENTS = {  # Their log servers would listen on every interface.
    "api-server": [],
    "scheduler": ["--skip-serve-logs"],
    "dag-processor": [],
    "triggerer": ["--skip-serve-logs"],
}
_MAX_LOG_BYTES = 20 << 20
_GRACE_SECONDS = 20
_RESTART_SECONDS = 10


class Part:
    """One process of the service, with its log."""

    def __init__(self, layout: Layout, name: str, command: Sequence[str], environment: dict[str, str]) -> None:
        self.name, self.log = name, layout.log(name)
        self._root, self._command, self._environment = layout.root, command, environment
        self.start()

    def start(self) -> None:
        self.started = time.monotonic()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=self._environment, cwd=self._root, process_group=0
            )

    def maintain(self) -> None:
        """Restart the process if it has ended, and rotate its log."""
        if self.process.poll() is not None and time.monotonic() > self.started + _RESTART_SECONDS:
            print(f"{time.ctime()}: {self.name} ended with {self.process.returncode}; starting it again", flush=True)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.start()
        with contextlib.suppress(OSError):  # A full disk is no reason to stop supervising.
            if self.log.stat().st_size > _MAX_LOG_BYTES:
                shutil.copyfile(self.log, self.log.with_suffix(".log.1"))
                os.truncate(self.log, 0)

    def exit_error(self) -> SetupError:
        tail = "\n".join(self.log.read_text(errors="replace").strip().splitlines()[-3:])
        return SetupError(f"{self.name} ended: {tail[-1000:]}\nIts log is {self.log}.")


class Supervisor:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._environment = configuration.environment(layout)
        self._parts: list[Part] = []
        self._stopping = threading.Event()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._stopping.set())
        try:
            self._start_database()
            self._migrate()
            for name, options in _COMPONENTS.items():
                self._start(name, [*_AIRFLOW, name, *options])
            self._watch()
        except SetupError as error:
            self._layout.failure.write_text(str(error))
        finally:
            self._stop()

    def _start(self, name: str, command: Sequence[str]) -> Part:
        if self._stopping.is_set():
            raise SetupError("It was stopped while it started.")
        self._parts.append(Part(self._layout, name, command, self._environment))
        return self._parts[-1]

    def _start_database(self) -> None:
        launch = self._layout.launch()
        postgres.create(self._layout, launch)
        (self._layout.database / "postmaster.pid").unlink(missing_ok=True)  # Another process may have its id now.
        server = self._start("postgres", postgres.command(self._layout, launch))
        while not (postgres.is_ready(launch) or self._stopping.wait(0.2)):
            if server.process.poll() is not None:
                raise server.exit_error()

    def _migrate(self) -> None:
        current = f"{version('apache-airflow-core')} {self._layout.database.stat().st_ino}"
        if self._layout.migrated.exists() and self._layout.migrated.read_text() == current:
            return
        migration = self._start("migrate", [*_AIRFLOW, "db", "migrate"])
        if migration.process.wait():  # It is not interrupted, since that would leave half a schema.
            raise migration.exit_error()
        self._parts.remove(migration)
        self._layout.migrated.write_text(current)

    def _watch(self) -> None:
        while not self._stopping.wait(1):
            for part in self._parts:
                if part.process.poll() is not None and not self._layout.ready.exists():
                    raise part.exit_error()
                part.maintain()

    def _stop(self) -> None:
        """Stop the parts in order: tasks report to the API server, and all write to the database."""
        rounds = [("scheduler", "dag-processor", "triggerer"), ("api-server",), ("postgres",)]
        for names in rounds:
            processes = [part.process for part in self._parts if part.name in names]
            deadline = time.monotonic() + _GRACE_SECONDS
            for process in processes:
                process.send_signal(signal.SIGINT if names == ("postgres",) else signal.SIGTERM)
            for process in processes:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(max(0, deadline - time.monotonic()))
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


if __name__ == "__main__":
    Supervisor(Layout(Path(sys.argv[1]))).run()
