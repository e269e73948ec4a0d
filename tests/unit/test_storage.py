"""A full disk, `kill -9` or a second writer never corrupts what is stored."""

import datetime
import itertools
import os
import sys
from pathlib import Path

import pytest

from nightrig import disk, storage
from nightrig.errors import SetupError
from nightrig.reports import history, record, store
from nightrig.simulator import files
from nightrig.simulator.inputs import manifests
from tests.support import disks
from tests.support.service import records

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

WHEN = records.ago(1)
GREEN = records.made_up("web", WHEN, {})
RED = records.made_up("web", WHEN + datetime.timedelta(minutes=1), {"W2": "failed"}, run_id=GREEN.run_id)
PAGE = 4096


def keep(root, which):
    """As when a run is cleared and run again: both records have one folder."""
    store.save(which.model_copy(), store.folder("web", which.run_id, WHEN))


def export(root, which):
    store.export(which, root / "web")


def sweep(root, which):
    text = f"{which.verdict}\n".encode() * 1000
    files.write(str(root / "sweep"), {"table.csv": text, "pods.yaml": text, "report.html": text})


def visible(root):
    return {each.relative_to(root): each.read_bytes() for each in root.rglob("[!.]*") if each.is_file()}


def drafts(root):
    return list(root.rglob(".*"))


def age(paths, **span):
    then = (datetime.datetime.now(datetime.UTC) - datetime.timedelta(**span)).timestamp()
    for each in paths:
        os.utime(each, (then, then))


@pytest.fixture
def write_in(monkeypatch):
    def write_in(root, write, which):
        monkeypatch.setenv("NIGHTRIG_STORAGE", str(root))
        write(root, which)
        return visible(root)

    return write_in


@pytest.mark.parametrize("write", [keep, export, sweep])
def test_a_kill_at_any_moment_leaves_each_file_old_or_new(tmp_path, write_in, write):
    old, new = (write_in(tmp_path / "whole", write, each) for each in (GREEN, RED))
    had_drafts = False
    for moment in itertools.count():
        root = tmp_path / str(moment)
        write_in(root, write, GREEN)
        killed = disks.killed_at(moment, lambda root=root: write(root, RED))
        found = visible(root)
        assert old.keys() <= found.keys()
        assert all(content in (old.get(name), new[name]) for name, content in found.items())
        if any(
            "history" in name.parts for name in found.keys() - old.keys()
        ):  # The history has the verdict only once its files are there.
            assert found == new
        assert len(history.verdicts_of("web")) == sum("history" in name.parts for name in found)
        assert [each.name for each in manifests.files(root)] in ([], ["pods.yaml"])
        had_drafts |= bool(drafts(root))
        if not killed:
            break
    assert had_drafts
    assert found == new
    assert not drafts(root)


def test_the_next_writer_clears_the_drafts_of_a_dead_one_and_spares_those_of_a_live_one(tmp_path):
    def leave_a_draft():
        before = set(drafts(tmp_path))
        for moment in itertools.count():
            disks.killed_at(moment, lambda: disk.write(tmp_path / "a", b"a"))
            if left := set(drafts(tmp_path)) - before:
                return left
        return None

    dead, live = leave_a_draft(), leave_a_draft()
    age(dead, hours=2)
    disk.write(tmp_path / "b", b"b")
    assert set(drafts(tmp_path)) == live


def test_the_folder_of_a_run_killed_before_its_entry_is_pruned_by_when_it_was_written(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTRIG_STORAGE", str(tmp_path))
    old, backfilled = (store.folder("web", name, records.ago(100)) for name in ("old", "backfilled"))
    for folder in (old, backfilled):
        storage.write(f"{folder}/{store.REPORT}", b"")
    age([old], days=40)
    assert history.prune("web", datetime.timedelta(days=30)) == 1
    assert [str(each) for each in (tmp_path / "runs/web").iterdir()] == [backfilled]


@pytest.mark.parametrize("write", [keep, export, sweep])
def test_a_disk_that_fills_at_any_point_leaves_every_file_as_it_was(tmp_path, write_in, write):
    with disks.small_disk(tmp_path / "disk") as small:
        write_in(small.path, write, GREEN)
        before = small.files()
        for pages in itertools.count():
            small.leave_room(pages * PAGE)
            try:
                write(small.path, RED)
                break
            except SetupError as error:
                message = str(error)
            assert "No space left on device" in message
            assert str(small.path) in message
            assert small.files() == before
        assert pages > 3
        assert small.files() != before


def test_writers_that_share_a_folder_leave_the_files_of_one(tmp_path):
    whole = []
    for each in (GREEN, RED):
        export(tmp_path, each)
        whole.append(visible(tmp_path))
    (started, tell), (let_go, release) = os.pipe(), os.pipe()

    def pause_after_the_first_file():
        renames = itertools.count()
        sys.addaudithook(
            lambda event, _: event == "os.rename" and next(renames) == 1 and (os.write(tell, b"."), os.read(let_go, 1))
        )
        export(tmp_path, GREEN)

    def overtake():
        sys.addaudithook(lambda event, _: event == "fcntl.flock" and os.write(release, b"."))
        export(tmp_path, RED)

    first = disks.forked(pause_after_the_first_file)
    os.read(started, 1)
    codes = [disks.exit_code(disks.forked(overtake))]
    os.write(release, b".")
    assert [*codes, disks.exit_code(first)] == [0, 0]
    assert visible(tmp_path) == whole[1]
    assert record.parse(whole[1][Path("web", store.RECORD)], "") == RED
    for descriptor in (started, tell, let_go, release):
        os.close(descriptor)


def test_an_error_of_the_storage_does_not_quote_its_password(monkeypatch):
    monkeypatch.setenv("NIGHTRIG_STORAGE", "ftp://me:Marked99/x#y@127.0.0.1/nightrig")
    assert storage.shown() == "ftp://127.0.0.1/nightrig"
    with pytest.raises(SetupError, match="Cannot use the storage") as raised:
        storage.list_folder(storage.url())  # The address cannot be parsed, so nothing is contacted.
    assert "Marked99" not in str(raised.value)
