"""Find the likely causes of a failure in its evidence, the most likely first."""

import re
from collections.abc import Sequence

from nightrig.kube import objects
from nightrig.kube.diagnosis import controllers, pods, states
from nightrig.kube.diagnosis.findings import PlatformRules, deduplicate
from nightrig.kube.evidence import Evidence
from nightrig.kube.objects import Object

__all__ = ["controllers", "likely_causes", "suspects"]

_MAX_CAUSES = 6
_TITLE = re.compile(r"\b[A-Z]\w*/([\w.-]*\w)")
_NEVER_STORED = re.compile(r"Admission refused|An admission webhook does not answer")


def suspects(listed: Sequence[Object], seen: Sequence[Object], failure: str) -> list[Object]:
    """Return the owner trees of the objects `seen`, or else of those named in `failure`, or else all."""
    known = {objects.uid(each) for each in listed}
    roots = [each for each in listed if not any(owner["uid"] in known for owner in objects.owners(each))]
    families = [[root, *objects.descendants([root], listed)] for root in roots]
    uids = {objects.uid(each) for each in seen}
    related = [family for family in families if uids & set(map(objects.uid, family))]
    named = [family for family in families if re.search(rf"(?<![\w-]){re.escape(objects.name(family[0]))}\b", failure)]
    rest = [] if _NEVER_STORED.match(failure) else families  # Other objects do not explain a refused one.
    return list({objects.uid(each): each for family in related or named or rest for each in family}.values())


def likely_causes(
    evidence: Evidence,
    namespace: str,
    failure: str = "",
    restarts: Sequence[str] = (),
    rules: Sequence[PlatformRules] = (),
) -> list[str]:
    """Return the likely causes. `failure` is the failed check's message, if that is known."""
    if _NEVER_STORED.match(failure) and not evidence.objects:
        return [*(cause for each in evidence.controllers for cause in controllers.not_running(each)), *restarts]
    lost = [cause for each in evidence.controllers for cause in controllers.lost_events(each, namespace)]
    if lost and re.search(r"\bevent\b", failure):
        return lost
    names = list(map(objects.name, evidence.objects)) or _TITLE.findall(failure)  # They may have been deleted since.
    errors = _errors(evidence, namespace, names, rules)
    causes = [*errors, *restarts, *([] if errors else _stalls(evidence, namespace, names, failure, rules))]
    return list(dict.fromkeys([*causes, *([] if failure else lost)]))[:_MAX_CAUSES]


def _errors(evidence: Evidence, namespace: str, names: Sequence[str], rules: Sequence[PlatformRules]) -> list[str]:
    all_pods = [each for each in evidence.objects if each["kind"] == "Pod"]
    others = [each for each in evidence.objects if each["kind"] != "Pod"]
    problems = [found for pod in all_pods for found in pods.problems(pod, evidence)]
    # Each owner of a pod that has failed repeats that failure in its own status.
    failed = list(filter(pods.explains_its_owners, all_pods))
    their_owners = [
        each for each in others if any(pod in failed for pod in objects.descendants([each], evidence.objects))
    ]
    explained = {*(each.subject for each in problems), *map(objects.title, their_owners)}
    return [
        *(cause for each in evidence.controllers for cause in controllers.not_running(each)),
        *deduplicate(states.refused_users(evidence, namespace)),
        *deduplicate(problems),
        *deduplicate(found for each in evidence.objects for found in states.held_by_finalizers(each)),
        *deduplicate(found for each in others for found in states.managed_elsewhere(each)),
        *deduplicate(found for each in others for platform in rules for found in platform.errors(each)),
        *(cause for each in evidence.controllers for cause in controllers.logged_errors(each, namespace, names)),
        *deduplicate(states.warnings(evidence, explained)),
        *deduplicate(found for each in others if each not in their_owners for found in states.bad_conditions(each)),
    ]


def _stalls(
    evidence: Evidence, namespace: str, names: Sequence[str], failure: str, rules: Sequence[PlatformRules]
) -> list[str]:
    """Return the causes that are not errors. They are reported only if there is no error."""
    if not evidence.objects:
        return []
    is_overdue = not failure or "timed out" in failure.lower()  # Otherwise a running pod is normal.
    overdue = [each for each in evidence.objects if each["kind"] == "Pod" and is_overdue]
    stalls = [
        *deduplicate(found for each in evidence.objects for found in states.not_started(each, rules)),
        *deduplicate(found for pod in overdue for found in pods.stalls(pod, evidence)),
        *(cause for each in evidence.controllers for cause in controllers.logged_waiting(each, namespace, names)),
    ]
    return [*stalls, *controllers.coverage_notes(evidence.controllers, is_only_cause=not stalls)]
