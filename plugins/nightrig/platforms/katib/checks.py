"""Judge an Experiment, its Trials and its Suggestion, in the order of the checks."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nightrig.errors import CheckFailed, NotApplicable
from nightrig.kube import objects
from nightrig.kube.api.errors import ignore_status
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import described_as
from nightrig.measurements import measure
from nightrig.platforms.katib import trials
from nightrig.platforms.katib.spec import INJECTION_LABEL, SUGGESTION, TRIAL
from nightrig.reports.exhibits import Passed

_BUDGET = ("maxTrialCount", "parallelTrialCount")
_CHECKED_FIELDS = (
    *_BUDGET,
    "maxFailedTrialCount",
    "resumePolicy",
    "algorithm.algorithmName",
    "objective.type",
    "objective.objectiveMetricName",
    "objective.goal",
)
_AT_THE_LIMIT, _AT_THE_GOAL = "ExperimentMaxTrialsReached", "ExperimentGoalReached"
_EXHAUSTED, _FINITE_ALGORITHMS = "ExperimentSuggestionEndReached", ("grid", "hyperband")
_EXPERIMENT_LABEL = "katib.kubeflow.org/experiment"


def has_injection_label(namespace: str, get: Callable[..., Any]) -> str:
    """Require the label that has Katib inject its metrics collector."""
    value = objects.get_in(get(f"namespace/{namespace}"), "metadata", "labels", INJECTION_LABEL)
    if value != "enabled":
        raise CheckFailed(
            f"Namespace {namespace} does not let Katib inject its metrics collector. "
            f"Run: kubectl label --overwrite namespace {namespace} {INJECTION_LABEL}=enabled",
            expected=f"{INJECTION_LABEL}=enabled",
            last_seen="no such label" if value is None else f"{INJECTION_LABEL}={value}",
        )
    return f"Namespace {namespace} has {INJECTION_LABEL}=enabled."


def is_as_submitted(stored: Object, manifest: Object) -> str:
    """Fail if admission changed a field that later checks rely on. It may fill in any of them but the goal."""
    fields = [each for each in _CHECKED_FIELDS if each == "objective.goal" or _field(manifest, each) not in (None, "")]
    _require_spec(stored, {each: _field(manifest, each) for each in fields})
    return f"{objects.title(stored)} was accepted, with its objective, algorithm, budget and resume policy."


def has_failed(experiment: Object) -> bool:
    """Raise `CheckFailed` if the Experiment has failed. Katib's own message omits trials that reported no metric."""
    if not objects.is_true(experiment, "Failed"):
        return False
    failed = objects.condition(experiment, "Failed") or {}
    why = f"Failed=True ({failed.get('reason')}: {objects.shortened(str(failed.get('message')), 300)})"
    if unavailable := _count(experiment, "trialMetricsUnavailable"):
        metric = experiment["spec"]["objective"]["objectiveMetricName"]
        why += f". Katib got no value for the metric {metric} from {unavailable} of its trials."
    raise CheckFailed(f"{objects.title(experiment)} failed: {why}")


def one_more_trial(experiment: Object, resume: bool) -> Object:
    """Return the patch that resumes an Experiment. Its values are absolute, so a repeat changes nothing."""
    if _policy(experiment) == "Never":
        raise NotApplicable("the Experiment's resumePolicy is Never")
    if not resume:
        raise NotApplicable("the Experiment is resumed only with the param resume_all")
    if _reason(experiment) != _AT_THE_LIMIT:
        raise NotApplicable(f"the Experiment ended with {_reason(experiment)}, after which Katib allows no resuming")
    return {"spec": {field: experiment["spec"][field] + 1 for field in _BUDGET}}


def has_a_raised_budget(patched: Object, before: Object) -> str:
    """Require a budget of one more trial than before."""
    _require_spec(patched, {each: _field(before, each) + 1 for each in _BUDGET})
    return f"{objects.title(patched)} may now run {_field(patched, 'maxTrialCount')} trials."


@described_as("Restarting=True, with the reason ExperimentRestarting")
def restarted(experiment: Object) -> bool:
    return objects.is_true(experiment, "Restarting") and _reason(experiment, "Restarting") == "ExperimentRestarting"


def failed_without_restarting(experiment: Object) -> bool:
    """Like `has_failed`, but leave a failure after the restart to the next check."""
    return not restarted(experiment) and has_failed(experiment)


@described_as("Succeeded=True, with more trials than before the resume")
def succeeded_again(experiment: Object, before: Object) -> bool:
    # Until it restarts, Succeeded is still that of the first round.
    if not (restarted(experiment) and objects.is_true(experiment, "Succeeded")):
        return False
    if _count(experiment, "trials") <= _count(before, "trials"):
        raise CheckFailed(f"{objects.title(experiment)} succeeded again without running another trial.")
    return True


def names_the_best_trial(experiment: Object, dependants: Sequence[Object], name: str, before: Object) -> Passed:
    """Compare the best trial in the Experiment's status with the Trials themselves."""
    passed = has_its_metric(experiment, dependants, name, before)
    best, found = experiment["status"]["currentOptimalTrial"], _trials(dependants)
    best_name, claimed = best.get("bestTrialName"), trials.objective(experiment, best.get("observation"))
    if best_name not in found:
        raise CheckFailed(
            f"The best trial, {best_name}, is not among the Trials that {objects.title(experiment)} owns.",
            last_seen=", ".join(found) or "no Trials",
        )
    assigned = _parameters(found[best_name].get("spec"))
    if _parameters(best) != assigned:
        raise CheckFailed(
            f"The best parameters are not those of the best trial, Trial/{best_name}.",
            expected=objects.brief(assigned),
            last_seen=objects.brief(_parameters(best)),
        )
    # Only these had ended, and had their final values, when the status was written.
    ended = [each for each in experiment["status"].get("succeededTrialList") or [] if each in found]
    values = {
        each: trials.objective(experiment, objects.get_in(found[each], "status", "observation")) for each in ended
    }
    if values.get(best_name, claimed) != claimed:
        raise CheckFailed(f"The best trial is said to have {claimed}, but Trial/{best_name} has {values[best_name]}.")
    for rival, value in values.items():
        if value is not None and claimed is not None and trials.is_better(experiment, value, claimed):
            raise CheckFailed(f"The best trial is said to have {claimed}, but Trial/{rival} did better, with {value}.")
    return passed


def has_its_metric(experiment: Object, dependants: Sequence[Object], name: str, before: Object) -> Passed:
    metric = experiment["spec"]["objective"]["objectiveMetricName"]
    best = objects.get_in(experiment, "status", "currentOptimalTrial") or {}
    value = trials.display_value(experiment, best.get("observation"))
    if value is None:
        raise CheckFailed(
            f"The best trial has no value for {metric}.",
            expected=f"a value for {metric} in status.currentOptimalTrial",
            last_seen=objects.brief(best.get("observation"), 400),
        )
    if not isinstance(value, str):
        is_minimized = experiment["spec"]["objective"]["type"] == "minimize"
        measure(objects.shortened(f"best {metric}", 100), value, worse="higher" if is_minimized else "lower")
    exhibits = trials.exhibits(name, experiment, dependants, first_round=_count(before, "trials"))
    summary = f"The best trial is {best.get('bestTrialName')}, with {metric} {value}."
    if not_numbers := [name for name, each in _trials(dependants).items() if trials.reported_no_number(each)]:
        summary += f" The last {metric} of {objects.shortened(', '.join(not_numbers), 300)} is not a number."
    return Passed(summary, exhibits)


def ran_its_trials(experiment: Object, dependants: Sequence[Object]) -> str:
    """Compare the Experiment's count of complete trials with the Trials themselves."""
    summary, found = completed_its_trials(experiment), _trials(dependants).values()
    complete = sum(objects.is_true(each, "Succeeded") or objects.is_true(each, "EarlyStopped") for each in found)
    if complete != (limit := experiment["spec"]["maxTrialCount"]):
        raise CheckFailed(
            f"The Experiment counts {limit} complete trials, but owns {complete} complete Trials.",
            last_seen="\n".join(f"{objects.title(each)}: {objects.state(each)}" for each in found) or "no Trials",
        )
    return summary


def completed_its_trials(experiment: Object) -> str:
    _require_known_reason(experiment)
    _applies_only_to(experiment, _AT_THE_LIMIT)
    complete = _count(experiment, "trialsSucceeded") + _count(experiment, "trialsEarlyStopped")
    limit = experiment["spec"].get("maxTrialCount")
    if complete != limit:
        raise CheckFailed(
            f"The Experiment claims to have reached its limit of {limit} trials, but {complete} are complete.",
            last_seen=objects.state(experiment),
        )
    return f"All {limit} trials succeeded or were stopped early."


def reached_its_goal(experiment: Object) -> str:
    """Compare the Experiment's claim about its goal with its best trial."""
    _require_goal_not_met(experiment)
    _applies_only_to(experiment, _AT_THE_GOAL)
    objective = experiment["spec"]["objective"]
    field, sign = ("min", 1) if objective["type"] == "minimize" else ("max", -1)
    observation = objects.get_in(experiment, "status", "currentOptimalTrial", "observation")
    value, goal = trials.metric_value(observation, objective["objectiveMetricName"], field), objective.get("goal")
    found = f"the {field} of {objective['objectiveMetricName']} is {value}, and the goal is {goal}"
    if value is None or goal is None or sign * value > sign * float(goal):
        raise CheckFailed(f"The Experiment claims to have reached its goal, but {found}.")
    return f"The goal is reached: {found}."


def ended_at_its_goal(experiment: Object) -> str:
    """Like `reached_its_goal`, for the bundled Experiment that must reach it."""
    try:
        return reached_its_goal(experiment)
    except NotApplicable:
        raise CheckFailed(
            f"The first trial of {objects.title(experiment)} meets its goal, but it ended with {_reason(experiment)}.",
            expected=_AT_THE_GOAL,
            last_seen=objects.state(experiment),
        ) from None


def suggestion(experiment: Object) -> str:
    """Return the Experiment's Suggestion, as `kind/name`."""
    return f"{SUGGESTION}/{objects.name(experiment)}"


@described_as("Running and not Succeeded under LongRunning, and the reverse under other policies")
def fits_resume_policy(suggestion: Object, experiment: Object) -> bool:
    keeps_running = _policy(experiment) == "LongRunning"
    states = objects.is_true(suggestion, "Running"), objects.is_true(suggestion, "Succeeded")
    return states == (keeps_running, not keeps_running)


def suggestion_service(experiment: Object) -> list[str]:
    """Return the Suggestion's Deployment and Service, each as `kind/name`."""
    if _policy(experiment) == "LongRunning":
        raise NotApplicable("LongRunning keeps the Deployment and the Service")
    return [f"{kind}/{_service_name(experiment)}" for kind in ("Deployment.apps", "Service")]


def suggestion_volume(experiment: Object) -> str:
    """Return the Suggestion's volume claim, as `kind/name`."""
    if _policy(experiment) != "FromVolume":
        raise NotApplicable(f"{_policy(experiment)} has no volume")
    return f"PersistentVolumeClaim/{_service_name(experiment)}"


def is_bound(claim: Object) -> str:
    """Require a claim that is Bound and is not being deleted."""
    if objects.is_terminating(claim):
        raise CheckFailed(f"{objects.title(claim)} is being deleted.")
    if (phase := objects.get_in(claim, "status", "phase")) != "Bound":
        raise CheckFailed(f"{objects.title(claim)} has no volume: it is {phase}, not Bound.")
    return f"{objects.title(claim)} is still there."


def is_the_same_claim(claim: Object, earlier: Object) -> str:
    """Fail if the claim was replaced. On resuming, Katib silently replaces a lost claim with an empty one."""
    if objects.uid(claim) != objects.uid(earlier):
        raise CheckFailed(f"{objects.title(claim)} was replaced by a new claim, so the Suggestion's state was lost.")
    return is_bound(claim)


def left_nothing(experiment: Object, get: Callable[..., Any]) -> str:
    """Look by name and label for what Katib created without an ownerReference, which deleting would miss."""
    roots = {objects.title(root) for each in _created_for(experiment, get) for root in _unowned_roots(each, get)}
    if roots:
        raise CheckFailed(
            f"{objects.title(experiment)} is gone, but left {', '.join(sorted(roots))} behind.",
            expected="an ownerReference that leads to the Experiment, on all that Katib made for it",
            last_seen="no ownerReference, so nothing will ever remove it",
        )
    return f"Nothing with the name or the label of {objects.title(experiment)} is left."


def _require_spec(stored: Object, wanted: Object) -> None:
    if changed := [name for name, value in wanted.items() if _field(stored, name) != value]:
        raise CheckFailed(
            f"Admission changed {', '.join(f'spec.{name}' for name in changed)} of {objects.title(stored)}. "
            "Look for a mutating admission policy or webhook.",
            expected=objects.brief({name: wanted[name] for name in changed}),
            last_seen=objects.brief({name: _field(stored, name) for name in changed}),
        )


def _require_known_reason(experiment: Object) -> None:
    """Fail for an unknown reason. It would make both K8 and K9 not applicable, and so pass."""
    may_run_out = objects.get_in(experiment, "spec", "algorithm", "algorithmName") in _FINITE_ALGORITHMS
    if _reason(experiment) not in (_AT_THE_LIMIT, _AT_THE_GOAL, *[_EXHAUSTED] * may_run_out):
        raise CheckFailed(
            f"The Experiment ended with {_reason(experiment)}, neither at its trial limit nor at its goal.",
            expected=f"{_AT_THE_LIMIT} or {_AT_THE_GOAL}",
            last_seen=objects.state(experiment),
        )


def _require_goal_not_met(experiment: Object) -> None:
    """Fail if it met its goal but ended at its limit. Only a trial that was stopped early can report that late."""
    goal = experiment["spec"]["objective"].get("goal")
    value = trials.objective(experiment, objects.get_in(experiment, "status", "currentOptimalTrial", "observation"))
    if _reason(experiment) != _AT_THE_LIMIT or _count(experiment, "trialsEarlyStopped"):
        return
    if goal is not None and value is not None and not trials.is_better(experiment, float(goal), value):
        raise CheckFailed(f"The best value, {value}, meets the goal of {goal}, but the reason is {_AT_THE_LIMIT}.")


def _applies_only_to(experiment: Object, reason: str) -> None:
    if _reason(experiment) != reason:
        raise NotApplicable(f"the Experiment ended with {_reason(experiment)}")


def _created_for(experiment: Object, get: Callable[..., Any]) -> list[Object]:
    service = _service_name(experiment)
    named = [f"{kind}/{service}" for kind in ("Deployment.apps", "Service", "PersistentVolumeClaim")]
    selector = f"{_EXPERIMENT_LABEL}={objects.name(experiment)}"
    labelled = [each for kind in (TRIAL, "pods") for each in get(kind, selector=selector)]
    return [*filter(None, map(get, [suggestion(experiment), *named])), *labelled]


def _unowned_roots(obj: Object, get: Callable[..., Any], depth: int = 5) -> Iterator[Object]:
    """Yield the objects without an owner, itself included, that keep `obj` from being garbage-collected."""
    if objects.is_terminating(obj):
        return
    if not objects.owners(obj):
        yield obj
    if not depth:
        return
    for reference in objects.owners(obj):
        with ignore_status(403):  # The user need not be able to read ReplicaSets, or the trials' own kind.
            owner = get(f"{objects.group_kind(reference)}/{reference['name']}")
            if owner and objects.uid(owner) == reference["uid"]:
                yield from _unowned_roots(owner, get, depth - 1)


def _service_name(experiment: Object) -> str:
    return f"{objects.name(experiment)}-{experiment['spec']['algorithm']['algorithmName']}"


def _policy(experiment: Object) -> str:
    return str(experiment["spec"].get("resumePolicy") or "Never")


def _reason(experiment: Object, condition: str = "Succeeded") -> str:
    return str((objects.condition(experiment, condition) or {}).get("reason"))


def _count(experiment: Object, counter: str) -> int:
    return int(objects.get_in(experiment, "status", counter) or 0)


def _field(experiment: Object, name: str) -> Any:
    return objects.get_in(experiment, "spec", *name.split("."))


def _parameters(holder: Object | None) -> dict[str, str]:
    return {each.get("name"): each.get("value") for each in objects.get_in(holder, "parameterAssignments") or []}


def _trials(dependants: Sequence[Object]) -> dict[str, Object]:
    return {objects.name(each): each for each in dependants if each["kind"] == "Trial"}
