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
from nightrig.checks import mpijob, mpijob_files, mpijob_real
from nightrig.checks.mpijob import counts, pods_of

ENDED = ["condition=Failed", "condition=Succeeded"]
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
    """Stand in for the kubelet, which these pods never get."""
    patch = mpijob.phase(phase)
    return PatchOperator(
        task_id=task_id, check=check, resource=pods, subresource="status", patch=patch, patch_type="strategic"
    )


def start(name: str) -> tuple[Any, Any, ConditionSensor]:
    """Submit a job and take it to Running. Returns the job, its launcher pod and the last step."""
    job = ApplyOperator(task_id="submit", check="M1", manifest=lambda: mpijob.gated(name)).output
    event("announced", "M1", job, reason="MPIJobCreated")
    parts = wait("parts_exist", "M2", mpijob.parts_of(name), "create", args={"job": job})
    launcher = wait("launcher_exists", "M2", "pods", "create", selector=pods_of(name, "launcher"), count=1)
    running = wait("running", "M6", job, counts({"active": 1}, {"active": 2}), fail_on=ENDED)
    chain(
        parts,
        launcher,
        VerifyOperator(task_id="parts_controlled", check="M2", resource=job, verify=mpijob.controls_its_parts),
        VerifyOperator(task_id="wired", check="M3", resource=job, verify=mpijob.is_wired),
        wait("none_active", "M4", job, counts({}, {}), fail_on=ENDED),
        set_phase("run_workers", "M5", [f"pod/{name}-worker-0", f"pod/{name}-worker-1"], "Running"),
        wait("workers_active", "M5", job, counts({}, {"active": 2}), fail_on=ENDED),
        set_phase("run_launcher", "M6", launcher.output, "Running"),
        running,
        event("running_announced", "M6", job, reason="MPIJobRunning"),
    )
    return job, launcher.output, running


def finish(name: str, job: Any, ended: ConditionSensor) -> None:
    gone = wait("workers_gone", "M9", "pods", "delete", selector=pods_of(name, "worker"), args={"job": job})
    rest = VerifyOperator(task_id="rest_remains", check="M9", resource=ended.output, verify=mpijob.keeps_the_rest)
    ended >> gone >> rest
    DeleteOperator(task_id="delete", check="M10", resource=rest.output, timeout=SECONDS)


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
    ended = ConditionSensor(
        task_id="succeeded",
        check="M12",
        resource=mpijob_real.job_among,
        until="condition=Succeeded",
        fail_on=ENDED[0],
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
    checks=mpijob_real.CHECKS,
    params=PARAMS,
    needs=["MPIJob.kubeflow.org"],
    controllers={"mpi-operator": "app=mpi-operator"},
)
def mpijob_lifecycle() -> None:
    """The MPI operator takes jobs through success, failure and suspension, and runs real ones."""
    with TaskGroup("succeeds"):
        job, launcher, running = start("succeeds")
        end = set_phase("end_launcher", "M7", launcher, "Succeeded")
        ended = wait("succeeded", "M7", job, ["condition=Succeeded", counts({"succeeded": 1}, {})], fail_on=ENDED[0])
        running >> end >> ended >> event("success_announced", "M7", job, reason="MPIJobSucceeded")
        finish("succeeds", job, ended)

    with TaskGroup("fails"):
        job, launcher, running = start("fails")
        end = set_phase("end_launcher", "M8", launcher, "Failed")
        ended = wait("failed", "M8", job, ["condition=Failed", counts({"failed": 1}, {})], fail_on=ENDED[1])
        running >> end >> ended
        event("failure_announced", "M8", job, "Warning", until=mpijob.has_the_jobs_reason, args={"job": ended.output})
        finish("fails", job, ended)

    with TaskGroup("suspends"):
        job = ApplyOperator(task_id="submit", check="M11", manifest=lambda: mpijob.gated("suspends")).output
        workers = {"selector": pods_of("suspends", "worker"), "args": {"job": job}}
        chain(
            wait("workers_exist", "M11", "pods", "create", count=2, **workers),
            wait("started", "M11", "job/suspends-launcher", "jsonpath={.status.startTime}"),
            PatchOperator(
                task_id="suspend", check="M11", resource=job, patch={"spec": {"runPolicy": {"suspend": True}}}
            ),
            wait("suspended", "M11", job, "condition=Suspended", fail_on=ENDED),
            wait("workers_gone", "M11", "pods", "delete", **workers),
            wait("launcher_suspended", "M11", "job/suspends-launcher", "condition=Suspended"),
            PatchOperator(
                task_id="resume", check="M11", resource=job, patch={"spec": {"runPolicy": {"suspend": False}}}
            ),
            wait("resumed", "M11", job, "condition=Suspended=False", fail_on=ENDED),
            wait("workers_back", "M11", "pods", "create", count=2, **workers),
            wait("launcher_back", "M11", "job/suspends-launcher", "condition=Suspended=False"),
        )

    real.expand_kwargs(PrepareOperator(task_id="prepare", prepare=mpijob_files.planned).output)


mpijob_lifecycle()
