"""Make the run's namespace."""

import time
from typing import Any

from nightrig.kube import applying, waits
from nightrig.kube.kinds import NAMESPACE, Kind
from nightrig.kube.targets import Target
from nightrig.kube.waits.conditions import CREATE
from nightrig.kube.waits.spec import Ending, Wait
from nightrig.operators.attempt import Attempt
from nightrig.operators.base import StepOperator

_SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
_SERVICE_ACCOUNT_SECONDS = 30


class NamespaceOperator(StepOperator):
    def perform(self, attempt: Attempt) -> Any:
        run = attempt.run
        if not run.has_own_namespace:
            attempt.step.summary = f"Using the existing namespace {run.namespace}."
            return run.namespace
        metadata = {"name": run.namespace, "labels": dict(run.outline.namespace_labels)}
        applying.create(
            run.cluster, run.owner, NAMESPACE, {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        )
        attempt.note(f"Namespace/{run.namespace}", "created")
        # Pods are refused until it exists. A user who may not watch it goes on without knowing.
        account = Target(_SERVICE_ACCOUNT, run.namespace, "default")
        wait = Wait(target=account, until=[CREATE], deadline=time.time() + _SERVICE_ACCOUNT_SECONDS)
        (outcome,) = waits.block_on([wait], run.cluster.client.connect)
        if outcome.ending not in (Ending.MET, Ending.BROKEN):
            raise outcome.error()
        attempt.step.summary = f"Created namespace {run.namespace}."
        return run.namespace
