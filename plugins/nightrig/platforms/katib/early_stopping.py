"""Judge early stopping: the stopped trials of any Experiment, and the bundled one in which a trial must be stopped."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from nightrig.errors import CheckFailed, NotApplicable
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import described_as
from nightrig.platforms.katib import trials
from nightrig.platforms.katib.spec import TRIAL
from nightrig.reports.exhibits import Passed

_LAST_STEP = re.compile(r"step (\d+) of (\d+)")  # The bundled trial's termination message.


def stopped_trials(experiment: Object) -> list[str]:
    """Return the Trials that were stopped early, each as `kind/name`. An Experiment need not have any."""
    if not experiment["spec"].get("earlyStopping"):
        raise NotApplicable("the Experiment has no early stopping")
    if not (names := _listed(experiment, "earlyStopped")):
        raise NotApplicable("no trial happened to be stopped")
    if not objects.get_in(experiment, "spec", "trialTemplate", "retain"):
        raise NotApplicable("without trialTemplate.retain, Katib never reads the metrics of a stopped trial")
    return [f"{TRIAL}/{name}" for name in names]


def bad_trial(experiment: Object, get: Callable[..., Any]) -> list[str]:
    """Like `stopped_trials`, for the bundled Experiment: of its two trials, exactly one must have been stopped."""
    stopped, succeeded = _listed(experiment, "earlyStopped"), _listed(experiment, "succeeded")
    if len(stopped) == len(succeeded) == 1:
        return stopped_trials(experiment)
    found = filter(None, (get(f"{TRIAL}/{name}") for name in (*succeeded, *stopped)))
    raise CheckFailed(
        f"Katib stopped {len(stopped) or 'none'} of the trials of {objects.title(experiment)} early.",
        expected="the first trial to succeed, and the second to get a rule and be stopped",
        last_seen="\n".join(f"{objects.title(each)}, with {_rules(each)}: {objects.state(each)}" for each in found),
    )


@described_as("EarlyStopped, with a value for its objective metric")
def kept_its_metrics(trial: Object) -> bool:
    """Whether a stopped trial's metrics have arrived. Raise `CheckFailed` if they give no reason to stop it."""
    observation = objects.get_in(trial, "status", "observation")
    if not objects.is_true(trial, "EarlyStopped") or trials.display_value(trial, observation) is None:
        return False
    if not (rules := trial["spec"].get("earlyStoppingRules")) or any(_never_met(each, observation) for each in rules):
        raise CheckFailed(
            f"{objects.title(trial)} was stopped, but its metrics give no reason for that.",
            expected=f"metrics that meet its rules; it has {_rules(trial)}",
            last_seen=objects.brief(observation, 400),
        )
    return True


def ended_before_its_last_step(experiment: Object, dependants: Sequence[Object]) -> Passed:
    """Require of the bundled Experiment's stopped trial that its program really ended, and its reports were kept."""
    (name,) = _listed(experiment, "earlyStopped")
    trial = next((each for each in dependants if objects.title(each) == f"Trial/{name}"), None)
    if trial is None:
        raise CheckFailed(f"Trial/{name} is said to be stopped, but {objects.title(experiment)} does not own it.")
    state = _primary_container_state(trial, dependants)
    if not (progress := _LAST_STEP.search(objects.get_in(state, "terminated", "message") or "")):
        raise CheckFailed(
            f"Trial/{name} is marked EarlyStopped, but nothing shows that its program has ended.",
            expected="a terminated container, with its last step in the termination message",
            last_seen=objects.brief(state) if state else "no pod",
        )
    if int(progress[1]) >= int(progress[2]):
        raise CheckFailed(f"Trial/{name} is marked EarlyStopped, but its program ran on to {progress[0]}.")
    observation = objects.get_in(trial, "status", "observation")
    first_judged = max(
        (each.get("startStep") or 1 for each in trial["spec"].get("earlyStoppingRules") or []), default=1
    )
    if (last_kept := trials.metric_value(observation, "step", "max") or 0) < first_judged:
        raise CheckFailed(
            f"Trial/{name} ran to {progress[0]}, but Katib did not keep what it had reported.",
            expected=f"its metrics up to at least step {first_judged}",
            last_seen=objects.brief(observation, 400),
        )
    return Passed(
        f"Trial/{name}, with {_rules(trial)}, was stopped at {progress[0]}. "
        f"Katib kept its metrics up to step {last_kept:g}, with loss {trials.objective(experiment, observation)}."
    )


def _listed(experiment: Object, state: str) -> list[str]:
    return list(objects.get_in(experiment, "status", f"{state}TrialList") or [])


def _rules(trial: Object) -> str:
    rules = trial["spec"].get("earlyStoppingRules") or []
    texts = [f"{each.get('name')} {each.get('comparison')} {each.get('value')}" for each in rules]
    return f"the rule '{' and '.join(texts)}'" if texts else "no rule"


def _never_met(rule: Object, observation: Any) -> bool:
    """Whether the observation shows that no reported value met the rule. It keeps only the extremes and the last."""
    low, high = (trials.metric_value(observation, rule["name"], field) for field in ("min", "max"))
    if low is None or high is None:
        return False
    value = float(rule["value"])
    return not {"greater": high > value, "less": low < value}.get(rule["comparison"], low <= value <= high)


def _primary_container_state(trial: Object, dependants: Sequence[Object]) -> Object | None:
    pods = [each for each in objects.descendants([trial], dependants) if each["kind"] == "Pod"]
    statuses = [each for pod in pods for each in objects.get_in(pod, "status", "containerStatuses") or []]
    return next((each.get("state") for each in statuses if each["name"] == trial["spec"]["primaryContainerName"]), None)
