"""The MPI operator's Airflow DAG. docs/mpijob_lifecycle.md lists its checks."""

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
from nightrig.platforms.kueue import queueing
from nightrig.platforms.mpi import mpijob, mpijob_files, mpijob_pods, mpijob_real
from nightrig.platforms.mpi.mpijob import counts, pods_of
from nightrig.sensors.workload import WorkloadSensor

ENDED = ["condition=Failed", "condition=Succeeded"]
STARTED = ["condition=Running", *ENDED]
STOPPED = "condition=Running=False"
SECONDS = 45  # The operator answers within a second or two.

PARAMS = {
    "jobs": Param(
        None,
        type=["null", "string"],
        title="Your MPIJobs",
        description="A file or folder of MPIJobs, in NIGHTRIG_FOLDERS, to run for real beside the bundled one.",
    ),
}


def wait(task_id: str, check: str, resource: Any, until: Any, **options: Any) -> ConditionSensor:
    return ConditionSensor(task_id=task_id, check=check, resource=resource, until=until, timeout=SECONDS, **options)


def event(task_id: str, check: str, job: Any, type: str = "Normal", **options: Any) -> EventSensor:
    source = mpijob.EVENT_SOURCE
    return EventSensor(task_id=task_id, check=check, resource=job, type=type, source=source, timeout=SECONDS, **options)


def set_phase(task_id: str, check: str, pods: Any, phase: str) -> PatchOperator:
    """Stand in for the kubelet, which these pods never get. If we may not, what takes the output is not applicable."""
    how: dict[str, Any] = {"subresource": "status", "patch_type": "strategic", "if_permitted": True}
    return PatchOperator(task_id=task_id, check=check, resource=pods, patch=mpijob.phase(phase), **how)


def start(name: str) -> tuple[Any, Any, ConditionSensor]:
    """Submit a job and take it to Running. Returns the job, its launcher pod and the last step."""
    job = ApplyOperator(task_id="submit", check="M1", manifest=lambda: mpijob.gated(name)).output
    event("announced", "M1", job, reason="MPIJobCreated")
    parts = wait("parts_exist", "M2", mpijob.parts_of(name), "create", args={"job": job})
    launcher = wait("launcher_exists", "M2", "pods", "create", selector=pods_of(name, "launcher"), count=1)
    wired = VerifyOperator(task_id="wired", check="M3", resource=job, verify=mpijob.is_wired)
    workers = set_phase("run_workers", "M5", [f"pod/{name}-worker-0", f"pod/{name}-worker-1"], "Running")
    launched = set_phase("run_launcher", "M6", launcher.output, "Running")
    all_active = [counts({"active": 1}, {"active": 2}), "condition=Running"]
    running = wait("running", "M6", job, all_active, fail_on=ENDED, args={"pods": launched.output})
    chain(
        parts,
        launcher,
        VerifyOperator(task_id="parts_controlled", check="M2", resource=job, verify=mpijob.controls_its_parts),
        wired,
        wait("none_active", "M4", job, counts({}, {}), fail_on=STARTED),
        workers,
        wait("workers_active", "M5", job, counts({}, {"active": 2}), fail_on=STARTED, args={"pods": workers.output}),
        launched,
    )
    event("running_announced", "M6", running.output, reason="MPIJobRunning")
    return wired.output, launcher.output, running


def finish(name: str, job: Any, ended: Any) -> None:
    gone = wait("workers_gone", "M9", "pods", "delete", selector=pods_of(name, "worker"), args={"job": ended})
    rest = VerifyOperator(task_id="rest_remains", check="M9", resource=ended, verify=mpijob.keeps_only_the_rest)
    gone >> rest >> DeleteOperator(task_id="delete", check="M10", resource=job, timeout=SECONDS)


@task_group
def real(name: Any, manifest: Any) -> None:
    """A job whose pods do run."""
    submit = ApplyOperator(
        task_id="submit", check="M1", subject=name, manifest=mpijob_files.with_secrets, args={"manifest": manifest}
    )
    of: dict[str, Any] = {"args": {"submitted": submit.output}}
    event("announced", "M1", mpijob_real.job_among, reason="MPIJobCreated", fail_on=mpijob_real.IS_INVALID, **of)
    job = wait("set_up", "M2", mpijob_real.job_among, mpijob_real.is_set_up, **of).output
    parts = VerifyOperator(task_id="parts_controlled", check="M2", resource=job, verify=mpijob_real.controls_its_parts)
    wired = VerifyOperator(task_id="wired", check="M3", resource=job, verify=mpijob_real.is_wired)
    ended = WorkloadSensor(
        task_id="succeeded",
        check="M12",
        resource=mpijob_real.job_among,
        until="condition=Succeeded",
        fail_on=ENDED[0],
        pods=mpijob_pods.of_submitted,
        timeout=600,
        **of,
    ).output
    result = VerifyOperator(task_id="result", check="M12", resource=ended, verify=mpijob_real.did_its_work)
    VerifyOperator(task_id="counted", check="M7", resource=ended, verify=mpijob_real.counts_the_success)
    gone = wait("workers_gone", "M9", "pods", mpijob_real.may_stay, selector=mpijob_real.its_pods, args={"job": ended})
    rest = VerifyOperator(task_id="rest_remains", check="M9", resource=ended, verify=mpijob_real.keeps_the_rest)
    gone >> rest
    DeleteOperator(task_id="delete", check="M10", resource=rest.output).set_upstream([parts, wired, result])


@scenario(
    schedule="0 2 * * *",
    checks=mpijob.CHECKS,
    params=PARAMS,
    needs=["MPIJob.kubeflow.org"],
    dependant_kinds=["PodGroup.scheduling.volcano.sh", "PodGroup.scheduling.x-k8s.io"],
    controllers={"mpi-operator": "app=mpi-operator"},
)
def mpijob_lifecycle() -> None:
    """The MPI operator takes jobs through success, failure and suspension, and runs real ones."""
    with TaskGroup("succeeds"):
        job, launcher, running = start("succeeds")
        end = running >> set_phase("end_launcher", "M7", launcher, "Succeeded")
        success = ["condition=Succeeded", counts({"succeeded": 1}, {}), STOPPED]
        ended = wait("succeeded", "M7", job, success, fail_on=ENDED[0], args={"pods": end.output}).output
        event("success_announced", "M7", ended, reason="MPIJobSucceeded")
        finish("succeeds", job, ended)

    with TaskGroup("fails"):
        job, launcher, running = start("fails")
        end = running >> set_phase("end_launcher", "M8", launcher, "Failed")
        failure = ["condition=Failed", counts({"failed": 1}, {}), STOPPED]
        ended = wait("failed", "M8", job, failure, fail_on=ENDED[1], args={"pods": end.output}).output
        event("failure_announced", "M8", ended, "Warning", until=mpijob.has_the_jobs_reason, args={"job": ended})
        finish("fails", job, ended)

    with TaskGroup("suspends"):
        new = ApplyOperator(task_id="submit", check="M11", manifest=lambda: mpijob.gated("suspends")).output
        job = VerifyOperator(task_id="not_queued", check="M11", resource=new, verify=queueing.is_ours_to_suspend).output
        of: dict[str, Any] = {"args": {"job": job}}
        workers = {"selector": pods_of("suspends", "worker"), **of}
        chain(
            wait("workers_exist", "M11", "pods", "create", count=2, **workers),
            wait("started", "M11", "job/suspends-launcher", "jsonpath={.status.startTime}", **of),
            PatchOperator(
                task_id="suspend", check="M11", resource=job, patch={"spec": {"runPolicy": {"suspend": True}}}
            ),
            wait("suspended", "M11", job, "condition=Suspended", fail_on=[*ENDED, mpijob.lost_the_suspension]),
            wait("workers_gone", "M11", "pods", "delete", **workers),
            wait("launcher_suspended", "M11", "job/suspends-launcher", "condition=Suspended", **of),
            PatchOperator(
                task_id="resume", check="M11", resource=job, patch={"spec": {"runPolicy": {"suspend": False}}}
            ),
            wait("resumed", "M11", job, "condition=Suspended=False", fail_on=[*ENDED, mpijob.lost_the_resumption]),
            wait("workers_back", "M11", "pods", "create", count=2, **workers),
            wait("launcher_back", "M11", "job/suspends-launcher", "condition=Suspended=False", **of),
            wait("launcher_pod_back", "M11", "pods", "create", count=1, selector=pods_of("suspends", "launcher"), **of),
            DeleteOperator(task_id="delete", resource=new),  # Its pods never get ready, which can hold up a queue.
        )

    jobs = PrepareOperator(task_id="prepare", prepare=mpijob_files.planned)
    PrepareOperator(task_id="operator", prepare=mpijob.require_mpi_operator) >> jobs
    real.expand_kwargs(jobs.output)


mpijob_lifecycle()
