"""One Airflow, with the real scheduler, and two sandboxes: `east` has the operators, and `west` has none."""

import json
import shutil

import pytest
import yaml

from nightrig import paths
from nightrig.kube.ownership import DAG_LABEL
from tests.support import clusters
from tests.support.folders import SCENARIOS
from tests.support.service import local
from tests.support.service.rest import eventually

pytestmark = pytest.mark.soak

OWN = {"scenarios": ["mpijob_lifecycle"], "own_scenarios": ["web_scales", "waiting"]}
CLUSTERS = {
    "default": {"scenarios": []},
    "east": {"connection": "east", "scenarios": [], "own_scenarios": ["web_scales"]},
    "west": {"connection": "west", "labels": {"side": "west"}, **OWN},
    "north": {"connection": "east", "scenarios": ["mcad_mnist"], "namspace": "typo"},
}


@pytest.fixture(scope="module")
def service(sandbox, bare, tmp_path_factory):
    home = tmp_path_factory.mktemp("service")
    (home / "own").mkdir()
    for file in (*paths.dags().parent.glob("examples/web*"), SCENARIOS / "waiting.py"):
        shutil.copy(file, home / "own")
    (home / "profiles.yaml").write_text(yaml.safe_dump({"clusters": CLUSTERS}))
    settings = {"NIGHTRIG_PROFILES": "profiles.yaml", "NIGHTRIG_SCHEDULE": "off", "NIGHTRIG_EXPIRY_HOURS": "0.0001"}
    for name, cluster in (("EAST", sandbox), ("WEST", bare)):
        extra = {"kube_config_path": str(cluster.kubeconfig)}
        settings[f"AIRFLOW_CONN_{name}"] = json.dumps({"conn_type": "kubernetes", "extra": extra})
    with local.running(home, "--kubeconfig", sandbox.kubeconfig, "--dags", "own", **settings) as service:
        yield service


def test_each_cluster_has_its_own_verdicts_and_rows(service):
    airflow = service.airflow
    expected = {
        "web_scales__east": "success",
        "web_scales__west": "success",
        "mpijob_lifecycle__west": "failed",
        "mcad_mnist__north": "failed",
    }
    runs = {dag_id: airflow.trigger(dag_id) for dag_id in expected}
    assert {dag_id: airflow.outcome(dag_id, run_id) for dag_id, run_id in runs.items()} == expected

    rows = {each["dag_id"]: each for each in json.loads(service.nightrig("history", "--json").output)["scenarios"]}
    assert "MPIJob" in rows["mpijob_lifecycle__west"]["latest"]["cause"]["summary"]
    assert "Did you mean 'namespace'?" in rows["mcad_mnist__north"]["latest"]["cause"]["summary"]
    overview = airflow.http.get("/nightrig/").text
    assert all(dag_id in overview for dag_id in expected)
    reports = {
        side: airflow.report(f"web_scales__{side}", runs[f"web_scales__{side}"]).text for side in ("east", "west")
    }
    assert ["side: west" in reports[side] for side in ("east", "west")] == [False, True]


def test_the_janitor_spares_an_expired_run_that_is_still_going(service, bare):
    def waited_for():
        return clusters.get(bare, "configmaps", "--all-namespaces", "-l", f"{DAG_LABEL}=waiting__west")["items"]

    airflow = service.airflow
    airflow.trigger("waiting__west")
    before = eventually(waited_for, "the run's object")
    run_id = airflow.trigger("janitor__west")
    assert airflow.outcome("janitor__west", run_id) == "success"
    assert "spared: it is still running" in airflow.report("janitor__west", run_id).text
    assert waited_for() == before
