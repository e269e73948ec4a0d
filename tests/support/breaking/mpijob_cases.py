"""Faults for M1 to M12. The scenario's four jobs are independent, so a run can break each in another way."""

from tests.support.breaking.faults import (
    alters,
    denies,
    drop,
    has_condition,
    in_condition,
    put,
    quota,
    scaled_to_zero,
    without,
    without_verb,
)
from tests.support.breaking.running import Case, Run, alone

DAG, ROLE, STATUS = "mpijob_lifecycle", "mpi-operator", "mpijobs/status"
HAS_WORKERS = "has(object.status.replicaStatuses) && has(object.status.replicaStatuses.Worker)"
SHORT = {"timeout": 15}  # For runs in which only the first event comes.
ANNOUNCED = ["M1 succeeds", "M1 fails", "M1 pi", "M6 succeeds", "M6 fails", "M7 succeeds", "M8 fails"]
# Only a headless Service may have none.
ADD_A_PORT = put("/spec/ports", [{"port": 2222}])
FORGED = "echo Rank 0 on host pi-worker-0; echo Rank 1 on host pi-worker-1; echo pi is approximately 3.1416"


def each_of(check, words, subjects=("succeeds", "fails", "pi")):
    return {f"{check} {subject}": words for subject in subjects}


def never_started(words):
    return each_of("M2", words) | {"M11 suspends": words, "M12 pi": words}


def launcher_of_pi(*patches):
    return alters("pods", "pi-launcher", *patches, on=["CREATE"])


def command(script):
    return put("/spec/containers/0/command", ["sh", "-c", script])


# A run has a `timeout` only if the real job cannot succeed in it. The gated jobs need a second or two for each step.
RUNS = [
    Run(
        "mpi-parts",
        DAG,
        [
            Case(
                "the launcher Job loses its owner",
                {"M2 succeeds": "does not control Job/succeeds-launcher"},
                alters("jobs", "succeeds", drop("/metadata/ownerReferences"), on=["CREATE"]),
                leaves=("Job/succeeds-launcher", "Pod/succeeds-launcher"),
            ),
            Case(
                "a worker's mounts are dropped",
                {"M3 fails": "secret volume for fails-ssh, but no container mounts it"},
                alters("pods", "fails-worker-1", drop("/spec/containers/0/volumeMounts"), on=["CREATE"]),
            ),
            Case(
                "suspending is undone",
                {"M11 suspends": "was undone: spec.runPolicy.suspend is false"},
                alters("mpijobs", "suspends", put("/spec/runPolicy/suspend", False)),
            ),
            Case(
                "the Service gets an address",
                {"M2 pi": "Service/pi is not headless"},
                alters("services", "pi", drop("/spec/clusterIP"), ADD_A_PORT, on=["CREATE"]),
            ),
            Case(
                "the Service's selector is altered",
                {"M3 pi": "Service/pi does not select.*nothing"},
                alters("services", "pi", put("/spec/selector/app", "nothing")),
            ),
            Case(
                "the launcher only prints a right answer",
                {"M12 pi": "did not run the command that was submitted"},
                launcher_of_pi(command(FORGED)),
            ),
        ],
    ),
    Run(
        "mpi-counters",
        DAG,
        [
            Case(
                "a pending worker is counted",
                {"M4 succeeds": 'Worker={"active": 1}.*mutating admission policy'},
                alters(STATUS, "succeeds", put("/status/replicaStatuses/Worker/active", 1), when=HAS_WORKERS),
            ),
            Case(
                "running workers may not be counted",
                {"M5 fails": "mpi-operator logged.*not on this platform"},
                denies("UPDATE", STATUS, "fails", f"{HAS_WORKERS} && has(object.status.replicaStatuses.Worker.active)"),
            ),
            Case(
                "the launcher Job may not be suspended",
                {"M11 suspends": "mpi-operator logged.*not on this platform"},
                denies("UPDATE", "jobs", "suspends"),
            ),
            Case(
                "no scheduler takes the launcher",
                {"M12 pi": "the scheduler nobody has not looked at it"},
                launcher_of_pi(put("/spec/schedulerName", "nobody")),
            ),
        ],
        {"timeout": 30},
    ),
    Run(
        "mpi-conditions",
        DAG,
        [
            Case(
                "the job is never called Running",
                {"M6 succeeds": "Running=False"},
                alters(STATUS, "succeeds", in_condition("Running", "status", "False"), when=has_condition("Running")),
            ),
            Case(
                "a failure is called a success",
                {"M8 fails": "Succeeded=True .BackoffLimitExceeded.*mutating admission policy"},
                alters(STATUS, "fails", in_condition("Failed", "type", "Succeeded"), when=has_condition("Failed")),
            ),
            Case(
                "resuming is undone",
                {"M11 suspends": "was undone: spec.runPolicy.suspend is true"},
                alters("mpijobs", "suspends", put("/spec/runPolicy/suspend", True), on=["UPDATE"]),
            ),
            Case(
                "the hostfile has one worker",
                {"M3 pi": "hostfile in ConfigMap/pi-config is wrong", "M12 pi": "ranks did not run on both workers"},
                alters("configmaps", "pi-config", put("/data/hostfile", "pi-worker-0.pi slots=2\n")),
            ),
            Case(
                "the operator may not delete the real workers",
                {"M9 pi": "mpi-operator logged.*not on this platform"},
                denies("DELETE", "pods", "pi-worker", "request.userInfo.username.endsWith(':mpi-operator')"),
            ),
        ],
    ),
    Run(
        "mpi-endings",
        DAG,
        [
            Case(
                "a success is called a failure",
                {"M7 succeeds": "Failed=True .MPIJobSucceeded"},
                alters(STATUS, "succ", in_condition("Succeeded", "type", "Failed"), when=has_condition("Succeeded")),
            ),
            Case(
                "the Secret may not be deleted",
                {"M10 fails": "Secret/fails-ssh cannot be deleted, because admission refuses"},
                denies("DELETE", "secrets", "fails"),
            ),
            Case(
                "nor may the ConfigMap",
                {"M10 fails": "ConfigMap/fails-config cannot be deleted[^\n]*not on this platform"},
                denies("DELETE", "configmaps", "fails"),
            ),
            Case(
                "the launcher hangs",
                {"M12 pi": "is still running. Its log ends:\nno route"},
                launcher_of_pi(command("echo no route; sleep 9999")),
            ),
        ],
        {"timeout": 45},
    ),
    Run(
        "mpi-managed-by",
        DAG,
        [
            Case(
                "the Secret loses its private key",
                {"M3 succeeds": "Secret/succeeds-ssh has no ssh-privatekey"},
                alters("secrets", "succeeds", put("/type", "Opaque"), drop("/data/ssh-privatekey")),
            ),
            Case(
                "a foreign managedBy",
                dict.fromkeys(["M1 fails", "M2 fails"], "managedBy leaves it to kueue.x-k8s.io/multikueue"),
                alters("mpijobs", "fails", put("/spec/runPolicy/managedBy", "kueue.x-k8s.io/multikueue")),
            ),
            Case(
                "the launcher Job resumes, but gets no pod",
                {"M11 suspends": "FailedCreate on Job/suspends-launcher.*not on this platform"},
                denies("CREATE", "pods", "suspends-launcher"),
            ),
            Case(
                "a queue holds the job",
                {"M12 pi": "MPIJob/pi has suspend set"},
                alters("mpijobs", "pi", put("/spec/runPolicy/suspend", True), on=["CREATE"]),
            ),
        ],
        {"timeout": 30},
    ),
    Run("mpi-quota", DAG, [Case("a pod quota of 1", never_started("exceeded quota: few"), quota("pods=1"))], SHORT),
    alone(
        "mpi-no-update-on-job-status",  # v0.8.2 as it ships.
        DAG,
        {"M11 suspends": 'Likely cause: mpi-operator logged[^\n]*cannot update resource "jobs/status"'},
        without("clusterrolebinding/mpi-operator-job-status"),
        in_ci=True,
    ),
    Run(
        "mpi-no-events-and-no-tidying",
        DAG,
        [
            Case(
                "no create on events",
                dict.fromkeys(ANNOUNCED, 'cannot create resource "events"'),
                without_verb(ROLE, "events", "create"),
            ),
            Case(
                "no delete on pods",
                dict.fromkeys(["M9 succeeds", "M9 fails", "M11 suspends"], 'cannot delete resource "pods"'),
                without_verb(ROLE, "pods", "delete"),
            ),
            Case(
                "the launcher loses its environment",
                {"M3 pi": "No environment variable of [^ ]*pi-launcher.* where the hostfile is"},
                alters("jobs", "pi-launcher", drop("/spec/template/spec/containers/0/env"), on=["CREATE"]),
            ),
            Case("the launcher crashes", {"M12 pi": "exited with code 7"}, launcher_of_pi(command("exit 7"))),
        ],
        {"timeout": 30},
        alone=True,
    ),
    alone(
        "mpi-no-create-on-secrets",
        DAG,
        never_started('cannot create resource "secrets"'),
        without_verb(ROLE, "secrets", "create"),
        **SHORT,
    ),
    alone(
        "mpi-no-create-on-jobs",
        DAG,
        never_started('cannot create resource "jobs"'),
        without_verb(ROLE, "jobs", "create"),
        **SHORT,
    ),
    alone(
        "mpi-scaled-to-zero",
        DAG,
        never_started("is scaled to zero") | each_of("M1", "is scaled to zero"),
        scaled_to_zero("mpi-operator/mpi-operator"),
        timeout=3,
    ),
]
