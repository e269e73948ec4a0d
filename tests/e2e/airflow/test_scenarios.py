"""The bundled scenarios under the real scheduler, with their waits in the triggerer."""

import json

import pytest

from nightrig.profiles.model import DEFAULT_SCENARIOS
from nightrig.simulator.sweep import layout
from tests.support.service import local

pytestmark = pytest.mark.soak

SWEEP = """\
nodes: synthetic:nodes
traces: [synthetic:mixed]
policies: [Random, FGD]
seeds: 42-51
tune: 1.3
shuffle: true
"""


@pytest.fixture(scope="module")
def service(sandbox, tmp_path_factory):
    home = tmp_path_factory.mktemp("service")
    (home / "small.yaml").write_text(SWEEP)
    settings = {"NIGHTRIG_SCHEDULE": "off", "NIGHTRIG_SCHEDULE_SIMULATOR_SWEEP": "@daily", "NIGHTRIG_FOLDERS": "."}
    with local.running(home, "--kubeconfig", sandbox.kubeconfig, NIGHTRIG_TIMEZONE="Asia/Tokyo", **settings) as service:
        yield service


@pytest.fixture(scope="module")
def night(service, request):
    """The selected scenarios start together, as they do at night. On two cores that slows the operators too."""
    selected = [each.callspec.params["dag_id"] for each in request.session.items if "night" in each.fixturenames]
    return {dag_id: service.airflow.trigger(dag_id, timeout=900) for dag_id in selected}


@pytest.mark.parametrize("dag_id", DEFAULT_SCENARIOS)
def test_it_passes_with_deferred_waits(service, night, dag_id):
    """Which waits reach the triggerer depends on timing: one that is over at a glance does not."""
    run_id = night[dag_id]
    assert service.airflow.outcome(dag_id, run_id, 1700) == "success", service.nightrig("history", dag_id).output


def test_a_backfill_of_ten_days_equals_the_sweep_of_ten_seeds(service):
    airflow, dag_id = service.airflow, "simulator_sweep"
    airflow.switch(dag_id, on=True)
    days = {"from_date": "2026-01-01T00:00:00+09:00", "to_date": "2026-01-10T00:00:00+09:00"}
    request = {"dag_id": dag_id, "max_active_runs": 10, "dag_run_conf": {"sweep": "small.yaml"}, **days}
    airflow.api("POST", "/backfills", json=request)
    run_ids = [each["dag_run_id"] for each in airflow.runs(dag_id, run_type="backfill")]
    assert [airflow.outcome(dag_id, each) for each in run_ids] == ["success"] * 10
    for run_id in run_ids[2:4]:
        airflow.of_run(dag_id, run_id, "/clear", "POST", json={"dry_run": False})
    assert [airflow.outcome(dag_id, each) for each in run_ids[2:4]] == ["success"] * 2

    assert service.nightrig("sweep", "small.yaml", "--out", "direct").code == 0
    merged = airflow.of_run(dag_id, run_ids[0], "/taskInstances/merge/xcomEntries/return_value")["value"]
    backfilled = service.home / merged["table"].removesuffix(layout.TIDY)
    direct = {file.name: file.read_text() for file in (service.home / "direct").glob("*.csv")}
    assert len(direct["analysis_allo_discrete.csv"].splitlines()) == 1 + 2 * 10
    assert {name: (backfilled / name).read_text() for name in direct} == direct
    (scenario,) = json.loads(service.nightrig("history", dag_id, "--json").output)["scenarios"]
    assert sum(night["runs"] for night in scenario["nights"]) >= 12


@pytest.mark.parametrize("path", ["../../../etc/hostname.yaml", "{{ 7*7 }}$(id)"])
def test_a_path_from_the_form_stays_in_its_folders_and_stays_text(service, path):
    run_id = service.airflow.trigger("simulator_sweep", sweep=path)
    assert service.airflow.outcome("simulator_sweep", run_id) == "failed"
    expected = "outside the folders that a run may read" if ".." in path else f"{path}.yaml"
    assert expected in service.airflow.report("simulator_sweep", run_id).text
