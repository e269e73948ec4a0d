"""Name what is wrong or missing before anything is created."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from nightrig.errors import NightrigError, NotApplicable, SetupError
from nightrig.kube import evidence, objects
from nightrig.kube.api import access, kubeconfig
from nightrig.kube.api.access import Permission
from nightrig.kube.api.kinds import NAMESPACE, Kind, NotServed, Target
from nightrig.kube.manifests import Manifest
from nightrig.kube.writes import applying
from nightrig.operators.base import StepOperator
from nightrig.operators.resources import ResourceOperator
from nightrig.preflight import site
from nightrig.reports.record import Platform
from nightrig.runtime.run import Run
from nightrig.settings import Settings

_TO_OWN = ("create", "get", "list", "watch", "delete")


def validate_offline(run: Run) -> list[str]:
    """Vet manifests, conditions and functions. Returns the kinds that the scenario is seen to use."""
    if run.scenario.profile.problem:
        raise SetupError(run.scenario.profile.problem)
    Settings().validate("expiry")
    kinds = [name for need in run.scenario.needs for name in need.split("|")]
    for task in steps_of(run):
        with _in(task):
            task.vet(run)
            kinds += [objects.group_kind(each.body) for each in task.manifests(run, online=False)]
            kinds += task.kind_names() if isinstance(task, ResourceOperator) else []
    return list(dict.fromkeys(kinds))


def validate_online(run: Run, platform: Platform) -> None:
    if found := obstacles(run, platform):
        raise SetupError("\n".join(found))


def obstacles(run: Run, platform: Platform) -> list[str]:
    """As many as can be seen at once. `platform` is filled as far as this gets."""
    found: list[str] = []
    try:
        for obstacle in _obstacles(run, platform):
            found.append(obstacle)
    except SetupError as error:
        found.append(str(error))
    return found


def _obstacles(run: Run, platform: Platform) -> Iterator[str]:
    cluster = run.cluster
    platform.kubernetes, platform.server = kubeconfig.check_connection(cluster), cluster.client.endpoint.server
    lacking = _lacking_at_the_site(run)
    yield from lacking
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
    manifests = submitted_by(run)
    yield from site.undeletable_namespaces(run, manifests)
    unserved = list(_unserved(run, manifests, absent))
    yield from unserved
    if absent or unserved:
        return
    submitted = _of_existing_kinds(manifests)
    if rules := access.missing(cluster, _permissions(run, needed, submitted)):
        role = f"Role in namespace {run.namespace}" if run.named_namespace else "ClusterRole"
        other_way = "" if run.named_namespace else "\nOr name an existing namespace in the `namespace` param."
        listed = "".join(f"\n- {rule}" for rule in rules)
        raise SetupError(f"The connection's user lacks permissions. Grant these rules in a {role}:{listed}{other_way}")
    yield from site.names_in_use(run, submitted)
    if not lacking:
        _dry_run(run, submitted)


def _dry_run(run: Run, submitted: Sequence[Manifest]) -> None:
    """Have the server validate the selectors and the manifests."""
    for task in steps_of(run):
        with _in(task):
            if not task.inapplicability(run):
                task.rehearse(run)
    for each in submitted:
        tailored = replace(each, body=run.owner.apply_profile(each.body))
        applying.dry_run(run.cluster, "default" if run.has_own_namespace else run.namespace, tailored)


def _lacking_at_the_site(run: Run) -> list[str]:
    named = site.Need(Target(NAMESPACE, name=run.named_namespace), "namespace")
    if run.named_namespace and named.is_unmet(run):
        other_way = "change the profile's namespace" if run.site.namespace else "leave the `namespace` param empty"
        return [f"There is no namespace {run.namespace}. Create it, or {other_way}."]
    needs = [each for each in site.of_pods(run) if run.named_namespace or not each.target.namespace]
    return [*(each.complaint for each in needs if each.is_unmet(run)), *site.queue_problems(run)]


def _permissions(run: Run, needed: Sequence[Kind], submitted: Sequence[Manifest]) -> Iterator[Permission]:
    kinds = run.cluster.kinds
    for kind in [NAMESPACE] if run.has_own_namespace else []:
        yield from (Permission(kind, "", run.namespace, verb) for verb in _TO_OWN)
    for each in submitted:
        yield from (Permission(kinds.of(each.body), "", run.namespace, verb) for verb in (*_TO_OWN, "patch"))
        # An AppWrapper is admitted only from a user who could have created what it wraps.
        components = objects.get_in(each.body, "spec", "components") if each.body["kind"] == "AppWrapper" else None
        wrapped = (kinds.served(str(objects.get_in(part, "template", "kind"))) for part in components or [])
        yield from (Permission(kind, "", run.namespace, "create") for kind in wrapped if kind)
    yield from (Permission(kind, "", run.namespace, verb) for kind in needed for verb in ("get", "list", "watch"))
    for task in steps_of(run):
        with _in(task):
            yield from [] if task.if_permitted else task.permissions(run)


def submitted_by(run: Run) -> list[Manifest]:
    """What the tasks will submit, as far as that is known before the run."""
    manifests: list[Manifest] = []
    for task in steps_of(run):
        with _in(task):
            manifests += task.manifests(run, online=True)
    return manifests


def _of_existing_kinds(manifests: Sequence[Manifest]) -> list[Manifest]:
    """Without those whose kind the scenario itself defines."""
    definitions = [each.body for each in manifests if each.body["kind"] == "CustomResourceDefinition"]
    defined = {objects.get_in(each, "spec", "names", "kind") for each in definitions}
    return [each for each in manifests if each.body["kind"] not in defined]


def _unserved(run: Run, manifests: Sequence[Manifest], already_named: Collection[str]) -> Iterator[str]:
    """One message for each kind that a manifest or a task uses and the cluster lacks."""
    kinds, named = run.cluster.kinds, {name.lower() for name in already_named}
    lookups: list[tuple[str, str, Callable[[], Kind]]] = [
        (objects.group_kind(each.body), each.place, functools.partial(kinds.of, each.body))
        for each in _of_existing_kinds(manifests)
    ]
    if not any(each.body["kind"] == "CustomResourceDefinition" for each in manifests):
        tasks = [task for task in steps_of(run) if isinstance(task, ResourceOperator)]
        lookups += [
            (name, f"Task {task.task_id}", functools.partial(kinds.named, name))
            for task in tasks
            for name in task.kind_names()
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


def steps_of(run: Run) -> list[StepOperator]:
    return [task for task in run.dag.tasks if isinstance(task, StepOperator)]


@contextlib.contextmanager
def _in(task: StepOperator) -> Iterator[None]:
    try:
        yield
    except NotApplicable:
        pass  # The task will say so itself.
    except NightrigError as error:
        raise SetupError(f"Task {task.task_id}: {error}") from None
