"""If one of these fails after an upgrade of Airflow, change nightrig/compat/ to match."""

import subprocess
import sys
import textwrap

import pytest

from nightrig.compat import shortcuts
from nightrig.runner import airflow_home
from tests.support.folders import CHECKOUT

pytestmark = pytest.mark.slow

REWRITES_AN_XCOM = """
from airflow.sdk import DAG, task

with DAG("one") as dag:
    @task
    def rewrite(ti):
        for value in ([1], [2]):
            ti.xcom_push("key", value)
            ti.xcom_pull(task_ids="rewrite", key="key", map_indexes=-1).append("changed by a reader")
            assert ti.xcom_pull(task_ids="rewrite", key="key", map_indexes=-1) == value
            assert ti.xcom_pull(task_ids=["rewrite"], key="key") == [value]

    rewrite()
"""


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


def test_the_shortcuts_are_taken_with_the_locked_releases():
    locked = (CHECKOUT / "constraints.txt").read_text().split()
    stale = [name for name, release in shortcuts.LOCKED_RELEASES if f"{name}=={release}" not in locked]
    assert not stale, "Check compat/shortcuts.py with the locked releases, and list them in LOCKED_RELEASES."


def test_a_task_runs_with_the_shortcuts_in_a_moved_home_and_its_requests_are_decorated(in_airflow, tmp_path):
    (tmp_path / "dag.py").write_text(REWRITES_AN_XCOM)
    (tmp_path / "moved").mkdir()
    in_airflow("""
        import jsonschema, pathlib, pytest, runpy, sqlite3, threading
        from nightrig.compat import shortcuts
        from nightrig.runner import airflow_home
        for home in (".", "moved"):
            airflow_home.create_database(pathlib.Path(home, "airflow.db"))
        shortcuts.take()
        execution.import_test_run()
        assert threading.active_count() == 1, "A fork would lose these threads."
        airflow_home.move_to(pathlib.Path("moved").resolve(), pathlib.Path("dag.py").resolve())
        sent = []
        execution.decorate_task_requests(lambda send: lambda self, msg: sent.append(msg) or send(self, msg))
        assert runpy.run_path("dag.py")["dag"].test().state == "success"
        assert "SetXCom" in [type(each).__name__ for each in sent], "A task's requests now go through another method."
        assert shortcuts.TASK_API_THREAD in [each.name for each in threading.enumerate()]
        count = "SELECT count(*) FROM dag_run"
        assert [sqlite3.connect(f"{each}/airflow.db").execute(count).fetchone()[0] for each in (".", "moved")] == [0, 1]
        for _ in range(2):
            with pytest.raises(jsonschema.SchemaError):
                jsonschema.validate(1, {"type": "numeral"})
    """)
