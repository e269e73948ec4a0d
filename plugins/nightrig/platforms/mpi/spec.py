"""The declaration of the MPI operator."""

from nightrig.platforms import MANAGE, PlatformSpec, RbacRule

API_VERSION = "kubeflow.org/v2beta1"

SPEC = PlatformSpec(
    name="The MPI operator",
    addon="mpi-operator",
    scenario="mpijob_lifecycle",
    is_default=True,
    checks={
        "M1": "The MPIJob is accepted and gets the event MPIJobCreated",
        "M2": "The MPIJob gets its Service, ConfigMap, Secret, workers and launcher",
        "M3": "The MPIJob's pods are wired to its Service, SSH keys and hostfile",
        "M4": "A new MPIJob counts no active replica",
        "M5": "The MPIJob counts its running workers",
        "M6": "The MPIJob is Running once its launcher is",
        "M7": "The MPIJob succeeds when its launcher does",
        "M8": "The MPIJob fails when its launcher does",
        "M9": "A finished MPIJob loses its workers and keeps its other parts",
        "M10": "Deleting the MPIJob removes its dependants",
        "M11": "A started MPIJob can be suspended and resumed",
        "M12": "A real MPIJob runs to success",
    },
    needs=["MPIJob.kubeflow.org"],
    dependant_kinds=["PodGroup.scheduling.volcano.sh", "PodGroup.scheduling.x-k8s.io"],
    controllers={"mpi-operator": "app=mpi-operator"},
    rbac=[
        RbacRule("kubeflow.org", ["mpijobs"], MANAGE),
        RbacRule("batch", ["jobs"], MANAGE, "The operator creates these, and your own MPIJobs' files may hold them."),
        RbacRule("", ["configmaps", "secrets", "services"], MANAGE),
        RbacRule("", ["pods/status"], ["patch"], "M5 to M9 set pods' phases.", cluster_role_only=True),
    ],
)
