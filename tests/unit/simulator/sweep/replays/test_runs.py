import csv
import re
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from nightrig import paths
from nightrig.simulator import Settings, replay, traces
from nightrig.simulator.queueing import jobs as job_lists
from nightrig.simulator.sweep.replays import runs
from tests.support.simulator.shared import DATA, needs

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[5] / "docs/what-if.md"


@pytest.fixture
def sweep(cli, write):
    """Run a sweep, and give what it printed."""

    def run(more="", *flags, **changes):
        write(more, **changes)
        return cli("sweep", "sweep.yaml", "--out", "out", *flags).out

    return run


def rows(folder="out", **wanted):
    table = pq.read_table(f"{folder}/replays.parquet").to_pylist()
    return [row for row in table if wanted.items() <= row.items()]


def test_the_answer_comes_first_in_the_terminal_and_the_report_and_is_in_the_tables(sweep):
    printed, page = sweep("policies: [FGD, MostAllocated]"), Path("out/report.html").read_text()
    answer = "The fewest nodes that keep the 95th percentile of waiting within 60 s: 6 (add 3 of 8x A100), with FGD."
    assert printed.startswith(answer)
    assert page.index(answer) < page.index("<table") < page.index("<polyline")
    for text in (printed, page):
        assert "MostAllocated ties for first" in text
        assert "kind: KubeSchedulerConfiguration" in text
    assert [(row["wait_max"], row["meets_target"], row["fewest"]) for row in rows(policy="FGD")] == [
        (7200, False, False),
        (3600, False, False),
        (3600, False, False),
        (0, True, True),
        (0, True, False),
    ]
    with Path("out/replays.csv").open() as file:
        as_text = [{key: "" if value is None else str(value) for key, value in row.items()} for row in rows()]
        assert list(csv.DictReader(file)) == as_text


def test_quota_is_blamed_only_where_no_number_of_nodes_would_do(sweep):
    Path("jobs.csv").write_text(Path("jobs.csv").read_text().replace("3600,", "3600,high"))
    printed = sweep("queues: [quota-4.yaml, quota-24.yaml, quota-80.yaml, none]", replace=("0-4", "0"))
    said = dict(re.findall(r"For queues (\S+): (.*)", printed))
    assert printed.startswith("No variant keeps the 95th percentile of waiting within 60 s.")
    assert [name for name, text in said.items() if "Quota is the cause" in text] == ["quota-4", "quota-24"]
    assert "5 jobs can never run: it asks for more than its queue's quota" in said["quota-4"]
    assert "no job waits for one, the 95th percentile is still 60 min" in said["quota-24"]
    assert said["quota-80"].endswith("With enough nodes the quota would allow the target. Try more nodes.")
    assert "BestFit ranks first, but it needs a scheduler plugin" in printed
    assert "60 s: quota is the cause, so buying nodes alone would not help." in sweep("queues: quota-24.yaml")


def test_a_cluster_on_which_jobs_never_run_does_not_win(sweep):
    with Path("jobs.csv").open("a") as file:
        file.writelines(f"small-{number},1,1,0,0,0,1,\n" for number in range(20))
    printed = sweep(replace=("add:", "remove: 1-2, add:"))
    assert [(row["never_fit"], row["wait_p95"], row["meets_target"]) for row in rows(change=-2)] == [(5, 0, False)]
    assert ": 5 (add 2 of 8x A100)" in printed
    assert "With 1 node the waits are short enough, but some jobs can never run." in printed


def test_replays_are_reused_by_the_content_of_their_input_and_the_version(sweep, own_storage, monkeypatch):
    def computed(more="", *flags, **changes):
        return int(re.search(r"(\d+) computed", sweep(f"queues: quota-80.yaml\n{more}", *flags, **changes))[1])

    def edit(name, old, new):
        Path(name).write_text(Path(name).read_text().replace(old, new))
        return computed()

    assert [computed(), computed(replace=("1m", "2m")), computed(replace=("0-4", "0-5"))] == [5, 0, 1]
    assert [computed("arrival_rates: [1, 2]"), computed("", "--seeds", 1), computed("policies: FGD")] == [5, 5, 5]
    assert [edit("jobs.csv", ",", ";"), edit("quota-80.yaml", "spec:", "# Note\nspec:")] == [0, 0]
    assert [edit("jobs.csv", "3600", "60"), edit("quota-80.yaml", "80", "88"), edit("nodes.csv", "T4", "L4")] == [5] * 3
    for file in own_storage.rglob("*.json"):
        file.write_text('{"format": 1, "nodes": 3}')
    assert computed() == 5
    monkeypatch.setattr(runs, "REPLAY_VERSION", "next")
    assert computed() == 5


def test_bad_queues_are_refused_before_any_replay(cli, write, own_storage):
    Path("jobs.csv").write_text(Path("jobs.csv").read_text().replace("priority", "queue").replace("3600,", "3600,tem"))
    write("queues: [none, quota-80.yaml]")
    assert "jobs.csv:2: unknown queue 'tem' (did you mean team?)" in cli("sweep", "sweep.yaml", expect=2).err
    assert not own_storage.exists()


def test_the_reports_of_a_sweep_and_of_a_replay_name_the_fields_that_are_not_modelled(sweep, cli):
    page, queues = Path("out/report.html"), Path("quota-80.yaml")
    sweep("queues: quota-80.yaml")
    assert "Not modelled" not in page.read_text()
    queues.write_text(queues.read_text() + "  fairSharing: {weight: 2}\n")
    sweep("queues: quota-80.yaml")
    assert "spec.fairSharing is not modelled" in page.read_text()
    cli("replay", "--nodes", "nodes.csv", "--jobs", "jobs.csv", "--queues", queues, "--out", "alone")
    assert "spec.fairSharing is not modelled" in Path("alone/report.html").read_text()


def test_names_stay_text(sweep):
    sweep(replace=("like:", "name: '=<script>[/]', like:"))
    assert "<script>" not in Path("out/report.html").read_text()
    assert "\n'=<script>[/]," in Path("out/replays.csv").read_text()


def test_a_seed_keeps_the_arrival_times_and_moves_each_job_only_among_its_neighbours():
    jobs = job_lists.from_list(traces.synthetic_jobs(200))
    one, again, other = (runs.reshuffled(jobs, seed).arrivals for seed in (1, 1, 2))
    assert one.tolist() == again.tolist() != other.tolist()
    assert np.sort(one.reshape(4, 50)).ravel().tolist() == jobs.arrivals.tolist() != one.tolist()


def test_the_offline_example_gives_the_answer_in_the_docs_and_the_waits_of_a_single_replay(cli):
    answer = cli("sweep", "what-if", "--out", "out", "--policies", "MostAllocated").out.partition(" The input")[0]
    assert answer in " ".join(DOCS.read_text().replace("\n>", "").split())
    folder, settings = paths.include() / "sweeps/what-if", Settings(weights={"MostAllocated": 1000})
    alone = replay(
        folder / "nodes.csv", traces.synthetic_jobs(), settings, queues=folder / "today.yaml", arrival_rate=1.25
    )
    (row,) = rows(queues="today", policy="MostAllocated", arrival_rate=1.25, change=0)
    assert (row["wait_p95"], row["preemptions"]) == (alone.summary["wait"]["p95"], alone.summary["preemptions"])


@pytest.mark.soak
@needs("openb")
def test_the_openb_example_gives_the_answer_in_the_docs(cli, monkeypatch):
    monkeypatch.setattr(traces, "fetch_folder", lambda: DATA)
    assert cli("sweep", "what-if-openb").out.splitlines()[0] in " ".join(DOCS.read_text().replace("\n>", "").split())
