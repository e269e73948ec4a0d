"""Find what is wrong or missing before anything is created."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from nightrig import platforms
from nightrig.errors import NightrigError, NotApplicable, SetupError
from nightrig.kube import evidence, objects
from nightrig.kube.api import access, kubeconfig
from nightrig.kube.api.access import Permission
from nightrig.kube.api.kinds import NAMESPACE, Kind, NotServed, Target
from nightrig.kube.api.schema import Schemas
from nightrig.kube.manifests import Manifest
from nightrig.kube.writes import applying
from nightrig.preflight import site
from nightrig.reports.record import Platform
from nightrig.runtime import selection
from nightrig.runtime.run import Mode, Plan, Run, Task
from nightrig.settings import Settings

_OWNER_VERBS = ("create", "get", "list", "watch", "delete")


def validate_offline(run: Run) -> list[str]:
    """Validate manifests, conditions and functions, and return the kinds that the scenario is seen to use."""
    if run.scenario.profile.problem:
        raise SetupError(run.scenario.profile.problem)
    Settings().validate("expiry")
    selection.chosen_checks(run.dag, run.params)
    kinds = [name for need in run.scenario.needs for name in need.split("|")]
    for task in run.tasks:
        with _errors_naming(task):
            task.validate(run)
            plan = run.plan_of(task, Mode.OFFLINE)
            kinds += [*(objects.group_kind(each.body) for each in plan.manifests), *plan.kind_names]
    return list(dict.fromkeys(kinds))


def find_problems(run: Run, platform: Platform) -> list[str]:
    """Return all the problems that can be seen at once, and fill in what is learned of the `platform`."""
    found: list[str] = []
    try:
        for problem in _iter_problems(run, platform):
            found.append(problem)
    except SetupError as error:
        found.append(str(error))
    return found


def _iter_problems(run: Run, platform: Platform) -> Iterator[str]:
    cluster = run.cluster
    platform.kubernetes, platform.server = kubeconfig.check_connection(cluster), cluster.client.endpoint.server
    site_problems = _site_problems(run)
    yield from site_problems
    needed: list[Kind] = []
    absent: list[str] = []
    for need in run.scenario.needs:
        try:
            needed.append(_first_served(run, need))
        except NotServed as error:
            absent += need.split("|")
            yield str(error)
    platform.kinds = {kind.name: kind.api_version for kind in needed}
    platform.controllers = [] if absent else evidence.controllers(cluster, run.scenario.controllers)
    manifests = planned_manifests(run)
    yield from site.undeletable_namespaces(run, manifests)
    unserved = list(_unserved(run, manifests, absent))
    yield from unserved
    if absent or unserved:
        return
    yield from _unknown_fields(run)
    permitted = (plan for task, plan in _plans(run) if plan.manifests and not why_not_permitted(run, task))
    submitted = _of_existing_kinds([each for plan in permitted for each in plan.manifests])
    if rules := access.missing(cluster, _permissions(run, needed, submitted)):
        role = f"Role in namespace {run.namespace}" if run.named_namespace else "ClusterRole"
        other_way = "" if run.named_namespace else "\nOr name an existing namespace in the `namespace` param."
        listed = "".join(f"\n- {rule}" for rule in rules)
        raise SetupError(f"The connection's user lacks permissions. Grant these rules in a {role}:{listed}{other_way}")
    yield from site.names_in_use(run, submitted)
    if not site_problems:
        _dry_run(run, submitted)


def why_not_permitted(run: Run, task: Task) -> str:
    """Return why an `if_permitted` task is not applicable, or an empty string if it can run."""
    if not task.if_permitted:
        return ""
    plan = task.plan(run, Mode.ONLINE)
    served = [each for each in plan.manifests if run.cluster.kinds.served(objects.group_kind(each.body))]
    wanted = [*plan.permissions, *_permissions_to_submit(run, served)]
    if not (wanted and (rules := access.missing(run.cluster, wanted))):
        return ""
    is_local = not run.has_own_namespace and all(each.kind.namespaced for each in wanted)
    return f"it needs more permissions. {access.how_to_grant(rules, 'Role' if is_local else 'ClusterRole')}"


def _unknown_fields(run: Run) -> Iterator[str]:
    """Yield a message for each field of a `fail_on` that the schema lacks, since it could never fire."""
    schemas = Schemas(run.cluster.client)
    for task, plan in _plans(run):
        for condition, kinds, path in plan.fields:
            reasons = [schemas.why_unknown(kind, path) for kind in kinds]
            if reasons and all(reasons):
                yield f"Task {task.task_id}: the fail_on {condition!r} could never fire. {reasons[0]} Correct it."


def _dry_run(run: Run, submitted: Sequence[Manifest]) -> None:
    """Have the server validate the selectors and the manifests."""
    for task, plan in _plans(run):
        with _errors_naming(task):
            if plan.selections and not why_not_permitted(run, task):
                for target in plan.selections:
                    run.cluster.current_version(target)
    for each in submitted:
        tailored = replace(each, body=run.owner.apply_profile(each.body))
        applying.dry_run(run.cluster, "default" if run.has_own_namespace else run.namespace, tailored)


def _site_problems(run: Run) -> list[str]:
    named = site.ProfileReference(Target(NAMESPACE, name=run.named_namespace), "namespace")
    if run.named_namespace and named.is_missing(run):
        other_way = "change the profile's namespace" if run.site.namespace else "leave the `namespace` param empty"
        return [f"There is no namespace {run.namespace}. Create it, or {other_way}."]
    needs = [each for each in site.required_objects(run) if run.named_namespace or not each.target.namespace]
    problems = [each.message for each in needs if each.is_missing(run)]
    if run.scenario.creates:
        for spec in platforms.specs():
            problems += spec.label_problems(run.cluster, run.site.labels, run.named_namespace)
    return problems


def _permissions(run: Run, needed: Sequence[Kind], submitted: Sequence[Manifest]) -> Iterator[Permission]:
    if run.has_own_namespace:
        yield from (Permission(NAMESPACE, "", run.namespace, verb) for verb in _OWNER_VERBS)
    yield from _permissions_to_submit(run, submitted)
    yield from (Permission(kind, "", run.namespace, verb) for kind in needed for verb in ("get", "list", "watch"))
    yield from (each for task, plan in _plans(run) if not task.if_permitted for each in plan.permissions)


def _permissions_to_submit(run: Run, submitted: Sequence[Manifest]) -> Iterator[Permission]:
    kinds = run.cluster.kinds
    for each in submitted:
        yield from (Permission(kinds.of(each.body), "", run.namespace, verb) for verb in (*_OWNER_VERBS, "patch"))
        wrapped = (kinds.served(name) for spec in platforms.specs() for name in spec.wrapped_kinds(each.body))
        yield from (Permission(kind, "", run.namespace, "create") for kind in wrapped if kind)


def planned_manifests(run: Run) -> list[Manifest]:
    """Return what the tasks will submit, as far as that is known before the run."""
    return [each for _, plan in _plans(run) for each in plan.manifests]


def _of_existing_kinds(manifests: Sequence[Manifest]) -> list[Manifest]:
    """Return the manifests without those whose kind the scenario itself defines."""
    definitions = [each.body for each in manifests if each.body["kind"] == "CustomResourceDefinition"]
    defined = {objects.get_in(each, "spec", "names", "kind") for each in definitions}
    return [each for each in manifests if each.body["kind"] not in defined]


def _unserved(run: Run, manifests: Sequence[Manifest], already_named: Collection[str]) -> Iterator[str]:
    """Yield a message for each kind that a manifest or a task uses and the cluster lacks."""
    kinds, named = run.cluster.kinds, {name.lower() for name in already_named}
    lookups: list[tuple[str, str, Callable[[], Kind]]] = [
        (objects.group_kind(each.body), each.place, functools.partial(kinds.of, each.body))
        for each in _of_existing_kinds(manifests)
    ]
    if not any(each.body["kind"] == "CustomResourceDefinition" for each in manifests):
        lookups += [
            (name, f"Task {task.task_id}", functools.partial(kinds.named, name))
            for task, plan in _plans(run)
            for name in plan.kind_names
        ]
    for name, place, look_up in lookups:
        try:
            look_up()
        except NotServed as error:
            if name.lower() not in named:
                yield f"{place}: {error}"
            named |= {name.lower(), name.lower().partition(".")[0]}


def _first_served(run: Run, need: str) -> Kind:
    names = need.split("|")
    return next(filter(None, map(run.cluster.kinds.served, names)), None) or run.cluster.kinds.named(names[0])


def _plans(run: Run) -> Iterator[tuple[Task, Plan]]:
    for task in run.tasks:
        plan = Plan()
        with _errors_naming(task):
            plan = run.plan_of(task, Mode.ONLINE)
        yield task, plan


@contextlib.contextmanager
def _errors_naming(task: Task) -> Iterator[None]:
    """Put the task's id into the message of any error."""
    try:
        yield
    except NotApplicable:
        pass  # The task will say so itself.
    except NightrigError as error:
        raise SetupError(f"Task {task.task_id}: {error}") from None
