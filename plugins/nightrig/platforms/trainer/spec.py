"""The declaration of Kubeflow Trainer and JobSet."""

from nightrig.platforms import MANAGE, READ, PlatformSpec, RbacRule

GROUP = "trainer.kubeflow.org"
TRAIN_JOB = f"TrainJob.{GROUP}"
RUNTIME, CLUSTER_RUNTIME = "TrainingRuntime", "ClusterTrainingRuntime"
JOB_SET = "JobSet.jobset.x-k8s.io"

SPEC = PlatformSpec(
    name="Kubeflow Trainer and JobSet",
    addon="trainer",
    scenario="trainer_e2e",
    checks={
        "T1": "A TrainJob with no such runtime is refused",
        "T2": "The job gets its JobSet, its Service and a pod for each node, each with its own rank",
        "T3": "The job runs to success; on MNIST, both nodes end with the same, accurate model",
        "T4": "A crashing rank fails the TrainJob, and its log can be read",
        "T5": "A suspended TrainJob loses its pods, and completes after it is resumed",
        "T6": "Deleting the job removes all its dependants",
    },
    needs=[TRAIN_JOB, f"{RUNTIME}.{GROUP}", JOB_SET, "Job.batch"],
    dependant_kinds=["PodGroup.scheduling.volcano.sh", "PodGroup.scheduling.x-k8s.io"],
    controllers={
        "trainer": "app.kubernetes.io/part-of=kubeflow,app.kubernetes.io/name in (trainer,kubeflow-trainer)",
        "jobset": "app.kubernetes.io/part-of=jobset",
    },
    cluster_scoped_kinds=[f"{CLUSTER_RUNTIME}.{GROUP}"],
    image_fields={TRAIN_JOB: ["spec.trainer.image"]},
    env_fields={TRAIN_JOB: ["spec.trainer.env", "spec.initializer.dataset.env", "spec.initializer.model.env"]},
    image_notes={
        TRAIN_JOB: "If a TrainJob names a runtime that the cluster has, that runtime's images are not listed."
    },
    rbac=[
        RbacRule(GROUP, ["trainingruntimes", "trainjobs"], MANAGE),
        RbacRule("jobset.x-k8s.io", ["jobsets"], MANAGE),
        RbacRule("batch", ["jobs"], READ, "JobSet creates these."),
        RbacRule("", ["configmaps", "secrets", "services"], MANAGE, "The scripts, and what your own jobs' files hold."),
        RbacRule(
            GROUP,
            ["clustertrainingruntimes"],
            ["get"],
            "A profile reaches your own TrainJob's pods through a copy of its runtime.",
            cluster_role_only=True,
        ),
    ],
)
