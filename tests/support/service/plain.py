"""The parts of an Airflow that `nightrig up` did not start, as plain processes on loopback."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys

import psutil

from nightrig.cli.up import postgres_programs
from nightrig.sandbox.packages import conda
from nightrig.service import control, postgres
from nightrig.service.layout import Launch, Layout
from tests.support.folders import CHECKOUT
from tests.support.service.rest import eventually

UV = CHECKOUT / ".tools/bin/uv"


def program(package, name):
    """From conda-forge. It must be one that runs from any folder."""
    environment = conda.Environment(package.partition("=")[0], "under 100 MB", (package,))
    return asyncio.run(environment.ensure()) / "bin" / name


def run(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


def uv(*words):
    """With pip's index, which uv does not read by itself."""
    asked = subprocess.run(
        ["python3", "-m", "pip", "config", "get", "global.index-url"], capture_output=True, text=True
    )
    index = os.environ.get("PIP_INDEX_URL") or asked.stdout.strip()
    return run(UV, *words, env={**({"UV_DEFAULT_INDEX": index} if index else {}), **os.environ})


def plain_airflow(folder, *packages):
    """A virtual environment with nightrig's requirements, and without nightrig."""
    uv("venv", "--no-project", "--python", sys.executable, folder)
    locked = ["--constraints", CHECKOUT / "constraints.txt", "--requirements", CHECKOUT / "requirements.txt"]
    uv("pip", "install", "--python", folder, *locked, *packages)
    return folder / "bin"


def wheel(folder):
    uv("build", "--wheel", "--out-dir", folder, CHECKOUT)
    return next(folder.glob("nightrig-*.whl"))


class Processes(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self._started = folder, {}
        folder.mkdir(exist_ok=True)

    def start(self, name, command, environment=None):
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, env={**os.environ, **(environment or {})}, cwd=self.folder
            )
        self.callback(_end, process)
        self._started[name] = process

    def are_running(self):
        """Return True, or fail with the log of a process that has ended."""
        for name, process in self._started.items():
            assert process.poll() is None, f"{name} has ended:\n{(self.folder / f'{name}.log').read_text()[-3000:]}"
        return True

    def start_database(self):
        """Returns its port and the password of the user `airflow`."""
        layout = Layout(self.folder / "database")
        layout.create()
        launch = Launch(0, control.free_port(), str(postgres_programs()), "", "", "", False, {})
        password = layout.secrets().database
        postgres.create(layout, launch)
        self.start("postgres", postgres.command(layout, launch))
        eventually(lambda: postgres.is_ready(launch), "PostgreSQL")
        return launch.database_port, password


def _end(process):
    family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    process.send_signal(signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(15)
    for each in (process, *family):
        with contextlib.suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()
