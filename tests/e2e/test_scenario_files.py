"""A scenario's file among its neighbours, and the errors of importing it."""

import re

import pytest

pytestmark = pytest.mark.slow

HEAD = "from pathlib import Path\nfrom nightrig import ApplyOperator, VerifyOperator, scenario\n"
LOCAL = """
@scenario(cluster=False, checks={{"A": "It works"}})
def {name}():
    task = VerifyOperator(task_id="a", check="A", verify=lambda: {says}{options})
    {more}
{name}()
"""
WITH_CLUSTER = """
import site_values
TEXT = Path(__file__).with_name("note.txt").read_text()
@scenario(checks={{"A": "It works"}})
def {name}():
    body = {{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": site_values.NAME}}, "data": {{"a": TEXT}}}}
    ApplyOperator(task_id="a", check="A", manifest=body)
{name}()
"""


def local(name, before="", says="True", options="", more=""):
    return HEAD + before + LOCAL.format(name=name, says=says, options=options, more=more)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_a_run_reads_a_file_beside_the_scenario_and_imports_no_other_neighbour(nightrig, tmp_path):
    folder = tmp_path / "my $HOME 100%"
    reads = 'import site_values\nTEXT = Path(__file__).with_name("note.txt").read_text()'
    neighbour = "from pathlib import Path  # airflow dag\nPath(__file__).with_name('imported').touch()\n"
    write(folder, {"note.txt": "From a file", "site_values.py": "END = ' and a module.'", "other.py": neighbour})
    write(folder, {"beside.py": local("beside", reads, says="TEXT + site_values.END"), ".airflowignore": "*"})
    result = nightrig("run", folder / "beside.py")
    assert result.code == 0
    assert "From a file and a module." in [each.summary for each in result.record("beside").steps]
    assert not (folder / "imported").exists()


def test_scenarios_that_are_loaded_together_each_get_their_own_neighbours(nightrig, tmp_path):
    for name in ("east", "west"):
        files = {"note.txt": f"note-{name}", "site_values.py": f"NAME = 'map-{name}'"}
        write(tmp_path / name, {**files, "check.py": HEAD + WITH_CLUSTER.format(name=name)})
    result = nightrig("manifests", "east/check.py", "west/check.py")
    assert result.code == 0
    assert re.findall(r"(?:map|note)-\w+", result.output) == ["map-east", "note-east", "map-west", "note-west"]


def test_a_scenario_that_a_module_builds_finds_manifests_beside_the_dag_file_and_the_module(nightrig, tmp_path):
    factory = """
@scenario(checks={"A": "It works"})
def built():
    ApplyOperator(task_id="a", check="A", manifest=["dag.yaml", "module.yaml"])
"""
    manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}"
    write(tmp_path, {"check.py": "from lib import factory\nfactory.built()\n", "dag.yaml": manifest % "map-dag"})
    write(tmp_path / "lib", {"factory.py": HEAD + factory, "module.yaml": manifest % "map-module"})
    assert re.findall(r"map-\w+", nightrig("manifests", "check.py").output) == ["map-dag", "map-module"]


BROKEN = {
    "absent": ('Path(__file__).with_name("gone.txt").read_text()', r"absent.py:3: FileNotFoundError: .*gone.txt"),
    "module": ("import divides", r"divides.py:2: ZeroDivisionError: .* \(reached from \S+/module.py:3\)"),
    "syntax": ("import unclosed", r"unclosed.py:2: not valid Python: .* \(reached from \S+/syntax.py:3\)"),
    "library": ("import json; json.loads('')", r"library.py:3: JSONDecodeError"),
    "parses": ("import ast; ast.literal_eval('(')", r"parses.py:3: SyntaxError"),
    "package": ("import not_installed", r"package.py:3: ModuleNotFoundError: No module named 'not_installed'"),
}


def test_an_import_error_is_shown_with_its_file_and_line(nightrig, tmp_path):
    write(tmp_path, {f"{name}.py": local(name, line) for name, (line, _) in BROKEN.items()})
    write(tmp_path, {"divides.py": "\n1 / 0\n", "unclosed.py": "\nx = (\n"})
    write(tmp_path, {"cycle.py": local("cycle", more="task >> VerifyOperator(task_id='b', verify=bool) >> task")})
    result = nightrig("doctor", *(f"{name}.py" for name in (*BROKEN, "cycle")))
    assert result.code == 2
    expected = [*(message for _, message in BROKEN.values()), r"cycle.py: AirflowDagCycleException"]
    assert [each for each in expected if not re.search(each, result.output)] == []
    assert "Traceback" not in result.output


def test_an_error_that_only_airflows_own_import_meets_is_shown_as_that_error(nightrig, tmp_path):
    write(tmp_path, {"twice.py": local("twice", 'Path(__file__).with_name("scratch").mkdir()')})
    write(tmp_path, {"executor.py": local("executor", options=", executor='Absent'")})
    result = nightrig("run", "twice.py", "executor.py")
    assert result.code == 2
    assert "twice.py:3: Airflow cannot load it: FileExistsError" in result.record("twice").problems[0].summary
    assert re.search("executor.py: Airflow cannot load it: .*'Absent'", result.record("executor").problems[0].summary)
    assert "Traceback" not in result.output
