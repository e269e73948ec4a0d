"""The engine against a naive implementation, and invariants, on generated inputs."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from nightrig.simulator import Node, Pod, Settings, simulate
from nightrig.simulator.engine import fragmentation, scoreboard
from nightrig.simulator.policies import POLICIES
from nightrig.simulator.settings import DESCHEDULERS, DEVICE_RULES, DIM_EXTS, NORMS
from tests.support.simulator import naive

pytestmark = pytest.mark.slow
MODELS = ("T4", "A100", "V100")


def any_node(draw, number):
    gpus = draw.choice((0, 1, 2, 4, 8, 8, 16, 64) if number % 8 == 0 else (0, 1, 2, 4))
    return Node(
        f"node-{number}",
        cpu_milli=draw.choice((8, 16, 32, 96, 256)) * 1000,
        memory_mib=draw.choice((32, 128, 512)) * 1024,
        gpu=gpus,
        model=draw.choice(MODELS) if gpus else "",
        max_pods=draw.choice((3, 1001, 1001)),
        labels=(("zone", draw.choice("ab")),),
    )


def any_request(draw):
    gpus = draw.choice((0, 1, 1, 1, 1, 2, 4, 16))
    return Pod(
        "",
        cpu_milli=draw.choice((0, 500, 3152, 4000, 8000, 15000, 140_000)),
        memory_mib=draw.choice((0, 4096, 30_000.5, 200_000)),
        num_gpu=gpus,
        gpu_milli=draw.choice((1000, 1, 250, 460, 500, 810, 999)) if gpus == 1 else 1000 * bool(gpus),
        gpu_spec=draw.choice(("", "", "", "T4", "V100|A100", "H100")) if gpus else "",
        gpu_index=tuple(draw.sample([*range(gpus + 1), 63], gpus)) if draw.random() < 0.08 else (),
        node_selector=draw.choice([()] * 12 + [(("zone", "a"),), (("zone", "c"),)]),
        node_name=draw.choice([""] * 20 + ["node-0", "absent"]),
        containers_without_cpu=draw.choice((0, 0, 0, 2)),
    )


def any_settings(draw):
    return Settings(
        weights={
            name: draw.choice((1, 300, 1000)) for name in draw.sample(list(POLICIES), draw.choice((0, 1, 1, 1, 2, 3)))
        },
        gpu_sel=draw.choice(DEVICE_RULES),
        dim_ext=draw.choice(DIM_EXTS),
        norm=draw.choice(NORMS),
        seed=draw.randrange(-5, 2**40),
        shuffle=draw.random() < 0.5,
        tune=draw.choice((0, 0, 0.4, 1.1)),
        typical_cpu_pods=draw.random() < 0.7,
        popularity_threshold=draw.choice((0, 30, 95, 100)),
        increase_step=draw.choice((0, 1, 3)),
        gpu_weight=draw.choice((0, 0, 0.5)),
        deschedule=draw.choice((None, None, *DESCHEDULERS)),
        deschedule_ratio=draw.choice((0.03, 1.0)),
    )


def any_case(seed):
    draw = random.Random(seed)
    nodes = [any_node(draw, number) for number in range(draw.choice((1, 5, 12, 12, 25, 25, 25, 70)))]
    requests = [Pod("", 2000, 1024, 1, 700), *(any_request(draw) for _ in range(draw.randrange(1, 14)))]
    pods = [(draw.choice(requests) if number else requests[0])._replace(name=f"pod-{number}") for number in range(100)]
    if draw.random() < 0.3:
        for index in draw.sample(range(len(pods)), 80):
            created = datetime(2023, 7, 10, tzinfo=UTC) + timedelta(seconds=draw.randrange(50))
            deleted = draw.choice((None, created + timedelta(seconds=draw.randrange(20))))
            pods[index] = pods[index]._replace(created=created, deleted=deleted)
    draw.shuffle(pods)
    return nodes, pods, any_settings(draw)


def assert_as_naive(nodes, pods, settings):
    result, expected = simulate(nodes, pods, settings), naive.Run(nodes, pods, settings)
    rows = result.pods.to_pylist()
    assert [row["name"] for row in rows] == [pod.name for pod in expected.queue]
    assert {row["name"]: (row["node"], row["gpu_index"]) for row in rows if row["status"] == "placed"} == {
        name: (host.node.name, devices) for name, (host, devices) in expected.placed.items()
    }
    assert [pod.name for pod in result.evicted] == expected.evicted
    assert result.unscheduled == len(expected.failed)
    for row in rows:
        if lacking := expected.lacking.get(row["name"]):
            assert {word for word in ("GPUs", "CPU", "memory", "limit") if word in row["reason"]} == lacking
    samples = result.first.samples
    assert samples["arrived"].tolist() == [arrived for arrived, _, _ in expected.reports]
    assert (1000 * result.gpus - samples["gpu_free"]).tolist() == [used for _, used, _ in expected.reports]
    assert samples["fragmentation"].tolist() == pytest.approx([amount for *_, amount in expected.reports], abs=1e-5)


@pytest.mark.parametrize("seed", range(150))
def test_the_engine_agrees_with_the_naive_implementation(seed):
    assert_as_naive(*any_case(seed))


@pytest.mark.parametrize("weights", [{name: 1} for name in POLICIES] + [{"Random": 1, "GpuPacking": 3}], ids=str)
def test_they_agree_on_a_cluster_of_several_blocks(weights):
    draw = random.Random(0)
    nodes = [Node(f"node-{number}", 16_000, 65_536, 1 + number % 2, "T4") for number in range(140)]
    pods = [Pod(f"pod-{number}", draw.choice((2000, 7000)), 1, 1, draw.choice((400, 1000))) for number in range(300)]
    assert_as_naive(nodes, pods, Settings(weights=weights))


@pytest.mark.parametrize("seed", range(20))
def test_they_agree_when_there_is_no_room_for_tables(seed, monkeypatch):
    monkeypatch.setattr(scoreboard, "_MAX_BYTES", 1024)
    monkeypatch.setattr(fragmentation, "_MAX_TABLE_CELLS", 0)
    assert_as_naive(*any_case(seed))


@pytest.mark.parametrize("seed", range(1000, 1100))
def test_no_node_is_overcommitted_and_totals_are_conserved(seed):
    nodes, pods, settings = any_case(seed)
    for phase in simulate(nodes, pods, settings).phases.values():
        used = Counter()
        for pod, node, devices in phase.placed:
            assert len(devices) == pod.num_gpu
            assert all(device < node.gpu for device in devices)
            assert naive.accessible(pod.gpu_spec, node.model)
            used.update(
                {(node, "cpu_milli"): pod.cpu_milli, (node, "memory_mib"): pod.memory_mib, (node, "max_pods"): 1}
            )
            used.update({(node, device): pod.gpu_milli for device in devices})
        for (node, what), amount in used.items():
            assert amount <= (getattr(node, what) if isinstance(what, str) else 1000)
        allocated, capacity = phase.allocation["MilliGpu"]
        assert allocated == sum(naive.demand(pod) for pod, _, _ in phase.placed)
        assert phase.allocation["MilliCpu"][0] == sum(pod.cpu_milli for pod, _, _ in phase.placed)
        assert sum(phase.fragmentation[name] for name in fragmentation.CLASSES) == pytest.approx(capacity - allocated)
