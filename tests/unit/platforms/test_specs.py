"""The declarations agree with the files that belong to them."""

import re
import subprocess
import sys

import pytest

from nightrig import paths, platforms
from nightrig.cli import selection
from nightrig.profiles.model import JANITOR, SCENARIOS, SWEEP
from nightrig.sandbox.addons.registry import ADDONS, addons_serving
from tests.support.folders import CHECKOUT


def each_spec_with(field):
    chosen = [spec for spec in platforms.specs() if getattr(spec, field)]
    return pytest.mark.parametrize("spec", chosen, ids=lambda spec: getattr(spec, field))


def test_every_dag_file_is_declared():
    assert sorted(file.stem for file in paths.dags().glob("*.py")) == sorted([*SCENARIOS, JANITOR, SWEEP])


def test_an_upgrade_adds_no_default_scenario():
    assert selection.scenarios() == [
        "katib_e2e",
        "mcad_mnist",
        "mpijob_lifecycle",
        "parallel_search",
        "simulator_sweep",
    ]


def test_the_rbac_files_are_current(tmp_path):
    subprocess.run([sys.executable, CHECKOUT / "scripts/rbac.py", tmp_path], check=True)
    committed = {file.name: file.read_text() for file in (paths.include() / "rbac").iterdir()}
    assert committed == {file.name: file.read_text() for file in tmp_path.iterdir()}, "Run `make rbac`."


@each_spec_with("addon")
def test_the_addon_exists_and_is_installed_by_default_only_for_a_default_scenario(spec):
    assert ADDONS[spec.addon].is_default == spec.is_default


@each_spec_with("addon")
def test_a_run_of_the_scenario_installs_the_addon(spec):
    installed = [each.name for each in addons_serving(kind for need in spec.needs for kind in need.split("|"))]
    assert spec.addon in installed or not spec.scenario


@each_spec_with("scenario")
def test_the_scenarios_page_lists_its_checks(spec):
    page = (CHECKOUT / f"docs/{spec.scenario}.md").read_text()
    assert [check for check in spec.checks if f"\n| {check} |" not in page] == []


@each_spec_with("scenario")
def test_each_title_stands_alone(spec):
    assert [title for title in spec.checks.values() if re.match(r"(It|Its|They|Their)\b", title)] == []
