"""Create objects, in a way that is safe to repeat."""

import itertools
import json
import time
from collections.abc import Iterator, Sequence

from nightrig.errors import CheckFailed, SetupError
from nightrig.kube import objects
from nightrig.kube.api import history
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError
from nightrig.kube.api.kinds import NAMESPACE, Kind, NotServed
from nightrig.kube.manifests import Manifest
from nightrig.kube.objects import Object
from nightrig.kube.ownership import Owner, digest

_WRITE = {"fieldManager": "nightrig", "fieldValidation": "Strict"}
_APPLY = "application/apply-patch+yaml"
_WRITER = "nightrig.io/write"  # An annotation by which a task knows that it has written this very manifest.
_DISCOVERY_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.5, 3, 5, 5)


def apply(cluster: Cluster, owner: Owner, namespace: str, manifests: Sequence[Manifest], seed: str) -> Iterator[Object]:
    """Create each manifest in `namespace`, or in its own if the same manifests create that one.

    `seed` completes a `generateName`: a name that the server chose would make a second object on a retry.
    """
    created_here = {objects.name(each.body) for each in manifests if each.body["kind"] == "Namespace"}
    for index, manifest in enumerate(manifests):
        kind = _kind(cluster, manifest.body)
        wanted = objects.namespace(manifest.body)
        body = _placed(manifest.body, kind, wanted if wanted in created_here else namespace, digest(seed, index))
        try:
            yield create(cluster, owner, kind, _signed(body, digest(seed, index)))
        except ApiError as error:
            if _is_malformed(error):
                raise _broken(manifest, error) from None
            raise


def create(cluster: Cluster, owner: Owner, kind: Kind, body: Object) -> Object:
    """Create an object or, if this run already has, bring it up to date."""
    body, namespace, name = owner.mark(body), objects.namespace(body), objects.name(body)
    try:
        return objects.sanitized(cluster.client.json("POST", kind.path(namespace), query=_WRITE, body=body))
    except ApiError as error:
        existing = find_existing(cluster, kind, namespace, name, error)
        if existing is None or not (error.status == 409 or owner.marked(existing)):
            raise
    if not owner.marked(existing):
        where = f" in namespace {namespace}" if namespace else ""
        raise SetupError(
            f"{objects.title(body)} already exists{where} and is not this run's, so it is left alone. "
            "Use another name or namespace, or delete it."
        )
    if name == owner.namespace and kind == NAMESPACE:  # It cannot have changed, and few may patch namespaces.
        return existing
    return _update(cluster, kind, body, existing)


def _update(cluster: Cluster, kind: Kind, body: Object, existing: Object) -> Object:
    """Where only a reply was lost, writing again would undo what has happened to the object since."""
    body["metadata"]["uid"] = objects.uid(existing)
    path, query = kind.path(objects.namespace(body), objects.name(body)), {**_WRITE, "force": "true"}
    give_up = time.monotonic() + cluster.client.retry_seconds
    while not (_signature(body) and _signature(body) == _signature(existing)):
        try:
            updated = cluster.client.json("PATCH", path, query=query, body=body, content_type=_APPLY, retry_seconds=0)
            return _as_first_written(cluster, updated) if _signature(body) else objects.sanitized(updated)
        except ApiError as error:
            if not error.transient or time.monotonic() > give_up:
                raise
            time.sleep(error.pause(failures=2))
        if objects.uid(existing := cluster.client.json("GET", path)) != objects.uid(body):
            raise CheckFailed(f"{objects.title(body)} was replaced by another object before it could be updated.")
    return _as_first_written(cluster, existing)


def find_existing(cluster: Cluster, kind: Kind, namespace: str, name: str, refusal: ApiError) -> Object | None:
    """The object of this name, if there is one, after a request to create it was refused.

    The repeat of a request whose reply was lost does not always get a 409: the server looks at quotas, webhooks and
    free ports before it looks at the name, and the first request may have used them up.
    """
    try:
        return None if refusal.transient else cluster.get(kind, namespace, name)
    except ApiError as error:
        if refusal.status == 409 or error.transient:
            raise
        return None


def dry_run(cluster: Cluster, namespace: str, manifest: Manifest) -> None:
    """Have the server validate a manifest without storing it. What admission says is left for the real run."""
    kind = cluster.kinds.of(manifest.body)
    body = _placed(manifest.body, kind, namespace, digest())
    try:
        # No patience: a webhook that is down is the business of a check, not of this rehearsal.
        cluster.client.request(
            "POST", kind.path(namespace), query={**_WRITE, "dryRun": "All"}, body=body, retry_seconds=0
        )
    except ApiError as error:
        if _is_malformed(error):
            raise _broken(manifest, error) from None


def _kind(cluster: Cluster, body: Object) -> Kind:
    """Discovery cannot be watched, and lists a new CRD a moment after it is created."""
    for pause in _DISCOVERY_PAUSES:
        try:
            return cluster.kinds.of(body)
        except NotServed:
            time.sleep(pause)
            cluster.kinds.refresh()
    return cluster.kinds.of(body)


def _placed(body: Object, kind: Kind, namespace: str, suffix: str) -> Object:
    metadata = {key: value for key, value in body["metadata"].items() if key != "namespace"}
    metadata["name"] = metadata.get("name") or metadata["generateName"][:58] + suffix[:5]
    if kind.namespaced:
        metadata["namespace"] = namespace
    return {**body, "metadata": metadata}


def _signed(body: Object, writer: str) -> Object:
    if body["kind"] == "Secret":  # A short password could be guessed from its digest.
        return body
    given = body["metadata"].get("annotations") or {}
    if not isinstance(given, dict):  # The server will say what is wrong with them.
        return body
    annotations = {**given, _WRITER: digest(writer, json.dumps(body))}
    return {**body, "metadata": {**body["metadata"], "annotations": annotations}}


def _signature(obj: Object) -> str | None:
    signature: str | None = objects.get_in(obj, "metadata", "annotations", _WRITER)
    return signature


def _as_first_written(cluster: Cluster, obj: Object) -> Object:
    """So that a wait `since` this write misses nothing."""
    try:
        *_, first = itertools.takewhile(
            lambda each: _signature(each) == _signature(obj), history.backwards(cluster, obj)
        )
    except history.Lost:
        first = objects.after_a_gap(obj)
    return objects.sanitized(first)


def _is_malformed(error: ApiError) -> bool:
    return error.status in (400, 413, 422) and not error.from_admission


def _broken(manifest: Manifest, error: ApiError) -> SetupError:
    return SetupError(f"{manifest.place}: the cluster refuses this {manifest.body['kind']}: {error}. Correct it there.")
