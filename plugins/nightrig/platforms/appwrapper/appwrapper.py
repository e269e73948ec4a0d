"""An MNIST Job inside an AppWrapper: the controller's `v1beta2`, or MCAD's `v1beta1` under either of its groups."""

import base64
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nightrig import paths
from nightrig.errors import CheckFailed, SetupError
from nightrig.kube import manifests, objects
from nightrig.kube.objects import Object
from nightrig.kube.waits import pulls
from nightrig.platforms import workloads
from nightrig.reports.exhibits import Passed, Plot, Series

CHECKS = {
    "A1": "The cluster serves an AppWrapper API",
    "A2": "The script goes into an immutable ConfigMap",
    "A3": "The AppWrapper is accepted",
    "A4": "It runs",
    "A5": "Its Job completes",
    "A6": "It owns the Job, and ends well",
    "A7": "The wrapper, the Job, its pods and the namespace go",
    "A8": "The model is accurate enough",
}
KINDS = ("AppWrapper.workload.codeflare.dev", "AppWrapper.mcad.ibm.com")
DEFAULT_IMAGE = "ghcr.io/kubeflow/katib/pytorch-mnist-cpu:v0.19.0"

_CURRENT = "workload.codeflare.dev/v1beta2"
_LEGACY = ("workload.codeflare.dev/v1beta1", "mcad.ibm.com/v1beta1")
_KNOWN = (_CURRENT, *_LEGACY)
_MAX_SCRIPT_BYTES = 512 * 1024
_ANNOTATIONS = "workload.codeflare.dev.appwrapper/"
_DEFAULT_ADMISSION_SECONDS = 60
_ADMISSION_MARGIN_SECONDS = 15
# What the Job of a run that began before an upgrade runs.
_EARLIER_SCRIPT = """\
python3 -m pip install --no-index --no-deps -r /test/requirements.txt >/dev/null 2>&1 ||
  python3 -m pip install --user -r /test/requirements.txt
PATH="$PATH:/workdir/bin" exec torchrun /test/mnist.py
"""

Served = Callable[[str], str | None]


def served_api(served: Served) -> str:
    if (api := _api(served)) not in _KNOWN:
        raise CheckFailed(
            f"The cluster serves AppWrapper as {api or 'nothing'}. "
            f"Install a controller for one of: {', '.join(_KNOWN)}."
        )
    return api


def _api(served: Served) -> str:
    return min(filter(None, map(served, KINDS)), key=lambda version: version not in _KNOWN, default="")


def config_map(params: Mapping[str, Any]) -> Object:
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


def is_intact(stored: Object, params: Mapping[str, Any]) -> str:
    if not stored.get("immutable"):
        raise CheckFailed(f"{objects.title(stored)} was stored, but is not immutable.")
    if stored.get("binaryData") != config_map(params)["binaryData"]:
        raise CheckFailed(f"{objects.title(stored)} does not hold the files that were submitted.")
    return f"{objects.title(stored)} is immutable, and holds {' and '.join(stored['binaryData'])}."


def wrapper(params: Mapping[str, Any], namespace: str, suffix: str, served: Served) -> Object:
    body, name = _manifest(params), f"mnist-{suffix}"  # Given a namesake in any namespace, MCAD creates nothing.
    job = body["spec"]["components"][0]["template"]
    body["metadata"]["name"] = job["metadata"]["name"] = name
    (container,) = job["spec"]["template"]["spec"]["containers"]
    if (api := _api(served)) not in _LEGACY:  # Preflight calls this too, and must leave an unknown version to A1.
        return {**body, "apiVersion": api or _CURRENT}
    job["metadata"]["namespace"] = namespace
    item = {"replicas": 1, "custompodresources": [{"replicas": 1, **container["resources"]}], "generictemplate": job}
    return {
        "apiVersion": api,
        "kind": "AppWrapper",
        "metadata": {"name": name},
        "spec": {"resources": {"GenericItems": [item]}},
    }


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


def has_run(wrapper: Object) -> bool:
    """Running, or a later success"""
    if wrapper["apiVersion"] == _CURRENT:
        return wrapper["status"]["phase"] in ("Running", "Succeeded")
    return wrapper["status"]["state"] in ("Running", "RunningHoldCompletion", "Completed")


def has_failed(wrapper_or_job: Object) -> bool:
    """MCAD's state flips between Failed and Pending, but its condition stays."""
    status = wrapper_or_job["status"]
    condition = objects.condition(wrapper_or_job, "Failed") or {}
    unhealthy = objects.condition(wrapper_or_job, "Unhealthy") or {}
    if status.get("phase") == "Failed" and unhealthy.get("status") == "True":
        why = f"{unhealthy.get('reason')}: {objects.shortened(unhealthy.get('message', ''), 400)}".rstrip(": ")
        raise CheckFailed(f"{objects.title(wrapper_or_job)} failed: {why}")
    return "Failed" in (status.get("phase"), status.get("state")) or condition.get("status") == "True"


def job_of(wrapper: Object) -> str:
    return f"Job.batch/{objects.name(wrapper)}"


def pods_of(wrapper: Object) -> pulls.Pods:
    return pulls.Pods.of(wrapper, rf"{re.escape(objects.name(wrapper))}-\w+")


def owns(job: Object, wrapper: Object) -> str:
    if not objects.is_controlled_by(job, wrapper):
        owners = [f"{each['kind']}/{each['name']}" for each in objects.owners(job)]
        raise CheckFailed(f"{objects.title(wrapper)} does not control its Job.", last_seen=f"owners: {owners}")
    return f"{objects.title(wrapper)} controls {objects.title(job)}."


def ended_well(wrapper: Object) -> bool:
    """the phase Succeeded"""
    # MCAD stays Running for ever or, if asked to tell, may call a failed Job Completed. Only the Job can be believed.
    if wrapper["apiVersion"] != _CURRENT:
        return True
    has_succeeded = bool(wrapper["status"]["phase"] == "Succeeded")
    if has_succeeded and (objects.condition(wrapper, "QuotaReserved") or {}).get("status") == "True":
        # The controller writes both at once, so this phase does not come from its having seen the pods succeed.
        raise CheckFailed(f"{objects.title(wrapper)} is called Succeeded, but still holds its quota (QuotaReserved).")
    return has_succeeded


def trained_accurately(
    job: Object, dependants: Sequence[Object], logs: Mapping[str, str], params: Mapping[str, Any]
) -> Passed:
    for pod in (each for each in dependants if each["kind"] == "Pod"):
        submitted = _pod_spec(_manifest(params))
        if any(_EARLIER_SCRIPT in each.get("command", []) for each in pod["spec"]["containers"]):
            submitted["containers"][0]["command"][-1] = _EARLIER_SCRIPT
        workloads.insist_on_our_program(pod, submitted)
    return is_accurate(job, logs, params)


def is_accurate(job: Object, logs: Mapping[str, str], params: Mapping[str, Any]) -> Passed:
    log, floor = "".join(logs.values()), params["accuracy_floor"]
    reported = re.findall(r"\baccuracy=(\S+)", log)
    if not reported or not all(re.fullmatch(r"0(\.\d+)?|1(\.0+)?", each) for each in reported):
        raise CheckFailed(
            f"The log of {objects.title(job)} reports no accuracy between 0 and 1.",
            expected="a line such as accuracy=0.93",
            last_seen=workloads.end_of(log) or "an empty log",
        )
    accuracies = [float(each) for each in reported]
    if accuracies[-1] < floor:
        raise CheckFailed(
            f"The accuracy is {accuracies[-1]:g}, below the floor of {floor:g}.",
            last_seen=f"by epoch: {', '.join(reported[-20:])}",
        )
    epochs: list[float] = list(range(1, len(accuracies) + 1))
    series = [
        Series(name="accuracy", x=epochs, y=accuracies, style="points"),
        Series(name="floor", x=[1, epochs[-1]], y=[floor, floor]),
    ]
    plot = Plot(title="Accuracy on held-out digits", x_label="epoch", y_label="accuracy", series=series)
    return Passed(f"The accuracy is {accuracies[-1]:g}, and the floor is {floor:g}.", [plot])
