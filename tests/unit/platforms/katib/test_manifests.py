import json

import pytest
import yaml

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.kube.manifests import load
from nightrig.platforms.katib import manifests

PARAMS = {"experiments": None, "resume_all": False, "trial_pod_annotations": None}
FROM_THE_LIMIT = {"name": "OMP_NUM_THREADS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}
OWN = {"name": "OMP_NUM_THREADS", "value": "8"}


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """Prepare the bundled `random` after a change."""
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path))

    def prepare(name="mine", change=lambda spec: None, **params):
        body = load(paths.include() / "manifests/katib_e2e")[0].body
        body["metadata"] = {"name": name, "namespace": "kubeflow"}
        body["spec"] |= {"maxTrialCount": 12, "parallelTrialCount": 9, "maxFailedTrialCount": 3}
        change(body["spec"])
        (tmp_path / "mine.yaml").write_text(yaml.safe_dump(body))
        return manifests.experiments(settings("mine.yaml", **params), "abc123")[0]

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


def test_but_only_where_it_is_the_whole_argument(prepare):
    words = ["--batch-size=640", "--batch-size=64.5", "--eval--batch-size=64", "train --batch-size=64; echo"]
    planned = prepare(change=lambda spec: pod_template(spec)["spec"]["containers"][0].update(command=words))
    assert trainer(planned["manifest"])["command"] == [*words[:3], "train --num-epochs=2; echo"]


def test_an_annotation_that_kubernetes_refuses_is_refused(prepare):
    with pytest.raises(SetupError, match="trial_pod_annotations has the name 'my team'"):
        prepare("random", trial_pod_annotations={"my team": "a"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda spec: spec.pop("objective"), "has no objective"),
        (lambda spec: spec.update(algorithm="random"), "has no algorithm"),
        (lambda spec: spec.update(earlyStopping={}), "has no early-stopping algorithm"),
        (lambda spec: spec["trialTemplate"].update(primaryContainerName="x"), "no container has. Use one of: training"),
    ],
)
def test_an_experiment_that_cannot_work_is_refused(prepare, change, message):
    with pytest.raises(SetupError, match=f"mine.yaml:1: Experiment/mine .*{message}"):
        prepare(change=change)


def trainer(experiment):
    return experiment["spec"]["trialTemplate"]["trialSpec"]["spec"]["template"]["spec"]["containers"][0]


def test_the_bundled_trials_use_one_thread():
    planned = manifests.experiments(PARAMS, "abc")
    assert [{**OWN, "value": "1"} in trainer(each["manifest"])["env"] for each in planned] == [True] * 3


@pytest.mark.parametrize(
    ("changes", "env"),
    [
        pytest.param({"env": None}, [FROM_THE_LIMIT], id="a limit"),
        pytest.param({"env": [], "resources": {}}, [], id="no limit"),
        pytest.param({"env": [OWN]}, [OWN], id="its own setting"),
        pytest.param({"env": [], "envFrom": [{"configMapRef": {"name": "a"}}]}, [], id="settings that we cannot see"),
    ],
)
def test_a_users_trial_gets_as_many_threads_as_its_cpu_limit(tmp_path, monkeypatch, changes, env):
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path))
    experiment = manifests.experiments(PARAMS, "abc")[0]["manifest"]
    trainer(experiment).update(changes)
    (tmp_path / "mine.json").write_text(json.dumps(experiment))
    (planned,) = manifests.experiments(PARAMS | {"experiments": str(tmp_path / "mine.json")}, "def")
    assert trainer(planned["manifest"])["env"] == env
