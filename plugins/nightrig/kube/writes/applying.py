"""Create objects in a way that is safe to repeat."""

import itertools
import json
import string
import time
from collections.abc import Iterator, Sequence

import tenacity

from nightrig.errors import CheckFailed, SetupError
from nightrig.kube import objects
from nightrig.kube.api.cluster import Cluster
from nightrig.kube.api.errors import ApiError, HistoryLost, retrying
from nightrig.kube.api.kinds import NAMESPACE, Kind, NotServed
from nightrig.kube.manifests import Manifest
from nightrig.kube.objects import Object
from nightrig.kube.ownership import Owner, digest

_WRITE = {"fieldManager": "nightrig", "fieldValidation": "Strict"}
_APPLY = "application/apply-patch+yaml"
_SIGNATURE = "nightrig.io/write"  # An annotation by which a task knows that it has written this very manifest.
_DISCOVERY_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.5, 3, 5, 5)


def apply(cluster: Cluster, owner: Owner, namespace: str, manifests: Sequence[Manifest], seed: str) -> Iterator[Object]:
    """Create each manifest in `namespace`, or in its own if the same manifests create that one.

    `seed` completes a `generateName`: a name that the server chose would make a second object on a retry.
    """
    created_here = {objects.name(each.body) for each in manifests if each.body["kind"] == "Namespace"}
    for index, manifest in enumerate(manifests):
        kind = _wait_for_kind(cluster, manifest.body)
        wanted, writer = objects.namespace(manifest.body), digest(seed, index)
        body = _with_name_and_namespace(manifest.body, kind, wanted if wanted in created_here else namespace, writer)
        try:
            yield create(cluster, owner, kind, _with_signature(body, writer))
        except ApiError as error:
            _raise_if_malformed(manifest, error)
            raise


def create(cluster: Cluster, owner: Owner, kind: Kind, body: Object) -> Object:
    """Create an object or, if this run already has, bring it up to date."""
    body, namespace, name = owner.mark(body), objects.namespace(body), objects.name(body)
    try:
        return objects.without_managed_fields(
            cluster.client.json("POST", kind.path(namespace), query=_WRITE, body=body)
        )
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
    """Apply `body`, unless it was written already and only the reply was lost. A repeat would undo later changes."""
    body["metadata"]["uid"] = objects.uid(existing)
    path, query = kind.path(objects.namespace(body), objects.name(body)), {**_WRITE, "force": "true"}
    give_up = time.monotonic() + cluster.client.retry_seconds
    for attempt in retrying(lambda error: error.transient and time.monotonic() <= give_up, backoff=False):
        if attempt.retry_state.attempt_number > 1:
            existing = cluster.client.json("GET", path)
        if objects.uid(existing) != objects.uid(body):
            raise CheckFailed(f"{objects.title(body)} was replaced by another object before it could be updated.")
        if _signature(body) and _signature(body) == _signature(existing):
            break
        with attempt:
            updated = cluster.client.json("PATCH", path, query=query, body=body, content_type=_APPLY, retry_seconds=0)
            return _as_first_written(cluster, updated) if _signature(body) else objects.without_managed_fields(updated)
    return _as_first_written(cluster, existing)


def find_existing(cluster: Cluster, kind: Kind, namespace: str, name: str, refusal: ApiError) -> Object | None:
    """Return the object of this name, if there is one, after a request to create it was refused.

    A request that is repeated after a lost reply does not always get a 409. The server checks quotas, webhooks and
    free ports before the name, and the first request may have used them up.
    """
    try:
        return None if refusal.transient else cluster.get(kind, namespace, name)
    except ApiError as error:
        if refusal.status == 409 or error.transient:
            raise
        return None


def dry_run(cluster: Cluster, namespace: str, manifest: Manifest) -> None:
    """Have the server validate a manifest without storing it. Refusals by admission are left for the real run."""
    kind = cluster.kinds.of(manifest.body)
    body = _with_name_and_namespace(manifest.body, kind, namespace, digest())
    try:
        # No retries: a webhook that is down should fail a check, not this dry run.
        cluster.client.request(
            "POST", kind.path(namespace), query={**_WRITE, "dryRun": "All"}, body=body, retry_seconds=0
        )
    except ApiError as error:
        _raise_if_malformed(manifest, error)


def placed(cluster: Cluster, namespace: str, manifest: Manifest) -> Object:
    """Return the manifest with the name and the namespace that it would be created with."""
    return _with_name_and_namespace(manifest.body, _wait_for_kind(cluster, manifest.body), namespace, digest())


def _wait_for_kind(cluster: Cluster, body: Object) -> Kind:
    """Return the object's kind. Discovery cannot be watched, and lists a new CRD a moment after it is created."""
    retry = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(NotServed),
        wait=tenacity.wait_chain(*map(tenacity.wait_fixed, _DISCOVERY_PAUSES)),
        stop=tenacity.stop_after_attempt(len(_DISCOVERY_PAUSES) + 1),
        before_sleep=lambda _: cluster.kinds.refresh(),
        reraise=True,
    )
    return retry(cluster.kinds.of, body)


def _with_name_and_namespace(body: Object, kind: Kind, namespace: str, suffix: str) -> Object:
    metadata = {key: value for key, value in body["metadata"].items() if key != "namespace"}
    metadata["name"] = metadata.get("name") or metadata["generateName"][:58] + _five_characters(suffix)
    if kind.namespaced:
        metadata["namespace"] = namespace
    return {**body, "metadata": metadata}


def _five_characters(hexadecimal: str) -> str:
    """Use letters too. With five hex digits, one in nine runs on 500 nodes would give two objects the same name."""
    alphabet = string.digits + string.ascii_lowercase
    return "".join(alphabet[int(hexadecimal, 16) // 36**place % 36] for place in range(5))


def _with_signature(body: Object, writer: str) -> Object:
    if body["kind"] == "Secret":  # A short password could be guessed from its digest.
        return body
    given = body["metadata"].get("annotations") or {}
    if not isinstance(given, dict):  # The server will say what is wrong with them.
        return body
    annotations = {**given, _SIGNATURE: digest(writer, json.dumps(body))}
    return {**body, "metadata": {**body["metadata"], "annotations": annotations}}


def _signature(obj: Object) -> str | None:
    signature: str | None = objects.get_in(obj, "metadata", "annotations", _SIGNATURE)
    return signature


def _as_first_written(cluster: Cluster, obj: Object) -> Object:
    """Return the object's earliest state with this signature, so that a wait `since` the write misses nothing."""
    try:
        *_, first = itertools.takewhile(lambda each: _signature(each) == _signature(obj), cluster.history(obj))
    except HistoryLost:
        first = objects.after_a_gap(obj)
    return objects.without_managed_fields(first)


def _raise_if_malformed(manifest: Manifest, error: ApiError) -> None:
    if error.status in (400, 413, 422) and not error.from_admission:
        kind = manifest.body["kind"]
        raise SetupError(f"{manifest.place}: the cluster refuses this {kind}: {error}. Correct it there.") from None
