"""The JobSet controller."""

from pathlib import Path

from nightrig.kube.api.kinds import Kind
from nightrig.sandbox.addons import Addon, Sample, Upstream

_IMAGE = "registry.k8s.io/jobset/jobset"
_SAMPLE_POD = {"containers": [{"name": "main", "image": "busybox"}]}
_SAMPLE_JOB = {"name": "main", "template": {"spec": {"template": {"spec": _SAMPLE_POD}}}}

ADDON = Addon(
    name="jobset",
    kinds=("JobSet.jobset.x-k8s.io",),
    module="sigs.k8s.io/jobset",
    default_version="v0.8.0",
    programs={"manager": "."},
    build_cost="2 GB of temporary files, about 3 minutes on two cores",
    environments=(),
    images=lambda build: [build.image(_IMAGE, "/manager", user="65532:65532")],
    overlay=Path(__file__).parent,
    upstream=Upstream(
        "config/default",
        image=_IMAGE,
        is_tagged_on_release=True,
        staging_image="us-central1-docker.pkg.dev/k8s-staging-images/jobset/jobset",
    ),
    namespace="jobset-system",
    lease="6d4f6a47.jobset.x-k8s.io",
    sample=Sample(Kind("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets"), {"replicatedJobs": [_SAMPLE_JOB]}),
    certificate_secret="jobset-webhook-server-cert",
)
