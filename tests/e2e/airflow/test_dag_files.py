"""What Airflow's DAG processor and trigger form make of the bundled files."""

import json
import os
import sys

import pytest

from nightrig import paths
from tests.support.service import plain

pytestmark = pytest.mark.slow

DESCRIBE = """
import json, sys
import nightrig.paths
from nightrig.runtime import scenario_spec
with scenario_spec.collect() as built:
    nightrig.airflow_dags(*(file.stem for file in nightrig.paths.dags().glob("*.py")))
imported = sorted({"numpy", "numba", "sklearn", "kubernetes"} & sys.modules.keys())
from airflow.serialization.serialized_objects import DagSerialization
dags = {name: DagSerialization.to_dict(dag)["dag"] for name, dag in built.items()}
print(json.dumps({"imported": imported, "dags": dags}))
"""


@pytest.fixture(scope="module")
def parsed():
    settings = {"NIGHTRIG_TIMEZONE": "Europe/Oslo", "NIGHTRIG_SCHEDULE_MCAD_MNIST": "CRON_TZ=Asia/Tokyo 5 4 * * *"}
    return json.loads(plain.run(sys.executable, "-c", DESCRIBE, env={**os.environ, **settings}).splitlines()[-1])


def test_parsing_imports_nothing_heavy(parsed):
    assert parsed["imported"] == []


def test_each_has_a_schedule_in_its_zone_with_no_catch_up_and_no_overlap(parsed):
    assert sorted(parsed["dags"]) == sorted(file.stem for file in paths.dags().glob("*.py"))
    for name, dag in parsed["dags"].items():
        assert dag["timetable"]["__var"]["timezone"] == ("Asia/Tokyo" if name == "mcad_mnist" else "Europe/Oslo")
        assert (dag.get("catchup", False), dag["max_active_runs"]) == (False, 1)
    assert parsed["dags"]["mcad_mnist"]["timetable"]["__var"]["expression"] == "5 4 * * *"


def test_every_param_has_a_title_help_a_default_and_a_type(parsed):
    for name, dag in parsed["dags"].items():
        assert dag["params"]
        for key, param in dag["params"]:
            schema = param["schema"]["__var"]
            assert all([schema.get("title"), schema.get("type"), param["description"], "default" in param]), (name, key)


def test_each_file_has_the_words_without_which_airflow_skips_it():
    for file in paths.dags().glob("*.py"):
        assert all(word in file.read_text().lower() for word in ("airflow", "dag")), file
