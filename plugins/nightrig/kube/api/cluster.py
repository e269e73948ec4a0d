"""Read from a cluster. Objects have their true values, and `redactor` learns the credentials in them."""

import copy
import dataclasses
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from nightrig.kube import objects
from nightrig.kube.api.client import JSON, Client, map_concurrently
from nightrig.kube.api.endpoint import Connect
from nightrig.kube.api.errors import ApiError, HistoryLost, ignore_status
from nightrig.kube.api.kinds import POD, SECRET, Discovery, Kind, Target
from nightrig.kube.objects import Object
from nightrig.redaction import Redactor

_log = logging.getLogger(__name__)

PAGE_SIZE = 250
MAX_STATES = 200  # How far back an object's history is read.
_METADATA_ONLY = f"application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"
_CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
_NOT_A_RELEASE = "type!=helm.sh/release.v1"  # Those are large and compressed, and no pod reads them.
_FIRST_WORD = re.compile(r"\A\S{0,4096}(?=\s+\S)")


class Cluster:
    def __init__(self, connect: Connect | Client, retry_seconds: float = 45, redactor: Redactor | None = None) -> None:
        self.client = connect if isinstance(connect, Client) else Client(connect, retry_seconds)
        self.kinds = Discovery(self.client)
        self.redactor = redactor or Redactor()
        self._searched: set[Target] = set()  # For credentials.
        self.broken_kinds: set[Kind] = set()  # Their conversion webhook or their APIService does not answer.

    def with_retry_seconds(self, seconds: float) -> "Cluster":
        """Return a view that retries a request for this long. It shares all that was learned so far."""
        view = copy.copy(self)
        view.client = dataclasses.replace(self.client, retry_seconds=seconds)
        view.kinds = Discovery(view.client, shared_with=self.kinds)
        return view

    def get(self, kind: Kind, namespace: str, name: str) -> Object | None:
        self.redactor.keep(name)
        with ignore_status(404):
            return self._learned(self.client.json("GET", kind.path(namespace, name)))
        return None

    def path_of(self, obj: Object, subresource: str = "") -> str:
        return self.kinds.of(obj).path(objects.namespace(obj), objects.name(obj), subresource)

    def iter_objects(self, target: Target, *, metadata_only: bool = False, at: str = "") -> Iterator[Object]:
        """Yield the target's objects, a page at a time. With `at`, as they were at that resourceVersion."""
        for item in self._items(target, _METADATA_ONLY if metadata_only else JSON, at):
            if target.includes(item):
                yield self._learned(target.kind.complete(item))

    def current_version(self, target: Target) -> str:
        page = self.client.json("GET", target.path, query={**target.query, "limit": 1}, accept=_METADATA_ONLY)
        return objects.version(page)

    def state_at(self, obj: Object, version: str) -> Object | None:
        """Return the object as it was at a resourceVersion, or None if it did not exist then.

        etcd keeps earlier states until it compacts, some minutes later. After that this raises `HistoryLost`.
        """
        target = Target.of(self.kinds.of(obj), obj)
        try:
            page = self.client.json("GET", target.path, query={**target.query, **exactly_at(version)})
        except ApiError as error:
            if error.status == 410:
                raise HistoryLost from None
            raise
        return next((target.kind.complete(each) for each in page.get("items") or [] if target.includes(each)), None)

    def history(self, latest: Object) -> Iterator[Object]:
        """Yield `latest` and then each earlier state, back to the object's first."""
        state: Object | None = latest
        for _ in range(MAX_STATES):
            if state is None:
                return
            yield state
            state = self.state_at(latest, version_before(state))
        raise HistoryLost

    def list_all(self, namespace: str, labels: str = "") -> list[Object]:
        """Return the metadata of every object in a namespace or, given none, of every cluster-scoped object."""
        kinds = [kind for kind in self.kinds.deletable() if kind.namespaced == bool(namespace)]
        return self.list_kinds(kinds, namespace, labels)

    def list_related(self, namespace: str, custom_kinds: Collection[str]) -> list[Object]:
        """Like `list_all`, but only for built-in kinds, `custom_kinds` and the kinds that own any of these.

        A cluster may serve hundreds of others. `custom_kinds` are written `Kind.group`.
        """
        unlisted = {kind.group_kind: kind for kind in self.kinds.deletable() if kind.namespaced}
        wanted = {name for name, kind in unlisted.items() if kind.is_built_in or name in custom_kinds}
        found: list[Object] = []
        while kinds := [unlisted.pop(name) for name in list(unlisted) if name in wanted]:
            found += self.list_kinds(kinds, namespace)
            wanted = {objects.group_kind(owner) for each in found for owner in objects.owners(each)}
        return found

    def list_kinds(self, kinds: Iterable[Kind], namespace: str, labels: str = "") -> list[Object]:
        """Return the metadata of the objects of these kinds. Forbidden and broken kinds are left out."""
        targets = [Target(kind, namespace, labels=labels) for kind in kinds if kind not in self.broken_kinds]
        return [each for listed in map_concurrently(self._list_metadata, targets) for each in listed]

    def get_full(self, listed: list[Object]) -> list[Object]:
        """Return the listed objects in full, without those that have been deleted since."""
        places = [(self.kinds.of(each), objects.namespace(each), objects.name(each)) for each in listed]
        return [each for each in map_concurrently(lambda place: self.get(*place), places) if each]

    def dependants(self, ancestors: list[Object], custom_kinds: Collection[str] | None = None) -> list[Object]:
        """Return the metadata of all that `ancestors` own, directly or not, in their own namespaces.

        With `custom_kinds`, it looks only where `list_related` does.
        """
        around: list[Object] = []
        for namespace in sorted({objects.namespace(each) for each in ancestors}):
            is_full = custom_kinds is None or not namespace
            around += self.list_all(namespace) if is_full else self.list_related(namespace, custom_kinds or ())
        return objects.descendants(ancestors, around)

    def log(self, pod: Object, container: str, *, lines: int, max_bytes: int, since: str = "") -> str:
        """Return the end of a container's log. It is not redacted, so it may show Secret values."""
        path = POD.path(objects.namespace(pod), objects.name(pod), "log")
        # The server cuts off the end, which matters most, so ask for more than we keep.
        query = {"container": container, "limitBytes": 16 * max_bytes, "sinceTime": since}
        while True:
            # Retry only briefly: the log of a pod on a lost node gives a 500 for ever.
            content = self.client.request(
                "GET", path, query={**query, "tailLines": lines}, accept="*/*", retry_seconds=5
            )
            is_cut = len(content) > 15 * max_bytes  # The limit need not be exact.
            if not is_cut or lines == 1:
                break
            lines = max(1, lines // 4)  # A runtime stores a long line in pieces, and each counts as a line.
        text = content[-max_bytes:].decode(errors="replace")
        if len(content) > max_bytes:
            text = drop_cut_word(text)
        return f"{text}\n(this line is too long to read to its end)" if is_cut else text

    def learn_credentials(self, namespace: str, around: Sequence[Object] = ()) -> None:
        """Have `redactor` learn a namespace's Secrets and, with a pod `around`, its ConfigMaps. Each is listed once."""
        wanted = [Target(SECRET, namespace, fields=_NOT_A_RELEASE)]
        if any(each["kind"] == "Pod" for each in around):
            wanted.append(Target(_CONFIG_MAP, namespace))
        if namespace and (targets := [each for each in wanted if each not in self._searched]):
            map_concurrently(self._search, targets)

    def _search(self, target: Target) -> None:
        with ignore_status(403):
            for item in self._items(target, JSON):
                self._learned(target.kind.complete(item))
        self._searched.add(target)

    def _learned(self, obj: Object) -> Object:
        obj = objects.without_managed_fields(obj)
        self.redactor.learn(obj)
        return obj

    def _list_metadata(self, target: Target) -> list[Object]:
        try:
            return list(self.iter_objects(target, metadata_only=True))
        except ApiError as error:
            # An unrelated broken CRD or APIService must not stop the cleanup.
            if error.from_conversion or (error.suggests_a_restart and self._is_only_kind_down(target)):
                _log.warning("Leaving %s out: %s", target.kind.resource, error)
                self.broken_kinds.add(target.kind)
            elif error.status not in (403, 404, 405):
                raise
            return []

    def _is_only_kind_down(self, target: Target) -> bool:
        """Whether a kind does not answer although the API server does, both before and after."""

        def answers(path: str) -> bool:
            try:
                self.client.request("GET", path, query={"limit": 1}, accept=_METADATA_ONLY, retry_seconds=0)
            except ApiError as error:
                return not error.transient
            return True

        return not target.kind.is_built_in and answers("/api") and not answers(target.path) and answers("/api")

    def _items(self, target: Target, accept: str, at: str = "") -> Iterator[Object]:
        position = exactly_at(at)
        while True:
            query = {**target.query, "limit": PAGE_SIZE, **position}
            page = self.client.json("GET", target.path, query=query, accept=accept)
            yield from page.get("items") or []
            if not page["metadata"].get("continue"):
                return
            position = {"continue": page["metadata"]["continue"]}


def drop_cut_word(text: str) -> str:
    """Drop the first word of a text whose start was cut off. Half of a Secret's value would escape redaction."""
    return "…" + _FIRST_WORD.sub("", text)


def version_before(obj: Object) -> str:
    """Return the resourceVersion at which the object had its previous state."""
    if not objects.version(obj).isdigit():
        raise HistoryLost
    return str(int(objects.version(obj)) - 1)


def exactly_at(version: str) -> dict[str, str]:
    return {"resourceVersion": version, "resourceVersionMatch": "Exact"} if version else {}
