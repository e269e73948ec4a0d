"""Make the run's namespace."""

import time
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import waits
from nightrig.kube.api.kinds import NAMESPACE, Target
from nightrig.kube.manifests import Manifest
from nightrig.kube.waits.conditions import CREATE
from nightrig.kube.waits.spec import EndReason, Outcome, Wait
from nightrig.kube.writes import applying
from nightrig.operators.base import StepOperator
from nightrig.preflight import site
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run

_FURNISHING_SECONDS = 30


class NamespaceOperator(StepOperator):
    def preview(self, run: Run) -> list[Manifest]:
        labels = {**run.site.namespace_labels, **run.scenario.namespace_labels}
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": run.namespace, "labels": labels}}
        return [Manifest(body, self.task_id)] if run.has_own_namespace else []

    def perform(self, attempt: Attempt) -> Any:
        run = attempt.run
        if not run.has_own_namespace:
            attempt.step.summary = f"Using the existing namespace {run.namespace}."
            return run.namespace
        applying.create(run.cluster, run.owner, NAMESPACE, self.preview(run)[0].body)
        attempt.note(f"Namespace/{run.namespace}", "created")
        # Pods are refused until it exists. A user who may not watch it goes on without knowing.
        outcome = _arrival(run, Target(site.SERVICE_ACCOUNT, run.namespace, "default"))
        if outcome.ending not in (EndReason.MET, EndReason.BROKEN):
            raise outcome.error()
        for need in site.of_pods(run):  # Some sites put these into every new namespace.
            if need.target.namespace and _arrival(run, need.target).ending is EndReason.TIMED_OUT:
                raise SetupError(
                    f"The profile's {need.setting} names {need.target}, which nothing has put into the new namespace. "
                    "Give the profile a `namespace` that has it."
                )
        attempt.step.summary = f"Created namespace {run.namespace}."
        return run.namespace


def _arrival(run: Run, target: Target) -> Outcome:
    wait = Wait(target=target, until=[CREATE], deadline=time.time() + _FURNISHING_SECONDS)
    return waits.block_on([wait], run.cluster.client.connect)[0]
