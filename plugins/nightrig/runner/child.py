"""The process in which Airflow runs one file's scenarios. Its only argument is the descriptor for its messages.

It reads two lines of JSON: a RunRequest, then the extras of the default connection, on which it starts. The end of
its input interrupts it.
"""

import contextlib
import datetime
import gc
import importlib
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from airflow.sdk import DAG

from nightrig.compat import execution, scheduling
from nightrig.errors import SetupError
from nightrig.profiles import choosing
from nightrig.reports import judging, store
from nightrig.reports.record import Record, Step
from nightrig.runner import airflow_home, loading
from nightrig.runner.interruption import Interruption
from nightrig.runner.messages import ChildMessage, Plan, Progress, RunRequest
from nightrig.runtime import scenario_spec
from nightrig.runtime.background import BackgroundWaits, is_background

# The closing tasks need these, so an interruption must not catch another task halfway through importing them.
_CLUSTER_MODULES = ("nightrig.compat.kubernetes_hook", "nightrig.kube.waits.loop")


def main() -> None:
    to_parent = os.fdopen(int(sys.argv[1]), "wb")
    from_parent = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A credential plugin must not read the parent's messages.

    def send(message: ChildMessage) -> None:
        with contextlib.suppress(BrokenPipeError):  # With the parent gone there is still a cluster to clean.
            to_parent.write(message.model_dump_json().encode() + b"\n")
            to_parent.flush()

    request = RunRequest.model_validate_json(from_parent.readline())
    try:
        dags = loading.Loader().scenarios(request)
    except SetupError as error:
        send(ChildMessage(plans=[Plan(dag_id=request.dag_id, problem=str(error))]))
        return
    plans = [loading.plan(dag, request.conf) for dag in dags]
    send(ChildMessage(plans=plans))
    _prepare(dags)
    if not (line := from_parent.readline()):
        return
    if extras := json.loads(line):
        airflow_home.set_connection(extras)
    background = BackgroundWaits()
    scheduling.overlap_waits(background, is_background.get)
    interruption = Interruption(background)
    interruption.install(dags)
    interruption.request_at_end_of(from_parent)
    try:
        for dag in dags:
            if not interruption.requested:
                _run(dag, request, background, send)
    except Exception:
        if not (problem := loading.describe_airflows_error(request.file)):
            raise
        send(ChildMessage(plans=[each.model_copy(update={"problem": problem}) for each in plans]))


def _prepare(dags: Sequence[DAG]) -> None:
    """Do the slow set-up while the cluster starts."""
    airflow_home.create_database(Path(os.environ["AIRFLOW_HOME"], "airflow.db"))
    execution.start_task_api()
    if any(loading.spec_of(dag).cluster for dag in dags):
        for module in _CLUSTER_MODULES:
            importlib.import_module(module)
    gc.freeze()  # The imported modules are never freed, so the garbage collector can skip them.


def _run(dag: DAG, request: RunRequest, background: BackgroundWaits, send: Callable[[ChildMessage], None]) -> None:
    titles, tasks = loading.spec_of(dag).checks, scenario_spec.tasks_of(dag)
    steps: list[Step] = []
    sent: set[str] = set()

    def on_result(result: Step | Record) -> None:
        if isinstance(result, Record):
            store.export(result, request.out / dag.dag_id)
            send(ChildMessage(record=result))
            return
        steps.append(result)
        check = judging.check_ended_by(result, steps, tasks, titles)
        problem = result if result.status.is_problem else None
        if check or problem:
            send(ChildMessage(progress=Progress(dag_id=dag.dag_id, check=check, problem=problem)))

    def on_credentials(known: list[str]) -> None:
        if new := set(known) - sent:
            sent.update(new)
            send(ChildMessage(credentials=list(new)))

    scenario_spec.update(dag, on_result=on_result, on_credentials=on_credentials, background=background)
    conf = {key: value for key, value in request.conf.items() if key in dag.params}
    with choosing.only(request.profile):  # Airflow imports the file again.
        dag.test(logical_date=None, run_after=datetime.datetime.now(datetime.UTC), run_conf=conf)


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # An orderly shutdown of Airflow costs seconds, and its database is about to be deleted.
