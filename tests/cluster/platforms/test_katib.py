"""Preparing Experiments, against Katib's own examples and its real configuration."""

import json

from nightrig.platforms.katib import manifests
from tests.support import clusters

PARAMS = {"resume_all": False, "trial_pod_annotations": None}


def test_none_of_katibs_own_examples_is_refused(sandbox, monkeypatch):
    examples = sandbox.source("katib") / "examples/v1beta1"
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(examples))
    files = [each for each in examples.rglob("*.yaml") if "\nkind: Experiment\n" in each.read_text()]
    assert len([manifests.experiments(PARAMS | {"experiments": str(each)}, "abc123") for each in files]) == 33


def test_an_algorithm_that_the_cluster_lacks_is_refused_before_anything_is_created(sandbox, nightrig, tmp_path):
    examples = sandbox.source("katib") / "examples/v1beta1"
    conf = json.dumps({"experiments": str(examples / "hp-tuning/simple-pbt.yaml")})
    stopping = tmp_path / "stopping.yaml"
    stopping.write_text((examples / "early-stopping/median-stop.yaml").read_text().replace("medianstop", "meanstop"))
    with clusters.new_namespace(sandbox) as namespace:
        flags, env = ["--experiment-path", stopping, "--namespace", namespace], {"KUBECONFIG": str(sandbox.kubeconfig)}
        started = {
            "algorithm 'pbt'": nightrig.start("run", "katib_e2e", "--kubeconfig", sandbox.kubeconfig, "--conf", conf),
            "early-stopping algorithm 'meanstop'": nightrig.start("katib", *flags, env=env),
        }
        results = {lacking: each.finish() for lacking, each in started.items()}
    for lacking, result in results.items():
        assert result.code == 2
        assert f"has no {lacking}" in result.output
        assert [step.task_id for step in result.record("katib_e2e").problems] == ["preflight"]
