"""Faults for A1 to A8."""

from tests.support.breaking.faults import (
    alters,
    drop,
    once_there_is,
    put,
    quota,
    restarted,
    scaled_to_zero,
    served_only_as,
    without_verb,
)
from tests.support.breaking.running import Case, Run, alone

DAG, ROLE = "mcad_mnist", "appwrapper-manager-role"
CONTROLLER = "appwrapper-system/appwrapper-controller-manager"
IS_RUNNING = "object.status.?phase.orValue('') == 'Running'"


def single(name, red, *, files=None, **conf):
    return Run(name, DAG, [Case(name, red, None, files or {})], conf, own_namespace=True, in_ci=True)


def job_runs(*command):
    return alters("jobs", "mnist", put("/spec/template/spec/containers/0/command", command), on=["CREATE"])


def forged(script):
    red = {"A8": "did not run the command that was submitted.*echo accuracy"}
    return Case("the Job only prints a good accuracy", red, job_runs("sh", "-c", f"{script}; echo accuracy=0.99"))


RUNS = [
    single(
        "wrapper-script-crashes",
        {"A5": "Likely cause: Container job of[^\n]*\n[^\n]*the digits are upside down"},
        files={"crash.py": "raise ValueError('the digits are upside down')\n"},
        script="crash.py",
    ),
    single("wrapper-below-the-floor", {"A8": "below the floor of 0.999"}, epochs=1, accuracy_floor=0.999),
    Run(
        "wrapper-foreign-managed-by",
        DAG,
        [
            Case(
                "the script is made mutable",
                {"A2": "ConfigMap/mnist-mcad was stored, but is not immutable"},
                alters("configmaps", "mnist", put("/immutable", False), on=["CREATE"]),
            ),
            Case(
                "a foreign managedBy",
                {"A4": "managedBy leaves it to kueue.x-k8s.io/multikueue"},
                alters("appwrappers", "mnist", put("/spec/managedBy", "kueue.x-k8s.io/multikueue"), on=["CREATE"]),
            ),
        ],
        {"timeout": 5},
    ),
    Run(
        "wrapper-job-refused",
        DAG,
        [Case("a quota of no Jobs", {"A4": "cannot create its"}, quota("count/jobs.batch=0"))],
        {"timeout": 20},
    ),
    Run(
        "wrapper-success-too-soon",
        DAG,
        [
            Case(
                "a running wrapper is called Succeeded",
                {"A6": "is called Succeeded, but still holds its quota"},
                alters("appwrappers/status", "mnist", put("/status/phase", "Succeeded"), when=IS_RUNNING),
            ),
            forged("true"),
        ],
    ),
    Run(
        "wrapper-no-create-on-jobs",
        DAG,
        [
            Case(
                "no create on jobs",
                {"A4": 'CreateFailed.*cannot create resource "jobs"'},
                without_verb(ROLE, "jobs", "create"),
            ),
            Case(
                "the controller restarts meanwhile",
                {"A4": "appwrapper restarted during the run"},
                once_there_is("appwrappers", "mnist", restarted(CONTROLLER)),
            ),
        ],
        {"timeout": 150},
        alone=True,
    ),
    Run(
        "wrapper-no-delete-on-jobs",
        DAG,
        [
            Case(
                "the Job loses its owner",
                {"A6": "does not control its Job"},
                alters("jobs", "mnist", drop("/metadata/ownerReferences"), on=["CREATE"]),
            ),
            Case(
                "no delete on jobs",
                {"A7": 'held by the finalizer workload.codeflare.dev.*cannot delete resource "jobs"'},
                without_verb(ROLE, "jobs", "delete"),
            ),
            forged("true"),
        ],
        {"timeout": 60},
        alone=True,
    ),
    alone(
        "wrapper-scaled-to-zero",
        DAG,
        {"A3": "webhook does not answer.*is scaled to zero"},
        scaled_to_zero(CONTROLLER),
    ),
    Run(
        "wrapper-stopped-midway",
        DAG,
        [
            Case(
                "the controller is scaled to zero once the Job has a pod",
                dict.fromkeys(["A6", "A7"], "is scaled to zero"),
                once_there_is("pods", "mnist", scaled_to_zero(CONTROLLER)),
            ),
            forged("sleep 20"),
        ],
        {"timeout": 75},
        alone=True,
    ),
    alone(
        "wrapper-unknown-version",
        DAG,
        {"A1": "serves AppWrapper as workload.codeflare.dev/v9"},
        served_only_as("appwrappers.workload.codeflare.dev", "v9"),
    ),
]
