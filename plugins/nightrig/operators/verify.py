"""Judge objects with a plain function."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from nightrig import injection
from nightrig.kube import evidence, objects
from nightrig.kube.api.access import Permission
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.kinds import POD
from nightrig.kube.objects import Object
from nightrig.operators.resources import ResourceOperator
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run

_NO_RESOURCE: Any = ()
_LOG_LINES, _LOG_BYTES = 5000, 512 * 1024


class VerifyOperator(ResourceOperator):
    """Pass objects to a function, and on to the next task if it finds nothing wrong.

    :param verify: takes the resource, if there is one, and by name what else it needs. It passes by returning None,
        True, a summary or `Passed`, and fails by returning False, by an assertion or by raising `CheckFailed`.
    """

    def __init__(self, *, verify: Callable[..., Any], resource: Any = _NO_RESOURCE, **kwargs: Any) -> None:
        super().__init__(resource=resource, **kwargs)
        self.verify = verify
        self._has_resource = resource is not _NO_RESOURCE

    def validate(self, run: Run) -> None:
        super().validate(run)
        extra = ["dependants", "logs"] if self._has_resource else []
        functions.validate(self.verify, [*self.args, *extra], skip=int(self._has_resource))

    def plan(self, run: Run, mode: Mode) -> Plan:
        plan = super().plan(run, mode)
        if mode is Mode.ONLINE and injection.requested(self.verify, ["logs"]):
            plan.permissions += [
                Permission(POD, "", run.namespace, "list"),
                Permission(POD, "log", run.namespace, "get"),
            ]
        return plan

    def perform(self, attempt: Attempt) -> Any:
        run = attempt.run
        if not self._has_resource:
            return self._finish(attempt, functions.call(self.verify, run, self.args), None)
        found = self._get_objects(attempt)
        dependants = functools.cache(lambda: run.cluster.get_full(run.dependants(found)))

        def pods_and_their_owners() -> list[Object]:
            if injection.requested(self.verify, ["dependants"]):
                return dependants()
            return run.cluster.get_full(run.cluster.dependants(found, ()))  # Pods lead to their owners, of any kind.

        lazy: dict[str, Callable[[], Any]] = {
            "dependants": dependants,
            "logs": lambda: _logs(run.cluster, [*run.cluster.get_full(found), *pods_and_their_owners()]),
        }
        resource = self._one_or_list(found)
        return self._finish(attempt, functions.call(self.verify, run, self.args, resource, **lazy), resource)

    def _finish(self, attempt: Attempt, result: Any, resource: Any) -> Any:
        passed = functions.judge(self.verify, result, attempt.seen)
        attempt.step.summary = passed.summary or f"{functions.name_of(self.verify)} found nothing wrong."
        attempt.step.exhibits = list(passed.exhibits)
        return resource if passed.output is None else functions.to_xcom(passed.output, self.verify)


def _logs(cluster: Cluster, family: Sequence[Object]) -> dict[str, str]:
    """Return the end of each pod's logs by its name, with Secret values redacted."""
    logs: dict[str, str] = {}
    for log in evidence.pod_logs(cluster, family, lines=_LOG_LINES, max_bytes=_LOG_BYTES, strict=True):
        logs[log.pod] = logs.get(log.pod, "") + log.text
    namespaces = {objects.namespace(each) for each in family if each["kind"] == "Pod"}
    secrets = [value for namespace in namespaces for value in cluster.secret_values(namespace, family)]
    return {pod: evidence.redact(text, secrets) for pod, text in logs.items()}
