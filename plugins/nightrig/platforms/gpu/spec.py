"""The declaration of the GPU nodes."""

from nightrig.platforms import MANAGE, READ, PlatformSpec, RbacRule

DEFAULT_IMAGE = "pytorch/pytorch:2.7.1-cuda12.8-cudnn9-runtime"
CLASS_VERBS = ("create", *READ, "delete")

SPEC = PlatformSpec(
    name="GPU nodes",
    scenario="gpu_nodes",
    checks={
        "N1": "The node starts a pod",
        "N2": "A pod sees exactly the GPUs that it asks for",
        "N3": "A pod that asks for no GPU sees none",
        "N4": "A matrix product is right",
        "N5": "An all-reduce between pods gives the right sum",
    },
    sandbox_params={"device": "cpu"},
    sandbox_images=[DEFAULT_IMAGE],
    rbac=[
        RbacRule("", ["configmaps", "pods"], MANAGE, "The probe's program, and its pods."),
        RbacRule("", ["nodes"], ["get", "list"], "Which nodes offer GPUs, and their state.", cluster_role_only=True),
        RbacRule(
            "scheduling.k8s.io",
            ["priorityclasses"],
            CLASS_VERBS,
            "The probes' own class, which never preempts. Not needed if the profile names such a class.",
            cluster_role_only=True,
        ),
    ],
)
