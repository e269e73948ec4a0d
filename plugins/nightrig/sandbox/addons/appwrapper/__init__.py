"""The AppWrapper controller, without Kueue, and a PyTorch image for it to run."""

from pathlib import Path

from nightrig.kube.api.kinds import Kind
from nightrig.sandbox.addons import Addon, Sample, Upstream
from nightrig.sandbox.images import pytorch

_IMAGE = "quay.io/ibm/appwrapper"

ADDON = Addon(
    name="appwrapper",
    kinds=("AppWrapper.workload.codeflare.dev",),
    module="github.com/project-codeflare/appwrapper",
    default_version="v1.2.3",
    programs={"manager": "cmd"},
    build_cost="2 GB of temporary files, about 4 minutes on two cores",
    environments=(pytorch.ENVIRONMENT,),
    images=lambda build: [build.image(_IMAGE, "/manager", user="65532:65532"), pytorch.trial_image()],
    overlay=Path(__file__).parent,
    upstream=Upstream(
        "config/default",
        image=_IMAGE,
        is_tagged_on_release=True,
        conflicting_kinds=("AppWrapper.mcad.ibm.com",),
    ),
    namespace="appwrapper-system",
    sample=Sample(Kind("workload.codeflare.dev/v1beta2", "AppWrapper", "appwrappers"), {"components": []}),
    certificate_secret="appwrapper-webhook-server-cert",
    is_default=True,
    position=3,
)
