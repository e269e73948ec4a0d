"""An Experiment's status is only Katib's word. These hold it against the Trials themselves."""

from collections.abc import Sequence

from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.platforms.katib import judging, trials
from nightrig.reports.exhibits import Passed


def names_the_best_trial(experiment: Object, dependants: Sequence[Object], name: str, before: Object) -> Passed:
    passed = judging.has_its_metric(experiment, dependants, name, before)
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


def ran_its_trials(experiment: Object, dependants: Sequence[Object]) -> str:
    summary, found = judging.completed_its_trials(experiment), _trials(dependants).values()
    complete = sum(judging.is_true(each, "Succeeded") or judging.is_true(each, "EarlyStopped") for each in found)
    if complete != experiment["spec"]["maxTrialCount"]:
        raise CheckFailed(
            f"It counts {experiment['spec']['maxTrialCount']} complete trials, but owns {complete} complete Trials.",
            last_seen="\n".join(f"{objects.title(each)}: {objects.state(each)}" for each in found) or "no Trials",
        )
    return summary


def _parameters(holder: Object | None) -> dict[str, str]:
    return {each.get("name"): each.get("value") for each in objects.get_in(holder, "parameterAssignments") or []}


def _trials(dependants: Sequence[Object]) -> dict[str, Object]:
    return {objects.name(each): each for each in dependants if each["kind"] == "Trial"}
