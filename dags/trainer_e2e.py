"""Kubeflow Trainer's Airflow DAG. docs/trainer_e2e.md lists its checks."""

from functools import partial
from typing import Any

from airflow.sdk import Param, TaskGroup, chain, task_group

from nightrig import (
    ApplyOperator,
    ConditionSensor,
    DeleteOperator,
    PatchOperator,
    PrepareOperator,
    RejectionOperator,
    VerifyOperator,
    scenario,
)
from nightrig.platforms.kueue.checks import is_not_queued
from nightrig.platforms.trainer import checks, manifests, real_jobs, training
from nightrig.platforms.trainer.manifests import CRASHES, RANKS, RESUMES
from nightrig.platforms.trainer.spec import SPEC
from nightrig.runtime import param_formats
from nightrig.sensors.workload import WorkloadSensor

COMPLETE, FAILED, SUSPENDED = checks.is_complete, "condition=Failed", "condition=Suspended"
SECONDS = 45  # The controllers answer within a second or two.

Wait = partial(ConditionSensor, timeout=SECONDS)
WaitForWork = partial(WorkloadSensor, pods=manifests.pods_of, timeout=600)

PARAMS = {
    "image": Param(
        manifests.DEFAULT_IMAGE,
        type="string",
        format=param_formats.IMAGE,
        minLength=1,
        title="Image",
        description="The name of an image with sh, Python and pip. The MNIST job installs what it lacks.",
    ),
    "epochs": Param(3, type="integer", minimum=1, maximum=1000, title="Epochs", description="Passes over the digits."),
    "accuracy_floor": Param(
        0.85,
        type="number",
        minimum=0,
        maximum=1,
        title="Accuracy floor",
        description="The least share of held-out digits that the model must get right, from 0 to 1.",
    ),
    "jobs": Param(
        None,
        type=["null", "string"],
        title="Your TrainJobs and JobSets",
        description="A file or folder of TrainJobs and JobSets, in NIGHTRIG_FOLDERS, to run beside the bundled ones.",
    ),
}


@scenario(
    description="Kubeflow Trainer runs PyTorch on two nodes, and takes jobs through a crash and a suspension.",
    schedule="0 2 * * *",
    params=PARAMS,
    **SPEC.scenario_arguments,
)
def trainer_e2e() -> None:
    """One TrainJob trains on MNIST, beside any of the user's. The other three run only a shell."""
    RejectionOperator(
        task_id="no_runtime", check="T1", manifest=manifests.job_without_runtime, message=checks.RUNTIME_NOT_FOUND
    )

    files = PrepareOperator(task_id="read", prepare=real_jobs.as_written)
    companions = files >> ApplyOperator(task_id="companions", manifest=real_jobs.companions)
    jobs = companions >> PrepareOperator(task_id="prepare", prepare=real_jobs.to_submit)
    real.expand_kwargs(jobs.output)

    runtime = ApplyOperator(task_id="runtime", manifest=manifests.shell_runtime)
    for name, story in ((RANKS, give_ranks), (CRASHES, crash), (RESUMES, suspend_and_resume)):
        with TaskGroup(name) as group:
            story(partial(manifests.train_job, name))
        runtime >> group


def submit(check: str, manifest: Any, subject: Any = "") -> tuple[Any, Any]:
    """Create a job, and wait until both controllers have acted on it. Return the job and its JobSet."""
    job = ApplyOperator(task_id="submit", check=check, subject=subject, manifest=manifest).output
    job_set = Wait(
        task_id="set_up", check=check, resource=manifests.job_set_of, until=checks.has_its_jobs, args={"job": job}
    )
    return job, job_set.output


def give_ranks(manifest: Any) -> None:
    """T2: each node gets a pod, which prints the rank that it was given."""
    job, job_set = submit("T2", manifest)
    done = WaitForWork(
        task_id="complete", check="T2", resource=job, until=COMPLETE, fail_on=FAILED, args={"job_set": job_set}
    )
    delete(VerifyOperator(task_id="parts", check="T2", resource=done.output, verify=checks.has_its_parts).output)


@task_group
def real(name: Any, manifest: Any) -> None:
    """T3: a job runs to success. It is the bundled one, which trains on MNIST, or one of the user's."""
    job, job_set = submit("T3", manifest, subject=name)
    done = WaitForWork(
        task_id="complete", check="T3", resource=job, until=COMPLETE, fail_on=FAILED, args={"job_set": job_set}
    ).output
    pods = VerifyOperator(task_id="pods", check="T3", resource=done, verify=checks.pods_that_succeeded).output
    result = VerifyOperator(
        task_id="result", check="T3", resource=pods, verify=training.has_a_good_result, args={"name": name}
    )
    result >> delete(done)


def crash(manifest: Any) -> None:
    """T4: one rank crashes while the other runs on. The job fails, and the report gets that rank's log."""
    job, job_set = submit("T4", manifest)
    failed = WaitForWork(
        task_id="failed",
        check="T4",
        resource=job,
        until=FAILED,
        fail_on=checks.ignored_the_crash,
        args={"job_set": job_set},
    ).output
    pod = VerifyOperator(task_id="crashed", check="T4", resource=failed, verify=checks.failed_by_its_crash).output
    VerifyOperator(task_id="log", check="T4", resource=pod, verify=checks.logged_its_crash) >> delete(failed)


def suspend_and_resume(manifest: Any) -> None:
    """T5: suspending removes the running pods. Those that come after resuming are told to finish."""
    new, job_set = submit("T5", manifest)
    job = VerifyOperator(task_id="not_queued", check="T5", resource=new, verify=is_not_queued).output
    args, ended = {"job": job, "job_set": job_set}, [FAILED, COMPLETE]
    pods: dict[str, Any] = {"resource": "pods", "selector": manifests.selector_of, "args": args}
    is_running = "jsonpath={.status.phase}=Running"
    running = WaitForWork(
        task_id="running", check="T5", until=is_running, count=2, also_watch=job, fail_on=ended, **pods
    )
    done = WaitForWork(task_id="complete", check="T5", resource=job, until=COMPLETE, fail_on=FAILED, args=args)
    chain(
        running,
        PatchOperator(task_id="suspend", check="T5", resource=job, patch={"spec": {"suspend": True}}),
        Wait(
            task_id="suspended", check="T5", resource=job, until=SUSPENDED, fail_on=[*ended, checks.suspend_was_undone]
        ),
        Wait(task_id="pods_gone", check="T5", until="delete", since=running.output, stable_for=2, **pods),
        ApplyOperator(task_id="let_finish", check="T5", manifest="trainer_e2e/finish.yaml"),
        PatchOperator(task_id="resume", check="T5", resource=job, patch={"spec": {"suspend": False}}),
        done,
        VerifyOperator(
            task_id="ran_again",
            check="T5",
            resource=done.output,
            verify=checks.ran_again,
            args={"before": running.output},
        ),
        DeleteOperator(task_id="delete", resource=new),  # Also if T5 is not applicable, to free the queue's quota.
    )


def delete(job: Any) -> VerifyOperator:
    """T6: deleting the job removes all that was seen of it. Return the first step."""
    seen = VerifyOperator(task_id="dependants", check="T6", resource=job, verify=checks.list_dependants)
    chain(
        seen,
        DeleteOperator(task_id="delete", check="T6", resource=job),
        VerifyOperator(
            task_id="gone", check="T6", resource=job, verify=checks.left_nothing, args={"seen": seen.output}
        ),
    )
    return seen


trainer_e2e()
