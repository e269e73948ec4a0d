"""What Katib claims, on objects altered by hand. tests/e2e/broken_platforms alters the real ones."""

import pytest

from nightrig.errors import CheckFailed, NotApplicable
from nightrig.kube.api.errors import ApiError
from nightrig.platforms.katib import checks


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
    assert not checks.succeeded_again(experiment(trials=3), before)
    assert checks.succeeded_again(experiment(trials=3, restarted=True), before)
    with pytest.raises(CheckFailed, match="without running another trial"):
        checks.succeeded_again(experiment(trials=2, restarted=True), before)


def test_a_failure_after_the_restart_is_not_the_restarts():
    def failed(**options):
        body = experiment(**options)
        body["status"]["conditions"][0]["type"] = "Failed"
        return body

    assert not checks.failed_without_restarting(failed(restarted=True))
    with pytest.raises(CheckFailed, match="Experiment/e failed"):
        checks.failed_without_restarting(failed())


def test_an_experiments_claims_are_checked():
    with pytest.raises(CheckFailed, match="no value for loss"):
        checks.has_its_metric(experiment(best="unavailable"), [], "e", experiment())
    with pytest.raises(CheckFailed, match="but 1 are complete"):
        checks.completed_its_trials(experiment(trialsSucceeded=1))
    with pytest.raises(CheckFailed, match="claims to have reached its goal"):
        checks.reached_its_goal(experiment("ExperimentGoalReached"))
    assert checks.completed_its_trials(experiment(trialsSucceeded=1, trialsEarlyStopped=1))


def test_an_architecture_search_may_have_text_for_its_objective():
    assert "Genotype(a)" in checks.has_its_metric(experiment(best="Genotype(a)"), [], "e", experiment()).summary


def test_a_suggestion_that_still_runs_does_not_fit_never():
    running = {"status": {"conditions": [{"type": "Running", "status": "True"}]}}
    assert not checks.fits_resume_policy(running, experiment())
    assert not checks.fits_resume_policy({}, experiment())


def trial(name, loss, state="Succeeded"):
    status = experiment(best=loss)["status"]["currentOptimalTrial"] | {
        "conditions": [{"type": state, "status": "True"}]
    }
    return {"kind": "Trial", "metadata": {"name": name, "creationTimestamp": name}, "status": status}


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        ([trial("a", "0.5"), trial("b", "0.4")], "Trial/b did better"),
        ([trial("a", "0.6"), trial("b", "0.7")], "Trial/a has 0.6"),
        ([trial("b", "0.7")], "not among the Trials"),
    ],
)
def test_the_best_trial_must_be_the_best_of_those_that_had_ended(trials, message):
    finished = experiment(succeededTrialList=["a", "b"])
    finished["status"]["currentOptimalTrial"]["bestTrialName"] = "a"
    assert checks.names_the_best_trial(finished, [trial("a", "0.5"), trial("later", "0.1")], "e", finished)
    with pytest.raises(CheckFailed, match=message):
        checks.names_the_best_trial(finished, trials, "e", finished)


def test_admission_may_fill_in_anything_but_a_goal():
    stored, submitted = experiment(), experiment()
    stored["spec"] |= {"maxFailedTrialCount": 3, "resumePolicy": "Never"}
    assert checks.is_as_submitted(stored, submitted)
    del submitted["spec"]["objective"]["goal"]
    with pytest.raises(CheckFailed, match=r"Admission changed spec\.objective\.goal"):
        checks.is_as_submitted(stored, submitted)


def test_the_counters_must_match_the_trials():
    finished = experiment(trialsSucceeded=2)
    assert checks.ran_its_trials(finished, [trial("a", "1"), trial("b", "1", "EarlyStopped")])
    with pytest.raises(CheckFailed, match="owns 1 complete Trials"):
        checks.ran_its_trials(finished, [trial("a", "1"), trial("b", "1", "Failed")])


@pytest.mark.parametrize(("algorithm", "outcome"), [("grid", NotApplicable), ("random", CheckFailed)])
def test_only_a_finite_search_may_run_out_of_suggestions(algorithm, outcome):
    finished = experiment("ExperimentSuggestionEndReached")
    finished["spec"]["algorithm"] = {"algorithmName": algorithm}
    with pytest.raises(outcome):
        checks.completed_its_trials(finished)


def test_the_claim_must_be_bound_and_the_same_as_before_the_resume():
    def claim(uid, phase="Bound"):
        return {"kind": "PersistentVolumeClaim", "metadata": {"name": "e", "uid": uid}, "status": {"phase": phase}}

    assert checks.is_the_same_claim(claim("1"), claim("1"))
    with pytest.raises(CheckFailed, match="replaced by a new claim"):
        checks.is_the_same_claim(claim("2"), claim("1"))
    with pytest.raises(CheckFailed, match="it is Lost"):
        checks.is_the_same_claim(claim("1", "Lost"), claim("1"))


def test_a_pod_is_left_behind_only_if_its_owner_is():
    def left_with(job):
        def get(resource, selector=""):
            if resource == "Job.batch/t" and isinstance(job, ApiError):
                raise job
            return {"pods": [pod], "Job.batch/t": job}.get(resource, [] if selector else None)

        return checks.left_nothing(finished, get)

    finished, owner = experiment(), {"apiVersion": "batch/v1", "kind": "Job", "name": "t", "uid": "1"}
    finished["spec"]["algorithm"] = {"algorithmName": "random"}
    pod = {"kind": "Pod", "metadata": {"name": "t-x", "ownerReferences": [owner]}}
    assert left_with(None) == left_with(ApiError(403, "forbidden"))
    with pytest.raises(CheckFailed, match="left Job/t behind"):
        left_with({"kind": "Job", "metadata": {"name": "t", "uid": "1"}})


def test_the_bundled_experiment_with_a_goal_may_not_end_at_its_limit():
    assert "goal is reached" in checks.ended_at_its_goal(experiment("ExperimentGoalReached", best="0.1"))
    with pytest.raises(CheckFailed, match="ended with ExperimentMaxTrialsReached"):
        checks.ended_at_its_goal(experiment())
