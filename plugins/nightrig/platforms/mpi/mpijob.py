"""What an MPIJob and its dependants must look like, for mpi-operator's `v2beta1`."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nightrig import paths
from nightrig.errors import CheckFailed, SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.objects import Object
from nightrig.platforms import workloads
from nightrig.platforms.mpi import mpijob_wiring
from nightrig.reports.exhibits import Passed, Table

CHECKS = {
    "M1": "The operator announces the job",
    "M2": "It creates the Service, ConfigMap, Secret, workers and launcher",
    "M3": "The pods are wired to them",
    "M4": "No replica counts as active at first",
    "M5": "Running workers are counted",
    "M6": "A running launcher makes the job run",
    "M7": "A launcher that succeeds makes the job succeed",
    "M8": "A launcher that fails makes the job fail",
    "M9": "At the end the workers go and the rest stays",
    "M10": "Deleting the job removes its dependants",
    "M11": "A started job can be suspended and resumed",
    "M12": "A real job runs to success",
}
EVENT_SOURCE = "mpi-job-controller"
JOB_LABEL, ROLE_LABEL = "training.kubeflow.org/job-name", "training.kubeflow.org/job-role"

_PI_TOLERANCE = 0.01  # Many times the sampling error of the example program.


def require_mpi_operator(served: Callable[[str], str | None]) -> str:
    """Return the MPIJob's API version, or refuse a cluster where another operator has taken that kind's name."""
    version = served("MPIJob.kubeflow.org")
    if version and not served("MPIJob.v2beta1.kubeflow.org"):
        whose = "Kubeflow's training-operator" if version == "kubeflow.org/v1" else "some other operator"
        raise SetupError(
            f"The cluster's MPIJob is {version}, which belongs to {whose} and not to mpi-operator "
            "(kubeflow.org/v2beta1). Their CRDs have the same name, so a cluster has only one of them. "
            "Install mpi-operator in its place, or leave mpijob_lifecycle out of the profile's scenarios."
        )
    return "kubeflow.org/v2beta1"


def gated(name: str) -> Object:
    """The job whose pods' phases the scenario sets."""
    (manifest,) = manifests.load(paths.include() / "manifests/mpijob_lifecycle/gated.yaml")
    return {**manifest.body, "metadata": {"name": name}}


def pods_of(name: str, role: str) -> str:
    """The selector of a job's `launcher` or `worker` pods."""
    return f"{JOB_LABEL}={name},{ROLE_LABEL}={role}"


def parts_of(name: str) -> list[str]:
    """What the operator creates for a job of two workers."""
    return [*_lasting_parts(name), *_workers(name)]


def phase(value: str) -> Object:
    """A patch for `pods/status`, as a kubelet would write it."""
    ready = {"type": "Ready", "status": str(value == "Running")}
    return {"status": {"phase": value, "conditions": [ready]}}


def counts(launcher: Mapping[str, int], worker: Mapping[str, int]) -> str:
    """A condition on `replicaStatuses`. Counters that are zero are absent."""
    statuses = {"Launcher": launcher, "Worker": worker}
    return " && ".join(f"self.status.replicaStatuses.{role} == {dict(each)}" for role, each in statuses.items())


def controlled(job: Object, dependants: Sequence[Object], wanted: Sequence[str]) -> dict[str, Object]:
    """By title, all that the job controls, which must include the `wanted`."""
    live = [each for each in dependants if objects.is_controlled_by(each, job) and not objects.is_terminating(each)]
    found = {objects.title(each): each for each in live}
    if missing := [title for title in wanted if title not in found]:
        raise CheckFailed(
            f"{objects.title(job)} does not control {', '.join(missing)}.",
            expected=", ".join(wanted),
            last_seen=", ".join(sorted(found)) or "nothing",
        )
    return found


def insist_on_headless(service: Object) -> None:
    if (address := service["spec"].get("clusterIP")) != "None":
        raise CheckFailed(
            f"{objects.title(service)} is not headless.", expected="clusterIP None", last_seen=f"clusterIP {address}"
        )


def controls_its_parts(job: Object, dependants: Sequence[Object]) -> str:
    name = objects.name(job)
    insist_on_headless(controlled(job, dependants, parts_of(name))[f"Service/{name}"])
    return f"{objects.title(job)} controls {', '.join(parts_of(name))}."


def is_wired(job: Object, dependants: Sequence[Object]) -> str:
    parts = controlled(job, dependants, mpijob_wiring.shared_parts(objects.name(job)))
    pods = [each for each in dependants if each["kind"] == "Pod" and not objects.is_terminating(each)]
    roles = sorted(_role(pod) for pod in pods)
    if roles != ["launcher", "worker", "worker"]:
        raise CheckFailed("The job has the wrong pods.", expected="a launcher and two workers", last_seen=str(roles))
    return mpijob_wiring.insist_on(job, parts, pods)


def lost_the_suspension(job: Object) -> bool:
    """Raises if the patch that suspends the job has been undone."""
    return _refuse_suspend(job, being=False)


def lost_the_resumption(job: Object) -> bool:
    """Raises if the patch that resumes the job has been undone."""
    return _refuse_suspend(job, being=True)


def has_the_jobs_reason(event: Object, job: Object) -> bool:
    """its reason is that of the job's Failed condition"""
    failed = objects.condition(job, "Failed") or {}
    return failed.get("status") == "True" and event["reason"] == failed["reason"]


def keeps_only_the_rest(job: Object, dependants: Sequence[Object]) -> str:
    # The wait for the workers goes by their labels, which can be lost.
    if left := [objects.title(each) for each in dependants if objects.title(each) in _workers(objects.name(job))]:
        raise CheckFailed(f"{objects.title(job)} has ended, but still has {', '.join(left)}.")
    return keeps_the_rest(job, dependants)


def keeps_the_rest(job: Object, dependants: Sequence[Object]) -> str:
    lasting = _lasting_parts(objects.name(job))
    live = {objects.title(each) for each in dependants if not objects.is_terminating(each)}
    if lost := [title for title in lasting if title not in live]:
        raise CheckFailed(
            f"{objects.title(job)} has ended, and has lost {', '.join(lost)}, which should stay until it is deleted. "
            "Look for a ttlSecondsAfterFinished, or for something else that tidies up."
        )
    return f"Still there: {', '.join(lasting)}."


def computed_pi(job: Object, dependants: Sequence[Object], logs: Mapping[str, str]) -> Passed:
    launchers = [each for each in dependants if each["kind"] == "Pod" and _role(each) == "launcher"]
    (submitted,) = manifests.load(paths.include() / "manifests/mpijob_lifecycle/pi.yaml")
    for pod in launchers:
        workloads.insist_on_our_program(pod, submitted.body["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["spec"])
    log = "".join(logs.get(objects.name(each), "") for each in launchers)
    ending = workloads.end_of(log) or "an empty log"
    ranks = sorted((int(rank), host.split(".")[0]) for rank, host in re.findall(r"Rank (\d+) on host (\S+)", log))
    workers = {f"{objects.name(job)}-worker-{index}" for index in range(2)}
    if [rank for rank, _ in ranks] != [0, 1] or {host for _, host in ranks} != workers:
        expected = f"one rank on each of {', '.join(sorted(workers))}"
        raise CheckFailed("The ranks did not run on both workers.", expected=expected, last_seen=ending)
    result = re.search(r"pi is approximately (\d+\.\d+)", log)
    if not result or abs(float(result[1]) - math.pi) > _PI_TOLERANCE:
        raise CheckFailed("The result is wrong.", expected=f"pi, to within {_PI_TOLERANCE}", last_seen=ending)
    rows: list[list[Any]] = [[rank, host] for rank, host in ranks]
    found = f"pi is approximately {float(result[1]):.5f}"
    table = Table(title=found, columns=["Rank", "Ran on"], rows=rows)
    return Passed(f"{found}, from one rank on each worker.", [table])


def _refuse_suspend(job: Object, *, being: bool) -> bool:
    if bool(objects.get_in(job, "spec", "runPolicy", "suspend")) == being:
        raise CheckFailed(
            f"The patch of {objects.title(job)} was undone: spec.runPolicy.suspend is {str(being).lower()}. "
            "Look for a mutating admission policy or webhook, or for a queue that manages the job."
        )
    return False


def _workers(name: str) -> list[str]:
    return [f"Pod/{name}-worker-{index}" for index in range(2)]


def _lasting_parts(name: str) -> list[str]:
    return [*mpijob_wiring.shared_parts(name), f"Job/{name}-launcher"]


def _role(pod: Object) -> str:
    return str(objects.get_in(pod, "metadata", "labels", ROLE_LABEL))
