"""Tasks that act on the pods of a `resource=`."""

from collections.abc import Sequence
from typing import Any

from nightrig.compat import tasks
from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.api.access import Permission
from nightrig.kube.api.kinds import CLUSTER_SCOPED, POD, Kind, Target
from nightrig.kube.pods.spec import PodScope
from nightrig.operators import wording
from nightrig.operators.resources import ResourceOperator, validate_seconds
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run

# What stands between these kinds and their pods.
_MIDDLE_KINDS = {
    "Deployment.apps": Kind("apps/v1", "ReplicaSet", "replicasets"),
    "CronJob.batch": Kind("batch/v1", "Job", "jobs"),
}


class PodsOperator(ResourceOperator):
    """The base of the steps that look inside the pods which `resource` is or owns.

    :param container: the name of a container.
    :param timeout: seconds, unless the run's `timeout` param is set.
    """

    template_fields: Sequence[str] = (*ResourceOperator.template_fields, "container")
    _verbs: Sequence[str] = ("list",)
    _pod_access: Sequence[tuple[str, str]] = ()  # The subresources that it uses, each with a verb.

    def __init__(self, *, timeout: float, container: Any = "", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.timeout = timeout
        self.container = container

    def validate(self, run: Run) -> None:
        super().validate(run)
        validate_seconds("timeout", self.timeout)
        if not (isinstance(self.container, str) or tasks.is_placeholder(self.container)):
            raise SetupError(f"container is {self.container!r}. Give the name of one container.")

    def plan(self, run: Run, mode: Mode) -> Plan:
        plan = super().plan(run, mode)
        if mode is Mode.ONLINE:
            namespace, kinds = self._namespace or run.namespace, list(filter(_may_have_pods, plan.output_kinds))
            middle = filter(None, (_MIDDLE_KINDS.get(each.group_kind) for each in kinds))
            plan.permissions = self._permissions(run, kinds) + [
                Permission(each, "", namespace, "get") for each in middle
            ]
            access = [("", "list"), ("", "watch"), *self._pod_access]
            plan.permissions += [Permission(POD, subresource, namespace, verb) for subresource, verb in access]
            plan.output_kinds = []
        return plan

    def _describe_pod(self, pod: str) -> str:
        container = f"the container {wording.value(self.container)} of " if self.container else ""
        resource = self._describe_resource()
        is_one_pod = resource.lower().startswith(("pod/", "pods/", "the pod "))
        return container + (resource if is_one_pod else f"{pod} of {resource}")

    def _scope(self, attempt: Attempt) -> PodScope:
        run = attempt.run
        given = [(self._target(run, each), each) for each in self._resolve_references(attempt)]
        roots = [(target, reference) for target, reference in given if _may_have_pods(target.kind)]
        if not roots:
            raise SetupError(f"{given[0][0]} owns no pods. Give a workload, or resource='pods' with selector=.")
        namespaces = {target.namespace or self._namespace or run.namespace for target, _ in roots}
        if len(namespaces) > 1 or "" in namespaces:
            raise SetupError("resource must be in one namespace. Name it, and use a task for each namespace.")
        candidates = Target(POD, namespaces.pop())
        if len(roots) == 1:  # Then the watch need not bring every pod of the namespace.
            ((target, reference),) = roots
            labels = objects.get_in(reference, "spec", "selector", "matchLabels") if target.kind.is_built_in else None
            selector = ",".join(map("=".join, (labels or {}).items()))
            candidates = target if target.kind == POD else Target(POD, candidates.namespace, labels=selector)
        return PodScope(roots=[target for target, _ in roots], candidates=candidates)


def _may_have_pods(kind: Kind) -> bool:
    if kind.is_built_in:
        return kind.group in ("apps", "batch") or kind.name in ("Pod", "ReplicationController")
    return kind.group_kind not in CLUSTER_SCOPED
