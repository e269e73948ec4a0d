"""The files that a release wrote open whole."""

import json
import sys
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

from nightrig.profiles import reading
from nightrig.reports import record
from nightrig.search import ParallelSearch
from nightrig.service import configuration
from nightrig.service.layout import Layout
from tests.support.search.local import assert_same_results

INPUTS = Path(__file__).with_name("inputs")


def restricted(new, old):
    """Return `new` without the fields that were added since `old`, at any depth."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: restricted(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(restricted, new, old))
    return new


def test_records_keep_every_field(release):
    files = list(release.glob("storage/runs/*/*/record.json"))
    assert len(files) == 3
    for file in files:
        stored, opened = json.loads(file.read_text()), record.parse(file.read_bytes(), str(file))
        assert restricted(opened.model_dump(mode="json"), stored) == stored


@pytest.mark.slow
def test_the_history_tells_what_it_told(release, nightrig):
    def without_nights(overview):  # They depend on today's date.
        return [each | {"nights": []} for each in json.loads(overview)["scenarios"]]

    before = without_nights((release / "history.json").read_text())
    result = nightrig("history", "--json", env={"NIGHTRIG_STORAGE": str(release / "storage")})
    assert restricted(without_nights(result.output), before) == before


@pytest.mark.slow
def test_a_sweep_reuses_its_stored_runs_and_gives_the_same_tables(release, nightrig, tmp_path):
    result = nightrig("sweep", INPUTS / "sweep.yaml", env={"NIGHTRIG_STORAGE": str(release / "storage")})
    assert "0 computed and 9 reused" in result.output
    tables = {file.name: file.read_text() for file in release.glob("storage/simulator/sweeps/sweep/*.csv")}
    assert len(tables) == 3
    assert {name: (tmp_path / "out/sweep" / name).read_text() for name in tables} == tables


@pytest.mark.slow
def test_a_nightly_sweep_keeps_the_rows_of_earlier_nights(release, nightrig):
    table = release / "storage/simulator/sweeps/sweep/analysis_allo_discrete.csv"
    before = table.read_text()
    table.unlink()
    conf = json.dumps({"sweep": str(INPUTS / "sweep.yaml"), "policies": "FGD"})
    result = nightrig("run", "simulator_sweep", "--conf", conf, env={"NIGHTRIG_STORAGE": str(release / "storage")})
    assert (result.code, table.read_text()) == (0, before)


@pytest.mark.slow
def test_a_saved_search_loads_with_its_results(release, tmp_path):
    python = json.loads((release / "search/search.json").read_text())["python"]
    if not sys.version.startswith(f"{python}."):
        pytest.skip(f"only Python {python} may load it")
    X, y = load_iris(return_X_y=True)
    search = ParallelSearch.load(release / "search", kubeconfig=tmp_path / "no-cluster-is-asked")
    assert (search.task_name, search.done(), search.progress()) == ("search", True, (2, 2))
    assert [(each["nodes"], each["candidates"]) for each in search.workers_] == [(["node-1"], 2)]
    local = search.search.fit(X, y)
    assert_same_results(search, local)
    assert (search.predict(X) == local.predict(X)).all()
    assert (search.score(X, y), list(search.classes_)) == (local.score(X, y), [0, 1, 2])


def test_a_profile_means_what_it_meant(release):
    before, profiles = json.loads((release / "profiles.json").read_text()), reading.read(INPUTS / "profiles.yaml")
    assert [each.problem for each in profiles] == ["", "", ""]
    assert {each.name: each.settings.model_dump(exclude_unset=True) for each in profiles} == before


def test_the_service_keeps_its_database_its_keys_and_its_settings(release):
    environment = configuration.environment(Layout(release / "service"))
    before = json.loads((release / "service.json").read_text())
    assert {name: environment.get(name) for name in before} == before
