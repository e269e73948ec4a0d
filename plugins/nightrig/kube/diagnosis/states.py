"""Causes found in the status of objects, and in their events."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from nightrig.kube import objects, openshift
from nightrig.kube.diagnosis.findings import Finding, PlatformRules, normalize
from nightrig.kube.evidence import Evidence
from nightrig.kube.objects import Object

_BAD_WHEN_TRUE = re.compile(r"Fail(?!ureTarget)|Error|Unhealthy|Unavailable|Degraded|Stalled|Backoff|Remaining")
_BAD_WHEN_FALSE = ("Ready", "Available", "Progressing", "Established", "QuotaReserved")
# These heal by themselves: an update's conflict, a repeated create, and the API server's repair of a Service's address.
_ROUTINE_WARNING = re.compile(r"the object has been modified|already exists(?! and is not managed)|; repairing$")
_WHILE_STARTING = ("Unhealthy", "FailedScheduling", "FailedMount")
_REPEATS_THE_STATUS = ("Failed", "BackOff", "FailedScheduling", "BackoffLimitExceeded")


def held_by_finalizers(obj: Object) -> Iterator[Finding]:
    if objects.is_terminating(obj) and (finalizers := ", ".join(obj["metadata"].get("finalizers") or [])):
        title = objects.title(obj)
        held = f"is held by the finalizer {finalizers}, which its controller has not removed"
        yield Finding(title, ("held", finalizers), f"{title} is being deleted, but {held}.")


def managed_elsewhere(obj: Object) -> Iterator[Finding]:
    if (manager := _run_setting(obj, "managedBy")) and not obj.get("status"):
        title = objects.title(obj)
        text = f"{title} has no status: its managedBy leaves it to {manager}, which has not acted on it."
        yield Finding(title, ("managed", manager), text)


def warnings(evidence: Evidence, explained: Collection[str]) -> Iterator[Finding]:
    """Yield the warning events. `explained` are the objects whose problem a pod's status already shows."""
    latest = {(event.subject, event.reason): event for event in evidence.events if event.type == "Warning"}
    # A probe often fails while a healthy pod starts.
    ranked = sorted(latest.values(), key=lambda e: ("forbidden" not in e.message, e.reason == "Unhealthy", -e.time))
    starting = {objects.title(each) for each in evidence.objects if each["kind"] == "Pod" and not _has_started(each)}
    admitted = {objects.title(each) for each in evidence.objects if objects.is_true(each, "QuotaReserved")}
    for event in ranked:
        is_over = event.reason in _WHILE_STARTING and event.subject.startswith("Pod/") and event.subject not in starting
        is_over |= event.reason == "Pending" and event.subject in admitted
        is_repeat = event.reason.partition("/")[0] in _REPEATS_THE_STATUS and event.subject in explained
        if not (is_over or is_repeat or _ROUTINE_WARNING.search(event.message)):
            text = f"Warning {event.reason} on {event.subject}: {event.message}"
            yield Finding(event.subject, (event.reason, normalize(event.message, event.subject)), text)


def refused_users(evidence: Evidence, namespace: str) -> Iterator[Finding]:
    """Explain OpenShift's refusal of a pod's user. Its own message lists every constraint, and no fix."""
    for event in evidence.events:
        if "unable to validate against any security context constraint" in event.message:
            user = re.search(r"runAsUser: Invalid value: (\d+)", event.message)
            grant = openshift.grant_command(namespace, "SERVICE_ACCOUNT", int(user[1]) if user else 1)
            text = (
                f"No SecurityContextConstraints admits the pods of {event.subject}. Set the profile's run_as_user to "
                f"auto and take runAsUser off the containers or, if the image needs its own user, run: {grant}"
            )
            yield Finding(event.subject, ("scc",), text)


def bad_conditions(obj: Object, warned: Sequence[Finding], failure: str) -> Iterator[Finding]:
    """Yield the conditions that say what is wrong, unless a warning or the failure's own message has said it."""
    title = objects.title(obj)
    reasons = {each.key[0] for each in warned if each.subject == title}
    bad_when_false = () if objects.has_succeeded(obj) else _BAD_WHEN_FALSE  # What has ended is no longer ready.
    for each in objects.conditions(obj):
        kind, status = str(each.get("type")), each.get("status")
        why = ": ".join(str(each[key]) for key in ("reason", "message") if each.get(key))
        is_bad = (status == "True" and _BAD_WHEN_TRUE.search(kind)) or (status == "False" and kind in bad_when_false)
        is_known = kind in reasons or (why and why in failure and f"{title} failed" in failure)
        if is_bad and not is_known:
            text = f"{title} reports {kind}={status}" + (f" ({why})" if why else "")
            yield Finding(title, (kind, normalize(why, title)), text)


def ignored(obj: Object, rules: Sequence[PlatformRules]) -> Iterator[Finding]:
    if any(objects.group_kind(obj) in each.kinds_without_status for each in rules):
        return
    title = objects.title(obj)
    custom = "." in obj["apiVersion"] and ".k8s.io/" not in obj["apiVersion"]
    if (custom or obj["kind"] == "Job") and not obj.get("status"):
        yield Finding(title, ("ignored",), f"{title} has no status: no controller has acted on it.")


def suspended(obj: Object, related: Sequence[Object], rules: Sequence[PlatformRules]) -> Iterator[Finding]:
    if obj.get("status") and _run_setting(obj, "suspend"):
        title = objects.title(obj)
        reason = next(filter(None, (each.why_suspended(obj, related) for each in rules)), "")
        why = f": {reason}" if reason else ", so nothing of it runs"
        yield Finding(title, ("suspended", reason), f"{title} has suspend set in its spec{why}.")


def _run_setting(obj: Object, key: str) -> Any:
    """Return a field of the spec, which some kinds of job keep under `runPolicy`."""
    return objects.get_in(obj, "spec", key) or objects.get_in(obj, "spec", "runPolicy", key)


def _has_started(pod: Object) -> bool:
    return objects.is_true(pod, "Ready") or objects.get_in(pod, "status", "phase") == "Succeeded"
