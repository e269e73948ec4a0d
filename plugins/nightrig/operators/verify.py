"""Judge objects with a plain function."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from nightrig.errors import CheckFailed, SetupError
from nightrig.kube import evidence, objects
from nightrig.kube.api.access import Permission
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.kinds import POD
from nightrig.kube.objects import Object
from nightrig.operators.resources import ResourceOperator
from nightrig.reports.exhibits import Passed
from nightrig.runtime import functions
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run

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

    def vet(self, run: Run) -> None:
        super().vet(run)
        extra = ["dependants", "logs"] if self._has_resource else []
        functions.validate(self.verify, [*self.args, *extra], skip=int(self._has_resource))

    def permissions(self, run: Run) -> Iterable[Permission]:
        yield from super().permissions(run)
        if "logs" in inspect.signature(self.verify).parameters:
            yield from (Permission(POD, part, run.namespace, verb) for part, verb in (("", "list"), ("log", "get")))

    def perform(self, attempt: Attempt) -> Any:
        run = attempt.run
        if not self._has_resource:
            return self._conclude(attempt, functions.call(self.verify, run, self.args), None)
        found = self._found(attempt)
        dependants = functools.cache(lambda: run.cluster.get_full(run.dependants(found)))

        def around_pods() -> list[Object]:
            if "dependants" in inspect.signature(self.verify).parameters:
                return dependants()
            return run.cluster.get_full(run.cluster.dependants(found, ()))  # Pods lead to their owners, of any kind.

        offers: dict[str, Callable[[], Any]] = {
            "dependants": dependants,
            "logs": lambda: _logs(run.cluster, [*run.cluster.get_full(found), *around_pods()]),
        }
        resource = self._shaped(found)
        return self._conclude(attempt, functions.call(self.verify, run, self.args, resource, **offers), resource)

    def _conclude(self, attempt: Attempt, result: Any, resource: Any) -> Any:
        name = functions.name_of(self.verify)
        # Only a def can mean "all is well" by None. From a lambda it is a lookup or a search that found nothing.
        if result is False or (isinstance(result, str) and not result) or (result is None and name == "<lambda>"):
            states = [f"{objects.title(each)}: {objects.state(each)}" for each in attempt.seen[:1]]
            raise CheckFailed(f"{name} returned {result!r}.", last_seen="".join(states))
        if result is None or result is True or isinstance(result, str):
            result = Passed(result if isinstance(result, str) else f"{name} found nothing wrong.")
        if not isinstance(result, Passed):  # 0 or [] may have been meant as "no", and must not pass.
            raise SetupError(f"{name} returned a {type(result).__name__}. Return True, False, a summary or Passed.")
        attempt.step.summary, attempt.step.exhibits = result.summary, list(result.exhibits)
        return resource if result.output is None else functions.to_xcom(result.output, self.verify)


def _logs(cluster: Cluster, family: Sequence[Object]) -> dict[str, str]:
    """By pod, the end of its containers' logs."""
    logs: dict[str, str] = {}
    for log in evidence.pod_logs(cluster, family, lines=_LOG_LINES, max_bytes=_LOG_BYTES, strict=True):
        logs[log.pod] = logs.get(log.pod, "") + log.text
    namespaces = {objects.namespace(each) for each in family if each["kind"] == "Pod"}
    secrets = [value for namespace in namespaces for value in cluster.secret_values(namespace, family)]
    return {pod: evidence.redact(text, secrets) for pod, text in logs.items()}
