import json

import pytest
import yaml

from nightrig import paths
from nightrig.cli import main
from nightrig.errors import SetupError
from nightrig.kube import manifests
from nightrig.platforms.katib import preparing


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """Prepare the bundled `random` after a change."""
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path))

    def prepare(name="mine", change=lambda spec: None, **params):
        body = manifests.load(paths.include() / "manifests/katib_e2e")[0].body
        body["metadata"] = {"name": name, "namespace": "kubeflow"}
        body["spec"] |= {"maxTrialCount": 12, "parallelTrialCount": 9, "maxFailedTrialCount": 3}
        change(body["spec"])
        (tmp_path / "mine.yaml").write_text(yaml.safe_dump(body))
        return preparing.experiments(settings("mine.yaml", **params), "abc123")[0]

    return prepare


def settings(path, **params):
    return {"experiments": str(path), "resume_all": False, "trial_pod_annotations": None} | params


def pod_template(spec):
    return spec["trialTemplate"]["trialSpec"]["spec"]["template"]


@pytest.mark.parametrize(
    ("name", "algorithm", "budget"),
    [("mine", "random", [2, 1, 0]), ("random", "tpe", [3, 2, 0]), ("random", "hyperband", [12, 9, 3])],
)
def test_the_budget_is_cut(prepare, name, algorithm, budget):
    spec = prepare(name, lambda spec: spec["algorithm"].update(algorithmName=algorithm))["manifest"]["spec"]
    assert [spec[f"{each}TrialCount"] for each in ("max", "parallel", "maxFailed")] == budget


def test_resuming_goes_by_the_name_before_its_suffix_or_by_the_param(prepare):
    assert prepare("from-volume-resume")["resume"]
    assert not prepare("mine")["resume"]
    assert prepare("mine", resume_all=True)["resume"]


def test_a_long_name_still_fits_with_its_suffix(prepare):
    assert prepare("x" * 32 + "-" + "y" * 7)["manifest"]["metadata"] == {"name": "x" * 32 + "-abc123"}


def test_annotations_merge_into_the_pods_of_random_alone(prepare):
    def annotations(name):
        return pod_template(prepare(name, trial_pod_annotations={"a": "b"})["manifest"]["spec"])["metadata"][
            "annotations"
        ]

    assert annotations("random") == {"sidecar.istio.io/inject": "false", "a": "b"}
    assert annotations("mine") == {"sidecar.istio.io/inject": "false"}


def test_the_batch_size_is_replaced_as_in_katibs_script(prepare):
    planned = prepare(
        change=lambda spec: pod_template(spec)["spec"]["containers"][0]["command"].append("--batch-size=64")
    )
    assert pod_template(planned["manifest"]["spec"])["spec"]["containers"][0]["command"][-1] == "--num-epochs=2"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda spec: spec.pop("objective"), "has no objective"),
        (lambda spec: spec.update(algorithm="random"), "has no algorithm"),
        (lambda spec: spec["trialTemplate"].update(primaryContainerName="x"), "no container has. Use one of: training"),
    ],
)
def test_an_experiment_that_cannot_work_is_refused(prepare, change, message):
    with pytest.raises(SetupError, match=f"mine.yaml:1: Experiment/mine .*{message}"):
        prepare(change=change)


@pytest.mark.parametrize("text", ["__import__('os').getcwd()", "['a']", "{'a': 1}", "{" * 5000])
def test_annotations_are_never_evaluated(text, capsys):
    assert main(["katib", "--experiment-path", "x", "--namespace", "x", "--trial-pod-annotations", text]) == 2
    assert "not a dict of text values" in capsys.readouterr().err


def test_none_of_katibs_own_examples_is_refused(sandbox, monkeypatch):
    examples = sandbox.source("katib") / "examples/v1beta1"
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(examples))
    files = [each for each in examples.rglob("*.yaml") if "\nkind: Experiment\n" in each.read_text()]
    assert len([preparing.experiments(settings(each), "abc123") for each in files]) == 33


def test_an_algorithm_that_the_cluster_lacks_is_refused_before_anything_is_created(sandbox, nightrig):
    conf = json.dumps({"experiments": str(sandbox.source("katib") / "examples/v1beta1/hp-tuning/grid.yaml")})
    result = nightrig("run", "katib_e2e", "--kubeconfig", sandbox.kubeconfig, "--conf", conf)
    assert result.code == 2
    assert "has no algorithm 'grid'" in result.output
    assert [step.task_id for step in result.record("katib_e2e").problems] == ["preflight"]
