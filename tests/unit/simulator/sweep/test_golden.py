"""Stored runs are reused for as long as their version stays, so no result may change under one version."""

import hashlib
import json
from pathlib import Path

import pytest

from nightrig.simulator.policies import POLICIES
from nightrig.simulator.sweep import definition, runs
from nightrig.simulator.sweep.replays import runs as replay_runs

GOLDEN = Path(__file__).with_name("golden")


def digest(outcome):
    # Rounded, because the last bits of a sum may differ between processors.
    rounded = {"curves": outcome.curves.round(6).tolist(), "most_allocated": round(outcome.most_allocated, 6)}
    return hashlib.sha256(json.dumps(vars(outcome) | rounded, sort_keys=True).encode()).hexdigest()[:12]


def compare(results, module, version, tmp_path):
    golden = GOLDEN / f"{getattr(module, version)}.json"
    if not golden.exists():
        (tmp_path / golden.name).write_text(json.dumps(results, indent=1) + "\n")
        pytest.fail(f"This {version} has no golden results. Copy {tmp_path / golden.name} into {GOLDEN}.")
    changed = [case for case, expected in json.loads(golden.read_text()).items() if results[case] != expected]
    assert not changed, (
        "These results have changed, but sweeps would still reuse the old ones from storage. If that is a bug, fix it. "
        f"If it is intended, give {version} in {module.__file__} a new value, and run this test again to get its "
        f"golden file. Do not edit {golden.name}."
    )


@pytest.mark.slow
def test_results_change_only_with_the_engine_version(tmp_path):
    sweep = definition.read(GOLDEN / "sweep.yaml")
    finished = runs.Runner(sweep, sweep.cases()).run()
    results = {f"{run.case.workload} {run.case.policy}": digest(run.outcome) for run in finished}
    compare(results, runs, "ENGINE_VERSION", tmp_path)


@pytest.mark.slow
def test_replays_change_only_with_the_replay_version(tmp_path):
    sweep = definition.read(GOLDEN / "replays.yaml")
    assert set(sweep.listed) >= set(POLICIES)
    results = {}
    for case, outcome, _ in replay_runs.Runner(sweep, sweep.cases()).run():
        rounded = json.loads(outcome.model_dump_json(), parse_float=lambda text: f"{float(text):.8g}")
        name = f"{case.combination.queues} {case.policy} {case.seed}"
        results[name] = hashlib.sha256(json.dumps(rounded, sort_keys=True).encode()).hexdigest()[:12]
    compare(results, replay_runs, "REPLAY_VERSION", tmp_path)


def test_the_golden_results_cover_every_policy():
    sweep = definition.read(GOLDEN / "sweep.yaml")
    assert {sweep.policies[label].name for label in sweep.listed} >= set(POLICIES)
    recorded = json.loads((GOLDEN / f"{runs.ENGINE_VERSION}.json").read_text())
    assert set(recorded) == {f"{case.workload} {case.policy}" for case in sweep.cases()}, "Record the new cases too."
