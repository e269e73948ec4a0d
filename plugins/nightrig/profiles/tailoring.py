"""Put a site's settings into a manifest and into every pod template inside it. Pure functions.

What a manifest sets itself stays, apart from its images and its pods' user.
"""

import json
import re
import urllib.parse
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from nightrig import platforms
from nightrig.kube import objects, openshift
from nightrig.kube.objects import Object
from nightrig.platforms.kueue import spec as kueue
from nightrig.profiles.model import PackageIndex, Settings

_CA_ANNOTATION = "nightrig.io/package-index-ca"
_CA_VOLUME = "nightrig-ca"
_CA_FOLDER, _CA_FILE = "/etc/nightrig-ca", "ca.crt"
_BATCH_KIND = re.compile(r"(?!Cron)\w*Job|JobSet|AppWrapper|RayCluster|Pod")


def tailored(settings: Settings, manifest: Object) -> Object:
    body: Object = json.loads(json.dumps(manifest))  # Unlike deepcopy, this separates templates joined by an alias.
    # Kueue would hold a Deployment or a Suggestion until it has quota, and keep that quota for as long as it runs.
    unqueued = {key: value for key, value in settings.labels.items() if not key.startswith(f"{kueue.GROUP}/")}
    is_exempt = objects.get_in(body, "metadata", "annotations", platforms.OUTSIDE_QUEUE) == "true"
    queued = unqueued if is_exempt else settings.labels
    for part in list(_parts(body)):
        labels = queued if _BATCH_KIND.fullmatch(str(part.get("kind"))) else unqueued
        for field, extra in (("labels", labels), ("annotations", settings.annotations)):
            if extra:
                _fill(_mapping(part, "metadata"), field, extra)
        if _has_containers(part):
            _tailor_pod(part, settings)
        if part.get("kind") == "CronJob" and queued and objects.get_in(part, "spec", "jobTemplate", "spec"):
            _fill(_mapping(part["spec"]["jobTemplate"], "metadata"), "labels", queued)
    for holder, key in _image_fields(body):
        holder[key] = image_at_site(holder[key], settings)
    # Only a pod template can mount the package index's CA, so only that gets the variable which points at it.
    index = (settings.package_index or PackageIndex()).model_copy(update={"ca": None})
    for holder, key in _declared_fields(body, lambda spec: spec.env_fields):
        _extend(holder, key, _variables(index, settings))
    return body


def pods_of(manifest: Object) -> list[Object]:
    """Return the spec of every pod template in a manifest."""
    return [part["spec"] for part in _parts(manifest) if _has_containers(part)]


def images_of(manifest: Object) -> list[str]:
    return [holder[key] for holder, key in _image_fields(manifest)]


def image_at_site(image: str, settings: Settings) -> str:
    """Return the profile's override for the image, else that for its repository, else its name in the mirror."""
    if image.startswith("${"):  # A placeholder, which a controller fills in.
        return image
    repository, version = objects.split_image(image)
    overrides = {objects.split_image(name): other for name, other in settings.images.items()}
    if exact := overrides.get((repository, version or ":latest")):
        return exact
    if other := overrides.get((repository, "")):
        return other if objects.split_image(other)[1] else other + version
    registry, _, path = repository.partition("/")
    mirrors = settings.registry_mirror
    if any(image.startswith(f"{each}/") for each in mirrors.values()):
        return image
    mirror = mirrors.get(registry) or mirrors.get("*")
    return f"{mirror}/{path}{version}" if mirror else image


def own_users(pod: Object) -> list[int]:
    """Return the users that a pod's containers set for themselves."""
    users = (objects.get_in(each, "securityContext", "runAsUser") for each in _containers(pod))
    return [each for each in users if isinstance(each, int)]


def _parts(value: Any, *, is_top: bool = True) -> Iterator[Object]:
    """Yield the object, the objects that it wraps, and their pod templates."""
    if isinstance(value, dict):
        if is_top or _has_containers(value) or {"apiVersion", "kind", "spec"} <= value.keys():
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _parts(each, is_top=False)


def _image_fields(manifest: Object) -> list[tuple[Object, str]]:
    """Return the mapping and the key of each image: those of containers, and those that platforms declare."""
    found = [(container, "image") for pod in pods_of(manifest) for container in _containers(pod)]
    found += _declared_fields(manifest, lambda spec: spec.image_fields)
    return [(holder, key) for holder, key in found if isinstance(holder.get(key), str)]


def _declared_fields(
    manifest: Object, by_kind: Callable[[platforms.PlatformSpec], Mapping[str, Sequence[str]]]
) -> list[tuple[Object, str]]:
    """Return the mapping and the key of each field that a platform declares, where that mapping exists."""
    found = []
    for part in _parts(manifest):
        kind = objects.group_kind(part) if isinstance(part.get("apiVersion"), str) and "kind" in part else ""
        for path in (each for spec in platforms.specs() for each in by_kind(spec).get(kind, ())):
            *parents, key = path.split(".")
            found.append((objects.get_in(part, *parents), key))
    return [(holder, key) for holder, key in found if isinstance(holder, dict)]


def _has_containers(part: Object) -> bool:
    return isinstance(objects.get_in(part, "spec", "containers"), list)


def _containers(pod: Object) -> list[Object]:
    lists = [pod.get(key) for key in ("initContainers", "containers")]
    return [each for listed in lists if isinstance(listed, list) for each in listed if isinstance(each, dict)]


def _tailor_pod(template: Object, settings: Settings) -> None:
    pod = template["spec"]
    if settings.run_as_user:
        pod.update(openshift.with_user(pod, None if settings.run_as_user == "auto" else settings.run_as_user))
    defaults = {"serviceAccountName": settings.service_account, "priorityClassName": settings.priority_class}
    pod.update({field: value for field, value in defaults.items() if value and not pod.get(field)})
    _fill(pod, "nodeSelector", settings.node_selector)
    _extend(pod, "imagePullSecrets", [{"name": name} for name in settings.pull_secrets])
    _extend(pod, "tolerations", [each.model_dump(exclude_none=True) for each in settings.tolerations])
    index = settings.package_index or PackageIndex()
    for container in _containers(pod):
        _extend(container, "env", _variables(index, settings))
        _extend(container, "envFrom", [{"secretRef": {"name": index.secret}}] if index.secret else [])
    if index.ca:
        _mount_certificates(template, index.ca)


def _variables(index: PackageIndex, settings: Settings) -> list[Object]:
    variables = {**_pip_variables(index), **settings.env}
    # Kubernetes would read $(NAME) as a reference to another variable.
    return [{"name": name, "value": value.replace("$", "$$")} for name, value in variables.items()]


def _pip_variables(index: PackageIndex) -> dict[str, str]:
    """Return pip's settings. HTTPS_PROXY is not among them, since it would affect all of the pod's traffic."""
    address = urllib.parse.urlsplit(index.url or "")
    variables = {
        "PIP_INDEX_URL": index.url,
        "PIP_TRUSTED_HOST": address.netloc if address.scheme == "http" else None,
        "PIP_PROXY": index.proxy,
        "PIP_CERT": index.ca and f"{_CA_FOLDER}/{_CA_FILE}",
    }
    return {name: value for name, value in variables.items() if value}


def _mount_certificates(template: Object, pem: str) -> None:
    """Mount the CA from the pod's own annotation, so that no ConfigMap has to be created, shared and removed."""
    _fill(_mapping(template, "metadata"), "annotations", {_CA_ANNOTATION: pem})
    item = {"path": _CA_FILE, "fieldRef": {"fieldPath": f"metadata.annotations['{_CA_ANNOTATION}']"}}
    _extend(template["spec"], "volumes", [{"name": _CA_VOLUME, "downwardAPI": {"items": [item]}}])
    for container in _containers(template["spec"]):
        _extend(container, "volumeMounts", [{"name": _CA_VOLUME, "mountPath": _CA_FOLDER, "readOnly": True}])


def _mapping(parent: Object, field: str) -> Object:
    parent[field] = parent.get(field) or {}
    return parent[field] if isinstance(parent[field], dict) else {}


def _fill(parent: Object, field: str, extra: Mapping[str, str]) -> None:
    for key, value in extra.items():
        _mapping(parent, field).setdefault(key, value)


def _extend(parent: Object, field: str, extra: Sequence[Object]) -> None:
    """Append the items that are absent, by name if they have one. A malformed field is left to the API server."""
    present = parent.get(field) or []
    if extra and isinstance(present, list):
        known = [objects.get_in(each, "name") or each for each in present]
        parent[field] = [*present, *(each for each in extra if (each.get("name") or each) not in known)]
