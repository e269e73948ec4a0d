"""Judge an AppWrapper, its Job and the accuracy that the Job logs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from nightrig.errors import CheckFailed
from nightrig.kube import objects
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import described_as
from nightrig.measurements import measure
from nightrig.platforms import mnist, workloads
from nightrig.platforms.appwrapper import manifests
from nightrig.platforms.appwrapper.spec import CURRENT_API, KNOWN_APIS
from nightrig.reports.exhibits import Passed

# The Job's command in an earlier release. A run that began before an upgrade still has it.
_EARLIER_SCRIPT = """\
python3 -m pip install --no-index --no-deps -r /test/requirements.txt >/dev/null 2>&1 ||
  python3 -m pip install --user -r /test/requirements.txt
PATH="$PATH:/workdir/bin" exec torchrun /test/mnist.py
"""


def serves_a_known_api(served: manifests.Served) -> str:
    """Require an AppWrapper API version that nightrig knows."""
    if (api := manifests.preferred_api(served)) not in KNOWN_APIS:
        raise CheckFailed(
            f"The cluster serves AppWrapper as {api or 'nothing'}. "
            f"Install a controller for one of: {', '.join(KNOWN_APIS)}."
        )
    return api


def is_intact(stored: Object, params: Mapping[str, Any]) -> str:
    """Require an immutable ConfigMap that holds the submitted files."""
    if not stored.get("immutable"):
        raise CheckFailed(f"{objects.title(stored)} was stored, but is not immutable.")
    if stored.get("binaryData") != manifests.config_map(params)["binaryData"]:
        raise CheckFailed(f"{objects.title(stored)} does not hold the files that were submitted.")
    return f"{objects.title(stored)} is immutable, and holds {' and '.join(stored['binaryData'])}."


@described_as("Running, or a later success")
def has_run(wrapper: Object) -> bool:
    if wrapper["apiVersion"] == CURRENT_API:
        return wrapper["status"]["phase"] in ("Running", "Succeeded")
    return wrapper["status"]["state"] in ("Running", "RunningHoldCompletion", "Completed")


def has_failed(wrapper_or_job: Object) -> bool:
    """Return whether it has failed. MCAD's state flips between Failed and Pending, but its condition stays."""
    status = wrapper_or_job["status"]
    if status.get("phase") == "Failed" and objects.is_true(wrapper_or_job, "Unhealthy"):
        unhealthy = objects.condition(wrapper_or_job, "Unhealthy") or {}
        why = f"{unhealthy.get('reason')}: {objects.shortened(unhealthy.get('message', ''), 400)}".rstrip(": ")
        raise CheckFailed(f"{objects.title(wrapper_or_job)} failed: {why}")
    return "Failed" in (status.get("phase"), status.get("state")) or objects.is_true(wrapper_or_job, "Failed")


def is_controlled_by(job: Object, wrapper: Object) -> str:
    """Require that the AppWrapper controls the Job."""
    if not objects.is_controlled_by(job, wrapper):
        owners = [f"{each['kind']}/{each['name']}" for each in objects.owners(job)]
        raise CheckFailed(f"{objects.title(wrapper)} does not control its Job.", last_seen=f"owners: {owners}")
    return f"{objects.title(wrapper)} controls {objects.title(job)}."


@described_as("the phase Succeeded")
def has_succeeded(wrapper: Object) -> bool:
    # MCAD stays Running for ever, or may call a failed Job Completed, so only the Job's own status counts.
    if wrapper["apiVersion"] != CURRENT_API:
        return True
    succeeded = bool(wrapper["status"]["phase"] == "Succeeded")
    if succeeded and objects.is_true(wrapper, "QuotaReserved"):
        # The controller writes both at once, so this phase does not come from its having seen the pods succeed.
        raise CheckFailed(f"{objects.title(wrapper)} is called Succeeded, but still holds its quota (QuotaReserved).")
    return succeeded


def trained_accurately(
    job: Object, dependants: Sequence[Object], logs: Mapping[str, str], params: Mapping[str, Any]
) -> Passed:
    """Require that the submitted command ran, and logged an accuracy of at least accuracy_floor."""
    for pod in (each for each in dependants if each["kind"] == "Pod"):
        submitted = manifests.pod_spec(params)
        if any(_EARLIER_SCRIPT in each.get("command", []) for each in pod["spec"]["containers"]):
            submitted["containers"][0]["command"][-1] = _EARLIER_SCRIPT
        workloads.require_submitted_command(pod, submitted)
    return is_accurate(job, logs, params)


def is_accurate(job: Object, logs: Mapping[str, str], params: Mapping[str, Any]) -> Passed:
    log, floor = "".join(logs.values()), params["accuracy_floor"]
    reported = re.findall(r"\baccuracy=(\S+)", log)
    if not reported or not all(re.fullmatch(r"0(\.\d+)?|1(\.0+)?", each) for each in reported):
        raise CheckFailed(
            f"The log of {objects.title(job)} reports no accuracy between 0 and 1.",
            expected="a line such as accuracy=0.93",
            last_seen=workloads.log_tail(log) or "an empty log",
        )
    accuracies = [float(each) for each in reported]
    measure("accuracy", accuracies[-1], worse="lower")
    plot = mnist.accuracy_plot(accuracies, floor)
    if accuracies[-1] < floor:
        raise CheckFailed(
            f"The accuracy is {accuracies[-1]:g}, below the floor of {floor:g}.",
            last_seen=f"by epoch: {', '.join(reported[-20:])}",
            exhibits=[plot],
        )
    return Passed(f"The accuracy is {accuracies[-1]:g}, and the floor is {floor:g}.", [plot])
