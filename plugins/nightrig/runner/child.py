"""The process in which Airflow runs scenarios. Its only argument is a list of `Channel`, one for each DAG file.

It loads the files and Airflow once, and then forks for each. From each channel it reads two lines of JSON: a
RunRequest, then the extras of the default connection, on which that file's scenarios start. The end of a channel's
input interrupts them.
"""

import contextlib
import datetime
import gc
import importlib
import json
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from airflow.sdk import DAG

from nightrig.compat import execution, scheduling, shortcuts
from nightrig.errors import SetupError
from nightrig.profiles import choosing
from nightrig.profiles.model import DEFAULT_CONNECTION
from nightrig.reports import judging, known_failures, known_failures_file, store
from nightrig.reports.record import Record, Status, Step
from nightrig.runner import airflow_home, loading
from nightrig.runner.interruption import Interruption
from nightrig.runner.messages import Channel, ChildMessage, Plan, Progress, RunRequest
from nightrig.runtime import connection, scenario_spec
from nightrig.runtime.background import BackgroundWaits, is_background
from nightrig.settings import Settings

# The closing tasks need these, so an interruption must not catch another task halfway through importing them.
_CLUSTER_MODULES = ("nightrig.compat.kubernetes_hook", "nightrig.kube.waits.loop")


class _File:
    """One DAG file's scenarios, and the channel to the parent that belongs to them."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self._to_parent, self._from_parent = os.fdopen(channel.to_parent, "wb"), os.fdopen(channel.from_parent)
        self._request = RunRequest.model_validate_json(self._from_parent.readline())
        self.selected: list[tuple[DAG, Plan]] = []

    def load(self, loader: loading.Loader) -> None:
        self.log_here()
        try:
            planned = [(dag, loading.plan(dag, self._request)) for dag in loader.scenarios(self._request)]
        except SetupError as error:
            self._send(ChildMessage(plans=[Plan(dag_id=self._request.dag_id, problem=str(error))]))
            return
        self._send(ChildMessage(plans=[plan for _, plan in planned]))
        self.selected = [(dag, plan) for dag, plan in planned if not plan.left_out]

    def run(self) -> None:
        """Run the scenarios as soon as the parent says so."""
        self.log_here()
        airflow_home.move_to(self.channel.home, self._request.file)
        if not (line := self._from_parent.readline()):
            return
        if extras := json.loads(line):
            airflow_home.set_connection(extras)
        background = BackgroundWaits()
        scheduling.overlap_waits(background, is_background.get)
        interruption = Interruption(background)
        interruption.install([dag for dag, _ in self.selected])
        interruption.request_at_end_of(self._from_parent)
        try:
            for dag, plan in self.selected:
                if not interruption.requested:
                    self._run_scenario(dag, plan, background)
        except Exception:
            if not (problem := loading.describe_airflows_error(self._request.file)):
                raise
            self._send(ChildMessage(plans=[plan.model_copy(update={"problem": problem}) for _, plan in self.selected]))

    def log_here(self) -> None:
        """Send all that the process prints to this file's log."""
        with self.channel.log.open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)

    def close(self) -> None:
        self._to_parent.close()
        self._from_parent.close()

    def _run_scenario(self, dag: DAG, plan: Plan, background: BackgroundWaits) -> None:
        titles, tasks = loading.spec_of(dag).checks, scenario_spec.tasks_of(dag)
        steps: list[Step] = []
        sent: set[str] = set()

        def on_result(result: Step | Record) -> None:
            if isinstance(result, Record):
                store.export(result, self._request.out / dag.dag_id)
                self._send(ChildMessage(record=result))
                return
            steps.append(_marked_if_known(result, plan))
            check = judging.check_ended_by(steps[-1], steps, tasks, titles)
            problem = steps[-1] if result.status.is_problem else None
            if check or problem:
                self._send(ChildMessage(progress=Progress(dag_id=dag.dag_id, check=check, problem=problem)))

        def on_credentials(known: list[str]) -> None:
            if new := set(known) - sent:
                sent.update(new)
                self._send(ChildMessage(credentials=list(new)))

        scenario_spec.update(
            dag,
            on_result=on_result,
            on_credentials=on_credentials,
            background=background,
            clients={},
            keeps_history=self._request.keeps_history,
        )
        conf = {key: value for key, value in self._request.conf.items() if key in dag.params} | plan.conf
        with choosing.only(self._request.profile):  # Airflow imports the file again.
            dag.test(logical_date=None, run_after=datetime.datetime.now(datetime.UTC), run_conf=conf)

    def _send(self, message: ChildMessage) -> None:
        with contextlib.suppress(BrokenPipeError):  # With the parent gone there is still a cluster to clean.
            self._to_parent.write(message.model_dump_json().encode() + b"\n")
            self._to_parent.flush()


def _marked_if_known(step: Step, plan: Plan) -> Step:
    """Mark a known failure as the verdict will, so that the terminal does not first show it in red."""
    if step.status is Status.FAILED:
        with contextlib.suppress(SetupError):  # The verdict reports a bad file.
            of_cluster = connection.known_failures(DEFAULT_CONNECTION) if plan.uses_default_connection else []
            entries = known_failures.for_dag([*known_failures_file.read(), *of_cluster], plan.dag_id)
            (step,) = known_failures.mark([step], entries, datetime.datetime.now(Settings().timezone).date())
    return step


def main() -> NoReturn:
    files = [_File(Channel.model_validate(each)) for each in json.loads(sys.argv[1])]
    loader = loading.Loader()
    for file in files:
        file.load(loader)
    try:
        _prepare(files)
    except Exception:  # Such as a full disk.
        for file in files:
            file.log_here()
            traceback.print_exc()
        os._exit(1)
    runnable = [file for file in files if file.selected]
    if len(runnable) == 1:
        _run_and_exit(runnable[0], files)
    forks = [os.fork() or _run_and_exit(file, files) for file in runnable]
    for file in files:
        file.close()
    for each in forks:
        os.waitpid(each, 0)
    os._exit(0)


def _prepare(files: Sequence[_File]) -> None:
    """Do the slow set-up while the cluster starts. It must start no thread, which a fork would lose."""
    if not (dags := [dag for file in files for dag, _ in file.selected]):
        return
    for file in files:  # The first one's home is Airflow's for now, where the tables may have to be created.
        airflow_home.create_database(file.channel.home / airflow_home.DATABASE)
    shortcuts.take()
    execution.import_test_run()
    if any(loading.spec_of(dag).cluster for dag in dags):
        for module in _CLUSTER_MODULES:
            importlib.import_module(module)
    gc.freeze()  # The imported modules are never freed, so the garbage collector can skip them.


def _run_and_exit(file: _File, files: Sequence[_File]) -> NoReturn:
    try:
        for other in files:
            if other is not file:
                other.close()
        file.run()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)  # An orderly shutdown of Airflow costs seconds, and its database is about to be deleted.
