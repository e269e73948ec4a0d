"""Recognize the events that mean that an Experiment will never finish, and say what to change."""

import re

from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.waits import rejections

_NOT_A_NUMBER = re.compile(r"ParseFloat: parsing|could not convert string to float")  # In Go, and in Python.
_CONFIG = "In the ConfigMap katib-config"


def has_a_refused_pod(event: Object, submitted: Object) -> bool:
    """Raise `CheckFailed` if the event says that a pod or its Job will never be accepted. Katib would wait for ever."""
    subject = event.get("involvedObject") or {}
    if not (rejections.is_lasting(event) and f"{subject.get('name')}-".startswith(f"{objects.name(submitted)}-")):
        return False
    if event["reason"] == "FailedCreate":
        whose = "its Suggestion's" if subject["kind"] == "ReplicaSet" else "a trial's"
        problem = f"The namespace refuses {whose} pod. {_how_to_admit(subject['kind'], event['message'])}"
    else:
        problem = f"The cluster keeps rejecting what Katib creates for its {subject['kind']}."
    raise rejections.failure(problem.rstrip(), event)


def cannot_go_on(event: Object, submitted: Object) -> bool:
    """Like `has_a_refused_pod`, but also for a suggestion service that has run out, or that a `nan` has broken."""
    subject = event["involvedObject"]
    is_ours = (subject.get("kind"), subject.get("name")) == ("Suggestion", objects.name(submitted))
    if is_ours and (event.get("count") or 1) > 1 and _NOT_A_NUMBER.search(event.get("message") or ""):
        raise rejections.failure("Katib's suggestion service keeps failing on a value that is not a number.", event)
    if is_ours and "code = OutOfRange" in (event.get("message") or ""):
        raise rejections.failure("Katib's suggestion service has no more to suggest, and Katib would wait.", event)
    return has_a_refused_pod(event, submitted)


def _how_to_admit(kind: str, message: str) -> str:
    if kind == "ReplicaSet" and "PodSecurity" in message and 'container "early-stopping"' in message:
        return (
            "Katib cannot give its early-stopping container a securityContext. Use a namespace that allows that, "
            "or do without early stopping; for the bundled Experiment, set the param early_stopping to false."
        )
    return _how_to_configure(kind, message)


def _how_to_configure(kind: str, message: str) -> str:
    if "security context constraint" in message and kind == "ReplicaSet":
        return f"{_CONFIG}, take runAsUser out of runtime.suggestions[].securityContext for its algorithm."
    is_security = "PodSecurity" in message
    if ("denied" in message or "security context constraint" in message) and not is_security:
        return "Satisfy the policy that the event names, or exempt the namespace."
    if not (is_security or re.search(r"must specify|usage per|exceeded quota", message)):
        return ""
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
