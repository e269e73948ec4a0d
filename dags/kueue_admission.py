"""Kueue's Airflow DAG. docs/kueue_admission.md lists its checks."""

from functools import partial
from typing import Any

from airflow.sdk import Param, TaskGroup, chain

from nightrig import ApplyOperator, ConditionSensor, DeleteOperator, PatchOperator, VerifyOperator, scenario
from nightrig.operators.controller_log import ControllerLogOperator
from nightrig.platforms.kueue import checks, manifests
from nightrig.platforms.kueue.manifests import GANG_SIZE
from nightrig.platforms.kueue.spec import INTEGRATIONS, SPEC, VERSIONS
from nightrig.sensors.workload import WorkloadSensor

SECONDS = 45  # Kueue answers within a second or two.
POD_SECONDS = 120

Wait = partial(ConditionSensor, timeout=SECONDS)
# These are about the job in their `args`.
WaitForWorkload = partial(Wait, resource=manifests.workloads, selector=manifests.workload_selector, count=1)
WaitForJob = partial(WorkloadSensor, pods=manifests.pods_of, timeout=POD_SECONDS)
WaitForSuccess = partial(WaitForJob, until="condition=Complete", fail_on="condition=Failed")
WaitForPods = partial(
    WaitForJob, resource="pods", selector=manifests.pod_selector, fail_on="jsonpath={.status.phase}=Failed"
)

PARAMS = {
    "api_version": Param(
        "auto",
        type="string",
        enum=["auto", *VERSIONS],
        title="Kueue's API",
        description="The version in which to write queues and read Workloads. With auto, the newest that is served.",
    ),
    "resources": Param(
        None,
        type=["null", "object"],
        title="Container resources",
        description="Each container's requests and limits, as in a pod, if a LimitRange refuses ours.",
    ),
}


@scenario(
    description="Kueue admits what fits, holds a gang whole, preempts for an urgent job, and queues operators' jobs.",
    schedule="0 2 * * *",
    params=PARAMS,
    **SPEC.scenario_arguments,
)
def kueue_admission() -> None:
    """Three Jobs compete for a queue with room for two pods. Meanwhile each operator's job goes through its own."""
    # Q1: the queue becomes active. A run that may not create queues takes the profile's.
    created = ApplyOperator(task_id="create_queues", check="Q1", manifest=manifests.queues).output
    active = Wait(
        task_id="active", check="Q1", resource=manifests.main_queue, until="condition=Active", args={"created": created}
    )
    queue = VerifyOperator(task_id="safe_to_use", resource=active.output, verify=checks.is_safe_to_use).output

    first, first_pods = run_a_job_that_fits(queue)
    gang, held = hold_a_gang(first, first_pods)
    admitted, gang_pods, counted = admit_the_gang(gang, held, first, created)
    preempted = preempt_the_gang(gang, admitted, gang_pods, counted)
    finished = finish_the_gang(gang, preempted)

    # Q7: the finished jobs are still there, and hold nothing.
    unused = ["jsonpath={.status.flavorsReservation[*].resources[*].total}=0", checks.holds_nothing]
    idle = Wait(task_id="idle", check="Q7", resource=queue, until=unused, args={"job": finished})
    DeleteOperator(task_id="delete_queue", check="Q7", resource=idle.output, timeout=SECONDS)

    for kind in INTEGRATIONS:
        with TaskGroup(kind):
            queue_a_job_of(kind, queue, created)


def serving(check: str, **args: Any) -> dict[str, Any]:
    """Return the arguments that a check's tasks share."""
    return {"check": check, "args": args}


def run_a_job_that_fits(queue: Any) -> tuple[Any, Any]:
    """Q2: a Job of one pod is admitted, and goes on running. Return it and its pods."""
    job = ApplyOperator(task_id="submit_first", check="Q2", manifest=manifests.fitting_job, args={"queue": queue})
    about = serving("Q2", job=job.output, queue=queue)
    admitted = WaitForWorkload(task_id="first_admitted", until=checks.is_admitted_by_the_queue, **about)
    runs = admitted >> WaitForPods(task_id="first_runs", until="condition=Ready", count=1, **about)
    return job.output, runs.output


def hold_a_gang(first: Any, first_pods: Any) -> tuple[Any, Any]:
    """Q3: there is room for one of its two pods, so it gets none. Return the gang and its Workload."""
    gang = ApplyOperator(task_id="submit_gang", check="Q3", manifest=manifests.gang, args={"pods": first_pods}).output
    about = serving("Q3", job=gang, running=first)
    held = WaitForWorkload(task_id="gang_held", until=checks.is_held, fail_on=checks.has_started_early, **about).output
    no_pod = Wait(
        task_id="only_first_runs",
        resource="pods",
        selector=manifests.pods_of_both,
        since=first_pods,  # From before the gang was submitted, so a pod that came and went counts too.
        until="condition=Ready",
        count=1,
        stable_for=checks.WATCH_SECONDS,
        fail_on=checks.has_started_early,
        also_watch=held,
        **about,
    )
    whole = no_pod >> VerifyOperator(task_id="held_whole", resource=held, verify=checks.was_held_whole, **about)
    return gang, whole.output


def admit_the_gang(gang: Any, held: Any, first: Any, created: Any) -> tuple[Any, Any, Any]:
    """Q4: the first job goes, and the gang gets all its pods. Return its Workload, its pods and the queue."""
    about = serving("Q4", job=gang, created=created, held=held)
    steps = [
        DeleteOperator(task_id="delete_first", resource=first, timeout=SECONDS, **about),
        Wait(task_id="gang_admitted", resource=held, until=checks.is_admitted, **about),
        WaitForPods(task_id="gang_runs", until="condition=Ready", count=GANG_SIZE, **about),
        Wait(task_id="gang_counted", resource=manifests.cluster_queue_of, until=checks.counts_the_gang, **about),
    ]
    chain(*steps)
    return steps[1].output, steps[2].output, steps[3].output


def preempt_the_gang(gang: Any, admitted: Any, pods: Any, full_queue: Any) -> Any:
    """Q5: an urgent Job takes the gang's place, and finishes. Return the gang's Workload as it was preempted."""
    # The pods that run are not affected. The urgent job's, and the gang's next ones, finish as they start.
    hurry = PatchOperator(
        task_id="shorten_new_pods",
        check="Q5",
        resource=manifests.duration_of_pods,
        patch={"data": {"RUN_SECONDS": "0"}},
        args={"queue": full_queue},
    )
    urgent = (hurry >> ApplyOperator(task_id="submit_urgent", check="Q5", manifest=manifests.urgent_job)).output
    about = serving("Q5", job=urgent, gang=gang)
    preempted = Wait(task_id="gang_preempted", resource=admitted, since=admitted, until=checks.is_preempted, **about)
    gone = Wait(task_id="gang_pods_gone", resource=pods, until="delete", **about)
    done = WaitForSuccess(task_id="urgent_finishes", resource=urgent, **about)
    gave_way = VerifyOperator(task_id="gang_gave_way", resource=preempted.output, verify=checks.gave_way, **about)
    preempted >> gone >> done >> gave_way
    return gave_way.output


def finish_the_gang(gang: Any, preempted: Any) -> Any:
    """Q6: with the urgent job over, the gang is admitted again and completes. Return it."""
    about = serving("Q6", job=gang)
    again = Wait(task_id="gang_readmitted", resource=preempted, since=preempted, until=checks.is_admitted, **about)
    return (again >> WaitForSuccess(task_id="gang_finishes", resource=gang, **about)).output


def queue_a_job_of(kind: str, queue: Any, created: Any) -> None:
    """Q8: a job of two pods is held by a queue with room for one, and runs once the queue has grown."""
    job = ApplyOperator(
        task_id="submit", check="Q8", manifest=partial(manifests.job_of_kind, kind), args={"queue": queue}
    )
    about = serving("Q8", job=job.output, queue=queue)
    suspended = VerifyOperator(task_id="suspended", check="Q8", resource=job.output, verify=checks.is_suspended)
    workload = (suspended >> WaitForWorkload(task_id="queued", until=checks.is_queued, **about)).output
    held = VerifyOperator(task_id="held", resource=workload, verify=checks.has_no_pod_yet, **about)
    # It serves no check, since the profile's queue does without it.
    room = PatchOperator(
        task_id="make_room",
        resource=manifests.cluster_queue_of,
        patch=manifests.with_room,
        args={"job": job.output, "created": created},
    )
    settle = 2 if kind == "TrainJob" else 0  # For Kueue to try to start it, and to log why it cannot.
    admitted = Wait(task_id="admitted", resource=workload, until=checks.is_admitted, stable_for=settle, **about)
    runs = WaitForPods(task_id="runs", until="jsonpath={.status.phase}=Succeeded", count=GANG_SIZE, **about)
    held >> room >> admitted >> runs
    if kind == "TrainJob":
        # This comes first of all, so that the webhooks' caches have it by the time of the job.
        ApplyOperator(task_id="runtime", check="Q8", manifest=manifests.training_runtime) >> job
        startable = ControllerLogOperator(
            task_id="startable",
            check="Q8",
            resource=job.output,
            error=checks.CANNOT_START_TRAINJOB,
            problem="is admitted, but Kueue cannot start it: this Kueue needs a Trainer with spec.runtimePatches.",
        )
        resumed = Wait(task_id="resumed", resource=job.output, until="jsonpath={.spec.suspend}=false", **about)
        admitted >> startable >> resumed >> runs


kueue_admission()
