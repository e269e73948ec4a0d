import pytest

from nightrig.rehearsal import roles

HOLDER = "ServiceAccount system/operator"
REFUSAL = (
    'operator logged: jobs.batch "a" is forbidden: User "system:serviceaccount:system:operator" cannot update '
    'resource "jobs/status" in API group "batch" in the namespace "team"'
)


def rule(verbs, resources, group="batch", **more):
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split(), **more}


def role(name, *rules, kind="ClusterRole", **metadata):
    return {"kind": kind, "metadata": {"name": name, **metadata}, "rules": list(rules)}


def binding(name, role_kind="ClusterRole", namespace=""):
    return {
        "kind": "RoleBinding" if namespace else "ClusterRoleBinding",
        "metadata": {"name": name, "namespace": namespace},
        "roleRef": {"kind": role_kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": "system", "name": "operator"}],
    }


def granting(*rules, name="main", namespace=""):
    return [role(name, *rules), binding(name, namespace=namespace)]


def changes(before, after):
    return [(each.holder, each.place, each.lost, each.gained) for each in roles.differences(before, after)]


def test_rules_that_are_only_rearranged_or_renamed_do_not_differ():
    after = [*granting(rule("get", "jobs cronjobs"), name="a"), *granting(rule("list", "cronjobs jobs"), name="b")]
    assert changes(granting(rule("get list", "jobs cronjobs")), after) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            rule("get list", "jobs/status"),
            rule("get patch", "jobs/status"),
            [("jobs.batch/status", ["list"], ["patch"])],
        ),
        (rule("get", "jobs"), rule("*", "jobs"), [("jobs.batch", [], ["*"])]),
        (rule("get", "*/status"), rule("get", "jobs/status"), [("*.batch/status", ["get"], [])]),
        (rule("get", "pods", ""), rule("get", "pods", "", resourceNames=["a"]), [("pods", ["get"], [])]),
        (
            {"verbs": ["get"], "nonResourceURLs": ["/metrics"]},
            {"verbs": ["get"], "nonResourceURLs": ["/m*"]},
            [("/m*", [], ["get"])],
        ),
    ],
)
def test_only_what_the_other_version_does_not_cover_is_listed(old, new, expected):
    assert changes(granting(old), granting(new)) == [(HOLDER, *each) for each in expected]


def test_a_permission_that_shrinks_to_one_namespace_is_lost():
    before, after = granting(rule("get", "jobs")), granting(rule("get", "jobs"), namespace="system")
    assert changes(before, after) == [(HOLDER, "jobs.batch", ["get"], [])]


def test_a_role_that_loses_its_binding_grants_nothing():
    kept = role("main", rule("get", "jobs"), kind="Role", namespace="system")
    assert changes([kept, binding("main", "Role", "system")], [kept]) == [
        (HOLDER, "jobs.batch in system", ["get"], []),
        ("Role main", "jobs.batch in system", [], ["get"]),
    ]


def test_aggregated_roles_and_the_clusters_own_roles_count():
    selectors = [{"matchExpressions": [{"key": "part", "operator": "In", "values": ["yes"]}]}]
    whole = [{**role("main"), "aggregationRule": {"clusterRoleSelectors": selectors}}, binding("main")]
    before = [*whole, role("part", rule("get", "jobs"), labels={"part": "yes"})]
    after = [*whole, role("part", rule("get", "jobs"), labels={"part": "no"}), binding("view")]
    assert changes(before, after) == [
        (HOLDER, "jobs.batch", ["get"], []),
        (HOLDER, "the cluster's ClusterRole view", [], ["all that it grants"]),
    ]


def test_a_refusal_is_traced_to_the_version_that_lacks_the_permission():
    without, with_it = granting(rule("update", "jobs")), granting(rule("update", "jobs jobs/status"))
    permission = f"update on jobs.batch/status to {HOLDER}"
    assert roles.explain_refusals([REFUSAL] * 2, without, without) == [f"Neither version's roles grant {permission}."]
    assert roles.explain_refusals([REFUSAL], with_it, without) == [
        f"The old version's roles grant {permission}, and the new version's do not."
    ]
    assert roles.explain_refusals([REFUSAL], without, with_it) == []
    assert roles.explain_refusals([REFUSAL.replace(":operator", ":other")], without, without) == []
