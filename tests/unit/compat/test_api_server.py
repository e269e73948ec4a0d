"""If this fails after an upgrade of Airflow, change nightrig/compat/api_server.py to match."""

import subprocess
import sys

import pytest

from nightrig.runner import airflow_home

pytestmark = pytest.mark.slow

SCRIPT = """
import pathlib, typing
from airflow.api_fastapi.app import init_auth_manager
from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser as User
from nightrig.compat import api_server
from nightrig.runner import airflow_home

airflow_home.create_database(pathlib.Path("airflow.db"))
init_auth_manager()
assert typing.get_args(api_server.GetUserDep)[1].dependency is api_server.get_user
assert api_server.may_read_runs_and_logs(User(username="a", role="viewer"), "web")
assert not api_server.may_read_runs_and_logs(User(username="b", role=None), "web")
assert not api_server.has_xcom("web", "run", "verdict", "folder")
assert (api_server.tries_of("web", "run"), api_server.current_try("web", "run", "verdict")) == ([], None)
"""


def test_the_login_the_permissions_and_xcom_can_be_reached(tmp_path):
    environment = airflow_home.environment(tmp_path)
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
