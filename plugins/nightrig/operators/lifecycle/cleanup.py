"""Remove all that the run made, found by label and not by XCom."""

import shlex
import time
from collections.abc import Sequence
from typing import Any

from nightrig.errors import CheckFailed, NightrigError, NotApplicable
from nightrig.kube import leftovers, objects
from nightrig.kube.objects import Object
from nightrig.kube.writes import deleting
from nightrig.operators.base import StepOperator
from nightrig.preflight import site
from nightrig.reports.exhibits import Text
from nightrig.runtime import states
from nightrig.runtime.attempt import Attempt
from nightrig.runtime.run import CLOCK_SKEW_SECONDS, Run
from nightrig.settings import Settings

_SECONDS = 180
_LEAST_SECONDS = 40  # A pod's default grace period must fit, however short the `timeout` param is.


class CleanupOperator(StepOperator):
    def perform(self, attempt: Attempt) -> Any:
        if states.nothing_was_created(attempt.context):
            raise NotApplicable("Nothing was created.")
        run, cluster = attempt.run, attempt.run.cluster
        if run.params.get("keep") == "on_failure" and states.body_has_failed(attempt.context):
            attempt.step.exhibits.append(_how_to_inspect(run))
            raise NotApplicable(f"The objects in namespace {run.namespace} were kept, as `keep` asks.")
        outside = cluster.list_all("", run.owner.selector)
        namespaces = [each for each in outside if each["kind"] == "Namespace"]
        try:
            inside = self._empty_namespaces(attempt, set(map(objects.name, namespaces)))
            self._remove(attempt, [each for each in outside if each not in namespaces], _SECONDS)
            # Last: a controller may need to write in a namespace before it lets go of a finalizer.
            self._remove_namespaces(attempt, namespaces)
        except NightrigError:
            deleting.delete(cluster, outside)  # So that they go by themselves once the obstacle does.
            raise
        attempt.step.summary = f"Removed {len(inside) + len(outside)} objects; nothing is left{_blind_spots(run)}."

    def _empty_namespaces(self, attempt: Attempt, own: set[str]) -> list[Object]:
        """Remove the run's objects from its namespace and from its `own` others, and return them."""
        run, cluster = attempt.run, attempt.run.cluster
        seconds = max(_LEAST_SECONDS, run.seconds_for(_SECONDS))
        surveyed = [each for name in sorted({run.namespace, *own}) for each in cluster.list_all(name)]
        inside = run.belongings(surveyed)
        self._remove(attempt, inside, seconds)
        # What was born meanwhile. Only a namespace that stays needs every kind listed again.
        staying = [each for each in inside if objects.namespace(each) not in own]
        late = cluster.dependants(staying) + cluster.dependants(
            [each for each in inside if objects.namespace(each) in own], set(map(objects.group_kind, surveyed))
        )
        self._wait_until_gone(attempt, late, seconds)
        if run.namespace not in own and run.scenario.dependant_kinds is not None:
            self._await_orphans(
                attempt, [each for each in surveyed if objects.namespace(each) == run.namespace], seconds
            )
        return inside

    def _await_orphans(self, attempt: Attempt, surveyed: Sequence[Object], seconds: float) -> None:
        """The delete steps did not look at these kinds. They may be a neighbour's, so they are only waited for."""
        run = attempt.run
        orphans = leftovers.orphans(run.cluster, surveyed, run.related_kinds, run.started - CLOCK_SKEW_SECONDS)
        try:
            self._wait_until_gone(attempt, orphans, seconds)
        except CheckFailed as error:
            error.causes.append(
                "It was created during the run and its owner is gone, so it may be this run's. "
                "If it is someone else's, give nightrig a namespace of its own."
            )
            raise

    def _remove_namespaces(self, attempt: Attempt, namespaces: Sequence[Object]) -> None:
        kinds = attempt.run.cluster.kinds
        try:
            self._remove(attempt, namespaces, _LEAST_SECONDS if kinds.unavailable_api_services() else _SECONDS)
        except CheckFailed as error:
            kinds.refresh()
            if unavailable := kinds.unavailable_api_services():
                error.causes.insert(0, f"{site.blocks_deletion(unavailable)} The namespace then goes by itself.")
            raise

    def _remove(self, attempt: Attempt, doomed: Sequence[Object], seconds: float) -> None:
        attempt.seen = list(doomed)
        leftovers.delete_roots(attempt.run.cluster, doomed)
        self._wait_until_gone(attempt, doomed, seconds)

    def _wait_until_gone(self, attempt: Attempt, doomed: Sequence[Object], seconds: float) -> None:
        if doomed:
            attempt.seen = list(doomed)
            attempt.require_met(deleting.wait_until_gone(attempt.run.cluster, doomed, time.time() + seconds))


def _blind_spots(run: Run) -> str:
    """The end of a sentence, about what could not be listed."""
    names = [f"APIService {name}" for name in run.cluster.kinds.unavailable_api_services()]
    names += sorted(kind.resource for kind in run.cluster.broken_kinds)
    return f" that can be listed. No answer came from {', '.join(names)}" if names else ""


def _how_to_inspect(run: Run) -> Text:
    """By label, since a later run may have made namesakes by the time that somebody pastes them."""
    kubectl, everything = f"kubectl --namespace {shlex.quote(run.namespace)}", run.cluster.list_all(run.namespace)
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
