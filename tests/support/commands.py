"""Run `nightrig` as a user would, and read what it leaves."""

import itertools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from nightrig.reports import record


@dataclass
class Result:
    code: int
    output: str
    out: Path

    def record(self, dag_id):
        file = self.out / dag_id / "record.json"
        return record.parse(file.read_bytes(), str(file))

    def statuses(self, dag_id):
        """By `M1` or, for a check with a subject, `M1 subject`."""
        return {f"{each.id} {each.subject}".strip(): each.status.value for each in self.record(dag_id).checks}

    def file(self, dag_id, name):
        return (self.out / dag_id / name).read_text()


class Running:
    def __init__(self, process, out):
        self.process, self.out, self._seen = process, out, ""

    def read_until(self, text):
        while text not in self._seen:
            line = self.process.stdout.readline()
            assert line, f"it ended without saying {text!r}:\n{self._seen}"
            self._seen += line

    def finish(self):
        with self.process:
            output = self._seen + self.process.stdout.read()
        print(output)
        return Result(self.process.returncode, output, self.out)


class Command:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self._numbers = itertools.count(1)

    def __call__(self, *args, env=None):
        return self.start(*args, env=env).finish()

    def start(self, *args, env=None):
        """Each run gets a folder of its own for its reports."""
        words = [str(each) for each in args]
        out = self.folder / f"out{next(self._numbers)}"
        if words[0] in ("run", "katib") and "--out" not in words:
            words += ["--out", str(out)]
        process = subprocess.Popen(
            [self.program, *words],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return Running(process, out)
