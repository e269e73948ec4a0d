"""The Katib add-on runs upstream's own examples, with every algorithm and resume policy that it offers."""

import json
import math
import uuid

import pytest
import yaml

from nightrig.errors import SetupError

pytestmark = pytest.mark.cluster

PATIENCE = "--timeout=300s"
POLICIES = ("Never", "LongRunning", "FromVolume")
# TPE would otherwise draw at random until it had ten results.
SETTINGS = {"random": {"random_state": "7"}, "tpe": {"n_startup_trials": "1", "gamma": "0.25", "random_state": "7"}}


def algorithm(name, settings):
    return {"algorithmName": name, "algorithmSettings": [{"name": k, "value": v} for k, v in settings.items()]}


@pytest.fixture
def submit(sandbox, scratch_namespace, kubectl):
    """Create one of upstream's Experiments, cut down to one trial, and return its name."""
    kubectl("label", "namespace", scratch_namespace, "katib.kubeflow.org/metrics-collector-injection=enabled")

    def create(example, **changes):
        experiment = yaml.safe_load((sandbox.source("katib") / f"examples/v1beta1/{example}.yaml").read_text())
        # Katib confuses Experiments of the same name, even across namespaces.
        experiment["metadata"] = {"name": f"example-{uuid.uuid4().hex[:8]}"}
        experiment["spec"] |= {"maxTrialCount": 1, "parallelTrialCount": 1, "maxFailedTrialCount": 0, **changes}
        experiment["spec"]["objective"].pop("goal", None)  # Reaching it would forbid a resume.
        kubectl("create", "-f-", stdin=json.dumps(experiment))
        return experiment["metadata"]["name"]

    yield create
    kubectl("delete", "experiments", "--all", PATIENCE)


def results(kubectl, experiment):
    """Wait for a good end, and return each trial's parameters and loss."""
    kubectl("wait", f"experiment/{experiment}", "--for=condition=Running=False", PATIENCE)
    trials = json.loads(kubectl("get", "trials", f"-lkatib.kubeflow.org/experiment={experiment}", "-ojson"))["items"]
    assert trials
    assert all(trial["status"]["conditions"][-1]["type"] == "Succeeded" for trial in trials), trials
    return {
        frozenset((each["name"], each["value"]) for each in trial["spec"]["parameterAssignments"]): float(metric["min"])
        for trial in trials
        for metric in trial["status"]["observation"]["metrics"]
        if metric["name"] == "loss"
    }


def test_the_go_algorithms_and_the_file_collector_report_a_trained_model(submit, kubectl):
    examples = ("hp-tuning/cma-es", "hp-tuning/sobol", "metrics-collector/file-metrics-collector")
    for experiment in [submit(example) for example in examples]:
        (loss,) = results(kubectl, experiment).values()
        assert loss < math.log(10)  # What guessing would score.


@pytest.mark.soak
def test_upstreams_other_examples_for_these_algorithms_run(submit, kubectl):
    examples = ("metrics-collector/metrics-collection-strategy", "trial-template/trial-metadata-substitution")
    for example, experiment in {example: submit(example) for example in examples}.items():
        assert results(kubectl, experiment), example


# In CI the katib_e2e scenario takes `random` through the same three policies.
@pytest.mark.soak
@pytest.mark.parametrize("name", ["tpe", "random"])
def test_every_resume_policy_works(submit, kubectl, name):
    chosen = algorithm(name, SETTINGS[name])
    experiments = {policy: submit("hp-tuning/random", algorithm=chosen, resumePolicy=policy) for policy in POLICIES}
    first = {policy: results(kubectl, experiment) for policy, experiment in experiments.items()}
    for policy in ("Never", "FromVolume"):
        kubectl("wait", f"deployment/{experiments[policy]}-{name}", "--for=delete", PATIENCE)
    assert kubectl("get", "deployments", "-oname").split() == [f"deployment.apps/{experiments['LongRunning']}-{name}"]

    def resume(policy):
        kubectl("patch", f"experiment/{experiments[policy]}", "--type=merge", '--patch={"spec": {"maxTrialCount": 2}}')

    with pytest.raises(SetupError, match="can be restarted"):
        resume("Never")
    resume("LongRunning")
    resume("FromVolume")
    for policy in ("LongRunning", "FromVolume"):
        kubectl("wait", f"experiment/{experiments[policy]}", "--for=jsonpath={.status.trialsSucceeded}=2", PATIENCE)
        assert results(kubectl, experiments[policy]).keys() > first[policy].keys()  # A new point, despite the seed.
    assert "after 1 finished trials" in kubectl("logs", f"deployment/{experiments['LongRunning']}-{name}")


@pytest.mark.soak
def test_hyperband_runs_the_better_trial_again_with_more_epochs(submit, kubectl):
    experiment = submit("hp-tuning/hyperband", maxTrialCount=3, parallelTrialCount=2)
    losses = results(kubectl, experiment)
    first_rung = [point for point in losses if ("num-epochs", "1") in point]
    (promoted,) = losses.keys() - first_rung
    assert promoted ^ min(first_rung, key=losses.get) == {("num-epochs", "1"), ("num-epochs", "2")}


def test_an_algorithm_that_the_sandbox_lacks_is_refused(submit):
    with pytest.raises(SetupError, match="pbt"):
        submit("hp-tuning/random", algorithm={"algorithmName": "pbt"})


def test_a_misspelt_setting_fails_the_experiment_and_is_named(submit, kubectl):
    experiment = submit("hp-tuning/random", algorithm=algorithm("tpe", {"gama": "0.1"}))
    kubectl("wait", f"experiment/{experiment}", "--for=condition=Failed", PATIENCE)
    assert "tpe has no setting gama" in kubectl("get", f"suggestion/{experiment}", "-ojsonpath={.status.conditions}")
