"""Gather the run's objects, events and logs before the cleanup deletes them."""

from collections.abc import Mapping
from typing import Any, Self

from nightrig.errors import NightrigError
from nightrig.kube.evidence import Evidence
from nightrig.operators.base import StepOperator
from nightrig.runtime.attempt import Attempt


class EvidenceOperator(StepOperator):
    """What it cannot read is noted in the report, and does not fail the run."""

    def as_teardown(self, **options: Any) -> Self:
        """Count towards the run's state. Otherwise the tasks before it would, and a known failure would fail it."""
        options["on_failure_fail_dagrun"] = True
        super().as_teardown(**options)
        return self

    def describe(self, params: Mapping[str, Any]) -> str:
        return "Saves the run's objects, events and pod logs for the report, before the cleanup deletes them."

    def perform(self, attempt: Attempt) -> Any:
        run = attempt.run
        if attempt.preflight_failed:
            attempt.step.summary = "Nothing was created."
            return
        try:
            run = run.with_retry_seconds(15)
            own_objects = run.own_objects(run.cluster.list_related(run.namespace, run.related_kinds))
            gathered = run.gather_evidence(run.namespace, own_objects, every_event=run.has_own_namespace)
        except NightrigError as error:
            gathered = Evidence(omissions=[f"The evidence could not be gathered: {error}"])
        attempt.step.evidence.append(gathered)
        attempt.step.summary = f"Kept {len(gathered.objects)} objects and {len(gathered.events)} events."
