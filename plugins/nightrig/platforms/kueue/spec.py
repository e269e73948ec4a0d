"""The declaration of Kueue."""

from collections.abc import Iterator, Mapping

from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ignore_status
from nightrig.kube.api.kinds import Target
from nightrig.kube.diagnosis.findings import PlatformRules
from nightrig.kube.objects import Object
from nightrig.platforms import READ, PlatformSpec, RbacRule

GROUP = "kueue.x-k8s.io"
QUEUE_LABEL = f"{GROUP}/queue-name"
LOCAL_QUEUE = f"LocalQueue.{GROUP}"


def _queue_problems(cluster: Cluster, labels: Mapping[str, str], namespace: str) -> Iterator[str]:
    """Yield why the profile's queue would admit nothing. `label_references` covers a named namespace that lacks it."""
    name, setting = labels.get(QUEUE_LABEL), f"the profile's label {QUEUE_LABEL}"
    if not name:
        return
    kind = cluster.kinds.served(LOCAL_QUEUE)
    if kind is None:
        yield (
            f"The profile names the queue {name}, but the cluster has no Kueue. Install it (on the sandbox, "
            f"add --with {SPEC.addon}), or remove {setting}."
        )
        return
    queues = None  # If we may not list them.
    with ignore_status(403):
        queues = list(cluster.iter_objects(Target(kind, namespace, name)))
    if not namespace and queues == []:
        yield (
            f"There is no LocalQueue/{name} in any namespace. Create it and give the profile its namespace, "
            f"or change {setting}."
        )
    if namespace and queues and (active := objects.condition(queues[0], "Active") or {}).get("status") == "False":
        yield (
            f"LocalQueue/{name} in namespace {namespace} admits nothing: {active.get('reason')}: "
            f"{active.get('message', '').rstrip('.')}. Repair it, or change {setting}."
        )


def _why_suspended(job: Object) -> str:
    queue = objects.get_in(job, "metadata", "labels", QUEUE_LABEL)
    return f"Kueue has not admitted it from the queue {queue}" if queue else ""


SPEC = PlatformSpec(
    name="Kueue",
    addon="kueue",
    cluster_scoped_kinds=[
        f"{kind}.{GROUP}"
        for kind in ("AdmissionCheck", "ClusterQueue", "Cohort", "ResourceFlavor", "Topology", "WorkloadPriorityClass")
    ],
    companion_kinds=[f"Workload.{GROUP}"],
    label_references={QUEUE_LABEL: LOCAL_QUEUE},
    label_problems=_queue_problems,
    diagnosis=PlatformRules(why_suspended=_why_suspended),
    rbac=[
        RbacRule(GROUP, ["workloads"], READ, "A job's Workload says why the job is held."),
        RbacRule(GROUP, ["localqueues"], ["get", "list"], "Preflight looks for the profile's queue."),
        RbacRule(GROUP, ["localqueues"], ["watch"], "A new namespace waits for that queue.", cluster_role_only=True),
    ],
)
