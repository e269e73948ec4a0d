"""Kubeflow Trainer, with no runtime of its own, and a PyTorch image for it to run."""

from pathlib import Path

from nightrig.kube.api.kinds import Kind
from nightrig.sandbox.addons import Addon, Sample, Upstream
from nightrig.sandbox.images import pytorch

_IMAGE = "ghcr.io/kubeflow/trainer/trainer-controller-manager"

ADDON = Addon(
    name="trainer",
    kinds=tuple(f"{kind}.trainer.kubeflow.org" for kind in ("ClusterTrainingRuntime", "TrainingRuntime", "TrainJob")),
    module="github.com/kubeflow/trainer/v2",
    default_version="v2.0.0",
    programs={"manager": "cmd/trainer-controller-manager"},
    build_cost="2 GB of temporary files, about 3 minutes on two cores",
    environments=(pytorch.ENVIRONMENT,),
    images=lambda build: [build.image(_IMAGE, "/manager", user="65532:65532"), pytorch.runtime_image()],
    overlay=Path(__file__).parent,
    upstream=Upstream("manifests/overlays/manager", image=_IMAGE, left_out="manifests/third-party/jobset"),
    namespace="kubeflow-system",
    sample=Sample(Kind("trainer.kubeflow.org/v1alpha1", "TrainJob", "trainjobs"), {"runtimeRef": {"name": "sample"}}),
    certificate_secret="kubeflow-trainer-webhook-cert",
    requires=("jobset",),
)
