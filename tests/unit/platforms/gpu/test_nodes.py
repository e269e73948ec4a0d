import pytest

from nightrig.errors import CheckFailed, NotApplicable
from nightrig.platforms.gpu import manifests, nodes
from nightrig.profiles import tailoring
from nightrig.profiles.model import Settings
from tests.support.gpu_nodes import RESOURCE, node

PARAMS = {"image": "torch", "resource": RESOURCE, "device": "cuda", "gpus": 1, "runtime_class": None}


def tainted(key, effect="NoSchedule"):
    return node("a", taints=[{"key": key, "effect": effect}])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (node("a"), None),
        (tainted("team", "PreferNoSchedule"), None),
        (None, NotApplicable),
        (node("a", unschedulable=True, ready=False), NotApplicable),
        (tainted("team"), NotApplicable),
        (tainted(RESOURCE, "NoExecute"), NotApplicable),
        (tainted("node.kubernetes.io/disk-pressure"), CheckFailed),
        (node("a", ready=False), CheckFailed),
        (node("a", ready=None), CheckFailed),
        (node("a", allocatable=0), CheckFailed),
    ],
)
def test_a_node_is_probed_left_alone_or_broken(given, expected):
    error = nodes.obstacle(given, manifests.Pods(PARAMS, "run").probe("a", 1)["spec"]["tolerations"], RESOURCE)
    assert (error and type(error)) is expected


def test_gpus_are_counted_as_the_scheduler_counts_them():
    def pod(containers, inits=(), phase="Running", **more):
        lists = [[{"resources": {"limits": {RESOURCE: str(n)}}, **more} for n in each] for each in (containers, inits)]
        return {"spec": {"containers": lists[0], "initContainers": lists[1]}, "status": {"phase": phase}}

    pods = [pod([1, 2]), pod([1], [4]), pod([1], [1], restartPolicy="Always"), pod([8], phase="Succeeded")]
    assert [nodes.in_use([each], RESOURCE) for each in pods] == [3, 4, 2, 0]


def test_a_node_whose_gpus_became_mig_devices_has_not_withdrawn_them():
    empty, split = node("a", gpus=0), node("b", gpus=0)
    split["status"]["capacity"]["nvidia.com/mig-1g.10gb"] = "7"
    assert [nodes.has_withdrawn(each, RESOURCE) for each in (empty, split, node("c"))] == [True, False, False]


def test_no_profile_makes_a_probe_preempt():
    site = Settings(priority_class="urgent", labels={"kueue.x-k8s.io/queue-name": "nightly", "team": "ml"})
    priority_class, *pods = [tailoring.tailored(site, each) for each in manifests.examples(PARAMS, "run")]
    assert (priority_class["preemptionPolicy"], len(pods)) == ("Never", 3)
    for pod in pods:
        assert pod["spec"]["priorityClassName"] == priority_class["metadata"]["name"]
        assert pod["metadata"]["labels"].keys() == {"sidecar.istio.io/inject", "team"}
        assert "nodeName" not in pod["spec"]
