"""Remove what killed runs have left, and what failed runs were asked to keep, once it has expired."""

import functools
import itertools
import time
from collections.abc import Mapping, Sequence
from typing import Any

from nightrig.errors import CheckFailed, NotApplicable
from nightrig.kube import leftovers, objects, ownership, volumes
from nightrig.kube.api.access import Permission
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import NAMESPACE, POD
from nightrig.kube.leftovers import RunLeftovers, Stage
from nightrig.kube.objects import Object
from nightrig.kube.waits.spec import EndReason
from nightrig.kube.writes import deleting
from nightrig.operators import wording
from nightrig.operators.base import StepOperator
from nightrig.runtime import janitor
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Mode, Plan, Run

_SECONDS = 180
_MAX_LINES = 20


class JanitorOperator(StepOperator):
    """It looks in the run's `namespace` or, given none, in the whole cluster. It never removes a finalizer."""

    def describe(self, params: Mapping[str, Any]) -> str:
        where = f"namespace {params['namespace']}" if params.get("namespace") else "the whole cluster"
        if params.get("dry_run"):
            return f"Lists the objects of expired runs in {where}, and deletes nothing, since this is a dry run."
        limit = wording.seconds(_SECONDS, params)
        return f"Deletes the objects of expired runs in {where}, and waits up to {limit} at each stage for them to go."

    def plan(self, run: Run, mode: Mode) -> Plan:
        """Ask for little. No run could have created a kind that the same user may not list."""
        permissions = [Permission(POD, "", run.namespace, "list")]
        if not run.namespace:
            permissions += [Permission(NAMESPACE, "", "", verb) for verb in ("list", "watch", "delete")]
        return Plan(permissions=permissions)

    def perform(self, attempt: Attempt) -> Any:
        run, step = attempt.run, attempt.step
        found = leftovers.find(run.cluster, run.namespace)
        is_running = functools.partial(_is_running, attempt.context["ti"])
        reasons = janitor.reasons_to_spare(found, ownership.deployment_label(), time.time(), is_running)
        to_delete = [each for each, why in zip(found, reasons, strict=True) if not why]
        is_dry = run.params.get("dry_run")
        stuck = {} if is_dry else _remove(run.cluster, to_delete, run.timeout_or(_SECONDS))
        outcomes = {each.id: f"spared: {why}" for each, why in zip(found, reasons, strict=True)}
        outcomes |= {each.id: "would be removed" if is_dry else "removed" for each in to_delete}
        outcomes |= {run_id: f"stuck: {why[0]}" for run_id, why in stuck.items()}
        if found:
            step.exhibits.append(janitor.table(sorted(found, key=lambda each: each not in to_delete), outcomes))
        tally = f"{len(to_delete) - len(stuck)} of the {len(found)} runs with objects in the cluster"
        lines = "".join(
            f"\n- {each.dag}: {janitor.names(each)}" for each in to_delete[:_MAX_LINES] if each.id not in stuck
        )
        if is_dry:
            raise NotApplicable(f"it is a dry run, which would remove {tally}.{lines}")
        if stuck:
            raise CheckFailed(
                f"Removed {tally}, but {len(stuck)} will not go. Repair what holds them; the next run goes on.",
                causes=[line for why in stuck.values() for line in why][:_MAX_LINES],
            )
        step.summary = f"Removed {tally}.{lines}"

    def _diagnose(self, attempt: Attempt, error: CheckFailed) -> None:
        """Do nothing: the error already names what is stuck."""


def _is_running(instance: Any, found: RunLeftovers) -> bool:
    dag_id, run_id = found.run
    return bool(run_id and instance.get_dr_count(dag_id=dag_id, run_ids=[run_id], states=["queued", "running"]))


def _remove(cluster: Cluster, runs: Sequence[RunLeftovers], seconds: float) -> dict[str, list[str]]:
    """Delete the runs' objects, and return the reasons of those runs that are stuck. They skip the later stages."""
    list_all = functools.cache(cluster.list_all)
    found = {}
    for run in runs:
        namespaces = set(filter(None, map(objects.namespace, run.objects)))
        namespaced = Stage.NAMESPACED.select(run.objects)
        found[run.id] = leftovers.with_dependants(namespaced, [each for name in namespaces for each in list_all(name)])
        found[run.id] += volumes.claims_of(cluster, volumes.stateful_sets(cluster, found[run.id]))
        found[run.id] += [each for each in run.objects if not objects.namespace(each)]
    stuck: dict[str, list[str]] = {}
    for stage in Stage:
        stuck |= _delete(cluster, {key: stage.select(each) for key, each in found.items() if key not in stuck}, seconds)
    return stuck


def _delete(cluster: Cluster, by_run: dict[str, list[Object]], seconds: float) -> dict[str, list[str]]:
    """Delete the objects of all runs at once, so that the stuck ones share one timeout."""
    stuck = {}
    for run_id, to_delete in by_run.items():
        try:
            leftovers.delete_roots(cluster, to_delete)
        except ApiError as error:
            if error.transient and not error.from_admission:
                raise
            stuck[run_id] = [f"A deletion was refused: {error}"]
    deleted = {run_id: each for run_id, each in by_run.items() if run_id not in stuck}
    outcomes = deleting.wait_until_gone(cluster, list(itertools.chain(*deleted.values())), time.time() + seconds)
    if any(each.ending is not EndReason.MET for each in outcomes):
        for run_id, each in deleted.items():
            if left := leftovers.still_there(cluster, each):
                stuck[run_id] = leftovers.why_stuck(cluster, left)
    return stuck
