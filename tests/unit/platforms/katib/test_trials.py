import pytest

from nightrig.kube.evidence import Evidence, Log
from nightrig.platforms.katib import trials

SPEC = {"objective": {"type": "minimize", "objectiveMetricName": "loss"}}
FAILURE = "The best trial has no value for loss."


def observation(latest):
    return {"metrics": [{"name": "loss", "min": "unavailable", "latest": latest}]}


def causes(log, latest="", failure=FAILURE):
    trial = {"apiVersion": "kubeflow.org/v1beta1", "kind": "Trial", "metadata": {"name": "t", "uid": "1"}, "spec": SPEC}
    trial["status"] = {"observation": observation(latest), "conditions": [{"type": "Succeeded", "status": "True"}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "ownerReferences": [{"uid": "1"}]}}
    evidence = Evidence(objects=[trial, pod], logs=[Log(pod="p", container="c", text=log)])
    return [each.text for each in trials.non_numeric_metrics(evidence, failure)]


@pytest.mark.parametrize(
    ("log", "value"),
    [
        ("loss=0.3\nloss=nan val_loss=0.2", "nan"),
        ("loss = -inf, epoch=2", "-inf"),
        ("loss=tensor(0.5)\ncomputing loss: done", "tensor(0.5)"),
        ('{"loss": "NaN"}', "NaN"),
        ("loss: inf", "inf"),
    ],
)
def test_what_a_trial_printed_in_place_of_a_number_is_quoted(log, value):
    assert causes(log) == [f"Trial/t printed loss={value}, which is not a finite number."]


def test_without_its_log_the_trials_status_still_shows_it():
    assert causes("") == ["Trial/t reported a loss that is not a finite number."]


def test_a_number_silence_and_an_unrelated_failure_give_no_such_cause():
    assert not causes("loss=nan\nloss=0.3", latest="0.3")
    assert not causes("hello", latest="unavailable")
    assert not causes("loss=nan", failure="Timed out waiting for Service/e to be gone.")


@pytest.mark.parametrize("latest", ["", "-", "-nan", "Infinity", "unavailable"])
def test_the_remains_of_a_number_that_is_not_finite_are_no_value(latest):
    assert trials.display_value({"spec": SPEC}, observation(latest)) is None
