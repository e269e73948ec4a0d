"""Start a platform's work in flight, look at it after the upgrade, let it finish, and delete it."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Iterator, Sequence

from nightrig import platforms
from nightrig.errors import CheckFailed
from nightrig.kube import diagnosis, evidence, leftovers, objects, waits
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError, ignore_status
from nightrig.kube.api.kinds import POD, NotServed, Target
from nightrig.kube.objects import Object
from nightrig.kube.ownership import Owner
from nightrig.kube.pods import logs
from nightrig.kube.pods.spec import LogWait, PodScope
from nightrig.kube.waits.spec import EndReason, Outcome, Wait
from nightrig.kube.writes import deleting
from nightrig.platforms import PlatformSpec, in_flight
from nightrig.rehearsal import judging

_TIMEOUT_SECONDS = 300
_DELETION_SECONDS = 120
_SETTLING_SECONDS = 5  # For the new controller's first pass over the objects.
_LOOK_SECONDS = 5
_CHANGED_LABEL = "nightrig.io/changed"
_REFRESHED = "nightrig.io/refreshed"
_MERGE_PATCH = "application/merge-patch+json"


class Work:
    """One instance of the work, in a namespace of its own. Each stage returns what it saw, or raises."""

    def __init__(self, cluster: Cluster, spec: PlatformSpec, declared: in_flight.WorkInFlight) -> None:
        self._cluster, self._spec, self._declared = cluster, spec, declared
        self._owner = Owner("upgrade", uuid.uuid4().hex)
        self._namespace = self._owner.namespace
        self._fixtures: list[Object] = []  # The namespace and the gate.
        self._submitted: list[Object] = []
        self._stored: list[Object] = []  # What was submitted, and its custom dependants, as the old version left them.
        self._pods: list[Object] = []

    def start(self) -> str:
        """Create the work, and wait until it stands at the gate."""
        cluster, labels = self._cluster, dict(self._spec.namespace_labels)
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self._namespace, "labels": labels}}
        for body in (namespace, *in_flight.bundled("gate")):
            self._fixtures.append(self._create(body))
        for body in self._declared.manifests(self._namespace, cluster.kinds.version_of):
            self._submitted.append(self._create(body))
        deadline = time.time() + _TIMEOUT_SECONDS
        self._wait_at_the_gate(deadline)
        self._block_on([Wait(target=Target(POD, self._namespace), until=["condition=Ready"], deadline=deadline)])
        self._pods = self._list_pods()
        custom = [each for each in self._dependants() if not cluster.kinds.of(each).is_built_in]
        self._stored = cluster.get_full([*self._submitted, *custom])
        return f"{self._declared.description}. Running: {objects.titles(self._pods)}."

    def read_and_change(self) -> str:
        for before in self._stored:
            now = self._read(before)
            if now["apiVersion"] != before["apiVersion"]:  # A conversion may rename fields.
                continue
            if lost := list(judging.lost_fields(before.get("spec"), now.get("spec"), "spec")):
                raise CheckFailed(f"{objects.title(now)} has lost {objects.shortened(', '.join(lost), 500)}.")
        for each in self._submitted:
            change: Object = {"metadata": {"labels": {_CHANGED_LABEL: "true"}}}
            if spec := self._declared.changes.get(each["kind"]):
                change["spec"] = spec
            with _failing_as(f"{objects.title(each)} cannot be changed"):
                changed = self._patch(self._read(each), change)
            if ignored := list(judging.lost_fields(spec, changed.get("spec"), "spec")):
                raise CheckFailed(f"{objects.title(each)} accepts a change to {ignored[0]}, and does not store it.")
        return f"Read {objects.titles(self._stored)}. Changed {objects.titles(self._submitted)}."

    def keeps_pods(self) -> str:
        time.sleep(_SETTLING_SECONDS)  # That nothing happens cannot be waited for. `finish` looks again.
        self._require_same_pods(has_finished=False)
        return f"Still running, with the same UIDs and no restart: {objects.titles(self._pods)}."

    def finish(self) -> str:
        """Open the gate, and wait until every job has succeeded with the pods that it had."""
        self._patch(self._fixtures[1], in_flight.OPEN_THE_GATE)
        until, deadline = self._declared.has_succeeded, time.time() + _TIMEOUT_SECONDS
        planned = [
            Wait(target=each, until=[until], fail_on=[in_flight.has_failed], deadline=deadline)
            for each in self._job_targets()
        ]
        self._refresh_volumes()
        time.sleep(1)  # The kubelet may have seen the pod's change before the gate's.
        self._refresh_volumes()
        outcomes = self._block_on(planned)
        self._require_same_pods(has_finished=True)
        return f"{objects.titles([job for each in outcomes for job in each.objects])} succeeded, with the same pods."

    def delete(self) -> str:
        submitted = [self._read(each) for each in reversed(self._submitted)]
        everything = [*submitted, *self._dependants()]
        with _failing_as("The work cannot be deleted"):
            deleting.delete(self._cluster, submitted)
        self._wait_until_gone(everything)
        return f"{objects.titles(submitted)} and {len(everything) - len(submitted)} dependants are gone."

    def run(self) -> str:
        """Take the work from its start to its deletion, with no upgrade in between."""
        self.start()
        self.finish()
        self.delete()
        return f"{objects.titles(self._jobs())} started, succeeded and could be deleted."

    def discard(self, *, wait: bool) -> None:
        """Delete all that is left, the namespace included."""
        self._cluster.kinds.refresh()
        left = [found for each in (*self._fixtures[:1], *self._submitted) if (found := self._find(each))]
        deleting.delete(self._cluster, reversed(left))
        if wait:
            self._wait_until_gone(left)

    def likely_causes(self, failure: str, since: float) -> list[str]:
        """Diagnose a failure from the work's objects, and from what the controllers have logged since that time."""
        cluster = self._cluster
        cluster.kinds.refresh()
        listed = cluster.list_all(self._namespace)
        gathered = evidence.gather(
            cluster, self._namespace, leftovers.with_dependants(list(filter(self._owner.marked, listed)), listed)
        )
        gathered.controllers = cluster.redactor.hide(evidence.controllers(cluster, self._spec.controllers, since))
        return diagnosis.likely_causes(gathered, self._namespace, failure, rules=platforms.diagnosis_rules())

    def _create(self, body: Object) -> Object:
        with _failing_as(f"{objects.title(body)} cannot be created"):
            path = self._cluster.kinds.of(body).path(self._namespace)
            return dict(self._cluster.client.json("POST", path, body=self._owner.mark(body)))

    def _patch(self, obj: Object, change: Object) -> Object:
        path = self._cluster.path_of(obj)
        return dict(self._cluster.client.json("PATCH", path, body=change, content_type=_MERGE_PATCH))

    def _find(self, obj: Object) -> Object | None:
        """Return the object in the version that the cluster prefers now, or None if it or its kind is gone."""
        kind = self._cluster.kinds.served(objects.group_kind(obj))
        found = kind and self._cluster.get(kind, objects.namespace(obj), objects.name(obj))
        return found if found and objects.uid(found) == objects.uid(obj) else None

    def _read(self, obj: Object) -> Object:
        with _failing_as(f"{objects.title(obj)} cannot be read"):
            found = self._find(obj)
        if found is None:
            raise CheckFailed(f"{objects.title(obj)} no longer exists.")
        return found

    def _jobs(self) -> list[Object]:
        return [each for each in self._submitted if each["kind"] == self._declared.job_kind]

    def _job_targets(self) -> list[Target]:
        return [Target.of(self._cluster.kinds.of(each), each) for each in map(self._read, self._jobs())]

    def _dependants(self) -> list[Object]:
        return self._cluster.dependants(list(filter(objects.namespace, self._submitted)))

    def _list_pods(self) -> list[Object]:
        return list(self._cluster.iter_objects(Target(POD, self._namespace)))

    def _wait_at_the_gate(self, deadline: float) -> None:
        """Wait for the gate's line in a log. A job may fail while its pods go on, so look at the jobs in between."""
        scope, began = PodScope(roots=self._job_targets(), candidates=Target(POD, self._namespace)), time.time()
        while True:
            until = min(deadline, time.time() + _LOOK_SECONDS)
            wait = LogWait(scope=scope, pattern=in_flight.AT_THE_GATE, began=began, deadline=until)
            outcome = asyncio.run(logs.wait_for_line(wait, self._cluster.client.connector()))
            if outcome.ending is EndReason.MET:
                return
            if job := next(filter(in_flight.has_failed, map(self._read, self._jobs())), None):
                raise CheckFailed(f"{objects.title(job)} failed as it started.", last_seen=objects.state(job))
            if until == deadline or (outcome.ending is not EndReason.TIMED_OUT and time.time() < until):
                raise outcome.error()

    def _refresh_volumes(self) -> None:
        """Annotate the pods. The kubelet then updates their volumes at once, and not a minute later."""
        for pod in self._pods:
            with ignore_status(404):
                self._patch(pod, {"metadata": {"annotations": {_REFRESHED: str(time.time())}}})

    def _require_same_pods(self, *, has_finished: bool) -> None:
        now = self._list_pods()
        if problems := judging.disturbed_pods(self._pods, now, has_finished=has_finished):
            raise CheckFailed(
                " ".join(problems),
                expected=f"{objects.titles(self._pods)} with the same UIDs, and no restart",
                last_seen="\n".join(f"{objects.title(each)}: {objects.state(each)}" for each in now) or "no pod",
            )

    def _block_on(self, planned: Sequence[Wait]) -> list[Outcome]:
        outcomes = waits.block_on(planned, self._cluster.client.connector())
        if unmet := [each for each in outcomes if each.ending is not EndReason.MET]:
            raise unmet[0].error()
        return outcomes

    def _wait_until_gone(self, deleted: Sequence[Object]) -> None:
        if not deleted:
            return
        for outcome in deleting.wait_until_gone(self._cluster, deleted, time.time() + _DELETION_SECONDS):
            if outcome.ending is not EndReason.MET:
                error = outcome.error()
                error.causes = leftovers.why_stuck(self._cluster, leftovers.still_there(self._cluster, deleted))
                raise error


@contextlib.contextmanager
def _failing_as(problem: str) -> Iterator[None]:
    """Make the server's refusal a failure. That it does not answer, or rejects the credentials, stays an error."""
    try:
        yield
    except NotServed as error:
        raise CheckFailed(f"{problem}: {error}") from None
    except ApiError as error:
        if error.from_admission or error.from_conversion or not (error.transient or error.status == 403):
            raise CheckFailed(f"{problem}: {error}") from None
        raise
