"""`nightrig replay` and its files."""

import csv
import json

import pyarrow.parquet as pq
import pytest

REPLAY = ("replay", "--nodes", "nodes.csv", "--jobs", "jobs.csv")


@pytest.fixture
def write_jobs(tmp_path):
    (tmp_path / "nodes.csv").write_text("sn,cpu_milli,memory_mib,gpu,model\n=n,8000,8192,2,T4\n")

    def write(*rows):
        header = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,duration,queue"
        (tmp_path / "jobs.csv").write_text("\n".join([header, *rows]))

    return write


def written_jobs(folder):
    with (folder / "out" / "jobs.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_it_writes_the_tables_and_the_report_and_users_text_stays_text(cli, write_jobs, tmp_path, caplog):
    write_jobs(
        "=1+1,1,1,2,1000,2025-07-10T09:00:00Z,3600,<b>x</b>",
        '"a,""b",1,1,1,500,2025-07-10T09:30:00Z,0.5,[red]y',
        "<script>,1,1,4,1000,2025-07-10T09:30:00Z,1,",
    )
    printed = cli(*REPLAY, "--out", "out").out
    first, second, third = written_jobs(tmp_path)
    assert list(first)[:5] == ["name", "start", "end", "wait", "preemptions"]
    assert (first["name"], first["nodes"], second["name"]) == ("'=1+1", "'=n", 'a,"b')
    assert (second["start"], second["end"]) == ("2025-07-10T10:00:00Z", "2025-07-10T10:00:00.500000Z")
    assert (second["wait"], second["reason"], third["status"], third["start"]) == ("1800", "capacity", "never fits", "")
    assert "1 of the jobs can never fit" in caplog.text
    assert "[red]y" in printed
    assert pq.read_table(tmp_path / "out" / "jobs.parquet")["name"][0].as_py() == "=1+1"
    timeline = pq.read_table(tmp_path / "out" / "timeline.parquet").to_pylist()
    assert (timeline[0]["gpus"], timeline[0]["waiting_for_nodes"], timeline[-2]["waiting_for_nodes"]) == (2, 0, 1)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;b&gt;x" in page
    assert "<script>" not in page
    titles = ["Waiting by queue", "Waiting by job size", "Why jobs waited", "Use", "Backlog", "Lost to preemption"]
    assert all(f"<h3>{title}</h3>" in page for title in titles)


@pytest.mark.parametrize(("row", "p95"), [("a,1,1,4,1000,0,1,", None), ("a,1,1,0,0,5,0,", 0), ("a,1,1,0,0,5,9,", 0)])
def test_a_replay_in_which_next_to_nothing_runs(cli, write_jobs, tmp_path, row, p95):
    write_jobs(row)
    summary = json.loads(cli(*REPLAY, "--out", "out", "--json", "-FGD", 1000).out)
    assert summary["wait"]["p95"] == p95
    assert summary == json.loads((tmp_path / "out" / "summary.json").read_text())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out", "."], "would replace the jobs"),
        (["--out", "out", "--policy", "bestfit"], "did you mean BestFit"),
        (["--out", "out", "--policy", "FGD", "-BestFit", 1], "both choose the policy"),
        (["--out", "out", "--queues", "absent.yaml"], "absent.yaml: cannot read it"),
    ],
)
def test_bad_flags_are_refused(cli, write_jobs, flags, message):
    write_jobs("a,1,1,0,0,0,1,")
    assert message in cli(*REPLAY, *flags, expect=2).err
