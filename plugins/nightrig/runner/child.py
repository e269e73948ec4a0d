"""The process in which Airflow runs one file's scenarios. Its only argument is the descriptor for its news."""

import contextlib
import datetime
import gc
import importlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from airflow.sdk import DAG

from nightrig.errors import SetupError
from nightrig.reports import store
from nightrig.reports.record import Record, Step
from nightrig.runner import database, import_errors, interruption, loading, task_api
from nightrig.runner.messages import Go, News, Order, Plan
from nightrig.runner.tally import Tally
from nightrig.runtime import attempt, connection, scenario_spec


def main() -> None:
    channel = os.fdopen(int(sys.argv[1]), "wb")
    orders = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # A credential plugin must not read our orders.

    def tell(news: News) -> None:
        with contextlib.suppress(BrokenPipeError):  # With the parent gone there is still a cluster to clean.
            channel.write(news.model_dump_json().encode() + b"\n")
            channel.flush()

    order = Order.model_validate_json(orders.readline())
    try:
        dags = loading.scenarios_in(order.file, order.profile)
    except SetupError as error:
        tell(News(plans=[Plan(dag_id=order.dag_id, problem=str(error))]))
        return
    plans = [loading.plan(dag, order.conf) for dag in dags]
    tell(News(plans=plans))
    _get_ready(plans)
    if not (line := orders.readline()):
        return
    if extras := Go.model_validate_json(line).connection:
        os.environ[f"AIRFLOW_CONN_{connection.DEFAULT_ID.upper()}"] = json.dumps(
            {"conn_type": "kubernetes", "extra": extras}
        )
    interrupted = interruption.on_end_of(orders)
    for dag in dags:
        if interrupted.is_set():
            return
        try:
            _run(dag, order, tell)
        except Exception:
            if not (problem := import_errors.recorded_by_airflow(order.file)):
                raise
            tell(News(plans=[each.model_copy(update={"problem": problem}) for each in plans]))
            return


def _get_ready(plans: list[Plan]) -> None:
    """Use the time that the cluster takes to start."""
    database.create(Path(os.environ["AIRFLOW_HOME"], "airflow.db"))
    task_api.start()
    if any(plan.uses_default_connection for plan in plans):
        importlib.import_module("airflow.providers.cncf.kubernetes.hooks.kubernetes")
    gc.freeze()  # What has been imported stays, so the collector need not scan it again and again.


def _run(dag: DAG, order: Order, tell: Callable[[News], None]) -> None:
    declared = scenario_spec.of(dag) or scenario_spec.ScenarioSpec()
    tally = Tally(dag.dag_id, declared.checks, scenario_spec.tasks_of(dag))

    def listen(result: Step | Record) -> None:
        if isinstance(result, Record):
            store.export(result, order.out / dag.dag_id)
            tell(News(record=result))
        elif finished := tally.add(result):
            tell(News(finished=finished))

    attempt.listeners[:] = [listen]
    conf = {key: value for key, value in order.conf.items() if key in dag.params}
    dag.test(logical_date=None, run_after=datetime.datetime.now(datetime.UTC), run_conf=conf)


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # Taking Airflow down in order costs seconds, and its database is about to be deleted.
