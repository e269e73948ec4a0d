"""Name what is wrong or missing before anything is created."""

import contextlib
from collections.abc import Iterator
from typing import Any

from nightrig.errors import NightrigError, NotApplicable, SetupError
from nightrig.kube import access, applying, evidence, kubeconfig, objects
from nightrig.kube.access import Permission
from nightrig.kube.kinds import NAMESPACE, Kind, NotServed
from nightrig.kube.manifests import Manifest
from nightrig.operators.attempt import Attempt
from nightrig.operators.base import StepOperator
from nightrig.operators.resources import ResourceOperator
from nightrig.operators.run import Run
from nightrig.reports.record import Platform

_PATIENCE_SECONDS = 10
_TO_OWN = ("create", "get", "list", "watch", "delete")


class PreflightOperator(StepOperator):
    def perform(self, attempt: Attempt) -> Any:
        vet_offline(attempt.run)
        attempt.step.platform = platform = Platform()
        vet_cluster(attempt.run, platform)
        attempt.step.summary = (
            f"Kubernetes {platform.kubernetes} has the kinds and permissions that the scenario needs."
        )


def vet_offline(run: Run) -> list[str]:
    """Vet manifests, conditions and functions. Returns the kinds that the scenario is seen to use."""
    kinds = [name for need in run.outline.needs for name in need.split("|")]
    for task in _tasks(run):
        with _in(task):
            task.vet(run)
            kinds += [objects.group_kind(each.body) for each in task.manifests(run, online=False)]
            kinds += task.kind_names() if isinstance(task, ResourceOperator) else []
    return list(dict.fromkeys(kinds))


def vet_cluster(run: Run, platform: Platform) -> None:
    """`platform` is filled as far as this gets."""
    cluster = run.cluster
    cluster.client.patience = _PATIENCE_SECONDS
    platform.kubernetes, platform.server = kubeconfig.insist_on_reply(cluster), cluster.client.endpoint.server
    needed = [_first_served(run, need) for need in run.outline.needs]
    platform.kinds = {kind.name: kind.api_version for kind in needed}
    platform.controllers = evidence.controllers(cluster, run.outline.controllers)
    submitted = _submitted(run)
    owned = [cluster.kinds.of(each.body) for each in submitted] + ([NAMESPACE] if run.has_own_namespace else [])
    wanted = [Permission(kind, "", run.namespace, verb) for kind in owned for verb in _TO_OWN]
    wanted += [Permission(cluster.kinds.of(each.body), "", run.namespace, "patch") for each in submitted]
    wanted += [Permission(kind, "", run.namespace, verb) for kind in needed for verb in ("get", "list", "watch")]
    wanted += [each for task in _tasks(run) for each in task.permissions(run)]
    if rules := access.missing(cluster, wanted):
        role = "ClusterRole" if run.has_own_namespace else f"Role in namespace {run.namespace}"
        other_way = "\nOr name an existing namespace in the `namespace` param." if run.has_own_namespace else ""
        listed = "".join(f"\n- {rule}" for rule in rules)
        raise SetupError(f"The connection's user lacks permissions. Grant these rules in a {role}:{listed}{other_way}")
    if not run.has_own_namespace:
        _insist_on_namespace(run)
    for task in _tasks(run):
        with _in(task):
            task.rehearse(run)
    for each in submitted:
        applying.rehearse(cluster, "default" if run.has_own_namespace else run.namespace, each)


def _submitted(run: Run) -> list[Manifest]:
    """The manifests, without those whose kind the scenario itself defines. Any other kind must be served."""
    manifests: list[Manifest] = []
    for task in _tasks(run):
        with _in(task):
            manifests += task.manifests(run, online=True)
    definitions = [each.body for each in manifests if each.body["kind"] == "CustomResourceDefinition"]
    defined = {objects.dig(each, "spec", "names", "kind") for each in definitions}
    for task in [] if definitions else _tasks(run):
        with _in(task):
            for name in task.kind_names() if isinstance(task, ResourceOperator) else []:
                run.cluster.kinds.named(name)
    others = [each for each in manifests if each.body["kind"] not in defined]
    for each in others:
        try:
            run.cluster.kinds.of(each.body)
        except NotServed as error:
            raise SetupError(f"{each.place}: {error}") from None
    return others


def _first_served(run: Run, need: str) -> Kind:
    names = need.split("|")
    return next(filter(None, map(run.cluster.kinds.served, names)), None) or run.cluster.kinds.named(names[0])


def _insist_on_namespace(run: Run) -> None:
    allowed = not access.missing(run.cluster, [Permission(NAMESPACE, "", "", "get")])
    if allowed and run.cluster.get(NAMESPACE, "", run.namespace) is None:
        raise SetupError(f"There is no namespace {run.namespace}. Create it, or leave the `namespace` param empty.")


def _tasks(run: Run) -> list[StepOperator]:
    return [task for task in run.dag.tasks if isinstance(task, StepOperator)]


@contextlib.contextmanager
def _in(task: StepOperator) -> Iterator[None]:
    try:
        yield
    except NotApplicable:
        pass  # The task will say so itself.
    except NightrigError as error:
        raise SetupError(f"Task {task.task_id}: {error}") from None
