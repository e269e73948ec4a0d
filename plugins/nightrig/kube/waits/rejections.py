"""Tell from its events that the cluster will never accept what a controller creates for a workload."""

import re

from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.waits.pulls import Pods

EVENTS = "type=Warning,involvedObject.kind!=Pod"

_PERMANENT = re.compile(
    r"is invalid: |cannot be handled as|violates PodSecurity|must specify|any security context constraint"
    r"|(maximum|minimum) \S+ usage per|no PriorityClass with name|RuntimeClass \S+ not found"
    r"|exceeded quota: .* used: (\S+?=0,)+ limited"  # It does not fit even an unused quota.
)
_DENIAL = re.compile(r"denied (the )?request")
_FORBIDDEN = re.compile(r"creat.* is forbidden|is forbidden.* cannot create")
_PASSING = re.compile(r"quota|is being terminated")  # A full quota may have room again soon.
_COMBINED = "(combined from similar events)"  # Kubernetes writes this from the tenth on.
_MIN_COUNT = 3
_DENIED_SECONDS = 10  # A webhook whose cache lags may deny an object, and admit it a second later.
_FORBIDDEN_SECONDS = 30  # A service account or a role may be on its way.


def has_been_rejected(event: Object, pods: Object) -> bool:
    """Raise `CheckFailed` if the event shows a lasting rejection of the workload's pods, or of what makes them."""
    if not (is_lasting(event) and Pods.model_validate(pods).are_made_by_subject_of(event)):
        return False
    raise failure("The cluster keeps rejecting a part of the job.", event)


def is_lasting(event: Object) -> bool:
    """Whether the event reports a rejection that trying again will not overcome."""
    message = event.get("message") or ""
    count = _count(event)
    # Kubernetes' own controllers pause between tries. An operator may try ten times in its first second.
    is_paced = event.get("reason") == "FailedCreate"
    if _PERMANENT.search(message):
        return is_paced or count >= _MIN_COUNT
    if _DENIAL.search(message):
        seconds = 0 if is_paced else _DENIED_SECONDS
    elif _FORBIDDEN.search(message) and not _PASSING.search(message):
        seconds = _FORBIDDEN_SECONDS
    else:
        return False
    return (is_paced and message.startswith(_COMBINED)) or (count >= _MIN_COUNT and _duration(event) >= seconds)


def failure(problem: str, event: Object) -> CheckFailed:
    """Return the error for a problem, with the event that shows it."""
    subject = event["involvedObject"]
    warning = f"{event['type']} {event['reason']} on {subject['kind']}/{subject['name']}"
    return CheckFailed(
        f"{problem}\n{warning}: {event['message']}",
        expected="the job to get its pods",
        last_seen=warning + (f", {_count(event)} times" if _count(event) > 1 else ""),
    )


def _count(event: Object) -> int:
    return int(event.get("count") or objects.get_in(event, "series", "count") or 1)


def _duration(event: Object) -> float:
    first = event.get("firstTimestamp") or event.get("eventTime")
    last = event.get("lastTimestamp") or objects.get_in(event, "series", "lastObservedTime")
    return objects.epoch_seconds(last) - objects.epoch_seconds(first) if first and last else 0
