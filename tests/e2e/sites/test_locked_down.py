"""The scenarios under the shipped RBAC, Pod Security `restricted` and a ResourceQuota."""

import contextlib
import itertools
import json

import pytest
import yaml

from nightrig import platforms
from nightrig.platforms.katib.spec import INJECTION_LABEL
from nightrig.profiles.model import DEFAULT_SCENARIOS
from tests.support import clusters, site
from tests.support.breaking.experiments import experiment

DECLARED_GROUPS = {rule.group for spec in platforms.specs() for rule in spec.rbac}
OPERATORS_GROUPS = {group for group in DECLARED_GROUPS if "." in group and not group.endswith(".k8s.io")}
NEVER_APPLICABLE = {"katib_e2e": {"K14"}}  # `restricted` refuses Katib's early-stopping container.


def grants(rules):
    triples = (itertools.product(each["apiGroups"], each["resources"], each["verbs"]) for each in rules)
    return set(itertools.chain(*triples))


@pytest.fixture
def namespace(sandbox):
    with site.locked_down_namespace(sandbox) as name:
        yield name


@pytest.fixture
def as_tenant(sandbox, namespace, tmp_path):
    return ["--kubeconfig", site.under_the_role(sandbox, namespace, tmp_path)]


def test_the_role_has_nothing_that_the_stock_admin_lacks_but_the_operators_kinds(sandbox):
    (role,) = [
        each for each in yaml.safe_load_all((site.RBAC / "namespace.yaml").read_text()) if each["kind"] == "Role"
    ]
    stock = grants(clusters.get(sandbox, "clusterrole", "admin")["rules"])
    assert {group for group, _, _ in grants(role["rules"]) - stock} <= OPERATORS_GROUPS


def test_doctor_says_for_each_scenario_what_is_missing_and_creates_nothing(
    sandbox, nightrig, namespace, as_tenant, tmp_path
):
    sandbox.kubectl("label", "namespace", namespace, f"{INJECTION_LABEL}-")
    rules = clusters.get(sandbox, "-n", namespace, "role/nightrig")["rules"]
    fewer = json.dumps({"rules": [each for each in rules if "appwrappers" not in each["resources"]]})
    sandbox.kubectl("patch", "-n", namespace, "role/nightrig", "--type=merge", "--patch", fewer)
    before = sandbox.kubectl("get", "-n", namespace, "all,configmaps,secrets", "-oname")
    absent = {"pull_secrets": "absent", "priority_class": "absent"}

    result = nightrig("doctor", *site.profile(tmp_path, namespace=namespace, **absent), *as_tenant)

    assert result.code == 2
    sections = result.output.replace("\n        ", " | ").splitlines()
    said = {each.split()[1].removesuffix("__site"): each for each in sections}
    assert {name for name, text in said.items() if text.startswith("MISSING")} == {"katib_e2e", "mcad_mnist"}
    assert said.keys() == {"settings", "janitor", *DEFAULT_SCENARIOS}
    assert f"kubectl label --overwrite namespace {namespace} {INJECTION_LABEL}=enabled" in said["katib_e2e"]
    assert "resources: [appwrappers], verbs: [create" in said["mcad_mnist"]
    assert site.POD_STATUS in said["mpijob_lifecycle"]
    assert "There is no Secret/absent" in said["parallel_search"]
    assert "Check yourself that there is PriorityClass/absent" in said["parallel_search"]
    assert sandbox.kubectl("get", "-n", namespace, "all,configmaps,secrets", "-oname") == before


OPTIONAL = """
from nightrig import ApplyOperator, scenario

@scenario(checks={"O1": "A ConfigMap is accepted", "O2": "A quota is accepted"})
def optional():
    for check, kind in (("O1", "ConfigMap"), ("O2", "ResourceQuota")):
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "optional"}}
        ApplyOperator(task_id=check, check=check, manifest=manifest, if_permitted=True)

optional()
"""


def test_an_optional_object_that_the_role_may_not_create_is_not_applicable(nightrig, namespace, as_tenant, tmp_path):
    (tmp_path / "optional.py").write_text(OPTIONAL)
    result = nightrig("run", "optional.py", "--conf", json.dumps({"namespace": namespace}), *as_tenant)
    assert (result.code, result.statuses("optional")) == (0, {"O1": "passed", "O2": "not_applicable"})
    assert "resources: [resourcequotas], verbs: [create" in result.record("optional").checks[1].summary


@pytest.mark.soak
def test_every_scenario_passes_under_the_role(sandbox, nightrig, namespace, as_tenant, tmp_path):
    flags = [*site.profile(tmp_path, namespace=namespace, timeout=900), *as_tenant]
    result = nightrig("run", *DEFAULT_SCENARIOS, "janitor", *flags)
    assert result.code == 0
    for name in DEFAULT_SCENARIOS:
        record = result.record(f"{name}__site")
        assert site.never_passed(record) == {**NEVER_APPLICABLE, "mpijob_lifecycle": site.NEEDS_POD_STATUS}.get(
            name, set()
        )
        assert set(clusters.leftovers(sandbox, record)) <= site.SITES_OWN


@pytest.mark.soak
def test_every_scenario_passes_whole_under_the_cluster_role(sandbox, nightrig, tmp_path):
    settings = {"namespace_labels": site.RESTRICTED, "timeout": 900, "params": {"parallel_search": {"workers": None}}}
    with site.under_the_cluster_role(sandbox, tmp_path) as kubeconfig:
        result = nightrig(
            "run", *DEFAULT_SCENARIOS, "janitor", *site.profile(tmp_path, **settings), "--kubeconfig", kubeconfig
        )
    assert result.code == 0
    for name in DEFAULT_SCENARIOS:
        record = result.record(f"{name}__site")
        assert site.never_passed(record) == NEVER_APPLICABLE.get(name, set())
        assert all(each.images for each in record.platform.controllers)
        assert clusters.leftovers(sandbox, record) == []


@pytest.mark.soak
def test_without_the_nodes_a_search_on_each_is_not_applicable(nightrig, namespace, as_tenant, tmp_path):
    flags = [*site.profile(tmp_path, namespace=namespace), *as_tenant]
    result = nightrig("run", "parallel_search", "--conf", '{"workers": null}', *flags)
    assert result.code == 0
    for check in result.record("parallel_search__site").checks:
        assert (check.status, "resources: [nodes], verbs: [list]" in check.summary) == ("not_applicable", True)


@contextlib.contextmanager
def katib_config_without(sandbox, setting):
    """As Katib ships. Its controller reads `init` only when it starts."""

    def use(text):
        patch = json.dumps({"data": {"katib-config.yaml": text}})
        sandbox.kubectl("patch", "-n", "kubeflow", "configmap/katib-config", "--type=merge", "--patch", patch)
        sandbox.kubectl("delete", "-n", "kubeflow", "pods", "-l", "katib.kubeflow.org/component=controller")
        sandbox.kubectl("rollout", "status", "-n", "kubeflow", "deployment/katib-controller", "--timeout=300s")

    ours = clusters.get(sandbox, "-n", "kubeflow", "configmap/katib-config")["data"]["katib-config.yaml"]
    config = yaml.safe_load(ours)
    for section in (config["init"]["controller"], *config["runtime"]["suggestions"]):
        section.pop(setting, None)
    use(yaml.safe_dump(config))
    try:
        yield
    finally:
        use(ours)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("setting", "cure"),
    [
        ("securityContext", "set runtime.suggestions[].securityContext"),
        ("injectSecurityContext", "set init.controller.injectSecurityContext to true"),
    ],
)
def test_where_katibs_own_pods_are_refused_the_failure_quotes_the_event_and_names_the_setting(
    sandbox, nightrig, namespace, as_tenant, tmp_path, setting, cure
):
    limited = {"resources": {"limits": {"cpu": "100m", "memory": "64Mi"}}}
    (tmp_path / "plain.yaml").write_text(*experiment("plain", container=limited).values())
    conf = json.dumps({"experiments": "plain.yaml", "namespace": namespace})
    with katib_config_without(sandbox, setting):
        result = nightrig("run", "katib_e2e", "--conf", conf, *as_tenant)
    (step,) = result.record("katib_e2e").problems
    assert (result.code, step.check) == (1, "K3")
    for said in (cure, "Warning FailedCreate", 'violates PodSecurity "restricted'):
        assert said in step.summary
