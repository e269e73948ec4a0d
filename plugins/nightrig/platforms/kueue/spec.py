"""The declaration of Kueue."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ignore_status
from nightrig.kube.api.kinds import Target
from nightrig.kube.diagnosis.findings import Finding, PlatformRules
from nightrig.kube.objects import Object
from nightrig.platforms import MANAGE, READ, PlatformSpec, RbacRule

GROUP = "kueue.x-k8s.io"
QUEUE_LABEL = f"{GROUP}/queue-name"
LOCAL_QUEUE = f"LocalQueue.{GROUP}"
VERSIONS = ("v1beta2", "v1beta1")
# The subjects of Q8, each with the API in which its manifest is written.
INTEGRATIONS = MappingProxyType(
    {
        "MPIJob": "kubeflow.org/v2beta1",
        "AppWrapper": "workload.codeflare.dev/v1beta2",
        "TrainJob": "trainer.kubeflow.org/v1alpha1",
    }
)
QUEUE_RULE = RbacRule(
    GROUP,
    ["clusterqueues", "localqueues", "resourceflavors", "workloadpriorityclasses"],
    MANAGE,
    "kueue_admission makes its own queues. This reaches yours too; without it, the scenario uses the profile's queue.",
    cluster_role_only=True,
)


def _queue_problems(cluster: Cluster, labels: Mapping[str, str], namespace: str) -> Iterator[str]:
    """Yield why the profile's queue would admit nothing. `label_references` covers a named namespace that lacks it."""
    name, setting = labels.get(QUEUE_LABEL), f"the profile's label {QUEUE_LABEL}"
    if not name:
        return
    kind = cluster.kinds.served(LOCAL_QUEUE)
    if kind is None:
        yield (
            f"The profile names the queue {name}, but the cluster has no Kueue. Install it (on the sandbox, "
            f"add --with {SPEC.addon}), or remove {setting}."
        )
        return
    queues = None  # If we may not list them.
    with ignore_status(403):
        queues = list(cluster.iter_objects(Target(kind, namespace, name)))
    if not namespace and queues == []:
        yield (
            f"There is no LocalQueue/{name} in any namespace. Create it and give the profile its namespace, "
            f"or change {setting}."
        )
    if namespace and queues and (active := objects.condition(queues[0], "Active") or {}).get("status") == "False":
        yield (
            f"LocalQueue/{name} in namespace {namespace} admits nothing: {active.get('reason')}: "
            f"{active.get('message', '').rstrip('.')}. Repair it, or change {setting}."
        )


def _why_suspended(job: Object, related: Sequence[Object]) -> str:
    workloads = [each for each in related if each["kind"] == "Workload" and objects.is_controlled_by(each, job)]
    if any(objects.is_true(each, "Admitted") and not objects.is_true(each, "Evicted") for each in workloads):
        return "Kueue has admitted it, but has not started it. Only Kueue's log can say why"
    queue = objects.get_in(job, "metadata", "labels", QUEUE_LABEL)
    return f"Kueue has not admitted it from the queue {queue}" if queue else ""


def _inactive_queue(obj: Object) -> Iterator[Finding]:
    active = objects.condition(obj, "Active") or {}
    if objects.group_kind(obj) == f"ClusterQueue.{GROUP}" and active.get("status") == "False":
        title, reason = objects.title(obj), active.get("reason")
        yield Finding(title, ("inactive", reason), f"{title} is not active ({reason}): {active.get('message')}")


SPEC = PlatformSpec(
    name="Kueue",
    addon="kueue",
    scenario="kueue_admission",
    checks={
        "Q1": "The queue becomes active",
        "Q2": "A job that fits is admitted, and runs",
        "Q3": "A gang that fits only in part is held whole",
        "Q4": "The gang is admitted with all its pods once quota is free",
        "Q5": "An urgent job preempts a lesser one, whose pods go",
        "Q6": "The preempted job is admitted again, and finishes",
        "Q7": "At the end the queue holds no quota, and can be deleted",
        "Q8": "An operator's job is held, admitted and runs",
    },
    needs=[LOCAL_QUEUE, f"Workload.{GROUP}", "Job.batch"],
    dependant_kinds=["JobSet.jobset.x-k8s.io"],
    controllers={"kueue": "app.kubernetes.io/name=kueue,control-plane=controller-manager"},
    cluster_scoped_kinds=[
        f"{kind}.{GROUP}"
        for kind in ("AdmissionCheck", "ClusterQueue", "Cohort", "ResourceFlavor", "Topology", "WorkloadPriorityClass")
    ],
    companion_kinds=[f"Workload.{GROUP}"],
    label_references={QUEUE_LABEL: LOCAL_QUEUE},
    label_problems=_queue_problems,
    diagnosis=PlatformRules(
        errors=_inactive_queue,
        why_suspended=_why_suspended,
        kinds_without_status=[f"ResourceFlavor.{GROUP}", f"WorkloadPriorityClass.{GROUP}"],
    ),
    rbac=[
        RbacRule(GROUP, ["workloads"], READ, "A job's Workload says why the job is held."),
        RbacRule(GROUP, ["localqueues"], READ, "A run looks for the profile's queue, and waits for it."),
        QUEUE_RULE,
        RbacRule("batch", ["jobs"], MANAGE, "The jobs of kueue_admission."),
        RbacRule("", ["configmaps"], MANAGE),
        RbacRule("kubeflow.org", ["mpijobs"], MANAGE),
        RbacRule("workload.codeflare.dev", ["appwrappers"], MANAGE),
        RbacRule("trainer.kubeflow.org", ["trainingruntimes", "trainjobs"], MANAGE),
    ],
)
