"""The results of the paper's own simulator."""

import json
import statistics
from collections import defaultdict
from pathlib import Path

import pytest

from nightrig import paths
from tests.support.simulator.shared import DATA, needs, read_table

# Some cases are kept here. ../shared/data/oracle has more, which run too if it is there.
ORACLES = (DATA / "oracle", Path(__file__).with_name("oracle"))
CASES = {path.parent.name: path.parent for oracle in ORACLES for path in sorted(oracle.glob("*/expected.json"))}
CONFIGS = {path.name: path for oracle in ORACLES for path in sorted(oracle.glob("configs/*"))}


def simulate(cli, case):
    folder = CASES[case]
    printed = cli("simulate", "-f", folder, "--json", *(folder / "args.txt").read_text().split()).out
    return json.loads(printed), json.loads((folder / "expected.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in CASES if case != "11-random"])
def test_a_deterministic_case_matches_pod_by_pod(cli, case):
    ours, expected = simulate(cli, case)
    assert ours == expected


@needs("oracle")
@pytest.mark.slow
def test_random_has_the_same_ranks_and_a_similar_outcome(cli):
    ours, expected = simulate(cli, "11-random")
    assert (ours["deterministic"], ours["node_order"]) == (False, expected["node_order"])
    assert ours["unscheduled"] == pytest.approx(expected["sample_runs"][0]["unscheduled"], abs=10)


@pytest.mark.parametrize("name", CONFIGS)
def test_config_files_match_byte_for_byte(cli, tmp_path, name):
    folder = CONFIGS[name]
    flags = (folder / "args.txt").read_text().split()
    (tmp_path / flags[1]).mkdir(parents=True)
    (tmp_path / flags[1] / "any.yaml").touch()
    cli("simulate", "-d", "written", *flags)
    written = {path.name: path.read_bytes() for path in (tmp_path / "written").iterdir()}
    assert written == {path.name: path.read_bytes() for path in folder.glob("*.yaml")}


@needs("openb", "published")
@pytest.mark.slow
def test_the_papers_sweep_gives_the_published_tables(cli, tmp_path):
    (tmp_path / "openb").symlink_to(DATA / "openb")
    (tmp_path / "paper.yaml").write_text((paths.include() / "sweeps" / "paper.yaml").read_text())
    cli("sweep", "paper.yaml", "--out", "out")
    for name, limit_for_random in {"allo": 0.5, "frag": 0.6, "frag_ratio": 2.5}.items():
        header, published = read_table(DATA / "published" / f"analysis_{name}_discrete.csv")
        our_header, ours = read_table(tmp_path / "out" / f"analysis_{name}_discrete.csv")
        assert (our_header, len(ours)) == (header, 1020)
        differences = defaultdict(list)
        for key, row in published.items():
            if key[1] != "01-Random":
                assert ours[key] == row
                continue
            for load in range(-131, 0):
                differences[key[0], load].append(float(ours[key][load]) - float(row[load]))
        assert len(differences) == 17 * 131
        assert max(abs(statistics.fmean(by_seed)) for by_seed in differences.values()) <= limit_for_random
