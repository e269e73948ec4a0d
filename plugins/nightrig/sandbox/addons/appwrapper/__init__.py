"""The AppWrapper controller, without Kueue, and a PyTorch image for it to run."""

from pathlib import Path

from nightrig.sandbox.addons import Addon, Build, Sample, Upstream
from nightrig.sandbox.addons.katib import pytorch_mnist
from nightrig.sandbox.images.archive import Image


def _images(build: Build) -> list[Image]:
    controller = Image(
        (f"quay.io/ibm/appwrapper:{build.tag}",),
        files={"/manager": build.link_to("manager")},
        entrypoint=("/manager",),
        user="65532:65532",
    )
    return [controller, pytorch_mnist.image()]


_SAMPLE = Sample(
    "/apis/workload.codeflare.dev/v1beta2/namespaces/default/appwrappers",
    {
        "apiVersion": "workload.codeflare.dev/v1beta2",
        "kind": "AppWrapper",
        "metadata": {"name": "sample"},
        "spec": {"components": []},
    },
)

ADDON = Addon(
    name="appwrapper",
    kinds=("AppWrapper.workload.codeflare.dev",),
    module="github.com/project-codeflare/appwrapper",
    default_version="v1.2.3",
    programs={"manager": "cmd"},
    build_cost="2 GB of temporary files, about 4 minutes on two cores",
    environments=(pytorch_mnist.ENVIRONMENT,),
    images=_images,
    overlay=Path(__file__).parent,
    upstream=Upstream(
        "config/default",
        image="quay.io/ibm/appwrapper",
        is_tagged_on_release=True,
        conflicting_kinds=("AppWrapper.mcad.ibm.com",),
    ),
    namespace="appwrapper-system",
    sample=_SAMPLE,
    certificate_secret="appwrapper-webhook-server-cert",
    is_default=True,
    position=3,
)
