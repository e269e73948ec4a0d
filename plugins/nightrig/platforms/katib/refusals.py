"""Pods that a locked-down namespace refuses. Katib shows no sign of it, and would wait for them for ever."""

import re

from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.objects import Object

EVENTS = "events?reason=FailedCreate"

# A full quota is not among these, since it may have room again soon.
_FOR_GOOD = re.compile(r"violates PodSecurity|must specify|any security context constraint")
_DENIAL = re.compile(r"denied (the )?request")
_DENIALS_FOR_GOOD = 3  # A webhook whose cache lags may deny a pod once, and admit it a second later.
_CONFIG = "In the ConfigMap katib-config"


def has_a_refused_pod(event: Object, submitted: Object) -> bool:
    """Raises if the event says that a pod of the Experiment will never be admitted."""
    subject, message = event.get("involvedObject") or {}, event.get("message") or ""
    times = event.get("count") or objects.get_in(event, "series", "count") or 1
    is_final = _FOR_GOOD.search(message) or (_DENIAL.search(message) and times >= _DENIALS_FOR_GOOD)
    if not (is_final and subject.get("name", "").startswith(f"{objects.name(submitted)}-")):
        return False
    whose = "its Suggestion's" if subject["kind"] == "ReplicaSet" else "a trial's"
    raise CheckFailed(
        f"The namespace refuses {whose} pod. {_cure(subject['kind'], message)}\n"
        f"{event['type']} {event['reason']} on {subject['kind']}/{subject['name']}: {message}"
    )


def _cure(kind: str, message: str) -> str:
    if "security context constraint" in message and kind == "ReplicaSet":
        return f"{_CONFIG}, take runAsUser out of runtime.suggestions[].securityContext for its algorithm."
    is_security = "PodSecurity" in message
    if ("denied" in message or "security context constraint" in message) and not is_security:
        return "Satisfy the policy that the event names, or exempt the namespace."
    if kind == "ReplicaSet":
        field = "securityContext" if is_security else "resources"
        return f"{_CONFIG}, set runtime.suggestions[].{field} for its algorithm."
    if not re.search(r"metrics-(logger-and-)?collector", message):
        return f"Give its containers {'a securityContext' if is_security else 'resources'} in the Experiment."
    if is_security:
        return (
            f"{_CONFIG}, set init.controller.injectSecurityContext to true and restart katib-controller. "
            "The metrics collector then gets the securityContext of the trial's first container."
        )
    return f"{_CONFIG}, set runtime.metricsCollectors[].resources."
