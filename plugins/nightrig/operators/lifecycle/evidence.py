"""Keep what explains the run, before cleanup takes it away."""

from typing import Any

from nightrig.errors import NightrigError
from nightrig.kube.evidence import Evidence
from nightrig.operators.base import StepOperator
from nightrig.runtime import states
from nightrig.runtime.attempt import Attempt


class EvidenceOperator(StepOperator):
    """It judges nothing, so what it cannot read is an omission in the report and not a red run."""

    def perform(self, attempt: Attempt) -> Any:
        run = attempt.run
        if states.nothing_was_created(attempt.context):
            attempt.step.summary = "Nothing was created."
            return
        try:
            run = run.with_retry_seconds(15)
            belongings = run.belongings(run.cluster.list_related(run.namespace, run.related_kinds))
            gathered = run.evidence_on(run.namespace, belongings, every_event=run.has_own_namespace)
        except NightrigError as error:
            gathered = Evidence(omissions=[f"The evidence could not be gathered: {error}"])
        attempt.step.evidence.append(gathered)
        attempt.step.summary = f"Kept {len(gathered.objects)} objects and {len(gathered.events)} events."
