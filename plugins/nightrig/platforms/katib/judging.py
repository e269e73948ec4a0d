"""What a finished Experiment, its Suggestion and their dependants must look like."""

from collections.abc import Callable, Sequence
from typing import Any

from nightrig.errors import CheckFailed, NotApplicable
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.platforms.katib import INJECTION_LABEL, trials
from nightrig.reports.exhibits import Passed

_AT_THE_LIMIT, _AT_THE_GOAL = "ExperimentMaxTrialsReached", "ExperimentGoalReached"
_EXHAUSTED, _EXHAUSTIBLE = "ExperimentSuggestionEndReached", ("grid", "hyperband")


def injects_collectors(namespace: str, get: Callable[..., Any]) -> str:
    value = objects.get_in(get(f"namespace/{namespace}"), "metadata", "labels", INJECTION_LABEL)
    if value != "enabled":
        raise CheckFailed(
            f"Namespace {namespace} does not let Katib inject its metrics collector. "
            f"Run: kubectl label --overwrite namespace {namespace} {INJECTION_LABEL}=enabled",
            expected=f"{INJECTION_LABEL}=enabled",
            last_seen="no such label" if value is None else f"{INJECTION_LABEL}={value}",
        )
    return f"Namespace {namespace} has {INJECTION_LABEL}=enabled."


def has_failed(experiment: Object) -> bool:
    """Katib's own message blames the failure budget, also where trials ended well and reported nothing."""
    failed = objects.condition(experiment, "Failed") or {}
    if failed.get("status") != "True":
        return False
    why = f"Failed=True ({failed.get('reason')}: {objects.shortened(str(failed.get('message')), 300)})"
    if silent := _count(experiment, "trialMetricsUnavailable"):
        metric = experiment["spec"]["objective"]["objectiveMetricName"]
        why += f". Katib got no value for the metric {metric} from {silent} of its trials."
    raise CheckFailed(f"{objects.title(experiment)} failed: {why}")


def one_more_trial(experiment: Object, resume: bool) -> Object:
    """The patch that resumes an Experiment. Its values are absolute, so a repeat changes nothing."""
    if _policy(experiment) == "Never":
        raise NotApplicable("its resumePolicy is Never")
    if not resume:
        raise NotApplicable("it is resumed only with the param resume_all")
    if _reason(experiment) != _AT_THE_LIMIT:
        raise NotApplicable(f"it ended with {_reason(experiment)}, after which Katib allows no resuming")
    return {"spec": {field: experiment["spec"][field] + 1 for field in ("maxTrialCount", "parallelTrialCount")}}


def restarted(experiment: Object) -> bool:
    """Restarting=True, with the reason ExperimentRestarting"""
    condition = objects.condition(experiment, "Restarting") or {}
    return (condition.get("status"), condition.get("reason")) == ("True", "ExperimentRestarting")


def failed_without_restarting(experiment: Object) -> bool:
    """A failure after the restart belongs to the next check, however late this one looks."""
    return not restarted(experiment) and has_failed(experiment)


def succeeded_again(experiment: Object, before: Object) -> bool:
    """Succeeded=True, with more trials than before the resume"""
    if not (restarted(experiment) and is_true(experiment, "Succeeded")):  # Until it restarts, the old success stands.
        return False
    if _count(experiment, "trials") <= _count(before, "trials"):
        raise CheckFailed(f"{objects.title(experiment)} succeeded again without running another trial.")
    return True


def has_its_metric(experiment: Object, dependants: Sequence[Object], name: str, before: Object) -> Passed:
    metric = experiment["spec"]["objective"]["objectiveMetricName"]
    best = objects.get_in(experiment, "status", "currentOptimalTrial") or {}
    value = trials.shown(experiment, best.get("observation"))
    if value is None:
        raise CheckFailed(
            f"The best trial has no value for {metric}.",
            expected=f"a value for {metric} in status.currentOptimalTrial",
            last_seen=objects.brief(best.get("observation"), 400),
        )
    exhibits = trials.exhibits(name, experiment, dependants, first_round=_count(before, "trials"))
    return Passed(f"The best trial is {best.get('bestTrialName')}, with {metric} {value}.", exhibits)


def completed_its_trials(experiment: Object) -> str:
    _insist_on_a_reason_to_end(experiment)
    _only_if_ended_with(experiment, _AT_THE_LIMIT)
    complete = _count(experiment, "trialsSucceeded") + _count(experiment, "trialsEarlyStopped")
    limit = experiment["spec"].get("maxTrialCount")
    if complete != limit:
        raise CheckFailed(
            f"It claims to have reached its limit of {limit} trials, but {complete} are complete.",
            last_seen=objects.state(experiment),
        )
    return f"All {limit} trials succeeded or were stopped early."


def reached_its_goal(experiment: Object) -> str:
    _refuse_an_overlooked_goal(experiment)
    _only_if_ended_with(experiment, _AT_THE_GOAL)
    objective = experiment["spec"]["objective"]
    field, sign = ("min", 1) if objective["type"] == "minimize" else ("max", -1)
    observation = objects.get_in(experiment, "status", "currentOptimalTrial", "observation")
    value, goal = trials.reading(observation, objective["objectiveMetricName"], field), objective.get("goal")
    found = f"the {field} of {objective['objectiveMetricName']} is {value}, and the goal is {goal}"
    if value is None or goal is None or sign * value > sign * float(goal):
        raise CheckFailed(f"It claims to have reached its goal, but {found}.")
    return f"The goal is reached: {found}."


def suggestion(experiment: Object) -> str:
    return f"Suggestion.kubeflow.org/{objects.name(experiment)}"


def fits_the_policy(suggestion: Object, experiment: Object) -> bool:
    """Running and not Succeeded under LongRunning, and the reverse under other policies"""
    keeps_running = _policy(experiment) == "LongRunning"
    return (is_true(suggestion, "Running"), is_true(suggestion, "Succeeded")) == (keeps_running, not keeps_running)


def suggestion_service(experiment: Object) -> list[str]:
    if _policy(experiment) == "LongRunning":
        raise NotApplicable("LongRunning keeps them")
    return [f"{kind}/{service_name(experiment)}" for kind in ("Deployment.apps", "Service")]


def suggestion_volume(experiment: Object) -> str:
    if _policy(experiment) != "FromVolume":
        raise NotApplicable(f"{_policy(experiment)} has no volume")
    return f"PersistentVolumeClaim/{service_name(experiment)}"


def stays(claim: Object) -> str:
    if objects.is_terminating(claim):
        raise CheckFailed(f"{objects.title(claim)} is being deleted.")
    if (phase := objects.get_in(claim, "status", "phase")) != "Bound":
        raise CheckFailed(f"{objects.title(claim)} has no volume: it is {phase}, not Bound.")
    return f"{objects.title(claim)} is still there."


def _insist_on_a_reason_to_end(experiment: Object) -> None:
    """Any other would make both K8 and K9 not applicable, and so let every ending pass."""
    may_run_out = objects.get_in(experiment, "spec", "algorithm", "algorithmName") in _EXHAUSTIBLE
    if _reason(experiment) not in (_AT_THE_LIMIT, _AT_THE_GOAL, *[_EXHAUSTED] * may_run_out):
        raise CheckFailed(
            f"It ended with {_reason(experiment)}, neither at its trial limit nor at its goal.",
            expected=f"{_AT_THE_LIMIT} or {_AT_THE_GOAL}",
            last_seen=objects.state(experiment),
        )


def _refuse_an_overlooked_goal(experiment: Object) -> None:
    """Katib looks at the goal before the limit. Only a trial that was stopped early can report after that."""
    goal = experiment["spec"]["objective"].get("goal")
    value = trials.objective(experiment, objects.get_in(experiment, "status", "currentOptimalTrial", "observation"))
    if _reason(experiment) != _AT_THE_LIMIT or _count(experiment, "trialsEarlyStopped"):
        return
    if goal is not None and value is not None and not trials.is_better(experiment, float(goal), value):
        raise CheckFailed(f"Its best value, {value}, meets the goal of {goal}, but it ended with {_AT_THE_LIMIT}.")


def _only_if_ended_with(experiment: Object, reason: str) -> None:
    if _reason(experiment) != reason:
        raise NotApplicable(f"it ended with {_reason(experiment)}")


def service_name(experiment: Object) -> str:
    return f"{objects.name(experiment)}-{experiment['spec']['algorithm']['algorithmName']}"


def _policy(experiment: Object) -> str:
    return str(experiment["spec"].get("resumePolicy") or "Never")


def _reason(experiment: Object) -> str:
    return str((objects.condition(experiment, "Succeeded") or {}).get("reason"))


def is_true(obj: Object, condition: str) -> bool:
    return (objects.condition(obj, condition) or {}).get("status") == "True"


def _count(experiment: Object, counter: str) -> int:
    return int(objects.get_in(experiment, "status", counter) or 0)
