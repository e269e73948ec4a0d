"""Write the files in include/rbac from the platforms' declarations. `make rbac` runs this."""

import sys
from pathlib import Path

from nightrig import paths, platforms
from nightrig.platforms import READ, RbacRule

_COMMON = [
    RbacRule("", ["namespaces"], ["get"], "Preflight and K1 read the namespace."),
    RbacRule("", ["serviceaccounts"], ["get"], "Preflight looks for the objects that the profile names."),
    RbacRule("scheduling.k8s.io", ["priorityclasses"], ["get"], cluster_role_only=True),
    RbacRule(
        "",
        ["namespaces"],
        ["create", "list", "watch", "delete"],
        "A run creates its namespace, and waits for the service accounts in it.",
        cluster_role_only=True,
    ),
    RbacRule("", ["serviceaccounts"], ["list", "watch"], cluster_role_only=True),
    RbacRule(
        "authorization.k8s.io",
        ["localsubjectaccessreviews"],
        ["create"],
        "On OpenShift: whether a pod's service account may run it as its image's own user.",
    ),
    RbacRule("apps", ["deployments", "replicasets"], READ, "The evidence, and the operators' own state and logs."),
    RbacRule("", ["events", "pods"], READ),
    RbacRule("", ["pods/log"], ["get"]),
    RbacRule("", ["pods"], ["create", "patch", "delete"], "Only for your own scenarios: HttpProbeOperator's pod."),
    RbacRule("", ["pods/exec"], ["get", "create"], "Only for your own scenarios: ExecOperator."),
    RbacRule(
        "",
        ["persistentvolumes"],
        ["list", "watch"],
        "The cleanup waits for its claims' volumes.",
        cluster_role_only=True,
    ),
]

_NOTICE = "# `make rbac` writes this file from the platforms' declarations. Do not edit it.\n"

_CLUSTER = """\
# The larger size: each run makes a namespace of its own, and every check applies.
#   kubectl apply --filename cluster.yaml
# RBAC cannot be limited to namespaces that do not exist yet, so these rules hold everywhere, reading Secrets included.
# Where that is too much, use namespace.yaml.
apiVersion: v1
kind: Namespace
metadata:
  name: nightrig
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nightrig
  namespace: nightrig
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nightrig
rules:
RULES
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nightrig
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nightrig}
subjects:
  - {kind: ServiceAccount, name: nightrig, namespace: nightrig}
"""

_NAMESPACE = """\
# The smaller size: one Role in one namespace, which a profile then names.
#   kubectl apply --namespace NAMESPACE --filename namespace.yaml
# Apart from the platforms' own kinds, it has nothing that the stock `admin` role lacks.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nightrig
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nightrig
rules:
RULES
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nightrig
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nightrig}
subjects:
  - {kind: ServiceAccount, name: nightrig}
"""


def rules(*, for_cluster_role: bool) -> str:
    """Return the rules as YAML, in a section for each platform."""
    sections = []
    for title, declared in [("Every scenario", _COMMON), *((spec.name, spec.rbac) for spec in platforms.specs())]:
        lines = [line for rule in declared if for_cluster_role or not rule.cluster_role_only for line in _lines(rule)]
        if lines:
            sections.append("\n".join([f"  # == {title} ==", *lines]))
    return "\n\n".join(sections)


def _lines(rule: RbacRule) -> list[str]:
    resources, verbs = ", ".join(rule.resources), ", ".join(rule.verbs)
    line = f'  - {{apiGroups: ["{rule.group}"], resources: [{resources}], verbs: [{verbs}]}}'
    return [f"  # {rule.reason}", line] if rule.reason else [line]


def main(folder: Path) -> None:
    (folder / "cluster.yaml").write_text(_NOTICE + _CLUSTER.replace("RULES", rules(for_cluster_role=True)))
    (folder / "namespace.yaml").write_text(_NOTICE + _NAMESPACE.replace("RULES", rules(for_cluster_role=False)))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else paths.include() / "rbac")
