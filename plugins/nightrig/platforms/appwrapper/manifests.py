"""Build the AppWrapper around the MNIST Job, and the ConfigMap with its script."""

import base64
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from nightrig import paths
from nightrig.errors import SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls
from nightrig.platforms.appwrapper.spec import CURRENT_API, KINDS, KNOWN_APIS, MCAD_APIS

DEFAULT_IMAGE = "ghcr.io/kubeflow/katib/pytorch-mnist-cpu:v0.19.0"

_MAX_SCRIPT_BYTES = 512 * 1024
_ANNOTATIONS = "workload.codeflare.dev.appwrapper/"
_DEFAULT_ADMISSION_SECONDS = 60
_ADMISSION_MARGIN_SECONDS = 15

Served = Callable[[str], str | None]


def preferred_api(served: Served) -> str:
    """Return the apiVersion under which the cluster serves AppWrapper, a known one if there are two."""
    return min(filter(None, map(served, KINDS)), key=lambda version: version not in KNOWN_APIS, default="")


def config_map(params: Mapping[str, Any]) -> Object:
    """Return the ConfigMap with the training script."""
    bundled = paths.include() / "workloads"
    script = paths.user_file(params["script"], bundled) if params["script"] else bundled / "mnist/mnist.py"
    if not script.is_file() or script.stat().st_size > _MAX_SCRIPT_BYTES:
        raise SetupError(f"{script} is not a file of at most {_MAX_SCRIPT_BYTES // 1024} KiB. Name a Python script.")
    files = {"mnist.py": script, "install.py": bundled / "mnist/install.py"}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "mnist-mcad"},
        "immutable": True,
        "binaryData": {name: base64.b64encode(file.read_bytes()).decode() for name, file in files.items()},
    }


def wrapper(params: Mapping[str, Any], namespace: str, suffix: str, served: Served) -> Object:
    """Return the AppWrapper, written for the API that the cluster serves."""
    body, name = _manifest(params), f"mnist-{suffix}"  # MCAD needs a name unique across namespaces.
    job = body["spec"]["components"][0]["template"]
    body["metadata"]["name"] = job["metadata"]["name"] = name
    (container,) = job["spec"]["template"]["spec"]["containers"]
    api = preferred_api(served)
    if api not in MCAD_APIS:  # Preflight calls this too, and must leave an unknown version to A1.
        return {**body, "apiVersion": api or CURRENT_API}
    job["metadata"]["namespace"] = namespace
    item = {"replicas": 1, "custompodresources": [{"replicas": 1, **container["resources"]}], "generictemplate": job}
    return {
        "apiVersion": api,
        "kind": "AppWrapper",
        "metadata": {"name": name},
        "spec": {"resources": {"GenericItems": [item]}},
    }


def job_of(wrapper: Object) -> str:
    """Return the AppWrapper's Job, as `kind/name`."""
    return f"Job.batch/{objects.name(wrapper)}"


def pods_of(wrapper: Object) -> pulls.Pods:
    return pulls.Pods.of(wrapper, rf"{re.escape(objects.name(wrapper))}-\w+")


def pod_spec(params: Mapping[str, Any]) -> Object:
    """Return the spec of the Job's pod, as it is submitted."""
    return _pod_spec(_manifest(params))


def _manifest(params: Mapping[str, Any]) -> Object:
    (manifest,) = manifests.load(paths.include() / "manifests/mcad_mnist/appwrapper.yaml")
    (container,) = _pod_spec(manifest.body)["containers"]
    container["image"] = params["image"]
    next(each for each in container["env"] if each["name"] == "EPOCHS")["value"] = str(int(params["epochs"]))
    if timeout := params.get("timeout"):
        manifest.body["metadata"]["annotations"] |= _grace_periods(math.ceil(timeout))
    return manifest.body


def _grace_periods(timeout: int) -> dict[str, str]:
    """Return the annotations that keep the controller from giving up long before our waits do."""
    # The controller says why it cannot create the Job only once it gives up, so that must come before A4's timeout.
    admission = max(_DEFAULT_ADMISSION_SECONDS, timeout - _ADMISSION_MARGIN_SECONDS)
    return {
        f"{_ANNOTATIONS}warmupGracePeriodDuration": f"{timeout}s",
        f"{_ANNOTATIONS}admissionGracePeriodDuration": f"{admission}s",
    }


def _pod_spec(body: Object) -> Object:
    return dict(body["spec"]["components"][0]["template"]["spec"]["template"]["spec"])
