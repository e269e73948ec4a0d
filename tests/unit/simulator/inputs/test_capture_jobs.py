"""The jobs and queues of `traces capture`."""

import csv
import json
import re
import shlex
from pathlib import Path

import pytest
import yaml

from nightrig.simulator import Node, Pod
from nightrig.simulator.inputs.capture import jobs
from tests.support import clusters, production

KUEUE, GPU, SHARED = "kueue.x-k8s.io", "nvidia.com/gpu", "nvidia.com/gpu.shared"


def at(minute):
    return f"2026-01-01T{minute // 60:02}:{minute % 60:02}:00Z"


def node(name, labels, room):
    size = {"cpu": "64", "memory": "256Gi", "pods": "110", **room}
    metadata = {"name": name, "labels": {"pool": name} | {f"{GPU}.{key}": value for key, value in labels.items()}}
    status = {"allocatable": size, "conditions": [{"type": "Ready", "lastHeartbeatTime": at(100)}]}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}


def of_kueue(kind, name, namespace=None, **content):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": f"{KUEUE}/v1beta2", "kind": kind, "metadata": metadata, **content}


def group(flavor, **quotas):
    resources = [{"name": name, **quota} for name, quota in quotas.items()]
    return {"coveredResources": list(quotas), "flavors": [{"name": flavor, "resources": resources}]}


def template(cpu="1", **gpus):
    container = {"name": "main", "image": "unused", "resources": {"limits": {"cpu": cpu, "memory": "1Gi", **gpus}}}
    return {"spec": {"containers": [container], "restartPolicy": "Never"}}


def owned(kind, name):
    return {"ownerReferences": [{"kind": kind, "name": name}]}


def job(name, created, status=None, metadata=None, **spec):
    metadata = {"name": name, "namespace": "team", "creationTimestamp": at(created), **(metadata or {})}
    spec = {"template": template(**{GPU: "1"}), **spec}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec, "status": status}


def workload(name, created, owner, *pod_sets, queue="research", **since):
    sets = [{"name": f"set-{n}", "count": count, "template": each} for n, (count, each) in enumerate(pod_sets)]
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": at(time)} for kind, time in since.items()]
    made = of_kueue("Workload", name, "team", spec={"podSets": sets, "queueName": queue, "priority": -5})
    made["metadata"] |= {"creationTimestamp": at(created), **owned(*owner)}
    return made | {"status": {"conditions": conditions}}


def quotas(**of_gpus):
    return {"cpu": {"nominalQuota": "100"}, "memory": {"nominalQuota": "100Gi"}, **of_gpus}


def cluster_queue(name, *groups):
    spec = {"cohortName": "company", "namespaceSelector": {}, "resourceGroups": list(groups)}
    return of_kueue("ClusterQueue", name, spec=spec)


NODES = [
    node("large", {"product": "A100"}, {GPU: "8"}),
    node("small", {"product": "T4-SHARED", "count": "2", "replicas": "4"}, {GPU: "8"}),
]
QUEUES = [
    of_kueue("ResourceFlavor", "fast", spec={"nodeLabels": {f"{GPU}.product": "A100"}}),
    of_kueue("ResourceFlavor", "slow", spec={"nodeLabels": {"pool": "small"}}),
    of_kueue("WorkloadPriorityClass", "urgent", value=1000, description="For the research team."),
    of_kueue("Cohort", "company", spec={}),
    cluster_queue("notebooks", group("slow", **quotas(**{GPU: {"nominalQuota": "6", "borrowingLimit": "4"}}))),
    cluster_queue("training", group("fast", **quotas(**{GPU: {"nominalQuota": "8"}}))),
    of_kueue("LocalQueue", "play", "team", spec={"clusterQueue": "notebooks"}),
    of_kueue("LocalQueue", "research", "team", spec={"clusterQueue": "training"}),
]
ONE_GPU = template(**{GPU: "1"})
JOBS = [
    job("done", 0, {"startTime": at(10), "completionTime": at(30)}, parallelism=2),
    workload("job-done-1", 0, ("Job", "done"), (2, ONE_GPU), Admitted=10, Finished=30),
    job("mpi-launcher", 1, {"startTime": at(40)}, owned("MPIJob", "mpi")),
    workload("mpijob-mpi-1", 1, ("MPIJob", "mpi"), (1, template("2")), (2, template("4", **{GPU: "2"})), Admitted=40),
    job("train-node-0", 2, None, owned("JobSet", "train"), suspend=True),
    workload("trainjob-train-1", 2, ("TrainJob", "train"), (3, ONE_GPU)),
    job(
        "sliced",
        3,
        None,
        {"labels": {f"{KUEUE}/queue-name": "play", f"{KUEUE}/priority-class": "urgent"}},
        suspend=True,
    ),
    job("plain", 4, {"startTime": at(4), "completionTime": at(64)}, parallelism=4, completions=1),
    {
        "kind": "Pod",
        "metadata": {"name": "plain-a", "namespace": "team", "creationTimestamp": at(4), **owned("Job", "plain")},
        "spec": ONE_GPU["spec"] | {"nodeName": "small", "priority": 7},
        "status": {"phase": "Succeeded", "startTime": at(14)},
    },
    job("paused", 5, suspend=True),
    workload("lost", 6, ("Pod", "lost"), (1, ONE_GPU), queue="absent"),
    job("foreign", 7) | {"apiVersion": "batch.volcano.sh/v1alpha1"},
]


@pytest.fixture
def capture(cli):
    def run(objects, *flags):
        Path("saved.json").write_text(json.dumps({"kind": "List", "items": objects}))
        return cli("traces", "capture", "saved.json", *flags).out

    return run


def rows(folder="capture"):
    return list(csv.DictReader(Path(folder, "jobs.csv").read_text().splitlines()))


def queues(folder="capture"):
    return list(yaml.safe_load_all(Path(folder, "queues.yaml").read_text()))


def gpu_quotas(queue):
    groups = queue["spec"]["resourceGroups"]
    return {f["name"]: each for g in groups for f in g["flavors"] for each in f["resources"] if each["name"] == GPU}


def test_each_job_is_one_row(capture, caplog):
    printed = capture(NODES + QUEUES + JOBS)
    assert Path("capture/jobs.csv").read_text().splitlines() == [
        "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,duration,replicas,queue,priority",
        f"team/done,1000,1024,1,1000,,{at(0)},1200,2,training,-5",
        f"team/mpijob-mpi-1,5000,1536,2,1000,,{at(1)},3600,2,training,-5",
        f"team/trainjob-train-1,1000,1024,1,1000,,{at(2)},1200,3,training,-5",
        f"team/sliced,1000,1024,1,250,,{at(3)},3000,1,notebooks,1000",
        f"team/plain,1000,1024,1,250,,{at(4)},3000,1,,7",
    ]
    assert "2 finished, 1 running, 2 waiting" in printed
    assert "An unfinished job is given the median duration" in printed
    for warning in ("mpi-1': its pod sets differ", "paused': it is paused", "'absent' leads to no", "of batch.volcano"):
        assert warning in caplog.text


def test_queues_are_kueues_objects_with_quotas_in_cards(capture):
    server = {"uid": "1", "finalizers": ["in-use"], "managedFields": [], "annotations": {"last-applied": "{}"}}
    capture(NODES + JOBS + [each | {"metadata": each["metadata"] | server, "status": {"a": 1}} for each in QUEUES])
    expected = json.loads(json.dumps(QUEUES))
    expected[1]["spec"]["nodeLabels"][f"{GPU}.product"] = "T4-SHARED"
    gpu_quotas(expected[4])["slow"].update(nominalQuota="1500m", borrowingLimit="1")
    assert queues() == expected


@pytest.mark.parametrize("apart", [False, True])
def test_quotas_for_renamed_slices_join_those_for_cards(capture, apart):
    renamed = node("small", {"product": "T4", "replicas": "4"}, {SHARED: "8"})
    cards, slices = {GPU: {"nominalQuota": 3}}, {SHARED: {"nominalQuota": 2}}
    groups = [group("fast", **quotas(**cards)), group("slow", **slices)] if apart else [group("any", **cards, **slices)]
    capture([NODES[0], renamed, *QUEUES[:2], cluster_queue("both", *groups), JOBS[0]])
    found = {flavor: quota["nominalQuota"] for flavor, quota in gpu_quotas(queues()[-1]).items()}
    assert found == ({"fast": 3, "slow": "500m"} if apart else {"any": "3500m"})
    assert len(queues()[-1]["spec"]["resourceGroups"]) == 1
    assert SHARED not in Path("capture/queues.yaml").read_text()


def test_an_anonymous_capture_keeps_the_links_and_none_of_the_names(capture):
    capture(NODES + QUEUES + JOBS, "--anonymize")
    text = "".join(path.read_text() for path in Path("capture").iterdir())
    assert not re.search("team|done|mpi|train|notebooks|research|play|company|urgent|fast|slow|small|large", text)
    by_name = {each["metadata"]["name"]: each for each in queues()}
    flavors = [by_name[next(iter(gpu_quotas(by_name[row["queue"]])))] for row in rows() if row["queue"]]
    assert [each["spec"]["nodeLabels"][f"{GPU}.product"] for each in flavors] == ["A100"] * 3 + ["T4-SHARED"]


def replayed(cli, printed):
    """Run the replay that a capture suggests, and return its jobs."""
    cli(*shlex.split(printed.splitlines()[-1].removeprefix("Next:  nightrig ")))
    return rows("capture/replay")


@pytest.mark.parametrize("flags", [[], ["--anonymize"]])
def test_a_replay_reads_the_capture_as_it_is(capture, cli, flags):
    found = replayed(cli, capture(NODES + QUEUES + JOBS, *flags))
    large, small = ("node-000001", "node-000000") if flags else ("large", "small")
    # The TrainJob's 3 GPUs exceed the quota of 8 until the first job ends.
    assert [(row["wait"], row["reason"]) for row in found] == [("0", "")] * 2 + [("1080", "quota")] + [("0", "")] * 2
    assert [row["nodes"] for row in found[2:4]] == ["|".join([large] * 3), small]


def labelled(made, labels):
    return made | {"metadata": made["metadata"] | {"labels": made["metadata"]["labels"] | labels}}


@pytest.mark.parametrize(
    ("labels", "product"),
    [
        ({"gpu-type": "fast"}, {"product": "A100"}),
        ({"cloud.google.com/gke-accelerator": "nvidia-tesla-a100"}, {"product": "A100"}),
        ({"gpu-type": "fast"}, {}),
    ],
)
def test_a_flavor_keeps_its_nodes_whatever_its_label_is_called(capture, cli, labels, product):
    objects = [
        labelled(node("large", product, {GPU: "8"}), labels | {"price": "spot"}),
        of_kueue("ResourceFlavor", "fast", spec={"nodeLabels": labels}),
        of_kueue("ResourceFlavor", "spot", spec={"nodeLabels": {"price": "spot"}}),
        cluster_queue("training", group("spot", **quotas()), group("fast", **{GPU: {"nominalQuota": "8"}})),
    ]
    (found,) = replayed(cli, capture([*objects, QUEUES[-1], *JOBS[:2]]))
    assert found["nodes"] == "large|large"


def test_a_flavor_of_all_nodes_does_not_keep_jobs_off_those_without_gpus(capture, caplog):
    nodes = [labelled(each, {"price": "spot"}) for each in (NODES[0], node("plain", {}, {}))]
    capture([*nodes, of_kueue("ResourceFlavor", "fast", spec={"nodeLabels": {"price": "spot"}}), QUEUES[5], JOBS[0]])
    assert queues()[0]["spec"] == {}
    assert "'fast': its nodeLabels stand for no single GPU model" in caplog.text


def test_a_launcher_does_not_push_workers_off_their_nodes():
    sets = [(Pod("p", 2000, 1), 1), (Pod("p", 8000, 1, 8, 1000), 2)]
    assert jobs.equal_pods(sets, [Node("n", 8000, 9, 8)]) == (sets[1][0], 2)


@pytest.mark.soak
def test_a_real_kueue_gives_what_its_saved_output_gives(sandbox, cli):
    with production.kueue(sandbox), clusters.new_namespace(sandbox) as namespace:
        check_real_kueue(sandbox, cli, namespace)


def check_real_kueue(sandbox, cli, namespace):
    def wait(resource, condition):
        sandbox.kubectl("wait", "-n", namespace, resource, f"--for={condition}", "--timeout=120s")

    def submit(name, queue, pods, **spec):
        labels = {f"{KUEUE}/queue-name": queue, f"{KUEUE}/priority-class": "urgent"}
        metadata = {"name": name, "namespace": namespace, "labels": labels}
        clusters.create(sandbox, job(name, 0, template=pods, **spec) | {"metadata": metadata})

    brief = template("10m")
    brief["spec"]["containers"][0] |= {"image": "busybox", "command": ["sleep", "3"]}
    brief["spec"]["containers"][0]["resources"]["limits"]["memory"] = "32Mi"
    stuck = {"spec": ONE_GPU["spec"] | {"schedulerName": "nobody"}}
    small = NODES[1] | {"spec": {"unschedulable": True}, "status": {"allocatable": NODES[1]["status"]["allocatable"]}}
    plain = cluster_queue("training", group("fast", **quotas()))
    local = [each | {"metadata": each["metadata"] | {"namespace": namespace}} for each in QUEUES[6:]]
    objects = [*local, plain, QUEUES[4], *QUEUES[1:4], of_kueue("ResourceFlavor", "fast")]
    with production.present(sandbox, small, *objects):
        try:
            submit("done", "research", brief)
            submit("running", "play", stuck, parallelism=4)
            wait("job/running", "jsonpath={.status.active}=4")
            submit("waiting", "play", stuck, parallelism=3)
            wait("job/done", "condition=Complete")
            production.until(
                lambda: "Finished" in sandbox.kubectl("get", "workloads", "-n", namespace, "-ojson"), "its end"
            )
            kinds = (
                "nodes,pods,jobs,workloads,resourceflavors,clusterqueues,localqueues,cohorts,workloadpriorityclasses"
            )
            Path("saved.json").write_text(sandbox.kubectl("get", kinds, "-A", "-ojson"))
            printed = cli("traces", "capture", "--kubeconfig", sandbox.kubeconfig, "--out", "live").out
            limited = limited_capture(sandbox, cli, namespace)
        finally:
            sandbox.kubectl("delete", "jobs,workloads", "--all", "-n", namespace)
    cli("traces", "capture", "saved.json", "--out", "saved")

    assert "1 finished, 1 running, 1 waiting" in printed
    assert "No ClusterQueue is captured: these credentials may not list them" in limited
    assert queues("live") == queues("saved")
    assert gpu_quotas(queues("live")[4])["slow"]["nominalQuota"] == "1500m"
    for folder in ("live", "saved"):
        found = {row["name"].partition("/")[2]: row for row in rows(folder) if row["name"].startswith(namespace)}
        assert {name: (r["gpu_milli"], r["replicas"], r["queue"], r["priority"]) for name, r in found.items()} == {
            "done": ("0", "1", "training", "1000"),
            "running": ("250", "4", "notebooks", "1000"),
            "waiting": ("250", "3", "notebooks", "1000"),
        }
        assert int(found["done"]["duration"]) >= 3
    sandbox.kubectl("create", "--dry-run=server", "-f", "live/queues.yaml")


def limited_capture(sandbox, cli, namespace):
    """Capture with credentials that may list only nodes and pods."""
    rbac, metadata = "rbac.authorization.k8s.io", {"name": namespace}
    role = {"kind": "ClusterRole", "rules": [{"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]}]}
    binding = {
        "kind": "ClusterRoleBinding",
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": namespace},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}],
    }
    token = sandbox.kubectl("create", "token", "default", "-n", namespace).strip()
    with production.present(
        sandbox, *(each | {"apiVersion": f"{rbac}/v1", "metadata": metadata} for each in (role, binding))
    ):
        limited = clusters.kubeconfig_with(sandbox, Path("limited.json"), {"token": token})
        return cli("traces", "capture", "--kubeconfig", limited, "--out", "limited").out
