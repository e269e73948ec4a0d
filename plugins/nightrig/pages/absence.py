"""Why a run has no report here."""

import socket

from airflow.models.xcom import XComModel
from airflow.utils.session import create_session

from nightrig import storage
from nightrig.operators.lifecycle.verdict import FOLDER_KEY
from nightrig.runtime import scenario_spec

PRUNED = "This run's evidence is no longer in the storage. NIGHTRIG_RETENTION_DAYS says how long it is kept."


def of_unknown_run(dag_id: str, run_id: str) -> str:
    """For a run that the history does not have."""
    stored = XComModel.get_many(dag_ids=dag_id, run_id=run_id, task_ids=scenario_spec.VERDICT, key=FOLDER_KEY, limit=1)
    with create_session() as session:
        worker_has_stored_it = session.scalars(stored).first() is not None
    if worker_has_stored_it:
        return (
            f"A worker has stored this report, but not in {storage.shown()} on {socket.gethostname()}. "
            "The workers and the API server do not share NIGHTRIG_STORAGE. Give them all one bucket or volume."
        )
    return (
        "The report appears when the run's last task, verdict, has ended. If it has, its log says what went wrong. "
        "Only nightrig's scenarios have one."
    )
