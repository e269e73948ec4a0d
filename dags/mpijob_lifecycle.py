"""The MPI operator's Airflow DAG. docs/mpijob_lifecycle.md lists its checks."""

from functools import partial
from typing import Any

from airflow.sdk import Param, TaskGroup, chain, task_group

from nightrig import (
    ApplyOperator,
    ConditionSensor,
    DeleteOperator,
    EventSensor,
    PatchOperator,
    PrepareOperator,
    VerifyOperator,
    scenario,
)
from nightrig.operators.pod_history import PodHistoryOperator
from nightrig.platforms.kueue.checks import is_not_queued
from nightrig.platforms.mpi import checks, manifests
from nightrig.platforms.mpi.checks import gated_parts, replica_counts, role_selector
from nightrig.platforms.mpi.manifests import pod_phase
from nightrig.platforms.mpi.spec import SPEC
from nightrig.sensors.workload import WorkloadSensor

RUNNING, NOT_RUNNING = "condition=Running", "condition=Running=False"
SUSPENDED, NOT_SUSPENDED = "condition=Suspended", "condition=Suspended=False"
FAILED, SUCCEEDED = "condition=Failed", "condition=Succeeded"
SECONDS = 45  # The operator answers within a second or two.
JOB_SECONDS = 600

Wait = partial(ConditionSensor, timeout=SECONDS)
WaitForEvent = partial(EventSensor, type="Normal", source="mpi-job-controller", timeout=SECONDS)
# If we may not patch pods/status, the tasks that take this one's output are not applicable.
SetPhase = partial(PatchOperator, subresource="status", patch_type="strategic", if_permitted=True)


@scenario(
    description="The MPI operator takes jobs through success, failure and suspension, and runs real ones.",
    schedule="0 2 * * *",
    params={
        "jobs": Param(
            None,
            type=["null", "string"],
            title="Your MPIJobs",
            description="A file or folder of MPIJobs, in NIGHTRIG_FOLDERS, to run for real beside the bundled one.",
        ),
    },
    **SPEC.scenario_arguments,
)
def mpijob_lifecycle() -> None:
    """Three jobs have gated pods, which are never scheduled, so the DAG sets their phases. The others run for real."""
    for name, end in (("succeeds", succeed), ("fails", fail)):
        with TaskGroup(name):
            job, launcher, wired = create(name)
            running = start(name, job, launcher, after=wired)
            ended = end(wired.output, launcher, after=running)
            clean_up(name, wired.output, ended)

    with TaskGroup("suspends"):
        suspend_and_resume("suspends")

    real_jobs = PrepareOperator(task_id="prepare", prepare=manifests.real_jobs)
    PrepareOperator(task_id="operator", prepare=manifests.require_mpi_operator) >> real_jobs
    real.expand_kwargs(real_jobs.output)


def create(name: str) -> tuple[Any, Any, VerifyOperator]:
    """M1 to M3: the operator creates and wires the job's parts. Return the job, its launcher pod and the last step."""
    job = ApplyOperator(task_id="submit", check="M1", manifest=partial(manifests.gated_job, name)).output
    WaitForEvent(task_id="announced", check="M1", resource=job, reason="MPIJobCreated")
    parts = Wait(task_id="parts_exist", check="M2", resource=gated_parts(name), until="create", args={"job": job})
    launchers = role_selector(name, "launcher")
    launcher = Wait(task_id="launcher_exists", check="M2", resource="pods", selector=launchers, until="create", count=1)
    owned = VerifyOperator(task_id="parts_controlled", check="M2", resource=job, verify=checks.gated_job_owns_its_parts)
    wired = VerifyOperator(task_id="wired", check="M3", resource=job, verify=checks.gated_job_is_wired)
    parts >> launcher >> owned >> wired
    return job, launcher.output, wired


def start(name: str, job: Any, launcher: Any, after: VerifyOperator) -> ConditionSensor:
    """M4 to M6: the job counts each pod that starts, and is Running only once its launcher is."""
    too_soon = [RUNNING, FAILED, SUCCEEDED]
    idle = Wait(task_id="none_active", check="M4", resource=job, until=replica_counts(), fail_on=too_soon)
    workers = [f"pod/{name}-worker-0", f"pod/{name}-worker-1"]
    run_workers = SetPhase(task_id="run_workers", check="M5", resource=workers, patch=pod_phase("Running"))
    counted = Wait(
        task_id="workers_active",
        check="M5",
        resource=job,
        until=replica_counts(worker={"active": 2}),
        fail_on=too_soon,
        args={"pods": run_workers.output},
    )
    run_launcher = SetPhase(task_id="run_launcher", check="M6", resource=launcher, patch=pod_phase("Running"))
    running = Wait(
        task_id="running",
        check="M6",
        resource=job,
        until=[replica_counts(launcher={"active": 1}, worker={"active": 2}), RUNNING],
        fail_on=[FAILED, SUCCEEDED],
        args={"pods": run_launcher.output},
    )
    WaitForEvent(task_id="running_announced", check="M6", resource=running.output, reason="MPIJobRunning")
    after >> idle >> run_workers
    counted >> run_launcher
    return running


def succeed(job: Any, launcher: Any, after: ConditionSensor) -> Any:
    """M7: the launcher succeeds, and so does the job. Return the finished job."""
    end = after >> SetPhase(task_id="end_launcher", check="M7", resource=launcher, patch=pod_phase("Succeeded"))
    success = [SUCCEEDED, replica_counts(launcher={"succeeded": 1}), NOT_RUNNING]
    ended = Wait(
        task_id="succeeded", check="M7", resource=job, until=success, fail_on=FAILED, args={"pods": end.output}
    )
    WaitForEvent(task_id="success_announced", check="M7", resource=ended.output, reason="MPIJobSucceeded")
    return ended.output


def fail(job: Any, launcher: Any, after: ConditionSensor) -> Any:
    """M8: the launcher fails, and so does the job. Return the finished job."""
    end = after >> SetPhase(task_id="end_launcher", check="M8", resource=launcher, patch=pod_phase("Failed"))
    failure = [FAILED, replica_counts(launcher={"failed": 1}), NOT_RUNNING]
    ended = Wait(
        task_id="failed", check="M8", resource=job, until=failure, fail_on=SUCCEEDED, args={"pods": end.output}
    )
    WaitForEvent(
        task_id="failure_announced",
        check="M8",
        resource=ended.output,
        type="Warning",
        until=checks.has_the_jobs_reason,
        args={"job": ended.output},
    )
    return ended.output


def clean_up(name: str, job: Any, ended: Any) -> None:
    """M9 and M10: a finished job loses only its workers, and deleting it removes the rest."""
    workers = role_selector(name, "worker")
    chain(
        Wait(
            task_id="workers_gone", check="M9", resource="pods", selector=workers, until="delete", args={"job": ended}
        ),
        VerifyOperator(task_id="rest_remains", check="M9", resource=ended, verify=checks.lost_only_its_workers),
        DeleteOperator(task_id="delete", check="M10", resource=job, timeout=SECONDS),
    )


def suspend_and_resume(name: str) -> None:
    """M11: suspending a started job removes its pods, and resuming brings them back."""
    new = ApplyOperator(task_id="submit", check="M11", manifest=partial(manifests.gated_job, name)).output
    job = VerifyOperator(task_id="not_queued", check="M11", resource=new, verify=is_not_queued).output
    WaitForJob = partial(Wait, check="M11", resource=job)
    WaitForLauncher = partial(Wait, check="M11", resource=f"job/{name}-launcher", args={"job": job})
    WaitForPods = partial(Wait, check="M11", resource="pods", args={"job": job})
    workers, launchers = role_selector(name, "worker"), role_selector(name, "launcher")
    chain(
        WaitForPods(task_id="workers_exist", selector=workers, until="create", count=2),
        WaitForLauncher(task_id="started", until="jsonpath={.status.startTime}"),
        PatchOperator(task_id="suspend", check="M11", resource=job, patch={"spec": {"runPolicy": {"suspend": True}}}),
        WaitForJob(task_id="suspended", until=SUSPENDED, fail_on=[FAILED, SUCCEEDED, checks.suspend_was_undone]),
        WaitForPods(task_id="workers_gone", selector=workers, until="delete"),
        WaitForLauncher(task_id="launcher_suspended", until=SUSPENDED),
        PatchOperator(task_id="resume", check="M11", resource=job, patch={"spec": {"runPolicy": {"suspend": False}}}),
        WaitForJob(task_id="resumed", until=NOT_SUSPENDED, fail_on=[FAILED, SUCCEEDED, checks.resume_was_undone]),
        WaitForPods(task_id="workers_back", selector=workers, until="create", count=2),
        WaitForLauncher(task_id="launcher_back", until=NOT_SUSPENDED),
        WaitForPods(task_id="launcher_pod_back", selector=launchers, until="create", count=1),
        DeleteOperator(task_id="delete", resource=new),  # Its pods never get ready, which can hold up a queue.
    )


@task_group
def real(name: Any, manifest: Any) -> None:
    """A job whose pods run: the bundled one, which computes pi, or one of the user's."""
    # M1 to M3: the operator creates and wires the job's parts.
    submit = ApplyOperator(task_id="submit", check="M1", subject=name, manifest=manifest)
    new, submitted = manifests.job_among, {"submitted": submit.output}  # The job's file may hold other objects too.
    invalid = "self.reason == 'ValidationError'"
    WaitForEvent(task_id="announced", check="M1", resource=new, reason="MPIJobCreated", fail_on=invalid, args=submitted)
    warnings = "events?type=Warning,involvedObject.kind=MPIJob"
    WaitForJob = partial(Wait, fail_on=checks.has_been_rejected, also_watch=warnings, args=submitted)
    set_up = WaitForJob(task_id="set_up", check="M2", resource=new, until=checks.is_set_up).output
    # A job in a queue gets its workers only once it is admitted, and a quick one has soon lost them again.
    job = WaitForJob(
        task_id="started", check="M12", resource=set_up, until=checks.has_started, timeout=JOB_SECONDS
    ).output
    workers = PodHistoryOperator(
        task_id="workers_seen", check="M2", resource=job, labels=checks.worker_selector, names=checks.worker_names
    )
    VerifyParts = partial(VerifyOperator, resource=job, args={"workers": workers.output})
    owned = VerifyParts(task_id="parts_controlled", check="M2", verify=checks.owns_its_parts)
    wired = VerifyParts(task_id="wired", check="M3", verify=checks.is_wired)

    # M12 and M7: the job runs to success.
    succeeded = workers >> WorkloadSensor(
        task_id="succeeded",
        check="M12",
        resource=new,
        until=SUCCEEDED,
        fail_on=FAILED,
        pods=manifests.pods_of,
        timeout=JOB_SECONDS,
        args=submitted,
    )
    ended = succeeded.output
    result = VerifyOperator(task_id="result", check="M12", resource=ended, verify=checks.launcher_completed)
    VerifyOperator(task_id="counted", check="M7", resource=ended, verify=checks.counts_the_success)

    # M9 and M10: the workers follow the job's cleanPodPolicy, and deleting the job removes the rest.
    pods, may_stay = checks.job_selector, checks.may_stay
    gone = Wait(task_id="workers_gone", check="M9", resource="pods", selector=pods, until=may_stay, args={"job": ended})
    rest = VerifyOperator(task_id="rest_remains", check="M9", resource=ended, verify=checks.follows_clean_pod_policy)
    gone >> rest
    [owned, wired, result] >> DeleteOperator(task_id="delete", check="M10", resource=rest.output)


mpijob_lifecycle()
