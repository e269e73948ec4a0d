"""`nightrig up` and `down`, as a user runs them."""

import contextlib
import re
import sys
from pathlib import Path

import psutil

from tests.support.commands import Command
from tests.support.service.rest import Airflow

DAGS = Path(__file__).with_name("dags")


class Service:
    def __init__(self, home, arguments, settings):
        self.home, self._arguments = home, arguments
        self._environment = {**settings, "NIGHTRIG_HOME": str(home)}
        self._command = Command(Path(sys.executable).with_name("nightrig"), home)

    def nightrig(self, *words):
        return self._command(*words, env=self._environment)

    def up(self):
        result = self.nightrig("up", "--port", "0", *self._arguments)
        assert result.code == 0
        printed = dict(re.findall(r"^  (\w+): +(\S+)$", result.output, re.MULTILINE))
        self.airflow = Airflow(printed["Address"], printed["Password"], printed["User"])

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                found += [process] if Path(process.cwd()).is_relative_to(self.home / "service") else []
        return found


@contextlib.contextmanager
def running(home, *arguments, **settings):
    service = Service(home, arguments, settings)
    try:
        service.up()
        yield service
    finally:
        service.nightrig("down")
