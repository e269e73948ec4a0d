"""Run several DAG files side by side, from loading them to the exit code."""

import contextlib
import datetime
import signal
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

from nightrig.errors import SetupError, did_you_mean, missing_comma
from nightrig.reports import index_page, job_summary, judging, store
from nightrig.reports.record import Record, Status, Step
from nightrig.runner.console import Console
from nightrig.runner.messages import NEVER_RAN, Plan, RunRequest, Source
from nightrig.runner.process import ChildProcess, start_children

ClusterProvider = Callable[[Sequence[ChildProcess]], contextlib.AbstractContextManager[object]]
"""A context manager that holds a cluster. It starts each child, or interrupts it with the reason why it cannot."""

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_EXIT_CODES = {Status.PASSED: 0, Status.FAILED: 1}


class Batch:
    """One `nightrig run`: a child process for each source, and the records of their scenarios."""

    def __init__(
        self, sources: Sequence[Source], conf: Mapping[str, Any], out: Path, *, verbose: bool = False, **options: Any
    ) -> None:
        """`options` are further fields of `RunRequest`."""
        self.records: list[Record] = []
        self._requests = [
            RunRequest(file=each.file, profile=each.profile, conf={**each.conf, **conf}, out=out.resolve(), **options)
            for each in sources
        ]
        self._left_out: dict[str, str] = {}
        self._is_refused = False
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
        store.require_writable(self._out)
        with contextlib.ExitStack() as cleanup:
            for number in _SIGNALS:
                if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # Respect nohup.
                    previous = signal.signal(number, self._on_signal)
                    cleanup.callback(signal.signal, number, previous)
            for child in start_children(self._requests, self._console.show, verbose=self._verbose):
                self._children.append(child)
                cleanup.callback(child.discard)
            with contextlib.ExitStack() as cluster:
                self._start(provide, cluster)
                for child in self._children:
                    child.wait()
            planned = [(child, plan) for child in self._children for plan in child.plans]
            self.records = [self._record_of(child, plan) for child, plan in planned if not plan.left_out]
        self._summarise()
        codes = (_EXIT_CODES.get(each.verdict, 2) for each in self.records)
        return 128 + self._signal if self._signal else max(codes, default=0)

    def _start(self, provide: ClusterProvider, cluster: contextlib.ExitStack) -> None:
        with contextlib.suppress(KeyboardInterrupt):
            try:
                self._is_starting = True
                if not self._signal and self._validate():
                    self._start_children(provide, cluster)
            finally:
                self._is_starting = False
        if self._signal:
            for child in self._children:
                child.interrupt()

    def _start_children(self, provide: ClusterProvider, cluster: contextlib.ExitStack) -> None:
        waiting = list(filter(_needs_cluster, self._children))
        for child in self._children:
            if child not in waiting:
                child.start()
        try:
            if waiting:
                cluster.enter_context(provide(waiting))
        except SetupError as error:
            for child in waiting:
                child.interrupt(str(error))

    def _validate(self) -> bool:
        """Return whether all the input is valid. If not, stop every scenario before anything is started."""
        plans = [plan for child in self._children for plan in child.wait_for_plans()]
        refused = next((f"Not run, because {plan.dag_id} was refused." for plan in plans if plan.problem), "")
        if not refused:
            _require_a_selection(plans)
        self._left_out = {plan.dag_id: plan.left_out for plan in plans if plan.left_out}
        selected = [plan for plan in plans if not plan.left_out]
        stale = [Path(plan.dag_id, name) for plan in selected for name in (store.RECORD, store.JUNIT, store.REPORT)]
        for file in [*stale, Path(index_page.NAME)] if stale else []:
            (self._out / file).unlink(missing_ok=True)
        if problem := refused or _duplicate_id(plans) or unknown_param(self._conf, (plan.params for plan in plans)):
            self._is_refused = True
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
            # A scenario that cannot be loaded would fail each night, and the history must show that.
            is_refused=plan.is_params_fault or (self._is_refused and not (plan.problem or child.has_crashed)),
            steps=[Step(task_id="set-up", status=status, summary=summary, started=self._started, ended=now)],
        )
        if self._requests[0].keeps_history:
            with contextlib.suppress(SetupError):  # The first problem is the one to report.
                store.save(record, store.folder(plan.dag_id, record.run_id, started))
        return record

    def _summarise(self) -> None:
        for each in self.records:
            self._console.show_remaining(each)
        self._console.say()
        for each in self.records:
            self._console.summarise(each, self._out / each.dag_id / store.REPORT)
        for dag_id, reason in self._left_out.items():
            self._console.show_left_out(dag_id, reason)
        if self.records:
            job_summary.append(self.records)
        if any((self._out / each.dag_id / store.REPORT).exists() for each in self.records):
            index_page.export(self.records, self._left_out, self._out)
            self._console.show_index(self._out / index_page.NAME)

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


def _require_a_selection(plans: Sequence[Plan]) -> None:
    """Refuse a wrong choice of checks. It is no scenario's fault, so none gets a record."""
    if all(plan.left_out == NEVER_RAN for plan in plans):
        raise SetupError("--failed found no earlier run, in the history or in --out. Run without it first.")
    known = list(dict.fromkeys(check for plan in plans for check in plan.checks))
    for name in plans[0].unknown_checks:
        if all(name in plan.unknown_checks for plan in plans):
            if problem := missing_comma(name, known):
                raise SetupError(f"In the list of checks, {problem}")
            raise SetupError(
                f"There is no check {name!r}.{did_you_mean(name, known)} The checks are: {', '.join(known)}."
            )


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
