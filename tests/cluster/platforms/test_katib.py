"""Preparing Experiments, against Katib's own examples and its real configuration."""

import json

from nightrig.platforms.katib import manifests

PARAMS = {"resume_all": False, "trial_pod_annotations": None}


def test_none_of_katibs_own_examples_is_refused(sandbox, monkeypatch):
    examples = sandbox.source("katib") / "examples/v1beta1"
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(examples))
    files = [each for each in examples.rglob("*.yaml") if "\nkind: Experiment\n" in each.read_text()]
    assert len([manifests.experiments(PARAMS | {"experiments": str(each)}, "abc123") for each in files]) == 33


def test_an_algorithm_that_the_cluster_lacks_is_refused_before_anything_is_created(sandbox, nightrig):
    conf = json.dumps({"experiments": str(sandbox.source("katib") / "examples/v1beta1/hp-tuning/grid.yaml")})
    result = nightrig("run", "katib_e2e", "--kubeconfig", sandbox.kubeconfig, "--conf", conf)
    assert result.code == 2
    assert "has no algorithm 'grid'" in result.output
    assert [step.task_id for step in result.record("katib_e2e").problems] == ["preflight"]
