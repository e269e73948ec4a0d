"""The opt-in scenarios under the real scheduler."""

import pytest

from nightrig import platforms
from tests.support.service import local

pytestmark = pytest.mark.soak

OPT_IN = {spec.scenario: spec for spec in platforms.specs() if spec.scenario and not spec.is_default}


@pytest.fixture(scope="module")
def service(bare):
    home = bare.kubeconfig.parents[1]
    with local.running(home, "--with=kueue", "--with=trainer", NIGHTRIG_SCHEDULE="off") as service:
        yield service


@pytest.mark.parametrize("dag_id", OPT_IN)
def test_it_starts_paused_and_passes_when_triggered(service, dag_id):
    airflow = service.airflow
    airflow.await_dags(dag_id)
    assert airflow.api("GET", f"/dags/{dag_id}")["is_paused"]
    run_id = airflow.trigger(dag_id, **OPT_IN[dag_id].sandbox_params)
    assert airflow.outcome(dag_id, run_id, 900) == "success", service.nightrig("history", dag_id).output
