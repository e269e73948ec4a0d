"""The MPIJobs that run for real: the bundled one, and those in the user's files."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.manifests import Manifest, kustomize
from nightrig.kube.objects import Object

BUNDLED = "pi"
MAX_JOBS = 100

_OURS = (BUNDLED, "succeeds", "fails", "suspends")
_LABEL = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
_OPERATOR = "kubeflow.org/mpi-operator"
_RENAMED_LENGTH = 45  # Leaves room for a number and for `-worker-N`.


def planned(params: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For each job its name, and a manifest that has the files' other objects before the job itself."""
    bundled = {"name": BUNDLED, "manifest": f"mpijob_lifecycle/{BUNDLED}.yaml"}
    if not params["jobs"]:
        return [bundled]
    jobs, others = _read(params["jobs"])
    return [bundled, *({"name": objects.name(job), "manifest": [*others, job]} for job in jobs)]


def with_secrets(manifest: Any, params: Mapping[str, Any]) -> Any:
    """XCom carries no Secret's values, so those are read again."""
    if isinstance(manifest, str) or not any(each["kind"] == "Secret" for each in manifest):
        return manifest
    return [*_read(params["jobs"])[1], manifest[-1]]


def _read(text: str) -> tuple[list[Object], list[Object]]:
    path = paths.user_file(text, paths.include() / "manifests")
    # File by file, since namesakes in different files are no mistake.
    found = [(file, each) for file in _files(path) for each in manifests.load(file)]
    jobs = [(file, each) for file, each in found if each.body["kind"] == "MPIJob"]
    if not jobs:
        raise SetupError(f"{path} holds no MPIJob. Give a file with one, or a folder of such files.")
    if len(jobs) > MAX_JOBS:
        raise SetupError(f"{path} holds over {MAX_JOBS} MPIJobs. Split them over several runs.")
    for _, each in jobs:
        if problem := next(_problems(each.body), None):
            raise SetupError(f"{each.place}: MPIJob/{_name(each.body)} {problem}")
    others = _once_each([each for _, each in found if each.body["kind"] not in ("MPIJob", "Namespace")])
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
    """Only the first one is meaningful. The API server accepts most of these, and the operator then does nothing."""
    if job["apiVersion"] != "kubeflow.org/v2beta1":
        yield f"is {job['apiVersion']}, which mpi-operator does not run. Write it as kubeflow.org/v2beta1."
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
    if not _LABEL.fullmatch(f"{name}-worker-{workers - 1}"):
        yield (
            "has a name that makes no host name. Use lower-case letters, digits and '-', begin with a letter, "
            "and keep NAME-worker-N within 63 characters."
        )
    for role, spec in roles.items():
        if objects.get_in(spec, "restartPolicy") not in (None, "", "Never", "OnFailure"):
            yield f"has a {role}.restartPolicy that mpi-operator refuses. Set it to Never or OnFailure."


def _distinct_names(jobs: Sequence[tuple[Path, Manifest]]) -> list[str]:
    """A job may spell out its own host names, so it keeps its name wherever it can."""
    wanted = [_name(each.body) for _, each in jobs]
    given: list[str] = []
    for name, (file, _) in zip(wanted, jobs, strict=True):
        is_free = name not in (*_OURS, *given)
        given.append(name if is_free else _another_name(name, file, {*_OURS, *given, *wanted}))
    return given


def _another_name(name: str, file: Path, taken: Collection[str]) -> str:
    numbered = (f"{name[:_RENAMED_LENGTH]}-{number}" for number in itertools.count(2))
    candidates = itertools.chain([file.stem[:_RENAMED_LENGTH]], numbered)
    return next(each for each in candidates if _LABEL.fullmatch(each) and each not in taken)


def _prepared(job: Object, name: str) -> Object:
    body = _in_any_namespace(job)
    body["metadata"]["name"] = name
    if isinstance(policy := body["spec"].get("runPolicy"), dict):
        policy.pop("suspend", None)  # Nobody would resume it. Where Kueue would, Kueue also suspends it.
        policy.pop("ttlSecondsAfterFinished", None)  # Or the launcher and its log might go before we read them.
    return body


def _once_each(others: Sequence[Manifest]) -> list[Object]:
    kept: dict[tuple[str, str], Manifest] = {}
    for each in others:
        body = _in_any_namespace(each.body)
        first = kept.setdefault((objects.group_kind(body), _name(body)), Manifest(body, each.place))
        if first.body != body:
            raise SetupError(
                f"{each.place}: {objects.title(body)} differs from its namesake at {first.place}, "
                "and all jobs run in one namespace. Rename one, or run the files one at a time."
            )
    return [each.body for each in kept.values()]


def _in_any_namespace(body: Object) -> Object:
    metadata = {key: value for key, value in body["metadata"].items() if key not in ("namespace", "ownerReferences")}
    return {key: value for key, value in body.items() if key != "status"} | {"metadata": metadata}


def _name(body: Object) -> str:
    return str(body["metadata"].get("name") or body["metadata"]["generateName"].rstrip("-"))
