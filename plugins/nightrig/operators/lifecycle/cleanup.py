"""Delete all that the run created, found by label and not by XCom."""

import shlex
import time
from collections.abc import Mapping, Sequence
from typing import Any

from nightrig.errors import CheckFailed, NightrigError, NotApplicable
from nightrig.kube import leftovers, objects, volumes
from nightrig.kube.leftovers import Stage
from nightrig.kube.objects import Object
from nightrig.kube.writes import deleting
from nightrig.operators import wording
from nightrig.operators.base import StepOperator
from nightrig.preflight import site
from nightrig.reports.exhibits import Text
from nightrig.reports.record import Status
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import CLOCK_SKEW_SECONDS, Run
from nightrig.settings import Settings

_TIMEOUT_SECONDS = 180
_MIN_SECONDS = 40  # A pod's default grace period must fit, however short the `timeout` param is.


class CleanupOperator(StepOperator):
    def describe(self, params: Mapping[str, Any]) -> str:
        namespace = "" if params.get("namespace") else ", and then its namespace"
        kept = " After a failure it keeps them, as the param keep asks." if params.get("keep") == "on_failure" else ""
        limit = wording.seconds(max(_MIN_SECONDS, params.get("timeout") or _TIMEOUT_SECONDS))
        return f"Deletes the objects that the run created, waiting up to {limit} for them to go{namespace}.{kept}"

    def perform(self, attempt: Attempt) -> Any:
        if attempt.preflight_failed:
            raise NotApplicable("Nothing was created.")
        run, cluster = attempt.run, attempt.run.cluster
        if run.params.get("keep") == "on_failure" and attempt.any_task_failed:
            attempt.step.exhibits.append(_how_to_inspect(run))
            raise NotApplicable(f"The objects in namespace {run.namespace} were kept, as `keep` asks.")
        cluster_scoped = cluster.list_all("", run.owner.selector)
        own_namespaces = set(map(objects.name, Stage.NAMESPACES.select(cluster_scoped)))
        try:
            listed = [each for name in sorted({run.namespace, *own_namespaces}) for each in cluster.list_all(name)]
            found = [*run.own_objects(listed), *cluster_scoped]
            stateful_sets = volumes.stateful_sets(cluster, found)
            for stage in Stage:
                self._delete(attempt, stage, stage.select(found))
                if stage is Stage.NAMESPACED:
                    self._wait_for_late_dependants(attempt, listed, own_namespaces)
                    claims = volumes.claims_of(cluster, stateful_sets)
                    self._delete(attempt, stage, claims)
                    found += claims
        except NightrigError:
            deleting.delete(cluster, cluster_scoped)  # So that they go by themselves once the obstacle does.
            raise
        exception = self._reclaim_volumes(attempt, found, own_namespaces)
        left = "nothing else is left" if exception else "nothing is left"
        attempt.step.summary = f"Removed {len(found)} objects; {left}{_unlisted_kinds(run)}. {exception}".rstrip()
        if self.check and run.skipped_tasks:  # A task that was skipped may be the one that leaves something behind.
            attempt.step.status = Status.NOT_SELECTED

    def _reclaim_volumes(self, attempt: Attempt, deleted: Sequence[Object], own_namespaces: set[str]) -> str:
        """Wait for the volumes of the deleted claims to go, and return a sentence about any that may stay."""
        cluster = attempt.run.cluster
        claims = [each for each in deleted if each["kind"] == volumes.CLAIM.name]
        found = volumes.provisioned(cluster, claims, own_namespaces) if claims or own_namespaces else []
        if found is None:
            return "Whether the claims' volumes went too is unknown: listing volumes is forbidden." if claims else ""
        retained = [each for each in found if not volumes.reclaim(cluster, each)]
        self._wait_until_gone(attempt, [each for each in found if each not in retained], _TIMEOUT_SECONDS)
        names = objects.titles(retained)
        return f"{names} stays: its reclaim policy is Retain, and changing that was refused." if retained else ""

    def _delete(self, attempt: Attempt, stage: Stage, to_delete: Sequence[Object]) -> None:
        attempt.seen, cluster = list(to_delete), attempt.run.cluster
        try:
            leftovers.delete_roots(cluster, to_delete)
            self._wait_until_gone(attempt, to_delete, _timeout(attempt.run, stage))
        except CheckFailed as error:
            if stage is Stage.NAMESPACES:
                cluster.kinds.refresh()
                if unavailable := cluster.kinds.unavailable_api_services():
                    error.causes.insert(
                        0, f"{site.explain_unavailable(unavailable)} The namespace then goes by itself."
                    )
            raise

    def _wait_for_late_dependants(self, attempt: Attempt, listed: Sequence[Object], own_namespaces: set[str]) -> None:
        """Wait for what was created during the deletion. Only a namespace that stays has every kind listed again."""
        run, deleted = attempt.run, attempt.run.own_objects(listed)
        seconds = _timeout(run, Stage.NAMESPACED)
        in_own = [each for each in deleted if objects.namespace(each) in own_namespaces]
        late = run.cluster.dependants([each for each in deleted if objects.namespace(each) not in own_namespaces])
        late += run.cluster.dependants(in_own, set(map(objects.group_kind, listed)))
        self._wait_until_gone(attempt, late, seconds)
        if run.namespace in own_namespaces or run.scenario.dependant_kinds is None:
            return
        # The delete steps did not list these kinds. They may be a neighbour's, so they are only waited for.
        shared = [each for each in listed if objects.namespace(each) == run.namespace]
        orphans = leftovers.orphans(run.cluster, shared, run.related_kinds, run.started - CLOCK_SKEW_SECONDS)
        try:
            self._wait_until_gone(attempt, orphans, seconds)
        except CheckFailed as error:
            error.causes.append(
                "It was created during the run and its owner is gone, so it may be this run's. "
                "If it is someone else's, give nightrig a namespace of its own."
            )
            raise

    def _wait_until_gone(self, attempt: Attempt, to_delete: Sequence[Object], seconds: float) -> None:
        if to_delete:
            attempt.seen = list(to_delete)
            attempt.require_met(deleting.wait_until_gone(attempt.run.cluster, to_delete, time.time() + seconds))


def _timeout(run: Run, stage: Stage) -> float:
    if stage is Stage.NAMESPACED:
        return max(_MIN_SECONDS, run.timeout_or(_TIMEOUT_SECONDS))
    is_blocked = stage is Stage.NAMESPACES and run.cluster.kinds.unavailable_api_services()
    return _MIN_SECONDS if is_blocked else _TIMEOUT_SECONDS


def _unlisted_kinds(run: Run) -> str:
    """Return the end of the summary's sentence, which names what could not be listed."""
    names = [f"APIService {name}" for name in run.cluster.kinds.unavailable_api_services()]
    names += sorted(kind.resource for kind in run.cluster.broken_kinds)
    return f" that can be listed. No answer came from {', '.join(names)}" if names else ""


def _how_to_inspect(run: Run) -> Text:
    """Return kubectl commands. They select by label, since a later run may reuse the names."""
    kubectl, everything = f"kubectl --namespace {shlex.quote(run.namespace)}", run.cluster.list_all(run.namespace)
    everything += Stage.CLUSTER_SCOPED.select(run.cluster.list_all("", run.owner.selector))
    made = [each for each in everything if run.owner.marked(each) and not objects.owners(each)]
    ours = f"{','.join(sorted({objects.group_kind(each).lower() for each in made}))} --selector {run.owner.selector}"
    commands = [f"{kubectl} get pods", f"{kubectl} events"]
    commands += [f"{kubectl} describe {ours}", f"{kubectl} delete {ours}"] if made else []
    commands += [f"kubectl delete namespace {run.namespace}"] if run.has_own_namespace else []
    hours, server = Settings().expiry.total_seconds() / 3600, run.cluster.client.endpoint.server
    return Text(
        title=f"The run's objects are kept for {hours:g} hours, on {server}. To inspect them, or remove them now:",
        text="\n".join(commands),
        verbatim=True,
    )
