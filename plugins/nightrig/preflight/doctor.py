"""`nightrig doctor` for one scenario: the preflight, and notes on what a run would lack. Nothing is created."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from nightrig.errors import NightrigError
from nightrig.kube import objects
from nightrig.kube.api import access
from nightrig.kube.api.access import Permission
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import DEPLOYMENT, NAMESPACE, POD
from nightrig.preflight import site, validation
from nightrig.reports.record import Platform
from nightrig.runtime.run import CONTROLLER_RULES, Run

_RETRY_SECONDS = 10  # Somebody is waiting for the answer.


@dataclass
class Report:
    """What `doctor` found. Any of the `problems` would fail a run, and none of the `notes` would."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unserved: list[str] = field(default_factory=list)  # The kinds that it needs, and that the cluster lacks.


def check_scenario(run: Run) -> Report:
    platform, found = Platform(), Report()
    try:
        run = run.with_retry_seconds(_RETRY_SECONDS)
        found.problems += validation.find_problems(run, platform)
        if platform.kubernetes:
            needs = [need.split("|") for need in run.scenario.needs]
            found.unserved = [names[0] for names in needs if not any(map(run.served, names))]
            found.problems += [*_stopped_controllers(platform), *_missing_labels(run)]
            if not found.unserved:
                found.notes += _notes(run, platform)
            if not found.problems:
                found.notes += _missing_sccs(run)
    except NightrigError as error:
        found.problems.append(str(error.explained() if isinstance(error, ApiError) else error))
    return found


def _stopped_controllers(platform: Platform) -> Iterator[str]:
    for each in platform.controllers:
        if each.place and not each.ready:
            namespace, _, name = each.place.partition("/")
            yield (
                f"{each.name} is not running: Deployment {each.place} has {each.ready} of {each.wanted} pods ready. "
                f"See: kubectl --namespace {namespace} describe deployment {name}"
            )


def _missing_labels(run: Run) -> Iterator[str]:
    if not run.named_namespace or access.missing(run.cluster, [Permission(NAMESPACE, "", run.namespace, "get")]):
        return
    namespace = run.cluster.get(NAMESPACE, "", run.namespace)
    for key, value in run.scenario.namespace_labels.items():
        if namespace and objects.get_in(namespace, "metadata", "labels", key) != value:
            yield (
                f"Namespace {run.namespace} lacks a label, and a scenario never changes a namespace that you name. "
                f"Run: kubectl label --overwrite namespace {run.namespace} {key}={value}"
            )


def _notes(run: Run, platform: Platform) -> Iterator[str]:
    checks: dict[str, set[str]] = {}
    for task in run.tasks:
        if reason := validation.why_not_permitted(run, task):
            checks.setdefault(reason, set()).add(task.check)
    for reason, ids in checks.items():
        named = ", ".join(each for each in run.scenario.checks if each in ids)
        yield f"{named} and the checks that depend on them will not be applicable: {reason}"
    to_read_logs = [Permission(DEPLOYMENT, "", "", "list")]
    to_read_logs += [Permission(POD, "log", each.place.partition("/")[0], "get") for each in platform.controllers]
    if platform.controllers and access.missing(run.cluster, to_read_logs):
        yield f"Reports will lack the operator's state and log. {access.how_to_grant(CONTROLLER_RULES)}"
    else:
        yield from (f"{each.name} was not checked: {each.problem}." for each in platform.controllers if each.problem)
    yield from _unverifiable(run)
    if run.named_namespace and run.scenario.creates:
        yield from (each.message for each in site.pull_secrets(run) if each.is_missing(run))
    elif run.has_own_namespace:
        needs = [each for each in (*site.required_objects(run), *site.pull_secrets(run)) if each.target.namespace]
        yield from (f"Each new namespace must be given {each.target}, unless you name one." for each in needs)
    if run.named_namespace and (unavailable := run.cluster.kinds.unavailable_api_services()):
        yield f"This run makes no namespace, so it can go on. {site.explain_unavailable(unavailable)}"


def _missing_sccs(run: Run) -> Iterator[str]:
    for each in validation.planned_manifests(run):
        if reason := site.missing_scc(run, each.body):
            is_skipped = site.is_skipped_without_scc(each.body)
            yield f"{'Its checks will not be applicable' if is_skipped else 'Its pods may be refused'}: {reason}"


def _unverifiable(run: Run) -> Iterator[str]:
    for target, setting in site.required_objects(run):
        if rules := access.missing(run.cluster, [Permission(target.kind, "", target.namespace, "get")]):
            yield f"Check yourself that there is {target}, the profile's {setting}. To let us check, grant {rules[0]}."
