"""Kueue, with no queue of its own."""

from pathlib import Path

from nightrig.kube.api.kinds import Kind
from nightrig.sandbox.addons import Addon, Incompatibility, Sample, Upstream

_IMAGE = "registry.k8s.io/kueue/kueue"
_SAMPLE_POD = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}

ADDON = Addon(
    name="kueue",
    kinds=tuple(
        f"{kind}.kueue.x-k8s.io"
        for kind in ("ClusterQueue", "LocalQueue", "ResourceFlavor", "Workload", "WorkloadPriorityClass")
    ),
    module="sigs.k8s.io/kueue",
    default_version="v0.17.8",
    programs={"manager": "cmd/kueue"},
    build_cost="3 GB of temporary files, about 4 minutes on two cores",
    environments=(),
    images=lambda build: [build.image(_IMAGE, "/manager", user="65532:65532")],
    overlay=Path(__file__).parent,
    upstream=Upstream(
        "config/default",
        image=_IMAGE,
        is_tagged_on_release=True,
        staging_image="us-central1-docker.pkg.dev/k8s-staging-images/kueue/kueue",
    ),
    namespace="kueue-system",
    lease="c1f6bfd2.kueue.x-k8s.io",
    incompatibilities=(
        Incompatibility(
            {"kueue": "v0.17.8", "trainer": "v2.0.0"},
            scenario="kueue_admission",
            check="Q8",
            subject="TrainJob",
            reason="Kueue v0.17.8 admits a TrainJob of Trainer v2.0.0, and never starts it.",
        ),
    ),
    sample=Sample(Kind("batch/v1", "Job", "jobs"), {"template": {"spec": _SAMPLE_POD}}),
    certificate_secret="kueue-webhook-server-cert",
    integrates_with=("mpi-operator", "appwrapper", "jobset", "trainer"),
)
