"""Tasks put into Airflow's database as a ConditionSensor leaves them when it defers.

A scheduler would take a thousand task processes to defer and resume 500, and add nothing to what the triggerer does.
"""

import datetime
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from airflow.jobs.job import Job
from airflow.models import TaskInstance, Trigger
from airflow.models.serialized_dag import SerializedDagModel
from airflow.utils.session import create_session
from airflow.utils.state import DagRunState, TaskInstanceState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from sqlalchemy import select

from nightrig.kube import objects
from nightrig.kube.api.kinds import Kind, Target
from nightrig.kube.objects import Object
from nightrig.kube.waits.spec import EndReason, Outcome, Wait
from nightrig.runner import airflow_home
from nightrig.triggers.wait import WaitTrigger

_UNTIL = "jsonpath={.data.state}=lit"
_DAG = f"""\
from airflow.sdk import DAG
from nightrig import ConditionSensor

with DAG("held"):
    ConditionSensor(task_id="wait", resource="configmap/held", until={_UNTIL!r})
"""


class Resumed(NamedTuple):
    was_met: bool
    scheduled: float


def prepare(home: Path) -> Path:
    """Makes the database. Returns the `airflow` command."""
    (home / "dags").mkdir(parents=True, exist_ok=True)
    (home / "dags/held.py").write_text(_DAG)
    airflow = Path(sys.executable).with_name("airflow")
    airflow_home.create_database(home / "airflow.db")
    subprocess.run([airflow, "dags", "reserialize"], check=True, capture_output=True)
    return airflow


def triggerer_is_up() -> bool:
    with create_session() as session:
        return session.scalar(select(Job.id).where(Job.job_type == "TriggererJob")) is not None


def defer(kind: Kind, awaited: Sequence[Object]) -> None:
    """A run for each object, named after it."""
    with create_session() as session:
        dag = SerializedDagModel.get_dag("held", session=session)
        for each in awaited:
            wait = Wait(
                target=Target.of(kind, each), until=[_UNTIL], since=objects.version(each), deadline=time.time() + 3600
            )
            trigger = Trigger.from_object(WaitTrigger("nightrig", [wait.model_dump_json()]))
            session.add(trigger)
            run = dag.create_dagrun(
                run_id=objects.name(each),
                run_after=datetime.datetime.now(datetime.UTC),
                run_type=DagRunType.MANUAL,
                triggered_by=DagRunTriggeredByType.TEST,
                state=DagRunState.RUNNING,
                session=session,
            )
            (instance,) = run.get_task_instances(session=session)
            instance.state, instance.trigger_id, instance.next_method = TaskInstanceState.DEFERRED, trigger.id, "resume"
            session.commit()


def resumed() -> dict[str, Resumed]:
    """By object, the tasks that the triggerer has handed back."""
    columns = select(TaskInstance.run_id, TaskInstance.next_kwargs, TaskInstance.scheduled_dttm)
    with create_session() as session:
        rows = session.execute(columns.where(TaskInstance.state != TaskInstanceState.DEFERRED)).all()
    found = {}
    for name, arguments, scheduled in rows:
        outcomes = [Outcome.model_validate_json(each) for each in (arguments or {}).get("event", [])]
        met = [each.ending for each in outcomes] == [EndReason.MET] and outcomes[0].objects[0]["data"]["state"] == "lit"
        found[name] = Resumed(met, scheduled.timestamp())
    return found
