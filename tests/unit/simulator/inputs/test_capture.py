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
        cli("traces", "capture", *source, "--out", folder)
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
