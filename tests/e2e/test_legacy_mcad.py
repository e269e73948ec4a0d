"""`mcad_mnist` against `v1beta1`, on a cluster of its own: both generations own the same CRD."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import clusters, legacy_mcad

OLD_GROUP, GROUP = "mcad.ibm.com", "workload.codeflare.dev"
# By history: the check that must fail, and what its report must say.
DECEPTIVE = {
    "failure-completionstatus-complete-failed": ("A5", "out of digits"),
    "same-name-in-other-namespace": ("A5", "no Job/mnist-"),
}
OTHERS = {
    "success-completionstatus": (None, ""),
    "failure-completionstatus-complete": ("A5", "out of digits"),
    "failure-no-completionstatus": ("A5", "out of digits"),
    "rejected-template": ("A4", "ItemCreationFailure"),
    "too-large": ("A4", "Insufficient resources"),
}


def replayed(cluster, nightrig, group, history):
    with clusters.new_namespace(cluster) as namespace:
        conf = json.dumps({"namespace": namespace} | ({"timeout": 20} if history == "too-large" else {}))
        run = nightrig.start("run", "mcad_mnist", "--kubeconfig", cluster.kubeconfig, "--conf", conf)
        try:
            wrapper = legacy_mcad.replay(cluster, group, namespace, history)
        finally:
            result = run.finish()
        assert wrapper["spec"]["resources"]["GenericItems"][0]["generictemplate"]["metadata"]["namespace"] == namespace
        assert clusters.leftovers(cluster, result.record("mcad_mnist")) == []
        return result


@pytest.fixture(scope="module")
def under_the_old_group(bare, nightrig_for_module):
    legacy_mcad.serve(bare, OLD_GROUP)
    result = replayed(bare, nightrig_for_module, OLD_GROUP, "success-no-completionstatus")
    legacy_mcad.serve(bare, GROUP)
    return result


def test_the_old_group_passes(under_the_old_group):
    assert under_the_old_group.code == 0
    assert under_the_old_group.record("mcad_mnist").checks[0].summary == f"{OLD_GROUP}/v1beta1"


@pytest.mark.usefixtures("under_the_old_group")
@pytest.mark.parametrize(
    "cases", [DECEPTIVE, pytest.param(OTHERS, marks=pytest.mark.soak)], ids=["deceptive", "others"]
)
def test_each_history_gets_its_verdict(bare, nightrig, cases):
    with ThreadPoolExecutor(len(cases)) as pool:
        results = list(pool.map(lambda history: replayed(bare, nightrig, GROUP, history), cases))
    for result, (check, words) in zip(results, cases.values(), strict=True):
        assert [step.check for step in result.record("mcad_mnist").problems] == ([check] if check else [])
        assert result.code == bool(check)
        assert words in result.output
