"""`Kind`, `Discovery` of the kinds that a cluster serves, and `Target`, which selects objects of one kind."""

import contextlib
import urllib.parse
from dataclasses import dataclass
from typing import NamedTuple

from nightrig.errors import SetupError, did_you_mean
from nightrig.kube import objects
from nightrig.kube.api.client import Client, map_concurrently
from nightrig.kube.api.errors import RESTART_SECONDS, ApiError
from nightrig.kube.objects import Object

_ROOTS = ("/api", "/apis")
_AGGREGATED = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
)
# The groups of Kubernetes' own namespaced kinds.
_BUILT_IN_GROUPS = frozenset(
    ["", "apps", "autoscaling", "batch", "policy"]
    + [f"{name}.k8s.io" for name in ("coordination", "discovery", "networking", "rbac.authorization", "resource")]
)
# Kubernetes' own kinds that can be created and have no namespace, for where there is no cluster to ask.
CLUSTER_SCOPED = frozenset(
    f"{name}.{group}.k8s.io" if group else name
    for group, names in {
        "": "Namespace Node PersistentVolume",
        "admissionregistration": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration "
        "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
        "apiextensions": "CustomResourceDefinition",
        "apiregistration": "APIService",
        "certificates": "CertificateSigningRequest ClusterTrustBundle",
        "flowcontrol.apiserver": "FlowSchema PriorityLevelConfiguration",
        "networking": "IngressClass IPAddress ServiceCIDR",
        "node": "RuntimeClass",
        "rbac.authorization": "ClusterRole ClusterRoleBinding",
        "resource": "DeviceClass ResourceSlice",
        "scheduling": "PriorityClass",
        "storage": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    }.items()
    for name in names.split()
)
# Events expire by themselves. OpenShift serves each namespace a second time, as a Project with the same labels.
_NEVER_DELETED = ("Event", "Event.events.k8s.io", "Project.project.openshift.io")


@dataclass(frozen=True)
class Kind:
    api_version: str
    name: str
    plural: str
    namespaced: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def group_kind(self) -> str:
        return f"{self.name}.{self.group}".rstrip(".")

    @property
    def is_built_in(self) -> bool:
        return self.group in _BUILT_IN_GROUPS

    @property
    def resource(self) -> str:
        """`plural.group`, as RBAC errors spell it."""
        return f"{self.plural}.{self.group}".rstrip(".")

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        scope = ["namespaces", namespace] if self.namespaced and namespace else []
        parts = [urllib.parse.quote(part, safe="") for part in (*scope, self.plural, name, subresource) if part]
        return "/".join(["/apis" if self.group else "/api", self.api_version, *parts])

    def complete(self, item: Object) -> Object:
        """Return a list's item with its apiVersion and kind, which the server leaves out."""
        return {**item, "apiVersion": self.api_version, "kind": self.name}


EVENT = Kind("v1", "Event", "events")
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
POD = Kind("v1", "Pod", "pods")
SECRET = Kind("v1", "Secret", "secrets")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")


class NotServed(SetupError):
    """The cluster has no such kind."""


class _Served(NamedTuple):
    kind: Kind
    aliases: set[str]
    verbs: set[str]


class _Catalog(NamedTuple):
    served: list[_Served]  # In the server's order of preference.
    unavailable: list[str]


class Discovery:
    """The kinds that a cluster serves, named as kubectl names them. They are fetched on first use."""

    def __init__(self, client: Client, shared_with: "Discovery | None" = None) -> None:
        self._client = client
        self._cache: dict[str, _Catalog] = shared_with._cache if shared_with else {}

    def of(self, obj: Object) -> Kind:
        """Return the kind of an object, in the version that it is written in."""
        api_version, name = obj["apiVersion"], obj["kind"]
        same_name = [each.kind for each in self._catalog().served if each.kind.name == name]
        for kind in same_name:
            if kind.api_version == api_version:
                return kind
        if same_name:
            served = ", ".join(kind.api_version for kind in same_name)
            raise NotServed(f"The cluster serves {name} as {served}, not as {api_version}. Change the apiVersion.")
        in_group = [each.kind.name for each in self._catalog().served if each.kind.api_version == api_version]
        raise NotServed(
            f"The cluster does not serve {name} ({api_version}).{did_you_mean(name, in_group)} "
            "Install the operator that brings its CRD."
        )

    def named(self, text: str) -> Kind:
        """Return the kind meant by `pods`, `deploy` or `Job.batch`, in its preferred version."""
        if kind := self.served(text):
            return kind
        alias = text.lower().partition(".")[0]
        hint = did_you_mean(alias, {name for each in self._catalog().served for name in each.aliases} - {alias})
        raise NotServed(f"The cluster does not serve {text}.{hint} Install the operator that brings its CRD.")

    def served(self, text: str) -> Kind | None:
        """Like `named`, but return None if it is not served. `Deployment.v1.apps` asks for that version."""
        alias, _, group = text.lower().partition(".")
        for kind in (each.kind for each in self._catalog().served if alias in each.aliases):
            if group in ("", kind.group, f"{kind.api_version.rpartition('/')[2]}.{kind.group}"):
                return kind
        return None

    def version_of(self, text: str) -> str | None:
        """Return the preferred apiVersion of a kind, or None if the cluster does not serve it."""
        kind = self.served(text)
        return kind.api_version if kind else None

    def deletable(self) -> list[Kind]:
        """Return one version of every kind that a run can leave behind."""
        kinds: dict[str, Kind] = {}
        for each in self._catalog().served:
            if {"list", "watch", "delete"} <= each.verbs and each.kind.group_kind not in _NEVER_DELETED:
                kinds.setdefault(each.kind.resource, each.kind)
        return list(kinds.values())

    def unavailable_api_services(self) -> list[str]:
        """Return the names of the APIServices that do not answer. This needs no permission."""
        return self._catalog().unavailable

    def refresh(self) -> None:
        self._cache.clear()

    def _catalog(self) -> _Catalog:
        if catalog := self._cache.get("catalog"):
            return catalog
        documents = self._fetch_documents()
        if self._client.suspects_a_restart:  # A server answers before it is ready, and then leaves its CRDs out.
            with contextlib.suppress(ApiError):
                self._client.request("GET", "/readyz", accept="*/*", retry_seconds=3 * RESTART_SECONDS)
            documents = self._fetch_documents()
        return self._cache.setdefault("catalog", _parse_catalog(documents))

    def _fetch_documents(self) -> list[Object]:
        return map_concurrently(
            lambda root: self._client.json("GET", root, accept=f"{_AGGREGATED},application/json"), _ROOTS
        )


def _parse_catalog(documents: list[Object]) -> _Catalog:
    if any(document.get("kind") != "APIGroupDiscoveryList" for document in documents):
        raise SetupError("The cluster has no aggregated discovery. nightrig needs Kubernetes 1.27 or later.")
    catalog = _Catalog([], [])
    for group in (each for document in documents for each in document["items"]):
        name = group["metadata"].get("name", "")
        for version in group["versions"]:
            if version.get("freshness") == "Stale":
                catalog.unavailable.append(f"{version['version']}.{name}")
                continue
            api_version = f"{name}/{version['version']}".lstrip("/")
            for each in version.get("resources", []):
                if kind_name := each.get("responseKind", {}).get("kind"):
                    kind = Kind(api_version, kind_name, each["resource"], each["scope"] == "Namespaced")
                    aliases = {kind_name.lower(), kind.plural, *each.get("shortNames", [])}
                    catalog.served.append(_Served(kind, aliases, set(each.get("verbs") or [])))
    return catalog


@dataclass(frozen=True)
class Target:
    """One object by name, or a selection of one kind. `uids` exclude any other object of the same name."""

    kind: Kind
    namespace: str = ""
    name: str = ""
    labels: str = ""
    fields: str = ""
    uids: tuple[str, ...] = ()
    known_at: str = ""  # A resourceVersion at which the named object existed.

    @classmethod
    def of(cls, kind: Kind, obj: Object, default_namespace: str = "") -> "Target":
        return cls(
            kind,
            namespace=objects.namespace(obj) or default_namespace,
            name=objects.name(obj),
            uids=(objects.uid(obj),) if objects.uid(obj) else (),
            known_at=objects.version(obj),
        )

    @property
    def path(self) -> str:
        return self.kind.path(self.namespace)

    @property
    def query(self) -> dict[str, str]:
        fields = [f"metadata.name={self.name}" if self.name else "", self.fields]
        return {"labelSelector": self.labels, "fieldSelector": ",".join(filter(None, fields))}

    def includes(self, obj: Object) -> bool:
        return not self.uids or objects.uid(obj) in self.uids

    def __str__(self) -> str:
        if self.name:
            return f"{self.kind.name}/{self.name}"
        return f"{self.kind.plural} with {self.labels}" if self.labels else self.kind.plural
