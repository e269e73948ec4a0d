"""The importable `simulate`."""

import dataclasses
import subprocess
import sys

import pytest

from nightrig.errors import SetupError
from nightrig.simulator import Node, Pod, Settings, simulate
from nightrig.simulator.engine import rng
from nightrig.simulator.policies import POLICIES
from nightrig.simulator.traces import synthetic_nodes, synthetic_pods

NODE = Node("node", 8000, 8192, 2, "T4")
FGD = Settings(weights={"FGD": 1000})


@pytest.mark.slow
def test_the_stream_has_gos_values():
    stream = rng.seeded(42)
    drawn = []
    for position in range(3):
        rng.discard(stream, 1)
        drawn.append(int(stream[position]) % 2**63)
    assert drawn == [3440579354231278675, 608747136543856411, 5571782338101878760]


@pytest.mark.slow
def test_paths_and_lists_give_the_same_tables(trace):
    settings = dataclasses.replace(FGD, tune=1.3, shuffle=True)
    from_files = simulate(trace / "nodes.csv", str(trace / "pods.csv"), settings)
    from_lists = simulate(synthetic_nodes(12), synthetic_pods(count=90), settings)
    assert (from_files.pods, from_files.curves) == (from_lists.pods, from_lists.curves)
    assert from_files.curves.column_names == ["load", "allocation", "fragmentation", "fragmentation_ratio"]


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["FGD", "Random"])
@pytest.mark.parametrize(
    ("pod", "reason"),
    [
        (Pod("p", 1, 1, node_selector=(("zone", "a"),)), "no node matches the selector"),
        (Pod("p", 1, 1, 1, 500, "A100"), "no node has the GPU model"),
        (Pod("p", 1, 1, 4, 1000), "no node has the GPUs free"),
        (Pod("p", 9000, 1, 1, 500), "too little CPU"),
        (Pod("p", 1, 9000, 1, 500), "too little memory"),
        (Pod("p", 9000, 9000, 1, 500), "too little CPU and memory"),
        (Pod("p", 9000, 1, 4, 1000), "no node has the GPUs free; also too little CPU"),
        (Pod("p", 1, 1, unscheduled=True), "marked unscheduled in the input"),
    ],
)
def test_a_failed_pod_says_why(policy, pod, reason):
    nodes = [NODE, Node("without-gpus", 64_000, 2**20)]
    (row,) = simulate(nodes, [pod], Settings(weights={policy: 1})).pods.to_pylist()
    assert (row["status"], row["node"], row["reason"]) == ("failed", None, reason)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ([{"max_pods": 0}], "pod limit reached"),
        ([{"cpu_milli": 1}, {"memory_mib": 1}], "too little CPU on some nodes, too little memory on some"),
        ([{"memory_mib": 1}, {"cpu_milli": 1, "memory_mib": 1}], "too little memory, and too little CPU on some nodes"),
        ([{"gpu": 1}, {"cpu_milli": 1}], "too few free GPUs on some nodes; among the rest, too little CPU"),
        ([{"gpu": 1}, {"gpu": 1, "cpu_milli": 1}], "no node has the GPUs free; also too little CPU on some nodes"),
    ],
)
def test_the_reason_tells_what_every_node_lacks_from_what_some_lack(changes, reason):
    nodes = [NODE._replace(name=f"node-{number}", **change) for number, change in enumerate(changes)]
    assert simulate(nodes, [Pod("p", 2000, 2000, 2, 1000)], FGD).failures == {reason: 1}


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
def test_nodes_larger_than_the_papers_take_large_pods(policy):
    nodes = [Node(name, 448_000, 2**21, 16, "H100") for name in "ab"]
    pods = [Pod(name, 400_000, 2**20, 16, 1000) for name in "xy"]
    rows = simulate(nodes, pods, Settings(weights={policy: 1000})).pods.to_pylist()
    assert sorted((row["node"], row["gpu_index"]) for row in rows) == [(name, list(range(16))) for name in "ab"]


@pytest.mark.slow
def test_inflation_leaves_nothing_behind_and_follows_its_seed():
    nodes, pods = synthetic_nodes(20), synthetic_pods(count=40)
    inflated = dataclasses.replace(FGD, inflation=1.5, deschedule="fragOnePod")
    result = simulate(nodes, pods, inflated)
    used = {tag: phase.allocation["MilliCpu"][0] for tag, phase in result.phases.items()}
    assert used["ScheduleInflation"] > used["InitSchedule"] == used["PostDeschedule"] < used["DescheduleInflation"]
    reseeded = simulate(nodes, pods, dataclasses.replace(inflated, inflation_seed=7))
    assert reseeded.pods == result.pods
    assert reseeded.phases["ScheduleInflation"].allocation["MilliCpu"][0] != used["ScheduleInflation"]


@pytest.mark.slow
def test_apps_come_last_and_those_with_a_selector_first():
    apps = [Pod("a", 1, 1, 1, 1000), Pod("b", 1, 1, 1, 1000, node_selector=(("kubernetes.io/hostname", "node"),))]
    result = simulate([NODE], [Pod("z", 1, 1, 1, 1000)], FGD, apps=apps)
    assert [(row["name"], row["status"]) for row in result.pods.to_pylist()] == [
        ("z", "placed"),
        ("b", "placed"),
        ("a", "failed"),
    ]
    assert (result.unscheduled, result.phases["InitSchedule"].allocation["Gpu"]) == (1, (1, 2))


@pytest.mark.slow
def test_no_gpus_and_no_pods_are_not_errors():
    assert simulate([Node("n", 1000, 1)], [Pod("p", 1, 1)], FGD).curves.num_rows == 0
    assert simulate([NODE], [], dataclasses.replace(FGD, deschedule="cosSim", inflation=2)).pods.num_rows == 0


@pytest.mark.parametrize(
    ("nodes", "pods", "message"),
    [
        ([], [], "the cluster has 0 nodes"),
        ([NODE, NODE], [], "two nodes are named 'node'"),
        ([NODE._replace(gpu=65)], [], "node 'node': gpu is 65; give a whole number from 0 to 64"),
        ([NODE._replace(name=f"n{i}", model=f"m{i}") for i in range(63)], [], "63 GPU models"),
        ([NODE], [Pod("p", 1, 1), Pod("p", 2, 2)], "two pods are named 'paib-gpu/p'"),
        ([NODE], [Pod("p", 0.5, 1)], "pod 'p': cpu_milli is 0.5"),
        ([NODE], [Pod("p", 1, float("nan"))], "pod 'p': memory_mib is nan"),
        ([NODE], [Pod("p", 1, 1, 2, 500)], "500 milli-GPU on each of 2 GPUs"),
        ([NODE], [Pod("p", 1, 1, 2, 1000, gpu_index=(1, 1))], "2 different devices"),
    ],
)
def test_impossible_input_is_refused(nodes, pods, message):
    with pytest.raises(SetupError, match=message):
        simulate(nodes, pods, FGD)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"weights": {"fgd": 1}}, r"unknown policy 'fgd' \(did you mean FGD\?\)"),
        ({"weights": {"FGD": -1}}, "the weight of FGD is -1"),
        ({"gpu_sel": "FGD"}, "unknown -gpusel method 'FGD'"),
        ({"gpu_sel": "FGDScore"}, "add -FGD 1000"),
        ({"weights": {"DotProd": 1}, "gpu_sel": "DotProductScore", "dim_ext": "merge"}, "names no device"),
        ({"popularity_threshold": 101}, "popularity threshold is 101"),
        ({"tune": float("nan")}, "tune is nan"),
        ({"seed": 1.5}, "give a whole number"),
        ({"shuffle": "false"}, "give true or false"),
        ({"deschedule": "cossim"}, "did you mean cosSim"),
    ],
)
def test_impossible_settings_are_refused(given, message):
    with pytest.raises(SetupError, match=message):
        Settings(**given)


def test_reading_a_sweep_file_imports_nothing_heavy():
    program = "import sys, nightrig.simulator.sweep.definition; print({'numpy', 'numba', 'pyarrow'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
