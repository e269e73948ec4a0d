"""What tasks log, and what a run does with a param that only its first task can refuse."""

import os
import subprocess
import sys

import pytest

from nightrig import paths
from nightrig.reports import record
from tests.support.folders import SUPPORT

pytestmark = pytest.mark.slow


def test_a_log_begins_with_the_check_and_gives_a_failure_above_airflows_traceback(nightrig):
    log = nightrig("run", SUPPORT / "scenarios/explained.py").file("explained", "airflow.log")
    said = 'Check S [2]: The size is small. Passes if the function is_small ("Require a size under two") finds nothing'
    assert log.count(said) == 1
    assert log.index(said) < log.index("2 is too large.") < log.index("Traceback")
    assert "Joins the results of all tasks" in log


@pytest.mark.soak
def test_airflow_starts_a_run_with_a_capital_in_its_namespace_and_preflight_refuses_it(tmp_path, storage_folder):
    """`nightrig run` would refuse it sooner, so Airflow's own `DAG.test` runs it."""
    program = (
        "from nightrig.compat import execution; execution.create_tables(); "
        "from nightrig.runner import loading, messages; from nightrig import paths; "
        "(dag,) = loading.Loader().scenarios(messages.Source(file=paths.dag_file('janitor'))); "
        "dag.test(run_conf={'namespace': 'Team-A'})"
    )
    settings = {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__DAGS_FOLDER": str(paths.dag_file("janitor")),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    subprocess.run([sys.executable, "-c", program], env=os.environ | settings, check=True)
    (file,) = storage_folder.rglob("record.json")
    refused = record.parse(file.read_bytes(), str(file))
    assert refused.is_refused
    assert refused.problems[0].summary.startswith("The param namespace: 'Team-A' has a capital letter")
