"""The Job of one fit: its manifests, what became of it, and its removal."""

import json
import re
import secrets
import time
from collections.abc import Collection
from typing import Any

from nightrig.errors import NightrigError
from nightrig.kube import evidence, objects
from nightrig.kube.api.kinds import POD, Target
from nightrig.kube.objects import Object
from nightrig.kube.writes import deleting
from nightrig.search import image_pulls, packing
from nightrig.search.location import Location, worker_user
from nightrig.search.options import Options
from nightrig.search.pod.folder import FAILURES, Folder
from nightrig.search.pod.start import STOPPED
from nightrig.search.saved import Fit
from nightrig.search.site import CONFIG_MAP, JOB, Site, bundled, programs

LABEL = "nightrig.io/search"
URI_ANNOTATION = "nightrig.io/search-uri"
SECRET_FOLDER = "/search/secret"

_PODS_DIAGNOSED = 2
_STOP_SECONDS = 30  # A pod on a lost node never stops.


class SearchFailed(NightrigError):
    """The search cannot finish: a worker kept failing or cannot pull its image, or the Job was deleted or cancelled."""


def new_name(task_name: str) -> str:
    """Short enough that a pod's host name, which adds the worker's index, keeps within 63 characters."""
    stem = re.sub(r"[^a-z0-9]+", "-", task_name.lower())[:40].strip("-")
    return f"{stem}-{secrets.token_hex(5)}"


def manifests(
    options: Options, fit: Fit, location: Location, exact: Collection[str], tools: Collection[str]
) -> list[Object]:
    """The ConfigMap and the Job. Workers must have the driver's versions of `exact`, and some version of `tools`."""
    # Not the location's own URI: a search may have been loaded where its volume has another path.
    root = location.store.address if location.store else options.storage
    settings = {
        "python": packing.PYTHON,
        "exact": packing.versions({*exact, *packing.NUMERICAL} - {*packing.TOOLS}),
        "tools": packing.versions({*tools, *packing.TOOLS}),
        "majors": packing.required_majors(exact),
        "folder": f"{root}/{options.task_name}/{fit.name}",
        "workers": fit.workers,
        "scratch": "/search/scratch",
        "secret": SECRET_FOLDER,
        "last_words": "/dev/termination-log",
    }
    metadata = {"name": fit.name, "labels": {LABEL: fit.name}, "annotations": {URI_ANNOTATION: location.uri}}
    files = {**programs("*.py"), "settings.json": json.dumps(settings, indent=2)}
    (job,) = bundled("job.yaml")
    job["spec"].update(completions=fit.workers, parallelism=fit.workers)
    job["spec"]["template"]["metadata"]["labels"][LABEL] = fit.name
    pod = job["spec"]["template"]["spec"]
    _place(pod, options, fit)
    _connect(pod, options, location)
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "immutable": True, "data": files}
    return [{**each, "metadata": metadata} for each in (config_map, job)]


def has_ended(job: Object) -> bool:
    """the Job is complete or has failed"""
    return any(each["type"] in ("Complete", "Failed") and each["status"] == "True" for each in objects.conditions(job))


def failure(site: Site, fit: Fit, job: Object | None, folder: Folder) -> SearchFailed:
    """Why a Job that is gone or has ended left no outputs."""
    if job is None:
        return SearchFailed(
            f"Job {fit.name} is not in namespace {site.namespace}: it was deleted before the search ended."
        )
    failed = objects.condition(job, "Failed")
    if not failed:
        return SearchFailed(f"Job {fit.name} is complete, but its outputs are not in the storage. Were they removed?")
    lines = [f"Job {fit.name} failed ({failed.get('reason')})."]
    index = re.match(r"\d*", job["status"].get("failedIndexes", ""))
    told = index and index[0] in (folder / FAILURES).names()
    if index and told:
        lines += [f"Worker {index[0]} raised:", (folder / FAILURES).read(index[0]).decode().rstrip()]
    crashed = [pod for pod in _pods(site, fit) if _exit_code(pod) not in (None, 0, STOPPED, *([1] if told else []))]
    lines += site.causes(crashed[:1])[:1] if crashed else []
    return SearchFailed("\n".join(lines))


def obstacles(site: Site, fit: Fit) -> list[str]:
    """What keeps workers from starting. A Job does not fail for that, since it may pass."""
    job = site.get(JOB, fit.name)
    if job is None or has_ended(job):
        return []
    pods = _pods(site, fit)
    pending = [pod for pod in pods if objects.get_in(pod, "status", "phase") == "Pending"]
    return site.causes([job, *pending[:_PODS_DIAGNOSED]]) if pending or not pods else []


def check_image(site: Site, fit: Fit) -> None:
    """Raise `SearchFailed` if no worker can pull its image. One that runs would finish the search alone."""
    pods = _pods(site, fit)
    if pods and all(image_pulls.has_failed(site, pod) for pod in pods):
        cure = "Correct image= or its pull secret, and call fit again."
        raise SearchFailed(
            "\n".join([f"No worker of Job {fit.name} can pull its image. {cure}", *site.causes(pods[:1])])
        )


def remove(site: Site, name: str) -> None:
    """Returns once the workers have stopped, so that they write nothing more."""
    found = filter(None, (site.get(kind, name) for kind in (JOB, CONFIG_MAP)))
    deleting.delete(site.cluster, [each for each in found if objects.get_in(each, "metadata", "labels", LABEL) == name])
    running = Target(POD, site.namespace, labels=f"{LABEL}={name}", fields="status.phase=Running")
    give_up = time.monotonic() + _STOP_SECONDS
    while any(site.cluster.iter_objects(running, metadata_only=True)) and time.monotonic() < give_up:
        time.sleep(0.25)


def _place(pod: dict[str, Any], options: Options, fit: Fit) -> None:
    from kubernetes.utils import parse_quantity

    container = pod["containers"][0]
    container["image"] = options.image or packing.STOCK_IMAGE
    pod["volumes"][0]["configMap"]["name"] = fit.name
    pod["nodeSelector"] = options.node_selector
    pod["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"] = {LABEL: fit.name}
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


def _connect(pod: dict[str, Any], options: Options, location: Location) -> None:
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
        pod["securityContext"]["runAsUser"] = worker_user()


def _pods(site: Site, fit: Fit) -> list[Object]:
    """The latest first."""
    return sorted(site.pods(f"{LABEL}={fit.name}"), key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)


def _exit_code(pod: Object) -> int | None:
    codes = (objects.get_in(each, "state", "terminated", "exitCode") for each in evidence.container_statuses(pod))
    return next(codes, None)
