"""Faults for T1 to T6."""

import yaml

from tests.support import train_jobs
from tests.support.breaking.faults import alters, denies, put, without, without_verb
from tests.support.breaking.running import Case, Run, alone

DAG = "trainer_e2e"
WITHOUT_DDP = (
    "[JSONPatch{op: 'add', path: '/data/ddp.py', "
    "value: object.data['ddp.py'].replace('nn.parallel.DistributedDataParallel(perceptron())', 'perceptron()')}]"
)


def in_new_pods(prefix, field, value):
    return alters("pods", prefix, put(f"/spec/containers/0/{field}", value), on=["CREATE"])


def own_job_that_crashes():
    job = train_jobs.train_job(
        "own", {"name": "own", "kind": "TrainingRuntime"}, "echo the digits are upside down; false"
    )
    return {"jobs.yaml": yaml.safe_dump_all([train_jobs.runtime("own"), job])}


RUNS = [
    Run(
        "trainer-wrong-results",
        DAG,
        [
            Case(
                "the job is refused for another reason",
                {"T1": "not on this platform"},
                denies("CREATE", "trainjobs", "refused"),
            ),
            Case(
                "every pod gets rank 0",
                {"T2 ranks": 'did not each get a rank of their own.*"0", "0"'},
                in_new_pods("ranks", "env/-", {"name": "PET_NODE_RANK", "value": "0"}),
            ),
            Case(
                "the ranks exchange no gradients",
                {"T3 mnist-ddp": "ended with different weights"},
                alters("configmaps", "mnist-ddp", WITHOUT_DDP),
            ),
            Case(
                "the crash leaves no log",
                {"T4 crashes": "does not show its crash.*an empty log"},
                in_new_pods("crashes", "command", ["sh", "-c", "exit 3"]),
            ),
            Case(
                "admission undoes the suspension",
                {"T5 resumes": "was undone: spec.suspend is false(?!.*has no status:)"},
                alters("trainjobs", "resumes", put("/spec/suspend", False), on=["UPDATE"]),
            ),
        ],
    ),
    Run(
        "trainer-wrong-endings",
        DAG,
        [
            Case("the floor is out of reach", {"T3 mnist-ddp": "below the floor of 0.999(?!.*Likely cause)"}),
            Case(
                "a user's job crashes",
                {"T3 own": "Likely cause: Container node of[^\n]*\n[^\n]*the digits are upside down"},
                files=own_job_that_crashes(),
            ),
            Case(
                "the crash is swallowed",
                {"T4 crashes": "is Complete, although"},
                in_new_pods("crashes", "command", ["true"]),
            ),
            Case(
                "the suspension does not reach the Job",
                {"T5 resumes": "not on this platform"},
                denies("UPDATE", "jobs", "resumes", when="object.spec.suspend"),
            ),
            Case(
                "the JobSet orphans its parts",
                {"T6 ranks": "has lost its ownerReferences"},
                alters("jobsets", "ranks", put("/metadata/finalizers", ["orphan"]), on=["CREATE"]),
                leaves=tuple(f"{kind}/ranks" for kind in ("Job", "Pod", "Service", "Endpoints", "EndpointSlice")),
            ),
        ],
        {"timeout": 75, "epochs": 1, "accuracy_floor": 0.999, "jobs": "jobs.yaml"},
    ),
    alone(
        "trainer-no-webhook",
        DAG,
        {"T1": "The server accepted"},
        without("validatingwebhookconfiguration/validator.trainer.kubeflow.org"),
        checks="T1",
        timeout=3,
    ),
    alone(
        "trainer-no-create-on-jobs",
        DAG,
        {"T2 ranks": 'Likely cause: jobset logged[^\n]*cannot create resource "jobs"'},
        without_verb("jobset-manager-role", "jobs", "create"),
        checks="T2",
        timeout=10,
    ),
]
