"""The Job of one fit: its manifests, failures and removal."""

import functools
import json
import re
import secrets
from collections.abc import Collection
from typing import Any

from nightrig.errors import NightrigError
from nightrig.kube import evidence, objects
from nightrig.kube.api.kinds import POD, Target
from nightrig.kube.objects import Object
from nightrig.kube.waits.conditions import described_as
from nightrig.kube.writes import deleting
from nightrig.search import packing, permissions
from nightrig.search.namespace import CONFIG_MAP, JOB, Namespace, bundled_manifests, pod_sources, poll
from nightrig.search.options import Options
from nightrig.search.pod.folder import FAILURES, Folder
from nightrig.search.pod.start import STOPPED
from nightrig.search.storage import Fit, Location

LABEL = "nightrig.io/search"
URI_ANNOTATION = "nightrig.io/search-uri"
SECRET_FOLDER = "/search/secret"

_PODS_DIAGNOSED = 2
_STOP_SECONDS = 30  # A pod on a lost node never stops.


class SearchFailed(NightrigError):
    """The search cannot finish: a worker kept failing or cannot pull its image, or the Job was deleted or cancelled."""


def new_name(task_name: str) -> str:
    """Return a unique name, short enough that a pod's host name, which adds an index, fits in 63 characters."""
    stem = re.sub(r"[^a-z0-9]+", "-", task_name.lower())[:40].strip("-")
    return f"{stem}-{secrets.token_hex(5)}"


def manifests(
    options: Options, fit: Fit, location: Location, exact: Collection[str], tools: Collection[str]
) -> list[Object]:
    """Return the ConfigMap and the Job. Workers need the driver's versions of `exact`, and any version of `tools`."""
    # Not the location's own URI: a search may have been loaded where its volume has another path.
    root = location.store.address if location.store else options.storage
    settings = {
        "python": packing.PYTHON,
        "exact": packing.versions({*exact, *packing.NUMERICAL} - {*packing.TOOLS}),
        "tools": packing.versions({*tools, *packing.TOOLS}),
        "majors": packing.required_majors(exact),
        "folder": f"{root}/{options.task_name}/{fit.name}",
        "workers": fit.workers,
        "resumes": fit.resumes,
        "scratch": "/search/scratch",
        "secret": SECRET_FOLDER,
        "termination_log": "/dev/termination-log",
    }
    metadata = {"name": fit.job_name, "labels": {LABEL: fit.job_name}, "annotations": {URI_ANNOTATION: location.uri}}
    files = {**pod_sources("*.py"), "settings.json": json.dumps(settings, indent=2)}
    (job,) = bundled_manifests("job.yaml")
    job["spec"].update(completions=fit.workers, parallelism=fit.workers)
    job["spec"]["template"]["metadata"]["labels"][LABEL] = fit.job_name
    pod = job["spec"]["template"]["spec"]
    _set_image_and_resources(pod, options, fit)
    _set_storage(pod, options, location)
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "immutable": True, "data": files}
    return [{**each, "metadata": metadata} for each in (config_map, job)]


@described_as("the Job is complete or has failed")
def has_ended(job: Object) -> bool:
    return objects.is_true(job, "Complete") or objects.is_true(job, "Failed")


def failure(namespace: Namespace, fit: Fit, job: Object | None, folder: Folder) -> SearchFailed:
    """Return the error for a Job that is gone, or has ended, without leaving its outputs."""
    if job is None:
        return SearchFailed(
            f"Job {fit.job_name} is not in namespace {namespace.name}: it was deleted before the search ended."
        )
    failed = objects.condition(job, "Failed")
    if not failed:
        return SearchFailed(
            f"Job {fit.job_name} is complete, but its outputs are not in the storage. Were they removed?"
        )
    lines = [f"Job {fit.job_name} failed ({failed.get('reason')})."]
    explained_codes = {None, 0, STOPPED}
    index = re.match(r"\d+", job["status"].get("failedIndexes", ""))
    if index and index[0] in (folder / FAILURES).names():
        lines += [f"Worker {index[0]} raised:", (folder / FAILURES).read(index[0]).decode().rstrip()]
        explained_codes.add(1)
    if crashed := [pod for pod in _pods(namespace, fit) if _exit_code(pod) not in explained_codes]:
        lines += namespace.likely_causes(crashed[:1])[:1]
    error = SearchFailed("\n".join(lines))
    error.add_note('The finished candidates are kept. To go on, call resume, such as resume(limits={"memory": "8Gi"}).')
    return error


def start_problems(namespace: Namespace, fit: Fit) -> list[str]:
    """Return what keeps workers from starting. The Job does not fail for it, since it may be temporary."""
    job = namespace.get(JOB, fit.job_name)
    if job is None or has_ended(job):
        return []
    pods = _pods(namespace, fit)
    pending = [pod for pod in pods if objects.get_in(pod, "status", "phase") == "Pending"]
    return namespace.likely_causes([job, *pending[:_PODS_DIAGNOSED]]) if pending or not pods else []


def pull_failure(namespace: Namespace, fit: Fit) -> SearchFailed | None:
    """Return the error if no worker can pull its image. A single running worker could finish the search."""
    pods = _pods(namespace, fit)
    if not (pods and all(map(namespace.pull_has_failed, pods))):
        return None
    problem = f"No worker of Job {fit.job_name} can pull its image. Correct image= or its pull secret, and call resume."
    return SearchFailed("\n".join([problem, *namespace.likely_causes(pods[:1])]))


def remove(namespace: Namespace, name: str) -> None:
    """Delete the Job and its ConfigMap, and wait until the workers have stopped writing."""
    found = filter(None, (namespace.get(kind, name) for kind in (JOB, CONFIG_MAP)))
    ours = [each for each in found if objects.get_in(each, "metadata", "labels", LABEL) == name]
    deleting.delete(namespace.cluster, ours)
    running = Target(POD, namespace.name, labels=f"{LABEL}={name}", fields="status.phase=Running")
    list_running = functools.partial(namespace.cluster.iter_objects, running, metadata_only=True)
    poll(lambda: not any(list_running()), seconds=_STOP_SECONDS, interval=0.25)


def _set_image_and_resources(pod: dict[str, Any], options: Options, fit: Fit) -> None:
    from kubernetes.utils import parse_quantity

    container = pod["containers"][0]
    container["image"] = options.pod_image
    pod["volumes"][0]["configMap"]["name"] = fit.job_name
    pod["nodeSelector"] = options.node_selector
    pod["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"] = {LABEL: fit.job_name}
    requests, limits = container["resources"]["requests"], container["resources"]["limits"]
    for name in list(limits):
        request, limit = options.requests.get(name, requests[name]), options.limits.get(name, limits[name])
        try:
            if parse_quantity(request) > parse_quantity(limit):  # Our default gives way to what the user asked for.
                requests[name], limits[name] = limit, request
        except ValueError:
            continue  # The API server explains it better.
    requests.update(options.requests)
    limits.update(options.limits)


def _set_storage(pod: dict[str, Any], options: Options, location: Location) -> None:
    container = pod["containers"][0]
    if location.store:
        token = {"secretKeyRef": {"name": location.store.name, "key": "token"}}
        container["env"].append({"name": "NIGHTRIG_STORE_TOKEN", "valueFrom": token})
    if options.secret:
        container["envFrom"] = [{"secretRef": {"name": options.secret}}]
        container["volumeMounts"].append({"name": "secret", "mountPath": SECRET_FOLDER})
        pod["volumes"].append({"name": "secret", "secret": {"secretName": options.secret}})
    for number, (path, claim) in enumerate(options.volumes.items()):
        container["volumeMounts"].append({"name": f"shared-{number}", "mountPath": path})
        pod["volumes"].append({"name": f"shared-{number}", "persistentVolumeClaim": {"claimName": claim}})
        pod["securityContext"]["runAsUser"] = permissions.worker_user()


def _pods(namespace: Namespace, fit: Fit) -> list[Object]:
    """Return the Job's pods, the newest first."""
    pods = namespace.pods(f"{LABEL}={fit.job_name}")
    return sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)


def _exit_code(pod: Object) -> int | None:
    codes = (objects.get_in(each, "state", "terminated", "exitCode") for each in evidence.container_statuses(pod))
    return next(codes, None)
