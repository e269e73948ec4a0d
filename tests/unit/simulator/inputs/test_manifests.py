from datetime import UTC, datetime

import pytest

from nightrig.errors import SetupError
from nightrig.simulator import Pod, inputs

NODES = """\
kind: NodeList
items:
- metadata: {name: gpu, labels: {alibabacloud.com/gpu-card-model: 2080, zone: a}}
  status: {allocatable: {cpu: 64, memory: 256Gi, pods: '110', alibabacloud.com/gpu-count: '2'}}
- metadata: {name: stock}
  status: {capacity: {cpu: 500m, memory: 1M, nvidia.com/gpu: 16}}
"""
POD = """\
kind: Pod
metadata:
  name: p
  annotations:
    alibabacloud.com/gpu-count: '1'
    alibabacloud.com/gpu-milli: '460'
    alibabacloud.com/gpu-card-model: T4|2080
    alibabacloud.com/gpu-index: 1
    alibabacloud.com/creation-time: 2023-07-10T11:00:00+02:00
spec:
  containers:
  - resources: {requests: {cpu: 1.5, memory: 1Gi}}
  - resources: {limits: {cpu: 250m, memory: 512Mi}}
  - name: sidecar
"""
TEMPLATE = (
    "template: {spec: {containers: [{resources: {limits: {cpu: 1, nvidia.com/gpu: 2}}}], nodeSelector: {zone: a}}}"
)


def read(tmp_path, pods, nodes=NODES):
    (tmp_path / "deeper").mkdir(exist_ok=True)
    (tmp_path / "nodes.yaml").write_text(nodes)
    (tmp_path / "deeper" / "pods.yml").write_text(pods)
    return inputs.read_cluster(tmp_path)


def test_nodes_and_pods_are_read_from_a_tree(tmp_path, caplog):
    nodes, pods = read(tmp_path, POD)
    assert [node[:6] for node in nodes] == [
        ("gpu", 64_000, 262_144, 2, "2080", 110),
        ("stock", 500, 10**6 / 2**20, 16, "", 1001),
    ]
    created = datetime(2023, 7, 10, 9, tzinfo=UTC)
    rest = {"containers_without_cpu": 1, "namespace": "default", "created": created}
    assert pods == [Pod("p", 1750, 1536, 1, 460, "T4|2080", (1,), **rest)]
    assert not caplog.records


@pytest.mark.parametrize(
    ("kind", "spec", "names"),
    [
        *((kind, f"replicas: 2, {TEMPLATE}", ["w-0", "w-1"]) for kind in ("Deployment", "ReplicaSet", "StatefulSet")),
        ("ReplicationController", f"replicas: 0, {TEMPLATE}", []),
        ("Job", TEMPLATE, ["w-0"]),
        ("CronJob", f"jobTemplate: {{spec: {{completions: 2, {TEMPLATE}}}}}", ["w-0", "w-1"]),
        ("DaemonSet", TEMPLATE, ["w-gpu"]),
    ],
)
def test_a_workload_expands_to_its_pods(tmp_path, kind, spec, names):
    _, pods = read(tmp_path, f"{{kind: {kind}, metadata: {{name: w}}, spec: {{{spec}}}}}")
    assert [pod[:5] for pod in pods] == [(name, 1000, 0, 2, 1000) for name in names]


def test_a_templates_annotations_come_before_its_owners(tmp_path):
    _, (pod,) = read(
        tmp_path,
        "kind: Job\nmetadata: {name: j, annotations: {alibabacloud.com/gpu-count: 1, alibabacloud.com/gpu-milli: 1}}\n"
        "spec: {template: {metadata: {annotations: {alibabacloud.com/gpu-milli: 250}}, spec: {containers: [{}]}}}",
    )
    assert (pod.num_gpu, pod.gpu_milli) == (1, 250)


@pytest.mark.parametrize(
    ("addition", "named"),
    [
        ("  affinity: {nodeAffinity: {}}", ":15: affinity"),
        ("  tolerations: [{key: a}]", ":15: tolerations"),
        ("  priorityClassName: high", ":15: priorityClassName"),
        ("    ports: [{hostPort: 80}]", ":15: hostPort"),
        ("    resources: {limits: {amd.com/gpu: 1}}", ":15: the resource amd.com/gpu"),
        ("---\nkind: MPIJob", ":16: the kind MPIJob"),
        (
            "---\nkind: Node\nmetadata: {name: n}\nspec: {taints: [a]}\nstatus: {capacity: {cpu: 1, memory: 1}}",
            ":18: taints",
        ),
    ],
)
def test_what_is_not_modelled_is_named(tmp_path, caplog, addition, named):
    read(tmp_path, POD + addition)
    assert f"pods.yml{named} is not modelled" in caplog.text


@pytest.mark.parametrize(
    ("pods", "message"),
    [
        (POD.replace("1Gi", "1GB"), ":12: memory is '1GB'; write an amount"),
        (POD.replace("1.5", "-1"), ":12: cpu is -1; write an amount that is not negative"),
        (POD.replace("'1'", "'1.5'"), ":5: alibabacloud.com/gpu-count is 1.5, which is a fraction"),
        (POD.replace("'1'", "'2'"), ":1: it asks for 460 milli-GPU on each of 2 GPUs"),
        (POD.replace("gpu-count", "other"), ":6: alibabacloud.com/gpu-milli is given without"),
        (POD.replace("2023-07-10T", "Monday "), ":9: .* write a time such as"),
        (POD.replace("spec:", "    alibabacloud.com/deletion-time: 2020-01-01\nspec:"), ":10: .* deleted before"),
        (POD.replace("  name: p\n", ""), ":2: the name is empty"),
        (POD + "---\n" + POD, ":16: the pod 'default/p' is already at .*pods.yml:1"),
        ("kind: Pod\nmetadata: [p]\nspec: {containers: [{}]}", ":2: metadata is .*; write lines of the form"),
        ("image: nginx", ":1: this is not a Kubernetes object"),
        (f"{{kind: Job, metadata: {{name: j}}, spec: {{completions: 1e9, {TEMPLATE}}}}}", ":1: this makes more than"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_place(tmp_path, pods, message):
    with pytest.raises(SetupError, match="pods.yml" + message):
        read(tmp_path, pods)


def test_a_helm_chart_is_refused(tmp_path):
    (tmp_path / "Chart.yaml").write_text("name: chart")
    with pytest.raises(SetupError, match="Helm charts are not supported; render the chart"):
        read(tmp_path, "{{ .Values.pods }}")
