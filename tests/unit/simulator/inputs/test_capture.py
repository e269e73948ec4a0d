import codecs
import json
import re
import uuid
from pathlib import Path

import pytest
import yaml

from nightrig.simulator import Node, Pod, inputs
from nightrig.simulator.policies import POLICIES

ALIBABA = "alibabacloud.com/"


def node(name, labels=None, **room):
    metadata = {"name": name, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": room}}


def container(gpus=0, **requests):
    limits = {"nvidia.com/gpu": str(gpus)} if gpus else {}
    return {"name": "main", "image": "unused", "resources": {"requests": requests, "limits": limits}}


def pod(name, *containers, metadata=None, phase="Running", **spec):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "team", **(metadata or {})},
        "spec": {"containers": list(containers), **spec},
        "status": {"phase": phase},
    }


SHARE = {ALIBABA + "gpu-count": "1", ALIBABA + "gpu-milli": "250", ALIBABA + "gpu-card-model": "T4|P4"}
A100 = {"nvidia.com/gpu.product": "A100"}
OBJECTS = [
    node("big", A100, cpu="63500m", memory="263921516Ki", **{"nvidia.com/gpu": "4"}),
    node("shared", {ALIBABA + "gpu-card-model": "T4"}, cpu="16", memory="64Gi", **{ALIBABA + "gpu-count": "2"}),
    pod("train", container(2, cpu="1.5", memory="1e9"), container(cpu="250m"), nodeName="big", nodeSelector=A100),
    pod("infer", container(cpu="2", memory="1G"), metadata={"annotations": SHARE | {"note": "🙂"}}, nodeName="shared"),
    pod("queued", container(2, cpu="4", memory="0.5Gi"), phase="Pending"),
    pod("done", container(4), nodeName="big", phase="Succeeded"),
    pod(
        "exporter",
        container(cpu="500m", memory="1Gi"),
        metadata={"ownerReferences": [{"kind": "DaemonSet"}]},
        nodeName="shared",
    ),
]
LIST = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}
TRACE = (
    [Node("big", 63_500, 257_735, 4, "A100"), Node("shared", 15_500, 64_512, 2, "T4")],
    [
        Pod("team/infer", 2000, 954, 1, 250, "T4|P4"),
        Pod("team/queued", 4000, 512, 2, 1000),
        Pod("team/train", 1750, 954, 2, 1000, "A100"),
    ],
)


@pytest.fixture
def capture(cli):
    def run(content, *flags, expect=0):
        Path("saved").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return cli("traces", "capture", "saved", *flags, expect=expect)

    return run


def captured():
    return inputs.read_cluster(Path("capture"))


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(LIST, indent="\t").encode(),
        codecs.BOM_UTF16_LE + json.dumps(LIST, indent=4).replace("\n", "\r\n").encode("utf-16-le"),
        "\n".join(map(json.dumps, OBJECTS)).encode(),
        yaml.safe_dump(LIST).encode("utf-8-sig"),
        yaml.safe_dump_all(reversed(OBJECTS)).encode(),
    ],
    ids=["json", "from PowerShell", "appended", "yaml", "documents"],
)
def test_every_form_of_saved_output_gives_the_same_trace(capture, content):
    printed = capture(content).out
    assert captured() == TRACE
    assert "3, without 1 finished and 1 daemon pods" in printed
    assert "6, with 2.25 allocated and 2 pending" in printed


def sidecar(cpu):
    return container(cpu=cpu) | {"restartPolicy": "Always"}


@pytest.mark.parametrize(
    ("spec", "cpu", "gpus"),
    [
        ({"initContainers": [container(cpu="1"), container(cpu="1500m")]}, 2000, 1),
        ({"initContainers": [container(2, cpu="3"), container(cpu="1")]}, 3000, 2),
        ({"initContainers": [sidecar("1"), container(cpu="1")]}, 3000, 1),
        ({"initContainers": [sidecar("1"), container(cpu="4")]}, 5000, 1),
        ({"initContainers": [container(cpu="4"), sidecar("1")]}, 4000, 1),
        ({"initContainers": [container(cpu="4")], "overhead": {"cpu": "250m"}}, 4250, 1),
        ({"resources": {"requests": {"cpu": "6"}}}, 6000, 1),
        ({"resources": {"limits": {"cpu": "6"}}}, 2000, 1),
    ],
)
def test_requests_are_counted_as_kubernetes_counts_them(capture, spec, cpu, gpus):
    capture({"kind": "List", "items": [OBJECTS[0], pod("p", container(1, cpu="2"), **spec)]})
    assert [(each.cpu_milli, each.num_gpu) for each in captured()[1]] == [(cpu, gpus)]


@pytest.mark.parametrize(
    ("selector", "spec", "warned"),
    [
        ({"pool": "large"}, "A100", False),
        ({"os": "linux"}, "", False),
        ({"zone": "b"}, "T4", True),
        ({"zone": "c"}, "absent", False),
    ],
)
def test_a_selector_becomes_the_models_that_it_selects(capture, caplog, selector, spec, warned):
    room = {"cpu": "8", "memory": "1Gi", "nvidia.com/gpu": "1"}
    nodes = [
        node(name, {"nvidia.com/gpu.product": model, "pool": pool, "zone": zone, "os": "linux"}, **room)
        for name, model, pool, zone in (
            ("x", "A100", "large", "a"),
            ("y", "T4", "small", "a"),
            ("z", "T4", "small", "b"),
        )
    ]
    capture(LIST | {"items": [pod("p", container(1), nodeSelector=selector), *nodes]})
    assert (captured()[1][0].gpu_spec, "nodeSelector" in caplog.text) == (spec, warned)


def test_an_anonymous_capture_has_the_sizes_and_none_of_the_names(capture):
    capture(LIST, "--anonymize")
    text = "".join(path.read_text() for path in Path("capture").iterdir())
    assert not re.search("big|shared|team|train|infer|queued", text)
    for ours, original in zip(captured(), TRACE, strict=True):
        assert [each[1:] for each in ours] == sorted(each[1:] for each in original)


def test_what_a_trace_cannot_hold_is_named(capture, caplog):
    odd = pod("odd", container(**{"nvidia.com/mig-1g.5gb": "1"}), nodeSelector={"zone": "a"}, affinity={"x": 1})
    capture(LIST | {"items": [*OBJECTS, odd]})
    for what in ("affinity", "nodeSelector", "the resource nvidia.com/mig-1g.5gb"):
        assert f"saved: Pod 'team/odd': {what}" in caplog.text


@pytest.mark.slow
def test_its_sweep_says_how_many_more_gpus_each_policy_would_have_allocated(capture, cli):
    assert "nightrig sweep capture/sweep.yaml" in capture(LIST).out
    cli("sweep", "capture/sweep.yaml", "--out", "out")
    page = Path("out/report.html").read_text()
    assert "More GPUs than captured" in page
    rows = re.findall(r"<td>([\d.]+) ± [^<]*</td><td>[^<]*</td><td>([+-][\d.]+)</td>", page)
    assert len(rows) == len(POLICIES)
    for percent, more in rows:
        assert float(more) == pytest.approx(6 * float(percent) / 100 - 2.25, abs=0.06)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "saved: there are no nodes"),
        (b"NAME   STATUS\nbig    Ready\n", "saved:1: this is not a Kubernetes object; save the output of `kubectl get"),
        (json.dumps(LIST, indent=1)[:200].encode(), r"saved:\d+: not valid JSON"),
        (OBJECTS[0], "there are no running or pending pods"),
        (LIST | {"items": OBJECTS * 2}, "the Node 'big' is there twice"),
        (pod("p", container(cpu="lots")), "saved: Pod 'team/p': cpu is 'lots'; write an amount"),
        (yaml.safe_dump(pod("p", container(cpu="-1"))).encode(), "saved:13: cpu is '-1'"),
    ],
)
def test_bad_input_is_refused_with_its_place(capture, content, message):
    assert re.search(message, capture(content, expect=2).err)
    assert not Path("capture").exists()


def test_it_reads_no_cluster_unless_told_which(cli):
    assert "give either --kubeconfig" in cli("traces", "capture", expect=2).err
    assert "absent: cannot read it" in cli("traces", "capture", "--kubeconfig", "absent", expect=2).err


@pytest.fixture
def namespace(sandbox):
    name = f"capture-{uuid.uuid4().hex[:8]}"
    sandbox.kubectl("create", "namespace", name)
    sandbox.kubectl("wait", "--for=create", "serviceaccount/default", "-n", name)
    yield name
    sandbox.kubectl("delete", "namespace", name, "--wait=false")


def test_a_live_cluster_gives_what_its_saved_output_gives(sandbox, namespace, cli, monkeypatch):
    monkeypatch.setattr("nightrig.kube.api.cluster.PAGE_SIZE", 2)
    waiting = {"schedulerName": "nobody", "initContainers": [sidecar("0.1") | {"name": "side"}]}
    for each in (
        pod("whole", container(2, cpu="1.5", memory="1e9"), metadata={"namespace": namespace}, **waiting),
        pod("share", container(memory="1.5Gi"), metadata={"namespace": namespace, "annotations": SHARE}, **waiting),
    ):
        sandbox.kubectl("create", "-f-", stdin=json.dumps(each))
    sources = {"live": ("--kubeconfig", sandbox.kubeconfig), "json": ("saved.json",), "yaml": ("saved.yaml",)}
    for form in ("json", "yaml"):
        Path(f"saved.{form}").write_text(sandbox.kubectl("get", "nodes,pods", "-A", "-o", form))
    node_names = sandbox.kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}").split()
    for folder, source in sources.items():
        printed = cli("traces", "capture", *source, "--out", folder).out
        assert ("has no Kueue" if folder == "live" else "has no ClusterQueue") in printed
        nodes, pods = inputs.read_cluster(Path(folder))
        assert [each.name for each in nodes if each.cpu_milli and each.memory_mib] == node_names
        assert [each for each in pods if each.name.startswith(namespace)] == [
            Pod(f"{namespace}/share", 100, 1536, 1, 250, "T4|P4"),
            Pod(f"{namespace}/whole", 1600, 954, 2, 1000),
        ]


def test_credentials_that_may_not_list_are_explained(sandbox, namespace, cli):
    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": sandbox.kubectl("create", "token", "default", "-n", namespace).strip()}
    Path("limited").write_text(yaml.safe_dump(config))
    error = cli("traces", "capture", "--kubeconfig", "limited", expect=2).err
    assert re.search("limited: cannot list nodes: .*; use credentials that may list nodes", error)


def test_an_odd_node_or_pod_is_left_out_with_a_warning(capture, caplog):
    odd = [
        node("huge", cpu="1", memory="1Gi", **{"nvidia.com/gpu": "96"}),
        node("sizeless"),
        pod("on-huge", container(1), nodeName="huge"),
        pod("lots", container(cpu="lots")),
    ]
    capture(LIST | {"items": [*odd, *OBJECTS]})
    assert captured() == TRACE
    for warning in ("Node 'huge': gpu is 96", "Node 'sizeless': the node's size", "Pod 'team/lots': cpu is 'lots'"):
        assert warning in caplog.text


GPU, SHARED, NVIDIA = "nvidia.com/gpu", "nvidia.com/gpu.shared", "nvidia.com/"


def gpu_node(name, room, labels=None, hami=None):
    made = node(
        name, {NVIDIA + key: str(value) for key, value in (labels or {}).items()}, cpu="64", memory="256Gi", **room
    )
    made["metadata"]["annotations"] = {"hami.io/node-nvidia-register": hami} if hami else {}
    return made


def asking(**amounts):
    return {"name": "main", "resources": {"limits": {NVIDIA + key: str(value) for key, value in amounts.items()}}}


SLICED = gpu_node("n", {GPU: "96"}, {"gpu.count": 8, "gpu.replicas": 12, "gpu.product": "T4-SHARED"})
RENAMED = gpu_node("n", {GPU: "0", SHARED: "8"}, {"gpu.count": 2, "gpu.replicas": 4, "gpu.product": "L4"})
HAMI_CARD = "GPU-0,10,24576,100,NVIDIA-NVIDIA A10,0,true:"
HAMI = gpu_node("n", {GPU: "80"}, hami=HAMI_CARD * 8)
HAMI_JSON = [{"count": 10, "devmem": 16000, "devcore": 100, "type": "Tesla T4", "health": ok} for ok in (True, False)]


@pytest.mark.parametrize(
    ("host", "containers", "cards", "share"),
    [
        (SLICED, [asking(gpu=1)], (8, "T4-SHARED"), (1, 83)),
        (SLICED, [asking(gpu=2), asking(gpu=1)], (8, "T4-SHARED"), (1, 249)),
        (SLICED, [asking(gpu=24)], (8, "T4-SHARED"), (2, 1000)),
        (RENAMED, [asking(**{"gpu.shared": 1})], (2, "L4"), (1, 250)),
        (gpu_node("n", {GPU: "8"}, {"gpu.count": 2, "gpu.replicas": 1}), [asking(gpu=1)], (2, ""), (1, 250)),
        (gpu_node("n", {GPU: "4"}, {"gpu.count": 4, "gpu.replicas": 4}), [asking(gpu=1)], (4, ""), (1, 1000)),
        (HAMI, [asking(gpu=1, gpumem=6000, gpucores=25)], (8, "NVIDIA-A10"), (1, 250)),
        (HAMI, [asking(gpumem=12288, gpucores=25)], (8, "NVIDIA-A10"), (1, 500)),
        (HAMI, [asking(gpu=1, gpumem=100)], (8, "NVIDIA-A10"), (1, 100)),
        (HAMI, [asking(gpu=1, **{"gpumem-percentage": 30})], (8, "NVIDIA-A10"), (1, 300)),
        (HAMI, [asking(gpu=2, gpucores=10)], (8, "NVIDIA-A10"), (2, 1000)),
        (gpu_node("n", {GPU: "10"}, hami=json.dumps(HAMI_JSON)), [asking(gpumem="4k")], (1, "Tesla-T4"), (1, 250)),
        (gpu_node("n", {GPU: "2"}, hami=HAMI_CARD * 2), [asking(gpu=1)], (2, ""), (1, 1000)),
    ],
)
def test_shared_gpus_are_counted_in_cards(capture, caplog, host, containers, cards, share):
    capture(LIST | {"items": [pod("running", *containers, nodeName="n"), pod("pending", *containers), host]})
    (found,), pods = captured()
    assert (found[3:5], [each[3:5] for each in pods]) == (cards, [share, share])
    assert not caplog.records


def test_in_a_mixed_cluster_a_pod_is_measured_against_the_nodes_that_it_can_use(capture, caplog):
    nodes = [OBJECTS[0], SLICED, RENAMED | {"metadata": RENAMED["metadata"] | {"name": "renamed"}}]
    pods = [
        pod("a", asking(gpu=1), nodeName="big"),
        pod("b", asking(gpu=1), nodeSelector={NVIDIA + "gpu.product": "T4-SHARED"}),
        pod("c", asking(**{"gpu.shared": 1})),
        pod("d", asking(gpu=1)),
        pod("daemon", asking(gpu=1), nodeName="n", metadata={"ownerReferences": [{"kind": "DaemonSet"}]}),
    ]
    assert "GPUs:  14," in capture(LIST | {"items": nodes + pods}).out
    whole = (1000, "A100|T4-SHARED")
    assert [each[4:6] for each in captured()[1]] == [whole, (83, "T4-SHARED"), (250, "L4"), whole]
    assert "Pod 'team/d': it has no node, and its share of a card depends on the node" in caplog.text


@pytest.mark.parametrize("host", [gpu_node("n", {SHARED: "8"}), gpu_node("n", {GPU: "20"}, hami="GPU-0,ten")])
def test_a_shared_node_whose_cards_are_unknown_is_left_out(capture, caplog, host):
    capture(LIST | {"items": [host, *OBJECTS]})
    assert captured() == TRACE
    assert "saved: Node 'n': " in caplog.text
