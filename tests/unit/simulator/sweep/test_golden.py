"""Stored runs are reused for as long as `ENGINE_VERSION` stays, so no result may change under one version."""

import hashlib
import json
from pathlib import Path

import pytest

from nightrig.simulator.policies import POLICIES
from nightrig.simulator.sweep import definition, runs

GOLDEN = Path(__file__).with_name("golden")


def digest(outcome):
    # Rounded, because the last bits of a sum may differ between processors.
    rounded = {"curves": outcome.curves.round(6).tolist(), "most_allocated": round(outcome.most_allocated, 6)}
    return hashlib.sha256(json.dumps(vars(outcome) | rounded, sort_keys=True).encode()).hexdigest()[:12]


@pytest.mark.slow
def test_results_change_only_with_the_engine_version(tmp_path):
    sweep = definition.read(GOLDEN / "sweep.yaml")
    finished = runs.Runner(sweep, sweep.cases()).run()
    results = {f"{run.case.workload} {run.case.policy}": digest(run.outcome) for run in finished}
    golden = GOLDEN / f"{runs.ENGINE_VERSION}.json"
    if not golden.exists():
        (tmp_path / golden.name).write_text(json.dumps(results, indent=1) + "\n")
        pytest.fail(f"This ENGINE_VERSION has no golden results. Copy {tmp_path / golden.name} into {GOLDEN}.")
    changed = [case for case, expected in json.loads(golden.read_text()).items() if results[case] != expected]
    assert not changed, (
        "These results have changed, but sweeps would still reuse the old ones from storage. If that is a bug, fix it. "
        "If it is intended, give ENGINE_VERSION in plugins/nightrig/simulator/sweep/runs.py a new value, and run this "
        f"test again to get its golden file. Do not edit {golden.name}."
    )


def test_the_golden_results_cover_every_policy():
    sweep = definition.read(GOLDEN / "sweep.yaml")
    assert {sweep.policies[label].name for label in sweep.listed} >= set(POLICIES)
    recorded = json.loads((GOLDEN / f"{runs.ENGINE_VERSION}.json").read_text())
    assert set(recorded) == {f"{case.workload} {case.policy}" for case in sweep.cases()}, "Record the new cases too."
