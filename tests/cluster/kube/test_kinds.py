from nightrig import platforms
from nightrig.kube.api import kubeconfig
from nightrig.kube.api.kinds import CLUSTER_SCOPED


def test_the_kinds_that_we_take_to_have_no_namespace_are_those_of_discovery(sandbox):
    declared = {*CLUSTER_SCOPED, *(kind for spec in platforms.specs() for kind in spec.cluster_scoped_kinds)}
    served = kubeconfig.open_cluster(sandbox.kubeconfig).kinds.deletable()
    assert [kind.group_kind for kind in served if kind.namespaced and kind.group_kind in declared] == []
    built_in = [kind for kind in served if not kind.group or kind.group.endswith(".k8s.io")]
    assert {kind.group_kind for kind in built_in if not kind.namespaced} <= declared
