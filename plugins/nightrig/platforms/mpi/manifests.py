"""Build the MPIJobs: the gated ones, whose pods are never scheduled, and the real ones, bundled or the user's."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls
from nightrig.platforms import job_files
from nightrig.platforms.mpi.spec import API_VERSION

BUNDLED = "pi"

_RESERVED_NAMES = (BUNDLED, "succeeds", "fails", "suspends")
_OPERATOR = "kubeflow.org/mpi-operator"
_MAX_GENERATE_NAME = 58  # Kubernetes cuts the prefix of a generated name here, and adds five characters.


def require_mpi_operator(served: Callable[[str], str | None]) -> str:
    """Return the MPIJob's API version, or refuse a cluster where another operator has taken that kind's name."""
    version = served("MPIJob.kubeflow.org")
    if version and not served("MPIJob.v2beta1.kubeflow.org"):
        whose = "Kubeflow's training-operator" if version == "kubeflow.org/v1" else "some other operator"
        raise SetupError(
            f"The cluster's MPIJob is {version}, which belongs to {whose} and not to mpi-operator "
            f"({API_VERSION}). Their CRDs have the same name, so a cluster has only one of them. "
            "Install mpi-operator in its place, or leave mpijob_lifecycle out of the profile's scenarios."
        )
    return API_VERSION


def bundled(name: str) -> Object:
    (manifest,) = manifests.load(paths.include() / f"manifests/mpijob_lifecycle/{name}.yaml")
    return manifest.body


def gated_job(name: str) -> Object:
    """Return the gated MPIJob, whose pods are never scheduled."""
    return {**bundled("gated"), "metadata": {"name": name}}


def pod_phase(value: str) -> Object:
    """Return a patch for `pods/status`, as a kubelet would write it."""
    ready = {"type": "Ready", "status": str(value == "Running")}
    return {"status": {"phase": value, "conditions": [ready]}}


def real_jobs(params: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return for each real job its name, and a manifest that has the files' other objects before the job itself."""
    ours = {"name": BUNDLED, "manifest": f"mpijob_lifecycle/{BUNDLED}.yaml"}
    if not params["jobs"]:
        return [ours]
    jobs, others = job_files.read(params["jobs"], ["MPIJob"], _problems, _RESERVED_NAMES)
    shared = [each.body for each in others]
    return [ours, *({"name": objects.name(job.body), "manifest": [*shared, _prepared(job.body)]} for job in jobs)]


def job_among(submitted: Object | list[Object]) -> Object:
    """Return the MPIJob, from among the objects that were created for one of `real_jobs`."""
    return submitted[-1] if isinstance(submitted, list) else submitted


def pods_of(submitted: Object | list[Object]) -> pulls.Pods:
    """Return the job's workers and launchers, and not those of a job whose name merely begins like it."""
    job = job_among(submitted)
    name = objects.name(job)
    launcher = f"{name}-launcher-"[:_MAX_GENERATE_NAME]
    return pulls.Pods.of(job, rf"{re.escape(name)}-worker-\d+|{re.escape(launcher)}\w{{5}}")


def _problems(job: Object) -> Iterator[str]:
    """Yield why the operator would ignore a job. Take only the first, since each test assumes the earlier ones."""
    if job["apiVersion"] != API_VERSION:
        yield f"is {job['apiVersion']}, which mpi-operator does not run. Write it as {API_VERSION}."
    yield from _problems_of_roles(job_files.name_of(job), objects.get_in(job, "spec", "mpiReplicaSpecs"))
    if objects.get_in(job, "spec", "runPolicy", "cleanPodPolicy") not in (None, "None", "Running", "All"):
        yield "has no valid spec.runPolicy.cleanPodPolicy. Set it to None, Running or All."
    if (manager := objects.get_in(job, "spec", "runPolicy", "managedBy")) not in (None, _OPERATOR):
        yield f"is managed by {manager}, so mpi-operator would ignore it. Remove spec.runPolicy.managedBy."


def _problems_of_roles(name: str, roles: Any) -> Iterator[str]:
    if not isinstance(objects.get_in(roles, "Launcher"), dict):
        yield "has no launcher. Add spec.mpiReplicaSpecs.Launcher."
    if objects.get_in(roles, "Launcher", "replicas") not in (None, 1):
        yield "has the wrong number of launchers. Set Launcher.replicas to 1."
    workers = 1 if roles.get("Worker") is None else objects.get_in(roles, "Worker", "replicas")
    if type(workers) is not int or workers < 1:
        yield "has no valid Worker.replicas. Set it to 1 or more, or leave Worker out."
    if not job_files.DNS_LABEL.fullmatch(f"{name}-worker-{workers - 1}"):
        yield (
            "has a name that makes no host name. Use lower-case letters, digits and '-', begin with a letter, "
            "and keep NAME-worker-N within 63 characters."
        )
    for role, spec in roles.items():
        if objects.get_in(spec, "restartPolicy") not in (None, "", "Never", "OnFailure"):
            yield f"has a {role}.restartPolicy that mpi-operator refuses. Set it to Never or OnFailure."


def _prepared(job: Object) -> Object:
    if isinstance(policy := job["spec"].get("runPolicy"), dict):
        policy.pop("suspend", None)  # Nobody would resume it. Where Kueue would, Kueue also suspends it.
        policy.pop("ttlSecondsAfterFinished", None)  # Or the launcher and its log might go before we read them.
    return job
