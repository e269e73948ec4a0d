"""`simulator_sweep`: its operators in this process, and the whole DAG through `nightrig run`."""

import io
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import pendulum
import pyarrow.parquet as pq
import pytest

from nightrig import paths, storage
from nightrig.errors import SetupError
from nightrig.simulator.sweep import definition, layout, ledger, report
from tests.support.simulator.shared import read_table

pytestmark = pytest.mark.slow

SWEEP = "nodes: trace\ntraces: trace\npolicies: [FGD, {name: my mix, args: -FGD 7 -BestFit 3}]\nseeds: 1-3\ntune: 1.3\n"
REPLAYS = "jobs: synthetic:jobs\ntarget: 1m\nclusters: {add: [8, 40], cpu: 96, memory: 1Ti, gpus: 8, model: A100}\n"


@pytest.fixture
def sweep(trace, tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_FOLDERS", str(tmp_path))
    (tmp_path / "small.yaml").write_text(SWEEP)
    return definition.read(tmp_path / "small.yaml")


@pytest.fixture
def dag_run(sweep):
    """Do the work of the DAG's tasks, and give the step and the output of the last."""

    def run(run_type="manual", date=None, background=None, **params):
        from nightrig.operators.sweep import MergeSweepOperator, PlanSweepOperator, SimulateOperator
        from nightrig.runner import loading
        from nightrig.runner.messages import Source
        from nightrig.runtime.run import Run

        (dag,) = loading.Loader().scenarios(Source(file=paths.dags() / "simulator_sweep.py"))
        events = defaultdict(SimpleNamespace)
        context = {"dag": dag, "dag_run": SimpleNamespace(run_type=run_type), "outlet_events": events}
        context |= {"logical_date": pendulum.parse(date)} if date else {}
        given = Run(dag, "test", loading.resolved_params(dag, {"sweep": "small"} | params))
        given.scenario = SimpleNamespace(background=background)
        attempt = SimpleNamespace(context=context, run=given, step=SimpleNamespace())
        run.step = attempt.step
        for batch in PlanSweepOperator(task_id="plan").perform(attempt):
            SimulateOperator(task_id="simulate", batch=batch).perform(attempt)
        output = MergeSweepOperator(task_id="merge").perform(attempt)
        assert [event.extra for event in events.values()] == [output]
        return attempt.step, output

    return run


def stored_rows(tmp_path):
    table = storage.read(storage.url("simulator/sweeps/small/analysis_allo_discrete.csv"))
    (tmp_path / "copy.csv").write_bytes(table)
    return {key[1:] for key in read_table(tmp_path / "copy.csv")[1]}


def test_the_dag_maps_batches_and_stores_what_the_command_writes(nightrig, cli, own_storage):
    result = nightrig("run", "simulator_sweep")
    assert result.code == 0
    assert list(result.statuses("simulator_sweep")) == ["G1", "G2 runs 1 to 70", "G2 runs 71 to 140", "G3"]
    page = result.file("simulator_sweep", "report.html")
    assert all(part in page for part in ("Synthetic data", "Ranking at 130% load", "<polyline"))
    linked = [Path(unquote(each)) for each in re.findall(r'href="file://(.+?)"', page)]
    assert linked == [own_storage / "simulator/sweeps/synthetic" / name for name in layout.FILES]
    assert "0 computed and 140 reused" in cli("sweep", "synthetic", "--out", "alone").out
    for file in Path("alone").iterdir():
        assert (own_storage / "simulator/sweeps/synthetic" / file.name).read_bytes() == file.read_bytes()


@pytest.mark.parametrize("root", ["{folder}/storage", "memory://{folder}"])
def test_each_night_adds_its_seed_to_the_same_tables(dag_run, tmp_path, monkeypatch, root):
    monkeypatch.setenv("NIGHTRIG_STORAGE", root.format(folder=tmp_path))
    dag_run("backfill", "2026-01-01")
    dag_run("backfill", "2026-01-10", seeds="7")
    step, output = dag_run("scheduled", "2026-02-01")
    assert stored_rows(tmp_path) == {(policy, seed) for policy in ("06-FGD", "my mix") for seed in (42, 51, 73)}
    assert step.summary.startswith("Added seed 73, which makes 6 runs of 1 trace, 2 policies and 3 seeds (42, 51, 73)")
    assert [each.href for each in step.exhibits[-1].links] == [
        f"/nightrig/sweeps/small/{name}" for name in layout.FILES
    ]
    assert storage.read(output["table"]).startswith(b"PAR1")


def test_under_nightrig_run_a_buckets_files_are_copied_for_the_browser(dag_run, tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_STORAGE", f"memory://{tmp_path}")
    monkeypatch.setenv("NIGHTRIG_HOME", str(tmp_path / "my home"))
    step, _ = dag_run(background=object(), seeds=1)
    linked = [Path(unquote(each.href.removeprefix("file://"))) for each in step.exhibits[-1].links]
    assert {file.name: file.read_bytes() for file in linked} == {
        name: storage.read(f"{layout.folder('small')}/{name}") for name in layout.FILES
    }


def test_the_report_says_which_seeds_and_policies_it_compares(dag_run):
    def page(**params):
        return Path(dag_run(**params)[1]["report"]).read_text()

    assert "Compared on seeds 1-3. Means" in page(policies="FGD")
    assert "no two policies share a seed: 01-Random has seed 9; 06-FGD has seeds 1-3." in page(
        policies="Random", seeds=9
    )
    last = page(policies="BestFit", seeds="2-4")
    assert "Compared on seeds 2-3. Left out, since only some of the policies have run there: seeds 1, 4." in last
    assert "Not ranked, for lack of a shared seed: 01-Random has seed 9." in last
    assert "means over seeds 2-3," in last


def test_a_night_reshuffles_the_jobs_of_replays_and_a_manual_run_needs_no_seed(dag_run, tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_STORAGE", f"memory://{tmp_path}")
    monkeypatch.setenv("NIGHTRIG_HOME", str(tmp_path / "home"))
    dag_run(policies="LeastWaste", seeds=1)  # Before the file held replays.
    (tmp_path / "small.yaml").write_text(REPLAYS)
    step, _ = dag_run(background=object())
    assert step.summary.startswith("2 replays of 6,000 jobs, as recorded. Full report")
    assert sorted(file.name for file in (tmp_path / "home/sweeps/small").iterdir()) == sorted(
        each.href.rpartition("/")[2] for each in step.exhibits[-1].links
    )
    dag_run("backfill", "2026-01-01")
    step, output = dag_run("scheduled", "2026-01-03")
    assert step.summary.startswith("Added seed 44, which makes 6 replays of 6,000 jobs, as recorded and reshuffled")
    answer, table, *_, links = step.exhibits
    assert "within 60 s: 40 (each 8x A100), with BestFit." in answer.text
    assert (table.columns[-1], table.rows) == ("Reshuffled", [["BestFit", "40", "+40", "0", "0", "40"]])
    assert [each.href.rpartition("/")[2] for each in links.links] == ["report.html", "replays.csv", "replays.parquet"]
    stored = pq.read_table(io.BytesIO(storage.read(output["table"])))
    assert stored["seed"].to_pylist() == [None, 42, 44] * 2
    assert len(set(stored["wait_p95"].to_pylist()[:3])) == 3


def test_a_negative_seed_that_an_earlier_release_stored_still_shows(sweep):
    ledger.add(sweep, sweep.cases(["FGD"], [-3, -2, 42]))
    assert "3 seeds (-3 to -2, 42)" in report.describe(sweep, ledger.publish(sweep))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"seeds": "51-42"}, "The param seeds: the range 51-42 runs backwards; write 42-51."),
        ({"seeds": "42-4446-48"}, "The param seeds: '42-4446-48' is not a seed; give whole numbers"),
        ({"seeds": "[42 43]"}, "The param seeds: '[42 43]' cannot be read as a list; put a comma"),
        ({"policies": "fgd my mix"}, "The param policies: a comma is missing in 'fgd my mix'; write 'fgd, my mix'."),
        ({"sweep": "Papr"}, "The param sweep: there is no sweep 'Papr'. Did you mean 'paper'? The bundled sweeps"),
        ({"sweep": ""}, "The param sweep: it is empty; name a sweep."),
        ({"run_type": "backfill", "date": "2025-12-31"}, "2025-12-31 is before the first night, 2026-01-01,"),
    ],
)
def test_a_mistake_is_refused_plainly_before_anything_is_stored(dag_run, own_storage, given, message):
    with pytest.raises(SetupError, match=f"^{re.escape(message)}"):
        dag_run(**given)
    assert dag_run.step.is_refusal
    assert not own_storage.exists()


def test_a_deployments_unknown_sweep_is_no_mistake_of_the_run(dag_run, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_SWEEP", "gone")
    with pytest.raises(SetupError, match="there is no sweep 'gone'"):
        dag_run(sweep="gone")
    assert not dag_run.step.is_refusal


def test_days_are_counted_in_the_schedules_zone(dag_run, tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_TIMEZONE", "Europe/Berlin")
    dag_run("scheduled", "2026-03-31T22:00:00Z", policies=["FGD"])  # Midnight on 1 April, in summer time.
    assert stored_rows(tmp_path) == {("06-FGD", 42 + 90)}


@pytest.mark.parametrize(("policies", "seeds"), [("my mix, bestfit", "5-6"), (["My Mix", "BestFit"], [5, 6])])
def test_a_manual_run_takes_the_form_and_reports_on_its_own_runs(dag_run, tmp_path, policies, seeds):
    dag_run(date="2026-01-01", policies="FGD", seeds=9)
    step, _ = dag_run(policies=policies, seeds=seeds)
    assert step.summary.startswith("4 runs")
    assert stored_rows(tmp_path) == {("06-FGD", 9), ("my mix", 5), ("my mix", 6), ("05-BestFit", 5), ("05-BestFit", 6)}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"policies": "unlisted.py"}, "unknown policy 'unlisted.py'"),
        ({"policies": [{"name": "x", "file": "unlisted.py"}]}, "unknown policy"),
        ({"sweep": "../elsewhere.yaml"}, "outside the folders"),
        ({"seeds": "many"}, "'many' is not a seed"),
    ],
)
def test_the_form_reaches_only_what_the_deployment_lists(dag_run, tmp_path, params, message):
    (tmp_path / "unlisted.py").write_text("open('it-ran', 'w').close()")
    with pytest.raises(SetupError, match=message):
        dag_run(**params)
    assert not (tmp_path / "it-ran").exists()


def test_a_slow_merge_does_not_drop_the_rows_of_one_that_overtakes_it(sweep, tmp_path, monkeypatch):
    render = report.render

    def overtaken(*arguments):
        monkeypatch.setattr(report, "render", render)
        ledger.add(sweep, sweep.cases(["FGD"], [2]))
        ledger.publish(sweep)
        return render(*arguments)

    monkeypatch.setattr(report, "render", overtaken)
    ledger.add(sweep, sweep.cases(["FGD"], [1]))
    ledger.publish(sweep)
    assert stored_rows(tmp_path) == {("06-FGD", 1), ("06-FGD", 2)}


def test_earlier_nights_follow_an_edit_of_the_sweep_file(dag_run, tmp_path):
    dag_run(seeds=1)
    (tmp_path / "small.yaml").write_text(SWEEP.replace("my mix", "other").replace("1.3", "1.1"))
    _, output = dag_run(seeds=2)
    assert stored_rows(tmp_path) == {("06-FGD", 1), ("06-FGD", 2), ("other", 2)}
    assert "Ranking at 110% load" in Path(output["report"]).read_text()


@pytest.mark.parametrize(("content", "message"), [("{", "it is damaged"), ('{"format": 2}', "another version")])
def test_an_unreadable_ledger_entry_is_named(sweep, content, message):
    storage.write(f"{ledger.folder(sweep)}/ledger/odd.json", content.encode())
    with pytest.raises(SetupError, match=f"odd.json: {message}"):
        ledger.publish(sweep)


def test_parsing_the_dag_is_light_and_declares_the_asset():
    program = (
        "import json, runpy, sys; dag = runpy.run_path(sys.argv[1])['simulator_sweep']();"
        "heavy = {'numpy', 'numba', 'pyarrow', 'kubernetes', 'nightrig.simulator'} & {*sys.modules};"
        "print(json.dumps([[*heavy], [asset.name for asset in dag.get_task('merge').outlets]]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, paths.dags() / "simulator_sweep.py"], text=True)
    assert json.loads(printed.splitlines()[-1]) == [[], ["simulator_curves"]]
