"""Find the likely causes of a failure in its evidence, the most likely first."""

import re
from collections.abc import Sequence

from nightrig.kube import objects
from nightrig.kube.diagnosis import admission, controllers, pods, states
from nightrig.kube.diagnosis.findings import PlatformRules, deduplicate, without_repeats
from nightrig.kube.evidence import Evidence
from nightrig.kube.objects import Object

__all__ = ["admission", "controllers", "likely_causes", "suspects"]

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
    errors = _errors(evidence, namespace, names, failure, rules)
    causes = [*errors, *restarts, *([] if errors else _stalls(evidence, namespace, names, failure, rules))]
    return [each for each in dict.fromkeys([*causes, *([] if failure else lost)]) if each not in failure][:_MAX_CAUSES]


def _errors(
    evidence: Evidence, namespace: str, names: Sequence[str], failure: str, rules: Sequence[PlatformRules]
) -> list[str]:
    others = [each for each in evidence.objects if each["kind"] != "Pod"]
    # What a pod or a Job got over on its way to success explains nothing.
    done = [each for each in evidence.objects if each["kind"] in ("Pod", "Job") and objects.has_succeeded(each)]
    settled = {objects.title(each) for each in (*done, *objects.descendants(done, evidence.objects))}
    all_pods = [each for each in evidence.objects if each["kind"] == "Pod" and objects.title(each) not in settled]
    problems = [found for pod in all_pods for found in pods.problems(pod, evidence)]
    outputs = [found for platform in rules for found in platform.bad_output(evidence, failure)]
    # Each owner of what has failed repeats that failure in its own status.
    failed = [each for each in all_pods if pods.explains_its_owners(each, others)]
    failed += [each for each in others if objects.title(each) in {found.subject for found in outputs}]
    their_owners = [
        each
        for each in others
        if each in failed or any(one in failed for one in objects.descendants([each], evidence.objects))
    ]
    explained = {*(each.subject for each in problems), *map(objects.title, their_owners)}
    settled |= {each.subject for each in outputs}
    direct = [
        *(cause for each in evidence.controllers for cause in controllers.not_running(each)),
        *deduplicate(states.refused_users(evidence, namespace)),
        *deduplicate(problems),
        *deduplicate(outputs),
        *deduplicate(found for each in evidence.objects for found in states.held_by_finalizers(each)),
        *deduplicate(found for each in _without_jobs(evidence) for found in states.managed_elsewhere(each)),
        *deduplicate(found for each in others for platform in rules for found in platform.errors(each)),
    ]
    # An event, a condition and a controller's log often quote the same error.
    warnings = [each for each in states.warnings(evidence, explained) if each.subject not in settled]
    warned = without_repeats(deduplicate(warnings), direct)
    conditions = (
        found for each in others if each not in their_owners for found in states.bad_conditions(each, warnings, failure)
    )
    reported = without_repeats(deduplicate(conditions), [*direct, *warned])
    logged = [cause for each in evidence.controllers for cause in controllers.logged_errors(each, namespace, names)]
    return [*direct, *without_repeats(logged, [*direct, *warned, *reported]), *warned, *reported]


def _stalls(
    evidence: Evidence, namespace: str, names: Sequence[str], failure: str, rules: Sequence[PlatformRules]
) -> list[str]:
    """Return the causes that are not errors. They are reported only if there is no error."""
    if not evidence.objects or "to be gone" in failure:  # That something has not started does not keep it from going.
        return []
    suspended = deduplicate(
        found for each in evidence.objects for found in states.suspended(each, evidence.objects, rules)
    )
    if failure and "timed out" not in failure.lower():  # Only a timeout shows that waiting is not normal.
        return suspended
    all_pods = [each for each in evidence.objects if each["kind"] == "Pod"]
    return [
        *deduplicate(found for each in _without_jobs(evidence) for found in states.ignored(each, rules)),
        *suspended,
        *deduplicate(found for pod in all_pods for found in pods.stalls(pod, evidence)),
        *(cause for each in evidence.controllers for cause in controllers.logged_waiting(each, namespace, names)),
    ]


def _without_jobs(evidence: Evidence) -> list[Object]:
    """Return the objects that own no job. Some controllers create one, and write no status until it has ended."""
    jobs = [each for each in evidence.objects if each["kind"] in ("Job", "JobSet")]
    owners = {owner["uid"] for each in jobs for owner in objects.owners(each)}
    return [each for each in evidence.objects if objects.uid(each) not in owners]
