"""What LeastWaste achieves. `test_against_naive.py` checks that it follows its definition."""

import statistics

import pyarrow.parquet as pq
import pytest
import yaml

from nightrig import paths
from nightrig.simulator import Node, Pod, Settings, simulate
from tests.support.simulator.shared import DATA, needs

LEAST_WASTE = Settings(weights={"LeastWaste": 1000})


def leads(folder, load):
    """By trace, LeastWaste's mean lead over FGD."""
    table = pq.read_table(f"{folder}/curves.parquet", filters=[("load", "=", load)])
    means = table.group_by(["workload", "sc_policy"]).aggregate([("allocation", "mean")]).to_pylist()
    found = {(row["workload"], row["sc_policy"]): row["allocation_mean"] for row in means}
    return {trace: found[trace, "LeastWaste"] - found[trace, "06-FGD"] for trace, _ in found}


@needs("openb")
@pytest.mark.slow
def test_it_beats_fgd_on_every_production_trace_with_seeds_that_it_was_not_tuned_on(cli, tmp_path):
    (tmp_path / "openb").symlink_to(DATA / "openb")
    (tmp_path / "paper.yaml").write_text((paths.include() / "sweeps" / "paper.yaml").read_text())
    cli("sweep", "paper.yaml", "--policies", "FGD", "LeastWaste", "--seeds", "200-203", "--out", "out")
    at_130 = leads("out", 130)
    assert len(at_130) == 17
    assert min(at_130.values()) > 0
    assert statistics.fmean(at_130.values()) >= 0.75
    assert statistics.fmean(leads("out", 100).values()) >= 0


@pytest.mark.slow
def test_it_is_ahead_on_the_synthetic_traces(cli):
    cli("sweep", "synthetic", "--policies", "FGD", "LeastWaste", "--out", "out")
    assert min(leads("out", 120).values()) > 0


@pytest.mark.slow
def test_small_pods_share_a_gpu_rather_than_wait_for_a_rare_partner():
    nodes = [Node(f"node-{number}", 96_000, 2**20, 4) for number in range(25)]
    shares = [1000] * 62 + [120] * 29 + [640] * 5
    pods = [Pod(f"pod-{number}", 5 * shares[number % 96], 1, 1, shares[number % 96]) for number in range(192)]
    result = simulate(nodes, pods, Settings(weights={"LeastWaste": 1}, shuffle=True))
    assert result.curves["allocation"][130].as_py() > 98


@pytest.mark.slow
def test_the_unit_of_cpu_makes_no_difference():
    def placements(scale):
        nodes = [Node(f"node-{number}", (16 + 20 * (number % 3)) * 1000 * scale, 2**20, 4) for number in range(12)]
        pods = [Pod(f"pod-{n}", (2 + n % 11) * 1000 * scale, 1, 1, (300, 1000, 600)[n % 3]) for n in range(90)]
        return simulate(nodes, pods, LEAST_WASTE).pods.select(["node", "gpu_index"])

    assert placements(1) == placements(8)


@pytest.mark.slow
@pytest.mark.parametrize("pod", [Pod("", 0, 0, 1, 500), Pod("", 500, 1), Pod("", 0, 0), Pod("", 1, 1, 2, 1000, "T4")])
def test_it_places_workloads_that_lack_a_resource(pod):
    nodes = [Node("a", 4000, 64, 2, "T4"), Node("b", 4000, 64, 2, "T4"), Node("c", 4000, 64)]
    assert simulate(nodes, [pod._replace(name=name) for name in "xy"], LEAST_WASTE).unscheduled == 0


def test_its_scheduler_config_names_it(cli, trace, tmp_path):
    cli("simulate", "-f", trace, "-LeastWaste", 1000)
    (config,) = tmp_path.glob("sc_LeastWaste1000_deshare_gsLeastWasteScore_*.yaml")
    score = yaml.safe_load(config.read_text())["profiles"][0]["plugins"]["score"]
    assert score["enabled"] == [{"name": "LeastWasteScore", "weight": 1000}]
