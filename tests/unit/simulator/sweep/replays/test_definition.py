from pathlib import Path

import pytest

from nightrig.errors import SetupError
from nightrig.simulator import Node

ENTRY = "{add: 0-4, like: A100}"
A100 = (96000, 524288, 8, "A100")


def variants(write, entry):
    (found,) = write(replace=(ENTRY, entry)).clusters.values()
    return found


@pytest.mark.parametrize(
    ("entry", "changes", "shape"),
    [
        ("{add: 3, like: t-1}", [3], (16000, 65536, 1, "T4")),
        ("{Add: [8, 1 to 2], Remove: 1..2, LIKE: a100}", [-2, -1, 1, 2, 8], A100),
        ("{add: '0-10 step 5, 12', model: a100}", [0, 5, 10, 12], A100),
        ("{add: 1, like: A100, gpus: 4, model: H100}", [1], (96000, 524288, 4, "H100")),
        ("{remove: 1, cpu: 95, memory: 500Gi, gpus: 8, model: a100}", [-1], (95000, 512000, 8, "A100")),
        ("{add: 1, cpu: 500m, memory: 1Gi, gpus: 0}", [1], (500, 1024, 0, "")),
    ],
)
def test_an_entry_gives_numbers_and_a_shape(write, entry, changes, shape):
    found = variants(write, entry)
    assert (found.changes, found.shape[1:5]) == (changes, shape)
    assert [len(found.nodes(change)) - 3 for change in changes] == changes


def test_the_node_that_is_named_or_closest_to_the_shape_is_removed_first(write):
    with Path("nodes.csv").open("a") as file:
        file.write("added-000000,96000,524000,8,A100\nsmall,48000,524288,8,A100\n")
    found = variants(write, "{remove: 3, add: 1, like: added-000000}")
    assert [[node.name for node in found.nodes(change)] for change in (-1, -3)] == [
        ["a-1", "a-2", "t-1", "small"],
        ["t-1", "small"],
    ]
    assert found.nodes(1)[-1] == Node("added--000000", 96000, 524000, 8, "A100")


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("0", 0), ("1h30m", 5400), ("1,5 Hours", 5400), ("15 min", 900), ("2d", 172800)]
)
def test_the_target_is_a_time(write, text, seconds):
    assert write(replace=("1m", text)).target == seconds


def test_the_cases_are_every_combination_and_always_have_the_recorded_jobs(write):
    Path("other").mkdir()
    Path("other/quota-4.yaml").touch()
    queues = "queues: [quota-4.yaml, other/quota-4.yaml, quota-80.yaml, None]\r\n"
    sweep = write(f"{queues}policies: fgd, MostAllocated\r\nArrival_Rates: 1, 1,5 2x\r\n")
    assert list(sweep.queues) == ["quota-4.yaml", "other/quota-4.yaml", "quota-80", "none"]
    assert (sweep.listed, sweep.arrival_rates) == (["FGD", "MostAllocated"], [1, 1.5, 2])
    assert len(set(sweep.cases())) == 5 * 4 * 2 * 3
    assert len(set(sweep.cases(["random"], [7, 8]))) == 5 * 4 * 3 * 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("target: 1m\n", "", ":1: target is missing"),
        ("1m", "soon", ":3: target is 'soon'; give .* such as 90s"),
        ("1m", "500ms", ":3: target is '500ms'"),
        ("1m", "1,000 s", ":3: target is '1,000 s'"),
        ("1m", "-5", ":3: target is '-5'"),
        ("clusters", "cluster", r":4: unknown key 'cluster' \(did you mean clusters\?\)"),
        ("jobs:", "traces:", ":2: unknown key 'traces'.*; choose from nodes, jobs"),
        ("jobs.csv", "synthetic:mixed", ":2: synthetic:mixed has no times; write synthetic:jobs"),
        ("jobs.csv", "openb/absent.csv", ":2: .* run `nightrig traces fetch openb`"),
        ("nodes: nodes.csv", "", ":5: the shape .* like needs a node list"),
        (ENTRY, "5", ":5: '5' is not a change of the cluster"),
        ("add: 0-4, ", "", ":5: this entry has no number of nodes"),
        ("0-4", "4-0", ":5: the range 4-0 runs backwards"),
        ("0-4", "-2", ":5: '-2' is not a number of nodes.* use remove"),
        ("0-4", "'1,000'", ":5: '1,000' is not a number of nodes"),
        ("0-4", "0-4 step 0", ":5: '0-4 step 0' is not a number of nodes"),
        ("0-4", "0-999999999", ":5: add has more than 200 numbers"),
        ("0-4", "200000", ":5: that makes more than 200,000 nodes"),
        ("add", "remove", ":5: the cluster has 2 nodes with 8x A100, 96 cores and 512 GiB, so 4 cannot be removed"),
        ("A100", "A1000", ":5: no node has .* 'A1000'. Did you mean 'A100'. The GPU models are A100, T4"),
        (", like: A100", "", ":5: the shape of the nodes is missing"),
        ("like: A100", "like: A100, memory: 512", ":5: memory is 512 bytes; give it a unit"),
        ("like: A100", "like: A100, gpus: 99", ":5: gpu is 99; give a whole number from 0 to 64"),
        ("like: A100", "cpu: 8, memory: 8Gi, gpus: 1", ":5: the GPUs have no model"),
        (ENTRY, f"{ENTRY}\n  - {ENTRY}", ":6: there is already a cluster called 8x A100"),
        ("1m", "1m\nqueues: absent.yaml", ":4: 'absent.yaml' is not in"),
        ("1m", "1m\narrival_rates: [0]", ":4: '0' is not an arrival rate"),
        ("1m", "1m\narrival_rates: 150%", ":4: '150%' is not an arrival rate"),
        ("1m", f"1m\narrival_rates: {list(range(1, 202))}", ":1: .* make 201 combinations"),
        ("1m", "1m\nseeds: 1-20000", ":4: that makes 100,005 runs"),
        ("1m", "1m\nversion: 2", ":4: this nightrig reads version 1"),
    ],
)
def test_a_mistake_is_refused_with_its_line(write, old, new, message):
    with pytest.raises(SetupError, match=f"^sweep.yaml{message}"):
        write(replace=(old, new))


def test_a_cluster_keeps_at_least_one_node(write):
    Path("nodes.csv").write_text("sn,cpu_milli,memory_mib,gpu,model\nonly,1000,1024,1,T4\n")
    with pytest.raises(SetupError, match=r"yaml:5: that leaves a cluster with no nodes; remove fewer"):
        variants(write, "{remove: 1}")
