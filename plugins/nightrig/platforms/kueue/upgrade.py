"""Kueue's work in flight: a queue with room for one of its two Jobs. The new controller must admit the other."""

from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.platforms import in_flight
from nightrig.platforms.kueue.spec import LOCAL_QUEUE, QUEUE_LABEL


def _manifests(name: str, served: in_flight.Served) -> list[Object]:
    flavor, cluster_queue, local_queue = queue = in_flight.bundled("queue")
    for each in queue:
        each["apiVersion"] = served(LOCAL_QUEUE) or each["apiVersion"]
        each["metadata"]["name"] = name
    cluster_queue["spec"]["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": name}}
    cluster_queue["spec"]["resourceGroups"][0]["flavors"][0]["name"] = objects.name(flavor)
    local_queue["spec"]["clusterQueue"] = objects.name(cluster_queue)
    jobs = [in_flight.gated_job(each) for each in ("first", "second")]
    for job in jobs:
        job["metadata"]["labels"] = {QUEUE_LABEL: objects.name(local_queue)}
    return [*queue, *jobs]


WORK = in_flight.WorkInFlight(
    description="A queue with one Job running and another waiting for its quota",
    manifests=_manifests,
    job_kind="Job",
    changes={"ClusterQueue": {"preemption": {"withinClusterQueue": "LowerPriority"}}},
)
