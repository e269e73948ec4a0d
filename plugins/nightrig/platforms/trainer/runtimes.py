"""Let a profile reach the pods of a user's TrainJob, whose template lies in a runtime that the run may not own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from nightrig.errors import SetupError
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.platforms.trainer.manifests import OVERRIDES, HasField
from nightrig.platforms.trainer.spec import CLUSTER_RUNTIME, GROUP, RUNTIME, TRAIN_JOB

_OVERRIDABLE = ("serviceAccountName", "nodeSelector", "tolerations")
# The other fields that a profile sets in a pod or its container, each with the profile's key.
_PROFILE_KEYS = {
    "imagePullSecrets": "pull_secrets",
    "securityContext": "run_as_user",
    "priorityClassName": "priority_class",
    "volumes": "package_index.ca",
    "envFrom": "package_index.secret",
}


@dataclass(frozen=True)
class Site:
    """The cluster and its profile, through the functions that a scenario is given."""

    get: Callable[..., Any]
    missing_rules: Callable[..., list[str]]
    apply_profile: Callable[[Object], Object]
    has_field: HasField

    def adapt(self, jobs: list[Object], others: list[Object]) -> tuple[list[Object], list[Object]]:
        """Return the jobs, and their other objects with a copy of each runtime whose pods the profile changes."""
        train_jobs = [each for each in jobs if each["kind"] == "TrainJob"]
        for job in train_jobs:
            kind, name = _reference(job)
            if (kind, name) in _references_to(others):
                pass
            elif kind == CLUSTER_RUNTIME and (rules := self.missing_rules("get", f"{kind}.{GROUP}")):
                self._override(job, rules[0])
            elif self.apply_profile(runtime := self._runtime(job))["spec"] != runtime["spec"]:
                others = [*others, substitute(runtime, jobs, others)]
            for override in _overrides(job):
                if "tolerations" in override:  # They replace the runtime's, and with them the profile's.
                    override["tolerations"] = self._pod({"tolerations": override["tolerations"]})["tolerations"]
        return jobs, others

    def _runtime(self, job: Object) -> Object:
        kind, name = _reference(job)
        runtime: Object | None = self.get(f"{kind}.{GROUP}/{name}")
        if runtime is None:
            where = "the cluster" if kind == CLUSTER_RUNTIME else "the run's namespace"
            raise SetupError(
                f"{objects.title(job)} names {kind}/{name}, which is neither in the files of the param jobs nor in "
                f"{where}. Add it to the files, or correct spec.runtimeRef."
            )
        return runtime

    def _override(self, job: Object, rule: str) -> None:
        """Put the profile into the TrainJob itself, which can take only some of it."""
        pod = self._pod({})
        (container,) = pod["containers"]
        settings = {field: pod[field] for field in _OVERRIDABLE if field in pod}
        lost = [key for field, key in _PROFILE_KEYS.items() if field in pod or field in container]
        if settings and not self.has_field(TRAIN_JOB, f"spec.{OVERRIDES}"):
            lost += settings
        if lost:
            raise SetupError(
                f"The profile's {', '.join(lost)} cannot reach the pods of {objects.title(job)}, since the connection "
                f"may not read {'/'.join(_reference(job))}. Add that runtime to the files of the param jobs, or grant "
                f"this rule in a ClusterRole: {rule}"
            )
        if "env" in container and not job["spec"].get("trainer"):
            job["spec"]["trainer"] = {}  # For the profile's variables.
        steps = [each for each in ("dataset", "model") if objects.get_in(job, "spec", "initializer", each)]
        for role in ["node", *(f"{each}-initializer" for each in steps)] if settings else []:
            override = _override_for(job, role)
            override |= settings | override
            if "nodeSelector" in settings:
                override["nodeSelector"] = settings["nodeSelector"] | (override["nodeSelector"] or {})

    def _pod(self, spec: Object) -> Object:
        """Return a pod's spec as the profile would change it."""
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": {**spec, "containers": [{}]}}
        return dict(self.apply_profile(pod)["spec"])


def is_runtime(body: Object) -> bool:
    return objects.group_kind(body) in (f"{RUNTIME}.{GROUP}", f"{CLUSTER_RUNTIME}.{GROUP}")


def substitute(runtime: Object, jobs: Sequence[Object], others: Sequence[Object]) -> Object:
    """Return a copy of the runtime for the run's namespace, and point the jobs that name the original at it."""
    original = name = objects.name(runtime)
    # It keeps its name if that is free, since Trainer reads the model from the name of a TorchTune runtime.
    while (RUNTIME, name) in _references_to([runtime, *others]):
        name = f"nightrig-{name}"
    for job in jobs:
        if job["kind"] == "TrainJob" and _reference(job) == (runtime["kind"], original):
            job["spec"]["runtimeRef"] |= {"kind": RUNTIME, "name": name}
    drop_expiry(objects.get_in(runtime, "spec", "template", "spec"))
    metadata = {"name": name, "labels": runtime["metadata"].get("labels") or {}}
    return {"apiVersion": runtime["apiVersion"], "kind": RUNTIME, "metadata": metadata, "spec": runtime.get("spec")}


def drop_expiry(job_set_spec: Any) -> None:
    """Keep a finished JobSet, whose pods and logs are still to be read."""
    if isinstance(job_set_spec, dict):
        job_set_spec.pop("ttlSecondsAfterFinished", None)


def _reference(job: Object) -> tuple[str, str]:
    """Return the kind and the name of a TrainJob's runtime."""
    reference = job["spec"]["runtimeRef"]
    return reference.get("kind") or CLUSTER_RUNTIME, reference["name"]


def _references_to(found: Sequence[Object]) -> set[tuple[str, str]]:
    return {(each["kind"], objects.name(each)) for each in found if is_runtime(each)}


def _overrides(job: Object) -> list[Object]:
    """Return the job's overrides. Malformed ones are left to the API server."""
    listed = job["spec"].get(OVERRIDES)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _override_for(job: Object, role: str) -> Object:
    """Return the override for one of the runtime's Jobs, added if there is none. Trainer allows only one."""
    for override in _overrides(job):
        if {"name": role} in (override.get("targetJobs") or []):
            return override
    job["spec"][OVERRIDES] = [*(job["spec"].get(OVERRIDES) or []), override := {"targetJobs": [{"name": role}]}]
    return override
