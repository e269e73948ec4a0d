"""From evidence to likely causes, the most telling first. Pure functions."""

import re
from collections.abc import Sequence

from nightrig.kube import objects
from nightrig.kube.diagnosis import controllers, pods, states
from nightrig.kube.diagnosis.findings import deduplicate
from nightrig.kube.evidence import Evidence
from nightrig.kube.objects import Object

__all__ = ["controllers", "likely_causes", "suspects"]

_MAX_CAUSES = 6
_TITLE = re.compile(r"\b[A-Z]\w*/([\w.-]*\w)")
_NEVER_STORED = re.compile(r"Admission refused|An admission webhook does not answer")


def suspects(surveyed: Sequence[Object], seen: Sequence[Object], sought: str) -> list[Object]:
    """The whole families of the objects `seen`; failing that, of those named in `sought`; failing that, of all."""
    known = {objects.uid(each) for each in surveyed}
    roots = [each for each in surveyed if not any(owner["uid"] in known for owner in objects.owners(each))]
    families = [[root, *objects.descendants([root], surveyed)] for root in roots]
    uids = {objects.uid(each) for each in seen}
    related = [family for family in families if uids & set(map(objects.uid, family))]
    named = [family for family in families if re.search(rf"(?<![\w-]){re.escape(objects.name(family[0]))}\b", sought)]
    rest = [] if _NEVER_STORED.match(sought) else families  # Its neighbours say nothing of an object that was refused.
    return list({objects.uid(each): each for family in related or named or rest for each in family}.values())


def likely_causes(evidence: Evidence, namespace: str, sought: str = "", restarts: Sequence[str] = ()) -> list[str]:
    """`sought` is what the failed check says that it looked for, if that is known."""
    if _NEVER_STORED.match(sought) and not evidence.objects:
        return [*(cause for each in evidence.controllers for cause in controllers.not_running(each)), *restarts]
    lost = [cause for each in evidence.controllers for cause in controllers.lost_events(each, namespace)]
    if lost and re.search(r"\bevent\b", sought):
        return lost
    names = list(map(objects.name, evidence.objects)) or _TITLE.findall(sought)  # They may have been deleted since.
    errors = _errors(evidence, namespace, names)
    causes = [*errors, *restarts, *([] if errors else _quiet_causes(evidence, namespace, names, sought))]
    return list(dict.fromkeys([*causes, *([] if sought else lost)]))[:_MAX_CAUSES]


def _errors(evidence: Evidence, namespace: str, names: Sequence[str]) -> list[str]:
    all_pods = [each for each in evidence.objects if each["kind"] == "Pod"]
    others = [each for each in evidence.objects if each["kind"] != "Pod"]
    troubles = [found for pod in all_pods for found in pods.troubles(pod, evidence)]
    # Each owner of a pod that has failed says so again in its own words.
    failed = list(filter(pods.explains_its_owners, all_pods))
    echoes = [each for each in others if any(pod in failed for pod in objects.descendants([each], evidence.objects))]
    explained = {*(each.subject for each in troubles), *map(objects.title, echoes)}
    return [
        *(cause for each in evidence.controllers for cause in controllers.not_running(each)),
        *deduplicate(states.refused_users(evidence, namespace)),
        *deduplicate(troubles),
        *deduplicate(found for each in evidence.objects for found in states.held_by_finalizers(each)),
        *deduplicate(found for each in others for found in states.handed_over(each)),
        *deduplicate(found for each in others for found in states.uncreated_components(each)),
        *(cause for each in evidence.controllers for cause in controllers.logged_errors(each, namespace, names)),
        *deduplicate(states.warnings(evidence, explained)),
        *deduplicate(found for each in others if each not in echoes for found in states.bad_conditions(each)),
    ]


def _quiet_causes(evidence: Evidence, namespace: str, names: Sequence[str], sought: str) -> list[str]:
    """States that are no errors, and so count only if there is none."""
    if not evidence.objects:
        return []
    is_overdue = not sought or "timed out" in sought.lower()  # Or a pod that is at work is just that.
    overdue = [each for each in evidence.objects if each["kind"] == "Pod" and is_overdue]
    stalls = [
        *deduplicate(found for each in evidence.objects for found in states.standing_still(each)),
        *deduplicate(found for pod in overdue for found in pods.stalls(pod, evidence)),
        *(cause for each in evidence.controllers for cause in controllers.logged_waiting(each, namespace, names)),
    ]
    return [*stalls, *controllers.accounted_for(evidence.controllers, is_all=not stalls)]
