"""The scenarios that run only when they are asked for, on a sandbox that the command sets up by itself."""

import pytest

from nightrig import platforms
from nightrig.sandbox import Sandbox
from tests.support import clusters

OPT_IN = {spec.scenario: spec.checks for spec in platforms.specs() if spec.scenario and not spec.is_default}
ONLY_OPT_IN = ["--all", "--only", ",".join(check for checks in OPT_IN.values() for check in checks)]
NEEDS_A_GPU = {"N2"}


def home_of(sandbox):
    return {"NIGHTRIG_HOME": str(sandbox.kubeconfig.parents[1])}


def require_green(result, sandbox, never_passed):
    assert result.code == 0
    for dag_id, checks in OPT_IN.items():
        record = result.record(dag_id)
        assert {each.id for each in record.checks if each.status == "passed"} == checks.keys() - never_passed
        assert clusters.leftovers(sandbox, record) == []
    assert result.statuses("kueue_admission")["Q8 TrainJob"] == "known_failure"
    assert "kueue runtime patch not found" in result.file("kueue_admission", "report.html")


def test_a_gpu_run_is_refused_where_no_node_has_one(bare, nightrig):
    result = nightrig("run", "gpu_nodes", env=home_of(bare))
    assert (result.code, "nvidia.com/gpu" in result.output) == (2, True)


def test_all_brings_them_and_their_addons_and_ends_green(bare, nightrig):
    result = nightrig("run", *ONLY_OPT_IN, env=home_of(bare))
    assert bare.addons.keys() == {"jobset", "kueue", "trainer"}
    assert {each.parent.name for each in result.out.glob("*/record.json")} == OPT_IN.keys()
    require_green(result, bare, NEEDS_A_GPU | {"Q8"})  # The other two subjects of Q8 are not installed.


@pytest.mark.soak
@pytest.mark.timeout(3600)
def test_they_pass_beside_all_the_others_and_then_nine_times_more(bare, nightrig):
    everything = nightrig("run", "--all", env=home_of(bare))
    require_green(everything, bare, NEEDS_A_GPU)
    assert everything.record("simulator_sweep").verdict == everything.record("katib_e2e").verdict == "passed"
    for _ in range(9):
        require_green(nightrig("run", *ONLY_OPT_IN, env=home_of(bare)), bare, NEEDS_A_GPU)


@pytest.mark.soak
def test_kueues_scenario_installs_nothing_else(nightrig, tmp_path):
    sandbox = Sandbox(tmp_path / "sandbox")
    with sandbox.borrowed():
        result = nightrig("run", "kueue_admission", env=home_of(sandbox))
        assert (result.code, list(sandbox.addons)) == (0, ["kueue"])
    sandbox.down(purge=True)
