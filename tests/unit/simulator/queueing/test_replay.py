"""Replays whose answers are known: from the real Kueue, from queueing theory, or worked out by hand."""

import csv
import heapq
import math
from pathlib import Path

import numpy as np
import pytest

from nightrig import SetupError, paths
from nightrig.simulator import Job, Node, Settings, replay
from nightrig.simulator.policies import POLICIES
from tests.support.simulator import kueue_objects
from tests.support.simulator.kueue_objects import cluster_queue, flavor, group, manifest
from tests.support.simulator.shared import DATA, needs

RECORDINGS = sorted((Path(__file__).parent / "recordings").glob("*/"))
STRICT = {"queueingStrategy": "StrictFIFO"}


def nodes(count, gpus=8, model="A100"):
    return [Node(f"{model}-{index}", 64_000, 2**18, gpus, model) for index in range(count)]


def job(name, gpus, arrival, duration, **fields):
    return Job(name, 1000, 1024, gpus, 1000 if gpus else 0, "", arrival, duration)._replace(**fields)


def column(result, *names):
    return [row[names[0]] if len(names) == 1 else tuple(row.values()) for row in result.jobs.select(names).to_pylist()]


@pytest.fixture
def queues(tmp_path):
    return lambda *objects: kueue_objects.write(tmp_path / "queues.yaml", [flavor("any"), *objects])


@pytest.mark.parametrize("folder", RECORDINGS, ids=lambda folder: folder.name)
def test_it_matches_the_real_kueue_job_by_job(folder, cli, tmp_path):
    inputs = ("--nodes", folder / "nodes.csv", "--jobs", folder / "jobs.csv", "--queues", folder / "queues.yaml")
    cli("replay", *inputs, "--out", "out")
    with (folder / "expected.csv").open() as expected, (tmp_path / "out" / "jobs.csv").open() as written:
        rows = list(csv.DictReader(expected))
        assert [{name: row[name] for name in rows[0]} for row in csv.DictReader(written)] == rows


@pytest.mark.parametrize("limit", ["nodes", "quota"])
def test_an_mmc_queue_matches_erlangs_formula(limit, queues):
    servers, offered, count, draw = 4, 2.8, 60_000, np.random.default_rng(7)
    # Scaled to their exact means, since the wait is very sensitive to the load.
    gaps, durations = (100 * sample / sample.mean() for sample in draw.exponential(size=(2, count)))
    times = list(zip((gaps / offered).cumsum().tolist(), durations.tolist(), strict=True))
    jobs = [job(f"j{index}", 1, *pair) for index, pair in enumerate(times)]
    if limit == "nodes":
        summary = replay(nodes(servers, gpus=1), jobs).summary
    else:
        summary = replay(nodes(1), jobs, queues=queues(cluster_queue("a", servers))).summary
    free_at, waited = [0.0] * servers, 0.0
    for arrival, duration in times:
        waited += max(0.0, free_at[0] - arrival)
        heapq.heapreplace(free_at, max(free_at[0], arrival) + duration)
    assert summary["wait"]["mean"] == pytest.approx(waited / count, rel=1e-5)
    busy = offered**servers / math.factorial(servers) / (1 - offered / servers)
    waits = busy / (busy + sum(offered**k / math.factorial(k) for k in range(servers)))
    scale = 100 / (servers - offered)
    assert summary["waited"] / count == pytest.approx(waits, rel=0.04)
    assert summary["wait"]["mean"] == pytest.approx(waits * scale, rel=0.08)
    assert summary["wait"]["p95"] == pytest.approx(scale * math.log(waits / 0.05), rel=0.08)


def test_a_gang_starts_whole_and_holds_no_nodes_while_it_waits():
    result = replay(nodes(2), [job("a", 8, 0, 100), job("gang", 8, 1, 10, replicas=2), job("small", 1, 2, 50)])
    assert column(result, "start", "reason") == [(0, ""), (100, "capacity"), (2, "")]
    assert sorted(column(result, "nodes")[1].split("|")) == ["A100-0", "A100-1"]


def test_waiting_is_split_by_cause(queues):
    jobs = [
        job("a", 5, 0, 30),
        job("b", 5, 0, 100),
        job("c", 6, 0, 10, replicas=1),
        job("d", 7, 0, 10),
        job("e", 1, 0, 10),
    ]
    result = replay(nodes(2), jobs, queues=queues(cluster_queue("q", 20, **STRICT)))
    # Six GPUs are free for c, on two nodes. d has quota once a has ended, and e waits behind it.
    assert column(result, "start", "wait_quota", "wait_capacity", "wait_fragmentation", "behind_head")[2:] == [
        (30, 0, 0, 30, 0),
        (40, 30, 10, 0, 0),
        (30, 30, 0, 0, 30),
    ]
    assert column(result, "waited_for") == ["", "", "nodes", "admission", "admission"]


def test_a_preempted_job_loses_its_work_and_keeps_its_place(queues):
    queue = cluster_queue("q", 8, preemption={"withinClusterQueue": "LowerPriority"})
    jobs = [job("low", 8, 0, 7200), job("later", 8, 1, 10), job("high", 8, 1800, 200, priority=5)]
    result = replay(nodes(1), jobs, queues=queues(queue))
    assert column(result, "start", "wait", "preemptions", "lost") == [
        (2000, 2000, 1, 1800),
        (9200, 9199, 0, 0),
        (1800, 0, 0, 0),
    ]
    assert result.summary["lost_gpu_hours"] == 4
    assert result.summary["gpu_use"] == pytest.approx(100)


def test_jobs_that_can_never_fit_are_reported_and_block_nothing(queues):
    cpu_only = manifest("ClusterQueue", "cpu", resourceGroups=[group({"any": {"cpu": 9, "memory": "9Gi"}})])
    objects = [
        flavor("t4", "T4"),
        flavor("a100", "A100"),
        cluster_queue("q", {"t4": 12, "a100": 4}, **STRICT),
        cpu_only,
    ]
    jobs = [
        job("model", 1, 0, 9, gpu_spec="H100"),
        job("pod", 9, 0, 9),
        job("gang", 8, 0, 9, replicas=3),
        job("uncovered", 1, 0, 9, queue="cpu"),
        job("quota", 8, 0, 9, replicas=2),
        job("flavor", 8, 0, 9),
        job("fine", 4, 1, 9),
    ]
    jobs = [each._replace(queue=each.queue or "q") for each in jobs]
    result = replay(nodes(2) + nodes(1, 2, "T4"), jobs, queues=queues(*objects))
    words = ["GPU model", "too large", "all its pods", "no quota for GPUs", "its queue's quota", "no flavor"]
    assert all(word in reason for word, reason in zip(words, column(result, "reason")[:-1], strict=True))
    assert column(result, "status", "start", "flavor") == [("never fits", None, "")] * 6 + [("finished", 1, "a100")]


def test_flavors_are_tried_in_order_and_decide_the_nodes(queues):
    objects = [flavor("t4", "T4"), flavor("a100", "A100"), cluster_queue("q", {"t4": 2, "a100": 2})]
    jobs = [job("tied", 1, 0, 9, gpu_spec="A100"), *(job(f"j{index}", 1, 1, 20) for index in range(4))]
    result = replay(nodes(1) + nodes(1, model="T4"), jobs, queues=queues(*objects))
    assert column(result, "nodes", "start") == [("A100-0", 0), ("T4-0", 1), ("T4-0", 1), ("A100-0", 1), ("A100-0", 9)]


def test_a_lending_limit_keeps_quota_from_borrowers(queues):
    lender = cluster_queue("a", {"nominalQuota": 6, "lendingLimit": 2}, cohortName="all")
    jobs = [*(job(f"b{index}", 2, index, 100, queue="b") for index in range(3)), job("a", 4, 5, 10, queue="a")]
    result = replay(nodes(2), jobs, queues=queues(lender, cluster_queue("b", 2, cohortName="all")))
    assert column(result, "start") == [0, 1, 100, 5]


def test_the_arrival_rate_scales_the_gaps_between_arrivals():
    result = replay(nodes(1), [job("a", 8, 100, 30), job("b", 8, 140, 30)], arrival_rate=2)
    assert column(result, "creation_time", "start", "end") == [(100, 100, 130), (120, 130, 160)]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*POLICIES, "spare_cpu.py"])
def test_every_policy_places_shares_and_gangs(name):
    jobs = [job(f"j{index}", 1, 0, 10, gpu_milli=400, replicas=2) for index in range(5)]
    if name in POLICIES:
        result = replay(nodes(2, gpus=2), jobs, Settings(weights={name: 1000}))
    else:
        result = replay(nodes(2, gpus=2), jobs, policy=paths.include() / "sweeps" / "policies" / name)
    assert column(result, "start", "reason") == [(0, "")] * 4 + [(10, "fragmentation")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"arrival_rate": 0}, "arrival rate is 0"),
        ({"settings": Settings(tune=1.3)}, "tune has no meaning"),
        ({"settings": "queues.yaml"}, "as queues="),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(SetupError, match=message):
        replay(nodes(1), [job("a", 1, 0, 1)], **arguments)


@needs("openb")
def test_the_default_openb_trace_never_queues_on_its_own_cluster():
    folder = DATA / "openb"
    summary = replay(folder / "openb_node_list_gpu_node.csv", folder / "openb_pod_list_default.csv").summary
    assert (summary["jobs"], summary["never_fit"], summary["waited"], summary["gpus"]) == (8152, 0, 0, 6212)
    assert 60 < summary["peak_gpus"] < 70
