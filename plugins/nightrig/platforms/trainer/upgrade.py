"""Trainer's work in flight: a TrainJob whose two ranks wait at the gate, between two all-reduces."""

from nightrig.kube.objects import Object
from nightrig.platforms import in_flight


def _manifests(name: str, served: in_flight.Served) -> list[Object]:
    runtime, job = in_flight.bundled("trainjob")
    (nodes,) = runtime["spec"]["template"]["spec"]["replicatedJobs"]
    in_flight.mount_gate(nodes["template"]["spec"]["template"]["spec"])
    return [runtime, job]


WORK = in_flight.WorkInFlight(
    description="A TrainJob whose two ranks have formed a process group", manifests=_manifests, job_kind="TrainJob"
)
