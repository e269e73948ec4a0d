"""Faults for A1 to A8."""

from tests.breaking.faults import (
    alters,
    drop,
    once_there_is,
    put,
    scaled_to_zero,
    served_only_as,
    without_verb,
)
from tests.breaking.running import Case, Run, alone

DAG, ROLE = "mcad_mnist", "appwrapper-manager-role"
CONTROLLER = "appwrapper-system/appwrapper-controller-manager"


def single(name, red, fault=None, *, files=None, in_ci=False, **conf):
    return Run(name, DAG, [Case(name, red, fault, files or {})], conf, own_namespace=not fault, in_ci=in_ci)


def job_runs(script):
    return alters("jobs", "mnist", put("/spec/template/spec/containers/0/command", ["sh", "-c", script]), on=["CREATE"])


RUNS = [
    single(
        "wrapper-script-crashes",
        {"A5": "Likely cause: Container job of[^\n]*\n[^\n]*the digits are upside down"},
        files={"crash.py": "raise ValueError('the digits are upside down')\n"},
        in_ci=True,
        script="crash.py",
    ),
    single("wrapper-below-the-floor", {"A8": "below the floor of 0.999"}, in_ci=True, epochs=1, accuracy_floor=0.999),
    single(
        "wrapper-script-made-mutable",
        {"A2": "ConfigMap/mnist-mcad was stored, but is not immutable"},
        alters("configmaps", "mnist", put("/immutable", False), on=["CREATE"]),
    ),
    single(
        "wrapper-foreign-managed-by",
        {"A4": "managedBy leaves it to kueue.x-k8s.io/multikueue"},
        alters("appwrappers", "mnist", put("/spec/managedBy", "kueue.x-k8s.io/multikueue"), on=["CREATE"]),
        timeout=5,
    ),
    Run(
        "wrapper-job",
        DAG,
        [
            Case(
                "the Job loses its owner",
                {"A6": "does not control its Job"},
                alters("jobs", "mnist", drop("/metadata/ownerReferences"), on=["CREATE"]),
            ),
            Case(
                "the Job only prints a good accuracy",
                {"A8": "did not run the command that was submitted.*echo accuracy"},
                job_runs("echo accuracy=0.99"),
            ),
        ],
    ),
    alone(
        "wrapper-no-create-on-jobs",
        DAG,
        {"A4": 'CreateFailed.*cannot create resource "jobs"'},
        without_verb(ROLE, "jobs", "create"),
    ),
    alone(
        "wrapper-no-delete-on-jobs",
        DAG,
        {"A7": 'held by the finalizer workload.codeflare.dev.*cannot delete resource "jobs"'},
        without_verb(ROLE, "jobs", "delete"),
        files={"quick.py": "print('accuracy=0.9')\n"},
        script="quick.py",
        timeout=150,
    ),
    alone(
        "wrapper-scaled-to-zero",
        DAG,
        {"A3": "webhook does not answer.*is scaled to zero"},
        scaled_to_zero(CONTROLLER),
    ),
    alone(
        "wrapper-scaled-to-zero-midway",
        DAG,
        dict.fromkeys(["A6", "A7"], "is scaled to zero"),
        once_there_is("pods", "mnist", scaled_to_zero(CONTROLLER)),
        files={"slow.py": "import time\ntime.sleep(20)\nprint('accuracy=0.9')\n"},
        own_namespace=False,
        script="slow.py",
        timeout=150,
    ),
    alone(
        "wrapper-unknown-version",
        DAG,
        {"A1": "serves AppWrapper as workload.codeflare.dev/v9"},
        served_only_as("appwrappers.workload.codeflare.dev", "v9"),
    ),
]
