import re
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from nightrig.simulator import Settings, simulate
from nightrig.simulator.sweep import layout, runs
from tests.support.simulator.shared import read_table

pytestmark = pytest.mark.slow

SWEEP = """\
nodes: trace/nodes.csv
traces: [trace/pods.csv]
policies: [FGD, BestFit]
seeds: [42, 43]
tune: 1.3
shuffle: true
"""


@pytest.fixture
def sweep(cli, trace):
    """Run a sweep file, and say how many runs were computed."""

    def run(text=SWEEP, *flags):
        Path("sweep.yaml").write_text(text)
        return int(re.search(r"(\d+) computed", cli("sweep", "sweep.yaml", "--out", "out", *flags).out)[1])

    return run


def written(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_all_tables_hold_the_curves_of_single_runs(sweep, trace):
    sweep()
    curves = simulate(trace, trace, Settings(weights={"BestFit": 1000}, seed=43, tune=1.3, shuffle=True)).curves
    tidy = pq.read_table("out/curves.parquet", filters=[("sc_policy", "=", "05-BestFit"), ("seed", "=", 43)])
    assert tidy.select(curves.column_names).to_pylist() == curves.drop_null().to_pylist()
    for name, column in zip(layout.PUBLISHED, curves.column_names[1:], strict=True):
        _, rows = read_table(Path("out", name))
        values = [*curves[column].to_pylist(), *[None] * 131][:131]
        assert len(rows) == 4
        assert [float(cell) if cell else None for cell in rows["pods", "05-BestFit", 43][-131:]] == values


def test_the_report_has_curves_with_bands_a_ranking_and_failures(cli):
    assert "(synthetic data)" in cli("sweep", "synthetic", "--seeds", "1-3", "--policies", "FGD", "Random").out
    page = Path("out/synthetic/report.html").read_text()
    for part in ("Synthetic data", "Ranking at 130% load", "±", "Why pods failed", "Fragmentation: synthetic_sharing"):
        assert part in page
    assert page.index("06-FGD") < page.index("01-Random")
    assert page.count("<polygon") == 2 * 2 * 2


def test_a_repeated_sweep_computes_only_what_is_new(sweep):
    assert sweep() == 4
    first = written()
    assert (sweep(), written()) == (0, first)
    assert sweep(SWEEP.replace("43]", "43, 44]")) == 2
    assert sweep(SWEEP.replace("BestFit", "{name: renamed, args: -BestFit 1000}")) == 0
    assert sweep(SWEEP.replace("BestFit", "{name: BestFit, args: -BestFit 1000 -gpusel worst}")) == 2
    assert sweep(SWEEP.replace("1.3", "1.2")) == 4


def test_results_follow_the_content_of_inputs_and_the_engine(sweep, trace, monkeypatch):
    sweep()
    pods, nodes = trace / "pods.csv", trace / "nodes.csv"
    pods.write_text(pods.read_text().replace(",", ";"))
    assert sweep() == 0
    pods.write_text(pods.read_text() + "another;1;1;1;1;\n")
    assert sweep() == 4
    nodes.write_text(nodes.read_text().replace("96000", "95000", 1))
    assert sweep() == 4
    monkeypatch.setattr(runs, "ENGINE_VERSION", "next")
    assert sweep() == 4


def test_a_damaged_result_is_computed_again(sweep, own_storage):
    sweep()
    first = written()
    next(own_storage.rglob("*.json")).write_text('{"format": 1, "gpus"')
    assert (sweep(), written()) == (1, first)


def test_a_killed_sweep_resumes_to_the_same_result(sweep, own_storage, monkeypatch, tmp_path):
    many = SWEEP.replace("[42, 43]", "1-200")
    monkeypatch.setenv("NIGHTRIG_STORAGE", f"memory://{tmp_path.name}")
    assert sweep(many, "--jobs", 1) == 400
    uninterrupted = written()
    monkeypatch.setenv("NIGHTRIG_STORAGE", str(own_storage))
    with subprocess.Popen([Path(sys.executable).with_name("nightrig"), "sweep", "sweep.yaml", "--out=x"]) as process:
        while process.poll() is None and not list(own_storage.glob("simulator/runs/*/*.json")):
            time.sleep(0.005)
        process.kill()
    survivors = len(list(own_storage.glob("simulator/runs/*/*.json")))
    assert survivors > 0
    assert (sweep(many), written()) == (400 - survivors, uninterrupted)


def test_names_stay_text(sweep, trace):
    (trace / "pods.csv").rename(trace / "@<b>trace.csv")
    sweep(SWEEP.replace("pods", "@<b>trace").replace("BestFit", "{name: '=<script>[/]{{7*7}}', args: -BestFit 1}"))
    page = Path("out/report.html").read_text()
    assert "=&lt;script&gt;[/]{{7*7}}" in page
    assert "<script>" not in page
    assert "<b>trace" not in page
    for name in layout.PUBLISHED:
        assert ("'@<b>trace", "'=<script>[/]{{7*7}}", 42) in read_table(Path("out", name))[1]


def test_a_sweep_with_one_seed_and_no_tuning_has_a_report(sweep):
    sweep("nodes: trace\ntraces: trace\npolicies: FGD\nseeds: 1")
    page = Path("out/report.html").read_text()
    assert "full load" in page
    assert "±" not in page


@pytest.mark.parametrize(
    ("policies", "expected"),
    [
        ("MostAllocated, LeastAllocated", "Allocated ranks first, and a stock kube-scheduler can run it"),
        ("{name: mine, args: -LeastAllocated 5}", "type: LeastAllocated"),
        ("FGD, LeastAllocated", "which nightrig does not ship. The best here that needs none is LeastAllocated"),
        ("{name: mix, args: -MostAllocated 1 -BestFit 1}", "mix ranks first, but it needs a scheduler plugin"),
    ],
)
def test_the_terminal_and_the_report_say_how_to_run_the_winner(cli, trace, policies, expected):
    Path("sweep.yaml").write_text(SWEEP.replace("FGD, BestFit", policies))
    for text in (cli("sweep", "sweep.yaml", "--out", "out").out, Path("out/report.html").read_text()):
        assert expected in text
        assert ("kind: KubeSchedulerConfiguration" in text) != ("needs a scheduler plugin" in text)
