import functools
import json

import pytest

from nightrig.errors import CheckFailed, NotApplicable, SetupError
from nightrig.kube.api.errors import ApiError
from nightrig.platforms.katib import early_stopping, manifests
from nightrig.profiles import tailoring
from nightrig.profiles.model import Settings

PARAMS = {"experiments": None, "early_stopping": None}
OWN = {"experiments": "katib_e2e"}
IMAGE = "images.example.com/katib/service:1"
OBJECTIVE = {"type": "minimize", "objectiveMetricName": "loss"}
RULE = {"name": "loss", "comparison": "greater", "value": "0.3", "startStep": 2}


def cluster(stopping=("medianstop",), may_read=True, security="baseline"):
    """Return a `get` for a cluster with these early-stopping algorithms."""
    names = {"suggestions": ["random"], "earlyStoppings": stopping}
    entries = {key: [{"algorithmName": name, "image": IMAGE} for name in each] for key, each in names.items()}
    config = {"runtime": entries}

    def get(resource, **_):
        if resource.startswith("namespace/"):
            return {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": security}}}
        if not may_read:
            raise ApiError(403, "forbidden")
        return {"data": {"katib-config.yaml": json.dumps(config)}} if resource.startswith("configmap/") else []

    return get


def submitted(get, profile=None, **params):
    params = PARAMS | params
    apply_profile = functools.partial(tailoring.tailored, Settings.model_validate(profile or {}))
    manifests.algorithms(params, get)
    return manifests.early_stopping_experiment(manifests.extras(params, "abc"), params, "ns", get, apply_profile)


@pytest.mark.parametrize(
    ("get", "params"),
    [
        (cluster(), {}),
        (cluster(), {"profile": {"registry_mirror": "images.example.com"}}),
        (cluster(), {"profile": {"pull_secrets": "key"}, "early_stopping": True}),
        (cluster(), OWN | {"early_stopping": True}),
        (cluster(may_read=False, security="restricted"), {"early_stopping": True}),
    ],
)
def test_the_bundled_experiment_runs_where_it_can_or_is_asked_for(get, params):
    assert submitted(get, **params)["metadata"]["name"] == "early-stopping-abc"


@pytest.mark.parametrize(
    ("get", "params", "reason"),
    [
        (cluster(stopping=[]), {}, "has no early-stopping algorithm medianstop"),
        (cluster(may_read=False), {}, "cannot be read.*set the param early_stopping"),
        (cluster(security="restricted"), {}, "restricted refuses"),
        (cluster(), {"profile": {"registry_mirror": "mirror.example.com"}}, "pull as mirror.example.com/katib"),
        (cluster(), {"profile": {"pull_secrets": "key"}}, "new service account.*set the param early_stopping"),
        (cluster(), {"early_stopping": False}, "is false"),
        (cluster(), OWN, "only with the param"),
    ],
)
def test_elsewhere_it_is_not_applicable(get, params, reason):
    with pytest.raises(NotApplicable, match=reason):
        submitted(get, **params)


@pytest.mark.parametrize("params", [{"early_stopping": True}, {"experiments": "katib_extras"}])
def test_asking_for_early_stopping_on_a_cluster_with_none_is_refused(params):
    with pytest.raises(SetupError, match=r"no early-stopping algorithm 'medianstop'\. Do without"):
        submitted(cluster(stopping=[]), **params)


def test_a_namesake_of_the_bundled_experiment_is_refused_beside_it():
    with pytest.raises(SetupError, match="Rename yours"):
        submitted(cluster(), experiments="katib_extras", early_stopping=True)


def experiment(stopped=("t",), retain=True):
    spec = {"objective": OBJECTIVE, "earlyStopping": {"algorithmName": "a"}, "trialTemplate": {"retain": retain}}
    status = {"earlyStoppedTrialList": list(stopped), "succeededTrialList": ["first"]}
    return {"kind": "Experiment", "metadata": {"name": "e"}, "spec": spec, "status": status}


def trial(rules=(RULE,), **metrics):
    observed = [{"name": name, "min": value, "max": value, "latest": value} for name, value in metrics.items()]
    return {
        "kind": "Trial",
        "metadata": {"name": "t", "uid": "1"},
        "spec": {"objective": OBJECTIVE, "earlyStoppingRules": list(rules), "primaryContainerName": "main"},
        "status": {"conditions": [{"type": "EarlyStopped", "status": "True"}], "observation": {"metrics": observed}},
    }


def test_only_the_bundled_experiment_must_have_a_trial_stopped():
    assert early_stopping.stopped_trials(experiment()) == ["Trial.kubeflow.org/t"]
    for users in (experiment(stopped=[]), experiment(retain=False)):
        with pytest.raises(NotApplicable):
            early_stopping.stopped_trials(users)
    with pytest.raises(CheckFailed, match="stopped none of the trials"):
        early_stopping.bad_trial(experiment(stopped=[]), lambda resource: None)


def test_a_stopped_trial_needs_metrics_that_meet_its_rule():
    assert early_stopping.kept_its_metrics(trial(loss="5"))
    assert not early_stopping.kept_its_metrics(trial())
    assert not early_stopping.kept_its_metrics(trial(loss="unavailable"))
    for wrongly_stopped in (trial(loss="0.3"), trial([], loss="5"), trial([RULE | {"comparison": "less"}], loss="5")):
        with pytest.raises(CheckFailed, match="give no reason"):
            early_stopping.kept_its_metrics(wrongly_stopped)


def judge_ending(state, step="2"):
    pod = {"kind": "Pod", "metadata": {"name": "p", "uid": "2", "ownerReferences": [{"uid": "1"}]}}
    pod["status"] = {"containerStatuses": [{"name": "collector", "state": {}}, {"name": "main", "state": state}]}
    return early_stopping.ended_before_its_last_step(experiment(), [trial(loss="5", step=step), pod]).summary


def test_the_program_must_really_have_ended_early():
    assert "was stopped at step 3 of 60" in judge_ending({"terminated": {"message": "step 3 of 60\n"}})
    with pytest.raises(CheckFailed, match="ran on to step 60 of 60"):
        judge_ending({"terminated": {"message": "step 60 of 60\n"}})
    with pytest.raises(CheckFailed, match="nothing shows that its program has ended"):
        judge_ending({"running": {}})
    with pytest.raises(CheckFailed, match="did not keep what it had reported"):
        judge_ending({"terminated": {"message": "step 3 of 60\n"}}, step="1")
