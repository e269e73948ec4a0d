"""Kueue, with no queue of its own."""

from pathlib import Path

from nightrig.sandbox.addons import Addon, Build, Sample, Upstream
from nightrig.sandbox.images.archive import Image

_IMAGE = "registry.k8s.io/kueue/kueue"


def _images(build: Build) -> list[Image]:
    return [
        Image(
            (f"{_IMAGE}:{build.tag}",),
            files={"/manager": build.link_to("manager")},
            entrypoint=("/manager",),
            user="65532:65532",
        )
    ]


_SAMPLE = Sample(
    "/apis/batch/v1/namespaces/default/jobs",
    {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "sample"},
        "spec": {
            "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]}}
        },
    },
)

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
    images=_images,
    overlay=Path(__file__).parent,
    upstream=Upstream(
        "config/default",
        image=_IMAGE,
        is_tagged_on_release=True,
        staging_image="us-central1-docker.pkg.dev/k8s-staging-images/kueue/kueue",
    ),
    namespace="kueue-system",
    lease="c1f6bfd2.kueue.x-k8s.io",
    sample=_SAMPLE,
    certificate_secret="kueue-webhook-server-cert",
    integrates_with=("mpi-operator", "appwrapper"),
)
