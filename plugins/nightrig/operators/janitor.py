"""Remove what killed runs have left, and what failed runs were asked to keep, once it has expired."""

import functools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from nightrig.errors import CheckFailed, NotApplicable
from nightrig.kube import leftovers, objects, ownership
from nightrig.kube.api.access import Permission
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import NAMESPACE, POD
from nightrig.kube.leftovers import RunLeftovers
from nightrig.kube.objects import Object
from nightrig.kube.waits.spec import EndReason
from nightrig.kube.writes import deleting
from nightrig.operators.base import StepOperator
from nightrig.runtime import janitor
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import Run

_SECONDS = 180
_MAX_LINES = 20

_Stage = Callable[[RunLeftovers], list[Object]]


class JanitorOperator(StepOperator):
    """It looks in the run's `namespace` or, given none, in the whole cluster. It never takes a finalizer off."""

    def permissions(self, run: Run) -> Iterable[Permission]:
        """Other kinds that it may not list are passed over, since no run could have made them."""
        return [Permission(POD, "", run.namespace, "list")] + [
            Permission(NAMESPACE, "", "", verb) for verb in ("list", "watch", "delete") if not run.namespace
        ]

    def perform(self, attempt: Attempt) -> Any:
        run, step = attempt.run, attempt.step
        found = leftovers.find(run.cluster, run.namespace)
        is_running = functools.partial(_is_running, attempt.context["ti"])
        reasons = janitor.reasons_to_spare(found, ownership.deployment_label(), time.time(), is_running)
        doomed = [each for each, why in zip(found, reasons, strict=True) if not why]
        is_dry = run.params.get("dry_run")
        stuck = {} if is_dry else _remove(run.cluster, doomed, run.seconds_for(_SECONDS))
        fates = {each.id: f"spared: {why}" for each, why in zip(found, reasons, strict=True)}
        fates |= {each.id: "would be removed" if is_dry else "removed" for each in doomed}
        fates |= {run_id: f"stuck: {why[0]}" for run_id, why in stuck.items()}
        step.exhibits += (
            [janitor.table([*doomed, *(each for each in found if each not in doomed)], fates)] if found else []
        )
        tally = f"{len(doomed) - len(stuck)} of the {len(found)} runs with objects in the cluster"
        lines = "".join(
            f"\n- {each.dag}: {janitor.names(each)}" for each in doomed[:_MAX_LINES] if each.id not in stuck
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
        """It has named what is stuck, and has no objects of its own to look at."""


def _is_running(instance: Any, remains: RunLeftovers) -> bool:
    dag_id, run_id = remains.run
    return bool(run_id and instance.get_dr_count(dag_id=dag_id, run_ids=[run_id], states=["queued", "running"]))


def _remove(cluster: Cluster, doomed: Sequence[RunLeftovers], seconds: float) -> dict[str, list[str]]:
    """By run, why it is stuck. Its namespace then stays, since a controller may need to write there to let go."""
    survey = functools.cache(cluster.list_all)

    def inside(remains: RunLeftovers) -> list[Object]:
        around = [each for name in set(map(objects.namespace, remains.inside)) for each in survey(name)]
        return list(
            {
                objects.uid(each): each for each in (*remains.inside, *objects.descendants(remains.inside, around))
            }.values()
        )

    stuck: dict[str, list[str]] = {}
    stages: list[_Stage] = [inside, lambda remains: remains.outside, lambda remains: remains.namespaces]
    for stage in stages:
        stuck |= _take_down(cluster, {each.id: stage(each) for each in doomed if each.id not in stuck}, seconds)
    return stuck


def _take_down(cluster: Cluster, doomed: dict[str, list[Object]], seconds: float) -> dict[str, list[str]]:
    """All runs at once, so that the stuck ones cost one timeout between them."""
    stuck = {}
    for run_id, made in doomed.items():
        try:
            leftovers.delete_roots(cluster, made)
        except ApiError as error:
            if error.transient and not error.from_admission:
                raise
            stuck[run_id] = [f"A deletion was refused: {error}"]
    going = {run_id: made for run_id, made in doomed.items() if run_id not in stuck}
    outcomes = deleting.wait_until_gone(
        cluster, [each for made in going.values() for each in made], time.time() + seconds
    )
    for run_id, made in going.items() if any(each.ending is not EndReason.MET for each in outcomes) else ():
        if left := leftovers.still_there(cluster, made):
            stuck[run_id] = leftovers.why_stuck(cluster, left)
    return stuck
