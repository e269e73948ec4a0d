"""The commands on a full disk, and two of them in one `--out`."""

import pytest

from nightrig.reports import record, run_page
from tests.support import disks

LOCAL = """\
import os, pathlib, time
from nightrig import VerifyOperator, scenario

def meets_the_other():
    pathlib.Path(f"here-{os.getpid()}").touch()
    while len(list(pathlib.Path().glob("here-*"))) < int(os.environ.get("RUNS", 1)):
        time.sleep(0.01)
    return os.environ.get("ANSWER") != "no"

@scenario(checks={"L": "It holds"}, cluster=False)
def local():
    VerifyOperator(task_id="verify", check="L", verify=meets_the_other)

local()
"""


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "local.py").write_text(LOCAL)
    with disks.small_disk(tmp_path / "disk") as small:
        yield small


def assert_explained(result, cure):
    assert result.code == 2
    assert "No space left on device" in result.output
    assert cure in result.output
    assert "Traceback" not in result.output


@pytest.mark.slow
def test_a_run_whose_reports_do_not_fit_is_not_green(disk):
    disk.leave_room(8192)
    assert_explained(disk.nightrig("run", "local.py", "--out", disk.inside), "choose another folder with --out")
    assert disk.files() == {}


@pytest.mark.soak
def test_a_run_whose_record_does_not_fit_the_storage_is_not_green(disk):
    disk.leave_room(8192)
    result = disk.nightrig("run", "local.py", env={"NIGHTRIG_STORAGE": str(disk.inside)})
    assert_explained(result, "Point NIGHTRIG_STORAGE at")
    assert result.record("local").verdict == "error"
    assert 'errors="1"' in result.file("local", "junit.xml")
    assert [each.name for each in disk.files()] == ["storage-id"]


@pytest.mark.soak
def test_a_run_whose_airflow_has_no_room_is_not_green(disk):
    disk.leave_room(2**18)
    result = disk.nightrig("run", "local.py", env={"TMPDIR": str(disk.inside)})
    assert (result.code, result.record("local").verdict) == (2, "error")
    assert f"Make room in {disk.inside}, or set TMPDIR" in result.output
    assert "Traceback" not in result.output
    assert disk.files() == {}


@pytest.mark.soak
def test_a_sweep_that_fills_its_storage_says_so_and_resumes_to_the_same_tables(disk, tmp_path):
    words = ["sweep", "synthetic", "--policies", "BestFit", "FGD", "--seeds", "1-4", "--jobs", "1", "--out"]
    assert disk.nightrig(*words, "whole", env={"NIGHTRIG_STORAGE": str(tmp_path / "roomy")}).code == 0
    disk.leave_room(sum(each.stat().st_size for each in (tmp_path / "roomy").rglob("*.json")) // 2)
    cramped = {"NIGHTRIG_STORAGE": str(disk.inside)}
    assert_explained(disk.nightrig(*words, "resumed", env=cramped), "choose a folder with room")
    stored = len(disk.files())
    (disk.path / "filler").unlink()
    assert 0 < stored < 8
    assert f"and {stored} reused" in disk.nightrig(*words, "resumed", env=cramped).output
    whole, resumed = (
        {f.name: f.read_bytes() for f in (tmp_path / each).glob("*.csv")} for each in ("whole", "resumed")
    )
    assert whole
    assert resumed == whole


@pytest.mark.soak
def test_two_runs_that_share_out_each_give_their_own_verdict_and_leave_the_files_of_one(nightrig, tmp_path):
    (tmp_path / "local.py").write_text(LOCAL)
    words = ["run", "local.py", "--out", "shared"]
    started = [nightrig.start(*words, env={"RUNS": "2", "ANSWER": answer}) for answer in ("yes", "no")]
    assert [each.finish().code for each in started] == [0, 1]
    left = {each.name: each.read_text() for each in (tmp_path / "shared/local").iterdir()}
    assert left.keys() == {"record.json", "report.html", "junit.xml", "airflow.log"}
    last = record.parse(left["record.json"].encode(), "")
    assert left["report.html"] == run_page.render(last)
    assert ("<failure" in left["junit.xml"]) == (last.verdict == "failed")
    assert last.run_id in left["airflow.log"]
