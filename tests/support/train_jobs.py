"""Users' own TrainJobs, runtimes and JobSets. Their pods run a shell."""

import copy

from nightrig.platforms.trainer import manifests


def runtime(name, kind="TrainingRuntime"):
    body = manifests.shell_runtime({"image": "busybox:1.37"})
    return {**body, "kind": kind, "metadata": {"name": name}}


def train_job(name, reference, script="true", **spec):
    trainer = {"command": ["sh", "-ec", script]}
    body = {"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob", "metadata": {"name": name}}
    return {**body, "spec": {"runtimeRef": reference, "trainer": trainer, **spec}}


def job_set(name, scripts, **spec):
    """One Job for each name and script of `scripts`."""
    (node,) = runtime("")["spec"]["template"]["spec"]["replicatedJobs"]
    roles = [{**copy.deepcopy(node), "name": role} for role in scripts]
    for role, script in zip(roles, scripts.values(), strict=True):
        role["template"]["spec"]["template"]["spec"]["containers"][0]["command"] = ["sh", "-ec", script]
    body = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": name}}
    return {**body, "spec": {"replicatedJobs": roles, **spec}}
