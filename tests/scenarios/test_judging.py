"""The judgements that a healthy controller never provokes, on objects altered by hand."""

import pytest

from nightrig.checks import appwrapper, mpijob
from nightrig.checks.katib import judging
from nightrig.errors import CheckFailed

JOB = {"kind": "MPIJob", "metadata": {"name": "j", "uid": "1"}}
PI = "Rank 0 on host j-worker-0\nRank 1 on host j-worker-1.j.ns\npi is approximately 3.1410\n"


def part(title, owner="1", labels=None, **spec):
    kind, name = title.split("/")
    metadata = {"name": name, "labels": labels or {}, "ownerReferences": [{"uid": owner, "controller": True}]}
    return {"kind": kind, "metadata": metadata, "spec": spec}


def family(*replacements):
    def pod(name, role, *volumes):
        return part(f"Pod/{name}", labels={"job": "j", "training.kubeflow.org/job-role": role}, volumes=volumes)

    ssh, config = {"secret": {"secretName": "j-ssh"}}, {"configMap": {"name": "j-config"}}
    parts = [
        *map(part, mpijob.parts_of("j")),
        part("Service/j", clusterIP="None", selector={"job": "j"}),
        pod("j-launcher-x", "launcher", ssh, config),
        *(pod(f"j-worker-{index}", "worker", ssh) for index in range(2)),
        *replacements,
    ]
    return list({(each["kind"], each["metadata"]["name"]): each for each in parts}.values())


@pytest.mark.parametrize(
    ("judge", "altered", "message"),
    [
        (mpijob.controls_its_parts, part("Secret/j-ssh", owner="2"), "does not control Secret/j-ssh"),
        (mpijob.controls_its_parts, part("Service/j", clusterIP="10.0.0.1"), "not headless"),
        (mpijob.is_wired, part("Service/j", selector={"job": "other"}), "does not select"),
        (
            mpijob.is_wired,
            part("Pod/j-worker-0", labels={"job": "j", "training.kubeflow.org/job-role": "worker"}),
            "no secret volume",
        ),
        (mpijob.keeps_the_rest, part("Job/j-launcher", owner="2"), "does not control Job/j-launcher"),
    ],
)
def test_an_mpijob_with_a_wrong_part_fails(judge, altered, message):
    assert judge(JOB, family())
    with pytest.raises(CheckFailed, match=message):
        judge(JOB, family(altered))


@pytest.mark.parametrize(
    ("log", "message"),
    [(PI.replace("worker-1", "worker-0"), "both workers"), (PI.replace("3.14", "2.14"), "wrong"), ("", "both workers")],
)
def test_pi_must_be_right_and_from_both_workers(log, message):
    assert "3.1410" in mpijob.computed_pi(JOB, family(), {"j-launcher-x": PI}).summary
    with pytest.raises(CheckFailed, match=message):
        mpijob.computed_pi(JOB, family(), {"j-launcher-x": log})


def experiment(reason="ExperimentMaxTrialsReached", best="0.5", restarted=False, **status):
    conditions = [{"type": "Succeeded", "status": "True", "reason": reason}]
    conditions += [{"type": "Restarting", "status": "True", "reason": "ExperimentRestarting"}] * restarted
    observation = {"metrics": [{"name": "loss", "min": best, "max": best, "latest": best}]}
    return {
        "kind": "Experiment",
        "metadata": {"name": "e"},
        "spec": {"maxTrialCount": 2, "objective": {"type": "minimize", "goal": 0.1, "objectiveMetricName": "loss"}},
        "status": {"conditions": conditions, "currentOptimalTrial": {"observation": observation}, **status},
    }


def test_the_success_from_before_a_resume_does_not_count():
    before = experiment(trials=2)
    assert not judging.succeeded_again(experiment(trials=3), before)
    assert judging.succeeded_again(experiment(trials=3, restarted=True), before)
    with pytest.raises(CheckFailed, match="without running another trial"):
        judging.succeeded_again(experiment(trials=2, restarted=True), before)


def test_an_experiments_claims_are_checked():
    with pytest.raises(CheckFailed, match="no value for loss"):
        judging.has_its_metric(experiment(best="unavailable"), [], "e", experiment())
    with pytest.raises(CheckFailed, match="but 1 are complete"):
        judging.completed_its_trials(experiment(trialsSucceeded=1))
    with pytest.raises(CheckFailed, match="claims to have reached its goal"):
        judging.reached_its_goal(experiment("ExperimentGoalReached"))
    assert judging.completed_its_trials(experiment(trialsSucceeded=1, trialsEarlyStopped=1))


def test_an_architecture_search_may_have_text_for_its_objective():
    assert "Genotype(a)" in judging.has_its_metric(experiment(best="Genotype(a)"), [], "e", experiment()).summary


def test_a_suggestion_that_still_runs_does_not_fit_never():
    running = {"status": {"conditions": [{"type": "Running", "status": "True"}]}}
    assert not judging.fits_the_policy(running, experiment())
    assert not judging.fits_the_policy({}, experiment())


@pytest.mark.parametrize("log", ["", "accuracy=nan", "accuracy=93", "accuracy=0.99\naccuracy=0.2"])
def test_only_the_last_real_accuracy_can_pass(log):
    with pytest.raises(CheckFailed):
        appwrapper.is_accurate(JOB, {"pod": log}, {"accuracy_floor": 0.85})
