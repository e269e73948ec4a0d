"""Judge objects with a plain function."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nightrig import injection
from nightrig.errors import CheckFailed, Inconclusive
from nightrig.kube import evidence, generations, leftovers, objects
from nightrig.kube.api.access import Permission
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.kinds import POD
from nightrig.kube.objects import Object
from nightrig.operators import wording
from nightrig.operators.resources import ResourceOperator
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run

_NO_RESOURCE: Any = ()
_MAX_NOTES = 5
_POD_OWNERS = ("Pod", "Job")  # These must have a log. A Service or a ConfigMap in the same list need not.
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

    def describe(self, params: Mapping[str, Any]) -> str:
        if self._has_resource:
            return f"Verifies {self._describe_resource()} with {wording.function(self.verify)}."
        return f"Passes if {wording.function(self.verify)} finds nothing wrong."

    def describe_output(self) -> str:
        return self._describe_resource() if self._has_resource else super().describe_output()

    def validate(self, run: Run) -> None:
        super().validate(run)
        extra = ["dependants", "logs"] if self._has_resource else []
        functions.validate_verify(self.verify, [*self.args, *extra], skip=int(self._has_resource))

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
        attempt.boundary.learn_around(found, is_from_cluster=run.has_used_cluster)  # The function may print them.
        dependants = functools.cache(lambda: run.cluster.get_full(run.dependants(found)))

        def pods_and_their_owners() -> list[Object]:
            if injection.requested(self.verify, ["dependants"]):
                return dependants()
            return run.cluster.get_full(run.cluster.dependants(found, ()))  # Pods lead to their owners, of any kind.

        lazy: dict[str, Callable[[], Any]] = {
            "dependants": dependants,
            "logs": lambda: _logs(run.cluster, found, pods_and_their_owners()),
        }
        resource = self._one_or_list(found)
        reads_logs = bool(injection.requested(self.verify, ["logs"]))
        attempt.is_about_a_result = reads_logs and all(map(objects.has_succeeded, found))
        output = self._finish(attempt, functions.call(self.verify, run, self.args, resource, **lazy), resource)
        for each in found[:_MAX_NOTES]:
            if lag := generations.status_lag(each):
                attempt.step.summary += f"\nThe status of {objects.title(each)} is {lag}. Wait for it if it matters."
        return output

    def _diagnose(self, attempt: Attempt, error: CheckFailed) -> None:
        """Without a resource, only a name in the failure ties it to any of the run's objects."""
        own = list(error.causes)
        super()._diagnose(attempt, error)
        names = [objects.name(each) for gathered in attempt.step.evidence for each in gathered.objects]
        if not (self._has_resource or set(names) & set(re.findall(r"[\w.-]*\w", f"{error} {error.expected}"))):
            error.causes = own

    def _finish(self, attempt: Attempt, result: Any, resource: Any) -> Any:
        passed = functions.judge(self.verify, result, attempt.seen)
        attempt.step.summary = passed.summary or f"{functions.name_of(self.verify)} found nothing wrong."
        attempt.step.exhibits = list(passed.exhibits)
        return resource if passed.output is None else functions.to_xcom(passed.output, self.verify)


def _logs(cluster: Cluster, found: Sequence[Object], dependants: Sequence[Object]) -> dict[str, str]:
    """Return the end of each pod's logs by its name. A missing log is not an empty one."""
    current = leftovers.still_there(cluster, found)
    uids = set(map(objects.uid, current))
    if gone := [each for each in found if objects.uid(each) not in uids]:
        raise Inconclusive(
            f"Cannot tell what {objects.title(gone[0])} logged: it is gone. Verify before it is deleted."
        )
    family = [*current, *dependants]
    logs: dict[str, str] = {}
    for log in evidence.pod_logs(cluster, family, lines=_LOG_LINES, max_bytes=_LOG_BYTES, strict=True):
        logs[log.pod] = logs.get(log.pod, "") + log.text
    for each in current:
        pods = [pod for pod in (each, *objects.descendants([each], dependants)) if pod["kind"] == "Pod"]
        if (each["kind"] in _POD_OWNERS or not logs) and not any(objects.name(pod) in logs for pod in pods):
            why = "no container has started" if pods else "it has no pods, or they are gone"
            raise Inconclusive(f"Cannot tell what {objects.title(each)} logged: {why}.")
    for namespace in {objects.namespace(each) for each in family}:
        cluster.learn_credentials(namespace, family)
    return logs
