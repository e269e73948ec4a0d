"""Faults for Q1 to Q8."""

import contextlib

from tests.support import clusters
from tests.support.breaking.faults import (
    alters,
    denies,
    drop,
    has_condition,
    once_there_is,
    put,
    quota,
    scaled_to_zero,
)
from tests.support.breaking.running import Case, Run

DAG = "kueue_admission"
IS_BUSY = "({0}.?status.?admittedWorkloads.orValue(0) + {0}.?status.?pendingWorkloads.orValue(0) > 0)"


def single(name, check, words, fault, *, timeout=25, alone=False):
    return Run(f"kueue-{name}", DAG, [Case(name, {check: words}, fault)], {"checks": check, "timeout": timeout}, alone)


@contextlib.contextmanager
def gang_resumed(sandbox, namespace):
    names = [each["metadata"]["name"] for each in clusters.get(sandbox, "-n", namespace, "jobs")["items"]]
    (name,) = [each for each in names if each.startswith("gang")]
    sandbox.kubectl("patch", "-n", namespace, "job", name, "--type=merge", "--patch", '{"spec": {"suspend": false}}')
    yield


RUNS = [
    single(
        "scaled-to-zero",
        "Q1",
        "webhook does not answer.*kueue is not running",
        scaled_to_zero("kueue-system/kueue-controller-manager"),
        alone=True,
    ),
    single(
        "queue-stopped",
        "Q1",
        "LocalQueue/nightrig-.*Active=False .Stopped(?!.*has no status)",
        alters("localqueues", "nightrig", put("/spec/stopPolicy", "Hold")),
        timeout=8,
    ),
    Run(
        "kueue-jobs-do-not-run",
        DAG,
        [
            Case("the pod is refused", {"Q2": "not on this platform"}, denies("CREATE", "pods", "fits")),
            Case(
                "an MPIJob goes round the queue",
                {"Q8 MPIJob": "Kueue did not suspend MPIJob/"},
                alters("mpijobs", "mpijob", drop("/metadata/labels/kueue.x-k8s.io~1queue-name"), on=["CREATE"]),
            ),
            Case(
                "an AppWrapper's pods crash",
                {"Q8 AppWrapper": r"\A(?!.*runtime patch).*Pod/appwrapper-\S+ failed"},
                alters("pods", "appwrapper", put("/spec/containers/0/command", ["false"]), on=["CREATE"]),
            ),
            Case("Kueue cannot start this Trainer's jobs", {"Q8 TrainJob": "kueue runtime patch not found"}),
        ],
        {"checks": "Q2, Q8"},
        addons=("trainer",),
    ),
    single(
        "gang-admitted-in-part",
        "Q3",
        "Kueue gave Job/gang-.* quota, although the queue has no room",
        alters("jobs", "gang", put("/metadata/annotations/kueue.x-k8s.io~1job-min-parallelism", "1"), on=["CREATE"]),
    ),
    Run(
        "kueue-gang-starts-while-held",
        DAG,
        [
            Case(
                "no update can suspend the gang", {}, alters("jobs", "gang", put("/spec/suspend", False), on=["UPDATE"])
            ),
            Case(
                "something resumes it",
                {"Q3": "Pod/gang-.* was created although Kueue had not admitted"},
                once_there_is("workloads", "job-gang", gang_resumed),
            ),
        ],
        {"checks": "Q3"},
    ),
    single("gang-gets-one-pod", "Q4", "2 pods with .*exceeded quota(?!.*Warning Pending)", quota("pods=1")),
    single(
        "urgency-lost",
        "Q5",
        "evicted by a preemption.*insufficient unused quota for pods",
        alters("workloads", "job-urgent", put("/spec/priority", -2)),
    ),
    single(
        "no-second-admission",
        "Q6",
        "admitted with all its pods.*not on this platform",
        denies(
            "UPDATE", "workloads/status", "job-gang", f"{has_condition('Requeued')} && {has_condition('QuotaReserved')}"
        ),
    ),
    single(
        "quota-never-returned",
        "Q7",
        "Timed out waiting for LocalQueue/nightrig-",
        denies(
            "UPDATE", "localqueues/status", "nightrig", f"{IS_BUSY.format('oldObject')} && !{IS_BUSY.format('object')}"
        ),
    ),
]
