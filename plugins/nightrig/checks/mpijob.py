"""What an MPIJob and its dependants must look like, for mpi-operator's `v2beta1`."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from nightrig import paths
from nightrig.checks import workloads
from nightrig.errors import CheckFailed
from nightrig.kube import manifests, objects
from nightrig.kube.objects import Object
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


def insist_on_selection(service: Object, title: str, pod: Object) -> None:
    selector, labels = service["spec"].get("selector") or {}, objects.dig(pod, "metadata", "labels") or {}
    if not selector or not selector.items() <= labels.items():
        said = f"{objects.title(service)} does not select {title}."
        raise CheckFailed(said, expected=str(selector), last_seen=str(labels))


def controls_its_parts(job: Object, dependants: Sequence[Object]) -> str:
    name = objects.name(job)
    insist_on_headless(controlled(job, dependants, parts_of(name))[f"Service/{name}"])
    return f"{objects.title(job)} controls {', '.join(parts_of(name))}."


def is_wired(job: Object, dependants: Sequence[Object]) -> str:
    name = objects.name(job)
    wanted = [f"Service/{name}", f"ConfigMap/{name}-config"]
    service, config = map(controlled(job, dependants, wanted).__getitem__, wanted)
    pods = [each for each in dependants if each["kind"] == "Pod" and not objects.is_terminating(each)]
    roles = sorted(_role(pod) for pod in pods)
    if roles != ["launcher", "worker", "worker"]:
        raise CheckFailed("The job has the wrong pods.", expected="a launcher and two workers", last_seen=str(roles))
    for pod in pods:
        insist_on_selection(service, objects.title(pod), pod)
        workloads.insist_on_mount(pod, "secret", f"{name}-ssh")
        if _role(pod) == "launcher":
            workloads.insist_on_mount(pod, "configMap", f"{name}-config")
        else:
            _insist_on_address(pod, name, config)
    return "The Service selects all three pods, each mounts the Secret, and the launcher's hostfile names the workers."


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
    controlled(job, dependants, lasting)
    return f"Still there: {', '.join(lasting)}."


def computed_pi(job: Object, dependants: Sequence[Object], logs: Mapping[str, str]) -> Passed:
    launchers = [each for each in dependants if each["kind"] == "Pod" and _role(each) == "launcher"]
    (submitted,) = manifests.load(paths.include() / "manifests/mpijob_lifecycle/pi.yaml")
    for pod in launchers:
        workloads.insist_on_our_program(pod, submitted.body["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["spec"])
    log = "".join(logs.get(objects.name(each), "") for each in launchers)
    ending = "\n".join(log.splitlines()[-8:]) or "an empty log"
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


def _workers(name: str) -> list[str]:
    return [f"Pod/{name}-worker-{index}" for index in range(2)]


def _lasting_parts(name: str) -> list[str]:
    return [f"Service/{name}", f"ConfigMap/{name}-config", f"Secret/{name}-ssh", f"Job/{name}-launcher"]


def _role(pod: Object) -> str:
    return str(objects.dig(pod, "metadata", "labels", ROLE_LABEL))


def _insist_on_address(worker: Object, service: str, config: Object) -> None:
    """The launcher finds a worker by the name that its hostname and subdomain give it under the Service."""
    address = f"{worker['spec'].get('hostname')}.{worker['spec'].get('subdomain')}"
    wanted, hostfile = f"{objects.name(worker)}.{service}", objects.dig(config, "data", "hostfile") or ""
    if address != wanted:
        raise CheckFailed(
            f"{objects.title(worker)} has the wrong hostname or subdomain.", expected=wanted, last_seen=address
        )
    if not re.search(rf"^{re.escape(wanted)}\b", hostfile, re.MULTILINE):
        raise CheckFailed(
            f"The hostfile in {objects.title(config)} does not name {objects.title(worker)}.",
            expected=wanted,
            last_seen=hostfile or "no hostfile",
        )
