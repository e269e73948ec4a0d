"""The differences between what two versions' roles permit, however the rules are written."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from nightrig.kube import objects
from nightrig.kube.objects import Object, get_in

_FORBIDDEN = re.compile(
    r'User "system:serviceaccount:(?P<home>[^:"]+):(?P<account>[^"]+)" cannot (?P<verb>\w+) resource '
    r'"(?P<resource>[^"]+)" in API group "(?P<group>[^"]*)"(?: in the namespace "(?P<namespace>[^"]+)")?'
)


class RoleChange(BaseModel):
    """The verbs that one holder has gained or lost on one resource."""

    holder: str  # The subject of a binding, or a role that the manifests bind to nobody.
    resource: str
    namespace: str = ""  # Empty for the whole cluster.
    gained: list[str] = []
    lost: list[str] = []

    @property
    def place(self) -> str:
        return f"{self.resource} in {self.namespace}" if self.namespace else self.resource


class _Permission(NamedTuple):
    verb: str
    group: str
    resource: str  # Or a URL, or a role that the cluster defines.
    name: str = ""
    namespace: str = ""

    @property
    def target(self) -> str:
        resource, slash, subresource = self.resource.partition("/")
        text = f"{resource}.{self.group}{slash}{subresource}" if self.group else self.resource
        return f"{text} named {self.name}" if self.name else text

    def covers(self, other: "_Permission") -> bool:
        """Whether it permits all that the other does, by RBAC's rules."""
        if other.resource.startswith("/"):
            is_prefix = self.resource.endswith("*") and other.resource.startswith(self.resource[:-1])
            has_resource = is_prefix or self.resource == other.resource
        else:
            has_resource = self.resource in ("*", other.resource, f"*/{other.resource.partition('/')[2]}")
        return (
            has_resource
            and self.verb in ("*", other.verb)
            and self.group in ("*", other.group)
            and self.name in ("", other.name)
            and self.namespace in ("", other.namespace)
        )


def differences(before: Sequence[Object], after: Sequence[Object]) -> list[RoleChange]:
    """Compare the permissions that two versions' objects grant. Losses come first."""
    old, new = _permissions(before), _permissions(after)
    changes: dict[tuple[str, str, str], RoleChange] = {}

    def change_of(holder: str, permission: _Permission) -> RoleChange:
        blank = RoleChange(holder=holder, resource=permission.target, namespace=permission.namespace)
        return changes.setdefault((holder, blank.resource, blank.namespace), blank)

    for holder in old.keys() | new.keys():
        for each in _not_covered(old[holder], new[holder]):
            change_of(holder, each).lost.append(each.verb)
        for each in _not_covered(new[holder], old[holder]):
            change_of(holder, each).gained.append(each.verb)
    return sorted((changes[key] for key in sorted(changes)), key=lambda each: not each.lost)


def explain_refusals(texts: Iterable[str], before: Sequence[Object], after: Sequence[Object]) -> list[str]:
    """Return which versions grant each permission that the texts quote as forbidden to a service account of theirs."""
    old, new = _permissions(before), _permissions(after)
    explanations = []
    for found in (each for text in texts for each in _FORBIDDEN.finditer(text)):
        holder = f"ServiceAccount {found['home']}/{found['account']}"
        wanted = _Permission(found["verb"], found["group"], found["resource"], namespace=found["namespace"] or "")
        if not (old[holder] or new[holder]) or not _not_covered([wanted], new[holder]):
            continue
        permission = f"{wanted.verb} on {wanted.target} to {holder}"
        explanations.append(
            f"Neither version's roles grant {permission}."
            if _not_covered([wanted], old[holder])
            else f"The old version's roles grant {permission}, and the new version's do not."
        )
    return list(dict.fromkeys(explanations))


def _not_covered(wanted: Iterable[_Permission], held: set[_Permission]) -> list[_Permission]:
    return sorted(each for each in set(wanted) - held if not any(one.covers(each) for one in held))


def _permissions(found: Sequence[Object]) -> defaultdict[str, set[_Permission]]:
    """Return each holder's permissions."""
    roles = {
        (each["kind"], objects.namespace(each) if each["kind"] == "Role" else "", objects.name(each)): each
        for each in found
        if each["kind"] in ("Role", "ClusterRole")
    }
    held: defaultdict[str, set[_Permission]] = defaultdict(set)
    unbound = dict(roles)
    for binding in (each for each in found if each["kind"] in ("RoleBinding", "ClusterRoleBinding")):
        namespace = objects.namespace(binding) if binding["kind"] == "RoleBinding" else ""
        kind, name = str(get_in(binding, "roleRef", "kind")), str(get_in(binding, "roleRef", "name"))
        key = (kind, namespace if kind == "Role" else "", name)
        unbound.pop(key, None)
        if key in roles:
            granted = set(_granted(roles[key], found, namespace))
        else:
            granted = {_Permission("all that it grants", "", f"the cluster's {kind} {name}", namespace=namespace)}
        for subject in binding.get("subjects") or []:
            held[_subject(subject, namespace)] |= granted
    for (kind, namespace, name), role in unbound.items():
        held[f"{kind} {name}"] |= set(_granted(role, found, namespace))
    return held


def _subject(subject: Object, namespace: str) -> str:
    home = f"{subject.get('namespace') or namespace}/" if subject.get("kind") == "ServiceAccount" else ""
    return f"{subject.get('kind')} {home}{subject.get('name')}"


def _granted(role: Object, found: Sequence[Object], namespace: str) -> Iterator[_Permission]:
    for rule in _rules(role, found):
        verbs, names = rule.get("verbs") or [], rule.get("resourceNames") or [""]
        for parts in itertools.product(verbs, rule.get("apiGroups") or [], rule.get("resources") or [], names):
            yield _Permission(parts[0], parts[1], parts[2], parts[3], namespace)
        for verb, url in itertools.product(verbs, rule.get("nonResourceURLs") or []):
            yield _Permission(verb, "", url)


def _rules(role: Object, found: Sequence[Object]) -> list[Object]:
    """Return the role's rules. An aggregated role has those of the roles that it selects, in place of its own."""
    selectors = get_in(role, "aggregationRule", "clusterRoleSelectors")
    if selectors is None:
        return role.get("rules") or []
    others = [each for each in found if each["kind"] == "ClusterRole" and each is not role]
    selected = [each for each in others if any(_selects(selector, each) for selector in selectors)]
    return [rule for each in selected for rule in _rules(each, others)]


def _selects(selector: Object, role: Object) -> bool:
    labels = role["metadata"].get("labels") or {}

    def holds(expression: Object) -> bool:
        key, operator = expression["key"], expression["operator"]
        matches = labels.get(key) in (expression.get("values") or []) if operator.endswith("In") else key in labels
        return matches == (operator in ("In", "Exists"))

    has_labels = (selector.get("matchLabels") or {}).items() <= labels.items()
    return has_labels and all(map(holds, selector.get("matchExpressions") or []))
