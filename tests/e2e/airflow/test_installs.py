"""Each way of installing runs a scenario in a plain Airflow, far from the checkout."""

import json
import os
import shutil

import pytest

from nightrig.profiles.model import DEFAULT_SCENARIOS, JANITOR, SWEEP
from tests.support.service import plain

pytestmark = pytest.mark.soak

ONE_LINE = "import nightrig; nightrig.airflow_dags()\n"
SMALL_SWEEP = json.dumps({"policies": "BestFit", "seeds": 42})


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return plain.plain_airflow(tmp_path_factory.mktemp("plain") / "venv", "pip")


@pytest.fixture(scope="module")
def database(programs, tmp_path_factory):
    home = tmp_path_factory.mktemp("empty")
    plain.run(programs / "airflow", "db", "migrate", env={**os.environ, "AIRFLOW_HOME": str(home)})
    return home / "airflow.db"


@pytest.fixture
def in_airflow(programs, database, tmp_path):
    """Runs a program in an empty Airflow home, and uninstalls nightrig afterwards."""
    shutil.copy(database, tmp_path)
    settings = {"AIRFLOW_HOME": str(tmp_path), "NIGHTRIG_HOME": str(tmp_path), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    yield lambda name, *words: plain.run(programs / name, *words, cwd=tmp_path, env={**os.environ, **settings})
    plain.uv("pip", "uninstall", "--python", programs.parent, "nightrig")


def assert_it_works(in_airflow, home, expected=(*DEFAULT_SCENARIOS, JANITOR, SWEEP)):
    in_airflow("airflow", "dags", "test", "simulator_sweep", "--conf", SMALL_SWEEP)
    (record,) = home.glob("storage/runs/simulator_sweep/*/record.json")
    assert json.loads(record.read_text())["verdict"] == "passed"

    inspect = (
        "from airflow import plugins_manager as p; from airflow.dag_processing.dagbag import DagBag; import json\n"
        "bag = DagBag(); import nightrig.pages.routes\n"
        "print(json.dumps([sorted(bag.dags), bag.import_errors, p.get_import_errors(),"
        " [each['url_prefix'] for each in p.get_fastapi_plugins()[0]], nightrig.__file__]))"
    )
    dag_ids, dag_errors, plugin_errors, pages, location = json.loads(
        in_airflow("python", "-c", inspect).splitlines()[-1]
    )
    assert dag_ids == sorted(expected)
    assert (dag_errors, plugin_errors, pages) == ({}, {}, ["/nightrig"])
    assert not location.startswith(str(plain.CHECKOUT))


def add_the_dag_file(home):
    (home / "dags").mkdir()
    (home / "dags/scenarios.py").write_text(ONE_LINE)


def test_the_wheel(in_airflow, tmp_path):
    in_airflow("pip", "install", plain.wheel(tmp_path / "dist"))
    add_the_dag_file(tmp_path)
    assert_it_works(in_airflow, tmp_path)
    assert "All green" in in_airflow("nightrig", "history")


def test_a_git_url(in_airflow, tmp_path):
    in_airflow("pip", "install", f"git+file://{plain.CHECKOUT}")
    add_the_dag_file(tmp_path)
    assert_it_works(in_airflow, tmp_path)


def test_a_copy_of_the_three_folders(in_airflow, tmp_path):
    for folder in ("dags", "plugins", "include"):
        shutil.copytree(plain.CHECKOUT / folder, tmp_path / folder)
    assert_it_works(in_airflow, tmp_path, [file.stem for file in (plain.CHECKOUT / "dags").glob("*.py")])
