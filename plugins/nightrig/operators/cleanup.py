"""Remove all that the run made, found by label and not by XCom."""

import shlex
import time
from collections.abc import Sequence
from typing import Any

from nightrig import settings
from nightrig.errors import NightrigError, NotApplicable
from nightrig.kube import leftovers, objects, removal
from nightrig.kube.objects import Object
from nightrig.operators import states
from nightrig.operators.attempt import Attempt
from nightrig.operators.base import StepOperator
from nightrig.operators.run import Run
from nightrig.reports.exhibits import Text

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
        outside = cluster.survey("", run.owner.selector)
        namespaces = [each for each in outside if each["kind"] == "Namespace"]
        try:
            inside = [each for name in {run.namespace, *map(objects.name, namespaces)} for each in run.belongings(name)]
            self._remove(attempt, inside, max(_LEAST_SECONDS, run.seconds_for(_SECONDS)))
            self._remove(attempt, [each for each in outside if each not in namespaces], _SECONDS)
            # Last: a controller may need to write in a namespace before it lets go of a finalizer.
            self._remove(attempt, namespaces, _SECONDS)
        except NightrigError:
            removal.delete(cluster, outside)  # So that they go by themselves once the obstacle does.
            raise
        attempt.step.summary = f"Removed {len(inside) + len(outside)} objects; nothing is left."

    def _remove(self, attempt: Attempt, doomed: Sequence[Object], seconds: float) -> None:
        run = attempt.run
        attempt.seen = list(doomed)
        deadline = time.time() + seconds
        leftovers.delete_roots(run.cluster, doomed)
        attempt.insist_on(removal.await_gone(run.cluster, doomed, deadline))
        if born_meanwhile := run.cluster.dependants(list(filter(objects.namespace, doomed))):
            attempt.insist_on(removal.await_gone(run.cluster, born_meanwhile, deadline))


def _how_to_inspect(run: Run) -> Text:
    """By label, since a later run may have made namesakes by the time that somebody pastes them."""
    kubectl, everything = f"kubectl --namespace {shlex.quote(run.namespace)}", run.belongings(run.namespace)
    made = [each for each in everything if run.owner.marked(each) and not objects.owners(each)]
    ours = f"{','.join(sorted({objects.group_kind(each).lower() for each in made}))} --selector {run.owner.selector}"
    commands = [f"{kubectl} get pods", f"{kubectl} events"]
    commands += [f"{kubectl} describe {ours}", f"{kubectl} delete {ours}"] if made else []
    commands += [f"kubectl delete namespace {run.namespace}"] if run.has_own_namespace else []
    hours, server = settings.lifetime().total_seconds() / 3600, run.cluster.client.endpoint.server
    return Text(
        title=f"The run's objects are kept for {hours:g} hours, on {server}. To inspect them, or remove them now:",
        text="\n".join(commands),
        verbatim=True,
    )
