"""Which volumes a run has caused."""

from types import SimpleNamespace

import pytest

from nightrig.kube import volumes


def volume(name):
    metadata = {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": "disks.test"}}
    return {"metadata": metadata, "spec": {"claimRef": {"uid": "2222", "namespace": "run"}}}


@pytest.mark.parametrize(("claims", "namespaces"), [([{"metadata": {"uid": "2222"}}], []), ([], ["run"])])
def test_a_retained_volume_that_a_claim_only_bound_is_not_the_runs(claims, namespaces):
    dataset, scratch = volume("pvc-1111"), volume("pvc-2222")
    cluster = SimpleNamespace(iter_objects=lambda target: [dataset, scratch])
    assert volumes.provisioned(cluster, claims, namespaces) == [scratch]
