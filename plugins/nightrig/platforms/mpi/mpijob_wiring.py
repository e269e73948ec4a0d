"""What lets an MPIJob's launcher find its workers and log in to them."""

import re
from collections.abc import Iterable, Mapping

from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.platforms import workloads

_KEYS = ("ssh-privatekey", "ssh-publickey")


def shared_parts(name: str) -> list[str]:
    return [f"Service/{name}", f"ConfigMap/{name}-config", f"Secret/{name}-ssh"]


def workers(job: Object) -> list[str]:
    count = objects.get_in(job, "spec", "mpiReplicaSpecs", "Worker", "replicas") or 0
    return [f"{objects.name(job)}-worker-{index}" for index in range(count)]


def insist_on(job: Object, parts: Mapping[str, Object], pods: Iterable[Object]) -> str:
    """`parts` has the shared parts by title. Returns a summary."""
    name = objects.name(job)
    service, config, secret = (parts[title] for title in shared_parts(name))
    for pod in pods:
        _insist_on_selection(service, pod)
        workloads.insist_on_mount(pod, "secret", objects.name(secret))
        if objects.name(pod).startswith(f"{name}-launcher"):
            workloads.insist_on_mount(pod, "configMap", objects.name(config))
            _insist_on_hostfile_variable(pod)
        else:
            _insist_on_address(pod, name)
    if missing := [key for key in _KEYS if key not in (secret.get("data") or {})]:
        raise CheckFailed(f"{objects.title(secret)} has no {' and no '.join(missing)}.")
    hosts = _insist_on_hosts(job, config)
    return f"The Service selects its pods, they mount its keys, and the launcher's hostfile names its {hosts} hosts."


def _insist_on_selection(service: Object, pod: Object) -> None:
    selector, labels = service["spec"].get("selector") or {}, objects.get_in(pod, "metadata", "labels") or {}
    if not selector or not selector.items() <= labels.items():
        said = f"{objects.title(service)} does not select {objects.title(pod)}."
        raise CheckFailed(said, expected=str(selector), last_seen=str(labels))


def _insist_on_hostfile_variable(launcher: Object) -> None:
    """The bundled job names its hostfile itself, so its success does not show that other jobs would find theirs."""
    variables = [each for container in launcher["spec"]["containers"] for each in container.get("env") or []]
    if not any(each.get("value", "").endswith("/hostfile") for each in variables):
        raise CheckFailed(
            f"No environment variable of {objects.title(launcher)} tells MPI where the hostfile is.",
            expected="one such as OMPI_MCA_orte_default_hostfile",
            last_seen=", ".join(each["name"] for each in variables) or "no variables",
        )


def _insist_on_address(worker: Object, service: str) -> None:
    """The launcher finds a worker by the name that its hostname and subdomain give it under the Service."""
    address = f"{worker['spec'].get('hostname')}.{worker['spec'].get('subdomain')}"
    if address != (wanted := f"{objects.name(worker)}.{service}"):
        raise CheckFailed(
            f"{objects.title(worker)} has the wrong hostname or subdomain.", expected=wanted, last_seen=address
        )


def _insist_on_hosts(job: Object, config: Object) -> int:
    name, spec = objects.name(job), job["spec"]
    hosts = [f"{name}-launcher"] * bool(spec.get("runLauncherAsWorker")) + workers(job)
    separator = " slots=" if spec.get("mpiImplementation", "OpenMPI") == "OpenMPI" else ":"
    wanted = [f"{host}.{name}{separator}{spec.get('slotsPerWorker', 1)}" for host in hosts]
    lines = (objects.get_in(config, "data", "hostfile") or "").splitlines()
    found = [re.sub(r"^([\w-]+\.[\w-]+)[\w.-]*", r"\1", line) for line in lines]  # The cluster chooses the domain.
    if found != wanted:
        said = f"The hostfile in {objects.title(config)} is wrong."
        raise CheckFailed(said, expected=objects.brief(wanted), last_seen=objects.brief(found))
    return len(hosts)
