"""Send generated jobs through a running Kueue, and compare its admissions with those of `replay`:

.venv/bin/nightrig sandbox up --with kueue
.venv/bin/python -m benchmarks.replay_against_kueue KUBECONFIG OUT [SEED]...

Time is virtual. Each job is a batch Job, created at its arrival and deleted at its end, and Kueue is left to settle
after every event. Each case is recorded twice, since Kueue's own results can vary. OUT gets a folder for each case.
Twelve cases take about nine minutes.
"""

import argparse
import copy
import random
import time
from collections import Counter
from pathlib import Path

import pandas as pd
from kubernetes import config, dynamic

from nightrig.simulator import Job, Node, replay
from tests.support.simulator import kueue_objects
from tests.support.simulator.generated_queues import some_queues
from tests.support.simulator.naive_replay import GPU, MODEL_LABEL

_KUEUE = "kueue.x-k8s.io"
_OURS = "replay-against-kueue"
_NODES = [Node(model.lower() + f"-{n}", 96_000, 2**18, 8, model) for model in ("A100", "T4") for n in range(12)]
_QUIET_SECONDS = 2.5  # Over a second, since Kueue orders by timestamps that have no fractions.
_SEEDS = [
    *(3, 5, 7, 9, 11, 14, 16, 19, 22, 24, 33, 34),  # Much waiting, and varied queues.
    *(69, 73, 81, 88, 93, 105, 110, 116, 120, 150, 153, 158),  # Several flavors, and many preemptions.
    *(214, 367, 385, 389, 419, 544, 563, 564),  # Rare paths: a second search for flavors, and nested cohorts.
]
_COLUMNS = ["name", "start", "end", "preemptions", "flavor"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kubeconfig")
    parser.add_argument("out", type=Path)
    parser.add_argument("seeds", type=int, nargs="*", default=_SEEDS)
    args = parser.parse_args()
    cluster = Cluster(args.kubeconfig)
    cases = {seed: write_case(args.out / f"seed-{seed}", seed) for seed in args.seeds}
    pairs = {seed: [Recording(cluster, f"seed-{seed}-{n}", *case) for n in (1, 2)] for seed, case in cases.items()}
    try:
        record(cluster, [each for pair in pairs.values() for each in pair])
    finally:
        cluster.clean_up()
    outcomes = Counter(judge(args.out / f"seed-{seed}", *pair) for seed, pair in pairs.items())
    print(dict(outcomes))


def write_case(folder: Path, seed: int) -> tuple[list[dict], list[Job]]:
    """Write StrictFIFO queues, ample nodes, and jobs that can all run. Return the queues and the jobs."""
    draw = random.Random(seed)
    objects = some_queues(draw)
    queues = [each for each in objects if each["kind"] == "ClusterQueue"]
    for queue in queues:
        queue["spec"] |= {"queueingStrategy": "StrictFIFO", "namespaceSelector": {}}
    jobs = []
    # No two priorities are equal, since Kueue chooses among equal victims by a random UID.
    for index, priority in enumerate(draw.sample(range(-13, 13), 26)):
        size = (draw.choice([1000, 2000]), draw.choice([100, 300]), draw.choice([1, 1, 2, 4]), 1000)
        times = (index * 10_000 + draw.randrange(10_000), draw.randrange(40_000, 200_000))
        spec, queue = draw.choice(["", "", "", "", "T4", "A100"]), draw.choice(queues)["metadata"]["name"]
        jobs.append(Job(f"job-{index:02}", *size, spec, *times, draw.choice([1, 1, 2, 3]), queue, priority))
    folder.mkdir(parents=True, exist_ok=True)
    starts = replay(_NODES, jobs, queues=kueue_objects.write(folder / "queues.yaml", objects)).jobs["start"].to_pylist()
    jobs = [job for job, start in zip(jobs, starts, strict=True) if start is not None]
    pd.DataFrame(jobs).to_csv(folder / "jobs.csv", index=False)
    nodes = pd.DataFrame([node[:5] for node in _NODES], columns=["sn", "cpu_milli", "memory_mib", "gpu", "model"])
    nodes.to_csv(folder / "nodes.csv", index=False)
    return objects, jobs


def record(cluster: "Cluster", recordings: list["Recording"]) -> None:
    """Take all recordings through their events side by side."""
    for each in recordings:
        each.set_up()
    while sum(each.next_event() for each in recordings):
        workloads = cluster.settle({(each.name, job) for each in recordings for job in each.live})
        for each in recordings:
            each.observe({job: state for (namespace, job), state in workloads.items() if namespace == each.name})


def judge(folder: Path, first: "Recording", second: "Recording") -> str:
    rows = replay(folder / "nodes.csv", folder / "jobs.csv", queues=folder / "queues.yaml").jobs.select(_COLUMNS)
    ours = [tuple(row.values()) for row in rows.to_pylist()]
    for name, each in (("expected.csv", first), ("second.csv", second)):
        pd.DataFrame(each.rows(), columns=_COLUMNS).to_csv(folder / name, index=False)
    matched = (ours == first.rows()) + (ours == second.rows())
    if first.rows() == second.rows():
        outcome = "matches" if matched else "DIFFERS"
    else:
        outcome = f"Kueue varies, and {'one' if matched else 'neither'} matches"
    print(f"{folder.name}: {len(ours)} jobs, {sum(row[3] for row in first.rows())} preemptions: {outcome}")
    return outcome


class Recording:
    """One run of a case. Its name is that of its namespace, and the prefix of its cluster-wide objects."""

    def __init__(self, cluster: "Cluster", name: str, objects: list[dict], jobs: list[Job]) -> None:
        self.name, self.live = name, set()
        self._cluster, self._objects, self._jobs = cluster, objects, {job.name: job for job in jobs}
        self._now, self._arriving, self._ends, self._results = 0, list(jobs), {}, {}

    def set_up(self) -> None:
        self._cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}})
        for each in copy.deepcopy(self._objects):
            name, spec = each["metadata"]["name"], each["spec"]
            each["spec"] = {key: value for key, value in spec.items() if value or key == "namespaceSelector"}
            if each["kind"] != "ResourceFlavor":
                each["metadata"]["name"] = f"{self.name}-{name}"
                each["spec"] |= {
                    key: f"{self.name}-{spec[key]}" for key in ("cohortName", "parentName") if spec.get(key)
                }
            self._cluster.create(each)
            if each["kind"] == "ClusterQueue":
                local = kueue_objects.manifest("LocalQueue", name, clusterQueue=f"{self.name}-{name}")
                self._cluster.create(local, self.name)
        for job in self._jobs.values():
            self._cluster.create(priority_class(job.priority))

    def next_event(self) -> bool:
        """End or submit one job. Return False if there is nothing left to do."""
        ending = min(self._ends, key=self._ends.get, default=None)
        if ending and not (self._arriving and self._arriving[0].creation_time < self._ends[ending]):
            self._now = self._ends.pop(ending)
            self._cluster.delete_job(self.name, ending)
            self.live.remove(ending)
        elif self._arriving:
            job = self._arriving.pop(0)
            self._now = job.creation_time
            self._cluster.create(batch_job(job), self.name)
            self.live.add(job.name)
        else:
            return False
        return True

    def observe(self, workloads: dict[str, tuple[str, int]]) -> None:
        for name, (flavor, preemptions) in workloads.items():
            if not flavor:
                self._ends.pop(name, None)
            elif name not in self._ends or self._results[name][2] != preemptions:
                self._ends[name] = self._now + self._jobs[name].duration
                self._results[name] = (self._now, self._ends[name], preemptions, flavor)

    def rows(self) -> list[tuple]:
        return [(name, *self._results.get(name, (None, None, 0, ""))) for name in self._jobs]


def priority_class(value: int) -> dict:
    name = f"{_OURS}-{value + 100}"
    return {
        "apiVersion": f"{_KUEUE}/v1beta2",
        "kind": "WorkloadPriorityClass",
        "metadata": {"name": name},
        "value": value,
    }


def batch_job(job: Job) -> dict:
    """Return a Job whose pods are never scheduled."""
    limits = {"cpu": f"{job.cpu_milli}m", "memory": f"{job.memory_mib}Mi", GPU: job.num_gpu}
    pod = {
        "containers": [{"name": "main", "image": "unused", "resources": {"limits": limits}}],
        "nodeSelector": {MODEL_LABEL: job.gpu_spec} if job.gpu_spec else {},
        "restartPolicy": "Never",
        "schedulingGates": [{"name": _OURS}],
    }
    priority = priority_class(job.priority)["metadata"]["name"]
    labels = {f"{_KUEUE}/queue-name": job.queue, f"{_KUEUE}/priority-class": priority}
    spec = {"suspend": True, "parallelism": job.replicas, "completions": job.replicas, "template": {"spec": pod}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": job.name, "labels": labels}, "spec": spec}


class Cluster:
    def __init__(self, kubeconfig: str) -> None:
        self._kinds = dynamic.DynamicClient(config.new_client_from_config(kubeconfig)).resources
        self._made = {}

    def create(self, manifest: dict, namespace: str | None = None) -> None:
        """Create an object. One that is cluster-wide is created only once, and is deleted by `clean_up`."""
        kind = self._kinds.get(api_version=manifest["apiVersion"], kind=manifest["kind"])
        key = (manifest["kind"], manifest["metadata"]["name"])
        if namespace or key not in self._made:
            kind.create(manifest, namespace=namespace)
        if not namespace:
            self._made[key] = kind

    def delete_job(self, namespace: str, name: str) -> None:
        self._kinds.get(api_version="batch/v1", kind="Job").delete(name, namespace, propagation_policy="Background")

    def settle(self, jobs: set[tuple[str, str]]) -> dict[tuple[str, str], tuple[str, int]]:
        """Wait until these jobs' Workloads are at rest. Return each one's flavor of GPUs, if any, and its evictions."""
        last, since, deadline = None, 0.0, time.monotonic() + 90
        while time.monotonic() < deadline:
            states, busy = self._workloads()
            if busy or states != last or set(states) != jobs:
                last, since = states, time.monotonic()
            elif time.monotonic() - since > _QUIET_SECONDS:
                return states
            time.sleep(0.8)
        raise SystemExit("Kueue did not settle in 90 s")

    def _workloads(self) -> tuple[dict[tuple[str, str], tuple[str, int]], bool]:
        states, busy = {}, False
        for item in self._kinds.get(api_version=f"{_KUEUE}/v1beta2", kind="Workload").get().to_dict()["items"]:
            metadata, status = item["metadata"], item.get("status", {})
            true = {each["type"] for each in status.get("conditions", []) if each["status"] == "True"}
            busy |= {"Evicted", "QuotaReserved"} <= true
            flavor = status["admission"]["podSetAssignments"][0]["flavors"][GPU] if "QuotaReserved" in true else ""
            evictions = sum(each["count"] for each in status.get("schedulingStats", {}).get("evictions", []))
            states[metadata["namespace"], metadata["ownerReferences"][0]["name"]] = (flavor, evictions)
        return states, busy

    def clean_up(self) -> None:
        for (_, name), kind in self._made.items():
            kind.delete(name)


if __name__ == "__main__":
    main()
