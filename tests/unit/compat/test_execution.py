"""If one of these fails after an upgrade of Airflow, change nightrig/compat/execution.py to match."""

import subprocess
import sys
import textwrap

import pytest

from nightrig.compat import execution
from nightrig.runner import airflow_home
from tests.support.folders import CHECKOUT

pytestmark = pytest.mark.slow


@pytest.fixture
def in_airflow(tmp_path):
    """Run code in a process with an Airflow home of its own, which imports `tmp_path/dag.py`."""

    def run(code):
        script = f"from nightrig.compat import execution\n{textwrap.dedent(code)}\nimport os; os._exit(0)"
        environment = airflow_home.environment(tmp_path) | airflow_home.bundle_setting(tmp_path / "dag.py")
        done = subprocess.run([sys.executable, "-c", script], env=environment, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()[-3000:]

    return run


def test_the_command_and_the_task_runner_can_be_imported(in_airflow):
    in_airflow("""
        assert callable(execution.load_command())
        __import__(execution.TASK_RUNNER_MODULE)
    """)


def test_a_dag_file_is_imported_under_the_prefix_and_its_error_is_recorded(in_airflow, tmp_path):
    (tmp_path / "dag.py").write_text("raise ValueError('imported as ' + __name__)")
    in_airflow("""
        from airflow.sdk import DAG
        execution.create_tables()
        assert execution.recorded_import_error() == ""
        try:
            DAG("absent").test()
        except Exception:
            pass
        error = execution.recorded_import_error()
        assert "imported as " + execution.DAG_MODULE_PREFIX in error, f"Airflow recorded {error!r}"
    """)


def test_the_task_api_starts_early_with_the_locked_releases():
    locked = (CHECKOUT / "constraints.txt").read_text().split()
    stale = [name for name, release in execution.TASK_API_RELEASES if f"{name}=={release}" not in locked]
    assert not stale, "Check start_task_api with the locked releases, and list them in TASK_API_RELEASES."


def test_a_task_runs_on_the_early_task_api_and_its_requests_are_decorated(in_airflow, tmp_path):
    (tmp_path / "dag.py").write_text(
        "from airflow.sdk import DAG, task\nwith DAG('one') as dag:\n    task(task_id='a')(lambda: 1)()\n"
    )
    in_airflow("""
        import pathlib, runpy
        from nightrig.runner import airflow_home
        airflow_home.create_database(pathlib.Path("airflow.db"))
        execution.start_task_api()
        sent = []
        execution.decorate_task_requests(lambda send: lambda self, msg: sent.append(msg) or send(self, msg))
        assert runpy.run_path("dag.py")["dag"].test().state == "success"
        assert "SetXCom" in [type(each).__name__ for each in sent], "A task's requests now go through another method."
    """)
