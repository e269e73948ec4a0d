"""Delete objects."""

import contextlib
import functools
import time
from collections.abc import Mapping, Sequence
from typing import Any

from nightrig.errors import CheckFailed, NightrigError
from nightrig.kube import evidence, objects, volumes
from nightrig.kube.objects import Object
from nightrig.kube.waits.spec import Outcome
from nightrig.kube.writes import deleting
from nightrig.operators import wording
from nightrig.operators.resources import ResourceOperator, validate_seconds
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run

_NOTHING_FOUND = "Already gone: nothing matched, so nothing was deleted. Check the name if it should have existed."
_MAX_REMEMBERED = 200  # Airflow's task state is meant for small values.


class DeleteOperator(ResourceOperator):
    """Delete objects of this run, and wait until they and all that they own are gone. The output is what it was given.

    :param timeout: seconds to wait once the deletion is sent, unless the run's `timeout` param is set.
    """

    _verbs = ("get", "list", "watch", "delete")

    def __init__(self, *, timeout: float = 120, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.timeout = timeout

    def describe(self, params: Mapping[str, Any]) -> str:
        limit = wording.seconds(self.timeout, params)
        return f"Deletes {self._describe_resource()}, and waits up to {limit} until that and all that it owns is gone."

    def validate(self, run: Run) -> None:
        super().validate(run)
        validate_seconds("timeout", self.timeout)

    def perform(self, attempt: Attempt) -> Any:
        run, cluster = attempt.run, attempt.run.cluster
        to_delete = self._get_objects(attempt, may_be_absent=True)
        for obj in to_delete:
            run.owner.require_owned(cluster, obj)
        # On a retry, the owners that lead to a grandchild may be gone already.
        checkpoint = attempt.checkpoint("dependants")
        known = {objects.uid(each): each for each in (*(checkpoint.read() or []), *run.dependants(to_delete))}
        dependants = list(known.values())
        checkpoint.write(list(map(objects.identity, dependants[:_MAX_REMEMBERED])))
        for namespace in sorted(set(filter(None, map(objects.namespace, to_delete)))):
            there = [each for each in (*to_delete, *dependants) if objects.namespace(each) == namespace]
            attempt.step.evidence.append(evidence.gather(cluster, namespace, there))
        attempt.seen += dependants
        stateful_sets = [] if run.has_own_namespace else volumes.stateful_sets(cluster, [*to_delete, *dependants])
        _label_claims(run, stateful_sets)
        deleting.delete(cluster, to_delete)
        deadline = attempt.once("deadline", lambda: time.time() + run.timeout_or(self.timeout))
        return self._wait_then(
            attempt,
            lambda: deleting.wait_until_gone(cluster, [*to_delete, *dependants], deadline),
            functools.partial(self._finish, attempt, to_delete, dependants, stateful_sets),
        )

    def _finish(
        self,
        attempt: Attempt,
        to_delete: list[Object],
        dependants: Sequence[Object],
        stateful_sets: Sequence[Object],
        outcomes: Sequence[Outcome],
    ) -> Any:
        run = attempt.run
        try:
            attempt.require_met(outcomes)
        except CheckFailed as error:
            with contextlib.suppress(NightrigError):  # The failure itself must still be reported.
                error.causes += deleting.explain_undeleted(run.cluster, [*to_delete, *dependants])
            raise
        names = objects.titles(to_delete)
        attempt.step.summary = f"Gone: {names}, and {len(dependants)} dependants." if to_delete else _NOTHING_FOUND
        if unlabelled := _label_claims(run, stateful_sets):  # Again, for any that came meanwhile.
            attempt.step.summary += f" {', '.join(unlabelled)} could not be labelled, so the cleanup will not find it."
        return self._one_or_list(to_delete)


def _label_claims(run: Run, stateful_sets: Sequence[Object]) -> list[str]:
    """Label the claims that outlive these StatefulSets, for the cleanup. Return those that cannot be labelled."""
    claims = [each for each in volumes.claims_of(run.cluster, stateful_sets) if not run.owner.marked(each)]
    change = {"metadata": run.owner.marks()}
    return [objects.title(each) for each in claims if not volumes.try_to_merge(run.cluster, each, change)]
