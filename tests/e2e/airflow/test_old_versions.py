"""nightrig works with the oldest versions that it accepts, and with those that Airflow's constraints pin."""

import asyncio
import json
import os
import secrets
import shutil
import tomllib

import pytest

from nightrig.sandbox.packages import cache, conda
from nightrig.service.control import free_port
from tests.support import proxy_servers
from tests.support.service import local, plain, requirements
from tests.support.service.rest import Airflow, answers, eventually

pytestmark = pytest.mark.soak

PROJECT = tomllib.loads((plain.CHECKOUT / "pyproject.toml").read_text())


def new_environment(folder, python):
    base = conda.Environment(f"python-{python}", "under 100 MB", (f"python={python}",), cache_seen_at=cache.root())
    plain.uv("venv", "--no-project", "--python", asyncio.run(base.ensure()) / "bin/python", folder)
    return folder


def install(environment, *words):
    plain.uv("pip", "install", "--python", environment, "--compile-bytecode", *words)


def installed(environment):
    return set(plain.uv("pip", "freeze", "--quiet", "--python", environment).splitlines())


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return plain.wheel(tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def oldest(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("oldest")
    environment = new_environment(folder / "venv", PROJECT["project"]["requires-python"].removeprefix(">="))
    pins = requirements.write_oldest(folder / "oldest.txt")
    install(environment, "--constraints", pins, wheel)
    assert set(pins.read_text().split()) <= installed(environment)
    return environment


@pytest.fixture(scope="module")
def published(wheel, tmp_path_factory):
    """Airflow 3.3.1 as its guide installs it, and then the wheel. With no constraints, pip is free to upgrade."""
    environment = new_environment(tmp_path_factory.mktemp("published") / "venv", "3.12")
    airflow = ["apache-airflow==3.3.1", "pip", "--requirements", requirements.excerpt("3.3.1")]
    install(environment, "--constraints", requirements.PUBLISHED, *airflow)
    before = installed(environment)
    plain.run(environment / "bin/pip", "install", wheel)
    assert before < installed(environment), "the wheel has changed a package that was there"
    plain.run(environment / "bin/pip", "check")
    return environment


@pytest.fixture(params=["oldest", pytest.param("published", marks=requirements.needs_published)])
def programs(request):
    return request.getfixturevalue(request.param) / "bin"


def start_airflow(processes, programs, home):
    database_port, password = processes.start_database()
    port = free_port()
    (home / "passwords.json").write_text(json.dumps({"admin": password}))
    database = f"postgresql+psycopg2://airflow:{password}@127.0.0.1:{database_port}/postgres"
    settings = {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
        "AIRFLOW__CORE__DAG_DISCOVERY_SAFE_MODE": "False",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database,
        "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "60",
        "NIGHTRIG_HOME": str(home),
        "NIGHTRIG_SCHEDULE": "off",
        "PATH": f"{programs}:{os.environ['PATH']}",
    }
    plain.run("airflow", "db", "migrate", env={**os.environ, **settings})
    processes.start("api-server", ["airflow", "api-server", "--host", "127.0.0.1", "--port", str(port)], settings)
    processes.start("scheduler", ["airflow", "scheduler", "--skip-serve-logs"], settings)
    processes.start("triggerer", ["airflow", "triggerer", "--skip-serve-logs"], settings)
    processes.start("dag-processor", ["airflow", "dag-processor"], settings)
    eventually(
        lambda: processes.are_running() and answers(f"http://127.0.0.1:{port}/execution/health"), "the API server"
    )
    return Airflow(f"http://127.0.0.1:{port}", password)


def test_a_deferred_wait_runs_under_the_scheduler(programs, sandbox, tmp_path):
    """The connection is in Airflow's database, and has a kubeconfig that impersonates through a SOCKS proxy."""
    (tmp_path / "dags").mkdir()
    shutil.copy(local.DAGS / "echo.py", tmp_path / "dags")
    config = json.loads(sandbox.kubectl("config", "view", "--raw", "--flatten", "-ojson"))
    with proxy_servers.socks_proxy(tmp_path) as proxy, plain.Processes(tmp_path / "processes") as processes:
        config["clusters"][0]["cluster"]["proxy-url"] = proxy.url
        config["users"][0]["user"] |= {"as": "jane", "as-groups": ["testers", "system:masters"]}
        airflow = start_airflow(processes, programs, tmp_path)
        extra = json.dumps({"kube_config": json.dumps(config)})
        airflow.api(
            "POST", "/connections", json={"connection_id": "nightrig", "conn_type": "kubernetes", "extra": extra}
        )
        run_id = airflow.trigger("echo")

        assert airflow.outcome("echo", run_id) == "success"
        assert "Pausing task as DEFERRED" in json.dumps(airflow.of_run("echo", run_id, "/taskInstances/ended/logs/1"))
        assert "echo: <b>passed" in airflow.report("echo", run_id).text
        assert proxy.connections()
    written = [file for folder in ("logs", "processes") for file in (tmp_path / folder).rglob("*.log")]
    assert not [file for file in written if b"hunter22" in file.read_bytes()]


def test_the_command_runs_a_scenario(programs, sandbox, tmp_path):
    command = [programs / "nightrig", "run", local.DAGS / "echo.py", "--kubeconfig", sandbox.kubeconfig, "--out", "out"]
    plain.run(*command, cwd=tmp_path, env={**os.environ, "NIGHTRIG_HOME": str(tmp_path)})
    assert json.loads((tmp_path / "out/echo/record.json").read_text())["verdict"] == "passed"


def test_the_fast_tests_and_those_of_kubeconfigs_pass_with_the_oldest_versions(tmp_path):
    environment = new_environment(tmp_path / "venv", PROJECT["project"]["requires-python"].removeprefix(">="))
    pins = requirements.write_oldest(tmp_path / "oldest.txt")
    install(environment, "--constraints", pins, "--editable", plain.CHECKOUT, *PROJECT["dependency-groups"]["dev"])
    pytest_command = [environment / "bin/pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/tests"]
    plain.run(*pytest_command, "-m", "not cluster and not slow and not soak", cwd=plain.CHECKOUT)
    plain.run(*pytest_command, "tests/unit/compat", "tests/unit/runner", cwd=plain.CHECKOUT)
    plain.run(*pytest_command, "tests/cluster/kube/test_kubeconfigs.py", cwd=plain.CHECKOUT)
