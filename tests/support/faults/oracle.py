"""What docs/reference.md says that a wait concludes, for one who sees the whole history as it happens."""

import math
from typing import NamedTuple

from nightrig.kube.waits.spec import EndReason


class Story(NamedTuple):
    """Conditions are pods' phases, or "gone"."""

    name: str  # Empty for a selection.
    until: tuple
    fail_on: str
    stable_for: float
    any_one: bool


def judge(story, log, deadline):
    """The ending and its time. `log` starts where the wait does."""
    stages, held_since = list(story.until), None
    uid = story.name and log[0].pods[story.name]["metadata"]["uid"]
    for revision, following in zip(log, [*(each.time for each in log[1:]), math.inf], strict=True):
        if revision.time > deadline:
            break
        pods = [pod for name, pod in revision.pods.items() if name != "guard" and uid in ("", pod["metadata"]["uid"])]
        phases = [pod["status"]["phase"] for pod in pods]
        if story.fail_on in phases:
            return EndReason.FAILED, revision.time
        while len(stages) > 1 and _holds(story, stages[0], phases):
            stages.pop(0)
        if uid and not pods and stages != ["gone"]:
            return EndReason.FAILED, revision.time
        held_since = (held_since or revision.time) if _holds(story, stages[0], phases) else None
        if held_since and held_since + story.stable_for <= min(following, deadline):
            return EndReason.MET, held_since + story.stable_for
    return EndReason.TIMED_OUT, deadline


def alarm(log):
    """When the guard's pod first failed or vanished."""
    phases = ((each.time, each.pods.get("guard", {}).get("status", {}).get("phase")) for each in log)
    return next((time for time, phase in phases if phase in (None, "Failed")), math.inf)


def _holds(story, condition, phases):
    if condition == "gone":
        return not phases
    return condition in phases if story.any_one else set(phases) == {condition}
