"""Run several DAG files side by side, from loading them to the exit code."""

import contextlib
import datetime
import signal
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from nightrig.errors import SetupError, did_you_mean
from nightrig.reports import job_summary, judging, store
from nightrig.reports.record import Record, Status, Step
from nightrig.runner.console import Console
from nightrig.runner.messages import Plan, RunRequest, Source
from nightrig.runner.process import ChildProcess

ClusterProvider = Callable[[Sequence[ChildProcess]], contextlib.AbstractContextManager[object]]
"""A context manager that holds a cluster. It starts each child, or interrupts it with the reason why it cannot."""

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_EXIT_CODES = {Status.PASSED: 0, Status.FAILED: 1}


class Batch:
    """One `nightrig run`: a child process for each source, and the records of their scenarios."""

    def __init__(self, sources: Sequence[Source], conf: Mapping[str, Any], out: Path, *, verbose: bool = False) -> None:
        self.records: list[Record] = []
        self._requests = [RunRequest(**dict(each), conf=dict(conf), out=out.resolve()) for each in sources]
        self._conf = conf
        self._out = out.resolve()
        self._verbose = verbose
        self._console = Console()
        self._children: list[ChildProcess] = []
        self._signal = 0
        self._signalled = 0.0
        self._is_starting = False  # While it is true, a signal raises KeyboardInterrupt.
        self._started = time.time()

    def run(self, provide: ClusterProvider) -> int:
        """Return the exit code: 0 passed, 1 a check failed, 2 bad input or set-up, 128 and more a signal."""
        _require_writable(self._out)
        with contextlib.ExitStack() as cleanup:
            for number in _SIGNALS:
                if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # Respect nohup.
                    previous = signal.signal(number, self._on_signal)
                    cleanup.callback(signal.signal, number, previous)
            for request in self._requests:
                self._children.append(ChildProcess(request, self._console.show, verbose=self._verbose))
                cleanup.callback(self._children[-1].discard)
            with contextlib.ExitStack() as cluster:
                self._start(provide, cluster)
                for child in self._children:
                    child.wait()
            self.records = [self._record_of(child, plan) for child in self._children for plan in child.plans]
        self._summarise()
        return 128 + self._signal if self._signal else max(_EXIT_CODES.get(each.verdict, 2) for each in self.records)

    def _start(self, provide: ClusterProvider, cluster: contextlib.ExitStack) -> None:
        try:
            self._is_starting = True
            if not self._signal and self._validate():
                for child in self._children:
                    if not _needs_cluster(child):
                        child.start()
                if waiting := list(filter(_needs_cluster, self._children)):
                    cluster.enter_context(provide(waiting))
            self._is_starting = False
        except SetupError as error:
            self._is_starting = False
            for child in filter(_needs_cluster, self._children):
                child.interrupt(str(error))
        except KeyboardInterrupt:
            pass
        if self._signal:
            for child in self._children:
                child.interrupt()

    def _validate(self) -> bool:
        """Return whether all the input is valid. If not, stop every scenario before anything is started."""
        plans = [plan for child in self._children for plan in child.wait_for_plans()]
        for plan in plans:
            for name in (store.RECORD, store.JUNIT, store.REPORT):
                (self._out / plan.dag_id / name).unlink(missing_ok=True)
        refused = next((f"Not run, because {plan.dag_id} was refused." for plan in plans if plan.problem), "")
        if problem := refused or _duplicate_id(plans) or unknown_param(self._conf, (plan.params for plan in plans)):
            for child in self._children:
                child.interrupt(problem)
                child.kill()
        return not problem

    def _record_of(self, child: ChildProcess, plan: Plan) -> Record:
        record = child.records.get(plan.dag_id) or self._record_without_verdict(child, plan)
        try:
            store.export(record, self._out / plan.dag_id, child.read_log())
        except SetupError as error:
            judging.add_error(record, "--out", str(error), time.time())
        return record

    def _record_without_verdict(self, child: ChildProcess, plan: Plan) -> Record:
        status, problem = Status.ERROR, plan.problem or child.problem
        if not problem and self._signal:
            status, problem = Status.INTERRUPTED, "The run was interrupted."
        started, now = datetime.datetime.fromtimestamp(self._started, datetime.UTC), time.time()
        summary = child.redactor.hide(problem) or child.crash_report()
        record = Record(
            dag_id=plan.dag_id,
            run_id=f"manual__{started.isoformat()}",
            started=self._started,
            ended=now,
            verdict=status,
            checks=judging.checks_from(plan.checks, []),
            steps=[Step(task_id="set-up", status=status, summary=summary, started=self._started, ended=now)],
        )
        with contextlib.suppress(SetupError):  # The first problem is the one to report.
            store.save(record, store.folder(plan.dag_id, record.run_id, started))
        return record

    def _summarise(self) -> None:
        for each in self.records:
            self._console.show_remaining(each)
        self._console.say()
        for each in self.records:
            self._console.summarise(each, self._out / each.dag_id / store.REPORT)
        job_summary.append(self.records)

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        if not self._signal:
            self._signal, self._signalled = number, time.monotonic()
            self._console.say("Stopping: cleaning up and writing the report. Press Ctrl-C again to skip that.")
            if self._is_starting:
                raise KeyboardInterrupt
            for child in self._children:
                child.interrupt()
        elif number == signal.SIGINT and time.monotonic() - self._signalled > 1:  # A wrapper may pass one on twice.
            for child in self._children:
                child.kill()


def _needs_cluster(child: ChildProcess) -> bool:
    return any(plan.uses_default_connection for plan in child.plans)


def _duplicate_id(plans: Sequence[Plan]) -> str:
    ids = [plan.dag_id for plan in plans]
    return next((f"Two files define {each}. Rename one." for each in ids if ids.count(each) > 1), "")


def unknown_param(conf: Mapping[str, Any], params: Iterable[Iterable[str]]) -> str:
    """Return an error message if `conf` has a key that is in no scenario's params, or else ""."""
    known = sorted(set().union(*params))
    for key in conf:
        if key not in known:
            return f"--conf: there is no param {key!r}.{did_you_mean(key, known)} The params are: {', '.join(known)}."
    return ""


def _require_writable(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise SetupError(f"Cannot write to {out}: {error.strerror}. Choose another folder with --out.") from None
