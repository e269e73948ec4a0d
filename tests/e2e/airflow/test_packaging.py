"""The wheel is complete, declares what it imports, and resolves beside the Airflow that users have."""

import ast
import json
import os
import re
import sys
import zipfile
from importlib import metadata

import pytest
import yaml
from packaging.utils import canonicalize_name

from nightrig.profiles.model import DEFAULT_SCENARIOS, JANITOR, SWEEP
from tests.support.service import plain, requirements

DATABASE_DRIVERS = {"asyncpg", "psycopg2-binary"}  # Airflow imports them, for `nightrig up` and Compose.

IMPORT_EVERYTHING = """
import importlib, json, pkgutil, sys, nightrig
for module in pkgutil.walk_packages(nightrig.__path__, "nightrig."):
    importlib.import_module(module.name)
from airflow.dag_processing.dagbag import DagBag
bag = DagBag(sys.argv[1])
print(json.dumps([nightrig.__file__, str(nightrig.paths.dags()), sorted(bag.dags), bag.import_errors]))
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return plain.wheel(tmp_path_factory.mktemp("dist"))


def imported_modules():
    """Yield every absolute import, at any depth, but those of programs that run in a sandbox image."""
    for file in (*plain.CHECKOUT.glob("plugins/**/*.py"), *plain.CHECKOUT.glob("dags/*.py")):
        if "image" in file.relative_to(plain.CHECKOUT).parts:
            continue
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def distribution_of(module, providers):
    top = module.partition(".")[0]
    if top != "airflow":
        return canonicalize_name(providers.get(top, [top])[0])
    if not module.startswith("airflow.providers."):
        return "apache-airflow"
    path = re.split(r"\.(?:hooks|operators|sensors|triggers|notifications)\b", module)[0]
    return canonicalize_name(f"apache-{path}")


def test_the_requirements_are_the_packages_that_we_import():
    ours, providers = {*sys.stdlib_module_names, "nightrig"}, metadata.packages_distributions()
    imported = {distribution_of(each, providers) for each in imported_modules() if each.partition(".")[0] not in ours}
    assert imported | DATABASE_DRIVERS == {canonicalize_name(each.name) for each in requirements.read()}


@pytest.mark.slow
def test_the_wheel_has_every_file_of_the_three_folders(wheel):
    places = {"plugins/nightrig": "nightrig", "dags": "nightrig/_bundled/dags", "include": "nightrig/_bundled/include"}
    expected = {
        f"{place}/{file.relative_to(plain.CHECKOUT / folder)}"
        for folder, place in places.items()
        for file in (plain.CHECKOUT / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.slow
def test_every_module_and_dag_imports_from_the_wheel(wheel, tmp_path):
    site = tmp_path / "site"
    plain.uv("pip", "install", "--python", sys.executable, "--no-deps", "--target", site, wheel)
    (tmp_path / "scenarios.py").write_text("import nightrig; nightrig.airflow_dags()\n")
    command = [sys.executable, "-c", IMPORT_EVERYTHING, tmp_path / "scenarios.py"]
    output = plain.run(*command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(site)})
    package, dags, dag_ids, errors = json.loads(output.splitlines()[-1])
    assert (package, dags) == (f"{site}/nightrig/__init__.py", f"{site}/nightrig/_bundled/dags")
    assert (dag_ids, errors) == (sorted([*DEFAULT_SCENARIOS, JANITOR, SWEEP]), {})


def resolve(wheel, python, constraints, *others):
    """Return the lines of the lock that an install would follow. Only metadata is downloaded."""
    options = ["--quiet", "--no-header", "--no-annotate", "--python-version", python, "--constraints", constraints]
    asked = wheel.with_name("asked.txt")
    asked.write_text("\n".join([str(wheel), *others]))
    return plain.uv("pip", "compile", "--python", sys.executable, *options, asked).splitlines()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("airflow", "constraints"),
    [
        pytest.param("3.3.0", requirements.excerpt("3.3.0"), id="3.3.0"),
        pytest.param("3.3.1", requirements.excerpt("3.3.1"), id="3.3.1"),
        pytest.param("3.3.1", requirements.PUBLISHED, id="3.3.1 in full", marks=requirements.needs_published),
    ],
)
def test_the_wheel_resolves_under_airflows_constraints(wheel, airflow, constraints):
    resolved = resolve(wheel, "3.12", constraints, f"apache-airflow=={airflow}")
    assert {str(each).lower() for each in requirements.read(requirements.excerpt(airflow))} <= set(resolved)


@pytest.mark.slow
def test_the_lower_bounds_resolve_together(wheel, tmp_path):
    oldest = requirements.write_oldest(tmp_path / "oldest.txt")
    assert set(oldest.read_text().split()) <= set(resolve(wheel, "3.11", oldest))


def test_compose_starts_from_the_slim_image_of_the_locked_airflow():
    """The lock would override the pins of the full image's providers, or replace another image's Airflow."""
    (locked,) = re.findall(r"^apache-airflow==(\S+)", (plain.CHECKOUT / "constraints.txt").read_text(), re.MULTILINE)
    services = yaml.safe_load((plain.CHECKOUT / "docker-compose.yaml").read_text())["services"]
    assert services["migrate"]["build"]["dockerfile_inline"].startswith(f"FROM apache/airflow:slim-{locked}\n")
