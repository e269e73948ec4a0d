"""A new platform needs only files of its own, and its scenario runs only where it is named."""

import json
import os
import shutil
import sys

import pytest
import yaml

from tests.support.folders import CHECKOUT
from tests.support.service import plain

pytestmark = pytest.mark.slow

FILES = {
    "plugins/nightrig/platforms/lamp/__init__.py": "",
    "plugins/nightrig/platforms/lamp/spec.py": """
from nightrig.platforms import MANAGE, PlatformSpec, RbacRule

SPEC = PlatformSpec(
    name="Lamps",
    scenario="lamp_lights",
    checks={"L1": "The Lamp is accepted"},
    needs=["Lamp.example.com"],
    cluster_scoped_kinds=["Grid.example.com"],
    image_fields={"Lamp.example.com": ["spec.bulb.image"]},
    rbac=[
        RbacRule("example.com", ["lamps"], MANAGE),
        RbacRule("example.com", ["grids"], MANAGE, cluster_role_only=True),
    ],
)
""",
    "include/manifests/lamp_lights/lamp.yaml": """---
{apiVersion: example.com/v1, kind: Lamp, metadata: {name: a}, spec: {bulb: {image: "bulb:1"}}}
---
{apiVersion: example.com/v1, kind: Grid, metadata: {name: a}}
---
{apiVersion: example.com/v1, kind: ClusterOfLamps, metadata: {name: a}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: a}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: suns.example.com}
spec: {group: example.com, scope: Cluster, names: {kind: Sun}}
---
{apiVersion: example.com/v1, kind: Sun, metadata: {name: a}}
""",
    "dags/lamp_lights.py": """
from nightrig import ApplyOperator, scenario
from nightrig.platforms.lamp.spec import SPEC

@scenario(schedule="0 2 * * *", **SPEC.scenario_arguments)
def lamp_lights():
    ApplyOperator(task_id="submit", check="L1", manifest="lamp_lights/lamp.yaml")

lamp_lights()
""",
    "profiles.yaml": """
clusters:
  default: {scenarios: [mcad_mnist]}
  east: {connection: east, scenarios: [lamp_lights], registry_mirror: mirror.example.com}
  west: {connection: west}
""",
}
LOAD = """
import json, os, nightrig
from nightrig.cli import selection
from nightrig.runtime import scenario_spec

def paused_by_dag(*names):
    with scenario_spec.collect() as built:
        nightrig.airflow_dags(*names)
    return {name: dag.is_paused_upon_creation for name, dag in built.items()}

found = {"run": selection.scenarios(), "default": paused_by_dag(), "named": paused_by_dag("lamp_lights")}
os.environ["NIGHTRIG_PROFILES"] = "profiles.yaml"
print(json.dumps(found | {"listed": paused_by_dag()}))
"""


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("plugins", "dags", "include", "scripts"):
        shutil.copytree(CHECKOUT / name, folder / name)
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def python(checkout, *arguments):
    return plain.run(sys.executable, *arguments, cwd=checkout, env={**os.environ, "PYTHONPATH": f"{checkout}/plugins"})


def test_its_dag_exists_only_where_it_is_named_and_starts_paused(checkout):
    found = json.loads(python(checkout, "-c", LOAD).splitlines()[-1])
    assert "mcad_mnist" in found["default"]
    assert "lamp_lights" not in [*found["run"], *found["default"]]
    assert found["named"] == {"lamp_lights": True}
    assert [name for name in found["listed"] if name.startswith("lamp")] == ["lamp_lights__east"]


def test_manifests_knows_its_images_and_which_kinds_have_no_namespace(checkout):
    command = ["-c", "from nightrig.cli import main; main()", "manifests", "--profiles", "profiles.yaml"]
    printed = python(checkout, *command, "--profile", "east")
    by_kind = {each["kind"]: each for each in yaml.safe_load_all(printed)}
    assert by_kind["Lamp"]["spec"]["bulb"]["image"] == "mirror.example.com/library/bulb:1"
    assert "bulb:1 -> mirror.example.com/library/bulb:1" in printed
    assert {"Grid", "PriorityClass", "Sun"} < by_kind.keys()
    assert {kind for kind, body in by_kind.items() if "namespace" in body["metadata"]} == {"Lamp", "ClusterOfLamps"}


def test_its_rules_reach_the_rbac_files(checkout):
    python(checkout, "scripts/rbac.py")

    def resources(name):
        roles = yaml.safe_load_all((checkout / "include/rbac" / name).read_text())
        return {each for role in roles for rule in role.get("rules", []) for each in rule["resources"]}

    assert {"lamps", "grids"} <= resources("cluster.yaml")
    assert {"lamps", "grids"} & resources("namespace.yaml") == {"lamps"}
