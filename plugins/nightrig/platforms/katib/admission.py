"""Whether the cluster stored what was submitted. Later checks go by the stored spec, and would judge a changed one."""

from typing import Any

from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.objects import Object

_BUDGET = ("maxTrialCount", "parallelTrialCount")
_JUDGED_BY = (
    *_BUDGET,
    "maxFailedTrialCount",
    "resumePolicy",
    "algorithm.algorithmName",
    "objective.type",
    "objective.objectiveMetricName",
    "objective.goal",
)


def is_as_submitted(stored: Object, manifest: Object) -> str:
    """Admission may fill in what was left out, except a goal, which could end the search before it can resume."""
    fields = [each for each in _JUDGED_BY if each == "objective.goal" or _field(manifest, each) not in (None, "")]
    _insist_on(stored, {each: _field(manifest, each) for each in fields})
    return f"{objects.title(stored)} was accepted, with its objective, algorithm, budget and resume policy."


def has_a_raised_budget(patched: Object, before: Object) -> str:
    _insist_on(patched, {each: _field(before, each) + 1 for each in _BUDGET})
    return f"{objects.title(patched)} may now run {_field(patched, 'maxTrialCount')} trials."


def _insist_on(stored: Object, wanted: Object) -> None:
    if changed := [name for name, value in wanted.items() if _field(stored, name) != value]:
        raise CheckFailed(
            f"Admission changed {', '.join(f'spec.{name}' for name in changed)} of {objects.title(stored)}. "
            "Look for a mutating admission policy or webhook.",
            expected=objects.brief({name: wanted[name] for name in changed}),
            last_seen=objects.brief({name: _field(stored, name) for name in changed}),
        )


def _field(experiment: Object, name: str) -> Any:
    return objects.get_in(experiment, "spec", *name.split("."))
