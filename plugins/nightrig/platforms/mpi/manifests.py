"""Build the MPIJobs: the gated ones, whose pods are never scheduled, and the real ones, bundled or the user's."""

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.manifests import Manifest, kustomize
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls
from nightrig.platforms.mpi.spec import API_VERSION

BUNDLED = "pi"

_MAX_JOBS = 100
_RESERVED_NAMES = (BUNDLED, "succeeds", "fails", "suspends")
_DNS_LABEL = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
_OPERATOR = "kubeflow.org/mpi-operator"
_RENAMED_LENGTH = 45  # Leaves room for a number and for `-worker-N`.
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
    jobs, others = _read(params["jobs"])
    return [ours, *({"name": objects.name(job), "manifest": [*others, job]} for job in jobs)]


def job_among(submitted: Object | list[Object]) -> Object:
    """Return the MPIJob, from among the objects that were created for one of `real_jobs`."""
    return submitted[-1] if isinstance(submitted, list) else submitted


def pods_of(submitted: Object | list[Object]) -> pulls.Pods:
    """Return the job's workers and launchers, and not those of a job whose name merely begins like it."""
    job = job_among(submitted)
    name = objects.name(job)
    launcher = f"{name}-launcher-"[:_MAX_GENERATE_NAME]
    return pulls.Pods.of(job, rf"{re.escape(name)}-worker-\d+|{re.escape(launcher)}\w{{5}}")


def _read(text: str) -> tuple[list[Object], list[Object]]:
    """Return the MPIJobs under a path, and the other objects."""
    path = paths.user_file(text, paths.include() / "manifests")
    # File by file, since different files may use the same name.
    found = [(file, each) for file in _files(path) for each in manifests.load(file)]
    jobs = [(file, each) for file, each in found if each.body["kind"] == "MPIJob"]
    if not jobs:
        raise SetupError(f"{path} holds no MPIJob. Give a file with one, or a folder of such files.")
    if len(jobs) > _MAX_JOBS:
        raise SetupError(f"{path} holds over {_MAX_JOBS} MPIJobs. Split them over several runs.")
    for _, each in jobs:
        if problem := next(_problems(each.body), None):
            raise SetupError(f"{each.place}: MPIJob/{_name(each.body)} {problem}")
    others = _deduplicated([each for _, each in found if each.body["kind"] not in ("MPIJob", "Namespace")])
    return [_prepared(each.body, name) for (_, each), name in zip(jobs, _distinct_names(jobs), strict=True)], others


def _files(path: Path) -> list[Path]:
    """Return the manifests at any depth. A kustomization's folder stands for all the files in it."""
    if not path.is_dir() or kustomize.is_kustomization(path):
        return [path]
    visible = [each for each in path.rglob("*") if not any(part[0] == "." for part in each.relative_to(path).parts)]
    built = {each for each in visible if kustomize.is_kustomization(each)}
    plain = [each for each in visible if each.suffix.lower() in (".yaml", ".yml", ".json") and each.is_file()]
    files = sorted(each for each in (*built, *plain) if built.isdisjoint(each.parents))
    for each in files:  # It may be a link to what a run may not read.
        paths.user_file(str(each), paths.include() / "manifests")
    return files


def _problems(job: Object) -> Iterator[str]:
    """Yield why the operator would ignore a job. Take only the first, since each test assumes the earlier ones."""
    if job["apiVersion"] != API_VERSION:
        yield f"is {job['apiVersion']}, which mpi-operator does not run. Write it as {API_VERSION}."
    yield from _problems_of_roles(_name(job), objects.get_in(job, "spec", "mpiReplicaSpecs"))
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
    if not _DNS_LABEL.fullmatch(f"{name}-worker-{workers - 1}"):
        yield (
            "has a name that makes no host name. Use lower-case letters, digits and '-', begin with a letter, "
            "and keep NAME-worker-N within 63 characters."
        )
    for role, spec in roles.items():
        if objects.get_in(spec, "restartPolicy") not in (None, "", "Never", "OnFailure"):
            yield f"has a {role}.restartPolicy that mpi-operator refuses. Set it to Never or OnFailure."


def _distinct_names(jobs: Sequence[tuple[Path, Manifest]]) -> list[str]:
    """Return a name for each job. It keeps its own if that is free, since it may spell out its host names."""
    wanted = [_name(each.body) for _, each in jobs]
    given: list[str] = []
    for name, (file, _) in zip(wanted, jobs, strict=True):
        is_free = name not in (*_RESERVED_NAMES, *given)
        given.append(name if is_free else _another_name(name, file, {*_RESERVED_NAMES, *given, *wanted}))
    return given


def _another_name(name: str, file: Path, taken: Collection[str]) -> str:
    numbered = (f"{name[:_RENAMED_LENGTH]}-{number}" for number in itertools.count(2))
    candidates = itertools.chain([file.stem[:_RENAMED_LENGTH]], numbered)
    return next(each for each in candidates if _DNS_LABEL.fullmatch(each) and each not in taken)


def _prepared(job: Object, name: str) -> Object:
    body = _portable(job)
    body["metadata"]["name"] = name
    if isinstance(policy := body["spec"].get("runPolicy"), dict):
        policy.pop("suspend", None)  # Nobody would resume it. Where Kueue would, Kueue also suspends it.
        policy.pop("ttlSecondsAfterFinished", None)  # Or the launcher and its log might go before we read them.
    return body


def _deduplicated(others: Sequence[Manifest]) -> list[Object]:
    kept: dict[tuple[str, str], Manifest] = {}
    for each in others:
        body = _portable(each.body)
        first = kept.setdefault((objects.group_kind(body), _name(body)), Manifest(body, each.place))
        if first.body != body:
            raise SetupError(
                f"{each.place}: {objects.title(body)} differs from its namesake at {first.place}, "
                "and all jobs run in one namespace. Rename one, or run the files one at a time."
            )
    return [each.body for each in kept.values()]


def _portable(body: Object) -> Object:
    metadata = {key: value for key, value in body["metadata"].items() if key not in ("namespace", "ownerReferences")}
    return {key: value for key, value in body.items() if key != "status"} | {"metadata": metadata}


def _name(body: Object) -> str:
    return str(body["metadata"].get("name") or body["metadata"]["generateName"].rstrip("-"))
