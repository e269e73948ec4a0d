"""Put one version of an add-on in place of another while it runs, and wait until the new one has taken over."""

import copy
from collections.abc import Sequence

from nightrig.errors import CheckFailed, Inconclusive, SetupError
from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import NotServed
from nightrig.kube.objects import Object, get_in
from nightrig.kube.writes import deleting
from nightrig.sandbox import tasks
from nightrig.sandbox.addons import Addon
from nightrig.sandbox.addons.readiness import Readiness
from nightrig.sandbox.api import Probes

_ROLLOUT = "nightrig.io/rollout"
_NEVER_PRUNED = ("Namespace", "PersistentVolumeClaim")
_APPLY = "application/apply-patch+yaml"


class InPlace:
    """One installation, changed as by `kubectl apply --server-side --force-conflicts --prune`."""

    def __init__(self, cluster: Cluster, addon: Addon, seconds: int) -> None:
        self._cluster, self._addon, self._seconds = cluster, addon, seconds
        self._applied: dict[tuple[str, str, str], Object] = {}
        self._rollouts = 0

    async def apply(self, wanted: Sequence[Object]) -> str:
        """Return what shows that this version is at work. Raise `CheckFailed` if it is refused, or does not start."""
        self._rollouts += 1
        self._cluster.kinds.refresh()
        bodies = list(map(self._restarting, wanted))
        webhooks = [each for each in bodies if each["kind"].endswith("WebhookConfiguration")]
        handover = _Handover(Probes(self._cluster.client), self._addon, bodies, str(self._rollouts))
        await handover.note_the_leader()
        try:
            self._apply([each for each in bodies if each not in webhooks])
            await handover.wait_for_pods(self._seconds)  # A webhook might keep out the very pod that serves it.
            self._apply(webhooks)
            kept = set(map(_key, bodies))
            pruned = [
                each for key, each in self._applied.items() if key not in kept and each["kind"] not in _NEVER_PRUNED
            ]
            await self._delete(pruned)
            await handover.wait(self._seconds)
        except SetupError as error:
            timeout, _, warnings = str(error).partition("\n")
            raise CheckFailed(f"{handover.state}\n{timeout}".strip(), last_seen=warnings) from None
        return handover.state + (f" Removed {objects.titles(pruned)}." if pruned else "")

    async def remove(self) -> None:
        """Delete all that was applied. The CRDs go first, while the controller can still release their objects."""
        self._cluster.kinds.refresh()
        try:
            await self._delete([each for each in self._applied.values() if each["kind"] == "CustomResourceDefinition"])
        finally:
            await self._delete(list(self._applied.values()))

    def _restarting(self, obj: Object) -> Object:
        """Have a Deployment replace its pods, even if the version is the same. A database is left running."""
        if obj["kind"] != "Deployment" or objects.name(obj) in self._addon.unused_deployments:
            return obj
        if any("persistentVolumeClaim" in each for each in get_in(obj, "spec", "template", "spec", "volumes") or []):
            return obj
        changed = copy.deepcopy(obj)
        metadata = changed["spec"]["template"].setdefault("metadata", {})
        metadata["annotations"] = {**(metadata.get("annotations") or {}), _ROLLOUT: str(self._rollouts)}
        return changed

    def _apply(self, bodies: Sequence[Object]) -> None:
        query = {"fieldManager": "nightrig", "force": "true"}
        for body in bodies:
            try:
                path = self._cluster.path_of(body)
                stored = self._cluster.client.json("PATCH", path, query=query, body=body, content_type=_APPLY)
            except (ApiError, NotServed) as error:
                if isinstance(error, ApiError) and not error.from_admission and error.status in (0, 401, 403, 503):
                    raise Inconclusive(f"{objects.title(body)} could not be applied: {error}") from None
                raise CheckFailed(f"The cluster refuses {objects.title(body)}: {error}") from None
            self._applied[_key(body)] = objects.identity(stored)

    async def _delete(self, unwanted: Sequence[Object]) -> None:
        left = list(reversed(unwanted))
        deleting.delete(self._cluster, left)

        async def are_gone() -> bool:
            left[:] = self._cluster.get_full(left)
            return not left

        try:
            await tasks.wait_until(are_gone, "objects to be deleted", every=0.25, seconds=self._seconds)
        except SetupError as error:
            raise SetupError(f"{error} Still there: {objects.titles(left)}.") from None
        for each in unwanted:
            del self._applied[_key(each)]


def _key(obj: Object) -> tuple[str, str, str]:
    return objects.group_kind(obj), objects.namespace(obj), objects.name(obj)


class _Handover(Readiness):
    """Readiness for a rolling update, during which the old pods keep a Deployment available, and hold its lease."""

    def __init__(self, probes: Probes, addon: Addon, applied: Sequence[Object], rollout: str) -> None:
        super().__init__(probes, addon, applied)
        self._rollout = rollout
        self._elects = bool(addon.lease)
        self.state = ""  # What was last seen.

    async def note_the_leader(self) -> None:
        """Expect a new leader if a pod leads now."""
        self._elects |= bool(await self._leaders(await self._list("/api/v1", "pods")))

    async def _is_ready(self) -> bool:
        is_ready = await super()._is_ready()
        pods = await self._list("/api/v1", "pods")
        new = [each for each in pods if _rollout_of(each) == self._rollout]
        old = [each for each in pods if _rollout_of(each) not in ("", self._rollout)]
        deployments = {objects.name(each): each for each in await self._list("/apis/apps/v1", "deployments")}
        if waiting := [name for name in self._selectors if not _is_rolled_out(deployments.get(name))]:
            states = "; ".join(f"{objects.title(each)}: {objects.state(each)}" for each in (*new, *old))
            self.state = f"Deployment/{waiting[0]} is not rolled out. {states}"
        elif old or not new:
            self.state = f"{objects.title(old[0])} of the earlier version is still there." if old else "It has no pod."
        elif self._elects and not (new := await self._leaders(new)):
            self.state = f"No new pod holds a Lease in the namespace {self._addon.namespace}."
        elif not is_ready:
            self.state = "Its pods are ready, but its webhook or one of its services does not answer."
        else:
            self.state = f"{'Leading' if self._elects else 'At work'}: {objects.titles(new)}."
            return True
        return False

    def _fail_if_unpullable(self, pod: Object) -> None:
        try:
            super()._fail_if_unpullable(pod)
        except SetupError as error:  # It says nothing about the version.
            raise Inconclusive(str(error)) from None

    async def _fail_if_crashing(self, pods: Sequence[Object]) -> None:
        try:
            await super()._fail_if_crashing(pods)
        except SetupError as error:
            raise CheckFailed(str(error)) from None

    async def _leaders(self, pods: Sequence[Object]) -> list[Object]:
        """Return the pods that hold a lease. A holder's identity is its host name, `_` and a random part."""
        leases = await self._list("/apis/coordination.k8s.io/v1", "leases")
        holders = {str(get_in(each, "spec", "holderIdentity")).partition("_")[0] for each in leases}
        return [each for each in pods if objects.name(each) in holders and _rollout_of(each)]

    async def _list(self, api: str, plural: str) -> list[Object]:
        listed = await self._probes.get(f"{api}/{self._namespace}/{plural}")
        return [{**each, "kind": listed["kind"].removesuffix("List")} for each in listed.get("items", [])]


def _rollout_of(pod: Object) -> str:
    """Return the number of the `apply` that made the pod, or "" if none restarts it or it has ended."""
    has_ended = get_in(pod, "status", "phase") in ("Succeeded", "Failed")
    return "" if has_ended else str(get_in(pod, "metadata", "annotations", _ROLLOUT) or "")


def _is_rolled_out(deployment: Object | None) -> bool:
    if not deployment or get_in(deployment, "status", "observedGeneration") != deployment["metadata"]["generation"]:
        return False
    counts = (get_in(deployment, "status", name) or 0 for name in ("replicas", "updatedReplicas", "availableReplicas"))
    return set(counts) == {deployment["spec"]["replicas"]}
