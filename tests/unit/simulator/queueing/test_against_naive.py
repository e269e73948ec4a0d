"""The engine against the naive replay, on generated clusters, queues and jobs; and what must hold in any replay."""

import random
from collections import Counter

import pytest

from nightrig.simulator import Job, Node, Settings, replay
from tests.support.simulator import kueue_objects, naive_replay
from tests.support.simulator.generated_queues import some_queues
from tests.support.simulator.naive_replay import GPU

POLICIES = [{"BestFit": 1000}, {"FGD": 1000}, {"Random": 1000}, {"FGD": 500, "BestFit": 500}, {"GpuPacking": 1000}]
CAUSES = ("quota", "capacity", "fragmentation")


def some_case(seed):
    draw = random.Random(seed)
    objects = some_queues(draw) if seed % 6 else []
    queues = [each["metadata"]["name"] for each in objects if each["kind"] == "ClusterQueue"] or [""]
    shapes = [(32_000, 4000, 8, "A100"), (24_000, 3000, 4, "T4"), (8000, 2000, 2, "T4", 3), (16_000, 4000, 0, "")]
    nodes = [Node(f"n{index}", *draw.choice(shapes)) for index in range(draw.randint(2, 10))]
    jobs, tick = [], draw.choice([1, 1, 10])  # With the coarse one, many events share a time.
    for index in range(70):
        gpus, milli = draw.choice(
            [(0, 0), (1, draw.choice([250, 400, 700])), (1, 1000), (1, 1000), (2, 1000), (4, 1000)]
        )
        spec = draw.choice(["", "", "", "T4", "A100", "A100|V100", "V100"]) if gpus else ""
        size = (draw.choice([0, 1000, 2000, 7000]), draw.choice([0, 100, 300, 900]), gpus, milli, spec)
        times = (draw.randint(0, 300) // tick * tick, draw.randint(0, 150) // tick * tick)
        replicas, priority = draw.choice([1, 1, 1, 2, 3]), draw.choice([-5, 0, 0, 10])
        jobs.append(Job(f"j{index}", *size, *times, replicas, draw.choice(queues), priority))
    return nodes, jobs, objects, Settings(weights=POLICIES[seed % len(POLICIES)], seed=seed)


def check_invariants(rows, nodes, jobs, expected):
    """Check, from the result alone, that the runs that finished never exceed a node or a quota."""
    ran = [(row, job) for row, job in zip(rows, jobs, strict=True) if row["start"] is not None]
    for row, job in ran:
        assert row["wait"] == row["start"] - job.creation_time == sum(row[f"wait_{cause}"] for cause in CAUSES)
        assert (row["end"] - row["start"], len(row["nodes"].split("|"))) == (job.duration, job.replicas)
    for time in {row["start"] for row, _ in ran}:
        used, quota = Counter(), Counter()
        for row, job in ((row, job) for row, job in ran if row["start"] <= time < row["end"]):
            for name in row["nodes"].split("|"):
                used.update({(name, 1): job.cpu_milli, (name, 2): job.memory_mib})
                used[name, 3] += job.num_gpu * job.gpu_milli / 1000
            if job.queue and job.num_gpu:
                quota[job.queue, (row["flavor"], GPU)] += job.replicas * job.num_gpu * job.gpu_milli
        assert all(used[node.name, field] <= node[field] + 1e-9 for node in nodes for field in (1, 2, 3))
        by_cohort = Counter()
        for (name, key), value in quota.items():
            assert value <= expected.queues[name].potential(key)
            by_cohort[expected.queues[name].path()[-1], key] += value
        for (root, key), value in by_cohort.items():
            holders = {holder for leaf in root.leaves() for holder in leaf.path()}
            assert value <= sum(holder.quotas.get(key, {}).get("nominalQuota", 0) for holder in holders)


def compare(seed, folder):
    nodes, jobs, objects, settings = some_case(seed)
    queues = kueue_objects.write(folder / "queues.yaml", objects) if objects else None
    rows = replay(nodes, jobs, settings, queues=queues).jobs.to_pylist()
    expected = naive_replay.Replay(nodes, jobs, objects, settings)
    fields = ("name", "start", "preemptions", "nodes", *(f"wait_{cause}" for cause in CAUSES), "behind_head", "lost")
    for row, each in sorted(zip(rows, expected.workloads, strict=True), key=lambda pair: pair[1].start or 0):
        times = [None if each.start is None else each.times[name] for name in (*CAUSES, "behind_head", "lost")]
        wanted = [each.job.name, each.start, each.preemptions, "|".join(each.nodes), *times]
        assert [row[name] for name in fields] == wanted, f"seed {seed}"
    check_invariants(rows, nodes, jobs, expected)
    return rows


@pytest.mark.slow
def test_the_engine_agrees_with_the_naive_replay(tmp_path):
    rows = [row for seed in range(18) for row in compare(seed, tmp_path)]
    reasons = Counter(row["reason"] for row in rows)
    assert min(reasons[cause] for cause in CAUSES) > 10
    assert sum(row["preemptions"] for row in rows) > 30


@pytest.mark.soak
@pytest.mark.parametrize("first", range(18, 418, 100))
def test_they_agree_on_many_more(first, tmp_path):
    for seed in range(first, first + 100):
        assert compare(seed, tmp_path)
