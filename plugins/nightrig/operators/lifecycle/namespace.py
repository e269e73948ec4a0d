"""Create the run's namespace."""

import time
from collections.abc import Mapping
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import waits
from nightrig.kube.api.kinds import NAMESPACE, Target
from nightrig.kube.manifests import Manifest
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import CREATE
from nightrig.kube.waits.spec import EndReason, Outcome, Wait
from nightrig.kube.writes import applying
from nightrig.operators.base import StepOperator
from nightrig.preflight import site
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run

_WAIT_SECONDS = 30


class NamespaceOperator(StepOperator):
    def describe(self, params: Mapping[str, Any]) -> str:
        if params.get("namespace"):
            return f"Uses the existing namespace {params['namespace']}, and creates none."
        return f"Creates a namespace for this run, and waits up to {_WAIT_SECONDS} s for its default ServiceAccount."

    def plan(self, run: Run, mode: Mode) -> Plan:
        if mode is Mode.PREVIEW and run.has_own_namespace:
            return Plan(manifests=[Manifest(_namespace(run), self.task_id)])
        return Plan()

    def perform(self, attempt: Attempt) -> Any:
        run = attempt.run
        if not run.has_own_namespace:
            attempt.step.summary = f"Using the existing namespace {run.namespace}."
            return run.namespace
        attempt.add_to_timeline(applying.create(run.cluster, run.owner, NAMESPACE, _namespace(run)), "created")
        # Pods are refused until it exists. A user who may not watch it skips this wait.
        outcome = _wait_for(run, Target(site.SERVICE_ACCOUNT, run.namespace, "default"))
        if outcome.ending not in (EndReason.MET, EndReason.BROKEN):
            raise outcome.error()
        for need in site.required_objects(run):  # Some sites put these into every new namespace.
            if need.target.namespace and _wait_for(run, need.target).ending is EndReason.TIMED_OUT:
                raise SetupError(
                    f"The profile's {need.setting} names {need.target}, which nothing has put into the new namespace. "
                    "Give the profile a `namespace` that has it."
                )
        attempt.step.summary = f"Created namespace {run.namespace}."
        return run.namespace


def _namespace(run: Run) -> Object:
    labels = {**run.site.namespace_labels, **run.scenario.namespace_labels}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": run.namespace, "labels": labels}}


def _wait_for(run: Run, target: Target) -> Outcome:
    wait = Wait(target=target, until=[CREATE], deadline=time.time() + _WAIT_SECONDS)
    return waits.block_on([wait], run.cluster.client.connect)[0]
