"""Build the bundled TrainJobs and their runtimes, and name what a job consists of."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from nightrig import paths
from nightrig.kube import manifests, objects
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls
from nightrig.platforms import OUTSIDE_QUEUE
from nightrig.platforms.kueue.spec import QUEUE_LABEL
from nightrig.platforms.trainer.spec import JOB_SET, TRAIN_JOB

DEFAULT_IMAGE = "pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime"
RANKS, CRASHES, RESUMES, MNIST = NAMES = ("ranks", "crashes", "resumes", "mnist-ddp")
ABSENT_RUNTIME = "no-such-runtime"
OVERRIDES = "podSpecOverrides"  # Only Trainer v2.0 has this field of a TrainJob's spec.

_SCRIPTS = ("ddp.py", "install.py", "mnist.py")

Params = Mapping[str, Any]
HasField = Callable[[str, str], bool]


def bundled(name: str) -> Object:
    (manifest,) = manifests.load(paths.include() / f"manifests/trainer_e2e/{name}.yaml")
    return manifest.body


def shell_runtime(params: Params) -> Object:
    """Return the TrainingRuntime of the jobs that run only a shell."""
    runtime = bundled("runtime")
    _pod_spec(runtime)["containers"][0]["image"] = params["image"]
    return runtime


def mnist_runtime(params: Params) -> list[Object]:
    """Return the MNIST job's TrainingRuntime, and the ConfigMap with its scripts."""
    runtime = shell_runtime(params)
    runtime["metadata"]["name"] = bundled(MNIST)["spec"]["runtimeRef"]["name"]
    _pod_spec(runtime)["volumes"][0]["configMap"] = {"name": MNIST}
    scripts = {name: (paths.include() / "workloads/mnist" / name).read_text(encoding="utf-8") for name in _SCRIPTS}
    return [runtime, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": MNIST}, "data": scripts}]


def with_params(name: str, params: Params) -> Object:
    body = bundled(name)
    body["spec"]["trainer"]["image"] = params["image"]
    for variable in body["spec"]["trainer"].get("env", []):
        if variable["name"] == "EPOCHS":
            variable["value"] = str(int(params["epochs"]))
    return body


def train_job(name: str, params: Params, profile_labels: Mapping[str, str], has_field: HasField) -> Object:
    """Return the TrainJob. On Trainer v2.0 it stays out of the profile's queue, where Kueue would never start it."""
    body = with_params(name, params)
    if QUEUE_LABEL in profile_labels and has_field(TRAIN_JOB, f"spec.{OVERRIDES}"):
        body["metadata"]["annotations"] = {OUTSIDE_QUEUE: "true"}
    return body


def job_without_runtime(params: Params) -> Object:
    """Return a TrainJob whose runtime does not exist."""
    body = with_params(RANKS, params)
    body["metadata"]["name"] = "refused"
    body["spec"]["runtimeRef"]["name"] = ABSENT_RUNTIME
    return body


def job_set_of(job: Object) -> str:
    """Return the job's JobSet, as `kind/name`."""
    return f"{JOB_SET}/{objects.name(job)}"


def selector_of(job: Object) -> str:
    """Return the label that JobSet gives a job's Jobs and pods."""
    return f"jobset.sigs.k8s.io/jobset-name={objects.name(job)}"


def pods_of(job_set: Object) -> pulls.Pods:
    """Return the JobSet's pods, and not those of one whose name merely begins like it."""
    roles = "|".join(re.escape(each["name"]) for each in job_set["spec"]["replicatedJobs"])
    return pulls.Pods.of(job_set, rf"{re.escape(objects.name(job_set))}-({roles})-\d+(-\d+)?-\w{{5}}")


def _pod_spec(runtime: Object) -> Object:
    (node,) = runtime["spec"]["template"]["spec"]["replicatedJobs"]
    spec: Object = node["template"]["spec"]["template"]["spec"]
    return spec
