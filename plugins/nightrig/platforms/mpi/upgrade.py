"""The MPI operator's work in flight: the bundled pi job, whose ranks wait at the gate."""

from nightrig.kube.objects import Object
from nightrig.platforms import in_flight
from nightrig.platforms.mpi import manifests

_PROGRAM = "/home/mpiuser/pi"


def _manifests(name: str, served: in_flight.Served) -> list[Object]:
    job = manifests.bundled(manifests.BUNDLED)
    job["metadata"] = {"name": "pi"}
    job["spec"]["runPolicy"]["cleanPodPolicy"] = "None"
    launcher, worker = (job["spec"]["mpiReplicaSpecs"][role]["template"]["spec"] for role in ("Launcher", "Worker"))
    command = launcher["containers"][0]["command"]
    # On the workers, so that mpirun and its ssh sessions must live through the upgrade.
    command[-1] = command[-1].replace(_PROGRAM, " ".join([*in_flight.GATE, _PROGRAM]))
    in_flight.mount_gate(worker)
    return [job]


WORK = in_flight.WorkInFlight(
    description="An MPIJob whose two ranks have been launched over ssh",
    manifests=_manifests,
    job_kind="MPIJob",
    changes={"MPIJob": {"runPolicy": {"ttlSecondsAfterFinished": 3600}}},
)
